// What an operator can do about a run that stopped or failed: say what the screen was, or try again.

import { api, isViewer } from "./api.js";
import { draw, h, panel } from "./dom.js";
import { line } from "./editors.js";
import { field, form, inputFields } from "./forms.js";

// With `wanted`, the page was opened to say what the screen is.
export function followUps(id, wanted) {
  const path = `/console/runs/${encodeURIComponent(id)}`;
  const [teaching, again] = [h("div"), h("div")];
  let asked = null;

  async function update(run) {
    const moment = `${run.state} ${run.waiting_for} ${run.epoch}`;
    if (moment === asked || isViewer() || run.kind !== "replay") return;
    const offered = ["done", "waiting"].includes(run.state) || run.owner === "person" ? await api(`${path}/follow-ups`) : {};
    const entry = offered.again && (await api("/console/catalog")).entries.find((each) => each.ref === offered.again);
    const ended = run.state === "done";
    asked = moment;
    draw(teaching, [offered.may_be_an_answer, offered.dismissed_by, ended], () => (offered.may_be_an_answer || offered.dismissed_by) &&
      panel("Teach it this screen", h(".padded.columns", offered.may_be_an_answer && answerForm(path, ended), noticeView(path, offered.dismissed_by, ended))));
    if (wanted) teaching.querySelector("input")?.focus();
    wanted = false;
    draw(again, offered.again, () => entry && panel("Edit and try again", h(".padded", againForm(path, run, entry))));
  }

  return { teaching, again, update };
}

async function teach(path, lesson) {
  location.hash = `#/discoveries/${(await api(`${path}/teach`, lesson)).run_id}`;
}

function answerForm(path, ended) {
  const [name, meaning] = [line({ required: true, maxlength: 60, "data-input": "outcome" }), line({ maxlength: 500 })];
  // "No such member" becomes no_such_member.
  const code = () => name.value.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/[^a-z0-9]+/g, "_").replace(/^[^a-z]+|_$/g, "");

  function submit() {
    if (!code()) throw Object.assign(new Error(), { fields: { outcome: "Callers get this as a code, so use the letters a to z." } });
    return teach(path, { outcome: code(), meaning: meaning.value.trim() || name.value.trim() });
  }

  return h(".stack", h("h3", "It is an answer"), form(submit,
    h("p", "Such as \"no such member\". The draft returns it to callers as an outcome, where this version stops."),
    field("What to call it", name, "Such as member not found"), field("What it means (optional)", meaning),
    h(".actions", h("button", ended ? "Make a draft with this answer" : "End the run and make a draft"))));
}

function noticeView(path, control, ended) {
  const how = "take over, click what dismisses it, and hand back. When the run has ended, you can make a draft here that does the same.";
  return h(".stack", h("h3", "It is a notice"), !control ? h("p", ended ? `Try the run again. When it stops, ${how}` : `To get past it, ${how}`)
    : !ended ? h("p", `When the run has ended, you can make a draft here that clicks "${control}" by itself.`)
      : form(() => teach(path, {}), h("p", `A person got past it by clicking "${control}". The draft does the same whenever it shows.`),
        h(".actions", h("button", "Make a draft that dismisses it"))));
}

function againForm(path, run, entry) {
  const inputs = inputFields(entry.inputs, run.inputs);
  const reason = line({ maxlength: 500, value: run.reason });

  async function start() {
    location.hash = `#/runs/${(await api(`${path}/again`, { capability: entry.ref, inputs: await inputs.values(), reason: reason.value })).run_id}`;
  }

  return form(start, h("p", `This run wrote nothing. A new one is started in your name${entry.ref === run.capability ? "" : `, with version ${entry.version}`}.`),
    h(".fields", inputs.elements, entry.writes && field("Why", reason, "Shown to the approver, who must be someone else")),
    h(".actions", h("button", "Run again")));
}
