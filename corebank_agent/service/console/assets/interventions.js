import { api } from "./api.js";
import { cardList, headline } from "./cards.js";
import { draw, empty, h, panel, table } from "./dom.js";
import { KINDS, label, when } from "./words.js";

export function interventions() {
  const cards = cardList({ onRunPage: false });
  const [none, past] = [h("div"), h("div")];
  const ended = new Map();

  async function update(pulse) {
    const live = (card) => pulse.runs.find((run) => run.run_id === card.run_id);
    for (const card of pulse.cards) {
      if (live(card)) ended.delete(card.id);
      else if (!ended.has(card.id)) ended.set(card.id, await api(`/v1/runs/${card.run_id}`));
    }
    cards.update(pulse.cards.toReversed(), (card) => live(card) || ended.get(card.id), pulse.me);
    draw(none, pulse.cards.length, (count) => count === 0 && h("section.panel", empty("Nothing is waiting for a person.")));
    const answered = await api("/v1/interventions?state=answered&limit=20");
    draw(past, answered.interventions, (all) => all.length > 0 && answeredTable(all));
  }

  return { title: "Interventions", update, element: [h("header.heading", h("h1", "Interventions")), none, cards.element, past] };
}

export function answeredTable(cards) {
  const said = (card, { answer }) => (card.kind === "question" ? answer : label(answer));
  return panel("Answered", table("Answered", ["What was wanted", "Capability", "Answer", "When"], cards.map((card) => [
    h("a", { href: `#/runs/${card.run_id}` }, `${KINDS[card.kind]}: ${headline(card)}`),
    card.capability,
    card.answers.map((answer) => h("div", `${said(card, answer)} · ${answer.by}`, answer.note && h("small.id", answer.note))),
    when(card.closed_at),
  ])));
}
