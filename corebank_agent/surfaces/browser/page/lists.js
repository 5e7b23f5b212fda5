// What stands around a list, and how far it is scrolled. Whether the list goes on is not decided here.

let watchesScrolling = false;
const SCROLLING = new Set(["scroll", "scrollend", "wheel"]);
const listenBefore = EventTarget.prototype.addEventListener;
EventTarget.prototype.addEventListener = function (type) {
  watchesScrolling ||= SCROLLING.has(type);
  return listenBefore.apply(this, arguments);
};
const nativeIntersect = IntersectionObserver.prototype.observe;
IntersectionObserver.prototype.observe = function () {
  watchesScrolling = true;
  return nativeIntersect.apply(this, arguments);
};

const outerOf = (element) => element.parentElement || element.getRootNode().host;

// The nearest box that scrolls this element, or the document's.
function scrollAreaOf(element) {
  for (let box = outerOf(element); box && box !== document.documentElement; box = outerOf(box)) {
    if (box.scrollHeight > box.clientHeight + 1 && /auto|scroll/.test(getComputedStyle(box).overflowY)) return box;
  }
  return document.scrollingElement || document.documentElement;
}

const topOf = (area) => (area === document.scrollingElement ? 0 : area.getBoundingClientRect().top);

// Tells one picture from another, and says nothing of what it shows.
function iconOf(element) {
  const drawn = [element, ...element.querySelectorAll("*")].slice(0, 8).map((each) => {
    const style = getComputedStyle(each);
    const glyphs = ["::before", "::after"].map((side) => getComputedStyle(each, side).content).join("");
    const source = each.getAttribute("src") || each.getAttribute("d") || each.getAttribute("points") || "";
    const used = each.localName === "use" ? each.href.baseVal : "";
    const sprite = style.backgroundImage === "none" ? "" : style.backgroundImage.split("/").pop() + style.backgroundPosition;
    return glyphs.replace(/none|normal/g, "") + source.split("/").pop() + used + sprite + style.transform.replace("none", "");
  });
  return drawn.join("") || element.id || [element, ...element.children].map((each) => each.getAttribute("class")).join("");
}

function controlFacts(element) {
  // A form's hidden fields say something of its button only if it has no other.
  const fields = [...(element.form?.elements || [])];
  const alone = !fields.some((field) => field !== element && /^(submit|button)$/.test(field.type));
  const hidden = fields.filter((field) => field === element || (alone && field.type === "hidden"));
  const href = element.getAttribute("href") || "";
  return {
    next: /\bnext\b/i.test(element.getAttribute("rel") || ""),
    current: (element.closest("[aria-current]")?.getAttribute("aria-current") ?? "false") !== "false",
    inert: getComputedStyle(element).pointerEvents === "none",
    icon: /[\p{L}\d]/u.test(element.textContent + (element.tagName === "INPUT" ? element.value : "")) ? "" : iconOf(element),
    script: `${element.getAttribute("onclick") || ""}${/^javascript:/i.test(href) ? href : ""}`.slice(0, 300),
    sends: hidden.map((field) => field.value).filter((value) => value.length < 12),
  };
}

// `rows` are the nodes of a list's header and of its first and last records. `near` are those around it.
function around(revision, rows, near) {
  if (revision !== seen.revision) return null;
  const [header, first, last] = rows.map((index) => seen.elements[index]);
  const area = scrollAreaOf(last);
  const [head, start, end] = [header, first, last].map((element) => element.getBoundingClientRect());
  const own = area !== document.scrollingElement && !near.some((index) => area.contains(seen.elements[index]));
  const bottom = own ? area.getBoundingClientRect().bottom : end.bottom;
  const grid = last.closest("[aria-rowcount]");
  const drawn = grid ? [...grid.querySelectorAll("tr,[role=row]")] : [];
  const numberOf = (cell) => Number(cell.closest("[aria-rowindex]")?.getAttribute("aria-rowindex")) || 0;
  const watched = watchesScrolling || [area, window, document].some((each) => each.onscroll || each.onwheel);
  return {
    declared: Number(grid?.getAttribute("aria-rowcount")) || 0,
    drawn: drawn.length,
    after: drawn.length - 1 - drawn.findLastIndex((row) => row.contains(last)),
    first: numberOf(first),
    last: numberOf(last),
    scroll: watched && {
      at: area.scrollTop,
      left: area.scrollHeight - area.clientHeight - area.scrollTop,
      first: start.top - topOf(area) + area.scrollTop,
      last: end.top - topOf(area) + area.scrollTop,
      height: area.clientHeight,
      own,
    },
    near: near.map((index) => {
      const element = seen.elements[index];
      const box = element.getBoundingClientRect();
      const gap = box.right < head.left - 40 ? 1e6 : Math.max(0, box.top - bottom, head.top - box.bottom);
      return { gap, ...(element.matches(CONTROLS) || isClickable(element) || !element.firstElementChild ? controlFacts(element) : {}) };
    }),
  };
}

// The page hears of a scroll only when it is next painted, so that paint is work in hand.
function scrollList(index, to) {
  scrollAreaOf(seen.elements[index]).scrollTo({ top: to, behavior: "instant" });
  const token = {};
  begin(token, "a scroll");
  const painted = (then) => nativeFrame.call(window, then);
  painted(() => painted(() => native.setTimeout(() => end(token))));
  native.setTimeout(() => end(token), 10 * LONGEST_FRAME_MS);
}
