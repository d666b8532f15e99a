// The model that a project file's text describes, in words, with its measures to change.

import { post } from "../api.js";
import { button, fill, h, problem, select, spoken, table, toast } from "../dom.js";

const SUMMINGS = { sum: "Total", mean: "Average", median: "Median", min: "Lowest", max: "Highest", distinct: "Different values" };

/** `editor` holds the text. The `show` that is given back reads it again. */
export function draftOf(editor) {
  const element = h(".stack");

  async function show(change) {
    try {
      const { text, cubes } = await post("/project/outline", { text: editor.value, change });
      if (change) editor.value = text;
      fill(element, cubes.map(cube));
    } catch (error) {
      if (change) return toast(error.message);
      fill(element, problem(error));
      editor.closest("details").open = true;
    }
  }

  function cube({ name, date, attributes, measures, dimensions }) {
    const measure = (each) => {
      const set = (how) => show({ cube: name, measure: each.name, how });
      const how = each.how in SUMMINGS
        ? select(Object.entries(SUMMINGS), each.how, { "aria-label": `How ${each.name} is worked out`, onchange: ({ target }) => set(target.value) })
        : spoken(each.how);
      return [each.name, how, each.of === "*" ? "rows" : each.of, button("×", () => set(null), "quiet", { "aria-label": `Remove ${each.name}` })];
    };
    const slices = [
      date && ["Date", `${date}: year › quarter › month › day`],
      ...dimensions.map((each) => [spoken(each.name), [each.hierarchy.join(" › "), ...each.attributes].filter(Boolean).join(", ")]),
      attributes.length > 0 && ["Others", attributes.join(", ")],
    ].filter(Boolean);
    return [h("h3", {}, `The cube ${name}`), h(".stack.outline", {}, table(["Measure", "How", "Of", ""], measures.map(measure)), table(["Sliced by", "Levels"], slices))];
  }

  editor.addEventListener("change", () => show());
  return { element, show };
}
