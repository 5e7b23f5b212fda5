// A long list that is fetched a page at a time, with a box to find a row. It holds 10,000 rows as easily as 10.

import { api } from "./api.js";
import { button, draw, empty, h } from "./dom.js";

const TYPING_MS = 250;

// `view(page)` draws the rows. `filters` are further query parameters, and `seen(page)` hears of each page.
export function paged(path, name, view, { filters = {}, seen = () => {} } = {}) {
  const [body, position] = [h("div"), h("span.muted.grow", { role: "status" })];
  const find = h("input", { type: "search", placeholder: "Find a key or a value", "aria-label": `Find in the ${name}`, maxlength: 200, oninput: typed });
  const [back, next] = [button("Previous", () => turn(-1)), button("Next", () => turn(1))];
  const footer = h("footer.actions.pager", position, back, next);
  let [offset, size, asked, typing] = [0, 0, 0, null];

  async function load(context) {
    const mine = ++asked;
    const query = Object.entries({ ...filters, find: find.value, offset }).filter(([, value]) => value);
    const page = await api(`${path}?${new URLSearchParams(query)}`).catch((refusal) => ({ rows: [], total: 0, fault: refusal.message }));
    if (mine !== asked) return;
    if (offset && !page.rows.length) return restart();
    size = page.size;
    await seen(page);
    if (mine !== asked) return;
    draw(body, [page, context], () => (page.rows.length ? view(page) : empty(page.fault ?? `None of the ${name} matches.`)));
    position.textContent = page.total ? `${(offset + 1).toLocaleString()} to ${(offset + page.rows.length).toLocaleString()} of ${page.total.toLocaleString()}` : "";
    [back.disabled, next.disabled] = [offset === 0, offset + page.rows.length >= page.total];
    back.hidden = next.hidden = back.disabled && next.disabled;
  }

  function restart() {
    offset = 0;
    return load();
  }

  function turn(by) {
    offset = Math.max(offset + by * size, 0);
    load();
  }

  function typed() {
    clearTimeout(typing);
    typing = setTimeout(restart, TYPING_MS);
  }

  return { find, body, footer, load, restart };
}
