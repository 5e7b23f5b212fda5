// What a run did: its result, its steps, and a timeline to scrub through. The console and the report share it.

import { chip, draw, empty, facts, fill, h, panel, table } from "./dom.js";
import { snapshotView } from "./snapshot.js";
import { actorWords, duration, effectWords, inputFacts, label, outcomeWords, valueWords, when } from "./words.js";

const STEP_TONES = { done: "good", stopped: "warn", running: "turn.automation.running", "handed over": "turn.person" };
const VERDICT_TONES = { allow: "good", deny: "bad", ask: "warn", change: "warn" };

export function summaryView(about, seal, terms) {
  const { result } = about;
  const asked = facts([
    ...inputFacts(result?.inputs ?? about.inputs, terms),
    ["Asked by", about.caller],
    ["Stopped by", about.cancelled_by],
    ["Why", about.reason],
    ["Deployment", about.deployment],
    ["Started", when(about.created_at || about.started_at)],
  ]);
  return h(".columns", panel("Request", asked), panel("Result", result ? resultView(result, seal, terms) : empty("The run has not ended.")));
}

function resultView(result, seal, terms) {
  const outputs = Object.entries(result.outputs || {});
  const sealWords = seal && (seal.damage.length ? `Damaged. ${seal.damage.join(" ")}` : seal.trusted ? "Sealed and verified" : "Intact, but its signer is not trusted here");
  const tables = outputs.filter(([, value]) => value?.rows?.length > 0);
  return [
    facts([
      ...outputs.map(([name, value]) => [label(name), h("b", valueWords(value, terms?.outputs?.[name]))]),
      ["Outcome", result.outcome && [h("b", outcomeWords(result.outcome.code, terms)), h("small.id", result.outcome.code)]],
      ["Error", result.error && [h("code", result.error.code), " ", result.error.message]],
      ["Would send", result.would_send?.action],
      ["Warnings", result.warnings?.length > 0 && result.warnings.map((each) => h("div", each))],
      ["Effect", effectWords(result.effect)],
      ["Took", result.duration_ms > 0 && `${duration(result.duration_ms)}, with a drift of ${result.drift.score.toFixed(2)}`],
      ["Evidence", seal?.damage.length ? h("b.fault", sealWords) : sealWords],
    ]),
    tables.map(([name, { rows }]) => table(label(name), Object.keys(rows[0]).map(label), rows.map((row) =>
      Object.entries(row).map(([column, cell]) => valueWords(cell, terms?.outputs?.[name]?.columns?.[column]))))),
  ];
}

// A step is only running while automation has the run.
export function stepsView(steps, busy, terms) {
  const rows = steps.map((step) => {
    const status = step.status === "running" && !busy ? "paused" : step.status;
    return [
      [step.words || label(step.id), h("small.id", step.id)],
      step.input,
      chip(label(status), STEP_TONES[status]),
      step.output && h("b.value", step.outcome ? outcomeWords(step.outcome, terms) : valueWords(step.output, terms?.outputs?.[step.reads])),
      step.rung && rungView(step),
      h("span.nowrap", duration(step.ms)),
    ];
  });
  return panel("Steps", rows.length ? table("Steps", ["Step", "Input", "Status", "Output", "Rung", "Took"], rows) : empty("No step has begun."));
}

function rungView({ rung, recorded }) {
  return [h("code", rung), recorded && recorded !== rung && h("small.id", `recorded as ${recorded}`)];
}

// `source` gives `snapshot(ref)`, which may be a promise, and `picture(name)`, an address.
export function timeline(source) {
  let moments = [];
  let chosen = null; // null follows the latest
  let shown = null;
  const slider = h("input", { type: "range", min: 0, "aria-label": "Moment", oninput: () => choose(slider.valueAsNumber) });
  const position = h("span.muted.nowrap");
  const log = h("ol.log", { "aria-label": "Activity" });
  const about = h(".moment");
  const screen = h(".snapshot", { tabindex: 0, role: "group", "aria-label": "The screen at this moment" });
  const element = panel(["Timeline", slider, position], h(".timeline", log, h(".at-moment", about, screen)));

  function choose(index) {
    chosen = index === moments.length - 1 ? null : index;
    show();
  }

  function line(moment, index) {
    const by = moment.actor === "automation" ? "automation" : "person";
    return h(`li.by-${by}`, h("button", { type: "button", tabindex: -1, onclick: () => choose(index) },
      when(moment.time), h("span.actor", actorWords(moment.actor)), h("span", moment.text), h("span.epoch", `epoch ${moment.epoch}`)));
  }

  async function show() {
    const index = chosen ?? moments.length - 1;
    const moment = moments[index];
    if (!moment) return;
    slider.max = moments.length - 1;
    slider.value = index;
    slider.setAttribute("aria-valuetext", `${actorWords(moment.actor)}: ${moment.text}`);
    position.textContent = `${index + 1} of ${moments.length}`;
    [...log.children].forEach((item, each) => {
      item.classList.toggle("chosen", each === index);
      item.firstChild.tabIndex = each === index ? 0 : -1;
    });
    reveal(log, log.children[index]);
    draw(about, moment, () => facts([
      ["Step", moment.step && h("code", moment.step)],
      ["Rung", moment.rung && rungView(moment)],
      ["Gates", moment.gates.length > 0 && moment.gates.map(gateView)],
      ["Snapshot", moment.snapshot ? h("code", moment.snapshot) : "None yet"],
    ]));
    const wanted = (shown = [moment.snapshot, moment.node, moment.screenshot]);
    const snapshot = moment.snapshot && !moment.screenshot ? await source.snapshot(moment.snapshot) : null;
    if (shown !== wanted) return;
    draw(screen, [wanted, Boolean(snapshot)], () => {
      if (moment.screenshot) return h("img", { src: source.picture(moment.screenshot), alt: "The screen at this moment, with secrets masked" });
      if (snapshot) return snapshotView(snapshot, moment.node);
      return empty(moment.snapshot ? "Snapshots are written when the run stops or ends." : "No screen had been read yet.");
    });
    reveal(screen, screen.querySelector(".target"));
  }

  function update(all) {
    moments = all;
    if (log.children.length > all.length) fill(log);
    log.append(...all.map(line).slice(log.children.length));
    element.hidden = all.length === 0;
    show();
  }

  return { element, update };
}

function gateView(gate) {
  const rule = gate.rule === "all" ? "" : ` by ${gate.rule}: ${gate.reason}`;
  return h("span.gate", chip(gate.verdict, VERDICT_TONES[gate.verdict]), ` ${gate.moment.replace("_", " ")}${rule}`);
}

// Scrolls the box alone, and never the page.
function reveal(box, inner) {
  if (!inner) return;
  const [outer, edges] = [box.getBoundingClientRect(), inner.getBoundingClientRect()];
  box.scrollTop += Math.min(edges.top - outer.top, 0) + Math.max(edges.bottom - outer.bottom, 0);
}
