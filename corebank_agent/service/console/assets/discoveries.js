// The list of discoveries, and the form that starts one.

import { api } from "./api.js";
import { chip, draw, empty, h, panel, table } from "./dom.js";
import { field, form, select } from "./forms.js";
import { when } from "./words.js";

const PLANNERS = [["human", "human: I show the task"], ["local", "local: a search that needs no key"], ["llm", "llm: a language model"]];

export function stateChip({ state, result, driver, stopped_by: stoppedBy }) {
  if (state === "ended") return result.status === "success" ? chip("Proven and sealed", "good") : chip(stoppedBy ? `Stopped by ${stoppedBy}` : "Not discovered", "bad");
  const [words, tone] = {
    working: ["Working", "automation"],
    showing: [`Waits for a move from ${driver}`, "person"],
    approval: ["Waits for approval", "nobody"],
    question: ["Waits for an answer", "nobody"],
  }[state];
  return chip(words, tone);
}

export function discoveries() {
  const [list, starting] = [h("section.panel"), h("div")];
  const row = (each) => [[h("a", { href: `#/discoveries/${each.run_id}` }, each.id), h("small.id", each.goal)], stateChip(each), each.planner, each.by, when(each.started_at)];
  let catalog = null;

  async function update({ me }) {
    const found = await api("/console/discoveries");
    catalog ||= await api("/console/catalog");
    draw(list, found.discoveries, (all) => all.length
      ? table("Discoveries", ["Task", "State", "Planner", "Started by", "Started"], all.map(row))
      : empty("There are no discoveries yet."));
    draw(starting, [me.role, found.takes_more], () => found.takes_more &&
      panel("Start a discovery", me.role === "admin" ? startForm(found.planner, catalog) : empty("Only an admin can start one.")));
  }

  return { title: "Discoveries", update, element: [h("header.heading", h("h1", "Discoveries")), list, starting] };
}

const lines = (control) => control.value.split("\n").map((line) => line.trim()).filter(Boolean);

function pair(text) {
  const [name, ...value] = text.split("=");
  return [name.trim(), value.join("=").trim()];
}

function taskFields() {
  const line = (attributes) => h("input", { autocomplete: "off", spellcheck: "false", ...attributes });
  const box = () => h("textarea", { rows: 3, spellcheck: "false" });
  const [id, goal, start, secrets] = [line({ required: true }), line({ required: true }), line({ value: "/" }), line({ value: "username, password" })];
  const [inputs, outputs, others, hints, writes] = [box(), box(), box(), box(), h("input", { type: "checkbox" })];
  const element = h("fieldset.task-fields",
    field("Id", id, "Such as core.account_balance"), field("Goal", goal, "What to do, in a sentence"),
    field("First page", start, "A path"), field("Secrets", secrets, "Their names. The values stay in the service"),
    field("Inputs", inputs, "One a line: name = example, or name:type = example"), field("Outputs", outputs, "One a line: name, or name = type, such as balance = money"),
    field("More examples", others, "For the proof, one a line: name = value & name = value"), field("Hints", hints, "One sentence a line"),
    h("label.choice", writes, "The task changes something"));

  function input([named, example]) {
    const [name, type = "string"] = named.split(":").map((each) => each.trim());
    return [name, { example, type }];
  }

  const text = () => JSON.stringify({
    id: id.value.trim(), goal: goal.value, start: start.value, secrets: secrets.value.split(/[\s,]+/).filter(Boolean),
    inputs: Object.fromEntries(lines(inputs).map(pair).map(input)),
    outputs: Object.fromEntries(lines(outputs).map(pair).map(([name, type]) => [name, type || "string"])),
    check_with: lines(others).map((each) => Object.fromEntries(each.split("&").map(pair))),
    hints: lines(hints), writes: writes.checked,
  });
  return { element, text };
}

function startForm(usual, { deployments, has_default: hasDefault }) {
  const fields = taskFields();
  const yaml = h("textarea.source", { rows: 14, required: true, spellcheck: "false" });
  const pasted = h("fieldset", { hidden: true, disabled: true }, field("Task file", yaml, "It can also hold outcomes, tables and notes"));
  const way = select({ onchange: showWay }, [["form", "A form"], ["yaml", "Pasted YAML"]]);
  const planner = select({}, PLANNERS, usual);
  const deployment = select({}, [...(hasDefault ? [["", "The default"]] : []), ...deployments.map((name) => [name, name])]);

  function showWay() {
    fields.element.hidden = fields.element.disabled = way.value !== "form";
    pasted.hidden = pasted.disabled = way.value === "form";
  }

  async function start() {
    const task = way.value === "form" ? fields.text() : yaml.value;
    const started = await api("/console/discoveries", { task, planner: planner.value, deployment: deployment.value || null });
    location.hash = `#/discoveries/${started.run_id}`;
  }

  return h(".padded", form(start, h(".filters", field("Give the task as", way), field("Planner", planner), field("Deployment", deployment)),
    fields.element, pasted, h(".actions", h("button.primary", "Start discovery"))));
}
