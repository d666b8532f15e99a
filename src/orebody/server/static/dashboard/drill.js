// Drilling from a number toward its cause, member by member, down to the facts.

import { get, post } from "../api.js";
import { button, dialog, fill, h, link, loading, problem, spoken } from "../dom.js";
import { sectionParts } from "../result.js";
import { address } from "../routes.js";

export function drill(viewing, place, line, start) {
  const body = h(".stack", {}, loading());
  const box = dialog("", body, "drilling");
  const { snapshot } = viewing.view;
  let latest = 0;

  async function show(work) {
    const turn = ++latest;
    body.setAttribute("aria-busy", "true");
    const content = await work().catch((error) => [problem(error), button("Start again", () => open([]))]);
    if (turn !== latest) return;
    fill(body, content).removeAttribute("aria-busy");
    (body.querySelector("tbody button") ?? box.querySelector("button")).focus({ preventScroll: true });
  }

  function crumbs(into, last) {
    const names = ["All", ...into.map((members) => Object.values(JSON.parse(members)).at(-1) ?? "(blank)"), ...(last ? [last] : [])];
    const crumb = (name, depth) => (depth === names.length - 1 ? h("strong", {}, String(name)) : button(String(name), () => void open(into.slice(0, depth)), "quiet"));
    return h("nav.crumbs", { "aria-label": "Breadcrumbs" }, names.map(crumb));
  }

  const facts = (into, query) => show(async () => {
    const view = await post("/explore/facts", { query, as_of: snapshot });
    return [crumbs(into, "Facts"), h("p.soft", {}, view.title), sectionParts(view.sections[0])];
  });

  const open = (into, level) => show(async () => {
    const cause = await get(viewing.path(`/tiles/${place}/cause`, { as_of: snapshot, line, into, level }));
    box.querySelector("h2").textContent = box.ariaLabel = cause.title;
    const way = (name) => button(spoken(name), () => void open(into, name), "", { "aria-pressed": String(name === cause.level) });
    return [
      crumbs(into),
      h("", {}, h("p", {}, cause.summary), cause.finding && h("p", {}, h("strong", {}, cause.finding))),
      cause.levels.length > 0 && h(".row", {}, h("span.soft.small", {}, "By"), h(".choice", {}, cause.levels.map(way))),
      cause.rows.length > 0 && members(cause, (picked) => void open([...into, picked])),
      cause.shortfall && h("p.soft.small", {}, cause.shortfall),
      h(".row", {}, button("Show the facts", () => void facts(into, cause.query), cause.rows.length ? "" : "primary"), link("Open in Explore", address("explore", new URLSearchParams(cause.query)), "button")),
    ];
  });

  open(start);
}

function members({ level, title, rows }, open) {
  const has = (name) => rows.some((row) => row[name]);
  const flagged = (row, text) => h("td.number", {}, row.status ? h(`span.flag.${row.status}`, {}, text) : text);
  const columns = [
    [title, (row) => h("td.number", {}, row.value)],
    ["", (row) => h("td.share", {}, h("", { style: `width: ${100 * row.size}%` }))],
    has("change") && ["Change", (row) => h(`td.number.${row.trend ?? ""}`, {}, row.change)],
    has("target") && ["Target", (row) => (has("reached") ? h("td.number", {}, row.target) : flagged(row, row.target))],
    has("reached") && ["Reached", (row) => flagged(row, row.reached)],
  ].filter(Boolean);
  const head = h("tr", {}, h("th", { scope: "col" }, spoken(level)), columns.map(([name]) => h("th.number", { scope: "col" }, name)));
  const line = (row) => h("tr.pickable", { onclick: () => open(row.members) }, h("th", { scope: "row" }, h("button", { type: "button" }, row.label)), columns.map(([, cell]) => cell(row)));
  return h(".scroll", {}, h("table.full", {}, h("thead", {}, head), h("tbody", {}, rows.map(line))));
}
