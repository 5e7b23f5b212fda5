import { api } from "./api.js";
import { cardList, headline } from "./cards.js";
import { draw, h, panel, table } from "./dom.js";
import { loadTerms } from "./terms.js";
import { answerWords, lapseWords, pageOf, sourceWords, when } from "./words.js";

export function interventions() {
  const cards = cardList({ onRunPage: false });
  const [count, past] = [h("p.muted"), h("div")];

  async function update(pulse) {
    await cards.update(pulse.cards.toReversed(), pulse.runs);
    draw(count, pulse.cards.length, (open) => (open ? `${open} waiting, oldest first` : "Nothing is waiting for a person."));
    const answered = await api("/console/answered");
    await loadTerms(answered);
    draw(past, answered, (all) => all.length > 0 && answeredTable(all));
  }

  const heading = h("header.heading", h("div", h("h1", "Interventions"), count), h(".actions.end", cards.clear));
  return { title: "Interventions", update, element: [heading, cards.element, past] };
}

export function answeredTable(cards, stoppedBy) {
  return panel("Answered", table("Answered", ["What was wanted", "Asked by", "Answer", "When"], cards.map((card) => [
    [h("a", { href: pageOf(card) }, headline(card)), h("small.id", sourceWords(card))],
    card.caller,
    [card.answers.map((answer) => h("div", answerWords(card, answer), answer.note && h("small.id", answer.note))),
      card.state === "withdrawn" && lapseWords(card, card.stopped_by ?? stoppedBy)],
    when(card.closed_at),
  ])));
}
