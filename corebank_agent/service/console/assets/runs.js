import { api, refresh } from "./api.js";
import { draw, empty, h, table } from "./dom.js";
import { field, select } from "./forms.js";
import { loadTerms, termsOf } from "./terms.js";
import { count, duration, OWNERS, pairs, resultWords, sourceWords, STATUSES, turnChip, when } from "./words.js";

// A run that is done also belongs to nobody, so that filter asks for the state too.
const TURNS = { nobody: { owner: "nobody", state: "waiting" }, person: { owner: "person" }, automation: { owner: "automation" }, unknown: { effect: "unknown" } };
const PERIODS = [["", "Any time"], ["1", "The last hour"], ["24", "The last day"], ["168", "The last week"]];

// It may be a sensitive value, so it is kept out of the address and the browser's history.
let sought = "";

export function runsTable(runs) {
  return table("Runs", ["Capability", "State", "Inputs", "Result", "Asked by", "Started", "Took"], runs.map((run) => [
    [h("a", { href: `#/runs/${run.run_id}` }, sourceWords(run)), h("small.id", run.run_id, run.parent && [" · ", h("a", { href: `#/runs/${run.parent}` }, "part of a larger run")], run.background && " · background")],
    [turnChip(run), run.waits && h("small.id", run.waits)],
    h("span.clip", pairs(run.inputs, termsOf(run.capability)?.inputs)),
    run.result && h("span.clip", resultWords(run.result, termsOf(run.capability))),
    run.caller,
    when(run.created_at),
    h("span.nowrap", duration(run.result?.duration_ms || null)),
  ]));
}

export function runs(query) {
  const list = h("section.panel.stacking");
  const change = (event) => {
    if (event.target === find) sought = find.value.trim();
    else query.set(event.target.name, event.target.value.trim());
    query.delete("before");
    if (sought) query.set("searching", "1");
    history.replaceState(null, "", `#/runs?${query}`);
    refresh();
  };
  const states = [["", "Any"], ...Object.entries(OWNERS), ...Object.entries(STATUSES).map(([status, [words]]) => [status, words]), ["unknown", "Unknown effect"]];
  const capabilities = h("span");
  if (!query.has("searching")) sought = "";
  const find = h("input", { type: "search", value: sought, maxlength: 300, autocomplete: "off", placeholder: "Run id, caller or input", oninput: (event) => find.value || change(event) });
  const filters = h(".filters", { role: "search", onchange: change },
    field("Search", find),
    field("State", select({ name: "turn" }, states, query.get("turn"))),
    capabilities,
    field("Asked by", h("input", { name: "caller", value: query.get("caller") })),
    field("Started", select({ name: "hours" }, PERIODS, query.get("hours"))));
  let entries = null;

  async function update() {
    entries ||= (await Promise.all([api("/console/catalog"), api("/console/workflows")])).flatMap((each) => each.entries);
    const ids = [...new Set(entries.map((entry) => entry.id))];
    draw(capabilities, ids, () => field("Capability", select({ name: "capability" }, [["", "Any"], ...ids.map((id) => [id, id])], query.get("capability"))));
    const { turn, hours, capability, caller, before, parent } = Object.fromEntries(query);
    const since = Number(hours) > 0 && new Date(Date.now() - hours * 3_600_000).toISOString();
    const asked = Object.entries({ ...(TURNS[turn] || { status: turn }), capability, asked_by: caller, before, since }).filter(([, value]) => value);
    // The calls that workflows make would crowd out all else, so they show only when they are looked for.
    const calls = parent || (turn || capability || sought ? null : "none");
    const page = await api(`/console/runs?${new URLSearchParams([...asked, ...(calls ? [["parent", calls]] : [])])}`, null, { Find: encodeURIComponent(sought) })
      .catch((refusal) => ({ runs: [], fault: refusal.message }));
    await loadTerms(page.runs);
    const link = (from, text) => h("a.button", { href: `#/runs?${new URLSearchParams({ ...Object.fromEntries(query), before: from })}` }, text);
    draw(list, [page, String(query), sought], () => [
      page.unsearched > 0 && h("p.padded.muted", `This search leaves out ${count(page.unsearched, "older run")}, not yet indexed.`),
      page.runs.length ? runsTable(page.runs) : empty(page.fault || (sought ? "No run matches. Give the whole of a caller's name or an input's value. Results are not searched." : asked.length ? "No run matches these filters." : "There are no runs yet. Start one from the catalog.")),
      (page.next || before) && h("footer.actions", before && link("", "Newest"), page.next && link(page.next, "Older")),
    ]);
  }

  return { title: "Runs", update, element: [h("header.heading", h("h1", "Runs"), query.get("parent") && h("span", "The calls of ", h("a", { href: `#/runs/${query.get("parent")}` }, query.get("parent")))), filters, list] };
}
