// The page that `corebank report` writes.

import { chip, fill, h } from "./dom.js";
import { stepsView, summaryView, timeline } from "./story.js";
import { resultChip } from "./words.js";

const { story, snapshots, pictures } = JSON.parse(document.getElementById("data").textContent);
const moments = timeline({ snapshot: (ref) => snapshots[ref], picture: (name) => pictures[name] });
fill(
  document.getElementById("main"),
  h("header.heading", h("div", h("h1", story.capability || "Run"), h("p.muted", h("code", story.run_id))),
    story.result ? resultChip(story.result) : chip(story.seal ? "Ended" : "Not finished")),
  summaryView(story, story.seal, story.terms),
  stepsView(story.steps, false, story.terms),
  moments.element,
);
moments.update(story.moments);
