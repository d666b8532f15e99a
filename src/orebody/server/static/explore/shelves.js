// What is laid out: measures, rows, columns and filters.

import { capitalized, chip, droppable, h, menu } from "../dom.js";
import { askForFilter } from "./dialogs.js";
import { AS_LEVEL, AS_MEASURE, dragged, levelActions } from "./fields.js";
import { filterText } from "./state.js";

function measureActions(state, name) {
  const sorting = (label, ascending, top) => state.get("rows") && [label, () => state.change({ sort: name, ascending, top, toggled: null })];
  return [
    sorting("Sort, largest first", null, null),
    sorting("Sort, smallest first", true, null),
    sorting("Top 10, and Others", null, 10),
    state.get("sort") && ["Do not sort", () => state.change({ sort: null, ascending: null, top: null })],
    "Add a comparison",
    ...state.cube.comparisons.map(({ prefix, title }) => [capitalized(title.replace("{}", () => name)), () => state.place("measures", `${prefix}:${name}`)]),
  ];
}

export function shelves(state) {
  function shelf(title, kind, chips, hint, drop) {
    const body = h(".holds", { role: "group", "aria-label": title }, chips.length ? chips : h("span.soft.small", {}, hint));
    droppable(body, (types) => types.includes(kind), (event) => drop(event.dataTransfer.getData(kind), event.target.closest?.(".chip")?.dataset.name));
    return h(".shelf", {}, h("span.topic", {}, title), body);
  }

  function laidOut(name, kind, actions, hint) {
    const chips = state.all(name).map((each) => chip(each, () => state.take(name, each), {
      open: (anchor) => menu(anchor, actions(state, each)),
      style: kind === AS_MEASURE ? "measure" : "",
      "data-name": each,
      ...dragged(kind, each),
    }));
    return shelf(capitalized(name), kind, chips, hint, (each, before) => state.place(name, each, before));
  }

  const filters = [...state.filters].map(([level, conditions]) =>
    chip(filterText(level, conditions), () => state.filter(level, []), { open: () => askForFilter(state, level) }));
  return h(
    "section.card.shelves",
    {},
    laidOut("rows", AS_LEVEL, levelActions, "Drop a level here"),
    laidOut("columns", AS_LEVEL, levelActions, "Drop a level here"),
    laidOut("measures", AS_MEASURE, measureActions, "Drop a measure here"),
    shelf("Filters", AS_LEVEL, filters, "Drop a level here", (level) => askForFilter(state, level)),
  );
}
