// Paints over secrets and personal data, for screenshots and the live view.

const PAINT = { background: "#000", color: "#000", filter: "brightness(0)" };
let masks = [];
// For the live view: each node's text as it was last checked, and those that are being checked now.
const covers = { revision: -1, checked: new WeakMap(), checking: [], fields: new WeakSet(), ranges: new WeakMap(), sheet: null, highlight: null };

function* showingText(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    if (node.nodeType === Node.TEXT_NODE) {
      if (!node.parentElement?.matches("script,style,textarea,option")) yield [node, node.data];
    } else if (node.matches("input:not([type=password],[type=hidden]),textarea")) yield [node, node.value];
    else if (node.matches("select")) yield [node, node.selectedOptions[0]?.label ?? ""];
    else if (shadowOf(node)) yield* showingText(shadowOf(node));
  }
}

function coverField(field) {
  if (covers.fields.has(field)) return false;
  covers.fields.add(field);
  field.animate([PAINT, PAINT], { fill: "forwards" });
  return true;
}

// A highlight covers part of a text, and leaves the document and its layout alone.
function coverText(node, spans) {
  if (!covers.sheet) {
    Object.assign(covers, { sheet: new CSSStyleSheet(), highlight: new Highlight() });
    // A selection is painted over a highlight, so it must take its text's colour from there.
    covers.sheet.replaceSync(`::highlight(corebank) { background: #000; color: transparent; text-shadow: none; }
      @layer { ::selection { background: #3390ff66 !important; color: currentColor !important; text-shadow: none !important; } }`);
    CSS.highlights.set("corebank", covers.highlight);
  }
  const root = node.getRootNode();
  if (root.adoptedStyleSheets?.includes(covers.sheet) === false) root.adoptedStyleSheets.push(covers.sheet);
  const offset = (characters) => [...node.data].slice(0, characters).join("").length;
  // An ordinary range would collapse when the page moves the node.
  const ranges = spans.map(([start, end]) => new StaticRange({ startContainer: node, startOffset: offset(start), endContainer: node, endOffset: offset(end) }));
  for (const range of ranges) covers.highlight.add(range);
  covers.ranges.set(node, ranges);
  return true;
}

const masking = {
  // Hides this document from the live view, for good.
  cover() {
    document.documentElement.animate([{ opacity: 0 }, { opacity: 0 }], { fill: "forwards" });
  },

  // Paints over the given nodes for a picture, or over the whole document if they are not known.
  mask(indexes, revision) {
    const hidden = indexes && revision === seen.revision ? indexes.map((index) => seen.elements[index]) : [document.documentElement];
    masks = hidden.filter(Boolean).map((element) => element.animate([PAINT, PAINT], { duration: 1e9 }));
  },

  // Called before a secret is typed. A code may be spread over boxes of one character each.
  coverForSecret(index) {
    const field = seen.elements[index];
    (field.maxLength === 1 ? seen.elements.filter((each) => each.maxLength === 1) : [field]).forEach(coverField);
  },

  // The texts that have changed since they were checked against this `revision` of the secrets.
  uncheckedTexts(revision) {
    if (revision !== covers.revision) Object.assign(covers, { revision, checked: new WeakMap() });
    covers.checking = [...showingText(document)].filter(([node, text]) => covers.checked.get(node) !== text);
    return covers.checking.map(([, text]) => text);
  },

  // `found` pairs places in that list with the spans to cover. Returns whether anything new was covered.
  coverSecrets(found) {
    const spans = new Map(found);
    return covers.checking.splice(0).filter(([node, text], at) => {
      covers.checked.set(node, text);
      for (const range of covers.ranges.get(node)?.splice(0) ?? []) covers.highlight.delete(range);
      if (node.nodeType === Node.TEXT_NODE) return spans.has(at) && coverText(node, spans.get(at));
      return (spans.has(at) || node.matches(SECRET_FIELDS)) && coverField(node);
    }).length > 0;
  },

  unmask() {
    for (const mask of masks) mask.cancel();
  },
};
