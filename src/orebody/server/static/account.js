// What an account may do. The server decides; this only keeps closed doors out of sight.

import { post } from "./api.js";
import { card, field, form, h } from "./dom.js";
import { refresh } from "./routes.js";

export const ROLES = ["viewer", "analyst", "admin"];

export const can = ({ account }, role, { allRows = false } = {}) =>
  ROLES.indexOf(account.role) >= ROLES.indexOf(role) && !(allRows && account.where.length);

export const passwordInput = (autocomplete, required = true) => h("input", { type: "password", autocomplete, required });

export function signIn() {
  const name = h("input", { autocomplete: "username", autocapitalize: "none", required: true });
  const password = passwordInput("current-password");
  const submit = async () => {
    await post("/login", { name: name.value, password: password.value });
    refresh();
  };
  requestAnimationFrame(() => name.focus());
  return h(".sign-in", {}, card(h("h1", {}, "Sign in"), form([field("Name", name), field("Password", password)], "Sign in", submit)));
}
