// The list of discoveries, and the form that starts one.

import { api } from "./api.js";
import { discoveryForm } from "./discovery_form.js";
import { chip, draw, empty, h, panel, table } from "./dom.js";
import { when } from "./words.js";

export function stateChip({ state, result, driver, stopped_by: stoppedBy }) {
  if (state === "ended") return result.status === "success" ? chip("Proven and sealed", "good") : chip(stoppedBy ? `Stopped by ${stoppedBy}` : "Not discovered", "bad");
  const [words, tone] = {
    working: ["Working", "automation"],
    showing: [`Waits for a move from ${driver}`, "person"],
    approval: ["Waits for approval", "nobody"],
    question: ["Waits for an answer", "nobody"],
  }[state];
  return chip(words, tone);
}

export function discoveries(query) {
  const [list, starting, from] = [h("section.panel"), h("div"), query.get("from")];
  const row = (each) => [[h("a", { href: `#/discoveries/${each.run_id}` }, each.id), h("small.id", each.goal)], stateChip(each), each.planner, each.by, when(each.started_at)];
  const start = discoveryForm(from);

  async function update({ me }) {
    const found = await api("/console/discoveries");
    draw(list, found.discoveries, (all) => all.length
      ? table("Discoveries", ["Task", "State", "Planner", "Started by", "Started"], all.map(row))
      : empty("There are no discoveries yet."));
    draw(starting, [me.role, found.takes_more], () => found.takes_more &&
      (me.role === "admin" ? start.element : panel("Start a discovery", empty("Only an admin can start one."))));
    if (found.takes_more && me.role === "admin") await start.update(found.planner);
  }

  return { title: "Discoveries", update, element: [h("header.heading", h("h1", "Discoveries")), from ? [starting, list] : [list, starting]] };
}
