// Drawing the server's Vega-Lite charts, in the page's theme.

import { fill, h, loading, problem } from "./dom.js";

// The colors of charts/theme.py that a dark page cannot keep.
const IN_THE_DARK = new Map(Object.entries({
  white: "#19212b", "#1b2733": "#e6edf3", "#566472": "#a3b1bf", "#dde3e9": "#303c4a",
  "#b4c2cf": "#5d6e7f", "#edf0f3": "#27323f", "#f4f7fa": "#212b37", "#0b6aa8": "#3d9bd9", "#56b4e9": "#c3e5fa", "#c5dcec": "#27506e",
}));
const PAINTS = /^(background|range|value|shade|fill|stroke|category|color)$|Color$/;

const drawn = new Map();

function darkened(part, key = "") {
  if (typeof part === "string") return (PAINTS.test(key) && IN_THE_DARK.get(part)) || part;
  if (Array.isArray(part)) return part.map((each) => darkened(each, key));
  if (part === null || typeof part !== "object") return part;
  return Object.fromEntries(Object.entries(part).map(([name, each]) => [name, darkened(each, name)]));
}

async function draw(figure) {
  const own = drawn.get(figure);
  try {
    await import("/vega.js");
    const theme = document.documentElement.dataset.theme;
    const spec = theme === "dark" ? darkened(own.spec) : own.spec;
    // `ast` interprets expressions, since the page allows no eval.
    const options = { actions: false, ast: true, renderer: "svg", tooltip: { theme } };
    own.embedded?.finalize();
    own.embedded = await window.vegaEmbed(figure, spec, options);
    for (const mark of own.isPicked ? figure.querySelectorAll(".role-mark:not(.mark-line, .mark-area) > *") : []) {
      const pick = mark.__data__?.datum?.pick;
      mark.classList.toggle("faded", pick !== undefined && mark.getAttribute("opacity") !== "0" && !(pick && own.isPicked(...pick.split("\n"))));
    }
    own.embedded.view.addEventListener("click", (_, item) => {
      // A line or an area stands for all its points, though it bears only the first one's datum.
      if (item?.datum?.pick && !["line", "area"].includes(item.mark.marktype)) own.onpick?.(...item.datum.pick.split("\n"));
    });
  } catch (error) {
    fill(figure, problem(`The chart could not be drawn: ${error.message}`));
  }
}

/** `onpick` gets the members of a mark that is clicked. Marks that fail `isPicked` fade. */
export function chart(spec, onpick, isPicked) {
  for (const [old, own] of drawn) {
    if (!old.isConnected && own.embedded) {
      own.embedded.finalize();
      drawn.delete(old);
    }
  }
  const figure = h(`figure.chart.${onpick ? "clickable" : ""}`, {}, loading("Drawing…"));
  drawn.set(figure, { spec, onpick, isPicked });
  figure.drawing = draw(figure);
  return figure;
}

export function redrawCharts() {
  for (const figure of drawn.keys()) if (figure.isConnected) draw(figure);
}
