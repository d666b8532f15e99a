// The tiles. The server writes their HTML, as it does for an export, and escapes every text in it.

import { get } from "../api.js";
import { chart } from "../charts.js";
import { empty, h, loading, problem } from "../dom.js";
import { drill } from "./drill.js";
import { makeEditable } from "./editing.js";

export async function board(viewing, signal) {
  const { tiles } = viewing.view;
  if (!tiles.length) return empty("No tiles yet", viewing.view.settings ? "Edit it to add a KPI, or add a view from Explore or from any run." : "");
  const elements = tiles.map((tile, place) => element(viewing, tile, place));
  // Drawn before they are shown, so that a click changes the page at one stroke.
  await Promise.all(elements.map((each) => each.querySelector(".chart")?.drawing));
  follow(viewing, elements, signal);
  return h(`.board.${viewing.isEditing ? "editing" : ""}`, {}, elements);
}

async function follow(viewing, elements, signal) {
  const waiting = () => elements.filter((each) => each.querySelector(":scope > .loading"));
  try {
    while (waiting().length && !signal.aborted) {
      const { tiles, version } = await get(viewing.path("", { as_of: viewing.view.snapshot, seconds: 1 }));
      if (version !== viewing.view.version) throw new Error("The dashboard has changed. Reload it.");
      for (const old of waiting()) {
        const place = elements.indexOf(old);
        if (!tiles[place].pending) old.replaceWith((elements[place] = element(viewing, tiles[place], place)));
      }
    }
  } catch (error) {
    for (const each of waiting()) each.querySelector(".loading").replaceWith(problem(error));
  }
}

function element(viewing, tile, place) {
  const section = h("template", { innerHTML: tile.html }).content.firstElementChild;
  const own = document.adoptNode(section);
  const choose = (members) => (viewing.drills ? drill(viewing, place, 0, [members]) : viewing.pick(members));
  const hasPick = Object.keys(tile.picked).length > 0;
  const isPicked = (...texts) => {
    const members = Object.assign({}, ...texts.map((text) => JSON.parse(text || "{}")));
    return Object.entries(tile.picked).every(([level, values]) => !(level in members) || values.some((value) => isSame(members[level], value)));
  };
  if (tile.pending) own.append(loading("Working…"));
  if (tile.chart) {
    const canPick = tile.query && !viewing.isEditing;
    own.querySelector(".plot").replaceChildren(chart(tile.chart, canPick ? choose : undefined, hasPick ? isPicked : undefined));
  }
  if (viewing.isEditing) return makeEditable(viewing, own, tile, place);
  for (const row of own.querySelectorAll("[data-members]")) {
    row.addEventListener("click", () => choose(row.dataset.members));
    row.classList.toggle("faded", !isPicked(row.dataset.members));
    row.querySelector("button").dataset.keepsFocus = `${place} ${row.dataset.members}`;
  }
  for (const title of own.querySelectorAll(".drill")) title.closest("tr, .kpi").addEventListener("click", () => drill(viewing, place, title.dataset.line, []));
  return own;
}

const isSame = (member, text) => (typeof member === "number" ? member === Number(text) : String(member ?? "").replace(/^(\d{4}-\d\d-\d\d)T/, "$1 ") === (typeof member === "boolean" ? text.toLowerCase() : text));
