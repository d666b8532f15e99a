// Read-only SQL on the warehouse.

import { download, get, post } from "../api.js";
import { button, card, fill, form, h, heading, loading, problem } from "../dom.js";
import { codeFor, sectionParts } from "../result.js";
import { go } from "../routes.js";

export default async function sql({ params }) {
  const cubes = await get("/cubes");
  const query = params.get("query");
  const first = `SELECT * FROM "${cubes[0].name.replaceAll('"', '""')}" LIMIT 20`;
  const editor = h("textarea.code", { rows: 6, spellcheck: false, "aria-label": "Query", "data-keeps-focus": "query", value: query ?? first });
  const asking = form(editor, "Run", () => go("sql", { query: editor.value }));
  editor.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && asking.requestSubmit());
  const tables = `It can only read. Ctrl+Enter runs it. The tables are ${cubes.map(({ name }) => name).join(", ")}.`;
  const answer = h(".stack", {}, query && loading("Running…"));
  if (query) post("/sql?format=view", { query }).then((view) => shown(view, query), problem).then((content) => fill(answer, content));
  return h(".stack", {}, heading("SQL"), card(h("p.soft", {}, tables), asking), answer);
}

function shown(view, query) {
  const save = (label, format) => button(label, () => download(`/sql?format=${format}`, { query }));
  return [
    card(h(".heading", {}, h("h2", {}, view.title), h(".actions", {}, save("Excel", "xlsx"), save("CSV", "csv"))), sectionParts(view.sections[0])),
    codeFor({ command: `orebody sql '${query.replaceAll("'", "'\\''")}'`, python: `import orebody as ob\n\nresult = ob.Project().sql(${JSON.stringify(query)})` }),
  ];
}
