// What Explore shows. It lives in the address: a query's text, and a few settings of the page.

import { go } from "../routes.js";

const OF_THE_PAGE = ["view", "chart", "bands", "click", "toggled", "onto", "tile"];
const FILTER = /^(is|not|under|max|over|min|has)\d*\.(.*)$/s;
const SIGNS = { is: "is", not: "is not", under: "<", max: "≤", over: ">", min: "≥", has: "contains" };

export function firstQuestion(cube) {
  const along = cube.levels.find(({ name }) => name === "year");
  const down = cube.levels.find(({ group, type }) => group !== "date" && type === "text");
  const levels = [down, along].filter(Boolean).map(({ name }, place) => [place ? "columns" : "rows", name]);
  return [["cube", cube.name], ["measures", cube.measures[0]], ...levels, ["totals", "true"]];
}

export class State {
  constructor(params, cube) {
    this.params = params;
    this.cube = cube;
    this.query = String(new URLSearchParams([...params].filter(([name]) => !OF_THE_PAGE.includes(name))));
    this.isChart = this.get("view") === "chart";
    this.hasAdditions = ["formulas", "groups", "bins"].some((name) => params.has(name));
  }

  get(name) {
    return this.params.get(name);
  }

  all(name) {
    return this.params.getAll(name);
  }

  /** Settings that are written as JSON: formulas, groups, bins, toggled. */
  parsed(name) {
    return this.all(name).flatMap((text) => {
      try {
        return [JSON.parse(text)].filter(Array.isArray);
      } catch {
        return []; // the server says what is wrong with it
      }
    });
  }

  request() {
    const view = this.isChart ? "chart" : "table";
    return { query: this.query, view, type: this.get("chart"), bands: this.get("bands"), toggled: this.parsed("toggled") };
  }

  get measures() {
    return [...this.cube.measures, ...this.parsed("formulas").map(([name]) => name)];
  }

  get levels() {
    const added = [...this.parsed("groups").map(([level]) => `${level}.group`), ...this.parsed("bins").map(([column]) => `${column}.bin`)];
    const fresh = [...new Set(added)].filter((name) => !this.cube.levels.some((each) => each.name === name));
    return [...fresh.map((name) => ({ name, group: "not saved yet", type: "text" })), ...this.cube.levels];
  }

  /** The address after some changes. A list sets a repeated name, and null or [] removes one. */
  changed(changes) {
    const params = new URLSearchParams(this.params);
    if ("rows" in changes) params.delete("toggled");
    for (const [name, value] of Object.entries(changes)) {
      params.delete(name);
      for (const each of [value ?? []].flat()) params.append(name, each);
    }
    if (!params.has("rows")) for (const name of ["sort", "ascending", "top"]) params.delete(name);
    return params;
  }

  show(params) {
    go("explore", params);
  }

  change(changes) {
    this.show(this.changed(changes));
  }

  /** Another question, shown in the same way. */
  ask(query) {
    const kept = [...this.params].filter(([name]) => OF_THE_PAGE.includes(name) && name !== "toggled");
    this.show([...new URLSearchParams(query), ...kept]);
  }

  swap() {
    this.change({ rows: this.all("columns"), columns: this.all("rows") });
  }

  /** Puts a level or a measure on a shelf, before another or at the end. */
  placing(shelf, name, before) {
    const without = (own) => this.all(own).filter((each) => each !== name);
    const names = without(shelf);
    names.splice(names.includes(before) ? names.indexOf(before) : names.length, 0, name);
    const other = { rows: "columns", columns: "rows" }[shelf];
    return { ...(this.all(other).includes(name) && { [other]: without(other) }), [shelf]: names };
  }

  place(shelf, name, before) {
    this.change(this.placing(shelf, name, before));
  }

  take(shelf, name) {
    const unsorted = this.get("sort") === name && { sort: null, ascending: null, top: null };
    this.change({ [shelf]: this.all(shelf).filter((each) => each !== name), ...unsorted });
  }

  toggle(path) {
    const text = JSON.stringify(path);
    const isInside = (other) => other.startsWith(text.slice(0, -1));
    const toggled = this.all("toggled");
    this.change({ toggled: toggled.includes(text) ? toggled.filter((each) => !isInside(each)) : [...toggled, text] });
  }

  /** By level, its conditions as [operator, value] pairs. */
  get filters() {
    const found = [...this.params].map(([key, value]) => [FILTER.exec(key), value]).filter(([match]) => match);
    const levels = Map.groupBy(found, ([match]) => match[2]);
    return new Map([...levels].map(([level, own]) => [level, own.map(([match, value]) => [match[1], value])]));
  }

  filter(level, conditions) {
    const others = [...this.params].filter(([key]) => FILTER.exec(key)?.[2] !== level);
    this.show([...others, ...conditions.map(([operator, value]) => [`${operator}.${level}`, value])]);
  }
}

export const filterText = (level, conditions) => `${level} ${conditionsText(conditions)}`;

export function conditionsText(conditions) {
  const parts = [...Map.groupBy(conditions, ([operator]) => operator)].map(([operator, own]) => {
    const values = own.map(([, value]) => value || "(blank)");
    return `${SIGNS[operator]} ${values.length > 3 ? `one of ${values.length}` : values.join(", ")}`;
  });
  return parts.join(" and ");
}
