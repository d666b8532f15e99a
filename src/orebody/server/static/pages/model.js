// One model: a what-if form, scoring many rows, and its exports.

import { can } from "../account.js";
import { at, download, get, post, request } from "../api.js";
import { button, card, check, dialog, field, fill, form, h, heading, link, menu, problem, select } from "../dom.js";
import { dataOf, dataPicker, upload } from "../inputs.js";
import { bullets, codeFor, copyable } from "../result.js";
import { address, go } from "../routes.js";

const DIALECTS = { duckdb: "DuckDB", postgres: "PostgreSQL", sqlite: "SQLite", spark: "Spark" };
const MOST_CLASSES = 6;

export default async function page({ params, project }) {
  const id = params.get("id");
  const [model, cubes, run] = await Promise.all([get(at`/models/${id}`), get("/cubes"), get(at`/runs/${id}`)]);
  const text = (title, path) => [title, async () => dialog(title, copyable("", await (await request("GET", path)).text()), "wide")];
  const exports = [
    text("Rules", at`/models/${id}/export?format=rules`),
    ...Object.entries(DIALECTS).map(([name, title]) => text(`SQL for ${title}`, at`/models/${id}/export?dialect=${name}`)),
    ["The model's file", () => download(at`/models/${id}/export?format=model`)],
  ];
  const file = `.orebody/runs/${id}/model.json`;
  return h(
    ".stack",
    {},
    heading(model.has_target ? `A model of ${model.target}` : "A model of segments", link("How it was made", address("run", { id }), "button"), button("Export", (anchor) => menu(anchor, exports))),
    h("p.soft", {}, `A ${model.description}, learned from ${model.rows.toLocaleString("en")} rows.`),
    bullets(model.notes, "notes"),
    whatIf(id, model),
    batch(id, model, dataPicker(cubes, project.files, run.data), project),
    codeFor({ command: `orebody predict ${file} rows.csv --explain`, python: `import orebody as ob\n\nob.load_model("${file}").predict("rows.csv", explain=True)` }),
  );
}

function whatIf(id, model) {
  const inputs = model.features.map(({ type, members, typical }) => (type === "category"
    ? select([["", "(blank)"], ...members], typical)
    : h("input", { type, step: "any", value: typical?.slice(0, type === "date" ? 10 : 99) ?? "" })));
  const answer = h(".stack", { "aria-live": "polite" });
  let latest = 0;

  async function update() {
    const turn = ++latest;
    const row = Object.fromEntries(model.features.map(({ name }, place) => [name, inputs[place].value || null]));
    const content = await post(at`/models/${id}/predictions`, { rows: [inputs.length ? row : { row: 1 }], explain: true })
      .then(({ predictions }) => told(model, predictions[0]), problem);
    if (turn === latest) fill(answer, content);
  }

  update();
  const fields = h(".fields", { oninput: update }, model.features.map(({ name }, place) => field(name, inputs[place])));
  return h(".beside", {}, card(h("h2", {}, "What if…"), inputs.length ? fields : h("p.soft", {}, "It reads no column.")), card(h("h2", {}, model.target), answer));
}

function told(model, row) {
  if (!model.has_target) return [h("p.answer", {}, `${row.prediction}: ${row.segment}`), h("p.soft", {}, row.reason)];
  const chances = model.classes.map((name) => [name, row[`probability_${name}`]]).sort((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES);
  const line = ([name, chance]) => h("tr", {}, h("th", { scope: "row" }, name), h("td", {}, h("progress", { value: chance })), h("td.number", {}, `${(100 * chance).toFixed(1)}%`));
  const { prediction } = row;
  const named = model.classes.find((name) => name.toLowerCase() === String(prediction)) ?? String(prediction);
  return [
    h("p.answer", {}, model.classes.length ? named : prediction.toLocaleString("en", { maximumSignificantDigits: 6 })),
    chances.length > 0 && h("table", { style: "min-width: 0" }, h("tbody", {}, chances.map(line))),
    h("p.soft", {}, row.reason),
  ];
}

function batch(id, model, picker, project) {
  const file = h("input", { type: "file" });
  const explain = check("Give the reason for each prediction", false);
  const start = (analysis, options) => async () => {
    const uploaded = file.files[0] && (await upload(file.files[0], project, { asSource: false }));
    if (uploaded === null) return;
    const data = uploaded ? { file: uploaded.file } : dataOf(picker);
    go("run", { id: (await post("/runs", { analysis, ...data, options: { model: id, ...options() } })).id });
  };
  const scoring = form(
    [h(".fields", {}, field("Rows of the project", picker), can(project, "admin") && field("Or a new file", file)), explain],
    "Score them",
    start("predict", () => (explain.control.checked ? { explain: true } : {})),
  );
  const uses = model.has_target ? { evaluate: "Test it on them", retrain: "Retrain on them" } : { evaluate: "See how they have shifted" };
  scoring.querySelector(".row").append(...Object.entries(uses).map(([analysis, title]) => button(title, start(analysis, () => ({})))));
  return card(h("h2", {}, "Many rows"), scoring);
}
