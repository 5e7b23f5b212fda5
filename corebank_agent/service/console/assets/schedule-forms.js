// The dialogs that create, sign, run and delete a schedule, and the facts that they share with its page.

import { api, toast } from "./api.js";
import { showDialog } from "./dialogs.js";
import { button, facts, fill, h, table } from "./dom.js";
import { field, form, inputFields, select } from "./forms.js";
import { label, valueWords } from "./words.js";

const DATES = "A date, or {today}, {yesterday}, {today-7}, {month_start}, {last_month_start} or {last_month_end}";

// A schedule's times are shown in its own zone, which need not be the viewer's.
export function inZone(time, schedule) {
  const style = { weekday: "short", year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
  return h("time.preserved", { datetime: time }, new Date(time).toLocaleString([], { ...style, timeZone: schedule.time_zone }));
}

// Whoever signs must be able to read every row of a table.
function rowsIn(name, text) {
  let rows;
  try {
    rows = JSON.parse(text);
  } catch {
    return null;
  }
  if (!Array.isArray(rows) || !rows.every((row) => row?.constructor === Object)) return null;
  const columns = [...new Set(rows.flatMap(Object.keys))];
  return h("details", { open: rows.length <= 5 }, h("summary", `${rows.length} row${rows.length === 1 ? "" : "s"}`),
    table(label(name), columns.map(label), rows.map((row) => columns.map((column) => String(row[column] ?? "")))));
}

export function scheduleFacts(schedule) {
  const inputs = Object.entries(schedule.inputs).map(([name, text]) => [label(name), rowsIn(name, text) ?? h("b", text)]);
  return [["Runs", schedule.runs ?? schedule.capability], ["On", schedule.deployment], ...inputs,
    ["When", [h("code", schedule.cron), ` in ${schedule.time_zone}`]]];
}

export function limitFacts(signed, schedule) {
  const money = (amount) => amount && `Up to ${valueWords(amount, { type: "money" })}`;
  return facts([["Writes in a run", `Up to ${signed.max_writes}`], ["One write", money(signed.max_amount)], ["A run's total", money(signed.max_total)],
    ["Last day", signed.until], ["Version", signed.capability], ["Signed", [`By ${signed.by}, `, inZone(signed.signed_at, schedule)]]]);
}

const input = (attributes) => h("input", { autocomplete: "off", spellcheck: "false", ...attributes });
const buttons = (close, verb, kind = "primary") => h(".actions", button("Cancel", close), h(`button.${kind}`, verb));

export async function createSchedule() {
  const offers = await api("/v1/capabilities").catch((refusal) => toast(refusal.message));
  if (!offers) return;
  if (!offers.capabilities.length) return toast("Only an approved capability or workflow can be scheduled, and there is none yet.");
  const own = (key, attributes) => input({ required: true, "data-input": `schedule.${key}`, ...attributes });
  const [name, cron] = [own("name", { maxlength: 64 }), own("cron", { value: "0 2 * * *" })];
  const zone = own("time_zone", { list: "zones", value: Intl.DateTimeFormat().resolvedOptions().timeZone });
  const late = input({ type: "number", min: 1, max: 10080, value: 60, required: true });
  const what = select({ required: true, onchange: choose }, [["", ""], ...offers.capabilities.map(({ id }) => [id, id])]);
  const where = select({}, [["", "The service's default"], ...offers.deployments.map((each) => [each, each])]);
  const inputs = h(".stack", { hidden: true });
  let given = null;

  async function choose() {
    given = null;
    const id = what.value;
    const specs = id ? await api(`/console/schedule-inputs/${id}`).catch((refusal) => toast(refusal.message)) : {};
    if (!specs || id !== what.value) return;
    given = inputFields(Object.fromEntries(Object.entries(specs).map(([key, spec]) => [key, takingDates(spec)])));
    fill(inputs, given.elements);
    inputs.hidden = !given.elements.length;
  }

  showDialog("New schedule", (close) => {
    async function create() {
      await api("/v1/schedules", { name: name.value.trim(), capability: what.value, inputs: (await given?.values()) ?? {}, cron: cron.value,
        time_zone: zone.value, late_minutes: Number(late.value), deployment: where.value || null });
      location.hash = `#/schedules/${name.value.trim()}`;
    }
    return form(create, field("Name", name), field("Workflow or capability", what), inputs, offers.deployments.length > 0 && field("Deployment", where),
      field("Cron expression", cron, "Minute, hour, day, month and weekday. 30 18 * * mon-fri is 18:30 on weekdays"),
      field("Time zone", zone), h("datalist", { id: "zones" }, Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }))),
      field("Minutes that it may start late", late, "After that, the time is missed"), buttons(close, "Create"));
  });
}

// A date picker could not hold {yesterday}.
function takingDates(spec) {
  const columns = Object.fromEntries(Object.entries(spec.columns ?? {}).map(([key, column]) => [key, takingDates(column)]));
  const isDate = ["date", "datetime"].includes(spec.type);
  const hint = spec.type === "date" ? DATES : "Such as {yesterday}T00:00";
  return { ...spec, columns, ...(isDate && { type: "string", description: [spec.description?.replace(/\.$/, ""), hint].filter(Boolean).join(". ") }) };
}

export function signSchedule(schedule) {
  const before = schedule.standing_approval ?? {};
  const writes = input({ type: "number", min: 1, required: true, value: before.max_writes });
  const [amount, total] = [before.max_amount, before.max_total].map((value) => input({ inputmode: "decimal", pattern: "\\d+(\\.\\d+)?", title: "Such as 1250.75", value: schedule.moves_money && value }));
  const until = input({ type: "date", required: true });
  showDialog(`Approve the writes of ${schedule.name} in advance`, (close) => {
    async function sign() {
      await api(`/v1/schedules/${schedule.name}/sign`, { fingerprint: schedule.fingerprint, max_writes: Number(writes.value),
        max_amount: amount.value || null, max_total: total.value || null, until: until.value });
      close();
    }
    return form(sign, facts(scheduleFacts(schedule)), field("Most writes in a run", writes),
      schedule.moves_money && [field("Most in one write", amount), field("Most in a run's total", total, "Give one of these amounts, or both")],
      field("Last day", until, "At most a year away"),
      h("p", "Writes within these limits will be sent in your name, and nobody will be asked. A change to the schedule, the version or the deployment voids this. The policy's second approver still applies."),
      buttons(close, "Sign the approval"));
  });
}

// With `time`, the run makes up that due time.
export function confirmRun(schedule, time) {
  showDialog(`Run ${schedule.name} now?`, (close) => {
    async function run() {
      const started = await api(`/v1/schedules/${schedule.name}/run`, time ? { due: time.due } : {});
      close();
      toast(started.message || `Started ${schedule.name}.`);
    }
    const words = time ? ["It runs for ", inZone(time.due, schedule), ", with that day's dates. No write that was made for that time is made again."]
      : `This is an extra run, beside those that are due.${schedule.writes ? " Its writes wait for approval, even under a standing approval." : ""}`;
    return form(run, facts(scheduleFacts(schedule)), h("p", words), buttons(close, "Start the run"));
  });
}

export function confirmDelete(schedule) {
  const remove = () => api(`/v1/schedules/${schedule.name}/delete`, {}).then(() => (location.hash = "#/schedules"));
  showDialog(`Delete ${schedule.name}?`, (close) => form(remove,
    h("p", "Its standing approval goes with it. Its runs are kept, and one that has started goes on."), buttons(close, "Delete the schedule", "danger")));
}
