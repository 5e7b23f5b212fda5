import { api, refresh } from "./api.js";
import { chip, draw, empty, h, table } from "./dom.js";
import { field, select } from "./forms.js";
import { label, when } from "./words.js";

const KINDS = [["", "Any"], ["sign_in", "Sign-ins"], ["token", "Tokens"], ["approval", "Approvals"], ["settings", "Settings"]];

function words(value) {
  if (Array.isArray(value)) return value.join(", ");
  if (value?.constructor === Object) return `${words(value.from) || "not set"} → ${words(value.to) || "not set"}`;
  return typeof value === "string" ? value.replace(/^(sha256:.{12}).+/, "$1…") : String(value ?? "");
}

const row = (entry) => [
  h("span.nowrap", when(entry.at)),
  [entry.action === "sign_in_failed" ? chip("Sign-in failed", "warn") : label(entry.action), entry.times > 1 && h("small.id", `${entry.times.toLocaleString()} times`)],
  [entry.actor, h("small.id", entry.source)],
  /^(rep|wor|dis)-[0-9a-f]+$/.test(entry.subject) && entry.detail.card ? h("a", { href: `#/runs/${entry.subject}` }, entry.subject) : entry.subject,
  Object.entries(entry.detail).filter(([, value]) => words(value)).map(([name, value]) => h("small.id", `${name}: ${words(value)}`)),
];

export function auditLog(query) {
  const [list, exports] = [h("section.panel"), h(".actions.end")];
  const change = (event) => {
    query.set(event.target.name, event.target.value.trim());
    query.delete("before");
    history.replaceState(null, "", `#/audit-log?${query}`);
    refresh();
  };
  const filters = h(".filters", { role: "search", onchange: change },
    field("Kind", select({ name: "kind" }, KINDS, query.get("kind"))),
    field("By", h("input", { name: "actor", maxlength: 200, value: query.get("actor") })),
    field("First day", h("input", { name: "first", type: "date", value: query.get("first") })),
    field("Last day", h("input", { name: "last", type: "date", value: query.get("last") })));

  async function update() {
    const { kind, actor, first, last, before } = Object.fromEntries(query);
    const [since, until] = [first && new Date(`${first}T00:00`), last && new Date(`${last}T24:00`)].map((each) => each && each.toJSON());
    const asked = Object.entries({ kind, actor, since, until }).filter(([, value]) => value);
    const page = await api(`/v1/audit-log?${new URLSearchParams([...asked, ...(before ? [["before", before]] : [])])}`)
      .catch((refusal) => ({ entries: [], fault: refusal.message }));
    const link = (from, text) => h("a.button", { href: `#/audit-log?${new URLSearchParams({ ...Object.fromEntries(query), before: from })}` }, text);
    const file = (format, text) => h("a.button", { href: `/v1/audit-log/export?${new URLSearchParams([...asked, ["format", format]])}`, download: true }, text);
    draw(exports, [asked, page.fault], () => !page.fault && [file("csv", "Export CSV"), file("jsonl", "Export JSON lines")]);
    draw(list, [page, String(query)], () => [
      page.entries.length ? table("Audit log", ["When", "What", "By", "Subject", "Detail"], page.entries.map(row)) : empty(page.fault || "No entry matches."),
      (page.next || before) && h("footer.actions", before && link("", "Newest"), page.next && link(page.next, "Older")),
    ]);
  }

  return { title: "Audit log", update, element: [h("header.heading", h("h1", "Audit log"), exports), filters, list] };
}
