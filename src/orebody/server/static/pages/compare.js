// Runs side by side: their options, metrics and findings.

import { at, get } from "../api.js";
import { card, h, heading, link, spoken, table } from "../dom.js";
import { nameOf } from "../inputs.js";
import { bullets } from "../result.js";
import { address } from "../routes.js";
import { about, shown } from "./runs.js";

function number(value) {
  if (value && Math.abs(value) < 1e-6) return value.toExponential(1);
  return value.toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
}

export default async function compare({ params }) {
  const runs = await Promise.all(params.getAll("id").map((id) => get(at`/runs/${id}`)));
  const names = runs.map((run, place) => link(`Run ${place + 1}`, address("run", { id: run.id })));

  function side(title, values) {
    const own = runs.map(values);
    const line = (name) => {
      const texts = own.map((each) => (typeof each[name] === "number" ? number(each[name]) : shown(each[name] ?? "")));
      return h(`tr.${new Set(texts).size > 1 ? "differs" : ""}`, {}, h("th", { scope: "row" }, spoken(name)), texts.map((text) => h("td", {}, text)));
    };
    return card(h("h2", {}, title), table(["", ...names.map((each) => each.cloneNode(true))], [...new Set(own.flatMap(Object.keys))].map(line)));
  }

  return h(
    ".stack.even",
    {},
    heading("Compare runs"),
    h("p.soft", {}, "Shaded lines differ."),
    side("Options", (run) => ({ analysis: run.analysis, data: nameOf(run.data), snapshot: run.snapshot, ...run.options })),
    side("Metrics", (run) => run.metrics),
    h(".beside", {}, runs.map((run, place) => card(h("h2", {}, names[place]), h("p.soft.small", {}, about(run)), bullets(run.findings)))),
  );
}
