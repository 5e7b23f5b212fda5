// An intervention as a card: whose request it is, what is wanted of a person, and a picture of the screen.
// A card keeps its place and its height for as long as the page is open, so that no other slides under the pointer.

import { api } from "./api.js";
import { approval } from "./card-approval.js";
import { question, stop, unknownEffect } from "./card-others.js";
import { writesApproval } from "./card-writes.js";
import { button, chip, draw, facts, h } from "./dom.js";
import { loadTerms, subjectOf, termsOf } from "./terms.js";
import { answerWords, inputFacts, KINDS, lapseWords, pageOf, turnChip, when } from "./words.js";

// Each gives its `lead`, `sections` of facts and `answering` controls, and may give `request` facts, `pictures` and an `update`.
const BODIES = { approval, question, stop, unknown_effect: unknownEffect };
const GOES_AHEAD = ["approved", "verified"];

export const headline = (card) => `${KINDS[card.kind]}: ${subjectOf(card)}`;

export function cardList({ onRunPage }) {
  const element = h(".cards");
  const views = new Map();
  const clear = button("Clear answered", () => {
    for (const [id, view] of views) if (view.card.state !== "open") view.element.remove(), views.delete(id);
    clear.disabled = true;
  });
  clear.disabled = true;

  // `open` is oldest first. `runs` may lack those that have ended.
  async function update(open, runs) {
    await loadTerms(open);
    for (const card of open.filter((each) => !views.has(each.id))) {
      views.set(card.id, await cardView(card, onRunPage));
      element.append(views.get(card.id).element);
    }
    for (const view of [...views.values()]) {
      const was = view.card;
      const card = open.find((each) => each.id === was.id) ?? (was.state === "open" ? await api(`/v1/interventions/${was.id}`) : was);
      const isFinal = view.run?.state === "done" && card.state === was.state;
      view.update(card, runs.find((each) => each.run_id === card.run_id) ?? (isFinal ? view.run : await api(`/v1/runs/${card.run_id}`)));
    }
    clear.disabled = [...views.values()].every((view) => view.card.state === "open");
  }

  return { element, clear, update };
}

async function cardView(card, onRunPage) {
  const terms = card.detail.terms ?? termsOf(card.capability);
  const body = await (card.detail.count ? writesApproval : BODIES[card.kind])(card, { terms, onRunPage });
  const besideTheLiveView = onRunPage && (card.kind === "stop" || card.kind === "question");
  const pictures = body.pictures ?? (card.has_picture && !besideTheLiveView ? [["The screen as it was", `/v1/interventions/${card.id}/picture`]] : []);
  const request = ["The request", [...inputFacts(card.detail.inputs, terms), ["Asked by", card.caller], ...(body.request ?? [])]];
  const sections = [request, ...(body.sections ?? [])].filter(([, pairs]) => pairs.length > 0);
  const [turn, verdict, controls] = [h(".card-turn"), h(".verdict", { role: "status" }), h(".controls", body.answering)];
  const element = h(`article.panel.card.${card.kind}`, { "aria-label": headline(card) },
    h("header", h("h2", headline(card)), turn),
    h(".card-body",
      h(".card-main",
        h("p.muted", !onRunPage && [h("a", { href: pageOf(card) }, card.capability), " · "],
          card.step && ["Step ", h("code", card.step), " · "], when(card.created_at)),
        body.lead,
        h(".sections", sections.map(([title, pairs]) => h("div", h("h3", title), facts(pairs)))),
        h(".answering", controls, verdict)),
      pictures.length > 0 && h(".pictures", pictures.map(([caption, src]) => h("figure",
        h("a", { href: src, target: "_blank" }, h("img", { src, alt: `${caption}, with secrets masked. Opens full size.` })), h("figcaption", caption))))));

  function update(now, run) {
    Object.assign(view, { card: now, run });
    // A run that waits again does so on another card.
    draw(turn, [run, now.state], () => (now.state !== "open" && run.waiting_for ? chip("Closed") : turnChip(run)));
    if (now.state === "open") return body.update?.(now);
    element.classList.add("closed");
    verdict.classList.add(GOES_AHEAD.includes(now.answers.at(-1)?.answer) ? "good" : "plain");
    draw(verdict, [now.answers, run.cancelled_by], () => verdictView(now, run));
  }

  const view = { element, card, run: null, update };
  return view;
}

function verdictView(card, run) {
  const given = card.state === "answered" ? card.answers.filter(({ by, answer }) => by !== "automation" || answer !== "unanswered") : [];
  if (given.length) return given.map((each) => h("p", h("b", answerWords(card, each)), " · ", when(each.at), each.note && ` · ${each.note}`,
    each.answer === "edited" && " · It asks again on a new card, at the bottom"));
  return h("p", h("b", lapseWords(card, run.cancelled_by)), " · ", when(card.closed_at));
}
