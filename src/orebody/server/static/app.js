// The frame: navigation, the theme, and showing the page that the address names.

import { get } from "./api.js";
import { redrawCharts } from "./charts.js";
import { button, empty, fill, h, link, loading, problem } from "./dom.js";
import { address, current, go, refresh } from "./routes.js";

const SECTIONS = {
  explore: "Explore", analyze: "Analyze", runs: "Runs", models: "Models",
  data: "Data", catalog: "Catalog", sql: "SQL", reference: "API",
};
const INNER = { run: "runs", compare: "runs", model: "models", source: "data" };
const NEED_A_BUILD = ["explore", "catalog", "sql"];

const main = document.getElementById("page");
let leaving = new AbortController();
let shown = null;

async function show(event) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const { page, params } = current();
  const section = INNER[page] ?? page;
  const isSamePage = shown === page;
  const focused = document.activeElement?.dataset.keepsFocus;
  // A refresh may come late, when someone is already typing in a dialog.
  if (event?.newURL) for (const each of document.querySelectorAll("dialog, .menu")) each.remove();
  fill(document.getElementById("nav"), Object.entries(SECTIONS).map(([name, label]) =>
    h("a", { href: address(name), "aria-current": name === section ? "page" : null }, label)));
  if (isSamePage) main.setAttribute("aria-busy", "true");
  else fill(main, loading());

  let content;
  try {
    const project = await get("/project");
    if (signal.aborted) return;
    if (!Object.hasOwn(SECTIONS, section)) return go(project.snapshot ? "explore" : "data", {}, { replace: true });
    document.getElementById("project").textContent = project.name;
    document.title = `${SECTIONS[section]} · ${project.name} · Orebody`;
    content = NEED_A_BUILD.includes(page) && !project.snapshot
      ? empty("Nothing is built yet", "Add a file and build it, and it can be explored here.", link("Go to Data", address("data"), "button.primary"))
      : await (await import(`./pages/${page}.js`)).default({ params, project, signal });
  } catch (error) {
    content = h(".stack", {}, problem(error), h(".row", {}, button("Try again", refresh)));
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
document.getElementById("skip").addEventListener("click", () => main.focus());
// A file dropped beside its target would replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("hashchange", show);
applyTheme();
show();
