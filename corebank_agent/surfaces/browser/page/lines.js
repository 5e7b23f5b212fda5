// Breaks what a box holds into lines of pieces, as a person sees them. A piece is a text, a heading,
// a control, a table, or a column that has lines of its own.

const HEADINGS = /^(H[1-6]|LEGEND|CAPTION)$/;
const LANDMARKS = "section,nav,form,aside,dialog,table,[role=region],[role=group],[role=dialog]";
const LETTER = /\p{L}/u;
const LARGEST_ICON = 24; // pixels

const isPlain = (piece) => piece.text !== undefined && !piece.heading && !piece.hover;

// A terminal's line is laid out with spaces. A sign or a dotted leader stays with what it belongs to.
const LAID_OUT = /\S\s{3,}\S|:\s\s|\. ?[.:]\s/;
const GAP = /(?<=:)\s+|(?<=[\p{L}\d).]|\d-)\s{2,}(?=[\p{L}\d$€£(]|-\d)/u;
const fieldsOf = (run) => (LAID_OUT.test(run) ? run.split(GAP).map(squeeze).filter(Boolean) : []);

// A submenu is named by the entry just before it, if that entry's script or aria-controls has its id.
function openerName(element) {
  const opener = element.id && element.previousElementSibling;
  if (!opener || !element.querySelector("a[href],[onclick]")) return "";
  const said = `${opener.getAttribute("onclick") ?? ""} ${opener.getAttribute("aria-controls") ?? ""}`;
  return said.split(/[^\w-]+/).includes(element.id) ? squeeze(visibleText(opener)) : "";
}

function regionsOf(element, outer) {
  const legend = element.tagName === "FIELDSET" && element.querySelector(":scope>legend");
  const name =
    element.getAttribute("data-ui") ||
    (legend ? squeeze(visibleText(legend)) : element.matches(LANDMARKS) && ariaName(element)) ||
    openerName(element);
  return name ? [name, ...outer] : outer;
}

const inRow = (element) => element.tagName === "DD" || element.parentElement?.getAttribute("role") === "row";

// Whether an element does the work of a table's cell.
function isColumn(element, style, outerStyle) {
  if (element.tagName === "DT" || inRow(element) || style.display === "table-cell") return true;
  const item = /flex|grid/.test(outerStyle.display) && !outerStyle.flexDirection.startsWith("column");
  if (!item && style.float === "none" && style.display !== "inline-block") return false;
  return !element.parentElement || element.offsetWidth < element.parentElement.offsetWidth || !element.offsetWidth;
}

// What a drawn grid's table has taken is not laid out again with the rest of that grid, such as its pager.
const inTables = new Set();

// A text that the page has cut short often has the whole of itself as its tooltip.
function inFull(text, element) {
  const start = (text.endsWith("...") || text.endsWith("…")) && text.replace(/ ?(\.{3}|…)$/, "");
  const whole = start && squeeze(element.closest?.("[title]")?.title || "");
  return whole && whole.length > start.length && whole.startsWith(start) ? whole : text;
}

function linesOf(box, outerRegions, lookOf) {
  const lines = [];
  const pieces = [];
  let line = null;
  let space = false;

  function put(piece) {
    if (pieces.length >= MOST_NODES) throw new TooLarge();
    if (!line) lines.push((line = []));
    piece.space = space;
    space = false;
    pieces.push(piece);
    line.push(piece);
  }

  function putText(data, piece, style) {
    const breaks = data.includes("\n") && style.whiteSpaceCollapse !== "collapse";
    (breaks ? data.split("\n") : [data]).forEach((run, number) => {
      if (number > 0) line = null;
      const text = squeeze(run);
      // A raised digit is a footnote or the cents, and never the amount's next digit.
      space ||= /^\s/.test(run) || (/^\d/.test(text) && style.verticalAlign === "super");
      if (!text) return;
      const fields = style.whiteSpaceCollapse === "preserve" ? fieldsOf(run) : [];
      if (fields.length < 2) put({ ...piece, text: inFull(text, piece.element) });
      else {
        for (const field of fields) {
          put({ ...piece, text: field, apart: true });
          space = true;
        }
      }
      space = /\s$/.test(run);
    });
  }

  function walk(parent, style, wrapper, regions) {
    const before = pieces.length;
    for (const child of childrenOf(parent)) {
      if (child.nodeType === Node.TEXT_NODE) {
        if (!child.data.trim() || !hidesText(parent, style)) {
          putText(child.data, { node: child, element: parent, wrapper, regions }, style);
        }
      } else if (child.tagName === "svg") {
        const drawn = getComputedStyle(child);
        if (!isHidden(child, drawn) && (isClickable(child) || isBareIcon(child, drawn))) put({ role: "button", element: child, regions });
      } else if (child.nodeType === Node.ELEMENT_NODE && (!UNSEEN.has(child.tagName) || isEditedFrame(child))) {
        if (child.tagName === "BR") line = null;
        else visit(child, style, wrapper, regions, pieces.length > before);
      }
    }
    const held = pieces.length - before;
    if (held > 0 && held < 4 && pieces.slice(before).every(isPlain) && /\d/.test(pieces.at(-1).text)) {
      const [opening, closing] = drawnSigns(parent);
      pieces[before].text = squeeze(opening + pieces[before].text);
      pieces.at(-1).text = squeeze(pieces.at(-1).text + closing);
    }
    if (held === 2 && parent !== box) pieces[before].partner = pieces.at(-1);
  }

  function putColumn(element, regions) {
    const inner = linesOf(element, regions, lookOf);
    if (inner.length === 0) put({ text: "", element, wrapper: element, column: element, regions });
    else if (inner.length > 1 || inner[0].length > 1) put({ lines: inner, element, column: element, regions });
    else put({ ...inner[0][0], wrapper: element, column: element, partner: null });
  }

  function visit(element, outerStyle, wrapper, outer, follows) {
    if (inTables.has(element)) return;
    const style = getComputedStyle(element);
    if (isHidden(element, style)) {
      const role = hiddenRole(element);
      if (role) put({ role, declared: role, element, regions: outer });
      else if (follows && element.querySelector("a[href],[onclick]")) opensOnHover(pieces.at(-1));
      return;
    }
    const regions = regionsOf(element, outer);
    const block = !style.display.startsWith("inline") && style.display !== "contents";
    const column = isColumn(element, style, outerStyle);
    const widget = drawnRole(element);
    const declared = widget || declaredRole(element);
    const before = pieces.length;
    if (block) line = null;
    const drawn = element.hasAttribute("role") && element.matches(DRAWN_GRIDS) && drawnGrid(element);
    if (drawn) {
      put({ tables: [element], drawn: drawn.rows, element, regions });
      line = null;
      for (const part of drawn.parts) inTables.add(part);
      walk(element, style, null, regions);
      for (const part of drawn.parts) inTables.delete(part);
    } else if (element.tagName === "TABLE") put({ tables: [element], element, regions });
    else if (declared || actsAsButton(element, style)) put({ role: declared || "button", declared, element, regions });
    else if (HEADINGS.test(element.tagName) || element.getAttribute("role") === "heading") {
      put({ heading: true, text: squeeze(visibleText(element)), element, regions });
    } else if (element.tagName === "IMG") {
      const icon = Math.max(element.width, element.height) <= LARGEST_ICON;
      if (squeeze(element.alt)) put({ text: squeeze(element.alt), icon, element, wrapper: wrapper || element, regions });
    } else {
      if (column) putColumn(element, regions);
      else walk(element, style, block ? null : wrapper || element, regions);
      if (pieces.length === before && !element.firstElementChild && element.matches(VACANCIES)) {
        put({ text: "", element, wrapper: element, regions });
      } else if (pieces.length === before + 1 && (handles(element, "mouseover") || handles(element, "mouseenter"))) {
        opensOnHover(pieces.at(-1));
      }
    }
    if (declared && isTreeItem(element)) {
      line = null;
      for (const branch of branchesOf(element)) visit(branch, style, null, regions, false);
    }
    for (const list of widget === "combobox" ? listsWithin(element) : []) visit(list, style, null, regions, false);
    if (column && pieces.length > before) pieces.at(-1).column = element;
    if (block) line = null;
  }

  walk(box, getComputedStyle(box), null, outerRegions);
  if (pieces.length < 2) return lines;
  return joinHeaderTables(joinSideBySide(lines.map((each) => mergeRuns(mendWords(corrected(each)), lookOf))));
}

function opensOnHover(piece) {
  if (!piece.lines && !piece.tables) piece.hover = true;
}

function boxOf(piece) {
  if (piece.column || !piece.node) return (piece.column || piece.element).getBoundingClientRect();
  const range = document.createRange();
  range.selectNode(piece.node);
  return range.getBoundingClientRect();
}

const joined = (first, next) => first.text + (next.space ? " " : "") + next.text;

// Text that is struck out, with other text after it, is an old value beside the new one.
const STRUCK = new Set(["S", "STRIKE", "DEL"]);
const isStruck = (piece) => piece.node && !piece.column && STRUCK.has(piece.element.tagName);
const isCorrection = (piece) => piece?.node && !piece.column && !isStruck(piece) && /^[\p{L}\d$€£]/u.test(piece.text);
const corrected = (line) => line.filter((piece, at) => !(isStruck(piece) && isCorrection(line[at + 1])));

// Puts together an amount that markup has split and a label with its colon, and drops an icon beside words.
function mendWords(line) {
  if (line.length === 1) return line;
  const isWords = (piece) => piece && !piece.icon && isPlain(piece) && LETTER.test(piece.text) && !/\d|:$/.test(piece.text);
  const isFigure = (piece) => isPlain(piece) && piece.text && !piece.column && !LETTER.test(piece.text);
  const kept = line.filter((piece, at) => {
    const words = [line[at - 1], line[at + 1]].find(isWords);
    return !(piece.icon && LETTER.test(piece.text) && words && words.element.contains(piece.element));
  });
  const mended = [];
  kept.forEach((piece, at) => {
    const last = mended.at(-1);
    if (last && isPlain(last) && isPlain(piece) && /\D$/.test(last.text) && /^:( |$)/.test(piece.text)) {
      last.text += ":";
      if (piece.text !== ":") mended.push({ ...piece, text: piece.text.slice(2), space: true });
    } else if (last && !piece.space && isFigure(last) && isFigure(piece) && boxOf(piece).left - boxOf(kept[at - 1]).right < 2) {
      last.text = joined(last, piece);
    } else mended.push(piece);
  });
  return mended;
}

// Formatting splits one sentence or value into several runs. A label stays apart from its value.
function mergeRuns(line, lookOf) {
  if (line.length === 1) return line;
  const [first] = line;
  const wrapsAll = line.every((piece) => piece.wrapper === first.wrapper);
  const isBare = (piece) => !piece.wrapper || (wrapsAll && piece.element === piece.wrapper);
  const isLabel = (piece) =>
    piece.text.endsWith(":") ||
    piece.element.matches("label") ||
    (!isBare(first) && !isBare(piece) && lookOf(piece.element) === lookOf(first.element));
  const isRun = (piece) => isPlain(piece) && piece.text && !piece.column && !piece.apart;
  const merged = [first];
  for (const piece of line.slice(1)) {
    const last = merged.at(-1);
    const together =
      isRun(last) && isRun(piece) && !last.text.endsWith(":") &&
      ((!wrapsAll && piece.wrapper && last.wrapper === piece.wrapper) ||
        ((isBare(last) || isBare(piece)) && !isLabel(last) && !isLabel(piece)));
    if (!together) merged.push(piece);
    else {
      const parts = last.merged || !piece.space ? null : [last.text, piece.text];
      merged[merged.length - 1] = { ...last, text: joined(last, piece), merged: true, parts };
    }
  }
  return merged;
}

const level = (one, other) =>
  one.top < Math.max(other.bottom - 2, other.top + 4) && other.top < Math.max(one.bottom - 2, one.top + 4);

function standsBefore(one, other) {
  if (one.tables || other.tables) return false;
  const [left, right] = [boxOf(one), boxOf(other)];
  return right.left >= left.right - 1 && right.left > left.left && level(left, right);
}

function continuesRow(last, next) {
  if (!last.column || !next.column || last.column.parentNode !== next.column.parentNode) return false;
  if (inRow(next.column)) return true;
  // An empty float has no height, so the next one takes its place.
  const [left, right] = [boxOf(last), boxOf(next)];
  return left.height === 0 && left.top === right.top && left.left === right.left;
}

// Floats, flex boxes and grids put blocks on one line, and not always in the order of the markup.
function joinSideBySide(lines) {
  const rows = [];
  for (const line of lines) {
    const row = rows.at(-1);
    const after = row && (continuesRow(row.at(-1), line[0]) || standsBefore(row.at(-1), line[0]));
    if (!after && !(row && standsBefore(line.at(-1), row[0]))) rows.push(line);
    else if (after || getComputedStyle(line[0].element).direction === "rtl") {
      line[0].space = true;
      row.push(...line);
    } else {
      row[0].space = true;
      row.unshift(...line);
    }
  }
  return rows;
}

// A list that scrolls under a fixed header is two tables in the markup.
function joinHeaderTables(lines) {
  const isHeader = (row) => [...row.cells].every((cell) => cell.matches("th,:has(b,strong)") || !cell.textContent.trim());
  return lines.filter((line, at) => {
    const [above, body] = [lines[at - 1], line].map((each) => each?.length === 1 && !each[0].drawn && each[0].tables?.[0]);
    const [header, first] = [above && above.rows.length === 1 && above.rows[0], body && body.rows[0]];
    const continues = header && first && header.cells.length > 1 && header.cells.length === first.cells.length &&
      header.textContent.trim() && isHeader(header) && !isHeader(first);
    if (continues) lines[at - 1][0].tables.push(body);
    return !continues;
  });
}
