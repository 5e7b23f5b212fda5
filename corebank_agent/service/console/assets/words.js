// The one place where a state is put into words, so that it reads the same wherever it shows.

import { chip, h } from "./dom.js";

export const OWNERS = { nobody: "Nobody has it", person: "A person has it", automation: "Automation has it" };
export const STATUSES = {
  success: ["Success", "good"],
  business_outcome: ["Business outcome", "plain"],
  needs_human: ["Needs human", "warn"],
  failed: ["Failed", "bad"],
};
export const KINDS = { approval: "Approval", question: "Question", stop: "Stop", unknown_effect: "Unknown effect" };
const WAITS = { approval: "needs approval", question: "needs an answer", stop: "stopped" };
const EFFECTS = {
  none: "The run wrote nothing",
  verified: "Written and verified",
  refused: "Refused by the application",
  unknown: "Unknown: it may have been written",
};

export const effectWords = (effect) => EFFECTS[effect];

export function resultChip(result) {
  return result.effect === "unknown" ? chip("Unknown effect", "bad") : chip(...STATUSES[result.status]);
}

export function turnWords(run) {
  if (run.state === "done") return run.result.effect === "unknown" ? "Unknown effect" : STATUSES[run.result.status][0];
  const detail = { person: run.person, nobody: WAITS[run.waiting_for] || "paused", automation: run.state }[run.owner];
  return `${OWNERS[run.owner]} · ${run.cancelled_by ? "stopping" : detail}`;
}

export function turnChip(run) {
  return run.state === "done" ? resultChip(run.result) : chip(turnWords(run), `turn.${run.owner}.${run.state}`);
}

export const label = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
export const actorWords = (actor) => (actor === "automation" ? "Automation" : String(actor).replace(/^person:/, ""));
export const pairs = (values) => Object.entries(values || {}).map(([name, value]) => `${name} = ${plain(value)}`).join(", ");

export function plain(value) {
  if (value?.rows) return `${value.rows.length} rows`;
  return value?.sha256 ? value.name : String(value ?? "none");
}

// Only the outputs that are named in `shown` are given, since others may be sensitive.
export function resultWords(result, shown = []) {
  const outputs = Object.entries(result.outputs || {}).filter(([name]) => shown.includes(name));
  return result.error?.code || result.outcome?.code || pairs(Object.fromEntries(outputs));
}

export function duration(ms) {
  if (ms == null) return "";
  return ms < 1000 ? `${ms} ms` : ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}

export function when(time) {
  if (!time) return "";
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString([], today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
  return h("time", { datetime: date.toISOString(), title: date.toString() }, text);
}
