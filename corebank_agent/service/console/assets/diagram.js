// A workflow as a flow chart. It is nested lists with lines drawn by the stylesheet, so it also reads aloud in order.

import { chip, h } from "./dom.js";
import { label } from "./words.js";

const lines = (all) => all.length > 0 && h("ul.given", all.map((text) => h("li", text)));
const codes = (all) => all.map((code) => label(code).toLowerCase()).join(", ");

export function diagram(entry) {
  const inputs = Object.entries(entry.inputs).map(([name, spec]) =>
    `${name}: ${spec.type === "table" ? `a table of ${Object.keys(spec.columns).join(", ")}` : spec.type}`);
  return h("ol.flow.diagram", { "aria-label": `The steps of ${entry.id}` },
    h("li", h(".node.terminal", h("b", "Start"), lines(inputs))),
    entry.steps.map((step) => stepView(step, "workflow")),
    h("li", h(".node.terminal", h("b", "End"), lines(entry.gives))));
}

// `whole` is what an outcome ends here: the workflow, or the row.
function stepView(step, whole) {
  const box = step.call ? callView(step, whole) : loopView(step);
  if (!step.when) return h("li", box);
  return h("li.branch", h(".node.condition", h("b", "If "), step.when), h("span.yes", "Yes"), box, h("span.otherwise", "No: skip it"));
}

function callView(step, whole) {
  return h(`.node.${step.writes ? "writing" : ""}`,
    h(".node-title", h("b", step.id), step.writes ? chip("Writes", "warn") : chip("Reads only")),
    h("p", h("a", { href: `#/catalog/${step.call}` }, step.call), step.deployment && ` on ${step.deployment}`),
    lines(step.inputs),
    step.goes_on.length > 0 && h("p.exit", `Goes on after ${codes(step.goes_on)}`),
    step.ends.length > 0 && h("p.exit", `The ${whole} ends after ${codes(step.ends)}`));
}

function loopView(step) {
  return h(".loop",
    h("p", h("b", `${step.id}: for each row of ${step.for_each}`), h("small.id", `Named by ${step.key}; ${step.limits}`)),
    h("ol.flow", { "aria-label": `For each row of ${step.for_each}` }, step.steps.map((each) => stepView(each, "row")),
      h("li", h(".node.terminal", h("b", "Next row"), lines(step.gives)))));
}
