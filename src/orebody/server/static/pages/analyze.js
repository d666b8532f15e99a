// The analyses by the question that they answer, and the form of one.

import { at, get, post } from "../api.js";
import { card, empty, field, fill, form, h, heading, link, problem } from "../dom.js";
import { dataOf, dataPicker, isRecipe, nameOf } from "../inputs.js";
import { control } from "../options.js";
import { address, go } from "../routes.js";

export default async function analyze({ params, project }) {
  const analyses = await get("/analyses");
  const analysis = analyses.find(({ name }) => name === params.get("name"));
  if (!analysis) return listOf(analyses);
  return analysis.takes === "site" ? siteForm(analysis, params) : formOf(analysis, params, project);
}

function listOf(analyses) {
  const tile = ({ name, question, summary }) =>
    h("a.card", { href: address("analyze", { name }) }, h("h3", {}, question), h("p.soft.small", {}, summary), h("code.soft", {}, name));
  const topics = [...Map.groupBy(analyses, (each) => each.topic)];
  return h(".stack", {}, heading("Analyze"), topics.map(([topic, own]) => h("section.stack.tight", {}, h("h2", {}, topic), h(".tiles", {}, own.map(tile)))));
}

async function namesIn(data, cubes) {
  const cube = cubes.find(({ name }) => name === data.cube);
  const columns = cube?.columns ?? (isRecipe(data.file) ? [] : await get(at`/columns?file=${data.file}`));
  return {
    column: columns,
    level: cube?.levels.map(({ name }) => name) ?? columns,
    measure: cube?.measures ?? ["count", ...columns.map((name) => `sum:${name}`)],
  };
}

async function siteForm(analysis, params) {
  const earlier = params.get("from") ? await get(at`/runs/${params.get("from")}`) : null;
  const site = h("input", { type: "url", required: true, placeholder: "https://example.com", value: earlier?.data.site ?? "" });
  const controls = analysis.options.map((option) => [option.name, control(option, earlier?.options[option.name], {})]);
  const options = () => Object.fromEntries(controls.map(([name, { read }]) => [name, read()]));
  const start = async () => go("run", { id: (await post("/runs", { analysis: analysis.name, site: site.value, options: options() })).id });
  return framed(analysis, form([h(".fields", {}, field("Address", site), controls.map(([, { element }]) => element))], "Run", start));
}

function framed(analysis, content) {
  return h(".stack", {}, heading(analysis.question, link("All analyses", address("analyze"), "button")), h("p.soft", {}, analysis.summary), card(content));
}

async function formOf(analysis, params, project) {
  const [cubes, runs] = await Promise.all([get("/cubes"), get("/runs")]);
  if (!cubes.length && !project.files.length) {
    return empty("There is no data yet", "Add a file, and any analysis can read it.", link("Go to Data", address("data"), "button.primary"));
  }
  const earlier = runs.find(({ id }) => id === params.get("from"));
  const picker = dataPicker(cubes, project.files, earlier?.data ?? runs.find((run) => nameOf(run.data))?.data, { withTrees: analysis.takes === "decision" });
  const models = runs.filter((run) => run.has_model).map((run) => [run.id, `${run.title}, ${new Date(run.started).toLocaleString()}`]);
  const [usual, rest, trouble] = [h(".fields"), h(".fields"), h("", { hidden: true })];
  let controls = [];

  const values = () => Object.fromEntries(controls.map(([option, { read }]) => [option.name, read()]).filter(([, value]) => value !== undefined));

  async function layOut(given) {
    const data = dataOf(picker);
    const names = await namesIn(data, cubes).catch((error) => {
      fill(trouble, problem(error)).hidden = false;
    });
    if (nameOf(data) !== nameOf(dataOf(picker))) return;
    trouble.hidden = Boolean(names);
    const known = { ...names, FILE: project.files, MODEL: models };
    controls = analysis.options
      .filter((option) => (data.cube ? !option.is_for_files : option.name !== "as_of"))
      .map((option) => [option, control(option, given[option.name], known)]);
    const part = (isUsual) => controls.filter(([option]) => (option.is_usual || option.name in given) === isUsual).map(([, { element }]) => element);
    fill(usual, part(true));
    fill(rest, part(false));
  }

  picker.addEventListener("change", () => layOut({}));
  await layOut(earlier?.options ?? {});
  const parts = [h(".fields", {}, field("Data", picker)), trouble, usual, h("details", {}, h("summary", {}, "More options"), rest)];
  const start = async () => go("run", { id: (await post("/runs", { analysis: analysis.name, ...dataOf(picker), options: values() })).id });
  return framed(analysis, form(parts, "Run", start));
}
