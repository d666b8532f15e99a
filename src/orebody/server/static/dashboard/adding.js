// Putting something from another page on a dashboard.

import { at, get, patch, post } from "../api.js";
import { ask, field, h, select } from "../dom.js";
import { go } from "../routes.js";

/** `choices` are [label, settings] pairs, of which the user picks one. */
export async function askToAdd(choices, cube, onto) {
  const own = (await get("/dashboards")).filter((each) => each.can_edit);
  const fresh = h("input", { value: "My dashboard", required: true });
  const named = field("The new dashboard's title", fresh);
  const dashboard = select([...own.map(({ name, title }) => [name, title]), ["", "A new one…"]], onto, { onchange: () => (named.hidden = Boolean(dashboard.value)) });
  const part = select(choices.map(([label], place) => [String(place), label]), "0");
  const title = h("input");
  named.hidden = Boolean(dashboard.value);
  let made;
  ask("Add to a dashboard", [field("Dashboard", dashboard), named, choices.length > 1 && field("Show", part), field("The tile's title", title, "It may be left empty.")], "Add", async () => {
    const name = dashboard.value || (made ??= (await post("/dashboards", { title: fresh.value, cube })).name);
    await post(at`/dashboards/${name}/tiles`, { settings: { ...choices[part.value][1], title: title.value } });
    go("dashboard", { name, edit: 1 });
  });
}

/** `tile` is its place and the dashboard's version, as its menu put them in the address. */
export async function saveOver(name, tile, settings) {
  const [place, version] = tile.split(" ");
  await patch(at`/dashboards/${name}/tiles/${place}`, { settings, version });
  go("dashboard", { name, edit: 1 });
}
