// The filters that all tiles share.

import { at, get } from "../api.js";
import { ask, button, capitalized, chip, field, h, menu, spoken } from "../dom.js";
import { RELATIVE, askForFilter } from "../explore/dialogs.js";
import { conditionsText, filterText } from "../explore/state.js";

export function filterBar(viewing) {
  const { state, view } = viewing;
  const control = (level) => {
    const conditions = state.filters.get(level.name) ?? [];
    const isDate = level.type.startsWith("date");
    const choose = isDate ? choosePeriod : level.is_one ? chooseOne : () => askForFilter(state, level.name);
    const text = conditionsText(conditions).replace(/^is (?!not )/, "") || "all";
    return button([h("span.soft", {}, `${spoken(level.name)} `), isDate ? capitalized(text) : text], (anchor) => choose(state, level.name, anchor), `filter.${conditions.length ? "set" : ""}`, {
      "aria-haspopup": "true",
      "data-keeps-focus": `filter ${level.name}`,
    });
  };
  const others = [...state.filters].filter(([name]) => !view.levels.some((level) => level.name === name));
  const picked = (members) => Object.entries(JSON.parse(members)).map(([level, member]) => `${level}: ${member ?? "(blank)"}`).join(", ");
  const toggle = (label, click) => button(label, () => viewing.change({ click }), "", { "aria-pressed": String(viewing.drills === Boolean(click)), "data-keeps-focus": label });
  return h(
    ".heading.on-screen",
    {},
    h(
      ".row",
      {},
      view.levels.map(control),
      others.map(([name, conditions]) => chip(filterText(name, conditions), () => state.filter(name, []))),
      viewing.picks.map((members) => chip(picked(members), () => viewing.pick(members))),
      (viewing.params.has("filters") || viewing.picks.length > 0) && button("Reset", () => viewing.reset(), "quiet"),
    ),
    !viewing.isEditing && h(".row", {}, h("span.soft.small", {}, "A click"), h(".choice", {}, toggle("Filters", null), toggle("Drills down", "drill"))),
  );
}

function choosePeriod(state, level, anchor) {
  const between = () => {
    const bounds = ["min", "max"].map((operator) => [operator, h("input", { type: "date", value: state.filters.get(level)?.find(([own]) => own === operator)?.[1] ?? "" })]);
    ask("A period", h(".row", {}, field("From", bounds[0][1]), field("To", bounds[1][1])), "Apply", () =>
      state.filter(level, bounds.map(([operator, { value }]) => [operator, value]).filter(([, value]) => value)));
  };
  const relative = RELATIVE.map((words) => [capitalized(words), () => state.filter(level, [["is", words]])]);
  menu(anchor, [["All time", () => state.filter(level, [])], ...relative, ["Between two days…", between]]);
}

async function chooseOne(state, level, anchor) {
  const { members, count } = await get(at`/cubes/${state.cube.name}/members?level=${level}`);
  if (count > 30) return askForFilter(state, level);
  menu(anchor, members.map((member) => [member ?? "(blank)", () => state.filter(level, [["is", member ?? ""]])]));
}
