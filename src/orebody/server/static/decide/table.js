// A payoff table that is edited in place. Its last row holds the probabilities.

import { button, fill, h } from "../dom.js";

export function tableEditor(rows, changed) {
  const element = h(".stack.tight");
  const reshape = (edit) => () => {
    edit();
    draw();
    changed();
  };

  function cell(row, column) {
    const what = !row ? (column ? `Name of state ${column}` : "Name of the decision") : column ? `${rows[row][0]} under ${rows[0][column]}` : `Name of option ${row}`;
    if (row === rows.length - 1 && !column) return h("th", { scope: "row" }, "Probability");
    const oninput = (event) => {
      rows[row][column] = event.target.value;
      changed();
    };
    return h("td", {}, h(`input.${row && column ? "number" : "name"}`, { value: rows[row][column], "aria-label": what, oninput }));
  }

  function draw() {
    const drop = (name, edit, isSpare) => h("td.number", {}, Boolean(isSpare) && button("×", reshape(edit), "quiet", { "aria-label": `Remove ${name}` }));
    const lines = rows.map((own, row) => h("tr", {}, own.map((_, column) => cell(row, column)), drop(own[0], () => rows.splice(row, 1), row && row < rows.length - 1 && rows.length > 4)));
    const last = h("tr", {}, rows[0].map((name, column) => drop(name, () => rows.forEach((own) => own.splice(column, 1)), column && rows[0].length > 2)));
    const addOption = () => rows.splice(-1, 0, rows[0].map((_, column) => (column ? "0" : `Option ${rows.length - 1}`)));
    const addState = () => rows.forEach((own, row) => own.push(!row ? `State ${own.length}` : row < rows.length - 1 || own.slice(1).some(Boolean) ? "0" : ""));
    fill(element, h(".scroll", {}, h("table.payoffs", {}, h("tbody", {}, lines, last))), h(".row", {}, button("Add an option", reshape(addOption)), button("Add a state", reshape(addState))));
  }

  draw();
  return element;
}
