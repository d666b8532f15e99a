// One source: how it was read, its cleaning steps, and what comes out.

import { at, get, patch } from "../api.js";
import { ask, button, card, chip, field, h, heading, link, menu, problem, select, table, toast } from "../dom.js";
import { bullets, resultCards, sectionParts } from "../result.js";
import { address, refresh } from "../routes.js";

const KINDS = ["number", "category", "ordered", "boolean", "date", "identifier", "text"];
const READING = {
  date_order: ["03/04/2025 is", ["dmy", "3 April"], ["mdy", "March 4"]],
  decimal: ["The decimal mark is", [".", "a point"], [",", "a comma"]],
  header: ["The first row", ["true", "names the columns"], ["false", "is data"]],
};

const typed = (text) => (text.trim() !== "" && String(Number(text)) === text.trim() ? Number(text) : text);

// For each step: what to ask, and the step that the answers make. COLUMN is one of the source's.
const COLUMN = ["Column"];
const STEPS = {
  "Remove repeated rows": [[], () => "dedupe"],
  "Remove rows with a blank": [[COLUMN], (column) => ({ drop_gaps: { column } })],
  "Keep only some rows": [[["Keep rows where", "quantity > 0"]], (test) => ({ filter: test })],
  "Fill blanks with the usual value": [[COLUMN], (column) => ({ fill: { column } })],
  "Fill blanks with a value": [[COLUMN, ["Value", "0"]], (column, value) => ({ fill: { column, value: typed(value) } })],
  "Replace a value": [[COLUMN, ["Replace", "U.K."], ["With", "UK"]], (column, old, value) => ({ map: { column, values: { [old]: typed(value) } } })],
  "Cap outliers": [[COLUMN], (column) => ({ outliers: { column, action: "cap" } })],
  "Add a column": [[["Name", "revenue"], ["Formula", "quantity * price"]], (name, formula) => ({ derive: { [name]: formula } })],
  "Rename a column": [[COLUMN, ["New name", ""]], (column, name) => ({ rename: { [column]: name } })],
  "Remove a column": [[COLUMN], (column) => ({ drop: [column] })],
};

function worded(step) {
  if (Array.isArray(step)) return step.map(worded).join(", ");
  return step && typeof step === "object" ? Object.entries(step).map(([name, value]) => `${name}: ${worded(value)}`).join(", ") : String(step);
}

export default async function page({ params }) {
  const source = await get(at`/sources/${params.get("name")}`);
  const change = async (settings) => {
    await patch(at`/sources/${source.name}`, settings);
    refresh();
  };
  const changeNow = (settings) => change(settings).catch((error) => {
    toast(error.message);
    refresh();
  });
  return h(
    ".stack",
    {},
    heading(source.name, link("Back to Data", address("data"), "button.primary")),
    source.problem && problem(source.problem),
    readingCard(source, changeNow),
    cleaningCard(source, change),
    source.rows && card(h("h2", {}, "The first rows, once cleaned"), sectionParts({ ...source.rows.sections[0], table: { ...source.rows.sections[0].table, shortfall: "" } })),
    source.profile && [h("h2", {}, "Profile"), resultCards(source.profile)],
  );
}

function readingCard({ columns, notes, settings }, change) {
  const choice = ([name, [label, ...choices]]) => field(label, select([["", "(found from the cells)"], ...choices], String(settings[name] ?? ""), {
    "data-keeps-focus": name,
    onchange: ({ target }) => change({ [name]: target.value || null }),
  }));
  const line = ({ name, kind, doubt, examples }) => [
    name,
    select([...new Set([...KINDS, kind])], kind, {
      "aria-label": `Kind of ${name}`,
      "data-keeps-focus": `kind ${name}`,
      onchange: ({ target }) => change({ kind: { ...settings.kind, [name]: target.value } }),
    }),
    doubt ? h("span.negative", {}, "It can be read two ways. Say which, above.") : h("span.soft", {}, examples.join(", ")),
  ];
  return card(h("h2", {}, "How it was read"), bullets(notes, "notes"), h(".fields", {}, Object.entries(READING).map(choice)), table(["Column", "Kind", "Examples"], columns.map(line)));
}

function cleaningCard(source, change) {
  const steps = source.settings.recipe ?? [];
  if (typeof steps === "string") return card(h("h2", {}, "Cleaning steps"), h("p.soft", {}, `They are in ${steps}.`));
  const columns = source.cleaned_columns ?? source.columns.map(({ name }) => name);
  const add = ([title, [questions, make]]) => [title, () => {
    const inputs = questions.map((each) => (each === COLUMN ? select(columns) : h("input", { required: true, placeholder: each[1] })));
    const save = () => change({ recipe: [...steps, make(...inputs.map((input) => input.value))] });
    return inputs.length ? ask(title, inputs.map((input, place) => field(questions[place][0], input)), "Add the step", save) : save();
  }];
  const line = (step, place) => h("li", {}, chip(worded(step), () => change({ recipe: steps.toSpliced(place, 1) })));
  return card(
    h(".heading", {}, h("h2", {}, "Cleaning steps"), button("Add a step", (anchor) => menu(anchor, Object.entries(STEPS).map(add)))),
    steps.length ? h("ol.findings", {}, steps.map(line)) : h("p.soft", {}, "None. Steps run in order at every build, and never change the file."),
  );
}
