// Explore: lay out a cube, and go into it.

import { can } from "../account.js";
import { download, get, post } from "../api.js";
import { chart } from "../charts.js";
import { askToAdd, saveOver } from "../dashboard/adding.js";
import { ask, button, capitalized, check, dialog, empty, field, h, menu, problem, select, toast } from "../dom.js";
import { fieldList } from "../explore/fields.js";
import { grid } from "../explore/grid.js";
import { shelves } from "../explore/shelves.js";
import { State, firstQuestion } from "../explore/state.js";
import { finish } from "../progress.js";
import { bullets, codeFor, sectionParts } from "../result.js";
import { go } from "../routes.js";

const TYPE_NAMES = { percent: "100% bar", stacked: "Stacked bar", "two-axis": "Two-axis line", heatmap: "Heat map" };

export default async function explore({ params, project, signal }) {
  const cubes = await get("/cubes");
  const cube = cubes.find(({ name }) => name === params.get("cube"));
  if (!cubes.length) return empty("Nothing to explore", "There is no cube that you may see.");
  const onto = params.has("onto") ? [["onto", params.get("onto")]] : [];
  if (!cube || params.size === 1 + onto.length && onto.length) return go("explore", [...firstQuestion(cube ?? cubes[0]), ...onto], { replace: true });
  const state = new State(params, cube);
  const asking = () => ({ ...state.request(), width: chartWidth() });
  const reply = await post("/explore", asking()).catch((error) => ({ error }));
  const building = h("");

  async function showFacts(cell) {
    const view = await post("/explore/facts", { query: state.query, ...cell });
    dialog(view.title, sectionParts(view.sections[0]), "wide");
  }

  async function open(cell) {
    try {
      const inside = state.get("click") ? null : (await post("/explore/drill", { query: state.query, ...cell })).query;
      await (inside ? state.ask(inside) : showFacts(cell));
    } catch (error) {
      toast(error.message);
    }
  }

  async function saveToModel() {
    if (await finish(await post("/explore/save", { query: state.query }), building, signal)) {
      toast("Saved to the model.");
      state.change({ formulas: [], groups: [], bins: [] });
    }
  }

  const exports = (state.isChart ? ["png", "svg", "pdf", "xlsx", "csv"] : ["xlsx", "csv"]).map((format) => [
    format === "xlsx" ? "Excel" : format.toUpperCase(),
    () => download(`/explore/export/${format}`, asking()),
  ]);
  const toggle = (label, name, value) =>
    button(label, () => state.change({ [name]: value }), "", { "aria-pressed": String(state.get(name) === value), "data-keeps-focus": label });
  const tools = h(
    ".heading",
    {},
    h(
      ".actions",
      {},
      h(".choice", {}, toggle("Table", "view", null), toggle("Chart", "view", "chart")),
      state.isChart ? reply.obstacles && typePicker(state, reply) : check("Totals", Boolean(state.get("totals")), ({ target }) => state.change({ totals: target.checked || null })),
      state.isChart && reply.type === "dial" && button("Bands", () => askForBands(state)),
      button("Swap axes", () => state.swap(), "", { "data-keeps-focus": "swap" }),
    ),
    h(
      ".actions",
      {},
      h("span.soft.small", {}, "A click"),
      h(".choice", {}, toggle("Drills down", "click", null), toggle("Shows facts", "click", "facts")),
      state.hasAdditions && cube.is_cube && can(project, "admin") && button("Save to the model", saveToModel),
      can(project, "analyst") && !reply.error && tileButton(state, reply),
      button("Export", (anchor) => menu(anchor, exports)),
    ),
  );

  const picker = select(cubes.map(({ name }) => name), cube.name, {
    "aria-label": "Cube",
    onchange: ({ target }) => go("explore", firstQuestion(cubes.find(({ name }) => name === target.value))),
  });
  const notes = reply.grid?.notes ?? reply.notes ?? [];
  return h(
    ".explore",
    {},
    h("aside.stack.tight", {}, h("h1", {}, "Explore"), picker, fieldList(state)),
    h(
      ".stack",
      {},
      shelves(state),
      h("section.card.stack", {}, tools, building, crumbs(state, reply.breadcrumbs ?? []), answer(state, reply, open), bullets(notes, "notes")),
      reply.command && codeFor(reply),
    ),
  );
}

function tileButton(state, reply) {
  const tile = { type: state.isChart ? reply.type : "table", query: state.query, bands: state.get("bands") };
  if (state.get("tile")) return button("Save the tile", () => saveOver(state.get("onto"), state.get("tile"), tile), "primary");
  const isOneNumber = !state.get("rows") && !state.get("columns");
  const choices = [isOneNumber && ["A KPI", { type: "kpi", query: state.query }], [state.isChart ? "The chart" : "The table", tile]].filter(Boolean);
  return button("Add to a dashboard", () => askToAdd(choices, state.cube.name, state.get("onto")), state.get("onto") ? "primary" : "");
}

function chartWidth() {
  const page = document.getElementById("page").clientWidth;
  return Math.round(Math.max(300, Math.min(1100, page - (innerWidth > 820 ? 330 : 56))));
}

function answer(state, reply, open) {
  if (reply.error || reply.obstacle) return problem(reply.error ?? reply.obstacle);
  if (reply.chart) return chart(reply.chart, (row, column) => open({ row, column }));
  if (!reply.grid.rows.length) return h(".empty", {}, h("h2", {}, "No facts"), h("p", {}, "Nothing passes these filters."));
  return grid(reply.grid, { key: state.query, open, toggle: (path) => state.toggle(path) });
}

function crumbs(state, trail) {
  const crumb = ({ label, query }, place) => (place === trail.length - 1 ? h("strong", { "aria-current": "location" }, label) : button(label, () => state.ask(query), "quiet"));
  return trail.length > 0 && h("nav.crumbs", { "aria-label": "Breadcrumbs" }, trail.map(crumb));
}

function typePicker(state, { type, obstacles }) {
  const named = (name) => TYPE_NAMES[name] ?? capitalized(name);
  const option = ([name, obstacle]) => h("option", { value: name, disabled: Boolean(obstacle), title: obstacle ?? "" }, named(name));
  return h(
    "select",
    { "aria-label": "Chart type", "data-keeps-focus": "type", value: state.get("chart") ?? "", onchange: ({ target }) => state.change({ chart: target.value || null }) },
    h("option", { value: "" }, state.get("chart") ? "Suggested" : `Suggested: ${named(type)}`),
    Object.entries(obstacles).map(option),
  );
}

function askForBands(state) {
  const inputs = [0, 1].map((place) => h("input", { type: "number", step: "any", required: true, value: state.get("bands")?.split(",")[place] ?? "" }));
  const fields = [field("Amber from", inputs[0]), field("Green from", inputs[1], "If less is better, make this the smaller number.")];
  ask("The dial's bands", fields, "Apply", () => state.change({ bands: inputs.map((input) => input.value).join(",") }));
}
