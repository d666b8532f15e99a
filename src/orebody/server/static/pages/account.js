// One's own account: its password and its API tokens.

import { passwordInput } from "../account.js";
import { at, get, post, put, remove } from "../api.js";
import { ask, button, card, dialog, field, h, heading, table, toast } from "../dom.js";
import { copyable } from "../result.js";
import { refresh } from "../routes.js";

export default async function page({ project: { account } }) {
  const tokens = await get("/me/tokens");
  const line = ({ id, label, expires }) => [label || id, new Date(expires).toLocaleDateString([], { dateStyle: "medium" }), button("Revoke", () => remove(at`/me/tokens/${id}`).then(refresh), "quiet")];
  return h(
    ".stack",
    {},
    heading(account.name, button("Change the password", changePassword), button("Sign out", () => post("/logout").then(refresh))),
    h("p.soft", {}, `Your role is ${account.role}. You see ${account.where.length ? `the rows where ${account.where.join(", ")}` : "every row"}.`),
    card(
      h(".heading", {}, h("h2", {}, "API tokens"), button("New token", newToken)),
      tokens.length ? table(["For", "Expires", ""], tokens.map(line)) : h("p.soft", {}, "A token lets a program ask what you can ask."),
    ),
  );
}

function changePassword() {
  const [old, fresh] = ["current-password", "new-password"].map((each) => passwordInput(each));
  ask("Change the password", [field("Your password", old), field("The new one", fresh, "At least 12 characters. Your logins and tokens end.")], "Change it", async () => {
    await put("/me/password", { password: old.value, new_password: fresh.value });
    toast("Changed. Sign in with the new password.");
    refresh();
  });
}

function newToken() {
  const [label, days, password] = [h("input", { required: true }), h("input", { type: "number", min: 1, value: 90, required: true }), passwordInput("current-password")];
  ask("A new token", [field("What it is for", label), field("Days that it lasts", days), field("Your password", password)], "Make it", async () => {
    const { token } = await post("/me/tokens", { label: label.value, days: Number(days.value), password: password.value });
    dialog("Your token", copyable("It is not shown again", token));
    refresh();
  });
}
