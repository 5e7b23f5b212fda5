// Remembers the text that a script has replaced, so that a placeholder can be told from a value.

const LONGEST_PLACEHOLDER = 60;
const rewritten = new WeakMap(); // element -> its first text, and how often it has been written since

const rewrites = new MutationObserver((records) => {
  for (const record of records) {
    const element = record.type === "characterData" ? record.target.parentElement : record.target;
    if (!element || (record.type === "childList" && record.removedNodes.length === 0)) continue;
    const known = rewritten.get(element);
    if (known) known.times += 1;
    else if (record.removedNodes.length < 4) {
      const text = record.oldValue ?? [...record.removedNodes].map((node) => node.textContent).join("");
      if (text.length < 4 * LONGEST_PLACEHOLDER) rewritten.set(element, { text: squeeze(text), times: 1 });
    }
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
  const past = [element, ...element.querySelectorAll("*")].map((each) => rewritten.get(each)).find(Boolean);
  return {
    earlier: past && past.text.length <= LONGEST_PLACEHOLDER ? past.text : "",
    times: past?.times || 0,
    working: work.later.size > 0 || work.open.size > 0 || isPushedTo || Boolean(document.querySelector("meta[http-equiv=refresh i]")),
    failed: work.failedLater,
  };
}
