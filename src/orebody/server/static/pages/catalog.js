// What the warehouse holds, and how it was loaded.

import { get } from "../api.js";
import { button, h, heading } from "../dom.js";
import { codeFor, resultCards } from "../result.js";
import { go } from "../routes.js";

export default async function catalog({ params }) {
  const name = params.has("history") ? "history" : "catalog";
  const view = await get(`/${name}`);
  const tab = (label, own, state) => button(label, () => go("catalog", state), "", { "aria-pressed": String(own === name), "data-keeps-focus": own });
  const tabs = h(".choice", {}, tab("Tables", "catalog", {}), tab("Load history", "history", { history: "" }));
  const code = { command: `orebody ${name}`, python: `import orebody as ob\n\nresult = ob.Project().${name}()` };
  return h(".stack", {}, heading(view.title, tabs), resultCards(view), codeFor(code));
}
