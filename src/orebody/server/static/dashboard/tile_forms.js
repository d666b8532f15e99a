// The form of a tile, new or old.

import { get, patch, post } from "../api.js";
import { ask, button, field, h, lines, select } from "../dom.js";
import { refresh } from "../routes.js";

const PERSPECTIVES = ["Financial", "Customers", "Operations", "Growth"];
const COMPARED = [["", "A year before, or else the period before"], ["year", "A year before"], ["previous", "The period before"], ["none", "Nothing"]];

const listed = (value) => [value ?? []].flat().join("\n");
const typed = (text) => (text.trim() && Number.isFinite(Number(text)) ? Number(text) : text.trim());

/** Each part of a form is its fields, and a function that reads them as settings. */
export async function askForTile(viewing, tile, place) {
  const { cube, version } = viewing.view;
  const { measures } = (await get("/cubes")).find(({ name }) => name === (tile.cube ?? cube)) ?? { measures: [] };
  const own = { kpi: [kpi, thresholds], scorecard: [scorecard], text: [text], analysis: [] }[tile.type] ?? [thresholds];
  const parts = [titled, ...own, looks].map((part) => part(tile, measures));
  const choices = h("datalist", { id: "measures" }, measures.map((value) => h("option", { value })));
  const box = ask(place === undefined ? "A new tile" : "Edit the tile", [parts.map(([fields]) => fields), choices], "Save", async () => {
    const settings = Object.assign({ type: tile.type }, ...parts.map(([, read]) => read()));
    await (place === undefined ? post(`${viewing.base}/tiles`, { settings }) : patch(`${viewing.base}/tiles/${place}`, { settings, version }));
    refresh();
  });
  box.classList.toggle("drilling", tile.type === "scorecard");
}

function titled(tile) {
  const title = h("input", { value: tile.title ?? "" });
  return [field("Title", title), () => ({ title: title.value })];
}

function looks(tile) {
  const note = h("textarea", { rows: 2, value: tile.note ?? "" });
  const [width, height] = [["width", 12], ["height", 16]].map(([name, max]) => h("input", { type: "number", min: 1, max, value: tile[name] ?? "" }));
  const fields = [field("Note", note, "It is shown under the tile."), h(".pair", {}, field("Width, of 12", width), field("Height", height))];
  return [fields, () => ({ note: note.value, width: typed(width.value), height: typed(height.value) })];
}

function text(tile) {
  const input = h("textarea", { rows: 5, required: true, value: tile.text ?? "" });
  return [field("Text", input), () => ({ text: input.value })];
}

function kpiInputs(own, measures) {
  const named = (label, props) => h("input", { list: "measures", "aria-label": label, ...props });
  const inputs = {
    measure: named("Measure", { required: true, value: own.measure ?? "", placeholder: measures[0] }),
    target: named("Target", { value: own.target ?? "" }),
    better: select([["", "Higher"], ["lower", "Lower"]], own.better, { "aria-label": "Better is" }),
  };
  return [inputs, () => ({ measure: inputs.measure.value.trim(), target: typed(inputs.target.value), better: inputs.better.value })];
}

function kpi(tile, measures) {
  const [inputs, read] = kpiInputs(tile, measures);
  const compare = select(COMPARED, tile.compare);
  const fields = [
    h(".pair", {}, field("Measure", inputs.measure), field("Better is", inputs.better)),
    field("Target", inputs.target, "A measure, or a number such as 250000 or 35%."),
    field("Compare with", compare),
  ];
  return [fields, () => ({ ...read(), compare: compare.value })];
}

function thresholds(tile) {
  const inputs = Object.entries({ bad: "Red when", warn: "Amber when", good: "Green when" })
    .map(([name, label]) => [name, label, h("textarea", { rows: 1, value: listed(tile[name]), placeholder: name === "bad" ? "margin<20%" : "" })]);
  const fields = h("details", { open: tile.type !== "kpi" }, h("summary", {}, "Thresholds"), h(".stack.tight", {}, inputs.map(([, label, input]) => field(label, input))));
  return [fields, () => Object.fromEntries(inputs.map(([name, , input]) => [name, lines(input)]))];
}

function scorecard(tile, measures) {
  const body = h("tbody");
  const readers = new Map();

  function add(perspective, own) {
    const [inputs, read] = kpiInputs(own, measures);
    const name = h("input", { required: true, value: perspective, "aria-label": "Perspective" });
    const row = h("tr", {}, [name, ...Object.values(inputs), button("×", () => row.remove(), "quiet", { "aria-label": "Remove the line" })].map((each) => h("td", {}, each)));
    readers.set(row, () => [name.value, Object.fromEntries(Object.entries({ ...own, ...read() }).filter(([, value]) => value !== ""))]);
    body.append(row);
  }

  const first = PERSPECTIVES.slice(0, measures.length).map((name, place) => [name, [{ measure: measures[place] }]]);
  for (const [name, kpis] of tile.perspectives ? Object.entries(tile.perspectives) : first) for (const own of kpis) add(name, own);
  const head = h("tr", {}, ["Perspective", "Measure", "Target", "Better is", ""].map((name) => h("th", { scope: "col" }, name)));
  const more = button("Add a line", () => add(body.lastChild?.querySelector("input").value ?? PERSPECTIVES[0], {}));
  const read = () => {
    const groups = Map.groupBy([...body.children].map((row) => readers.get(row)()), ([name]) => name);
    return { perspectives: Object.fromEntries([...groups].map(([name, own]) => [name, own.map(([, each]) => each)])) };
  };
  return [[h(".scroll", {}, h("table.full.inputs", {}, h("thead", {}, head), body)), h(".row", {}, more)], read];
}
