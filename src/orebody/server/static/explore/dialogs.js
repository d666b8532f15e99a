// Asking for a filter, a formula, a group or bins.

import { at, get, post } from "../api.js";
import { ask, check, field, fill, h, loading, problem, select } from "../dom.js";
import { State } from "./state.js";

export const RELATIVE = ["last 7 days", "last 30 days", "this month", "last month", "this quarter", "last quarter", "this year", "year to date", "last year", "last 12 months"];

/** A searchable list of a level's members, which adds to and takes from `chosen`. */
function memberList(state, level, chosen) {
  const list = h(".members", {}, loading());
  const search = h("input", { type: "search", placeholder: "Find a member", "aria-label": "Find a member", oninput: () => load() });

  async function load() {
    const wanted = search.value;
    const content = await get(at`/cubes/${state.cube.name}/members?level=${level}&search=${wanted}&query=${state.query}`).then(({ members, count }) => {
      const values = [...new Set([...members.map((each) => each ?? ""), ...(wanted ? [] : chosen)])];
      return [
        values.map((value) => check(value || "(blank)", chosen.has(value), ({ target }) => chosen[target.checked ? "add" : "delete"](value))),
        count !== members.length && h("p.soft.small", {}, `The first ${members.length} of ${count.toLocaleString("en")}. Search for others.`),
        !count && h("p.soft", {}, "No member has that in its name."),
      ];
    }, problem);
    if (wanted === search.value) fill(list, content);
  }

  load();
  return h(".stack.tight", {}, search, list);
}

export function askForFilter(state, level) {
  const conditions = state.filters.get(level) ?? [];
  const values = (operator) => conditions.filter(([own]) => own === operator).map(([, value]) => value);
  const { type } = state.levels.find(({ name }) => name === level) ?? {};
  const isDate = type === "date" || type === "datetime";
  const members = (operator) => values(operator).filter((value) => !isDate || !RELATIVE.includes(value));
  const listed = members("not").length && !members("is").length ? "not" : "is";
  const isShown = (operator, value) => ["is", "min", "max"].includes(operator) || (operator === listed && members(listed).includes(value));
  const mode = select([["is", "Keep these"], ["not", "Leave these out"]], listed);
  const period = select([["", "(none)"], ...RELATIVE], values("is").find((value) => RELATIVE.includes(value)));
  const chosen = new Set(members(listed));
  const [least, most] = ["min", "max"].map((operator) => h("input", { value: values(operator)[0] ?? "", placeholder: isDate ? "2025-03" : "" }));
  const parts = [
    type !== "number" && [field("Members", mode), memberList(state, level, chosen)],
    type !== "text" && type !== "boolean" && h(".row", {}, field("From", least), field("To", most)),
    isDate && field("A period counted from today", period),
  ];
  ask(`Filter ${level}`, parts, "Apply", () => {
    const bounds = [["min", least.value], ["max", most.value], ["is", isDate ? period.value : ""]].filter(([, value]) => value.trim());
    const untouched = conditions.filter(([operator, value]) => !isShown(operator, value) && !(operator === "not" && chosen.has(value)));
    state.filter(level, [...[...chosen].map((value) => [mode.value, value]), ...bounds, ...untouched]);
  });
}

/** Makes a change only if the server can answer it, so that a mistake stays in its dialog. */
async function changeIfSound(state, changes) {
  await post("/explore", new State(state.changed(changes), state.cube).request());
  state.change(changes);
}

const adding = (state, setting, entry, isReplaced) => ({
  [setting]: [...state.parsed(setting).filter((each) => !isReplaced(each)), entry].map((each) => JSON.stringify(each)),
});

/** The new level takes the place of the one that it is made from, or else joins the rows. */
function showing(state, base, name) {
  const shelf = ["rows", "columns"].find((own) => state.all(own).some((each) => each === base || each === name));
  return shelf ? { [shelf]: [...new Set(state.all(shelf).map((each) => (each === base ? name : each)))] } : state.placing("rows", name);
}

export function askForFormula(state) {
  const [name, formula] = ["margin", "profit / revenue"].map((placeholder) => h("input", { required: true, placeholder }));
  const parts = [field("Name", name), field("Formula", formula, `It can use ${state.measures.join(", ")}, and sum:COLUMN.`)];
  ask("A new measure", parts, "Add", () => {
    const own = name.value.trim();
    return changeIfSound(state, { ...adding(state, "formulas", [own, formula.value], ([other]) => other === own), ...state.placing("measures", own) });
  });
}

export function askForGroup(state, level) {
  const [name, chosen] = [h("input", { required: true }), new Set()];
  ask(`Group members of ${level}`, [field("The group's name", name), memberList(state, level, chosen)], "Group them", () => {
    const isReplaced = ([other, group]) => other === level && group === name.value;
    return changeIfSound(state, { ...adding(state, "groups", [level, name.value, [...chosen]], isReplaced), ...showing(state, level, `${level}.group`) });
  });
}

export function askForBins(state, column) {
  const cuts = h("input", { required: true, placeholder: "10" });
  const help = "One number is a width. Several, such as 5 10 20, are the edges.";
  ask(`Cut ${column} into ranges`, field("Width, or edges", cuts, help), "Cut it", () => {
    const numbers = cuts.value.trim().split(/[\s;]+|,\s+/).map(Number);
    if (!numbers.every(Number.isFinite)) throw new Error("Write numbers with spaces between them, and a point for decimals.");
    const entry = numbers.length > 1 ? [column, numbers, null] : [column, [], numbers[0]];
    return changeIfSound(state, { ...adding(state, "bins", entry, ([other]) => other === column), ...showing(state, column, `${column}.bin`) });
  });
}
