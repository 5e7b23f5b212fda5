// What an element takes besides a click, and where in it a gesture must land.

const GESTURE_EVENTS = { double_click: "dblclick", right_click: "contextmenu", drag: "dragstart" };
const GESTURE_LISTENER = / (dblclick|contextmenu|dragstart|dragover) /;
const TREE_PARTS = "[role=group],[role=treeitem]";
const LONGEST_HOVER_MS = 500;
const DROP_DEPTH = 0.65; // to a list, the very middle of an item is neither before it nor after it
const HANDLER_DEPTH = 3; // a handler further out is on a container, and says little about what is in it

const listensForGestures = (element) =>
  element.ondblclick || element.oncontextmenu || GESTURE_LISTENER.test(listeners.get(element) || "") || element.getAttribute("draggable") === "true";

// The gestures that the element or what is just around it is known to take. It may take others.
function gesturesOf(element, depth = HANDLER_DEPTH) {
  let takes;
  for (let at = element; at && depth > 0 && at !== document.body; at = at.parentElement, depth -= 1) {
    if (!listensForGestures(at)) continue;
    // A list that takes drops may make an item draggable only once the pointer is down on it.
    const drags = at.getAttribute("draggable") === "true" || (at === element.parentElement && handles(at, "dragover"));
    const own = Object.keys(GESTURE_EVENTS).filter((gesture) => handles(at, GESTURE_EVENTS[gesture]) || (gesture === "drag" && drags));
    takes = [...new Set([...(takes || []), ...own])];
  }
  return takes;
}

const isTreeItem = (element) => element.getAttribute("role") === "treeitem";

// The lists of further items inside a tree's item.
const branchesOf = (item) =>
  [...item.querySelectorAll(TREE_PARTS)].filter((part) => part.parentElement.closest(TREE_PARTS) === item);

// What shows an item's own words. The middle of an open item is somewhere among its children.
function labelOf(item) {
  const texts = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const holder = texts.currentNode.parentElement;
    if (!/[\p{L}\p{N}]/u.test(texts.currentNode.data) || holder.closest(TREE_PARTS) !== item || !holder.checkVisibility(VISIBLE)) continue;
    return holder === item && branchesOf(item).length > 0 ? texts.currentNode : holder;
  }
  return item;
}

// What opens an item: the first sign or picture before its words, or else the item itself.
function toggleOf(item) {
  const label = labelOf(item);
  const isToggle = (part) =>
    part.compareDocumentPosition(label) === Node.DOCUMENT_POSITION_FOLLOWING &&
    !/[\p{L}\p{N}]/u.test(part.textContent) && part.checkVisibility(VISIBLE) && !part.matches("input,[role=checkbox]") &&
    (part.textContent.trim() || pictureOf(part) || part.getAttribute("role") === "button" || isClickable(part));
  const row = item.parentElement?.matches("li:not([role=treeitem])") ? item.parentElement : item;
  return [...row.querySelectorAll("*")].find(isToggle) || label;
}

const spotIn = (element, how) => (!isTreeItem(element) ? element : how === "expand" ? toggleOf(element) : labelOf(element));

function isExpanded(element) {
  if (element.tagName === "SUMMARY") return element.parentElement.open;
  return { true: true, false: false }[element.getAttribute("aria-expanded")];
}

// Keys go to the nearest thing that takes the focus, or else to the document, and never to some other field.
function focusNear(element) {
  element.closest("a[href],button,input,select,textarea,summary,[tabindex],[contenteditable]")?.focus();
  const active = element.getRootNode().activeElement;
  if (active && contains(active, element) && active !== document.body) return;
  document.activeElement?.blur();
  window.focus();
}

const drop = { onto: null, from: null, neighbours: [] };

const neighboursOf = (element) =>
  [element, element.parentElement].flatMap((each) => [each?.previousElementSibling, each?.nextElementSibling]);

// What is being dragged may cover the target, so the target need not be the topmost thing at a point.
const liesAt = (element, x, y) =>
  document.elementsFromPoint(x, y).some((hit) => contains(element, hit) || (shadowOf(hit) && contains(hit, element)));

// A page may heed a pointer only once its own short timers have run.
const caughtUp = () =>
  native.Promise.race([nextFrame().then(idle), new native.Promise((resolve) => native.setTimeout(resolve, LONGEST_HOVER_MS))]);

const dragging = {
  // Remembers what a drag is to end on, because the nodes are numbered anew once it is under way.
  aimDrop(index) {
    const onto = seen.elements[index];
    Object.assign(drop, { onto, from: { x: aimed.x, y: aimed.y }, neighbours: neighboursOf(onto) });
  },

  // How far the target is from where the drag began, or null if it cannot be reached.
  async wayToDrop() {
    await caughtUp();
    const spot = drop.onto?.isConnected && spotIn(drop.onto, "drag");
    for (const scrolls of spot ? [false, true] : []) {
      if (scrolls) holderOf(spot).scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
      const [box] = boxesOf(spot);
      const [x, y] = box ? [box.left + box.width * DROP_DEPTH, box.top + box.height * DROP_DEPTH] : [-1, -1];
      if (liesAt(drop.onto, x, y)) return { x: x - drop.from.x, y: y - drop.from.y };
    }
    return null;
  },

  // Whether the pointer is on the target, or a list has pushed the target aside to make room beside it.
  async mayDrop(way) {
    await caughtUp();
    if (!drop.onto?.isConnected) return false;
    const [x, y] = [drop.from.x + way.x, drop.from.y + way.y];
    const room = neighboursOf(drop.onto).filter((each) => each && !drop.neighbours.includes(each));
    const isRoom = (each) => !each.textContent.trim() || contains(each, aimed.element);
    return liesAt(drop.onto, x, y) || room.some(isRoom);
  },

  missDrop() {
    aimed.missed = true;
  },
};

function boxesOf(spot) {
  const range = document.createRange();
  range.selectNode(spot);
  return [...(spot instanceof Element ? spot : range).getClientRects()].filter((each) => each.width > 0 && each.height > 0);
}
