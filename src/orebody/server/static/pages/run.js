// One run: its progress, and then its result.

import { at, download, get, post, remove } from "../api.js";
import { askToAdd } from "../dashboard/adding.js";
import { button, card, h, heading, link, menu, problem, spoken } from "../dom.js";
import { follow } from "../progress.js";
import { codeFor, resultCards } from "../result.js";
import { address, go, refresh } from "../routes.js";
import { about } from "./runs.js";

const WITHOUT_A_FORM = ["build", "predict", "retrain"];

export default async function page({ params, signal }) {
  const run = await get(at`/runs/${params.get("id")}`);
  const title = run.title || spoken(run.analysis);
  if (run.status === "running") {
    const place = card();
    follow(run, place, signal).then((ended) => ended && refresh(), refresh);
    return h(".stack", {}, heading(title), h("p.soft.small", {}, about(run)), place, h("p.soft", {}, "It goes on if you leave this page. Runs lists it."));
  }
  const [view, code] = await Promise.all([run.status === "done" && get(at`/runs/${run.id}/view`), get(at`/runs/${run.id}/code`)]);
  const body = view ? resultCards(view) : problem(run.error ?? "It was stopped before it ended.");
  return h(".stack", {}, heading(title, actionsOf(run, view)), h("p.soft.small", {}, about(run)), body, codeFor(code));
}

function addAsTile(run, view) {
  const { as_of: _, ...options } = run.options;
  const parts = new Map([["findings", "The findings"], ...view.sections.map(({ name }) => [name, spoken(name)])]);
  return askToAdd([...parts].map(([show, label]) => [label, { type: "analysis", analysis: run.analysis, ...run.data, options, show }]), run.data.cube);
}

function actionsOf(run, view) {
  const again = async () => {
    const started = await (run.analysis === "build" ? post("/builds") : post("/runs", { analysis: run.analysis, ...run.data, options: run.options }));
    go("run", { id: started.id });
  };
  const tables = (format) => run.tables.map((name) => [spoken(name), () => download(at`/runs/${run.id}/tables/${name}?format=${format}`)]);
  const discard = async () => {
    if (!confirm(run.has_model ? "Delete this run and its model?" : "Delete this run?")) return;
    await remove(at`/runs/${run.id}`);
    go("runs");
  };
  return [
    run.has_model && link("Use the model", address("model", { id: run.id }), "button.primary"),
    run.tables.length > 0 && button("Download", (anchor) => menu(anchor, ["For Excel", ...tables("xlsx"), "As CSV", ...tables("csv")])),
    view && run.analysis !== "build" && button("Add to a dashboard", () => addAsTile(run, view)),
    !WITHOUT_A_FORM.includes(run.analysis) && link("Change options", address("analyze", { name: run.analysis, from: run.id }), "button"),
    button("Run again", again),
    button("Delete", discard, "quiet"),
  ];
}
