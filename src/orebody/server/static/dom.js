// Building the page. Text only ever becomes text nodes, so nothing a user typed can be markup.

/** An element. `on…` props are listeners, and a child that is null or false is skipped. */
export function h(tag, props = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes.filter(Boolean));
  fill(element, ...children); // first, since a select's value needs its options
  for (const [key, value] of Object.entries(props)) {
    if (value === undefined || value === null) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.includes("-") || key === "list" || !(key in element)) element.setAttribute(key, value);
    else element[key] = value;
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child || child === 0));
  return element;
}

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spoken = (name) => capitalized(name.replaceAll("_", " "));
export const lines = (textarea) => textarea.value.split("\n").map((line) => line.trim()).filter(Boolean);
export const loading = (text = "Loading…") => h("p.loading", { role: "status" }, text);
export const problem = (error) => h("p.problem", { role: "alert" }, error.message ?? error);
export const card = (...children) => h("section.card.stack", {}, children);
export const heading = (title, ...actions) => h(".heading", {}, h("h1", {}, title), h(".actions", {}, actions));
export const link = (text, href, style = "") => h(`a.${style}`, { href }, text);

export function empty(title, text, action) {
  return h(".card.empty", {}, h("h2", {}, title), h("p", {}, text), action);
}

export function toast(text) {
  const note = h("p", {}, text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), 4000 + 40 * text.length);
}

/** It is disabled while its action runs, and says so if that fails. */
export function button(text, action, style = "", props = {}) {
  const element = h(`button.${style}`, { type: "button", ...props }, text);
  element.addEventListener("click", async () => {
    try {
      const work = action(element);
      if (!(work instanceof Promise)) return;
      element.disabled = true;
      await work;
    } catch (error) {
      toast(error.message);
    }
    element.disabled = false;
  });
  return element;
}

/** `choices` are values, or [value, label] pairs. */
export function select(choices, value, props = {}) {
  const pairs = choices.map((each) => (Array.isArray(each) ? each : [each, each]));
  const options = pairs.map(([own, label]) => h("option", { value: own }, label));
  return h("select", { ...props, value: pairs.some(([own]) => own === value) ? value : null }, options);
}

let fields = 0;

export function field(label, control, help) {
  const input = control.matches("input, select, textarea") ? control : control.querySelector("input, select");
  input.id = `field-${++fields}`;
  if (help) input.setAttribute("aria-describedby", `help-${fields}`);
  return h(".field", {}, h("label", { htmlFor: input.id }, label), control, help && h("small", { id: `help-${fields}` }, help));
}

export function check(label, checked, onchange) {
  return h("label.check", {}, h("input", { type: "checkbox", checked, onchange }), label);
}

export function chip(label, remove, { open, style = "", ...props } = {}) {
  const body = open ? button(label, open, "", { "aria-haspopup": "true" }) : h("span", {}, label);
  return h(`span.chip.${style}`, props, body, button("×", remove, "remove", { "aria-label": `Remove ${label}` }));
}

/** A form whose failure is shown in place, with what was typed still there. */
export function form(children, label, submit) {
  const trouble = h("");
  const send = h("button.primary", { type: "submit" }, label);
  const element = h("form.stack", {}, children, h(".row", {}, send), trouble);
  trouble.hidden = true;
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    send.disabled = trouble.hidden = true;
    try {
      await submit();
    } catch (error) {
      fill(trouble, problem(error)).hidden = false;
    }
    send.disabled = false;
  });
  return element;
}

export function dialog(title, body, style = "") {
  const close = button("×", () => element.close(), "quiet", { "aria-label": "Close" });
  const element = h(
    `dialog.${style}`,
    { "aria-label": title, onclose: () => element.remove() },
    h(".stack", {}, h(".heading", {}, h("h2", {}, title), close), body),
  );
  document.body.append(element);
  element.showModal();
  element.querySelector("input, select, textarea")?.focus();
  return element;
}

/** A dialog with a form, which closes once `submit` succeeds. */
export function ask(title, children, label, submit) {
  const box = dialog(title, form(children, label, async () => {
    await submit();
    box.close();
  }));
  return box;
}

/** `items` are [label, action] pairs, and texts that head a group. */
export function menu(anchor, items) {
  const entry = ([label, action]) => button(label, () => {
    element.hidePopover();
    return action();
  }, "", { role: "menuitem" });
  const entries = items.filter(Boolean).map((item) => (Array.isArray(item) ? entry(item) : h("p.topic", {}, item)));
  const element = h(".menu", { popover: "auto", role: "menu" }, entries);
  const buttons = [...element.querySelectorAll("button")];
  element.addEventListener("toggle", (event) => event.newState === "closed" && element.remove());
  element.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    buttons.at((buttons.indexOf(document.activeElement) + step) % buttons.length).focus();
  });
  document.body.append(element);
  element.showPopover();
  const place = anchor.getBoundingClientRect();
  element.style.left = `${Math.max(4, Math.min(place.left, innerWidth - element.offsetWidth - 4))}px`;
  element.style.top = `${Math.max(4, Math.min(place.bottom + 4, innerHeight - element.offsetHeight - 4))}px`;
  buttons[0]?.focus();
}

export function table(headings, rows) {
  const head = h("thead", {}, h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text))));
  const line = (cells) => (cells instanceof Node ? cells : h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  return h(".scroll", {}, h("table.full", {}, head, h("tbody", {}, rows.map(line))));
}

/** Something that takes a drop, and shows it while one hovers. */
export function droppable(element, accepts, drop) {
  element.addEventListener("dragover", (event) => {
    if (!accepts(event.dataTransfer.types)) return;
    event.preventDefault();
    element.classList.add("over");
  });
  element.addEventListener("dragleave", () => element.classList.remove("over"));
  element.addEventListener("drop", (event) => {
    event.preventDefault();
    element.classList.remove("over");
    drop(event);
  });
  return element;
}
