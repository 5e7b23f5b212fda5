// One discovery: its live view, its moves and their reasons, what it waits for, and its closing report.

import { api, refresh, toast } from "./api.js";
import { cardList } from "./cards.js";
import { confirmStop } from "./dialogs.js";
import { stateChip } from "./discoveries.js";
import { chip, draw, empty, h, panel } from "./dom.js";
import { action, form } from "./forms.js";
import { liveView } from "./live.js";
import { questionPanel } from "./question.js";
import { showing } from "./showing.js";

const LED = { refused: ["Refused", "bad"], nowhere: ["Led nowhere", "warn"] };

export function discoveryPage(query, id) {
  const path = `/console/discoveries/${id}`;
  const post = (what, body = {}) => api(`${path}/${what}`, body);
  const tell = (what, body) => post(what, body).catch((refusal) => toast(refusal.message)).finally(refresh);
  const view = liveView(`${path}/live`);
  const shown = showing(view, post, tell);
  const [heading, ending, moves] = [h("header.heading"), h(".stack"), h("div")];
  const question = questionPanel(id, post, tell);
  const live = h("section.panel.live", { "aria-label": "Live view" }, h("header", h("h2", "Live view"), shown.controls), shown.feedback, h(".toolbar", view.tools), view.stage);
  const log = h(".moves", { tabindex: 0, role: "group", "aria-label": "Moves" }, moves);
  const work = h(".discovering", live, h(".stack", shown.checklist, panel("Moves", log)));
  const approvals = cardList({ onRunPage: true });
  const page = { title: id, update, close: view.close, element: [heading, approvals.element, question.element, ending, work] };

  async function update({ me, cards, runs }) {
    const now = await api(path);
    const ended = now.state === "ended";
    [page.title, page.hurried, live.hidden] = [now.id, !ended, ended];
    if (ended) view.close();
    work.classList.toggle("ended", ended);
    live.dataset.owner = now.turn ? "person" : "";
    draw(heading, [now.state, now.driver], () => [h("div", h("h1", now.id), h("p.muted", `${now.repairs ? "A repair" : `The ${now.planner} planner`}, started by ${now.by} · ${id}`)),
      stateChip(now), !ended && h(".actions.end", approvals.clear, action("Stop discovery", () => confirmStop(id), "danger"))]);
    await approvals.update(cards.filter((each) => each.run_id === id && each.kind === "approval"), runs);
    approvals.element.hidden = ended;
    await question.update(now.state === "question" && now.card, me);
    draw(ending, [now.result, now.review], () => ended && endingView(now, me, post));
    const following = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    draw(moves, now.log, (all) => (all.length ? h("ul", all.map(moveItem)) : empty("None yet.")));
    if (following) log.scrollTop = log.scrollHeight;
    shown.update(now, now.driver === me.name);
  }

  return page;
}

function moveItem({ text, steps, reason, sure, led, feedback }) {
  if (text !== undefined) return h("li.muted", text);
  return h("li", steps.map((step) => h("div", step.replace(/^\d+ /, ""))), h("small", reason), " ", !sure && chip("A guess", "warn"), " ",
    LED[led] && chip(...LED[led]), led === "refused" && h("p.fault", feedback));
}

function endingView({ run_id: id, result, review, repairs, has_task: hasTask, stopped_by: stoppedBy }, me, post) {
  if (!review) {
    return panel("Nothing was sealed", h(".padded.stack", stoppedBy && h("p.strong", `Stopped by ${stoppedBy}`), h("code", result.error.code), h("p.preserved", result.error.message),
      result.effect === "unknown" && h("p.fault", "A write may have been sent. Look in the application before you try again."),
      h(".actions", repairs && h("a.button", { href: `#/runs/${repairs}` }, "Back to the run that stopped"),
        hasTask && me.role === "admin" && h("a.button.primary", { href: `#/discoveries?from=${id}` }, "Edit and try again"))));
  }
  const inCatalog = (words) => h("a.button.primary", { href: `#/catalog/${result.capability}` }, words);
  if (repairs) {
    return panel("A new version", h(".padded.stack", h("p", `${result.capability} has been proven. Callers get it once an admin has approved it.`), h(".actions", inCatalog("Review the draft"))));
  }
  const approving = review.state === "approved" ? h(".heading", chip(`Approved by ${review.approved_by}`, "good"), inCatalog("Run it"))
    : me.role === "admin" ? form(() => post("approve"), h(".actions", h("button.primary", "Approve the capability")))
      : h("p.muted", "It is a draft until an admin approves it.");
  return panel(["Closing report", h("a", { href: `#/catalog/${result.capability}` }, result.capability)], reportView(review.report), h("footer", approving));
}

// The report is Markdown of three kinds of block, and its text stays text.
function reportView(report) {
  return report.trim().split("\n\n").filter((block) => !block.startsWith("# ")).map((block) => {
    if (block.startsWith("## ")) return h("h3.padded", block.slice(3));
    const items = block.split("\n").map((line) => h("li", line.replace(/^(-|\d+\.) /, "")));
    return /^(-|1\.) /.test(block) ? h(block.startsWith("-") ? "ul.words" : "ol.words", items) : h("p.padded", block);
  });
}
