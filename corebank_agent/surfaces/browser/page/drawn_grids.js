// A grid that is drawn with boxes and says so in its roles. Its markup is in any order and may leave cells
// out, so each cell's row and column come from where it is.

const DRAWN_GRIDS = ":is([role=grid],[role=treegrid]):not(table)";
const DRAWN_CELLS = "[role=gridcell],[role=cell],[role=rowheader],[role=columnheader]";
const SAME_EDGE = 4; // pixels

// Returns the rows, each a list of { cell, col, span, heads }, and the elements that they account for.
function drawnGrid(grid) {
  const shown = (element) => element.checkVisibility(VISIBLE) && element.getBoundingClientRect().width > 1;
  const own = (selector) => [...grid.querySelectorAll(selector)].filter((each) => each.closest(DRAWN_GRIDS) === grid && shown(each));
  const cells = own(DRAWN_CELLS).filter((cell) => !cell.querySelector(DRAWN_CELLS));
  if (cells.some((cell) => cell.matches("td,th,a,button"))) return null;
  const rowsAlone = own("[role=row]").filter((row) => !row.querySelector(DRAWN_CELLS) && row.textContent.trim());
  const placed = [...cells, ...rowsAlone].map((cell) => {
    const { left, right, top } = cell.getBoundingClientRect();
    return { cell, left, right, top, heads: cell.getAttribute("role") === "columnheader" };
  });
  const byLeft = (one, other) => one.left - other.left;
  const covers = (each, header) => each.left < header.left + SAME_EDGE && each.right > header.left + SAME_EDGE;
  const body = placed.filter((each) => !each.heads);
  // A column whose cells are not drawn until it is scrolled to is left out, so that it cannot pass for blank.
  const isDrawn = (header) => body.length === 0 || body.some((each) => covers(each, header) && !rowsAlone.includes(each.cell));
  const headers = placed.filter((each) => each.heads && isDrawn(each)).sort(byLeft);
  const overlap = headers.some((each, at) => at > 0 && each.left < headers[at - 1].right - SAME_EDGE);
  const stray = body.some((each) => each.cell.textContent.trim() && !headers.some((header) => covers(each, header)));
  if (headers.length === 0 || overlap || stray) return null;
  const rows = [headers];
  for (const each of body.sort((one, other) => one.top - other.top)) {
    if (rows.length === 1 || each.top - rows.at(-1)[0].top > SAME_EDGE) rows.push([]);
    rows.at(-1).push(each);
  }
  for (const each of rows.flat()) {
    each.col = headers.findIndex((header) => covers(each, header));
    each.span = headers.filter((header) => covers(each, header)).length;
  }
  const lines = rows.map((row) => row.filter((each) => each.span > 0).sort(byLeft));
  if (lines.some((row) => row.some((each, at) => at > 0 && each.col < row[at - 1].col + row[at - 1].span))) return null;
  const parts = placed.map(({ cell }) => {
    const row = cell.closest("[role=row]");
    return row && grid.contains(row) ? row : cell;
  });
  return { rows: lines, parts };
}
