// What is asked in front of the page, so that the page itself does not move.

import { api, session, toast } from "./api.js";
import { button, facts, h } from "./dom.js";
import { form } from "./forms.js";
import { loadTerms, subjectOf } from "./terms.js";
import { turnWords } from "./words.js";

// `content` is given the function that closes the dialog.
export function showDialog(title, content) {
  const dialog = h("dialog.sheet", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", title));
  dialog.append(content(() => dialog.close()));
  document.body.append(dialog);
  dialog.showModal();
}

export async function confirmStop(runId) {
  const run = await api(`/v1/runs/${runId}`).catch((refusal) => toast(refusal.message));
  if (!run) return;
  await loadTerms([run]);
  const noun = run.kind === "discovery" ? "discovery" : "run";
  const lost = run.person === session.me.name ? "You have its session, and will lose it."
    : run.person ? `${run.person} is working in it now, and will lose the session.`
    : run.kind === "discovery" ? "Its work so far ends here, and nothing is sealed." : "It ends before its next action.";
  showDialog(`Stop this ${noun}?`, (close) => {
    async function stop() {
      const after = await api(`/v1/runs/${runId}/cancel`, {});
      close();
      toast(`${after.cancelled_by ? `Stopped by ${after.cancelled_by}` : "It had already ended"}: ${subjectOf(run)}`);
    }
    return form(stop, h("p.strong", subjectOf(run)), facts([["Asked by", run.caller], ["Now", turnWords(run)]]),
      h("p", `${lost} A write that has been sent stays sent. The stop is recorded in your name.`),
      h(".actions", button("Keep it", close), h("button.danger", `Stop the ${noun}`)));
  });
}
