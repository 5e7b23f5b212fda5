// An editable grid for an input that is a table. Like any field it has a `value`: its rows as JSON.

import { button, h } from "./dom.js";
import { label } from "./words.js";

// `controlFor(column, text)` makes one cell's field.
export function rowGrid(name, spec, given, controlFor) {
  const columns = Object.entries(spec.columns);
  const body = h("tbody");
  const add = button("Add a row", () => addRow({}).querySelector("input,select").focus());
  const controlsOf = (row) => [...row.querySelectorAll("input,select")];

  function addRow(cells) {
    const remove = button("Remove", () => (row.remove(), renumber(), add.focus()), "quiet");
    const controls = columns.map(([key, column]) => controlFor({ ...column, sensitive: column.sensitive || spec.sensitive }, cells[key] ?? ""));
    const row = h("tr", h("th", { scope: "row" }), controls.map((control) => h("td", control)), h("td", remove));
    body.append(row);
    renumber();
    return row;
  }

  function renumber() {
    [...body.rows].forEach((row, at) => {
      row.cells[0].textContent = at + 1;
      controlsOf(row).forEach((control, n) => control.setAttribute("aria-label", `${label(columns[n][0])}, row ${at + 1}`));
      row.querySelector("button").setAttribute("aria-label", `Remove row ${at + 1}`);
    });
    add.disabled = body.rows.length >= spec.max_rows;
  }

  function rows() {
    const cellsOf = (row) => controlsOf(row).map((control, n) => [columns[n][0], control.value]).filter(([, text]) => text);
    return [...body.rows].map(cellsOf).filter((cells) => cells.length).map(Object.fromEntries);
  }

  (given ? JSON.parse(given) : [{}]).forEach(addRow);
  const headers = columns.map(([key, column]) => label(key) + (column.optional ? " (optional)" : ""));
  const head = h("thead", h("tr", h("td"), headers.map((text) => h("th", { scope: "col" }, text)), h("td")));
  const grid = h(".rows", { role: "group", "aria-label": label(name) }, h(".scroll", h("table", head, body)), h(".actions", add));
  const untouched = JSON.stringify(rows());
  return Object.defineProperty(grid, "value", { get: () => (JSON.stringify(rows()) === untouched ? given : JSON.stringify(rows())) });
}
