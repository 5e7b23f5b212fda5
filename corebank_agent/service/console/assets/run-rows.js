// A run's rows: how far it has come, each row's ending, and trying the stopped ones again.

import { api, isViewer, refresh, toast } from "./api.js";
import { chip, draw, h, table } from "./dom.js";
import { action } from "./forms.js";
import { paged } from "./paged.js";
import { count, effectWords, label, outcomeWords, pairs, STATUSES } from "./words.js";

const GROUPS = { success: ["Success", "good"], business_outcome: ["Business outcome", "plain"], stopped: ["Stopped", "warn"], unknown: ["Unknown effect", "bad"], pending: ["Not ended", "plain"] };

export function faultsView(faults, total) {
  return [h("ul.faults", { tabindex: 0, "aria-label": "Faulty rows" }, faults.map((text) => h("li", text))),
    total > faults.length && h("p.muted", `These are the first ${faults.length}.`)];
}

// `retried` is called once the run has been started again.
export function runRows(id, retried) {
  const [progress, groups, actions, leftOut] = [h(".padded.progress"), h(".actions", { role: "group", "aria-label": "Show" }), h(".actions"), h("div")];
  const [filters, chosen] = [{ group: "" }, new Map()];
  const list = paged(`/console/runs/${id}/rows`, "rows", rowsTable, { filters, seen: showLeftOut });
  const rows = h("section.panel", h("header", h("h2", "Rows"), actions), progress, h(".padded.row-filters", groups, list.find), list.body, list.footer);
  const show = (group) => ((filters.group = group), drawGroups(), list.restart());
  groups.append(...Object.entries({ "": ["All"], ...GROUPS }).map(([value, [words]]) =>
    h("button.option", { type: "button", value, onclick: () => show(value) }, `${words} `, h("b"))));
  let now = null;
  let loaded = null;
  const mayRetry = () => now.run.state === "done" && Boolean(now.run.result.error) && !isViewer();

  function showLeftOut({ faulty, faults }) {
    draw(leftOut, faulty, () => faulty > 0 && h("section.panel", h("header", h("h2", `${count(faulty, "faulty row")} left out`)), h(".padded", faultsView(faults, faulty))));
  }

  function rowsTable(page) {
    const several = Object.keys(page.outputs).length > 1;
    const headers = [...(mayRetry() ? ["Again"] : []), "Row", "Ending", "Result", "Inputs", "Calls"];
    return table("Rows", headers, page.rows.map((row) => [
      ...(mayRetry() ? [row.error && tick(row)] : []),
      [h("b", String(row.line)), row.key !== String(row.line) && h("small.id", row.key), several && h("small.id", row.step)],
      [endingChip(row), row.effect && row.effect !== "none" && h("small.id", row.elsewhere ? `${effectWords(row.effect)}, in an earlier run` : effectWords(row.effect))],
      resultView(row, page.outputs[row.step]),
      h("span.clip", pairs(row.inputs, page.inputs[row.step])),
      Object.entries(row.runs).map(([step, run]) => h("div", row.stored.includes(run) ? h("a", { href: `#/runs/${run}` }, label(step)) : h("code", run))),
    ]));
  }

  function resultView(row, specs) {
    if (row.error) return row.error.message;
    if (row.outcome) return outcomeWords(row.outcome.code, now.terms);
    const given = Object.fromEntries(Object.entries(row.outputs).filter(([, value]) => value !== null));
    return [pairs(given, specs), Object.entries(row.outcomes).map(([step, code]) => h("small.id", `${label(step)}: ${label(code).toLowerCase()}`))];
  }

  function tick(row) {
    const name = `${row.step} ${row.row}`;
    const onchange = ({ target }) => (target.checked ? chosen.set(name, { step: row.step, row: row.row }) : chosen.delete(name), drawActions());
    return h("input", { type: "checkbox", checked: chosen.has(name), "aria-label": `Try row ${row.line} again`, onchange });
  }

  async function retry(only) {
    await api(`/v1/runs/${id}/retry`, only ? { rows: only } : {}).then(() => (chosen.clear(), retried()), (refusal) => toast(refusal.message));
    refresh();
  }

  function drawActions() {
    draw(actions, [mayRetry(), chosen.size], () => {
      if (!mayRetry()) return null;
      const these = action(`Try these again${chosen.size ? ` (${chosen.size})` : ""}`, () => retry([...chosen.values()]));
      these.disabled = chosen.size === 0;
      return [these, action("Try all stopped rows again", () => retry())];
    });
  }

  // The buttons stay while their counts change, so that a click cannot fall between two drawings.
  function drawGroups() {
    for (const option of groups.children) {
      option.lastChild.textContent = (option.value ? (now.counts[option.value] ?? 0) : now.total).toLocaleString();
      option.ariaPressed = String(option.value === filters.group);
    }
  }

  async function update(run, counts, terms) {
    now = { run, terms, counts, total: Object.values(counts).reduce((sum, n) => sum + n, 0) };
    const ended = now.total - (counts.pending ?? 0);
    rows.hidden = now.total === 0;
    draw(progress, counts, () => [h("progress", { max: now.total || 1, value: ended, "aria-label": "Rows that have ended" }),
      h("span.nowrap", `${ended.toLocaleString()} of ${count(now.total, "row")} ended`)]);
    drawGroups();
    drawActions();
    const moment = JSON.stringify([counts, run.state, run.attempt]);
    if (moment !== loaded) await list.load(mayRetry());
    loaded = moment;
  }

  return { element: [rows, leftOut], update, retry };
}

function endingChip(row) {
  if (row.effect === "unknown") return chip(...GROUPS.unknown);
  if (row.error) return row.error.code === "not_run" ? chip("Not run") : chip(...GROUPS.stopped);
  return chip(...(STATUSES[row.status] ?? GROUPS.pending));
}
