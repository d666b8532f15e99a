// The grid of cells. Only the rows in view are in the page, and arrow keys move about in it.

import { fill, h } from "../dom.js";

const ROW = 32; // pixels, as in explore.css
const SPARE = 10; // rows beyond each edge
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], PageUp: [-15, 0], PageDown: [15, 0] };

// Where the user was, so that opening a member does not lose the place.
let last = {};

function header({ levels, measures, columns }) {
  const depth = Math.max(0, ...columns.map(({ path }) => path.length));
  const named = (column, level) => column.path[level] ?? (level === column.path.length ? "Total" : "");
  const lines = Array.from({ length: depth }, (_, level) => {
    const cells = [];
    columns.forEach((column, at) => {
      const isSame = at > 0 && column.path.length > level && column.path.slice(0, level + 1).every((name, up) => name === columns[at - 1].path[up]);
      if (isSame) cells.at(-1).colSpan += measures.length;
      else cells.push(h("th", { scope: "col", colSpan: measures.length }, named(column, level)));
    });
    for (const cell of cells) cell.className = cell.colSpan > 1 ? "spans" : "number";
    return cells;
  });
  if (measures.length > 1 || !depth) lines.push(columns.flatMap(() => measures.map((title) => h("th.number", { scope: "col" }, title))));
  const corner = h("th.label", { rowSpan: lines.length, scope: "col" }, depth > 0 && measures.length === 1 && h("p.soft", {}, measures[0]), levels.join(" › "));
  return h("thead", {}, lines.map((cells, at) => h("tr", {}, !at && corner, cells)));
}

/** Widths come from all the rows, so that columns hold still while some scroll by. */
function widths({ rows, measures, columns, levels }) {
  const longest = (texts) => texts.reduce((most, text) => Math.max(most, text), 0);
  const label = longest([levels.join(" › ").length, ...rows.map(({ path }) => 2 * path.length + (path.at(-1)?.length ?? 5))]);
  const own = rows[0].cells.map((_, at) => {
    const heading = measures.length > 1 || columns[0].path.length === 0 ? measures[at % measures.length] : (columns[at].path.at(-1) ?? "Total");
    return longest([Math.min(heading.length, 14), 4, ...rows.map(({ cells }) => cells[at].length)]);
  });
  return [Math.min(Math.max(label, 12) + 5, innerWidth > 820 ? 44 : 20), ...own.map((length) => length + 4)];
}

export function grid(data, { key, open, toggle }) {
  const { rows, columns, measures } = data;
  const place = (last = last.key === key ? last : { key, top: 0, left: 0, row: 0, column: 0, hasFocus: false });
  place.row = Math.min(place.row, rows.length - 1);
  const body = h("tbody");
  const sizes = widths(data);
  const table = h("table", { role: "treegrid", "aria-label": "Cells", "aria-rowcount": rows.length }, h("colgroup", {}, sizes.map((size) => h("col", { style: `width: ${size}ch` }))), header(data), body);
  table.style.width = `${sizes.reduce((sum, size) => sum + size)}ch`;
  const frame = h(".grid", {}, table);
  const lines = new Map();

  function line(at) {
    const { path, open: isOpen, cells } = rows[at];
    const mark = h("span.mark", { "aria-hidden": "true" }, isOpen === null ? "" : isOpen ? "▾" : "▸");
    const name = path.at(-1) ?? "Total";
    const label = h("th.label", { scope: "row", tabIndex: -1, title: name, style: `padding-left: ${4 + 18 * Math.max(0, path.length - 1)}px` }, mark, name);
    const cell = (text, across) => h(`td.number.${text.startsWith("-") ? "negative" : ""}.${columns[Math.floor(across / measures.length)].total ? "sum" : ""}`, { tabIndex: -1 }, text);
    return h(`tr.${!path.length ? "total" : isOpen ? "parent" : ""}`, { "data-row": at, "aria-rowindex": at + 1, "aria-level": path.length || 1, "aria-expanded": isOpen === null ? null : String(isOpen) }, label, cells.map(cell));
  }

  const [above, below] = [h("tr", { "aria-hidden": "true" }), h("tr", { "aria-hidden": "true" })];
  fill(body, above, below);

  function draw(top = frame.scrollTop) {
    const start = Math.max(0, Math.floor(top / ROW) - SPARE);
    const stop = Math.min(rows.length, Math.ceil((top + innerHeight) / ROW) + SPARE);
    for (const [at, element] of lines) if (at < start || at >= stop) (element.remove(), lines.delete(at));
    for (let at = stop - 1, next = below; at >= start; next = lines.get(at--)) {
      if (!lines.has(at)) next.before(lines.set(at, line(at)).get(at));
    }
    above.style.height = `${start * ROW}px`;
    below.style.height = `${(rows.length - stop) * ROW}px`;
    const entry = lines.get(place.row)?.cells[place.column] ?? lines.get(start).cells[0];
    for (const each of body.querySelectorAll('[tabindex="0"]')) each.tabIndex = -1;
    entry.tabIndex = 0;
  }

  function act(at, column) {
    const row = rows[at];
    Object.assign(place, { row: at, column, hasFocus: true });
    if (!column && row.open !== null) toggle(row.path);
    else open({ row: row.members, column: column ? columns[Math.floor((column - 1) / measures.length)].members : "{}" });
  }

  const located = (event) => {
    const cell = event.target.closest("td, th");
    return cell && [Number(cell.parentElement.dataset.row), cell.cellIndex];
  };
  body.addEventListener("click", (event) => located(event) && act(...located(event)));
  body.addEventListener("keydown", (event) => {
    const [at, column] = located(event);
    const move = MOVES[event.key];
    if (!move && event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    if (!move) return act(at, column);
    place.row = Math.max(0, Math.min(rows.length - 1, at + move[0]));
    place.column = Math.max(0, Math.min(sizes.length - 1, column + move[1]));
    if (!lines.has(place.row)) draw((frame.scrollTop = place.row * ROW));
    lines.get(place.row).cells[place.column].focus();
    draw();
  });
  frame.addEventListener("scroll", () => {
    Object.assign(place, { top: frame.scrollTop, left: frame.scrollLeft });
    draw();
  });
  draw(place.top);
  requestAnimationFrame(() => {
    frame.scrollTo(place.left, place.top);
    if (place.hasFocus) lines.get(place.row)?.cells[place.column]?.focus({ preventScroll: true });
    place.hasFocus = false;
  });
  return frame;
}
