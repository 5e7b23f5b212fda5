// Remembers the text that a script has replaced, so that a placeholder can be told from a value.

const LONGEST_PLACEHOLDER = 60;
const LARGEST_PANEL = 300; // elements
const rewritten = new WeakMap(); // element -> its first text, and how often it has been written since

function noteRewrite(element, before, text) {
  const known = rewritten.get(before);
  if (known) rewritten.set(element, { text: known.text, times: known.times + 1 });
  else if (text.length < 4 * LONGEST_PLACEHOLDER) rewritten.set(element, { text: squeeze(text), times: 1 });
}

const leavesOf = (nodes) =>
  [...nodes].flatMap((node) => (node.firstElementChild ? leavesOf(node.children) : node instanceof Element ? [node] : []));

const rewrites = new MutationObserver((records) => {
  for (const { type, target, oldValue, addedNodes, removedNodes } of records) {
    if (type === "characterData" && target.parentElement) noteRewrite(target.parentElement, target.parentElement, oldValue);
    if (removedNodes.length === 0) continue;
    // A panel that is drawn again has each of its values where it had them before.
    const [old, fresh] = [removedNodes, addedNodes].map(leavesOf);
    if (old.length > 0 && old.length === fresh.length && old.length <= LARGEST_PANEL) {
      fresh.forEach((leaf, at) => noteRewrite(leaf, old[at], old[at].textContent));
    } else if (removedNodes.length < 4) noteRewrite(target, target, [...removedNodes].map((node) => node.textContent).join(""));
  }
});
on(window, "DOMContentLoaded", () =>
  rewrites.observe(document, { subtree: true, childList: true, characterData: true, characterDataOldValue: true }),
);

let isPushedTo = false;
for (const name of ["WebSocket", "EventSource"]) {
  window[name] = window[name].prototype.constructor = new Proxy(window[name], {
    construct(...given) {
      isPushedTo = true;
      return Reflect.construct(...given);
    },
  });
}

function pastOf(revision, index) {
  if (revision !== seen.revision) return null;
  const element = seen.elements[index];
  const ofField = (each) => each.localName === "input" && each.value !== each.defaultValue && { text: each.defaultValue, times: 0 };
  const past = [element, ...element.querySelectorAll("*")].map((each) => rewritten.get(each) || ofField(each)).find(Boolean);
  return {
    earlier: past && past.text.length <= LONGEST_PLACEHOLDER ? past.text : "",
    times: past?.times || 0,
    working: work.later.size > 0 || work.open.size > 0 || isPushedTo || Boolean(document.querySelector("meta[http-equiv=refresh i]")),
    failed: work.failedLater,
  };
}
