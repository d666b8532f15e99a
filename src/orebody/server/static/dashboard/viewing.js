// Which dashboard is shown, and how. That lives in the address, with the filters as a query's text.

import { at, get } from "../api.js";
import { State } from "../explore/state.js";
import { go } from "../routes.js";

const FIRST_WAIT = 0.5; // seconds; slower tiles follow

function pageWidth() {
  const page = document.getElementById("page");
  const { paddingLeft, paddingRight } = getComputedStyle(page);
  return Math.round(Math.max(280, Math.min(1600, page.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight))));
}

export class Viewing {
  constructor(params, project) {
    this.params = params;
    this.project = project;
    this.name = params.get("name");
    this.base = at`/dashboards/${this.name}`;
    this.width = pageWidth();
    this.drills = params.get("click") === "drill";
    this.picks = params.getAll("pick");
  }

  get fitsWindow() {
    return Math.abs(pageWidth() - this.width) < 40;
  }

  get isEditing() {
    return this.params.has("edit") && Boolean(this.view.settings);
  }

  /** A route of this dashboard, under its filters. */
  path(route, more = {}) {
    const own = this.params.has("filters") ? { query: this.params.get("filters"), defaults: false } : {};
    const pairs = Object.entries({ width: this.width, ...own, pick: this.picks, ...more });
    return `${this.base}${route}?${new URLSearchParams(pairs.flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each])))}`;
  }

  async load() {
    this.view = await get(this.path("", { seconds: FIRST_WAIT }));
    const { cube, levels, filters } = this.view;
    // Explore's own dialog then sets the filters.
    this.state = new State(new URLSearchParams(`${at`cube=${cube}`}&${filters}`), { name: cube, levels });
    this.state.show = (params) => this.change({ filters: String(new URLSearchParams([...params].filter(([name]) => name !== "cube"))) });
  }

  /** A list sets a repeated name, and null removes one. */
  change(changes) {
    const kept = [...this.params].filter(([name]) => !(name in changes));
    go("dashboard", [...kept, ...Object.entries(changes).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]))]);
  }

  reset() {
    this.change({ filters: null, pick: null });
  }

  /** Filters the other tiles to a member, in place of any of its level. A second click undoes it. */
  pick(members) {
    const levels = Object.keys(JSON.parse(members));
    const others = this.picks.filter((each) => !Object.keys(JSON.parse(each)).some((level) => levels.includes(level)));
    this.change({ pick: this.picks.includes(members) ? others : [...others, members] });
  }
}
