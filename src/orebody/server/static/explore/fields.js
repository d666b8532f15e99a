// The measures and levels to pick from, by dragging or by a click.

import { button, h, menu, spoken } from "../dom.js";
import { askForBins, askForFilter, askForFormula, askForGroup } from "./dialogs.js";

export const AS_LEVEL = "application/x-orebody-level";
export const AS_MEASURE = "application/x-orebody-measure";

export const dragged = (kind, name) => ({ draggable: true, ondragstart: (event) => event.dataTransfer.setData(kind, name) });

let search = "";
let isOpen = innerWidth > 820;
let scrolled = 0;

export function levelActions(state, name) {
  const type = state.levels.find((each) => each.name === name)?.type;
  const isNumber = type === "integer" || type === "number";
  const to = (shelf) => !state.all(shelf).includes(name) && [`Put in ${shelf}`, () => state.place(shelf, name)];
  return [
    to("rows"),
    to("columns"),
    ["Filter…", () => askForFilter(state, name)],
    type === "text" && !/\.(group|bin)$/.test(name) && ["Group members…", () => askForGroup(state, name)],
    isNumber && ["Cut into ranges…", () => askForBins(state, name)],
    "As a measure",
    isNumber && ["Sum", () => state.place("measures", `sum:${name}`)],
    isNumber && ["Average", () => state.place("measures", `mean:${name}`)],
    ["How many different", () => state.place("measures", `distinct:${name}`)],
  ];
}

export function fieldList(state) {
  const entry = (name, kind, isUsed, action) =>
    button(name, action, `item.${isUsed ? "used" : ""}`, { ...dragged(kind, name), title: name, "data-keeps-focus": `${kind} ${name}` });
  const measure = (name) => {
    const isUsed = state.all("measures").includes(name);
    return entry(name, AS_MEASURE, isUsed, () => (isUsed ? state.take("measures", name) : state.place("measures", name)));
  };
  const level = ({ name }) =>
    entry(name, AS_LEVEL, [...state.all("rows"), ...state.all("columns")].includes(name), (anchor) => menu(anchor, levelActions(state, name)));
  const group = (title, items) => h(".group", {}, h("p.topic", {}, title), items);
  const list = h(
    ".items",
    { onscroll: () => (scrolled = list.scrollTop) },
    group("Measures", [state.measures.map(measure), button("+ Formula", () => askForFormula(state), "item.add")]),
    [...Map.groupBy(state.levels, (each) => each.group)].map(([title, own]) => group(spoken(title), own.map(level))),
  );
  const narrow = () => {
    for (const item of list.querySelectorAll(".item")) item.hidden = !item.textContent.toLowerCase().includes(search.toLowerCase());
  };
  const find = h("input", { type: "search", placeholder: "Find", "aria-label": "Find a level or measure", value: search, oninput: () => narrow((search = find.value)) });
  narrow();
  requestAnimationFrame(() => (list.scrollTop = scrolled));
  return h("details.picker", { open: isOpen, ontoggle: ({ target }) => (isOpen = target.open) }, h("summary", {}, "Levels and measures"), h(".stack.tight", {}, find, list));
}
