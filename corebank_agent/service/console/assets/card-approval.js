// The card of a write that waits for approval.

import { answerCard, isMe, session, toast } from "./api.js";
import { showDialog } from "./dialogs.js";
import { button, h } from "./dom.js";
import { field, form, inputFields } from "./forms.js";
import { subjectOf } from "./terms.js";
import { isDiscovery, label, outcomeWords, valueWords } from "./words.js";

export function approval(card, { terms }) {
  const { detail } = card;
  // Enter would press Approve, even after a note that was meant for Decline.
  const note = h("input", { maxlength: 500, autocomplete: "off", onkeydown: (event) => event.key === "Enter" && event.preventDefault() });
  const approve = h("button.primary", { value: "approve" }, isDiscovery(card) ? "Approve the write" : "Approve");
  const standing = h("p.muted.standing");
  const mayEdit = terms?.inputs && !detail.hold_seconds;
  const changed = ({ inputs, changes }) => changes?.map(([name, old, now]) =>
    `${label(name).toLowerCase()} from ${valueWords(old, terms?.inputs?.[name])} to ${valueWords(now, terms?.inputs?.[name])}`).join(", ") ?? inputs.join(", ");

  async function decide(choice) {
    const after = await answerCard(card, choice, { note: note.value });
    const next = choice === "decline" ? (detail.hold_seconds ? "It was not sent." : "Nothing was sent.") : after.state === "open" ? "It needs another approver as well."
      : detail.hold_seconds ? "It is being sent." : "The run checks the screen again, then sends the write.";
    toast([h("b", `${choice === "decline" ? "Declined" : "Approved"}: ${subjectOf(card)}`), h("div", next)]);
  }

  const edit = () => showDialog(`Edit: ${subjectOf(card)}`, (close) => {
    const inputs = inputFields(terms.inputs, detail.inputs);
    async function save() {
      await answerCard(card, "edit", { inputs: await inputs.values(), note: note.value });
      close();
      toast([h("b", `Edited: ${subjectOf(card)}`), h("div", "The run checks the new inputs in the application, then asks again on a new card.")]);
    }
    return form(save, inputs.elements, h(".actions", h("button.primary", "Save and check again"), button("Cancel", close)));
  });

  function update({ answers, needed }) {
    const approvers = answers.map((answer) => answer.by);
    const barred = isMe(card.caller) && !detail.caller_may_approve ? "You asked for this write, so someone else must approve it."
      : approvers.some(isMe) ? "Someone else must approve it too."
        : !session.me.approves && session.me.role !== "viewer" ? "A token cannot approve here. Sign in through the provider." : "";
    const count = needed > 1 ? `${approvers.length} of ${needed} approvals${approvers.length ? `, by ${approvers.join(" and ")}` : ""}. ` : "";
    [approve.disabled, standing.textContent] = [Boolean(barred), count + barred];
    standing.hidden = !standing.textContent;
  }

  const { refused_edit: refused } = detail;
  const complaint = refused?.said ? ["The application said: ", h("q", refused.said)] : refused?.message || (refused && outcomeWords(refused.code, terms));
  return {
    update,
    lead: [
      refused && h(".notice.bad", h("p", h("b", `The edit by ${refused.by} was undone`), ` (${changed(refused)}). `, complaint),
        h("p", "Nothing was sent, and the request is as it was before.")),
      isDiscovery(card) ? h("p", `A discovery, with the goal: ${detail.caller_reason}`) : terms?.description && h("p", terms.description),
      h("p.effect", `${detail.action}. ${detail.reason}`),
      detail.why && h("p.notice.warn", detail.why),
    ],
    request: [
      ["Why", !isDiscovery(card) && (detail.caller_reason || "No reason was given")],
      ["Deployment", detail.deployment],
      ["Edited", detail.edits.map((each) => `${each.by} changed ${changed(each)}`).join("; ")],
    ],
    sections: [
      ["On the application's screen", Object.entries(detail.shown)],
      ["What the page sends", detail.request ? [["Request", h("code", detail.request)], ...Object.entries(detail.sent)] : []],
    ],
    answering: [standing, form(decide, field("Note (optional)", note),
      h(".actions", approve, mayEdit && button("Edit inputs", edit), h("button.danger", { value: "decline" }, "Decline")))],
  };
}
