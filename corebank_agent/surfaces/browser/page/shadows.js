// A closed shadow root shows on the screen like an open one, so each is noted as the page makes it.

const closedRoots = new WeakMap();
const nativeAttach = Element.prototype.attachShadow;
Element.prototype.attachShadow = function () {
  const root = nativeAttach.apply(this, arguments);
  if (root.mode === "closed") closedRoots.set(this, root);
  touch();
  return root;
};

const shadowOf = (element) => element.shadowRoot || closedRoots.get(element);

// The page's own `assignedSlot` is null where the slot is in a closed root.
function slotOf(node) {
  const root = node.parentNode && closedRoots.get(node.parentNode);
  return root ? [...root.querySelectorAll("slot")].find((slot) => slot.assignedNodes().includes(node)) : node.assignedSlot;
}
