// The models that runs have made.

import { get } from "../api.js";
import { empty, h, heading, link } from "../dom.js";
import { address } from "../routes.js";
import { about } from "./runs.js";

function score({ accuracy, r_squared: explained, k, sse }) {
  if (sse !== undefined) return `${k} segments`;
  if (typeof accuracy === "number") return `Right ${(100 * accuracy).toFixed(1)}% of the time on unseen rows`;
  return typeof explained === "number" ? `R² ${explained.toFixed(2)} on unseen rows` : "Not tested";
}

export default async function models() {
  const runs = (await get("/runs")).filter((run) => run.has_model);
  if (!runs.length) return empty("No models yet", "Grow a tree, and it is kept here to answer what-ifs and score new rows.", link("Grow a tree", address("analyze", { name: "tree" }), "button.primary"));
  const tile = (run) => h("a.card", { href: address("model", { id: run.id }) }, h("h3", {}, run.title), h("p", {}, score(run.metrics)), h("p.soft.small", {}, about(run)));
  return h(".stack", {}, heading("Models"), h(".tiles", {}, runs.map(tile)));
}
