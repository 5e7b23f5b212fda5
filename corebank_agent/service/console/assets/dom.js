// Builds the page from nodes. No string is ever parsed as markup, so an application's text stays text.

const SVG_TAGS = new Set(["svg", "rect", "line", "polyline", "circle", "text", "path", "g"]);

// h("a.button", {href}, "Open"). The attributes may be left out; `onclick` and its like add listeners.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(rest));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

// Replaces an element's children, and gives the focus back to the control that had it.
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...present(children));
  if (!focused || focused === document.activeElement) return;
  const same = (each) => each.tagName === focused.tagName && each.href === focused.href && each.textContent === focused.textContent;
  [...element.querySelectorAll("a,button,[tabindex]")].find((each) => each === focused || same(each))?.focus({ preventScroll: true });
}

const drawnFrom = new WeakMap();

// Draws again only if the data has changed, so that a selection or a half-typed note survives a refresh.
export function draw(element, data, make) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(element) === key) return;
  drawnFrom.set(element, key);
  fill(element, make(data));
}

export function panel(title, ...body) {
  const [heading, ...aside] = [title].flat();
  return h("section.panel", h("header", h("h2", heading), aside), body);
}

export function table(label, headers, rows) {
  const head = h("thead", h("tr", headers.map((header) => h("th", { scope: "col" }, header))));
  const body = h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))));
  return h(".scroll", { tabindex: 0, role: "group", "aria-label": label }, h("table.list", head, body));
}

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== "" && value !== false);
  return h("dl.facts", given.map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

export const chip = (text, tone = "plain") => h(`span.chip.${tone}`, text);
export const empty = (text) => h("p.empty", text);
export const button = (text, onclick, kind = "") => h(`button.${kind}`, { type: "button", onclick }, text);
