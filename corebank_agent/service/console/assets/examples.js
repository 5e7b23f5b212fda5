// A task's example values. Their fields follow the inputs and outputs as those are added, renamed and retyped.

import { fill, h } from "./dom.js";
import { below, choice, flag, given, group, line, list, simple, text } from "./editors.js";
import { field } from "./forms.js";
import { label } from "./words.js";

const FORMS = { money: "Such as 1250.75", percent: "4.5 means 4.5%", date: "Such as 2027-02-03", time: "Such as 14:30", datetime: "Such as 2027-02-03 14:30" };

// One value of `entry`, an input, an output or a column. With `mayBeEmpty`, a blank field means "as before",
// so an optional value needs a way to say "empty".
export function example(entry, initial, { title, answer, mayBeEmpty }) {
  const element = h(".example");
  let [shape, inner] = [null, null];

  function build({ type, values = [], sensitive, optional }, kept) {
    if (type === "table") return rows(entry, kept, answer);
    if (type === "file") return answer ? { element: "", value: () => undefined } : file();
    const [words, said] = [["Value", FORMS[type]], typeof kept === "string" ? kept : undefined];
    const choices = { enum: values.map((each) => [each, each]), boolean: [["true", "Yes"], ["false", "No"]] }[type];
    const editor = choices ? choice(words, [["", ""], ...choices], said) : text(words, said, sensitive && { type: "password", autocomplete: "new-password" });
    if (!(mayBeEmpty && optional)) return editor;
    const blank = flag(["It is empty"], kept === "");
    return { element: [editor.element, blank.element], value: (place, found) => editor.value(place, found) ?? (blank.value() && "") };
  }

  function sync() {
    const spec = entry.spec();
    if (shape !== JSON.stringify(spec)) {
      const wasTable = element.classList.contains("wide");
      if (!(wasTable && spec.type === "table")) fill(element, (inner = build(spec, inner ? !wasTable && inner.value() : initial)).element);
      shape = JSON.stringify(spec);
      element.classList.toggle("wide", spec.type === "table");
    }
    element.querySelector("legend,label")?.replaceChildren(title());
    inner.sync?.();
  }

  return { element, sync, value: (place, found) => inner?.value(place, found) };
}

function file() {
  const control = line({ type: "file" });
  return simple(field("Value", control), control, (found) => {
    if (control.files[0]) found?.files.push(control.files[0]);
    return control.files[0]?.name;
  });
}

// An input's rows are JSON text. An answer's are some of the rows, and how many there are in all.
function rows(entry, kept, answer) {
  const row = (values) => examples(entry.columns, values);
  if (!answer) {
    const all = list(["Rows", null, "row"], kept?.startsWith?.("[") ? JSON.parse(kept) : [], row);
    return { ...all, value: (place, found) => JSON.stringify(all.value(place, found)) };
  }
  const members = { count: text(["Number of rows"], kept?.count, { inputmode: "numeric" }), includes: list(["Rows that it includes", null, "row"], kept?.includes, row) };
  return group(members, h("fieldset", h("legend"), h(".fields", members.count.element, members.includes.element)));
}

// A value for each of the `entries()`, by name.
export function examples(entries, initial = {}, { suffix = "", ...options } = {}) {
  const element = h(".fields");
  let editors = new Map();

  function sync() {
    const make = (entry) => example(entry, Object.hasOwn(initial, entry.name()) ? initial[entry.name()] : undefined,
      { ...options, title: () => (label(entry.name()) || "Unnamed") + suffix });
    const next = new Map(entries().map((entry) => [entry, editors.get(entry) ?? make(entry)]));
    for (const [entry, editor] of editors) if (!next.has(entry)) editor.element.remove();
    for (const [entry, editor] of next) {
      if (!editors.has(entry)) element.append(editor.element);
      editor.sync();
    }
    editors = next;
  }

  const value = (place, found) => given(Object.fromEntries([...editors].map(([entry, editor]) => [entry.name(), editor.value(below(place, entry.name()), found)])));
  return { element, sync, value };
}
