// Changing a dashboard: its settings, and the order and size of its tiles. Each change is saved at once.

import { at, get, patch, post, put, remove } from "../api.js";
import { ask, button, check, droppable, field, h, lines, menu, select, toast } from "../dom.js";
import { go, refresh } from "../routes.js";
import { askForTile } from "./tile_forms.js";

const MOVED = "application/x-orebody-tile";
const [COLUMNS, ROW, MOST_HEIGHT] = [12, 76, 16];

export async function askForDashboard(copied) {
  const cubes = (await get("/cubes")).filter((each) => each.is_cube).map(({ name }) => name);
  const [title, cube] = [h("input", { required: true }), select(cubes, cubes[0])];
  ask(copied ? "A copy to edit" : "A new dashboard", [field("Title", title), !copied && field("Cube", cube)], "Make it", async () => {
    const { name } = await post("/dashboards", { title: title.value, cube: cube.value, copy_of: copied?.name });
    go("dashboard", { name, edit: 1 });
  });
}

export async function editText(viewing) {
  const before = (await get(`${viewing.base}/file`)).text;
  const text = h("textarea.code", { rows: 24, value: before, spellcheck: false, "aria-label": "The file" });
  ask(`dashboards/${viewing.name}.yaml`, text, "Save", () => put(`${viewing.base}/file`, { text: text.value, before }).then(refresh)).classList.add("wide");
}

export function editingTools(viewing) {
  const { cube } = viewing.view;
  const kinds = [
    ["A KPI", () => askForTile(viewing, { type: "kpi" })],
    ["A balanced scorecard", () => askForTile(viewing, { type: "scorecard", width: 8 })],
    ["Text", () => askForTile(viewing, { type: "text" })],
    ["A chart or a table, from Explore", () => go("explore", { onto: viewing.name, cube })],
    ["An analysis, from its run", () => go("runs")],
  ];
  const discard = async () => {
    if (!confirm(`Delete the dashboard ${viewing.view.title}?`)) return;
    await remove(viewing.base);
    go("dashboard");
  };
  return [
    button("Add a tile", (anchor) => menu(anchor, kinds)),
    button("Settings", () => askForSettings(viewing)),
    button("YAML", () => editText(viewing)),
    button("Delete", discard, "quiet"),
    button("Done", () => viewing.change({ edit: null }), "primary"),
  ];
}

async function askForSettings(viewing) {
  const { settings, version, cube } = viewing.view;
  const { levels } = (await get("/cubes")).find(({ name }) => name === cube);
  const dated = levels.some(({ group }) => group === "date") ? ["date"] : [];
  const names = [...new Set([...settings.filters, ...dated, ...levels.filter(({ group }) => group !== "date").map(({ name }) => name)])];
  const [title, note] = [h("input", { value: settings.title }), h("textarea", { rows: 2, value: settings.note })];
  const filters = names.map((name) => check(name, settings.filters.includes(name)));
  const where = h("textarea", { rows: 2, placeholder: "date=this year", value: settings.where.join("\n") });
  const each = select([["", "(none)"], ...names.filter((name) => name !== "date")], settings.for_each);
  const isOpen = check("Show it to accounts with a row filter too", settings.open_to_all);
  const parts = [
    field("Title", title),
    field("Note", note),
    h("fieldset.members", {}, h("legend", {}, "Readers can filter by"), filters),
    field("It opens with", where, "A filter on each line."),
    field("It is about one at a time of", each),
    h("", {}, isOpen, h("p.soft.small", {}, "They get only their own rows, but read every title, note and filter as written.")),
  ];
  ask("Settings", parts, "Save", async () => {
    const chosen = names.filter((_, place) => filters[place].control.checked);
    const changed = { title: title.value, note: note.value, filters: chosen, where: lines(where), for_each: each.value, open_to_all: isOpen.control.checked || null };
    await patch(viewing.base, { settings: changed, version });
    viewing.reset();
  });
}

export function makeEditable(viewing, element, tile, place) {
  const { version, tiles, settings } = viewing.view;
  const change = (at, body) => patch(`${viewing.base}/tiles/${at}`, { version, ...body }).catch((error) => toast(error.message)).then(refresh);
  const inExplore = async () => {
    const { query } = await get(`${viewing.base}/tiles/${place}/query`);
    const shown = tile.type === "table" ? {} : { view: "chart", ...(tile.type !== "chart" && { chart: tile.type }) };
    const { bands } = settings.tiles[place];
    go("explore", [...new URLSearchParams(query), ...Object.entries({ ...shown, ...(bands && { bands }), onto: viewing.name, tile: `${place} ${version}` })]);
  };
  const actions = [
    tile.type === "broken" ? ["Mend it in the YAML", () => editText(viewing)] : ["Edit…", () => askForTile(viewing, { ...settings.tiles[place], type: tile.type, width: tile.width, height: tile.height }, place)],
    !["kpi", "scorecard", "text", "analysis", "broken"].includes(tile.type) && ["Change it in Explore", inExplore],
    place > 0 && ["Move earlier", () => change(place, { place: place - 1 })],
    place < tiles.length - 1 && ["Move later", () => change(place, { place: place + 1 })],
    ["Remove", () => confirm("Remove this tile?") && remove(viewing.base + at`/tiles/${place}?version=${version}`).then(refresh)],
  ];
  element.append(
    button("⋯", (anchor) => menu(anchor, actions), "tile-menu", { "aria-label": `Change ${tile.title || "the text"}`, "data-keeps-focus": `tile ${tile.title}` }),
    sizeHandle(element, tile, (size) => change(place, { settings: size })),
  );
  element.draggable = true;
  element.addEventListener("dragstart", (event) => {
    event.dataTransfer.setData(MOVED, place);
    element.classList.add("moving");
  });
  element.addEventListener("dragend", () => element.classList.remove("moving"));
  return droppable(element, (types) => types.includes(MOVED), (event) => change(Number(event.dataTransfer.getData(MOVED)), { place }));
}

function sizeHandle(element, tile, save) {
  const handle = h(".size-handle", { title: "Drag to resize" });
  const within = (value, most) => Math.max(1, Math.min(most, Math.round(value)));
  handle.addEventListener("pointerdown", (down) => {
    down.preventDefault(); // or the whole tile would be dragged
    const column = element.parentElement.clientWidth / COLUMNS;
    const size = { width: tile.width, height: tile.height };
    handle.setPointerCapture(down.pointerId);
    element.classList.add("moving");
    handle.onpointermove = ({ pageX, pageY }) => {
      size.width = within(tile.width + (pageX - down.pageX) / column, COLUMNS);
      size.height = within(tile.height + (pageY - down.pageY) / ROW, MOST_HEIGHT);
      for (const [name, value] of Object.entries(size)) element.style.setProperty(`--${name}`, value);
    };
    handle.onlostpointercapture = () => {
      handle.onpointermove = null;
      element.classList.remove("moving");
      if (size.width !== tile.width || size.height !== tile.height) save(size);
    };
  });
  return handle;
}
