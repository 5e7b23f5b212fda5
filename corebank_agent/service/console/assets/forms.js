// Forms: fields made from a capability's inputs, and a submit that says what was wrong and loses nothing.

import { isViewer, refresh } from "./api.js";
import { button, h } from "./dom.js";
import { rowGrid } from "./grid.js";
import { label } from "./words.js";

const HINTS = { money: "An amount, such as 1250.75", decimal: "A number, such as 4.125", percent: "A percentage: 4.5 means 4.5%", integer: "A whole number" };
let fields = 0;

export function field(text, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(".field", h("label", { for: control.id }, text), control, hint && h("small", { id: `${control.id}-hint` }, hint));
}

// `options` are pairs of a value and its text.
export function select(attributes, options, chosen) {
  return h("select", attributes, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

// With `current`, the form edits a run's inputs, and a field that is left alone is not sent.
export function inputFields(specs, current) {
  const controls = Object.entries(specs).map(([name, spec]) => {
    const hidden = [spec, ...Object.values(spec.columns ?? {})].some((each) => each.sensitive);
    const value = hidden || spec.type === "file" ? "" : (current?.[name] ?? "");
    if (spec.type === "table") return { name, spec, value, control: rowGrid(name, spec, value, (column, text) => controlFor(column, text, false)) };
    return { name, spec, value, control: (takesLines(spec) ? linesFor : controlFor)(spec, value, !spec.optional && !current) };
  });
  const elements = controls.map(({ name, spec, control, value }) => {
    const kept = current && !value ? "Leave it empty to keep it" : "";
    const hint = [spec.description, HINTS[spec.type], kept].filter(Boolean).map((each) => each.replace(/\.$/, "")).join(". ");
    control.dataset.input = name;
    return field(label(name) + (spec.optional ? " (optional)" : ""), control, hint);
  });

  async function values() {
    const given = controls.filter(({ control, value }) => control.value !== value);
    return Object.fromEntries(await Promise.all(given.map(async ({ name, control }) => [name, control.files ? await encoded(control.files[0]) : control.value])));
  }

  return { elements, values };
}

const takesLines = (spec) => spec.type === "string" && !spec.sensitive;

// Most texts are one line, so Enter sends the form, as it does in any other box.
function linesFor(spec, value, required) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.querySelector("button:not([type=button])")?.click();
  };
  const title = "Shift+Enter starts a new line";
  return h("textarea.grows", { rows: 1, required, title, onkeydown, autocomplete: "off", spellcheck: "false" }, value);
}

function controlFor(spec, value, required) {
  const choices = { enum: spec.values.map((each) => [each, each]), boolean: [["true", "Yes"], ["false", "No"]] }[spec.type];
  if (choices) return select({ required }, [["", ""], ...choices], value);
  const type = spec.type === "file" ? "file" : spec.sensitive ? "password" : { date: "date", time: "time", datetime: "datetime-local" }[spec.type] ?? "text";
  const inputmode = { money: "decimal", decimal: "decimal", percent: "decimal", integer: "numeric" }[spec.type];
  return h("input", { type, inputmode, step: type.includes("time") ? 1 : null, required, value: value || null, autocomplete: "off", spellcheck: "false" });
}

export function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: reader.result.split(",")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

// A button that changes something, which a viewer is not offered.
export const action = (text, onclick, kind = "") => !isViewer() && button(text, onclick, `changes.${kind}`);

// Puts each fault under the field of its input, and returns those fields.
function markFields(element, faults) {
  const marked = [];
  for (const control of element.querySelectorAll("[data-input]")) {
    const [text, id] = [faults[control.dataset.input], `${control.id}-fault`];
    document.getElementById(id)?.remove();
    control.setAttribute("aria-invalid", String(Boolean(text)));
    control.setAttribute("aria-describedby", [id, `${control.id}-hint`].slice(text ? 0 : 1).join(" "));
    if (!text) continue;
    control.after(h("p.fault", { id }, text));
    marked.push(control);
  }
  return marked;
}

// `submit` is given the value of the button that was pressed.
export function form(submit, ...children) {
  if (isViewer()) return h("p.muted", "You are signed in as a viewer, who can change nothing.");
  const fault = h("p.fault", { role: "alert" });
  let busy = false;
  const element = h("form", children, fault);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    fault.textContent = "";
    markFields(element, {});
    try {
      await submit(event.submitter?.value);
    } catch (refusal) {
      const [first, ...more] = markFields(element, refusal.fields ?? {});
      const inWords = Object.entries(refusal.fields ?? {}).map(([name, text]) => `${label(name)}: ${text}`).join(" ");
      fault.textContent = first ? `Correct the marked field${more.length ? "s" : ""}.` : inWords || refusal.message;
      (first?.querySelector("input,select") ?? first)?.focus();
    }
    busy = false;
    refresh();
  });
  return element;
}
