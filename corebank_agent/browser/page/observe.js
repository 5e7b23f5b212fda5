// Lays a document out as nodes. Each stands at a row and column of its parent: cells in their table,
// and everything else in the lines of a cell or of the document. What is a label for what is not decided here.

const MOST_NODES = 200000;
const LABEL_AND_VALUE = /^([^:\d]{1,40}:) (\S.*)$/;
const STRONG_TAGS = new Set(["TH", "DT", "LABEL", "LEGEND", "CAPTION"]);
const HEADINGS = /^(H[1-6]|LEGEND|CAPTION)$/;

class TooLarge extends Error {}

function layOut() {
  const nodes = [];
  const elements = [];
  const forms = [];
  const looks = new native.Map();

  // Elements that are styled alike share a number, so that labels can be told from values.
  function lookOf(element, outer = "") {
    const key = `${outer}${element.tagName}.${element.getAttribute("class") || ""}.${element.getAttribute("style") || ""}`;
    let look = looks.get(key);
    if (!look) {
      const strong = STRONG_TAGS.has(element.tagName) || getComputedStyle(element).fontWeight >= 600;
      looks.set(key, (look = { id: looks.size + 1, flags: strong ? FLAG.strong : 0 }));
    }
    return look;
  }

  function add(element, role, name, value, flags, parent, row, col, look, extra) {
    if (nodes.length >= MOST_NODES) throw new TooLarge();
    elements.push(element);
    return nodes.push([role, name, value, flags, parent, row, col, 1, 1, look, extra]) - 1;
  }

  function regionsOf(element, outer) {
    const landmark = element.matches("section,nav,form,aside,dialog,table,[role=region],[role=group],[role=dialog]");
    const legend = element.tagName === "FIELDSET" && element.querySelector(":scope>legend");
    const name = element.getAttribute("data-ui") || (legend ? squeeze(visibleText(legend)) : landmark && ariaName(element));
    return name ? [name, ...outer] : outer;
  }

  // Collects the pieces inside `box`, line by line.
  function linesOf(box, outerRegions) {
    const lines = [];
    let line = null;
    let space = false;
    let count = 0;
    const put = (piece) => {
      if (!line) lines.push((line = []));
      piece.space = space;
      space = false;
      count += 1;
      line.push(piece);
    };

    function walk(parent, wrapper, regions) {
      const before = count;
      for (const child of childrenOf(parent)) {
        if (child.nodeType === Node.TEXT_NODE) {
          const text = squeeze(child.data);
          space ||= /^\s/.test(child.data);
          if (!text) continue;
          put({ text, node: child, element: parent, wrapper, regions });
          space = /\s$/.test(child.data);
        } else if (child.nodeType === Node.ELEMENT_NODE && !UNSEEN.has(child.tagName)) {
          if (child.tagName === "BR") line = null;
          else visit(child, wrapper, regions, count > before);
        }
      }
    }

    function visit(element, wrapper, outer, follows) {
      const style = getComputedStyle(element);
      if (isHidden(element, style)) {
        if (follows && element.querySelector("a[href],[onclick]")) lines.at(-1).at(-1).hover = true;
        return;
      }
      const regions = regionsOf(element, outer);
      const block = !style.display.startsWith("inline") && style.display !== "contents";
      if (block) line = null;
      if (element.tagName === "DD" && lines.at(-1)?.at(-1).element.closest("dt")) line = lines.at(-1);
      const declared = declaredRole(element);
      if (element.tagName === "TABLE") put({ table: true, element, regions });
      else if (declared || actsAsButton(element, style)) put({ role: declared || "button", declared, element, regions });
      else if (HEADINGS.test(element.tagName) || element.getAttribute("role") === "heading") {
        put({ heading: true, text: squeeze(visibleText(element)), element, regions });
      } else if (element.tagName === "IMG") {
        if (squeeze(element.alt)) put({ text: squeeze(element.alt), element, wrapper: wrapper || element, regions });
      } else {
        const before = count;
        walk(element, block ? null : wrapper || element, regions);
        const vacant = count === before && !element.firstElementChild && element.matches("span,div,dd,output,b,font");
        if (vacant) put({ text: "", element, wrapper: element, regions });
        else if (count === before + 1 && (handles(element, "mouseover") || handles(element, "mouseenter"))) {
          lines.at(-1).at(-1).hover = true;
        }
      }
      if (block) line = null;
    }

    walk(box, null, outerRegions);
    return joinSideBySide(lines.map(mergeRuns));
  }

  const isPlain = (piece) => piece.text !== undefined && !piece.heading && !piece.hover;

  // Formatting splits one sentence or value into several runs. A label stays apart from its value.
  function mergeRuns(line) {
    if (line.length === 1) return line;
    const first = line[0];
    const wrapsAll = line.every((piece) => piece.wrapper === first.wrapper);
    const isBare = (piece) => !piece.wrapper || (wrapsAll && piece.element === piece.wrapper);
    const isLabel = (piece) =>
      piece.text.endsWith(":") ||
      piece.element.matches("label,dt") ||
      (!isBare(first) && !isBare(piece) && lookOf(piece.element) === lookOf(first.element));
    const merged = [first];
    for (const piece of line.slice(1)) {
      const last = merged.at(-1);
      const together =
        isPlain(last) && isPlain(piece) && last.text && piece.text && !last.text.endsWith(":") &&
        last.element.closest("dt") === piece.element.closest("dt") &&
        ((!wrapsAll && piece.wrapper && last.wrapper === piece.wrapper) ||
          ((isBare(last) || isBare(piece)) && !isLabel(last) && !isLabel(piece)));
      if (!together) merged.push(piece);
      else {
        const parts = last.merged ? null : [last.text, piece.text];
        merged[merged.length - 1] = { ...last, text: last.text + (piece.space ? " " : "") + piece.text, merged: true, parts };
      }
    }
    return merged;
  }

  function boxOf(piece) {
    if (!piece.node) return piece.element.getBoundingClientRect();
    const range = document.createRange();
    range.selectNode(piece.node);
    return range.getBoundingClientRect();
  }

  // Floats, flex boxes and grids put blocks on one line.
  function joinSideBySide(lines) {
    const joined = [];
    for (const line of lines) {
      const last = joined.at(-1)?.at(-1);
      const left = last && !last.table && !line[0].table && boxOf(last);
      const right = left && boxOf(line[0]);
      const beside = right && right.left >= left.right - 1 && right.left > left.left &&
        right.top < Math.max(left.bottom - 2, left.top + 4) && left.top < Math.max(right.bottom - 2, right.top + 4);
      if (!beside) joined.push(line);
      else {
        line[0].space = true;
        joined.at(-1).push(...line);
      }
    }
    return joined;
  }

  function addParts(element, text, parts, parent) {
    const pair = text.includes(": ") ? LABEL_AND_VALUE.exec(text)?.slice(1) : parts;
    if (pair) pair.forEach((part, col) => add(element, "text", part, "", FLAG.part, parent, 0, col, 0, 0));
  }

  function addControl(element, role, flags, parent, row, col, regions) {
    const control = describeControl(element, role, forms);
    if (regions.length > 0) control.extra.regions = regions;
    return add(element, role, control.name, control.value, control.flags | flags, parent, row, col, lookOf(element).id, control.extra);
  }

  function addPiece(piece, parent, row, col) {
    const { element, regions } = piece;
    if (piece.table) return addTable(element, parent, row, col, regions);
    if (piece.role || (piece.hover && !piece.heading)) {
      const flags = (piece.declared ? 0 : FLAG.guessedRole) | (piece.hover ? FLAG.opensOnHover : 0);
      const index = addControl(element, piece.role || "button", flags, parent, row, col, regions);
      if (!piece.role) nodes[index][1] = piece.text;
      return index;
    }
    const look = lookOf(element);
    const extra = regions.length > 0 ? { regions } : {};
    if (piece.heading) extra.level = Number(element.tagName[1]) || Number(element.getAttribute("aria-level")) || 7;
    const role = piece.heading ? "heading" : "text";
    const index = add(element, role, piece.text, "", look.flags, parent, row, col, look.id, extra.regions || extra.level ? extra : 0);
    if (piece.heading && element.querySelector(CONTROLS)) addLines(linesOf(element, regions), index);
    else addParts(element, piece.text, piece.parts, index);
    return index;
  }

  // Returns the text of what was added, without the contents of fields and tables.
  function addLines(lines, parent) {
    let text = "";
    lines.forEach((line, row) => {
      line.forEach((piece, col) => {
        const [role, name] = nodes[addPiece(piece, parent, row, col)];
        const worded = role === "text" || role === "heading" || role === "link" || (role === "button" && !piece.declared);
        if (worded) text += (piece.space || col === 0 ? " " : "") + name;
      });
    });
    return squeeze(text);
  }

  function addCell(cell, table, row, col, rowLook, rowClickable, regions) {
    const look = lookOf(cell, rowLook);
    const flags = look.flags | (cell.tagName === "TH" ? FLAG.header : 0);
    const index = add(cell, "cell", "", "", flags, table, row, col, look.id, 0);
    const node = nodes[index];
    if (!cell.firstElementChild) {
      node[1] = squeeze(cell.textContent);
      addParts(cell, node[1], null, index);
    } else {
      const lines = linesOf(cell, cell.hasAttribute("data-ui") ? regionsOf(cell, regions) : []);
      const only = lines.length === 1 && lines[0].length === 1 && isPlain(lines[0][0]) && lines[0][0];
      if (only && only.regions.length === 0) {
        const inner = only.element === cell ? look : lookOf(only.element, look.id);
        node[1] = only.text;
        node[3] |= inner.flags;
        node[9] = inner.id;
        addParts(cell, only.text, only.parts, index);
      } else node[1] = addLines(lines, index);
    }
    if ((rowClickable || isClickable(cell)) && node[1] && !cell.querySelector(CONTROLS)) {
      addControl(cell, "button", FLAG.guessedRole, index, 0, 0, []);
    }
    return node;
  }

  function addTable(table, parent, atRow, atCol, regions) {
    const caption = table.caption ? squeeze(visibleText(table.caption)) : "";
    const named = caption ? [caption, ...regions] : regions;
    const index = add(table, "table", caption, "", 0, parent, atRow, atCol, 0, named.length > 0 ? { regions: named } : 0);
    const takenUntil = []; // per column, the first row that no rowspan covers
    let row = 0;
    for (const line of table.rows) {
      if (!line.checkVisibility(VISIBLE)) continue;
      const rowLook = `${line.parentNode.tagName === "THEAD"}${line.className}${line.bgColor}>`;
      const rowClickable = isClickable(line);
      let col = 0;
      for (let cell = line.firstElementChild; cell; cell = cell.nextElementSibling) {
        if (cell.colSpan === undefined) continue;
        const shown = cell.checkVisibility(VISIBLE);
        if (!shown && !cell.checkVisibility()) continue;
        while (takenUntil[col] > row) col += 1;
        // A cell that is invisible but keeps its room is a blank.
        const node = shown
          ? addCell(cell, index, row, col, rowLook, rowClickable, [])
          : nodes[add(cell, "cell", "", "", 0, index, row, col, 0, 0)];
        node[7] = Math.min(cell.rowSpan || 1, 1000);
        node[8] = cell.colSpan;
        if (node[7] > 1) for (let taken = 0; taken < node[8]; taken += 1) takenUntil[col + taken] = row + node[7];
        col += node[8];
      }
      row += 1;
    }
    return index;
  }

  if (document.body && document.body.tagName !== "FRAMESET") addLines(linesOf(document.body, []), -1);
  return { nodes, elements };
}

function frameIsShown() {
  const owner = window.frameElement;
  return innerWidth > 1 && innerHeight > 1 && (!owner || owner.checkVisibility(VISIBLE));
}

// Some old libraries give arrays a toJSON that returns a string.
function toJson(value) {
  const patched = Object.getOwnPropertyDescriptor(Array.prototype, "toJSON");
  if (patched) delete Array.prototype.toJSON;
  try {
    return native.stringify(value);
  } finally {
    if (patched) Object.defineProperty(Array.prototype, "toJSON", patched);
  }
}

const seen = { json: "", elements: [], revision: 0 };

// Brings `seen` up to date. Its revision changes only if the nodes have.
function observe() {
  watchRoot(document);
  const { nodes, elements } = frameIsShown() ? layOut() : { nodes: [], elements: [] };
  const json = toJson(nodes);
  if (json !== seen.json) seen.revision += 1;
  Object.assign(seen, { json, elements });
  mutations.takeRecords();
  work.dirty = false;
}
