// Lays a document out as nodes. Each stands at a row and column of its parent: cells in their table,
// and everything else in the lines of a cell or of the document. What is a label for what is not decided here.

const MOST_NODES = 200000;
const FEW_NODES = 1000; // past this many, cells that are styled alike are taken to show alike
const LABEL_AND_VALUE = /^([^:\d]{1,40}:)(?:[ :]* |(?=[$€£(\d]))([^ :].*)$/;
const HEAD_ROWS = 2; // how far down a header that is not marked as one may stand
const LIVE = "[role=alert],[role=status],[role=alertdialog],[aria-live=assertive],output";
// Programmers name their styles in English, whatever the page says. This can only make a run more careful.
const STYLED_AS_AN_ALARM = "[class*=error i],[class*=warning i],[class*=danger i]";
const STRONG_TAGS = new Set(["TH", "DT", "LABEL", "LEGEND", "CAPTION"]);

class TooLarge extends Error {}

const isStruckOut = (element) => getComputedStyle(element).textDecorationLine.includes("line-through");

function isRed(colour) {
  const [red, green, blue, opacity = 1] = colour.startsWith("rgb") ? colour.match(/[\d.]+/g).map(Number) : [];
  return red >= 80 && red > 2 * Math.max(green, blue) && opacity > 0.5;
}

function alarmOf(element, text) {
  if (!LETTER.test(text)) return 0;
  const style = getComputedStyle(element);
  const marked = element.closest("[role=alert]") || [element, element.parentElement].some((each) => each?.matches(STYLED_AS_AN_ALARM));
  return marked || isRed(style.color) || isRed(style.backgroundColor) ? FLAG.alarming : 0;
}

function shownRows(table) {
  const shown = (element) => !isHidden(element, getComputedStyle(element));
  const groups = new Set([...table.children].filter(shown));
  const plain = new native.Map(); // a row's attributes -> how many such rows have been shown, if all were
  return [...table.rows].filter((row) => {
    if (groups.has(row) || !groups.has(row.parentNode)) return groups.has(row);
    const key = `${row.id}.${row.className}.${row.getAttribute("style")}`;
    const times = plain.get(key) || 0;
    if (times > SAMPLE) return row.checkVisibility(VISIBLE);
    const visible = shown(row);
    plain.set(key, visible ? times + 1 : -Infinity);
    return visible;
  });
}

function layOut() {
  const nodes = [];
  const elements = [];
  const forms = [];
  const looks = new native.Map();
  unsigned.clear();
  // Counting is far quicker than laying out, and a table's cells are nodes unless they are hidden.
  const cells = document.getElementsByTagName("td");
  if (cells.length > MOST_NODES && [...cells].filter((cell) => cell.checkVisibility()).length > MOST_NODES) {
    throw new TooLarge();
  }

  // Elements that are styled alike share a number, so that labels can be told from values.
  function lookOf(element, outer = "") {
    const key = `${outer}${element.tagName}.${element.getAttribute("class") || ""}.${element.getAttribute("style") || ""}`;
    let look = looks.get(key);
    if (!look) {
      const strong = STRONG_TAGS.has(element.tagName) || getComputedStyle(element).fontWeight >= 600;
      const struck = [element, ...(element.tagName === "TD" ? [element.parentElement] : [])].some(isStruckOut);
      looks.set(key, (look = { id: looks.size + 1, flags: (strong ? FLAG.strong : 0) | (struck ? FLAG.struck : 0) }));
    }
    return look;
  }

  function add(element, role, name, value, flags, parent, row, col, look, extra) {
    if (nodes.length >= MOST_NODES) throw new TooLarge();
    elements.push(element);
    return nodes.push([role, name, value, flags, parent, row, col, 1, 1, look, extra]) - 1;
  }

  function addParts(element, text, parts, parent) {
    const pair = (text.includes(":") && LABEL_AND_VALUE.exec(text)?.slice(1)) || parts;
    if (pair) pair.forEach((part, col) => add(element, "text", part, "", FLAG.part, parent, 0, col, 0, 0));
  }

  function addControl(element, role, flags, parent, row, col, regions) {
    const control = ((role === "textbox" || role === "combobox") && drawnRole(element) ? describeDrawn : describeControl)(element, role, forms);
    if (regions.length > 0) control.extra.regions = regions;
    return add(element, role, control.name, control.value, control.flags | flags, parent, row, col, lookOf(element).id, control.extra);
  }

  function addPiece(piece, parent, row, col) {
    const { element, regions } = piece;
    if (piece.drawn) return addDrawnGrid(piece, parent, row, col);
    if (piece.tables) return addTable(piece.tables, parent, row, col, regions);
    if (piece.lines) {
      const look = lookOf(element);
      const index = add(element, "cell", "", "", look.flags, parent, row, col, look.id, 0);
      nodes[index][1] = addLines(piece.lines, index);
      return index;
    }
    if (piece.role || (piece.hover && !piece.heading)) {
      const flags = (piece.declared ? 0 : FLAG.guessedRole) | (piece.hover ? FLAG.opensOnHover : 0);
      const index = addControl(element, piece.role || "button", flags, parent, row, col, regions);
      if (!piece.role) nodes[index][1] = piece.text;
      return index;
    }
    const look = lookOf(element, piece.column && piece.column !== element ? lookOf(piece.column).id : "");
    const extra = regions.length > 0 ? { regions } : {};
    if (piece.heading) extra.level = Number(element.tagName[1]) || Number(element.getAttribute("aria-level")) || 7;
    if (element.closest(LIVE)) extra.live = true;
    const role = piece.heading ? "heading" : "text";
    extra.takes = gesturesOf(element);
    const index = add(element, role, piece.text, "", look.flags | alarmOf(element, piece.text), parent, row, col, look.id, Object.values(extra).some(Boolean) ? extra : 0);
    if (piece.heading && element.querySelector(CONTROLS)) addLines(linesOf(element, regions, lookOf), index);
    else addParts(element, piece.text, piece.parts, index);
    return index;
  }

  // Returns the text of what was added, without the contents of fields and tables.
  function addLines(lines, parent) {
    let text = "";
    lines.forEach((line, row) => {
      line.forEach((piece, col) => {
        const node = nodes[addPiece(piece, parent, row, col)];
        const [role, name] = node;
        if (piece.partner && piece.partner === (line[col + 1] || lines[row + 1]?.[0])) node[3] |= FLAG.paired;
        const worded = ["text", "heading", "link", "cell"].includes(role) || (role === "button" && !piece.declared);
        if (worded) text += (piece.space || col === 0 ? " " : "") + name;
      });
    });
    return squeeze(text);
  }

  // Whether a cell's text is all there is to it, which spares a long table a look at each cell's style.
  function isOrdinary(cell, look) {
    if (look.ordinary && nodes.length > FEW_NODES) return true;
    const style = getComputedStyle(cell);
    const signed = /\d/.test(cell.textContent) && drawnSigns(cell).some(Boolean);
    const ordinary = !signed && !hidesText(cell, style) && !isHidden(cell, style);
    look.ordinary = ordinary && look.ordinary !== false;
    return ordinary;
  }

  function addCell(cell, table, row, col, look, ordinary, rowClickable) {
    const flags = look.flags | (cell.tagName === "TH" ? FLAG.header : 0) | (cell.parentNode.parentNode.tagName === "TFOOT" ? FLAG.footer : 0);
    const index = add(cell, "cell", "", "", flags, table, row, col, look.id, 0);
    const node = nodes[index];
    const isAlone = !cell.nextElementSibling && !cell.previousElementSibling;
    if (ordinary && !cell.firstElementChild) {
      node[1] = inFull(squeeze(cell.textContent), cell);
      if (isAlone) node[3] |= alarmOf(cell, node[1]);
      addParts(cell, node[1], null, index);
    } else {
      const lines = linesOf(cell, cell.hasAttribute("data-ui") ? regionsOf(cell, []) : [], lookOf);
      const only = lines.length === 1 && lines[0].length === 1 && isPlain(lines[0][0]) && lines[0][0];
      if (only && only.regions.length === 0) {
        const inner = only.element === cell ? look : lookOf(only.element, look.id);
        node[1] = only.text;
        node[3] |= inner.flags | (isAlone ? alarmOf(only.element, only.text) : 0);
        node[9] = inner.id;
        addParts(cell, only.text, only.parts, index);
      } else node[1] = addLines(lines, index);
      const mayHead = (cell.tagName === "TH" || row < HEAD_ROWS) && !cell.querySelector("table,input,select,textarea");
      const words = mayHead && cell.querySelector(`img,svg,${CONTROLS}`) ? squeeze(wordsOf(cell)) : "";
      if (words && words !== node[1]) node[10] = { words };
    }
    if ((rowClickable || isClickable(cell)) && node[1] && !cell.querySelector(CONTROLS)) {
      // What fills the cell may have been taken for a button already, and a second would make both ambiguous.
      const inner = nodes.slice(index + 1).find(([role, name]) => role === "button" && name === node[1]);
      if (inner) inner[10].takes ||= gesturesOf(cell);
      else addControl(cell, "button", FLAG.guessedRole, index, 0, 0, []);
    }
    return node;
  }

  function addDrawnGrid({ element, drawn, regions }, parent, atRow, atCol) {
    const index = add(element, "table", "", "", 0, parent, atRow, atCol, 0, regions.length > 0 ? { regions } : 0);
    const delegated = gesturesOf(element, 1);
    drawn.forEach((cells, row) => {
      for (const { cell, col, span, heads } of cells) {
        const look = { ...lookOf(element, `${heads}`), flags: heads ? FLAG.header | FLAG.strong : 0 };
        const node = addCell(cell, index, row, col, look, false, false);
        const takes = !heads && (gesturesOf(cell) || delegated);
        node[8] = span;
        if (takes) node[10] = { ...node[10], takes };
      }
    });
    return index;
  }

  function addTable(tables, parent, atRow, atCol, regions) {
    const [table] = tables;
    const caption = table.caption ? squeeze(visibleText(table.caption)) : "";
    const named = caption ? [caption, ...regions] : regions;
    const index = add(table, "table", caption, "", 0, parent, atRow, atCol, 0, named.length > 0 ? { regions: named } : 0);
    const takenUntil = []; // per column, the first row that no rowspan covers
    let row = 0;
    for (const line of tables.flatMap(shownRows)) {
      const rowLook = `${line.parentNode.tagName === "THEAD"}${line.className}${line.bgColor}${line.getAttribute("style")}>`;
      const rowClickable = isClickable(line);
      const rowTakes = gesturesOf(line);
      let col = 0;
      let bareLook;
      for (let cell = line.firstElementChild; cell; cell = cell.nextElementSibling) {
        const bare = cell.tagName === "TD" && !cell.hasAttributes();
        if (!bare && cell.colSpan === undefined) continue;
        const look = bare ? (bareLook ||= lookOf(cell, rowLook)) : lookOf(cell, rowLook);
        const ordinary = cell.checkVisibility(VISIBLE) && isOrdinary(cell, look);
        const style = ordinary ? null : getComputedStyle(cell);
        const hidden = !ordinary && isHidden(cell, style);
        if (hidden && (style.display === "none" || style.position === "absolute")) continue;
        while (takenUntil[col] > row) col += 1;
        // A cell that is invisible but keeps its room is a blank.
        const node = hidden
          ? nodes[add(cell, "cell", "", "", 0, index, row, col, 0, 0)]
          : addCell(cell, index, row, col, look, ordinary, rowClickable);
        const takes = (!bare || listeners.has(cell)) && listensForGestures(cell) ? gesturesOf(cell) : rowTakes;
        if (takes) node[10] = { ...node[10], takes };
        node[7] = bare ? 1 : Math.min(cell.rowSpan || 1, 1000);
        node[8] = bare ? 1 : cell.colSpan;
        if (node[7] > 1) for (let taken = 0; taken < node[8]; taken += 1) takenUntil[col + taken] = row + node[7];
        col += node[8];
      }
      row += 1;
    }
    return index;
  }

  // The body of an editor's frame is a field of the document around it, if that can reach it.
  if (document.body?.isContentEditable) {
    if (!window.frameElement) addControl(document.body, "textbox", 0, -1, 0, 0, []);
  } else if (document.body && document.body.tagName !== "FRAMESET") addLines(linesOf(document.body, [], lookOf), -1);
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
