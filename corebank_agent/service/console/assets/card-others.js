// The cards of a question, a stop and a write of unknown effect.

import { answerCard, api, refresh, session, toast } from "./api.js";
import { h } from "./dom.js";
import { action, field, form } from "./forms.js";
import { subjectOf } from "./terms.js";
import { duration, isDiscovery, label, pageOf, SETTLEMENTS, when } from "./words.js";

const choice = (card, value, text) => h("label.choice", h("input", { type: "radio", name: card.id, value, required: true }), text);

export function question(card) {
  const { text, choices, secret } = card.detail;
  const control = choices.length
    ? h("fieldset", h("legend", "Choose one"), choices.map((each) => choice(card, each, each)))
    : field("Answer", h("input", { name: card.id, type: secret ? "password" : "text", required: true, autocomplete: secret ? "one-time-code" : "off" }),
      secret && "It goes straight to the session, and is stored nowhere.");

  async function send() {
    await answerCard(card, "answer", { answer: new FormData(answering).get(card.id) });
    answering.reset();
    toast(h("b", `Answered: ${subjectOf(card)}`));
  }

  const opening = isDiscovery(card) && h("a.button", { href: pageOf(card) }, "Open the discovery");
  const answering = opening && session.me.role !== "admin" ? h("p.muted", "An admin can answer it.")
    : form(send, control, h(".actions", h("button.primary", "Send answer"), opening));
  return { lead: h("p.effect.preserved", text), answering };
}

export function stop(card, { onRunPage }) {
  const { detail } = card;
  const takenOver = detail.code === "taken_over";
  const cause = takenOver ? [] : [["Expected", detail.wanted], ["Found", detail.found], ["Advice", detail.advice]];
  return {
    lead: h("p.effect", takenOver ? "Taken over by a person" : label(detail.code)),
    sections: [["Why it stopped", [...cause, ["Held", `The run ends once nobody has had it for ${duration(detail.hold_seconds * 1000)}.`]]]],
    answering: onRunPage ? h("p.muted", "Its session is in the live view below.", detail.unknown_screen && " If the screen is really an answer or a notice, say so under that.")
      : h(".actions", h("a.button.primary", { href: pageOf(card) }, "Open the live session"),
        detail.unknown_screen && h("a.button", { href: `${pageOf(card)}?teach` }, "Say what this screen is")),
  };
}

export async function unknownEffect(card) {
  const write = await api(`/console/interventions/${card.id}/write`);
  const reason = h("input", { maxlength: 500, required: true, autocomplete: "off" });
  const found = h("p.reserved", { role: "status" });

  async function settle() {
    const effect = new FormData(settling).get(card.id);
    await answerCard(card, "settle", { effect, reason: reason.value });
    toast(h("b", `Settled as ${SETTLEMENTS[effect]}: ${subjectOf(card)}`));
  }

  async function readBack() {
    [reading.disabled, found.textContent] = [true, "Looking in the application…"];
    try {
      await answerCard(card, "read-back", {});
      toast(h("b", `The read-back found it: ${subjectOf(card)}`));
    } catch (refusal) {
      found.textContent = refusal.message;
    }
    reading.disabled = false;
    refresh();
  }

  const reading = !write.no_read_back && action("Run the read-back", readBack);
  const settling = form(settle,
    h("fieldset", h("legend", "What do the application's own records show?"),
      choice(card, "verified", "It was written"), choice(card, "refused", "The application refused it"), choice(card, "none", "It was not written, so its key may run again")),
    field("How you know", reason), h(".actions", h("button.primary", "Settle"), reading));
  return {
    pictures: [
      write.picture && ["The last picture", `/console/runs/${card.run_id}/pictures/${encodeURIComponent(write.picture)}`],
      write.approval && ["What was approved", `/v1/interventions/${write.approval}/picture`],
    ].filter(Boolean),
    lead: h("p.effect", "The write may or may not have been made. It will not be sent again."),
    request: [["What happened", card.detail.message]],
    sections: [["Where to look", [
      ["Application", write.address && h("code", write.address)],
      ["Look for", ["An entry with the request's values, in the record's history or the day's postings, made at about ", when(write.sent_at ?? card.created_at), "."]],
      ["Way there", write.steps.length > 0 && h("ol.steps", write.steps.map((step) => h("li", step)))],
      ["Read-back", write.no_read_back || "It compares the record with how it was before the write, and sends nothing."],
    ]]],
    answering: [settling, reading && found],
  };
}
