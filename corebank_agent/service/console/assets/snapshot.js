// Draws a stored snapshot: the text and controls that the engine saw, in their rows and columns.

import { empty, h } from "./dom.js";

const [ROLE, NAME, VALUE, FLAGS, PARENT, ROW, , ROWSPAN, COLSPAN] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
const [IS_CHECKED, IS_STRONG, IS_PART] = [2, 4, 1024];
const MOST_DRAWN = 3000;

// `target` is a node's id, such as "1.42".
export function snapshotView(snapshot, target) {
  const frames = snapshot.frames.map((frame, index) => frame.nodes?.length > 0 && frameView(frame, index, target));
  return frames.some(Boolean) ? h(".frames", frames) : empty("The screen was blank.");
}

function frameView(frame, frameIndex, target) {
  const children = new Map();
  frame.nodes.slice(0, MOST_DRAWN).forEach((node, index) => {
    if (node[FLAGS] & IS_PART) return;
    if (!children.has(node[PARENT])) children.set(node[PARENT], []);
    children.get(node[PARENT]).push(index);
  });

  function rowsOf(parent) {
    const rows = [];
    for (const index of children.get(parent) || []) (rows[frame.nodes[index][ROW]] ||= []).push(nodeView(index));
    return rows.filter(Boolean);
  }

  const lines = (parent) => rowsOf(parent).map((row) => h(".line", row));

  function nodeView(index) {
    const node = frame.nodes[index];
    const view = bare(node, index);
    view.classList.toggle("strong", Boolean(node[FLAGS] & IS_STRONG));
    view.classList.toggle("target", target === `${frameIndex}.${index}`);
    return view;
  }

  function bare(node, index) {
    switch (node[ROLE]) {
      case "table":
        return h("table", { role: "presentation" }, rowsOf(index).map((row) => h("tr", row)));
      case "cell":
        return h("td", { rowspan: node[ROWSPAN], colspan: node[COLSPAN] }, children.has(index) ? lines(index) : node[NAME]);
      case "checkbox":
      case "radio":
        return h("span", node[FLAGS] & IS_CHECKED ? "☑" : "☐");
      case "textbox":
      case "combobox":
      case "file":
        return h("span.as-field", node[VALUE] || "\u00a0");
      default:
        return h(`span.as-${["link", "button", "heading"].includes(node[ROLE]) ? node[ROLE] : "text"}`, node[NAME]);
    }
  }

  const cut = frame.nodes.length > MOST_DRAWN && empty(`The first ${MOST_DRAWN} of ${frame.nodes.length} nodes are drawn.`);
  return h(".frame", h(".frame-name", frame.name, frame.title && ` · ${frame.title}`), lines(-1), cut);
}
