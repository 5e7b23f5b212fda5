// Tells the live view what a person is pointing at or typing into.

const SECRET_FIELDS = "input[type=password],input[autocomplete=one-time-code]";

// A file field that a script makes only to open it is in no document. Unless something holds it, the browser
// may collect it before it is given its files.
const asking = {};
for (const [kind, name] of [[HTMLElement, "click"], [HTMLInputElement, "showPicker"]]) {
  const open = kind.prototype[name];
  kind.prototype[name] = function () {
    if (this.type === "file") asking.field = this;
    return open.call(this);
  };
}

function blockOf(element) {
  while (element.parentElement && /^(inline|contents)/.test(getComputedStyle(element).display)) element = element.parentElement;
  return element;
}

// Each text that shows, as [before, selected, after, the gap that precedes it, whether its spaces count].
function selectedPieces(range) {
  const walker = document.createTreeWalker(document.documentElement, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
  const pieces = [];
  let [last, broken] = [null, false];
  for (let node; (node = walker.nextNode()); ) {
    broken ||= node.nodeName === "BR";
    const parent = node.parentElement;
    if (node.nodeType !== Node.TEXT_NODE || parent.matches("textarea,option") || !parent.checkVisibility({ visibilityProperty: true, opacityProperty: true })) continue;
    const [text, block] = [node.data, range.intersectsNode(node) && blockOf(parent)];
    if (!block || (!text.trim() && block !== last)) {
      pieces.push([text, "", ""]);
      continue;
    }
    const [start, end] = [node === range.startContainer ? range.startOffset : 0, node === range.endContainer ? range.endOffset : text.length];
    const row = block.closest("tr");
    const gap = block === last ? (broken ? "\n" : "") : row && row === last?.closest("tr") ? "\t" : "\n";
    const style = getComputedStyle(parent);
    const selected = style.webkitTextSecurity === "none" ? text.slice(start, end) : "";
    pieces.push([text.slice(0, start), selected, text.slice(end), gap, style.whiteSpaceCollapse !== "collapse"]);
    [last, broken] = [block, false];
  }
  return pieces;
}

const forAPerson = {
  // What a person is about to use: the node that `target` is in, or with null the one that has the focus.
  // The nodes come along unless the caller has this revision already.
  nodeAt(target, known) {
    if (work.dirty || mutations.takeRecords().length > 0) observe();
    let element = target ? (target instanceof Element ? target : target.parentElement) : document.activeElement;
    while (!target && element && shadowOf(element)?.activeElement) element = shadowOf(element).activeElement;
    const secret = Boolean(element?.matches(SECRET_FIELDS));
    let index = -1;
    while (element && (index = seen.elements.lastIndexOf(element)) < 0) {
      element = element.parentElement || element.getRootNode().host;
    }
    Object.assign(aimed, { element: null, missed: false });
    Object.assign(work, { actedOn: true, dirty: true });
    const picker = element?.tagName === "SELECT" && !element.multiple && element.size <= 1;
    const options = picker ? [...element.options].map((option) => (option.disabled ? null : squeeze(option.label))) : null;
    return { index, secret, options, nodes: known === seen.revision ? null : seen.json };
  },

  // Null in a field whose text the live view does not show.
  selection() {
    let field = document.activeElement;
    while (field && shadowOf(field)?.activeElement) field = shadowOf(field).activeElement;
    if (!field?.matches("input,textarea")) return getSelection().rangeCount ? selectedPieces(getSelection().getRangeAt(0)) : [];
    if (field.matches(SECRET_FIELDS) || covers.fields.has(field) || getComputedStyle(field).webkitTextSecurity !== "none") return null;
    const [text, start, end] = [field.value, field.selectionStart ?? 0, field.selectionEnd ?? field.value.length];
    return [[text.slice(0, start), text.slice(start, end), text.slice(end), "", true]];
  },

  giveFiles(field, files) {
    const transfer = new DataTransfer();
    for (const [name, type, base64] of files) {
      transfer.items.add(new File([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))], name, { type }));
    }
    field.files = transfer.files;
    fire(field, "input", "change");
  },

  holdsFocus: () => document.hasFocus() && !document.activeElement?.matches("frame,iframe"),

  secrets: () => seen.elements.filter((each) => each.matches(SECRET_FIELDS) && each.value).map((each) => each.value),
};
