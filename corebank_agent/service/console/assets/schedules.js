// Schedules: the list, and one schedule with its standing approval and its due times.

import { api, refresh, session, toast } from "./api.js";
import { chip, draw, empty, facts, h, panel, table } from "./dom.js";
import { action } from "./forms.js";
import { confirmDelete, confirmRun, createSchedule, inZone, limitFacts, scheduleFacts, signSchedule } from "./schedule-forms.js";
import { resultChip } from "./words.js";

const NOT_STARTED = { due: ["Waiting to start", "warn"], missed: ["Missed", "bad"], failed: ["Could not start", "bad"] };
const UNDER_WAY = { queued: ["Queued", "automation"], running: ["Running", "automation"], waiting: ["Needs a person", "warn"] };
const LAPSED = { expired: "It has expired.", void: "It is void, because the schedule, the version or the deployment has changed since it was signed." };

function timeChip(time) {
  if (time.state !== "started") return chip(...NOT_STARTED[time.state]);
  return time.status ? resultChip(time) : chip(...(UNDER_WAY[time.run_state] ?? ["Started"]));
}

function approvalChip({ fault, writes, standing_approval: signed }) {
  if (fault) return chip("Cannot run", "bad");
  if (!writes) return chip("Only reads");
  if (!signed) return chip("Wait for approval");
  return signed.state === "valid" ? chip(`Signed until ${signed.until}`, "good") : chip(`Approval ${signed.state}`, "warn");
}

async function change(schedule, verb, done) {
  await api(`/v1/schedules/${schedule.name}/${verb}`, {}).then(() => toast(`${done} ${schedule.name}.`), (refusal) => toast(refusal.message));
  refresh();
}

export function schedules() {
  const list = h("section.panel");
  const row = (each) => [
    [h("a", { href: `#/schedules/${each.name}` }, each.name), h("small.id", each.runs ?? each.capability)],
    [h("code", each.cron), h("small.id", each.time_zone)],
    each.times.length ? [timeChip(each.times[0]), h("small.id", inZone(each.times[0].due, each))] : "Never",
    each.paused_by ? chip("Paused", "warn") : inZone(each.next[0], each),
    approvalChip(each),
  ];
  const tools = h(".actions.end");

  async function update() {
    const all = (await api("/v1/schedules")).schedules;
    draw(tools, session.me, () => action("New schedule", createSchedule, "primary"));
    draw(list, all, () => (all.length ? table("Schedules", ["Schedule", "When", "Last", "Next", "Writes"], all.map(row))
      : empty("There are no schedules yet. A schedule runs an approved workflow or capability at set times.")));
  }

  return { title: "Schedules", update, element: [h("header.heading", h("h1", "Schedules"), tools), list] };
}

function approvalPanel(schedule) {
  const signed = schedule.standing_approval;
  const maySign = session.me.role === "admin" && schedule.writes;
  const words = !signed ? (schedule.writes || schedule.fault ? "None. Each run's writes wait for an operator. An admin can approve them in advance, within limits." : "It only reads, so it needs none.")
    : signed.state === "valid" ? "Writes within these limits are sent without asking." : `${LAPSED[signed.state]} Writes wait for an operator.`;
  const buttons = [maySign && action(signed ? "Sign again" : "Sign", () => signSchedule(schedule)),
    signed && action("Withdraw", () => change(schedule, "withdraw", "Withdrew the standing approval of"), "danger")].filter(Boolean);
  return panel(["Standing approval", approvalChip(schedule)], h("p.padded", words), signed && limitFacts(signed, schedule),
    buttons.length > 0 && h("footer.actions", buttons));
}

function timesPanel(schedule) {
  const stopped = (time) => ["missed", "failed"].includes(time.state) || (["failed", "needs_human"].includes(time.status) && time.effect !== "unknown");
  const rows = schedule.times.map((time) => [
    [inZone(time.due, schedule), time.extra && h("small.id", "Extra run")],
    timeChip(time),
    time.message || h("a", { href: `#/runs/${time.run_id}` }, time.run_id),
    !time.extra && stopped(time) && action("Run this time", () => confirmRun(schedule, time)),
  ]);
  return panel("Latest times", rows.length ? table("Latest times", ["Due", "State", "Run", "Action"], rows) : empty("It has not been due yet."));
}

export function schedulePage(_, name) {
  const [heading, top, times] = [h("header.heading", h("h1", name)), h(".columns"), h("div")];

  async function update() {
    const schedule = await api(`/v1/schedules/${name}`);
    const { times: latest, ...rest } = schedule;
    draw(heading, rest, () => [h("h1", name), schedule.paused_by && chip(`Paused by ${schedule.paused_by}`, "warn"), h(".actions.end",
      action("Run now", () => confirmRun(schedule)),
      schedule.paused_by ? action("Resume", () => change(schedule, "resume", "Resumed")) : action("Pause", () => change(schedule, "pause", "Paused")),
      action("Delete", () => confirmDelete(schedule), "danger"))]);
    draw(top, rest, () => [
      panel("Schedule", schedule.fault && h("p.padded.fault", schedule.fault), facts([...scheduleFacts(schedule),
        ["Next", schedule.paused_by ? "Not while it is paused" : schedule.next.map((due) => h("div", inZone(due, schedule)))],
        ["May start", `Up to ${schedule.late_minutes} minutes late`], ["Saved by", schedule.saved_by]])),
      approvalPanel(schedule)]);
    draw(times, latest, () => timesPanel(schedule));
  }

  return { title: name, update, element: [heading, top, times] };
}
