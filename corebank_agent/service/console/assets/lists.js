// Lists: upload one, see its faulty rows before anything runs, and run it.

import { api, isViewer } from "./api.js";
import { chip, draw, empty, facts, fill, h, panel, table } from "./dom.js";
import { encoded, field, form, inputFields, select } from "./forms.js";
import { faultsView } from "./run-rows.js";
import { runsTable } from "./runs.js";
import { deploymentOptions, loadSetup } from "./setup.js";
import { loadTerms } from "./terms.js";
import { count, label, valueWords } from "./words.js";

const KEY = "idempotency_key";
const KINDS = { string: "Text", money: "An amount, such as 1250.75", boolean: "True or false", table: "Its rows, as JSON" };

export function lists(query) {
  const [upload, checked, recent] = [h("div"), h("div"), h("div")];
  let offered = null;

  async function update() {
    if (!offered) {
      const [limits, setup] = await Promise.all([api("/console/lists"), loadSetup()]);
      offered = limits.takers;
      fill(upload, panel("Upload a list", isViewer() ? empty("You are signed in as a viewer, who can change nothing.")
        : offered.length ? uploadView(limits, setup, query.get("for"), checked) : empty("No approved capability or workflow can be given a list yet.")));
    }
    const { runs } = await api("/console/runs?kind=workflow&limit=20");
    await loadTerms(runs);
    draw(recent, runs, () => runs.length > 0 && panel("The latest lists and workflows", runsTable(runs)));
  }

  return { title: "Lists", update, element: [h("header.heading", h("h1", "Lists")), upload, checked, recent] };
}

function uploadView({ takers, max_bytes: maxBytes }, { deployments }, wanted, checked) {
  const what = select({}, takers.map((each) => [each.id, each.id]), wanted);
  const where = select({}, deploymentOptions(deployments));
  const file = h("input", { type: "file", accept: ".csv,.tsv,.txt,.xlsx,.jsonl" });
  const needs = h("div");
  const taker = () => takers.find((each) => each.id === what.value);
  let [asked, sent] = [0, null];

  // The file is read once, so that what runs is what was checked. The field is emptied to take the same file again.
  async function check({ target }) {
    const mine = ++asked;
    fill(needs, needsView(taker()));
    const chosen = target === file && file.files[0];
    if (!chosen && !sent) return;
    fill(checked, h("section.panel", h("p.empty", { role: "status" }, "Checking the list…")));
    let view;
    try {
      if (chosen) {
        sent = null;
        if (chosen.size > maxBytes) throw new Error(`${chosen.name} is over ${maxBytes >> 20} MB. Split it into several.`);
        sent = await encoded(chosen);
      }
      const request = { capability: taker().ref, deployment: where.value || null, content: sent.content };
      view = reportView(await api("/console/lists/check", request), taker(), { ...request, name: sent.name });
    } catch (refusal) {
      view = panel(`${(chosen || sent).name} cannot be run`, h("p.padded.fault", { role: "alert" }, refusal.message));
    }
    if (mine === asked) fill(checked, view);
  }

  file.addEventListener("click", () => (file.value = ""));
  fill(needs, needsView(taker()));
  return h(".padded.columns", h(".stack", { onchange: check }, field("What to run", what), deployments.some((each) => each.name) && field("Deployment", where),
    field("The list", file, `CSV or an .xlsx workbook, of up to ${maxBytes >> 20} MB. Nothing runs until you say so.`)), needs);
}

function needsView(taker) {
  const column = ([name, spec]) => [h("code", name), [spec.optional && "Optional. ", spec.description || (spec.values.length ? "" : KINDS[spec.type] ?? label(spec.type)),
    spec.values.length > 0 && ` One of: ${spec.values.join(", ")}`]];
  return h(".stack.needs", h("p", taker.description, " ", taker.writes ? chip("Writes", "warn") : chip("Reads only")),
    h("h3", `A header with these columns, and up to ${count(taker.max_rows, "row")}`),
    facts([...Object.entries(taker.columns).map(column),
      ...(taker.keyed ? [[h("code", KEY), "Names the row's write, such as an invoice number. No key is ever written twice."]] : [])]));
}

function reportView(report, taker, request) {
  const sound = report.rows - report.faulty;
  const columns = [...Object.keys(taker.columns), ...(taker.keyed ? [KEY] : [])];
  const blocked = sound === 0 || (taker.table && report.faulty > 0);
  return panel([`${request.name}: ${count(report.rows, "row")}`, h("span", { role: "status" }, report.faulty ? chip(`${report.faulty.toLocaleString()} faulty`, "bad") : chip("No faults", "good"))],
    report.faulty > 0 && h(".padded.stack", faultsView(report.faults, report.faulty),
      h("p", blocked ? "Correct these rows, and upload the list again." : "Correct these rows and upload the list again, or run it without them.")),
    sound > 0 && [h("h3.padded.caption", sound > report.sample.length ? `The first ${report.sample.length} rows, as they were read` : "The rows, as they were read"),
      table("The first rows", ["Row", ...columns.map(label)], report.sample.map((row) => [String(row.row), ...columns.map((name) => valueWords(row[name] ?? "", taker.columns[name]))]))],
    !blocked && h(".padded.stack.start", report.earlier.map(earlierView), facts([
      ["Sent before", report.made > 0 && `${count(report.made, "row")}, which will not be sent again`],
      ...Object.entries(report.totals).map(([name, total]) => [`${label(name)} in all`, h("b", valueWords(total, { type: "money" }))]),
      ["Notes", report.notes.join(" ")],
    ]), startForm(report, taker, request, sound)));
}

function earlierView({ run_id: id, rows, same_key: sameKey }) {
  const link = h("a", { href: `#/runs/${id}` }, "an earlier run");
  return sameKey ? h("p.notice.plain", h("span", "This list was given to ", link, ". Under the same key, none of its writes is made again."))
    : h("p.notice.warn", h("span", `${count(rows, "row")} of this list ${rows === 1 ? "was" : "were"} also in `, link, ", under another key. ", h("b", "Running it writes them again.")));
}

function startForm(report, taker, request, sound) {
  const inputs = inputFields(taker.inputs);
  const [reason, dryRun] = [h("input", { maxlength: 500, autocomplete: "off" }), h("input", { type: "checkbox" })];
  // Where the rows have keys of their own, this one only keeps a second press from starting a second run.
  const key = h("input", { required: true, maxlength: 200, autocomplete: "off", value: report.key ?? `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}` });

  async function start() {
    const body = { ...request, inputs: await inputs.values(), key: key.value, reason: reason.value, dry_run: dryRun.checked };
    location.hash = `#/runs/${(await api("/console/lists", body)).run_id}`;
  }

  return form(start, inputs.elements,
    taker.writes && [
      taker.table && field("Key", key, "It is made from the rows, so the same list is never written twice. A changed list gets another key, under which every row is written."),
      field("Why", reason, "Shown to the approver, who must be someone else"), h("label.choice", dryRun, "Dry run: list the writes, and send none")],
    h(".actions", h("button.primary", `Run ${count(sound, "row")}`)));
}
