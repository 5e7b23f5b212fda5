// Each capability's description, types and outcomes, which say how its values are written.

import { api } from "./api.js";
import { subject, totalWords } from "./words.js";

const known = new Map();

// A version is never changed, so it is asked about once. A discovery has no entry,
// but its card brings its own.
export async function loadTerms(runsOrCards) {
  const missing = runsOrCards.map((each) => each.capability).filter((ref) => !known.has(ref));
  if (!missing.length) return;
  const entries = (await Promise.all([api("/console/catalog"), api("/console/workflows")])).flatMap((each) => each.entries);
  for (const ref of missing) known.set(ref, entries.find((entry) => entry.ref === ref));
}

export const termsOf = (ref) => known.get(ref);
export const subjectOf = ({ capability, inputs, detail }) =>
  subject(capability, inputs ?? detail.inputs, detail?.terms ?? termsOf(capability)) + (detail?.count ? `: ${totalWords(detail)}` : "");
