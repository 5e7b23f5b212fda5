// A version's review: what it does, what has changed since another version, and its approval.

import { api, toast } from "./api.js";
import { chip, empty, fill, h, panel, table } from "./dom.js";
import { line } from "./editors.js";
import { field, form, select } from "./forms.js";
import { label, when } from "./words.js";

const isOlder = (other, entry) => other.version.localeCompare(entry.version, "en", { numeric: true }) < 0;
const KIND_TONES = { added: "good", removed: "bad" };

// `others` are the capability's other intact versions, oldest first.
// A workflow brings its own `routes`, and its own view of the `steps`.
export function reviewView(entry, others, me, { routes, steps = stepsView(entry) } = {}) {
  return h(".reviewing", h(".stack", others.length > 0 && changesView(entry, others, routes), steps), decisionView(entry, others, me, routes));
}

function stepsView(entry) {
  const item = (step) => h("li", h(step.risk === "irreversible" ? "span.strong" : "span", step.words), step.checks.map((each) => h("small.id", each)));
  const section = (title, items, tag) => items.length > 0 && [h("h3.padded", title), h(`${tag}.words`, items)];
  const sentences = (all) => all.map((each) => h("li", each));
  return panel("What it does", section("To sign on", entry.sign_on.map(item), "ol"), section("The task", entry.steps.map(item), "ol"),
    section("Negative answers", Object.entries(entry.answers).map(([code, signs]) => h("li", h("b", label(code)), `. ${signs}`)), "ul"),
    section("If something is in the way", sentences(entry.rules), "ul"));
}

function changesView(entry, others, routes = "/console") {
  const body = h("div");
  const older = others.filter((other) => isOlder(other, entry));
  // A reviewer answers for all that has changed since the last approval, not only since the last draft.
  const usual = older.findLast((other) => other.state === "approved") ?? older.at(-1) ?? others[0];
  const versions = select({ "aria-label": "The version to compare with", onchange: show },
    others.map((other) => [other.ref, `Compared with ${other.version} (${other.state})`]), usual.ref);

  async function show() {
    const other = others.find((each) => each.ref === versions.value);
    const [from, to] = isOlder(other, entry) ? [other, entry] : [entry, other];
    const found = await api(`${routes}/diff?${new URLSearchParams({ old: from.ref, new: to.ref })}`).catch((refusal) => refusal);
    if (other.ref !== versions.value) return;
    if (found instanceof Error) return fill(body, empty(found.message));
    const side = (said, { version }) => said.map((each) => h("div", { "data-version": version }, each));
    const row = (change) => [[h("div.strong", change.where), chip(label(change.kind), KIND_TONES[change.kind])], side(change.old, from), side(change.new, to)];
    fill(body,
      h("p.padded", found.breaks.length ? [chip("The contract is broken", "bad"), ` ${found.breaks.join("; ")}.`] : chip("The contract holds", "good")),
      found.changes.length ? h(".changes-table.stacking", table("Changes", ["What", from.version, to.version], found.changes.map(row))) : empty("No change of meaning."));
  }

  show();
  return panel(["Changes", versions], body);
}

function decisionView(entry, others, me, routes = "/console/catalog") {
  const path = `${routes}/${entry.ref}`;
  const history = h("div");
  const event = ({ did, by, at, reason }) => h("li", `${did === "approved" ? "Approved" : "Withdrawn"} by ${by}, `, when(at), reason && h("small.id", reason));
  api(`${path}/reviews`).then((all) => fill(history, all.length > 0 && h("ul.history", all.map(event))), (refusal) => fill(history, refusal.message));
  const inUse = others.findLast((other) => other.state === "approved");
  const outranked = inUse && !isOlder(inUse, entry);
  const reason = line({ required: true, maxlength: 500 });

  const approving = () => form(() => api(`${path}/approve`, { content_hash: entry.content_hash }).then(() => toast(`You approved ${entry.ref}.`)),
    entry.provenance?.warnings.length > 0 && [h("h3", "Check before you approve"), h("ul.history", entry.provenance.warnings.map((each) => h("li", each)))],
    h("p", outranked ? `Once it is approved, callers can ask for it by its version. Others still get ${inUse.version}.`
      : `Once it is approved, operators and agents can run it${inUse ? `, in place of ${inUse.version}` : ""}.`),
    h(".actions", h("button.primary", `Approve as ${me.name}`)));
  const withdrawing = () => form(() => api(`${path}/withdraw`, { reason: reason.value }).then(() => toast(`You withdrew the approval of ${entry.ref}.`)),
    h("p", `Without its approval it is a draft again, and runs that wait for it fail. ${inUse ? `Callers then get ${inUse.version}.` : "No other version is approved."}`),
    field("Reason for withdrawing", reason), h(".actions", h("button.danger", `Withdraw as ${me.name}`)));

  return panel("Review", h(".padded.stack", history,
    me.role !== "admin" ? h("p.muted", "An admin approves a version, or withdraws its approval.") : entry.state === "approved" ? withdrawing() : approving()));
}
