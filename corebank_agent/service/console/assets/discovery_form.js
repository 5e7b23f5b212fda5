// The form that starts a discovery, and above it whatever the deployment still lacks.

import { api } from "./api.js";
import { draw, empty, fill, h, panel } from "./dom.js";
import { encoded, field, form, select } from "./forms.js";
import { lacking, secretsForm } from "./secrets.js";
import { checklist, deploymentOptions, loadSetup } from "./setup.js";
import { taskForm } from "./task_form.js";

const PLANNERS = [["human", "human: I show the task"], ["local", "local: a search that needs no key"], ["llm", "llm: a language model"]];
const NEW_TASK = { task: { secrets: ["username", "password"] } };

// The form outlives its page, so that a visit to another page loses nothing.
let unsent = null;

// `from` is the id of a discovery whose task fills the form.
export function discoveryForm(from) {
  const [missing, body] = [h("div"), h("div")];
  let current = from && unsent?.from !== from ? null : unsent;

  async function update(usualPlanner) {
    if (!current) {
      const earlier = from ? await api(`/console/discoveries/${encodeURIComponent(from)}/task`) : NEW_TASK;
      current = unsent = startForm(await api("/console/task-schema"), { planner: usualPlanner, ...earlier, from });
    }
    const setup = await loadSetup(current.secrets());
    if (setup.deployments.length === 0) return draw(missing, setup, checklist);
    if (!body.hasChildNodes()) fill(body, current.element);
    const where = current.choose(setup.deployments);
    const secrets = lacking(where, current.secrets());
    draw(missing, [where.name, where.problem, secrets], () => where.problem ? panel("This deployment cannot be used", empty(where.problem))
      : secrets.length > 0 && panel("Give its secrets first", h(".padded.stack",
        h("p", `The task signs on to ${where.base_url} with secrets that are not set. If it needs none, empty "Secrets" below.`), secretsForm(where, secrets))));
  }

  return { element: h(".stack", missing, body), update };
}

function startForm(schema, earlier) {
  const fields = taskForm(schema, earlier.task);
  const yaml = h("textarea.source", { rows: 14, required: true, spellcheck: "false" });
  const pasted = h("fieldset", { hidden: true, disabled: true }, field("Task file", yaml));
  const way = select({ onchange: showWay }, [["form", "A form"], ["yaml", "Pasted YAML"]]);
  const planner = select({}, PLANNERS, earlier.planner);
  const deployment = select({}, []);
  const wrote = earlier.effect && earlier.effect !== "none";
  const resume = h("input", { type: "checkbox", checked: Boolean(wrote && earlier.has_walk) });

  function showWay() {
    fields.element.hidden = fields.element.disabled = way.value !== "form";
    pasted.hidden = pasted.disabled = way.value === "form";
  }

  function choose(deployments) {
    const chosen = deployment.options.length ? deployment.value : earlier.deployment;
    draw(deployment, deploymentOptions(deployments), (all) => all.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
    return deployments.find((each) => (each.name ?? "") === deployment.value);
  }

  async function start() {
    const task = way.value === "form" ? fields.read() : { text: yaml.value, files: [], marked: (refusal) => refusal };
    const files = await Promise.all(task.files.map(encoded));
    const body = { task: task.text, files, planner: planner.value, deployment: deployment.value || null, resume: resume.checked ? earlier.from : null };
    const started = await api("/console/discoveries", body).catch((refusal) => Promise.reject(task.marked(refusal)));
    unsent = null;
    location.hash = `#/discoveries/${started.run_id}`;
  }

  const element = panel(earlier.from ? "Try the discovery again" : "Start a discovery", h(".padded", form(start,
    h(".fields", field("Give the task as", way), field("Planner", planner), field("Deployment", deployment)), fields.element, pasted,
    wrote && h("p.fault", "The last try sent its write, or may have. Starting afresh sends it again, if you approve."),
    earlier.has_walk && h("label.choice", resume, `Go on from the steps that the last try found${wrote ? ", with no second write" : ""}`),
    h(".actions", h("button.primary", "Start discovery")))));
  const secrets = () => (way.value === "form" ? fields.secrets().filter((name) => /^[a-z][a-z0-9_]{0,79}$/.test(name)) : []);
  return { element, choose, secrets, from: earlier.from };
}
