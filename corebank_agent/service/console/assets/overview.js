import { api } from "./api.js";
import { headline } from "./cards.js";
import { chip, draw, empty, h, panel, table } from "./dom.js";
import { runsTable } from "./runs.js";
import { gettingStarted } from "./setup.js";
import { KINDS, OWNERS, pageOf, sourceWords, STATUSES, turnChip, when } from "./words.js";
import { workflowLink } from "./workflows.js";

const HISTORY_MS = 5000;
const CHART = { width: 560, height: 170, left: 40, top: 10, bottom: 24 };
const total = (day) => Object.values(day.statuses).reduce((sum, count) => sum + count, 0);
const dayName = (day) => new Date((day.start + 43_200) * 1000).toLocaleDateString([], { month: "short", day: "numeric" });

export function overview() {
  const [tiles, waiting, drafts, running, charts] = [h(".tiles"), h(".stacking"), h("div"), h(".stacking"), h(".columns")];
  const start = gettingStarted();
  let days = [];
  let fetched = -Infinity;

  async function update(pulse) {
    await start.update();
    if (performance.now() - fetched > HISTORY_MS) {
      days = await api(`/console/history?east=${-new Date().getTimezoneOffset()}`);
      const [capabilities, workflows] = await Promise.all([api("/console/catalog"), api("/console/workflows")]);
      draw(drafts, [...newestDrafts(capabilities, (ref) => `#/catalog/${ref}`), ...newestDrafts(workflows, workflowLink)], (all) => all.length > 0 && draftsTable(all));
      fetched = performance.now();
    }
    const all = days.reduce((sum, day) => sum + total(day), 0);
    const answered = days.reduce((sum, day) => sum + (day.statuses.success || 0) + (day.statuses.business_outcome || 0), 0);
    draw(tiles, [pulse.owners, pulse.unknown, all, answered], () => [
      Object.entries(OWNERS).map(([owner, words]) => tile(`#/runs?turn=${owner}`, words, pulse.owners[owner] || 0,
        { nobody: "waiting for an operator", person: "taken over", automation: "running or queued" }[owner], pulse.owners[owner] && owner)),
      tile("#/runs?turn=unknown", "Unknown effect", pulse.unknown, "writes to settle", pulse.unknown && "bad"),
      tile("#/runs", "Success rate", all ? `${Math.floor((1000 * answered) / all) / 10}%` : "–", `${answered} of ${all} runs answered, in ${days.length} days`),
    ]);
    draw(waiting, [pulse.cards, pulse.runs], () => panel("Waiting", pulse.cards.length ? cardsTable(pulse) : empty("Nothing is waiting for a person.")));
    draw(running, pulse.runs.filter((run) => run.owner === "automation"), (runs) => panel("Running", runs.length ? runsTable(runs) : empty("Nothing is running.")));
    draw(charts, days, () => [
      panel(["Runs by day", h(".legend", Object.entries(STATUSES).map(([status, [words]]) => h(`span.${status}`, words)))], all ? endings(days) : empty("No run has ended yet.")),
      panel(["Drift by day", h("span.muted", "0 means that every target was found as recorded")], all ? drift(days) : empty("No run has ended yet.")),
    ]);
  }

  return { title: "Overview", update, element: [h("header.heading", h("h1", "Overview")), start.element, tiles, waiting, drafts, running, charts] };
}

const tile = (href, name, value, note, tone) => h(`a.tile.${tone || ""}`, { href }, h("span", name), h("b", String(value)), h("small", note));

function cardsTable({ cards, runs }) {
  return table("Waiting", ["What is wanted", "Whose turn", "Capability", "Asked by", "Since"], cards.toReversed().map((card) => {
    const run = runs.find((each) => each.run_id === card.run_id);
    const turn = run ? turnChip(run) : chip(KINDS[card.kind], "bad");
    return [h("a", { href: pageOf(card) }, headline(card)), turn, sourceWords(card), card.caller, when(card.created_at)];
  }));
}

// A draft that a later version has overtaken waits for nobody. Entries come oldest first.
function newestDrafts({ entries }, linkTo) {
  const newest = new Map(entries.map((entry) => [entry.id, entry]));
  return [...newest.values()].filter((entry) => entry.state === "draft").map(({ ref, description }) => [linkTo(ref), ref, description]);
}

function draftsTable(drafts) {
  return panel(["Drafts to review", h("span.muted", "An admin approves each before callers get it")],
    table("Drafts to review", ["Draft", "What it does"], drafts.map(([href, ref, description]) => [h("a", { href }, ref), description])));
}

// `marks` draws on axes that run from 0 to `most`, given the place of each day and of each value.
function chart(description, days, most, marks) {
  const { width, height, left, top, bottom } = CHART;
  const step = (width - left - 8) / days.length;
  const x = (index) => left + step * (index + 0.5);
  const y = (value) => height - bottom - (value / most) * (height - top - bottom);
  return h("svg.chart", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description },
    [0, most / 2, most].map((value) => [
      h("line", { x1: left, x2: width - 8, y1: y(value), y2: y(value) }),
      h("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, String(Number(value.toFixed(2)))),
    ]),
    days.map((day, index) => index % 2 === 1 && h("text", { x: x(index), y: height - 6, "text-anchor": "middle" }, dayName(day))),
    marks(x, y));
}

function endings(days) {
  const most = 2 * Math.ceil(Math.max(...days.map(total)) / 2);
  const said = days.filter(total).map((day) => `${dayName(day)}: ${Object.entries(day.statuses).map(([status, count]) => `${count} ${STATUSES[status][0]}`).join(", ")}`);
  return chart(`Runs by day. ${said.join(". ")}`, days, most, (x, y) => days.map((day, index) => {
    let below = 0;
    return Object.keys(STATUSES).filter((status) => day.statuses[status]).map((status) => {
      const base = y(below);
      below += day.statuses[status];
      return h(`rect.${status}`, { x: x(index) - 11, width: 22, y: y(below), height: base - y(below) });
    });
  }));
}

function drift(days) {
  const most = Math.max(0.1, Math.ceil(Math.max(...days.map((day) => day.drift)) * 10) / 10);
  const busy = days.map((day, index) => ({ ...day, index })).filter(total);
  return chart(`Mean drift by day. ${busy.map((day) => `${dayName(day)}: ${day.drift.toFixed(2)}`).join(", ")}`, days, most, (x, y) => [
    h("polyline", { points: busy.map((day) => `${x(day.index)},${y(day.drift)}`).join(" ") }),
    busy.map((day) => h("circle", { cx: x(day.index), cy: y(day.drift), r: 3.5 })),
  ]);
}
