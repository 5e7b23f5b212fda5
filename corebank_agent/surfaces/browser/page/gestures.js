// What an element takes besides a click, and where in it a gesture must land.

const GESTURE_EVENTS = { double_click: "dblclick", right_click: "contextmenu", drag: "dragstart" };
const GESTURE_LISTENER = / (dblclick|contextmenu|dragstart) /;
const TREE_PARTS = "[role=group],[role=treeitem]";
const HANDLER_DEPTH = 3; // a handler further out is on a container, and says little about what is in it

const listensForGestures = (element) =>
  element.ondblclick || element.oncontextmenu || GESTURE_LISTENER.test(listeners.get(element) || "") || element.getAttribute("draggable") === "true";

// The gestures that the element or what is just around it is known to take. It may take others.
function gesturesOf(element, depth = HANDLER_DEPTH) {
  let takes;
  for (let at = element; at && depth > 0 && at !== document.body; at = at.parentElement, depth -= 1) {
    if (!listensForGestures(at)) continue;
    const own = Object.keys(GESTURE_EVENTS).filter(
      (gesture) => handles(at, GESTURE_EVENTS[gesture]) || (gesture === "drag" && at.getAttribute("draggable") === "true"),
    );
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

const dragging = {
  // Remembers what a drag is to end on, because the nodes are numbered anew once it is under way.
  aimDrop(index) {
    aimed.onto = seen.elements[index];
  },

  // Where the end of a drag is now, in the window. `from` is where it began.
  dropPoint(from) {
    const spot = spotIn(aimed.onto, "drag");
    if (!spot.isConnected) return null;
    let box = boxesOf(spot)[0];
    if (box && (box.top < 0 || box.left < 0 || box.top + box.height / 2 > innerHeight || box.left + box.width / 2 > innerWidth)) {
      aimed.onto.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
      box = boxesOf(spot)[0];
    }
    if (!box) return null;
    // What is being dragged may cover the target, so it need not be the topmost thing there.
    const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
    const lies = document.elementsFromPoint(x, y).some((hit) => contains(aimed.onto, hit) || (shadowOf(hit) && contains(hit, aimed.onto)));
    return lies ? { x: x + from.x - aimed.x, y: y + from.y - aimed.y } : null;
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
