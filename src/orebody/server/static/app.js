// The frame: navigation, the theme, and showing the page that the address names.

import { can, signIn } from "./account.js";
import { get } from "./api.js";
import { redrawCharts } from "./charts.js";
import { button, empty, fill, h, link, loading, problem } from "./dom.js";
import { address, current, go, refresh } from "./routes.js";

const SECTIONS = {
  dashboard: "Dashboards", explore: "Explore", analyze: "Analyze", runs: "Runs", models: "Models", decide: "Decide",
  data: "Data", catalog: "Catalog", sql: "SQL", people: "People", reference: "API", account: "Account",
};
const INNER = { run: "runs", compare: "runs", model: "models", source: "data" };
const NEED_A_BUILD = ["dashboard", "explore", "catalog", "sql"];
const ROLES = { analyze: "analyst", runs: "analyst", models: "analyst", decide: "analyst", catalog: "analyst", sql: "analyst", data: "admin", people: "admin" };
const NEED_ALL_ROWS = ["catalog", "sql"];

const main = document.getElementById("page");
let leaving = new AbortController();
let shown = null;

/** Shows the sections that are open to the account, and returns them. */
function frame(project, section) {
  const isOpen = (name) => project && can(project, ROLES[name] ?? "viewer", { allRows: NEED_ALL_ROWS.includes(name) });
  const open = Object.keys(SECTIONS).filter((name) => isOpen(name) && name !== "account");
  const own = project?.account.name;
  fill(document.getElementById("nav"), open.map((name) => h("a", { href: address(name), "aria-current": name === section ? "page" : null }, SECTIONS[name])));
  fill(document.getElementById("project"), project?.name);
  fill(document.getElementById("account"), own).hidden = !own;
  return own ? [...open, "account"] : open;
}

async function show(event) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const { page, params } = current();
  const section = INNER[page] ?? page;
  const isSamePage = shown === page;
  const focused = document.activeElement?.dataset.keepsFocus;
  // A refresh may come late, when someone is already typing in a dialog.
  if (event?.newURL) for (const each of document.querySelectorAll("dialog, .menu")) each.remove();
  if (isSamePage) main.setAttribute("aria-busy", "true");
  else fill(main, loading());

  let content;
  try {
    const project = await get("/project");
    if (signal.aborted) return;
    if (!frame(project, section).includes(section)) return go(project.snapshot || !can(project, "admin") ? "dashboard" : "data", {}, { replace: true });
    document.title = `${SECTIONS[section]} · ${project.name} · Orebody`;
    content = NEED_A_BUILD.includes(page) && !project.snapshot
      ? empty("Nothing is built yet", "Add a file and build it, and it can be explored here.", can(project, "admin") && link("Go to Data", address("data"), "button.primary"))
      : await (await import(`./pages/${page}.js`)).default({ params, project, signal });
  } catch (error) {
    if (error.canSignIn && !signal.aborted) frame(null);
    content = error.canSignIn ? signIn() : h(".stack", {}, problem(error), h(".row", {}, button("Try again", refresh)));
  }
  if (signal.aborted || !content) return;
  fill(main, content).removeAttribute("aria-busy");
  if (shown && !isSamePage) scrollTo(0, 0);
  const again = [...main.querySelectorAll("[data-keeps-focus]")].find((each) => each.dataset.keepsFocus === focused);
  if (shown) (again ?? main).focus({ preventScroll: true });
  shown = page;
}

const THEMES = ["auto", "light", "dark"];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const themeButton = document.getElementById("theme");
const theme = () => localStorage.getItem("theme") ?? "auto";

function applyTheme() {
  const isDark = theme() === "dark" || (theme() === "auto" && prefersDark.matches);
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  themeButton.textContent = `Theme: ${theme()}`;
  redrawCharts();
}

themeButton.addEventListener("click", () => {
  localStorage.setItem("theme", THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length]);
  applyTheme();
});
prefersDark.addEventListener("change", applyTheme);
// Paper is white.
addEventListener("beforeprint", () => document.documentElement.dataset.theme === "dark" && redrawCharts((document.documentElement.dataset.theme = "light")));
addEventListener("afterprint", applyTheme);
document.getElementById("skip").addEventListener("click", () => main.focus());
// A file dropped beside its target would replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("hashchange", show);
applyTheme();
show();
