// From files to a warehouse: add them, accept a model, build.

import { post, put } from "../api.js";
import { button, card, droppable, fill, h, heading, link, loading, problem, table } from "../dom.js";
import { upload } from "../inputs.js";
import { finish } from "../progress.js";
import { bullets, codeFor } from "../result.js";
import { address, refresh } from "../routes.js";
import { draftOf } from "./draft.js";

export default function data({ project, signal }) {
  const line = ({ name, place }) => [link(name, address("source", { name })), h("span.soft", {}, place)];
  return h(
    ".stack",
    {},
    heading("Data"),
    project.problem && problem(project.problem),
    card(
      h("h2", {}, "1. Add files"),
      dropZone(project),
      project.sources.length > 0 && [h("p.soft", {}, "Open a source to see how it was read, correct a column or add cleaning steps."), table(["Source", "From"], project.sources.map(line))],
    ),
    project.text && modelCard(project, signal),
    project.text && codeFor({ command: "orebody build", python: "import orebody as ob\n\nresult = ob.Project().build()" }),
  );
}

function dropZone(project) {
  const state = h(".stack.tight");
  const input = h("input", { type: "file", multiple: true, hidden: true, "aria-label": "Files to add", onchange: () => take([...input.files]) });

  async function take(files) {
    const failures = [];
    for (const file of files) {
      fill(state, loading(`Reading ${file.name}…`));
      await upload(file, project).catch((error) => failures.push(problem(error)));
    }
    input.value = "";
    if (!failures.length) return refresh();
    fill(state, failures, failures.length < files.length && h(".row", {}, button("Show the files that were added", refresh)));
  }

  const zone = h(".drop", {}, h("h3", {}, "Drop files here"), h("p.soft.small", {}, "CSV, Excel, Parquet, JSON, ARFF or SQLite, up to 2 GB each"), button("Choose files", () => input.click()), input);
  return [droppable(zone, (types) => types.includes("Files"), (event) => take([...event.dataTransfer.files])), state];
}

function modelCard(project, signal) {
  const editor = h("textarea.code", { rows: 22, spellcheck: false, "aria-label": "The project file", value: project.text });
  const [advice, state] = [h("p.soft"), h(".stack")];
  const build = button(project.has_model ? "Save and build" : "Accept and build", () => reporting(saveAndBuild), "primary", { disabled: !project.has_model });
  const draft = draftOf(editor);
  let before = project.text;

  const reporting = (work) => work().catch((error) => fill(state, problem(error)));

  async function propose() {
    fill(state, loading("Looking for keys, hierarchies and measures…"));
    editor.value = (await post("/project/proposal")).text;
    advice.textContent = "This is a proposal. Accept it as it is, or change it first.";
    await draft.show();
    build.disabled = false;
    fill(state);
  }

  async function saveAndBuild() {
    if (editor.value !== before) await put("/project/file", { text: editor.value, before });
    before = editor.value;
    const run = await finish(await post("/builds"), state, signal);
    if (run) fill(state, h("h3", {}, run.title), bullets(run.findings), bullets(run.notes, "notes"), h(".row", {}, link("See its dashboard", address("dashboard"), "button.primary"), link("Explore it", address("explore"), "button")));
  }

  advice.textContent = "A build loads what has changed, as one snapshot.";
  const text = h("details", {}, h("summary", {}, "Edit all of it, as orebody.yaml"), editor);
  if (project.has_model || project.problem) draft.show();
  else reporting(propose);
  return card(h("h2", {}, "2. Check the model, and build"), advice, draft.element, text, h(".row", {}, build, button("Propose a new model", () => reporting(propose))), state);
}
