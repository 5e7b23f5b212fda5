import { api } from "./api.js";
import { chip, draw, empty, facts, h, panel, table } from "./dom.js";
import { field, form, inputFields, select } from "./forms.js";
import { reviewView } from "./review.js";
import { lacking } from "./secrets.js";
import { deploymentOptions, loadSetup } from "./setup.js";
import { workflowList, workflowPage } from "./workflows.js";

const sealChip = (entry) => (entry.state === "tampered" ? chip("Tampered", "bad") : chip("Sealed", "good"));
const reviewChip = (entry) => ({ approved: chip("Approved", "good"), draft: chip("Draft", "warn"), tampered: chip("Not offered") })[entry.state];
const effectChip = (entry) => entry.state !== "tampered" && (entry.writes ? chip("Writes", "warn") : chip("Reads only"));

export function catalog() {
  const [list, workflows] = [h("section.panel"), workflowList()];
  const rows = (entries) => entries.map((entry) => [
    [h("a", { href: `#/catalog/${entry.ref}` }, entry.id), h("small.id", entry.description || "It cannot be run.")],
    entry.version, sealChip(entry), reviewChip(entry), effectChip(entry), entry.signature && h("code", entry.signature.slice(entry.id.length)),
  ]);

  async function update() {
    draw(list, (await api("/console/catalog")).entries, (entries) => entries.length
      ? table("Capabilities", ["Capability", "Version", "Seal", "Review", "Effect", "Signature"], rows(entries))
      : empty(["The catalog is empty. ", h("a", { href: "#/discoveries" }, "Discover a task"), " to make a capability."]));
    await workflows.update();
  }

  return { title: "Catalog", update, element: [h("header.heading", h("h1", "Catalog")), h(".stack.stacking", list, workflows.element)] };
}

export function capabilityPage(query, ref) {
  if (query.has("workflow")) return workflowPage(query, ref);
  const [element, missing] = [h(".stack"), h("div")];

  async function update({ me }) {
    const [all, setup] = await Promise.all([api("/console/catalog"), loadSetup()]);
    const entry = all.entries.find((each) => each.ref === ref);
    if (!entry) throw new Error(`There is no capability ${ref}.`);
    const others = all.entries.filter((each) => each.id === entry.id && each !== entry && each.state !== "tampered");
    draw(element, [entry, others.map((each) => [each.ref, each.state]), deploymentOptions(setup.deployments)], () => [
      h("header.heading", h("div", h("h1", entry.ref), h("p.muted", entry.description)), sealChip(entry), reviewChip(entry), effectChip(entry),
        entry.state === "approved" && !Object.values(entry.inputs).some((spec) => spec.type === "file") && h("a.button.end", { href: `#/lists?for=${entry.id}` }, "Run it on a list")),
      entry.state === "tampered" ? panel("This file cannot be trusted, and will not run", h("p.padded.preserved", entry.problem))
        : entry.state === "draft" ? [reviewView(entry, others, me), aboutView(entry)]
          : [h(".columns", aboutView(entry), panel("Start a run", missing, startForm(entry, setup))), reviewView(entry, others, me)],
    ]);
    draw(missing, whatIsMissing(entry, setup), (all) => all.map((text) => h("p.padded", chip("Not ready", "warn"), ` ${text} `, h("a", { href: "#/setup" }, "Open Set-up"))));
  }

  return { title: ref, update, element };
}

// A service with no worker of its own cannot see which variables its workers have.
function whatIsMissing({ secrets = [] }, { deployments, works }) {
  if (deployments.length === 0) return ["There is no deployment to run it on."];
  const lacks = (where) => lacking(where, secrets).filter((each) => works || !each.variable).map((each) => each.name).join(" or ");
  return deployments.filter(lacks).map((where) => `${where.name ?? "The default deployment"} has no ${lacks(where)}.`);
}

function aboutView(entry) {
  const { discovered_by: by, warnings } = entry.provenance;
  return panel("Contract", facts([
    ["Signature", h("code", entry.signature)],
    ["Outcomes", Object.entries(entry.outcomes).map(([code, said]) => h("div", h("code", code), " ", said))],
    ["Discovered by", `The ${by.planner} planner${by.model ? ` (${by.model})` : ""}, in ${by.run_id}`],
    ["Warnings", warnings.join(" ")],
    ["Seal", h("code", entry.content_hash)],
  ].filter(([, value]) => value?.length !== 0)));
}

export function startForm(entry, { deployments }) {
  if (deployments.length === 0) return null;
  const inputs = inputFields(entry.inputs);
  const deployment = select({}, deploymentOptions(deployments));
  const reason = h("input", { maxlength: 500, autocomplete: "off" });
  const dryRun = h("input", { type: "checkbox" });
  // One key for this form, so that a second press or a lost reply cannot make a second write.
  const key = `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

  async function start() {
    const body = { inputs: await inputs.values(), deployment: deployment.value || null, reason: reason.value, dry_run: dryRun.checked };
    const { run_id: id } = await api(`/v1/capabilities/${entry.ref}/invoke?wait=0`, body, { "Idempotency-Key": key });
    location.hash = `#/runs/${id}`;
  }

  return h(".padded", form(start, inputs.elements, deployments.some((each) => each.name) && field("Deployment", deployment),
    entry.writes && [field("Why", reason, "Shown to the approver, who must be someone else"), h("label.choice", dryRun, "Dry run: stop before the write")],
    h(".actions", h("button.primary", "Start run"))));
}
