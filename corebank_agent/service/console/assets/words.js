// The one place where a state is put into words, so that it reads the same wherever it shows.

import { chip, h } from "./dom.js";

export const OWNERS = { nobody: "Nobody has it", person: "A person has it", automation: "Automation has it" };
export const STATUSES = {
  success: ["Success", "good"],
  business_outcome: ["Business outcome", "plain"],
  needs_human: ["Stopped", "warn"],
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

// A run that has ended needs a human only if one can still act on it, as on a workflow's stopped rows.
function ending({ status, effect, error, run_id: id }) {
  if (effect === "unknown") return ["Unknown effect", "bad"];
  if (error?.code === "approval_declined") return ["Declined", "plain"];
  return status === "needs_human" && id?.startsWith("wor") ? ["Needs human", "warn"] : STATUSES[status];
}

export const resultChip = (result) => chip(...ending(result));

export function turnWords(run) {
  if (run.state === "done") return ending(run.result)[0];
  const detail = { person: run.person, nobody: WAITS[run.waiting_for] || "paused", automation: run.state }[run.owner];
  return `${OWNERS[run.owner]} · ${run.cancelled_by ? "stopping" : detail}`;
}

export function turnChip(run) {
  return run.state === "done" ? resultChip(run.result) : chip(turnWords(run), `turn.${run.owner}.${run.state}`);
}

export const label = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
export const actorWords = (actor) => (actor === "automation" ? "Automation" : String(actor).replace(/^person:/, ""));
export const pairs = (values, specs) => Object.entries(values || {}).map(([name, value]) => `${label(name)}: ${valueWords(value, specs?.[name])}`).join(" · ");
export const inputFacts = (inputs, terms) => Object.entries(inputs || {}).map(([name, value]) => [label(name), h("b", valueWords(value, terms?.inputs?.[name]))]);
export const outcomeWords = (code, terms) => terms?.outcomes?.[code] || label(code);
export const isDiscovery = ({ run_id: id }) => id.startsWith("dis");
// A discovery's example must not be taken for a caller's request.
export const sourceWords = (each) => (isDiscovery(each) ? `Discovery of ${each.capability}` : each.capability);
export const pageOf = (each) => `#/${isDiscovery(each) ? "discoveries" : "runs"}/${each.run_id}`;

export const SETTLEMENTS = { verified: "written", refused: "refused", none: "not written" };

export function answerWords({ kind }, { answer, by }) {
  if (kind === "unknown_effect") return `Settled as ${SETTLEMENTS[answer]} by ${by}`;
  if (answer === "unanswered") return "Not answered";
  if (answer === "[handed over]") return `${by} will show it`;
  if (kind !== "question") return `${label(answer)} by ${by}`;
  return `Answered by ${by}${answer === "[not kept]" ? "" : `: ${answer}`}`;
}

// For a card that closed with no answer.
export function lapseWords({ created_at: opened, closed_at: closed, detail }, stoppedBy) {
  if (stoppedBy) return `Stopped by ${stoppedBy}`;
  const held = detail.hold_seconds * 1000;
  return held && new Date(closed) - new Date(opened) >= held ? `Expired: nobody came within ${duration(held)}` : "Closed without an answer";
}

// An amount stays a string throughout, so that no digit is lost to a float.
export function valueWords(value, spec) {
  if (spec?.type === "table" && typeof value === "string" && value.startsWith("[{")) return plain({ rows: JSON.parse(value) });
  const digits = spec?.type === "money" && /^-?\d+(?:\.(\d{1,20}))?$/.exec(value);
  if (!digits) return plain(value);
  const places = Math.max(digits[1]?.length ?? 0, 2);
  const amount = new Intl.NumberFormat([], { minimumFractionDigits: places, maximumFractionDigits: places }).format(value);
  const [mark, other] = [spec.currency ?? []].flat();
  if (!mark || other) return amount;
  return /\p{L}$/u.test(mark) ? `${amount} ${mark}` : amount.replace(/\d/, (first) => mark + first);
}

// Such as "Transfer of 12.00, member number 67890": the amounts, then what is likeliest to name the record.
export function subject(ref, inputs, terms) {
  const given = Object.entries(inputs || {}).filter(([, value]) => value !== "[hidden]")
    .map(([name, value]) => ({ name, type: terms?.inputs?.[name]?.type ?? "string", text: valueWords(value, terms?.inputs?.[name]) }));
  const [amounts, others] = [given.filter(({ type }) => type === "money"), given.filter(({ type }) => type !== "money")];
  const naming = others.filter(({ type }) => ["string", "integer", "table"].includes(type));
  const lone = amounts.length === 1 && amounts[0];
  const named = [...(lone ? [] : amounts), ...(naming.length ? naming : others).slice(0, terms ? 2 : 4)];
  return [label(ref.split("@")[0].split(".").at(-1)) + (lone ? ` of ${lone.text}` : ""),
    ...named.map(({ name, text }) => `${label(name).toLowerCase()} ${text.length > 40 ? `${text.slice(0, 39)}…` : text}`)].join(", ");
}

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const totalWords = ({ count: n, total }) => count(n, "write") + (Number(total) ? ` with a total of ${valueWords(total, { type: "money" })}` : "");

export function plain(value) {
  if (value?.rows) return `${value.rows.length} rows`;
  return value?.sha256 ? value.name : String(value ?? "none");
}

// Only the outputs that are known not to be sensitive are given.
export function resultWords(result, terms) {
  const outputs = Object.entries(result.outputs || {}).filter(([name]) => terms?.plain_outputs?.includes(name));
  if (result.error) return label(result.error.code);
  return result.outcome ? outcomeWords(result.outcome.code, terms) : pairs(Object.fromEntries(outputs), terms?.outputs);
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
