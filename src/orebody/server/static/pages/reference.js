// The REST API's reference, from its OpenAPI description.

import { get } from "../api.js";
import { capitalized, card, h, heading, link, table } from "../dom.js";
import { copyable } from "../result.js";

export default async function reference() {
  const api = await get("/openapi.json");
  const resolved = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").at(-1)] : schema);

  function typeOf(given) {
    const schema = resolved(given);
    if (schema.anyOf) return schema.anyOf.filter(({ type }) => type !== "null").map(typeOf).join(" or ");
    return schema.enum?.join(" | ") ?? (schema.type === "array" ? `list of ${typeOf(schema.items)}` : (schema.type ?? "anything"));
  }

  function operation({ method, path, description, parameters = [], requestBody }) {
    const body = resolved(requestBody?.content["application/json"]?.schema ?? {});
    const inputs = [
      ...parameters,
      ...Object.entries(body.properties ?? {}).map(([name, schema]) => ({ name, schema, in: "JSON body", required: body.required?.includes(name) })),
    ];
    const line = (each) => [h("code", {}, each.name), `${each.in}${each.required ? ", required" : ""}`, typeOf(each.schema), each.schema.description ?? ""];
    return h(
      "details",
      {},
      h("summary", {}, h("code", {}, h("span.method", {}, method.toUpperCase()), path)),
      h(".stack.tight", {}, h("p", {}, description), inputs.length > 0 && table(["Name", "In", "Type", "Meaning"], inputs.map(line))),
    );
  }

  const operations = Object.entries(api.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, each]) => ({ path, method, ...each })));
  return h(
    ".stack",
    {},
    heading("REST API", link("openapi.json", "/api/openapi.json", "button")),
    card(h("p", {}, api.info.description), copyable("For example", `curl -H "Authorization: Bearer TOKEN" ${location.origin}/api/cubes`)),
    [...Map.groupBy(operations, (each) => each.tags[0])].map(([tag, own]) => card(h("h2", {}, capitalized(tag)), h(".stack.tight", {}, own.map(operation)))),
  );
}
