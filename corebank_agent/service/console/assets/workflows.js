// Workflows in the Catalog.

import { api } from "./api.js";
import { startForm } from "./catalog.js";
import { diagram } from "./diagram.js";
import { chip, draw, facts, h, panel, table } from "./dom.js";
import { reviewView } from "./review.js";
import { deploymentOptions, loadSetup } from "./setup.js";

const ROUTES = "/console/workflows";
const STATES = { approved: ["Approved", "good"], draft: ["Draft", "warn"], tampered: ["Tampered", "bad"], invalid: ["Has faults", "bad"] };

export const workflowLink = (ref) => `#/catalog/${ref}?workflow`;
const effectChip = (entry) => entry.steps && (entry.writes ? chip("Writes", "warn") : chip("Reads only"));

export function workflowList() {
  const element = h("div");
  const row = (entry) => [
    [h("a", { href: workflowLink(entry.ref) }, entry.id), h("small.id", entry.description || "It cannot be run.")],
    chip(...STATES[entry.state]), entry.version === "draft" ? "Not sealed" : entry.version, effectChip(entry), entry.calls?.map((ref) => h("div", ref)),
  ];
  const update = async () => draw(element, (await api(ROUTES)).entries, (entries) => entries.length > 0 &&
    panel("Workflows", table("Workflows", ["Workflow", "Review", "Version", "Effect", "Calls"], entries.map(row))));
  return { element, update };
}

export function workflowPage(query, ref) {
  const element = h(".stack");

  async function update({ me }) {
    const [{ entries }, catalog, setup, { takers }] = await Promise.all([api(ROUTES), api("/console/catalog"), loadSetup(), api("/console/lists")]);
    const versions = entries.filter((each) => each.id === ref.split("@")[0]);
    const entry = versions.find((each) => each.ref === ref);
    // Approving a draft seals it as a version.
    if (!entry && ref.endsWith("@draft") && versions.length) return location.replace(workflowLink(versions.at(-1).ref));
    if (!entry) throw new Error(`There is no workflow ${ref}.`);
    const others = versions.filter((each) => each !== entry && each.steps);
    const drafts = (entry.calls ?? []).filter((call) => catalog.entries.find((each) => each.ref === call)?.state !== "approved");
    const takesList = takers.some((each) => each.ref === ref);
    draw(element, [entry, others.map((each) => [each.ref, each.state]), drafts, deploymentOptions(setup.deployments)], () => [
      h("header.heading", h("div", h("h1", entry.ref), h("p.muted", entry.description)), chip("Workflow"), chip(...STATES[entry.state]), effectChip(entry),
        takesList && h("a.button.end", { href: `#/lists?for=${entry.id}` }, "Run it on a list")),
      !entry.steps ? panel("This file will not run", h("p.padded.preserved", entry.problem)) : [
        drafts.length > 0 && h("p.notice.warn", h("span", "It can be approved only once these are: ", drafts.map((call) => [h("a", { href: `#/catalog/${call}` }, call), " "]))),
        h(".columns", aboutView(entry), entry.state === "approved" && panel("Start a run", startForm(entry, setup))),
        reviewView(entry, others, me, { routes: ROUTES, steps: panel("What it does", diagram(entry)) }),
      ],
    ]);
  }

  return { title: ref, update, element };
}

function aboutView(entry) {
  const outcomes = Object.entries(entry.outcomes);
  return panel("Contract", facts([
    ["Signature", h("code", entry.signature)],
    ["Outcomes", outcomes.length > 0 && outcomes.map(([code, said]) => h("div", h("code", code), " ", said))],
    ["Seal", entry.version === "draft" ? "None yet. Approving it seals it, and pins the versions that it calls." : h("code", entry.content_hash)],
  ]));
}
