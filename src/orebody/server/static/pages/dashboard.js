// A dashboard. Every tile on the page is from one snapshot, and a new one replaces them all at once.

import { can } from "../account.js";
import { download, get } from "../api.js";
import { board } from "../dashboard/board.js";
import { askForDashboard, editingTools, editText } from "../dashboard/editing.js";
import { filterBar } from "../dashboard/filters.js";
import { Viewing } from "../dashboard/viewing.js";
import { button, empty, h, menu, problem } from "../dom.js";
import { address, go, refresh } from "../routes.js";

const WATCH_MILLISECONDS = 4000;

export default async function dashboard({ params, project, signal }) {
  const listed = await get("/dashboards");
  if (!listed.length) return empty("No dashboards", "There is no cube that you may see.");
  if (!params.has("name")) return go("dashboard", { name: listed[0].name }, { replace: true });
  const viewing = new Viewing(params, project);
  const isAnalyst = can(project, "analyst");
  const tabs = h(
    "nav.tabs",
    { "aria-label": "Dashboards" },
    listed.map(({ name, title }) => h("a", { href: address("dashboard", { name }), "aria-current": name === viewing.name ? "page" : null }, title)),
    isAnalyst && button("+ New", () => askForDashboard(), "quiet"),
  );
  try {
    await viewing.load();
  } catch (error) {
    const ways = [params.size > 1 && button("Reset the filters", () => viewing.reset()), isAnalyst && error.status === 400 && button("Edit its file", () => editText(viewing))];
    return h(".dashboard.stack", {}, tabs, problem(error), h(".row", {}, ways));
  }
  const { view } = viewing;
  const tiles = await board(viewing, signal);
  watch(viewing, signal);
  return h(
    ".dashboard.stack",
    {},
    tabs,
    h(
      ".heading",
      {},
      h("", {}, h("h1", {}, view.title), h("p.soft.small.on-screen", {}, [view.period, ...view.caption.slice(-1 - Math.sign(project.account.where.length))].filter(Boolean).join(" · ")), h("p.soft.small.in-print", {}, view.caption.join(" · "))),
      h(".actions", {}, viewing.isEditing ? editingTools(viewing) : readingTools(viewing, isAnalyst)),
    ),
    view.note && h("p.soft", {}, view.note),
    filterBar(viewing),
    tiles,
  );
}

function readingTools(viewing, isAnalyst) {
  const ways = [["Print", () => print()], ["One HTML file", () => download(viewing.path("/export", { as_of: viewing.view.snapshot, width: 1200 }))]];
  const edit = () => (viewing.view.settings ? viewing.change({ edit: 1, pick: null }) : askForDashboard(viewing));
  return [button("Export", (anchor) => menu(anchor, ways)), isAnalyst && button(viewing.view.settings ? "Edit" : "Edit a copy", edit)];
}

/** Shows the view again when a snapshot lands, once that is worked out, or when the window is resized. */
function watch(viewing, signal) {
  const isBusy = () => document.hidden || document.querySelector("dialog, .menu, .moving");

  async function look() {
    try {
      if (isBusy()) return;
      if ((await get("/project")).snapshot === viewing.view.snapshot && viewing.fitsWindow) return;
      await get(viewing.path(""));
      if (!signal.aborted && !isBusy()) refresh();
    } catch (error) {
      if (error.status && !signal.aborted) refresh(); // with no status, the server is only away
    } finally {
      if (!signal.aborted) setTimeout(() => signal.aborted || look(), WATCH_MILLISECONDS);
    }
  }

  let resized;
  addEventListener("resize", () => {
    clearTimeout(resized);
    resized = setTimeout(() => signal.aborted || viewing.fitsWindow || isBusy() || refresh(), 300);
  }, { signal });
  setTimeout(() => signal.aborted || look(), WATCH_MILLISECONDS);
}
