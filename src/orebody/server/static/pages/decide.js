// A payoff table or a tree that is edited in place, with sliders, and its answer beside it.

import { at, download, get, post } from "../api.js";
import { tableEditor } from "../decide/table.js";
import { treeEditor } from "../decide/tree.js";
import { button, card, check, field, fill, h, heading, link, menu, problem } from "../dom.js";
import { resultCards } from "../result.js";
import { address, go } from "../routes.js";

const STARTS = {
  table: { table: [["Decision", "Strong market", "Weak market"], ["Expand", "90000", "-30000"], ["Stay as we are", "40000", "25000"], ["Probability", "0.55", "0.45"]] },
  tree: { tree: { decision: "Plan", options: { Expand: { cost: 50000, chance: "Market", outcomes: { Strong: { p: 0.55, payoff: 140000 }, Weak: { p: "the rest", payoff: 20000 } } }, "Stay as we are": { payoff: 33000 } } } },
};
const KEPT = "decision";

async function opened(params) {
  if (params.get("file")) return get(at`/decisions?file=${params.get("file")}`);
  return structuredClone(STARTS[params.get("new")]) ?? JSON.parse(sessionStorage.getItem(KEPT)) ?? structuredClone(STARTS.table);
}

export default async function decide({ params, project }) {
  const draft = { options: {}, ...(await opened(params)) };
  const [verdict, sliders, answer] = [h(".stack.tight", { "aria-live": "polite" }), h(".fields"), h(".stack")];
  let moved = {};
  let isBusy = false;
  let isStale = false;
  const asked = () => ({ ...draft, options: { ...draft.options, set: moved } });

  // One request at a time, and then one more for whatever changed meanwhile.
  async function update() {
    if (isBusy) return (isStale = true);
    isBusy = true;
    const isAtRest = !Object.keys(moved).length;
    try {
      const { view, sliders: inputs } = await post("/decisions", asked());
      fill(verdict, h("p.verdict", {}, view.findings[0]));
      fill(answer, resultCards({ ...view, findings: view.findings.slice(1) })).removeAttribute("aria-busy");
      if (isAtRest && !Object.keys(moved).length) fill(sliders, inputs.map(input), draft.table && optimism);
    } catch (error) {
      fill(verdict, problem(error));
      answer.setAttribute("aria-busy", "true");
    }
    isBusy = false;
    if (isStale) {
      isStale = false;
      update();
    }
  }

  function slider(name, value, [min, max], move) {
    const shown = h("output", {}, value.toLocaleString("en"));
    const oninput = ({ target }) => {
      shown.textContent = Number(target.value).toLocaleString("en", { maximumSignificantDigits: 4 });
      move(Number(target.value));
      update();
    };
    return field(name, h(".slider", {}, h("input", { type: "range", min, max, step: (max - min) / 200, value, oninput }), shown));
  }

  const input = ({ name, value, low, high }) => slider(name, value, [low, high], (to) => (moved[name] = to));
  const optimism = slider("Optimism α", draft.options.alpha ?? 0.5, [0, 1], (to) => (draft.options.alpha = to));

  function changed() {
    moved = {};
    sessionStorage.setItem(KEPT, JSON.stringify(draft));
    history.replaceState(null, "", address("decide"));
    update();
  }

  const setOption = (name, read) => ({ target }) => {
    draft.options[name] = read(target);
    changed();
  };
  const settings = h(
    ".row",
    {},
    check("The payoffs are costs", draft.options.minimize, setOption("minimize", (box) => box.checked)),
    h("label.check", {}, "Risk tolerance", h("input", { type: "number", step: "any", placeholder: "neutral", value: draft.options.risk_tolerance, oninput: setOption("risk_tolerance", (box) => Number(box.value) || undefined) })),
  );
  const starts = [
    ["A new payoff table", () => go("decide", { new: "table" })],
    ["A new tree", () => go("decide", { new: "tree" })],
    project.files.length > 0 && "Files of the project",
    ...project.files.map((file) => [file, () => go("decide", { file })]),
  ];
  const save = (title, format) => [title, () => download(`/decisions/export?format=${format}`, asked())];
  const saves = [save("Excel, with live formulas", "xlsx"), save("A page", "html"), save(draft.table ? "The table, as CSV" : "The tree, as YAML", "source")];
  await update();
  return h(
    ".stack",
    {},
    heading("Decide", link("Tests and models", address("analyze", { name: "decide" }), "button"), button("Open", (anchor) => menu(anchor, starts)), button("Download", (anchor) => menu(anchor, saves))),
    card(draft.table ? tableEditor(draft.table, changed) : treeEditor(draft.tree, changed), settings),
    card(verdict, sliders),
    answer,
  );
}
