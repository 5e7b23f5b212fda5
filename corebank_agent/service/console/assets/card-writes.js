// The card that approves a workflow's or a list's writes, all at once.

import { approval } from "./card-approval.js";
import { h, table } from "./dom.js";
import { paged } from "./paged.js";
import { loadTerms, termsOf } from "./terms.js";
import { label, pairs, totalWords } from "./words.js";

// The writes of a card, or else of the run's dry run.
export async function writeList(runId, card) {
  const path = `/console/runs/${runId}/writes`;
  const row = (write) => [
    write.key ?? "",
    [label(write.capability.split("@")[0].split(".").at(-1)), h("small.id", write.deployment)],
    [pairs(write.inputs, termsOf(write.capability)?.inputs), write.later.map((name) => h("small.id", `${label(name)} comes from an earlier write`)),
      !write.certain && h("small.id", "Depending on an earlier write")],
  ];
  const list = paged(path, "writes", ({ rows }) => table("Writes", ["Key", "Write", "With"], rows.map(row)), { filters: { card }, seen: ({ rows }) => loadTerms(rows) });
  await list.load();
  // Its height is fixed once it is known, so that a search moves no button.
  const box = h(".write-list", list.body);
  new ResizeObserver((_, observer) => box.offsetHeight && ((box.style.height = `${box.offsetHeight}px`), observer.disconnect())).observe(box);
  return h(".panel.writes", h("header", h("h3", "The writes"), list.find), box, list.footer);
}

export async function writesApproval(card, options) {
  const { update, request, answering } = approval(card, { ...options, terms: null });
  return {
    update,
    request,
    answering,
    lead: [
      options.terms?.description && h("p", options.terms.description),
      h("p.effect", `Make ${totalWords(card.detail)}. ${card.detail.reason}`),
      await writeList(card.run_id, card.id),
    ],
  };
}
