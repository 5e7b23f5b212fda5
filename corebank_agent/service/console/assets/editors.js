// Fields for nested data. An editor is { element, value(place, found), sync? }, and a blank one's value is undefined.
// `place` is the value's path as the service's messages spell it. `found` collects each place's control, and any faults.

import { button, h } from "./dom.js";
import { field, select } from "./forms.js";

const NAME = /^[a-z][a-z0-9_]*$/;

export const findings = () => ({ controls: new Map(), faults: {}, files: [] });
export const below = (place, key) => (place ? `${place}.${key}` : key);
export const line = (attributes) => h("input", { autocomplete: "off", spellcheck: "false", ...attributes });

// The object without its blank members, or undefined if all are blank.
export function given(object) {
  const members = Object.entries(object).filter(([, value]) => value !== undefined);
  return members.length ? Object.fromEntries(members) : undefined;
}

export function simple(element, control, read) {
  return { element, control, value: (place, found) => (found?.controls.set(place, control), read(found)) };
}

export function text([title, hint], initial, attributes) {
  const control = line({ value: initial, ...attributes });
  return simple(field(title, control, hint), control, () => control.value.trim() || undefined);
}

export function lines([title, hint], initial = []) {
  const control = h("textarea", { rows: 2, spellcheck: "false" }, initial.join("\n"));
  const read = () => control.value.split("\n").map((each) => each.trim()).filter(Boolean);
  return simple(field(title, control, [hint?.replace(/\.$/, ""), "One a line"].filter(Boolean).join(". ")), control, () => (read().length ? read() : undefined));
}

export function flag([title, hint], initial) {
  const control = h("input", { type: "checkbox", checked: Boolean(initial) });
  return simple(h(".field", h("label.choice", control, title), hint && h("small", hint)), control, () => control.checked || undefined);
}

export function choice([title, hint], options, initial) {
  const control = select({}, options, initial);
  return simple(field(title, control, hint), control, () => control.value || undefined);
}

// `members` are editors by key. One that is hidden gives no value.
export function group(members, element = h(".fields", Object.values(members).map((each) => each.element))) {
  const shown = () => Object.entries(members).filter(([, each]) => !each.element.hidden);
  return {
    element,
    value: (place, found) => given(Object.fromEntries(shown().map(([key, each]) => [key, each.value(below(place, key), found)]))),
    sync: () => shown().forEach(([, each]) => each.sync?.()),
  };
}

// Entries that can be added and removed. `make` returns an entry's editor.
export function list([title, hint, noun], initial, make) {
  const [entries, body] = [[], h(".entries")];
  const changed = () => element.dispatchEvent(new Event("input", { bubbles: true }));
  const adding = button(`Add ${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`, () => {
    const { box } = add();
    changed();
    box.querySelector("input,select,textarea")?.focus();
  });
  const element = h("fieldset.wide", h("legend", title), hint && h("small", hint), body, h(".actions", adding));

  function add(value) {
    const entry = { editor: make(value), remove: button("Remove", () => drop(entry), "quiet") };
    entry.box = h(".entry", { role: "group" }, entry.editor.element, entry.remove);
    entries.push(entry);
    body.append(entry.box);
    return entry;
  }

  function drop(entry) {
    entries.splice(entries.indexOf(entry), 1);
    entry.box.remove();
    changed();
    adding.focus();
  }

  function sync() {
    entries.forEach(({ editor, box, remove }, n) => {
      box.ariaLabel = `${noun[0].toUpperCase()}${noun.slice(1)} ${n + 1}`;
      remove.ariaLabel = `Remove ${noun} ${n + 1}`;
      editor.sync?.();
    });
  }

  function value(place, found) {
    const values = entries.map(({ editor, box }, n) => {
      found?.controls.set(`${place}[${n}]`, box.querySelector("input,select,textarea") ?? adding);
      return editor.value(`${place}[${n}]`, found) ?? {};
    });
    return values.length ? values : undefined;
  }

  (initial ?? []).forEach(add);
  return { element, value, sync, editors: () => entries.map((each) => each.editor) };
}

// A list whose value is a mapping. `make` is given an entry's name field and its value.
export function named(words, initial, make) {
  const entries = list(words, Object.entries(initial ?? {}), ([key, value] = []) => {
    const name = text(["Name", words[3]], key);
    return { ...make(name, value ?? {}), nameField: name.control, name: () => name.control.value.trim() };
  });

  function value(place, found) {
    const mapping = new Map();
    entries.editors().forEach((entry, n) => {
      const name = entry.name();
      const fault = !NAME.test(name) ? "A name takes lower-case letters, digits and _, and starts with a letter."
        : mapping.has(name) && "This name is used twice.";
      const at = fault ? `${place}[${n}]` : below(place, name);
      found?.controls.set(at, entry.nameField);
      if (!fault) mapping.set(name, entry.value(at, found) ?? {});
      else if (found) found.faults[at] = fault;
    });
    return mapping.size ? Object.fromEntries(mapping) : undefined;
  }

  return { ...entries, value };
}
