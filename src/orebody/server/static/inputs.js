// Choosing what to work on: a cube, or a file of the project.

import { at, put } from "./api.js";
import { h } from "./dom.js";

export const isRecipe = (name) => /\.ya?ml$/i.test(name);
export const nameOf = (data) => data.cube ?? data.file ?? data.site ?? "";

/** A select whose value `dataOf` turns into the `cube` or `file` of a run. */
export function dataPicker(cubes, files, chosen = {}, { withTrees = false } = {}) {
  const option = (data) => h("option", { value: JSON.stringify(data), selected: nameOf(data) === nameOf(chosen) }, nameOf(data));
  const group = (label, items) => items.length > 0 && h("optgroup", { label }, items.map(option));
  const named = (isCube) => cubes.filter((each) => each.is_cube === isCube).map(({ name }) => ({ cube: name }));
  return h("select", {}, group("Cubes", named(true)), group("Dimensions", named(false)), group("Files", files.filter((file) => withTrees || !isRecipe(file)).map((file) => ({ file }))));
}

export const dataOf = (picker) => JSON.parse(picker.value || "{}");

/** Asks before it replaces a file. Gives null if the user says no. */
export async function upload(file, project, { asSource = !isRecipe(file.name) } = {}) {
  const replace = project.files.includes(`data/${file.name}`);
  if (replace && !confirm(`The project already has ${file.name}. Replace it?`)) return null;
  return put(at`/files/${file.name}?replace=${replace}&as_source=${asSource}`, file);
}
