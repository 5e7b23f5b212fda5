// A task as a form. It is made from the task's JSON Schema, so a key that has no words here still gets a field.

import { h } from "./dom.js";
import { below, choice, findings, flag, given, group, lines, list, named, simple, text } from "./editors.js";
import { example, examples } from "./examples.js";
import { label } from "./words.js";

// A key's label and hint. A list also has the noun for its entries, and a hint for their names.
const WORDS = {
  id: ["Id", "Such as core.account_balance"],
  goal: ["Goal", "What to do, in a sentence"],
  start: ["First page", "A path under the application's address"],
  secrets: ["Secrets", "The names of those that sign on. Leave it empty if there is no sign-on"],
  writes: ["The task changes something"],
  inputs: ["Inputs", "What a caller gives. Each needs a real value that discovery can try.", "input", "Such as member_number"],
  outputs: ["Outputs", "What a caller gets back. If you give the right answer, discovery checks what it reads against it.", "output", "Such as balance"],
  check_with: ["More examples", "Other records that prove the steps. A blank field keeps the first example's value.", "example"],
  outcomes: ["Outcomes", "Negative answers, such as \"no such member\". A run stops on any that is not listed. Give the inputs that lead to it.", "outcome", "Such as member_not_found"],
  columns: ["Columns", null, "column"],
  hints: ["Hints", "Sentences that help to find the way"],
  notes: ["Notes for the model", null, "note"],
  interstitials: ["Notices to dismiss", null, "notice"],
  one_path: ["One path does it all", "Though the goal says \"if\" or \"each\""],
  irreversible: ["Controls that write"],
  only_reads: ["Controls that only read"],
  locale: ["Locale", "How the application writes numbers and dates, such as en_GB"],
  read_back: ["Read-back", "Where the write can be seen again, in a sentence"],
  capability: ["Read-back capability", "Or one that reads it, as ID or ID@VERSION"],
  after_write: ["It shows only once the write is sent", "Discovery then really sends this example, if you approve"],
  values: ["Choices"],
  negative: ["Negative mark"],
  empty: ["Texts that mean empty", "Such as N/A"],
  max_rows: ["Most rows"],
  max_pages: ["Most pages"],
  sensitive: ["Sensitive", "It is kept out of the evidence"],
};
const TYPES = { string: "Text", integer: "Whole number", decimal: "Number", percent: "Percentage", datetime: "Date and time", boolean: "Yes or no", enum: "One of a list" };
const ONLY_FOR = { values: ["enum"], format: ["date", "time", "datetime"], currency: ["money"], negative: ["money", "decimal", "integer", "percent"], columns: ["table"], max_rows: ["table"], max_pages: ["table"] };
const FIRST = ["goal", "id", "start", "secrets", "writes", "inputs", "outputs", "check_with", "outcomes"];

export function taskForm(schema, task) {
  const wordsOf = (key, about) => [WORDS[key]?.[0] ?? label(key), WORDS[key]?.[1] ?? about.description, WORDS[key]?.[2] ?? "entry", WORDS[key]?.[3]];

  function resolved(about) {
    const kinds = (about.anyOf ?? [about]).filter((each) => each.type !== "null").map((each) => schema.$defs[each.$ref?.split("/").pop()] ?? each);
    return { ...kinds[0], choices: kinds.flatMap((each) => each.enum ?? []) };
  }

  const entryOf = (about) => resolved(about.items ?? Object.values(about.patternProperties ?? {})[0] ?? {});
  const membersOf = (about, values, own = {}) => Object.fromEntries(Object.entries(about.properties).map(([key, each]) => [key, own[key] ?? plain(key, each, values?.[key])]));

  function plain(key, about, value) {
    const [words, kind] = [wordsOf(key, about), resolved(about)];
    const entry = entryOf(kind);
    if (kind.choices.length) return choice(words, [...(about.default ? [] : [["", ""]]), ...kind.choices.map((each) => [each, TYPES[each] ?? label(each)])], value ?? about.default);
    if (kind.type === "boolean") return flag(words, value);
    if (kind.type === "array") return entry.properties ? list(words, value, (each) => group(membersOf(entry, each))) : lines(words, value);
    if (kind.properties) return group(membersOf(kind, value));
    if (entry.properties?.type) return named(words, value, (name, each) => spec(entry, name, each, key));
    if (kind.type === "object") return pairs(words, value);
    return text(words, value, { placeholder: about.default || null });
  }

  // An input, an output or a column. Only the fields that suit its type show.
  function spec(about, name, values, of) {
    const self = {
      spec: () => given({ type: members.type.value(), values: members.values.value(), sensitive: members.sensitive.value(), optional: members.optional.value() }),
      columns: () => members.columns?.editors() ?? [],
    };
    const answer = of === "outputs";
    const shown = example(self, values.example, { answer, mayBeEmpty: answer, title: () => (answer ? "Right answer (optional)" : "Example") });
    const members = membersOf(about, values, { example: shown });
    const first = ["type", "values", "columns", "example"].filter((key) => key in members);
    const all = group(members, h(".fields", name.element, first.map((key) => members[key].element), more("More", members, first, values)));

    function sync() {
      for (const [key, types] of Object.entries(ONLY_FOR)) if (members[key]) members[key].element.hidden = !types.includes(members.type.value());
      all.sync();
    }

    function value(place, found) {
      const said = all.value(place, found);
      const control = found?.controls.get(below(place, "example"));
      if (control && !answer) found.controls.set(place, control);  // A bad example is reported under its input's name.
      return said;
    }

    return { ...self, element: all.element, sync, value };
  }

  const inputs = plain("inputs", schema.properties.inputs, task.inputs);
  const outputs = plain("outputs", schema.properties.outputs, task.outputs);
  const differing = (row = {}) => Object.fromEntries(Object.entries(row).filter(([name, value]) => value !== (task.inputs?.[name]?.example ?? "")));
  const otherInputs = (row) => examples(inputs.editors, differing(row), { mayBeEmpty: true });

  const checks = list(WORDS.check_with, task.check_with?.map((row, n) => [row, task.expects?.[n]]), ([row, expect] = []) => {
    const [asked, right] = [otherInputs(row), examples(outputs.editors, expect, { answer: true, mayBeEmpty: true, suffix: " should be" })];
    return {
      element: [asked.element, right.element],
      sync: () => (asked.sync(), right.sync()),
      value: (place, found) => [asked.value(place, found) ?? {}, right.value(below(place, "expect"), found) ?? {}],
    };
  });

  const outcomes = named(WORDS.outcomes, task.outcomes, (name, values) => {
    const asked = otherInputs(values.inputs);
    const { inputs: _, ...rest } = membersOf(entryOf(schema.properties.outcomes), values, { inputs: asked });
    const about = group(rest);
    return {
      element: [h(".fields", name.element, rest.description.element), asked.element, about.element],
      sync: () => ((rest.after_write.element.hidden = !members.writes.value()), asked.sync()),
      value: (place, found) => ({ ...about.value(place, found), inputs: asked.value(place, found) ?? {} }),
    };
  });

  const sentence = text(WORDS.read_back, typeof task.read_back === "string" ? task.read_back : undefined);
  const reader = group(membersOf(schema.$defs.TaskReader, task.read_back, { inputs: pairs(["Its inputs", "If they are named otherwise: theirs = ours"], task.read_back?.inputs) }));
  const readBack = { element: h(".wide.stack", h(".fields", sentence.element), reader.element), value: (place, found) => reader.value(place, found) ?? sentence.value(place, found) };
  const names = text(WORDS.secrets, (task.secrets ?? []).join(", "));
  const secrets = simple(names.element, names.control, () => names.control.value.split(/[\s,]+/).filter(Boolean));
  const members = membersOf(schema, task, { inputs, outputs, check_with: checks, outcomes, read_back: readBack, secrets });
  const whole = group(members, h("fieldset.task-fields", h(".fields", FIRST.map((key) => members[key].element), more("Hints, notes and other options", members, FIRST, task))));
  members.goal.element.classList.add("wide");
  members.id.control.required = members.goal.control.required = true;

  function sync() {
    readBack.element.hidden = !members.writes.value();
    whole.sync();
  }

  // `marked` turns the service's refusal into one that names the controls at fault.
  function read() {
    const found = findings();
    const { check_with: rows = [], ...said } = whole.value("", found);
    if (Object.keys(found.faults).length) throw marked(found, found.faults, "");
    const value = { ...said, check_with: rows.map(([row]) => row), expects: rows.map(([, expect]) => expect) };
    return { text: JSON.stringify(value), files: found.files, marked: (refusal) => marked(found, faultsIn(refusal.message), refusal.message.replaceAll("The task, line 1: ", "")) };
  }

  whole.element.addEventListener("input", sync);
  sync();
  return { element: whole.element, read, secrets: secrets.value };
}

function more(title, members, first, values) {
  const rest = Object.keys(members).filter((key) => !first.includes(key));
  return h("details.wide", { open: rest.some((key) => values[key] !== undefined) }, h("summary", title), h(".fields", rest.map((key) => members[key].element)));
}

function pairs(words, initial) {
  const all = lines(words, Object.entries(initial ?? {}).map((pair) => pair.join(" = ")));
  return { ...all, value: (place, found) => given(Object.fromEntries((all.value(place, found) ?? []).map((each) => each.split("=", 2).map((side) => side.trim())).map(([key, value = ""]) => [key, value]))) };
}

const faultsIn = (message) => Object.fromEntries([...message.matchAll(/^The task, line \d+: (\S+): (.)(.*)$/gm)].map(([, place, first, rest]) => [place, first.toUpperCase() + rest]));

// A fault goes to the control of its place, or else to that of the nearest place above it.
function marked({ controls }, faults, message) {
  const fields = {};
  for (const control of controls.values()) delete control.dataset.input;
  for (const [place, fault] of Object.entries(faults)) {
    const nearest = [...controls.keys()].filter((each) => place === each || (place.startsWith(each) && ".[".includes(place[each.length]))).sort((a, b) => b.length - a.length)[0];
    const control = controls.get(nearest);
    if (!control?.id) return new Error(message);
    control.dataset.input = control.id;
    fields[control.id] = fault;
    for (let box = control.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
  }
  return Object.assign(new Error(message), { fields });
}
