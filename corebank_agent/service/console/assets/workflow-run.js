// The page of a workflow's run, or a list's.

import { api, moveRun } from "./api.js";
import { writeList } from "./card-writes.js";
import { cardList } from "./cards.js";
import { confirmStop } from "./dialogs.js";
import { draw, empty, facts, fill, h, panel } from "./dom.js";
import { action } from "./forms.js";
import { answeredTable } from "./interventions.js";
import { outputsView } from "./outputs.js";
import { runRows } from "./run-rows.js";
import { loadTerms, subjectOf, termsOf } from "./terms.js";
import { duration, effectWords, inputFacts, label, outcomeWords, totalWords, turnChip, turnWords, when } from "./words.js";

export const isWorkflowRun = (id) => id.startsWith("wor");

export function workflowRunPage(query, id) {
  const [heading, summary, wouldSend, answered] = [h("header.heading"), h(".columns"), h("div"), h("div")];
  const cards = cardList({ onRunPage: false });
  const outputs = outputsView(id, { withValues: true });
  const rows = runRows(id, () => (quietUntil = 0));
  // A run that has ended can be started again by anyone, so it is still asked about, but seldom.
  const ENDED_POLL_MS = 5000;
  let quietUntil = 0;
  let listed = null;

  async function update(pulse) {
    if (Date.now() < quietUntil) return;
    const { run, cards: all, counts } = await api(`/console/runs/${encodeURIComponent(id)}/progress`);
    await loadTerms([run]);
    const [terms, open] = [termsOf(run.capability), all.filter((card) => card.state === "open")];
    if (run.state === "done" && open.length === 0) quietUntil = Date.now() + ENDED_POLL_MS;
    page.title = `${turnWords(run)} · ${run.capability}`;
    const hasRows = Object.keys(counts).length > 0;
    draw(heading, [run, hasRows, all.length > 0], () => [
      h("div", h("h1", subjectOf(run)), h("p.muted", `${run.capability} · `, h("code", run.run_id))),
      h("span", { role: "status" }, turnChip(run), run.waits && h("small.id", run.waits)),
      h(".actions.end", all.length > 0 && cards.clear, h("a.button", { href: `#/runs?parent=${id}` }, "Its calls"),
        run.state === "done" ? run.result.error && !hasRows && action("Start again", () => rows.retry())
          : [action(run.background ? "Bring to the front" : "Send to background", () => moveRun(run, !run.background)), action("Stop run", () => confirmStop(id), "danger")]),
    ]);
    const notYet = hasRows || !terms?.writes ? "The run has not ended." : "The run has not ended. Its writes are listed for approval before any is sent.";
    draw(summary, [run, notYet], () => [panel("Request", requestView(run, terms)), panel("Result", run.result ? resultView(run.result, terms, counts) : empty(notYet))]);
    await cards.update(open, [run, ...pulse.runs]);
    await rows.update(run, counts, terms);
    await outputs.update(run);
    const dryRun = run.result?.would_send?.count ? run.finished_at : null;
    if (dryRun !== listed) fill(wouldSend, dryRun && (await writeList(id)));
    listed = dryRun;
    draw(answered, all.filter((card) => card.state === "answered"), (past) => past.length > 0 && answeredTable(past));
  }

  const page = { title: "Run", ownsTitle: true, update, element: [heading, cards.element, summary, outputs.element, wouldSend, ...rows.element, answered] };
  return page;
}

function requestView(run, terms) {
  return facts([...inputFacts(run.inputs, terms), ["Asked by", run.caller], ["Stopped by", run.cancelled_by], ["Why", run.reason],
    ["Deployment", run.deployment], ["Started", when(run.created_at)]]);
}

function resultView(result, terms, counts) {
  const calls = Object.entries(result.runs ?? {});
  return facts([
    ["Outcome", result.outcome && h("b", outcomeWords(result.outcome.code, terms))],
    ["Error", result.error && [h("code", result.error.code), " ", result.error.message]],
    ["Would make", result.would_send && h("b", totalWords(result.would_send))],
    ["Warnings", result.warnings.join(" ")],
    ["Effect", result.effect === "verified" && Object.keys(counts).length > 0 ? "At least one write was made and verified. Each row says its own." : effectWords(result.effect)],
    ["Next", result.effect === "unknown" && "Settle each unknown write on its card, then try its row again. It is not sent again unless it was settled as not written."],
    ["Calls", calls.length > 0 && calls.map(([step, run]) => h("div", h("a", { href: `#/runs/${run}` }, label(step))))],
    ["Took", duration(result.duration_ms)],
  ]);
}
