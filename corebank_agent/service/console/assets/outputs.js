// What can be taken away from a run that has ended: its files, its tables, its rows' results, and what is sensitive.

import { api, isMe, toast } from "./api.js";
import { showDialog } from "./dialogs.js";
import { button, draw, facts, h, panel } from "./dom.js";
import { action } from "./forms.js";
import { count, label, valueWords } from "./words.js";

// `revealed` is called after a reveal, which adds to the run's evidence.
export function outputsView(id, { withValues = false, revealed = () => {} } = {}) {
  const base = `/console/runs/${encodeURIComponent(id)}`;
  const element = h("div");
  const link = (href, text) => h("a.button", { href, download: true }, text);
  const fileLink = (name, file) => link(`/v1/runs/${encodeURIComponent(id)}/outputs/${name}`, `Download ${file.name}`);
  let ended;

  async function update(run) {
    if (run.finished_at === ended) return;
    const given = run.result && run.kind !== "discovery" ? await api(`${base}/outputs`).catch(() => null) : null;
    ended = run.finished_at;
    draw(element, given, () => given && view(given, run));
  }

  function view({ values, specs, has_rows: hasRows, sensitive, revealed: times }, run) {
    const all = Object.entries(values);
    const ways = [
      hasRows && link(`${base}/results`, "Download the results"),
      ...all.map(([name, value]) => (value?.sha256 ? fileLink(name, value)
        : value?.rows && link(`${base}/tables/${name}`, `Export ${label(name).toLowerCase()} as CSV${value.truncated ? " (not all of its pages)" : ""}`))),
      sensitive && (isMe(run.caller) ? action("Reveal sensitive outputs", () => reveal(specs))
        : h("span.muted", `Only ${run.caller}, who asked for this run, can reveal what is hidden.`)),
      times > 0 && h("span.muted", `${run.caller} has revealed them ${count(times, "time")}.`),
    ].filter(Boolean);
    const shown = withValues && all.length > 0 && facts(all.map(([name, value]) => [label(name), h("b", valueWords(value, specs[name]))]));
    return (shown || ways.length > 0) && panel("Outputs", shown, ways.length > 0 && h(".padded.actions.ways", ways));
  }

  async function reveal(specs) {
    const answer = await api(`${base}/reveal`, {}).catch((refusal) => toast(refusal.message));
    if (!answer) return;
    ended = undefined;
    revealed();
    const shown = ([name, value]) => [label(name), value?.sha256 ? fileLink(name, value) : h("b", valueWords(value, specs[name]))];
    showDialog("Sensitive outputs", (close) => h(".stack", facts(Object.entries(answer.values).map(shown)),
      h("p.muted", "The run's evidence now says that you have seen these."),
      h(".actions", Object.entries(answer.files).map(([name, text]) => button(`Save ${label(name).toLowerCase()} as CSV`, () => save(`${id}-${name}.csv`, text))), button("Close", close))));
  }

  return { element, update };
}

function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
