import { api, moveRun } from "./api.js";
import { cardList } from "./cards.js";
import { confirmStop } from "./dialogs.js";
import { draw, fill, h } from "./dom.js";
import { followUps } from "./follow_ups.js";
import { action } from "./forms.js";
import { answeredTable } from "./interventions.js";
import { liveView } from "./live.js";
import { outputsView } from "./outputs.js";
import { stepsView, summaryView, timeline } from "./story.js";
import { loadTerms, subjectOf, termsOf } from "./terms.js";
import { turnChip, turnWords } from "./words.js";
import { isWorkflowRun, workflowRunPage } from "./workflow-run.js";

export function runPage(query, id) {
  if (isWorkflowRun(id)) return workflowRunPage(query, id);
  const base = `/console/runs/${encodeURIComponent(id)}`;
  const [heading, livePanel, summary, steps, answered] = [h("header.heading"), h("div"), h("div"), h("div"), h("div")];
  const cards = cardList({ onRunPage: true });
  const next = followUps(id, query.has("teach"));
  const outputs = outputsView(id, { revealed: () => (settled = false) });
  const snapshots = new Map();
  const moments = timeline({
    picture: (name) => `${base}/pictures/${encodeURIComponent(name)}`,
    async snapshot(ref) {
      if (!snapshots.get(ref)) snapshots.set(ref, await api(`${base}/snapshots/${encodeURIComponent(ref)}`).catch(() => null));
      return snapshots.get(ref);
    },
  });
  let live = null;
  let settled = false;
  let closed = false;

  function watch(wanted) {
    if (wanted === Boolean(live)) return;
    live?.close();
    live = wanted ? liveView(`${base}/live`) : null;
    fill(livePanel, live?.element);
  }

  async function update() {
    if (settled) return;
    const { run, story, cards: all } = await api(base);
    await loadTerms([run]);
    if (closed) return;
    const open = all.filter((card) => card.state === "open");
    settled = run.state === "done" && open.length === 0;
    page.title = `${turnWords(run)} · ${run.capability}`;
    page.hurried = run.state === "running" || run.state === "queued" || run.owner === "person";
    draw(heading, [run, Boolean(story)], () => [
      h("div", h("h1", subjectOf(run)), h("p.muted", `${run.capability} · `, h("code", run.run_id), run.state !== "done" && ` · epoch ${run.epoch}`)),
      h("span", { role: "status" }, turnChip(run), run.waits && h("small.id", run.waits)),
      run.parent && h("a.button", { href: `#/runs/${run.parent}` }, "Open the run that made this call"),
      run.kind === "discovery" && h("a.button", { href: `#/discoveries/${id}` }, "Open the discovery"),
      h(".actions.end", run.state === "done" ? story && h("a.button", { href: `${base}/report` }, "Download report") : [
        action(run.background ? "Bring to the front" : "Send to background", () => move(run)),
        action("Stop run", () => confirmStop(id), "danger"),
      ]),
    ]);
    await cards.update(open.filter((card) => card.detail.code !== "taken_over").toReversed(), [run]);
    if (closed) return;
    const terms = story?.terms ?? termsOf(run.capability);
    watch(run.kind === "replay" && run.worker !== null && run.state !== "done");
    // The evidence's copy of the outputs has the sensitive ones hidden.
    const result = run.result && { ...run.result, outputs: story?.result?.outputs };
    draw(summary, [{ ...run, result }, story?.seal], ([about, seal]) => summaryView(about, seal, terms));
    draw(steps, [story?.steps || [], run.state === "running"], (data) => stepsView(...data, terms));
    draw(answered, all.filter((card) => card.state !== "open"), (past) => past.length > 0 && answeredTable(past, run.cancelled_by));
    moments.update(story?.moments || []);
    await outputs.update(run);
    await next.update(run);
  }

  async function move(run) {
    await moveRun(run, !run.background);
    if (!run.background) location.hash = "#/";
  }

  const page = {
    title: "Run",
    ownsTitle: true,
    update,
    element: [heading, cards.element, livePanel, next.teaching, summary, outputs.element, next.again, steps, moments.element, answered],
    close() {
      closed = true;
      watch(false);
    },
  };
  return page;
}
