// Every run, with a way to set some side by side.

import { get } from "../api.js";
import { button, card, empty, h, heading, link, spoken, table } from "../dom.js";
import { nameOf } from "../inputs.js";
import { address, go, refresh } from "../routes.js";

export const when = (run) => new Date(run.started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const shown = (value) => (value && typeof value === "object" && !Array.isArray(value)
  ? Object.entries(value).map((pair) => pair.join("=")).join(", ")
  : [value].flat().join(", "));

export function about(run) {
  const read = nameOf(run.data) && `on ${nameOf(run.data)}${run.snapshot ? `, snapshot ${run.snapshot}` : ""}`;
  return [`${run.analysis} ${read}`, run.owner && `by ${run.owner}`, when(run), run.seconds !== null && `${run.seconds.toFixed(1)} s`].filter(Boolean).join(" · ");
}

export default async function runs({ signal }) {
  const all = await get("/runs");
  if (!all.length) return empty("No runs yet", "Each analysis that you run is kept here, with its options.", link("Choose an analysis", address("analyze"), "button.primary"));
  const picked = new Set();
  if (all.some((run) => run.status === "running")) {
    const timer = setInterval(() => picked.size || refresh(), 2000);
    signal.addEventListener("abort", () => clearInterval(timer));
  }
  const compare = button("Compare", () => go("compare", [...picked].map((id) => ["id", id])), "", { disabled: true });
  const pick = (run) => ({ target }) => {
    picked[target.checked ? "add" : "delete"](run.id);
    compare.disabled = picked.size < 2;
  };
  const line = (run) => [
    run.status === "done" && h("input", { type: "checkbox", "aria-label": `Compare ${run.title}`, onchange: pick(run) }),
    [link(run.title || spoken(run.analysis), address("run", { id: run.id })), h("p.small", {}, Object.entries(run.options).map(([name, value]) => `${name}: ${shown(value)}`).join("; ")), h("p.soft.small", {}, about(run))],
    h(`span.status.${run.status}`, {}, run.status),
  ];
  return h(".stack", {}, heading("Runs", h("span.soft.small", {}, "Tick two or more."), compare), card(h(".outline", {}, table(["", "Run", "Status"], all.map(line)))));
}
