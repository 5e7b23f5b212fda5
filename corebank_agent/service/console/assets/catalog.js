import { api } from "./api.js";
import { chip, draw, empty, facts, fill, h, panel, table } from "./dom.js";
import { field, form, inputFields, select } from "./forms.js";
import { label } from "./words.js";

const sealChip = (entry) => (entry.state === "tampered" ? chip("Tampered", "bad") : chip("Sealed", "good"));
const reviewChip = (entry) => ({ approved: chip("Approved", "good"), draft: chip("Draft", "warn"), tampered: chip("Not offered") })[entry.state];
const effectChip = (entry) => entry.state !== "tampered" && (entry.writes ? chip("Writes", "warn") : chip("Reads only"));

export function catalog() {
  const list = h("section.panel");
  const rows = (entries) => entries.map((entry) => [
    [h("a", { href: `#/catalog/${entry.ref}` }, entry.id), h("small.id", entry.description || "It cannot be run.")],
    entry.version, sealChip(entry), reviewChip(entry), effectChip(entry), entry.signature && h("code", entry.signature.slice(entry.id.length)),
  ]);

  async function update() {
    draw(list, (await api("/console/catalog")).entries, (entries) => entries.length
      ? table("Capabilities", ["Capability", "Version", "Seal", "Review", "Effect", "Signature"], rows(entries))
      : empty(["The catalog is empty. Make a capability with ", h("code", "corebank discover"), "."]));
  }

  return { title: "Catalog", update, element: [h("header.heading", h("h1", "Catalog")), list] };
}

export function capabilityPage(query, ref) {
  const element = h(".stack");

  async function update() {
    const all = await api("/console/catalog");
    const entry = all.entries.find((each) => each.ref === ref);
    if (!entry) throw new Error(`There is no capability ${ref}.`);
    const others = all.entries.filter((each) => each.id === entry.id && each !== entry && each.state !== "tampered");
    draw(element, [entry, others.map((each) => each.ref), all.deployments], () => [
      h("header.heading", h("div", h("h1", entry.ref), h("p.muted", entry.description)), sealChip(entry), reviewChip(entry), effectChip(entry)),
      entry.state === "tampered" ? panel("This file cannot be trusted, and will not run", h("p.padded.preserved", entry.problem))
        : [h(".columns", aboutView(entry), panel("Start a run", startForm(entry, all))), stepsInWords(entry), others.length > 0 && diffView(entry, others)],
    ]);
  }

  return { title: ref, update, element };
}

function aboutView(entry) {
  const { discovered_by: by, warnings } = entry.provenance;
  return panel("Contract", facts([
    ["Signature", h("code", entry.signature)],
    ["Outcomes", Object.entries(entry.outcomes).map(([code, said]) => h("div", h("code", code), " ", said))],
    ["Approved by", entry.approved_by],
    ["Discovered by", `The ${by.planner} planner${by.model ? ` (${by.model})` : ""}, in ${by.run_id}`],
    ["Warnings", warnings.join(" ")],
    ["Seal", h("code", entry.content_hash)],
  ].filter(([, value]) => value?.length !== 0)));
}

function stepsInWords(entry) {
  const list = (steps) => h("ol.words", steps.map((step) => h(step.risk === "irreversible" ? "li.strong" : "li", step.words)));
  return panel("What it does", entry.sign_on.length > 0 && [h("h3.padded", "To sign on"), list(entry.sign_on), h("h3.padded", "Then")], list(entry.steps));
}

function startForm(entry, { deployments, has_default: hasDefault }) {
  if (entry.state !== "approved") return empty(["A draft cannot be started here. Review it, then run ", h("code", `corebank approve ${entry.ref}`), "."]);
  const inputs = inputFields(entry.inputs);
  const deployment = select({}, [...(hasDefault ? [["", "The default"]] : []), ...deployments.map((name) => [name, name])]);
  const reason = h("input", { maxlength: 500, autocomplete: "off" });
  const dryRun = h("input", { type: "checkbox" });
  // One key for this form, so that a second press or a lost reply cannot make a second write.
  const key = `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

  async function start() {
    const body = { inputs: await inputs.values(), deployment: deployment.value || null, reason: reason.value, dry_run: dryRun.checked };
    const { run_id: id } = await api(`/v1/capabilities/${entry.ref}/invoke?wait=0`, body, { "Idempotency-Key": key });
    location.hash = `#/runs/${id}`;
  }

  return h(".padded", form(start, inputs.elements, deployments.length > 0 && field("Deployment", deployment),
    entry.writes && [field("Why", reason, "Shown to the approver, who must be someone else"), h("label.choice", dryRun, "Dry run: stop before the write")],
    h(".actions", h("button.primary", "Start run"))));
}

function diffView(entry, others) {
  const older = (other) => other.version.localeCompare(entry.version, "en", { numeric: true }) < 0;
  const body = h("div");
  const value = (side) => side !== null && h("code", JSON.stringify(side));
  const versions = select({ "aria-label": "The version to compare with", onchange: show },
    others.map((other) => [other.ref, `Compared with ${other.version}`]), (others.findLast(older) || others[0]).ref);

  async function show() {
    const other = others.find((each) => each.ref === versions.value);
    const [from, to] = older(other) ? [other, entry] : [entry, other];
    const found = await api(`/console/diff?${new URLSearchParams({ old: from.ref, new: to.ref })}`).catch((refusal) => refusal);
    if (found instanceof Error) return fill(body, empty(found.message));
    fill(body,
      h("p.padded", found.breaks.length ? [chip("The contract is broken", "bad"), ` ${found.breaks.join("; ")}.`] : chip("The contract holds", "good")),
      found.changes.length
        ? table("Changes", ["Change", "Where", from.version, to.version], found.changes.map((change) => [label(change.kind), h("code", change.path), value(change.old), value(change.new)]))
        : empty("No change of meaning."));
  }

  show();
  return panel(["Changes", versions], body);
}
