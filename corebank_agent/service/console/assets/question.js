// A discovery's question. Once answered it keeps its place and its height, so that nothing below it moves.

import { api } from "./api.js";
import { button, fill, h, panel } from "./dom.js";
import { field, form, select } from "./forms.js";
import { answerWords } from "./words.js";

export function questionPanel(runId, post, tell) {
  const element = h(".asking");
  let [number, open, verdict] = [null, false, null];

  async function update(asked, me) {
    if (asked && asked.n !== number) {
      [number, open, verdict] = [asked.n, true, h(".verdict", { role: "status" })];
      element.style.minHeight = `${element.offsetHeight}px`;
      element.classList.remove("closed");
      const controls = me.role === "admin" ? answering(asked) : h("p.muted", "An admin can answer it.");
      fill(element, panel("A question", h(".padded.stack", h("p.preserved", asked.text), h(".answering", h(".controls", controls), verdict))));
    } else if (!asked && open) {
      const { cards } = await api(`/console/runs/${runId}`);
      const card = cards.at(-number);
      if (card.state === "open") return;
      open = false;
      element.classList.add("closed");
      verdict.classList.add("plain");
      fill(verdict, h("b", card.answers.length ? answerWords(card, card.answers.at(-1)) : "Closed without an answer"));
    }
  }

  function answering({ n, secret, choices, stuck }) {
    const answer = choices.length ? select({}, choices.map((each) => [each, each]))
      : h("input", { type: secret ? "password" : "text", required: true, maxlength: 2000, autocomplete: "off" });
    return form(() => post("answer", { card: n, text: answer.value }), field(stuck ? "Hint" : "Answer", answer),
      h(".actions", h("button.primary", "Send"), stuck && button("I will show it", () => tell("answer", { card: n, hand_over: true })),
        button("No answer", () => tell("answer", { card: n }))));
  }

  return { element, update };
}
