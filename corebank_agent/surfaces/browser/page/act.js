// What Python calls. Clicks and keys are sent by the browser itself; this only says where, or why not.

const aimed = { element: null, missed: false, waited: false };
const CLICKS = ["click", "double_click", "right_click", "expand", "drag"];

function contains(outer, inner) {
  for (let node = inner; node; node = slotOf(node) || node.parentNode || node.host) if (node === outer) return true;
  return false;
}

const reaches = (element, hit) =>
  contains(element, hit) || [...(element.labels || [])].some((label) => contains(label, hit));

function hitAt(owner, x, y) {
  let hit = owner.elementFromPoint(x, y);
  while (hit && shadowOf(hit)) {
    const inner = shadowOf(hit).elementFromPoint(x, y);
    if (!inner || inner === hit) break;
    hit = inner;
  }
  return hit;
}

const covered = (hit) => ({ refused: "covered", by: hit ? squeeze(hit.textContent).slice(0, 80) : "" });

// Carries a point in a frame's viewport out to the window, as far as origins allow.
function climb(owner, x, y) {
  for (; owner; owner = owner.ownerDocument.defaultView.frameElement) {
    const box = owner.getBoundingClientRect();
    const style = owner.ownerDocument.defaultView.getComputedStyle(owner);
    x += box.left + owner.clientLeft + parseFloat(style.paddingLeft);
    y += box.top + owner.clientTop + parseFloat(style.paddingTop);
    const hit = hitAt(owner.ownerDocument, x, y);
    if (hit !== owner) return covered(hit);
  }
  return { x, y };
}

const holderOf = (spot) => (spot instanceof Element ? spot : spot.parentElement);

function pointOf(element) {
  const box = boxesOf(element)[0] || (element.firstElementChild || holderOf(element)).getBoundingClientRect();
  const x = (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
  const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
  const hit = hitAt(document, x, y);
  Object.assign(aimed, { x, y });
  return reaches(holderOf(element), hit) ? climb(window.frameElement, x, y) : covered(hit);
}

function originsCrossed() {
  let depth = 0;
  let view = window;
  for (; view.frameElement; view = view.parent) depth += 1;
  return view === view.parent ? null : depth;
}

// The first half of a double click may have the page draw the same row anew.
const rowText = (element) => (element.closest("tr,li,[role=row]") || element).textContent;

function landsWell(event) {
  // From the window, an event in a closed shadow root seems to be on its host.
  const [first] = event.composedPath();
  const hit = closedRoots.has(first) ? hitAt(document, event.clientX, event.clientY) : first;
  return reaches(aimed.element, hit) || (!aimed.element.isConnected && aimed.row === rowText(hit));
}

// The page may move between aiming and clicking. A click that lands elsewhere must do nothing.
for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "dblclick", "contextmenu"]) {
  on(window, type, (event) => {
    if (!aimed.element || !event.isTrusted) return;
    if (aimed.missed || (type === "pointerdown" && !landsWell(event))) {
      aimed.missed = true;
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  });
}

const hasFocus = (element) => element.getRootNode().activeElement === element;

function fire(element, ...types) {
  for (const type of types) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
}

const api = {
  // Resolves once the document is idle, with its nodes unless the caller has this revision already.
  async settled(known, ignored, leaveField, aside) {
    ignore(ignored);
    work.aside = aside;
    letGoOfRequests();
    if (leaveField) document.activeElement?.blur();
    await idle();
    const tools = await declaredTools();
    try {
      observe();
    } catch (error) {
      if (error instanceof TooLarge) return toJson({ tooLarge: MOST_NODES });
      throw error;
    }
    const state = toJson({
      revision: seen.revision,
      url: location.href,
      title: squeeze(document.title),
      status: performance.getEntriesByType("navigation")[0]?.responseStatus || 200,
      failures: work.failures.splice(0).filter(() => !aside || work.actedOn),
      mayChange: work.mayChange,
      missed: aimed.missed,
      tools,
      activity: newActivity(),
    });
    Object.assign(aimed, { element: null, missed: false });
    return known === seen.revision ? state : `${state.slice(0, -1)},"nodes":${seen.json}}`;
  },

  waitingFor,
  ignore,
  letGo,
  leave,

  climb(owner, x, y) {
    const point = climb(owner, x, y);
    return point.refused ? point : { ...point, crossed: originsCrossed() };
  },

  aim(revision, index, how) {
    if (work.dirty || mutations.takeRecords().length > 0) observe();
    if (revision !== seen.revision || work.open.size > 0 || !seen.elements[index].isConnected) return { refused: "stale" };
    const element = partToAim(seen.elements[index], how);
    if (how === "dismiss") element.focus(); // what is to be closed may lie over its field
    if (["scroll", "leave", "dismiss"].includes(how)) {
      Object.assign(work, { actedOn: true, dirty: true });
      work.ended.clear();
      return { x: 0, y: 0 };
    }
    const spot = spotIn(element, how);
    let point = pointOf(spot);
    if (point.refused || originsCrossed() !== null) {
      holderOf(spot).scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
      point = pointOf(spot);
    }
    if (point.refused && !aimed.waited) {
      // What covers it may be a list or a dialog on its way out.
      aimed.waited = true;
      awaitStillness();
      return { refused: "stale" };
    }
    aimed.waited = false;
    if (point.refused) return point;
    Object.assign(work, { actedOn: true, dirty: true, mayChange: false });
    work.ended.clear();
    if (CLICKS.includes(how)) Object.assign(aimed, { element: holderOf(spot), row: how === "double_click" ? rowText(element) : null });
    else if (how === "press" && !element.matches("input,select,textarea")) focusNear(element);
    else if (how !== "hover") {
      element.focus();
      if (!hasFocus(element) && element.matches("input,select,textarea")) return { refused: "unfocused" };
      if (how === "type" && element.type !== "date") selectText(element);
    }
    const keys = ["keydown", "keypress", "keyup"].some((type) => handles(element, type));
    return { ...point, keys, crossed: originsCrossed() };
  },

  // The browser draws these controls' pickers outside the page, where no click reaches.
  choose(index, option) {
    const element = seen.elements[index];
    if (typeof option === "string") element.value = option;
    else if (Array.isArray(option)) for (const each of element.options) each.selected = option.includes(each.index);
    else if (element.selectedIndex === option && element.selectedOptions.length === 1) return;
    else element.selectedIndex = option;
    fire(element, "input", "change");
  },

  attach(index, files) {
    forAPerson.giveFiles(seen.elements[index], files);
  },

  ...forAPerson,
  ...masking,
  ...dragging,
  around,
  scrollList,
  pastOf,
  hiddenNear,
  callTool,
};

Object.defineProperty(window, "__corebank", { value: Object.freeze(api) });
