// A decision tree that is edited in place, as an outline.

import { button, fill, h, select } from "../dom.js";

const BRANCHES = { decision: "options", chance: "outcomes" };
const KINDS = [["payoff", "ends"], ["decision", "then a decision"], ["chance", "then a chance"]];

const kindOf = (node) => Object.keys(BRANCHES).find((kind) => BRANCHES[kind] in node) ?? "payoff";
const textOf = (value) => (value instanceof Object ? JSON.stringify(value) : String(value ?? ""));

function valueOf(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Gives an entry a new name in its old place. False if that name is taken or empty. */
function rename(entries, old, name) {
  if (!name || Object.hasOwn(entries, name)) return false;
  for (const [key, value] of Object.entries(entries)) {
    delete entries[key];
    Object.defineProperty(entries, key === old ? name : key, { value, enumerable: true, writable: true, configurable: true });
  }
  return true;
}

function unused(entries, stem) {
  let number = Object.keys(entries).length + 1;
  while (`${stem}${number}` in entries) number++;
  return `${stem}${number}`;
}

export function treeEditor(tree, changed) {
  const element = h(".stack.tight");
  const reshape = (edit) => (event) => {
    edit(event);
    draw();
    changed();
  };

  function setting(owner, key, label, about) {
    const oninput = ({ target }) => {
      if (target.value.trim()) owner[key] = valueOf(target.value);
      else delete owner[key];
      changed();
    };
    return h("label", {}, label, h("input", { value: textOf(owner[key]), "aria-label": `${label || "Value"} of ${about}`, oninput }));
  }

  function named(entries, name, about) {
    const onchange = reshape(({ target }) => rename(entries, name, target.value.trim()));
    return h("input.name", { value: name, "aria-label": `Name of ${about}`, onchange });
  }

  function add(node, kind) {
    const branches = node[BRANCHES[kind]];
    const chance = kind === "chance" && { p: Object.keys(branches).length ? 0 : "the rest" };
    branches[unused(branches, kind === "chance" ? "Outcome " : "Option ")] = { ...chance, payoff: 0 };
  }

  function retype(node, kind) {
    for (const key of Object.entries(BRANCHES).flat()) delete node[key];
    if (kind === "payoff") node.payoff ??= 0;
    else {
      Object.assign(node, { [BRANCHES[kind]]: {} });
      add(node, kind);
      add(node, kind);
    }
  }

  function branches(node, path) {
    const kind = kindOf(node);
    if (kind === "payoff") return null;
    const own = node[BRANCHES[kind]];
    const line = (name) => {
      const child = (own[name] = own[name] instanceof Object ? own[name] : { payoff: own[name] });
      const about = [...path, name].join(" › ");
      const parts = [
        named(own, name, about),
        kind === "chance" && setting(child, "probability" in child ? "probability" : "p", "Probability", about),
        setting(child, "cost", "Cost", about),
        setting(child, "payoff", "Payoff", about),
        "discount" in tree && setting(child, "after", "Years later", about),
        select(KINDS, kindOf(child), { "aria-label": `What follows ${about}`, onchange: reshape(({ target }) => retype(child, target.value)) }),
        Object.keys(own).length > 1 && button("×", reshape(() => delete own[name]), "quiet", { "aria-label": `Remove ${about}` }),
      ];
      return h("li", {}, h(".branch", {}, parts), branches(child, [...path, name]));
    };
    const more = button(kind === "chance" ? "Add an outcome" : "Add an option", reshape(() => add(node, kind)), "quiet");
    return h("ul.branches", {}, h("li.branch", {}, setting(node, kind, kind === "chance" ? "Chance" : "Decision", path.join(" › ") || "the tree"), more), Object.keys(own).map(line));
  }

  function draw() {
    const variables = tree.variables ?? {};
    const variable = (name) => h(".branch.variable", {}, named(variables, name, `the variable ${name}`), setting(variables, name, "", name));
    const addVariable = () => (tree.variables = Object.assign(variables, { [unused(variables, "x")]: 0 }));
    const discount = setting(tree, "discount", "Yearly discount", "the tree");
    discount.addEventListener("change", draw);
    fill(element, Object.keys(variables).map(variable), h(".branch", {}, discount, button("Add a variable", reshape(addVariable), "quiet")), h(".scroll", {}, branches(tree, [])));
  }

  draw();
  return element;
}
