// Showing a result: its findings, sections and notes, and the code that gives it.

import { chart } from "./charts.js";
import { button, card, h, toast } from "./dom.js";

export function resultTable({ headings, numeric, rows, totals, shortfall }) {
  if (!rows.length) return h("p.soft", {}, "No rows.");
  const style = (text, at) => (numeric[at] ? `number.${text.startsWith("-") ? "negative" : ""}` : text.length > 36 ? "long" : "short");
  const head = h("tr", {}, headings.map((text, at) => h(`th.${numeric[at] ? "number" : ""}`, { scope: "col" }, text)));
  const lines = rows.map((row, line) => h(`tr.${totals[line] ? "total" : ""}`, {}, row.map((text, at) => h(`td.${style(text, at)}`, {}, text))));
  return [
    h(".scroll", { tabIndex: 0 }, h("table", {}, h("thead", {}, head), h("tbody", {}, lines))),
    shortfall && h("p.soft.small", {}, `${shortfall} A download has all.`),
  ];
}

export const sectionParts = (section) => [
  section.topic && h("p.topic", {}, section.topic),
  section.title && h("h2", {}, section.title),
  section.text && h("p.soft", {}, section.text),
  section.chart ? chart(section.chart) : section.outline && h("pre", { tabIndex: 0 }, section.outline),
  section.table && resultTable(section.table),
];

export const bullets = (texts, style = "findings") => texts.length > 0 && h(`ul.${style}`, {}, texts.map((text) => h("li", {}, text)));

export function resultCards(view) {
  const figure = ({ label, value, remark }) => h("", {}, h("dt", {}, label), h("dd", {}, value), h("dd", {}, remark));
  const lead = [
    view.subtitle && h("p.soft", {}, view.subtitle),
    view.figures.length > 0 && h("dl.figures", {}, view.figures.map(figure)),
    bullets(view.findings),
    bullets(view.notes, "notes"),
  ].filter(Boolean);
  return [lead.length > 0 && card(lead), view.sections.map((section) => card(sectionParts(section)))];
}

export function copyable(title, text) {
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  return h(".stack.tight", {}, h(".heading", {}, h("h3", {}, title), button("Copy", copy, "quiet")), h("pre", { tabIndex: 0 }, text));
}

export function codeFor({ command, python }) {
  return h(
    "details.code-to-copy",
    {},
    h("summary", {}, "The command and the Python for this"),
    card(h("p.soft.small", {}, "Run either in the project's folder."), copyable("Command", command), copyable("Python", python)),
  );
}
