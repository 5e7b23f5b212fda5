// An intervention as a card: what is wanted of a person, a picture of the screen, and the way to answer.

import { api, toast } from "./api.js";
import { button, chip, draw, facts, fill, h } from "./dom.js";
import { field, form, inputFields } from "./forms.js";
import { duration, KINDS, label, turnChip, when } from "./words.js";

const BODIES = { approval, question, stop, unknown_effect: unknownEffect };
const decide = (card, what, body) => api(`/v1/interventions/${card.id}/${what}`, body);
const listed = async (card) => (await api("/console/catalog")).entries.find((entry) => entry.ref === card.capability);

export function headline({ kind, detail }) {
  if (kind === "approval") return detail.action;
  if (kind === "question") return detail.text;
  if (kind === "unknown_effect") return "The write may or may not have been made";
  return detail.code === "taken_over" ? "Taken over by a person" : label(detail.code);
}

// Keeps one element for each card, so that a refresh does not wipe a note that is being typed.
export function cardList({ onRunPage }) {
  const element = h(".cards");
  let drawn = new Map();

  function update(cards, runOf, me) {
    const next = new Map();
    for (const card of cards) {
      const key = `${card.id} ${card.answers.length}`;
      const view = drawn.get(key) || cardView(card, runOf(card), me, onRunPage);
      next.set(key, view);
      draw(view.turn, runOf(card) || null, (run) => run && turnChip(run));
    }
    for (const [key, view] of drawn) if (!next.has(key)) view.element.remove();
    for (const [key, view] of next) if (!drawn.has(key)) element.append(view.element);
    drawn = next;
  }

  return { element, update };
}

function cardView(card, run, me, onRunPage) {
  const turn = h("span");
  const source = `/v1/interventions/${card.id}/picture`;
  const picture = card.has_picture && !(onRunPage && card.kind !== "approval") &&
    h("a.picture", { href: source, target: "_blank" }, h("img", { src: source, alt: "The screen as it was, with secrets masked. Opens full size." }));
  const element = h(`article.panel.card.${card.kind}`, { "aria-label": `${KINDS[card.kind]} for ${card.run_id}` },
    h("header", h("h2", `${KINDS[card.kind]}: ${headline(card)}`), turn),
    h(".card-body", h(".card-main",
      h("p.muted", !onRunPage && [h("a", { href: `#/runs/${card.run_id}` }, card.capability), " · "],
        card.step && ["Step ", h("code", card.step), " · "], when(card.created_at)),
      BODIES[card.kind](card, run, me, onRunPage)), picture));
  return { element, turn };
}

function approval(card, run, me) {
  const { detail } = card;
  const approvers = card.answers.map((answer) => answer.by);
  const barred = card.caller === me.name && !detail.caller_may_approve ? "You asked for this write, so someone else must approve it."
    : approvers.includes(me.name) ? "You have approved this. It needs a different approver as well." : "";
  const note = h("textarea", { rows: 2, maxlength: 500 });
  const actions = h("div");

  async function submit(choice) {
    const after = await decide(card, choice, { note: note.value });
    toast(choice === "decline" ? "Declined. Nothing was sent."
      : after.state === "open" ? "Approved. It needs a second approver." : detail.hold_seconds ? "Approved. The write is being sent."
        : "Approved. The run checks the screen again, then sends the write.");
  }

  const deciding = form(submit, field("Note (optional)", note), barred && h("p.muted", barred),
    h(".actions", h("button.primary", { value: "approve", disabled: Boolean(barred) }, "Approve"),
      !detail.hold_seconds && button("Edit inputs", () => edit().catch((refusal) => toast(refusal.message))), h("button.danger", { value: "decline" }, "Decline")));

  async function edit() {
    const specs = (await listed(card))?.inputs;
    if (!specs) throw new Error(`${card.capability} is not in the catalog, so its inputs cannot be edited.`);
    const inputs = inputFields(specs, run?.inputs || {});
    const save = async () => {
      await decide(card, "edit", { inputs: await inputs.values(), note: note.value });
      toast("The run starts over with these inputs, and will ask again.");
    };
    fill(actions, form(save, inputs.elements, h(".actions", h("button.primary", "Save and check again"), button("Cancel", () => fill(actions, deciding)))));
    actions.querySelector("input,select")?.focus();
  }

  fill(actions, deciding);
  const shown = Object.entries(detail.shown);
  const purpose = h("p", { hidden: true });
  listed(card).then((entry) => Object.assign(purpose, { hidden: !entry?.description, textContent: entry?.description }), () => {});
  return [
    purpose,
    h("p.effect", detail.reason, card.needed > 1 && [" ", chip(`${approvers.length} of ${card.needed} approvals`, "warn")]),
    h("h3", "The request"),
    facts([
      ...Object.entries(run?.inputs || {}).map(([name, value]) => [label(name), h("b", value)]),
      ["Asked by", card.caller],
      ["Why", detail.caller_reason || "No reason was given"],
      ["Deployment", detail.deployment],
      ["Edited", detail.edits.map((each) => `${each.by} changed ${each.inputs.join(", ")}`).join("; ")],
      ["Approved by", approvers.join(", ")],
    ]),
    shown.length > 0 && [h("h3", "On the application's screen"), facts(shown)],
    detail.request && [h("h3", `What the page sends (${detail.request})`), facts(Object.entries(detail.sent))],
    actions,
  ];
}

function question(card) {
  const { choices, secret } = card.detail;
  const control = choices.length
    ? h("fieldset", h("legend", "Choose one"), choices.map((choice) => h("label.choice", h("input", { type: "radio", name: card.id, value: choice, required: true }), choice)))
    : field("Answer", h("input", { name: card.id, type: secret ? "password" : "text", required: true, autocomplete: secret ? "one-time-code" : "off" }),
      secret && "It goes straight to the session, and is stored nowhere.");
  const answering = form(() => decide(card, "answer", { answer: new FormData(answering).get(card.id) }),
    control, h(".actions", h("button.primary", "Send answer")));
  return answering;
}

function stop(card, run, me, onRunPage) {
  const { detail } = card;
  const cause = detail.code === "taken_over" ? [] : [["Expected", detail.wanted], ["Found", detail.found], ["Advice", detail.advice]];
  return [
    facts([...cause, ["Held", `The run ends once nobody has had it for ${duration(detail.hold_seconds * 1000)}.`]]),
    !onRunPage && h(".actions", h("a.button.primary", { href: `#/runs/${card.run_id}` }, "Open the live session")),
  ];
}

function unknownEffect(card, run) {
  const reason = h("textarea", { rows: 2, maxlength: 500, required: true });
  const choice = (value, text) => h("label.choice", h("input", { type: "radio", name: card.id, value, required: true }), text);
  const settling = form(() => decide(card, "settle", { effect: new FormData(settling).get(card.id), reason: reason.value }),
    h("fieldset", h("legend", "What do the application's own records show?"),
      choice("verified", "It was written"), choice("none", "It was not written, so its key may run again")),
    field("How you know", reason), h(".actions", h("button.primary", "Settle")));
  const inputs = Object.entries(run?.inputs || {}).map(([name, value]) => [label(name), h("b", value)]);
  return [h("p.effect", "It will not be sent again. Look in the application, then settle it here."),
    facts([...inputs, ["Asked by", card.caller], ["What happened", card.detail.message]]), settling];
}
