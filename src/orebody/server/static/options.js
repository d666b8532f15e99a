// A control for each option of an analysis, derived from its description.

import { check, chip, field, fill, h, select, spoken } from "./dom.js";

const NONE = ["", "(not set)"];
let lists = 0;

function suggesting(props, suggestions) {
  const id = `suggestions-${++lists}`;
  const input = h("input", { type: "text", list: id, autocomplete: "off", ...props });
  return [input, h("datalist", { id }, suggestions.map((value) => h("option", { value })))];
}

/** Several values as chips. Columns are picked from a list, and anything else may be typed. */
function several(option, values, suggestions) {
  const chips = h(".row");
  const [input, list] = option.picks === "column"
    ? [select([["", "Add a column…"], ...suggestions])]
    : suggesting({ placeholder: `${option.placeholder ?? "Type or pick"}, then Enter` }, suggestions);
  const show = () => {
    fill(chips, values.map((value) => chip(value, () => {
      values = values.filter((other) => other !== value);
      show();
    }))).hidden = !values.length;
  };
  const take = () => {
    if (input.value.trim() && !values.includes(input.value.trim())) values = [...values, input.value.trim()];
    input.value = "";
    show();
    return values;
  };
  input.addEventListener(list ? "keydown" : "change", (event) => {
    if (list && event.key !== "Enter") return;
    event.preventDefault();
    take();
  });
  show();
  return { element: h(".stack.tight", {}, input, list, chips), read: take };
}

function pairsOf(option, texts) {
  return Object.fromEntries(texts.map((text) => {
    const place = option.name === "formula" ? text.indexOf("=") : text.lastIndexOf("=");
    if (place < 1) throw new Error(`For ${spoken(option.name)}, write ${option.placeholder}, not “${text}”.`);
    return [text.slice(0, place).trim(), text.slice(place + 1).trim()];
  }));
}

/** `known` has the names to offer: column, level, measure, FILE and MODEL. `read` gives undefined if unset. */
export function control(option, value, known) {
  const offered = known[option.picks] ?? known[option.placeholder] ?? [];
  const labeled = (element, read) => ({ element: field(spoken(option.name), element, option.help), read });

  if (option.type === "array" || option.type === "object") {
    const texts = value && !Array.isArray(value) && typeof value === "object" ? Object.entries(value).map((pair) => pair.join("=")) : [value ?? []].flat();
    const { element, read } = several(option, texts, offered);
    return labeled(element, () => (!read().length ? undefined : option.type === "object" ? pairsOf(option, read()) : read()));
  }
  if (option.type === "boolean" && option.name !== "header") {
    const box = check(spoken(option.name), value ?? Boolean(option.default));
    const read = () => (box.control.checked === Boolean(option.default) ? undefined : box.control.checked);
    return { element: h(".field", {}, box, h("small", {}, option.help)), read };
  }
  const choices = option.type === "boolean" ? [["true", "yes"], ["false", "no"]] : option.choices.length ? option.choices : option.picks === "column" || option.placeholder in { FILE: 1, MODEL: 1 } ? offered : null;
  if (choices) {
    const unset = option.required ? ["", "Choose…"] : option.default ? ["", `(${option.default})`] : NONE;
    const list = select([unset, ...choices], String(value ?? ""), { required: option.required });
    return labeled(list, () => list.value || undefined);
  }
  const isNumber = option.type === "integer" || option.type === "number";
  const props = { value: value ?? "", required: option.required, placeholder: option.default ?? "" };
  const [input, list] = suggesting({ ...props, ...(isNumber && { type: "number", step: option.type === "integer" ? 1 : "any" }) }, offered);
  return labeled(h(".stack", {}, input, list), () => (input.value === "" ? undefined : isNumber ? Number(input.value) : input.value));
}
