// The accounts, for an admin.

import { ROLES, passwordInput } from "../account.js";
import { at, get, patch, post, remove } from "../api.js";
import { ask, button, card, empty, field, h, heading, lines, select, table, toast } from "../dom.js";
import { refresh } from "../routes.js";

const ROLE_HELP = "A viewer reads dashboards and explores. An analyst also runs analyses and edits dashboards. An admin also loads data and manages accounts.";

export default async function people() {
  const accounts = await get("/accounts");
  const adding = button("Add an account", () => edit(), "primary");
  if (!accounts.length) return empty("No accounts yet", "To share this workbench, give each person an account. Then serve it with --url, behind a TLS proxy.", adding);
  const discard = async ({ name }) => confirm(`Remove the account ${name}?`) && refresh(await remove(at`/accounts/${name}`));
  const line = (each) => [
    each.name,
    each.role,
    each.where.join(", ") || "all",
    h(".row", {}, button("Change", () => edit(each), "quiet", { "aria-label": `Change ${each.name}` }), button("Remove", () => discard(each), "quiet", { "aria-label": `Remove ${each.name}` })),
  ];
  return h(".stack", {}, heading("People", adding), card(table(["Name", "Role", "Rows", ""], accounts.map(line))));
}

function edit(account) {
  const name = h("input", { required: true, autocomplete: "off" });
  const role = select(ROLES, account?.role ?? "viewer");
  const where = h("textarea", { rows: 2, placeholder: "country=UK", value: account?.where.join("\n") ?? "" });
  const password = passwordInput("new-password", !account);
  const parts = [
    !account && field("Name", name),
    field("Role", role, ROLE_HELP),
    field("Row filter", where, "A condition on each line. Leave it empty for every row."),
    field(account ? "A new password" : "Password", password, account ? "Leave it empty to keep the present one." : "At least 12 characters."),
  ];
  ask(account ? `Change ${account.name}` : "A new account", parts, "Save", async () => {
    const settings = { role: role.value, where: lines(where), password: password.value || null };
    const { reach } = await (account ? patch(at`/accounts/${account.name}`, settings) : post("/accounts", { name: name.value, ...settings }));
    if (reach.length) toast(reach.join(" "));
    refresh();
  });
}
