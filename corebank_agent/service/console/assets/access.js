// Tokens, and who is signed in. Only an admin has this page.

import { api } from "./api.js";
import { showDialog } from "./dialogs.js";
import { button, chip, draw, empty, h, panel, table } from "./dom.js";
import { field, form, select } from "./forms.js";
import { when } from "./words.js";

const ROLES = [["agent", "Agent: calls capabilities"], ["viewer", "Viewer: reads"], ["operator", "Operator: also approves"], ["admin", "Admin: also sets up"]];
const LIFETIMES = [["1", "In a day"], ["7", "In a week"], ["30", "In 30 days"], ["90", "In 90 days"], ["365", "In a year"], ["", "Never"]];

const names = (control) => control.value.split(",").map((each) => each.trim()).filter(Boolean);
const stateOf = (token) => (token.revoked_at ? "Revoked" : token.expires_at && new Date(token.expires_at) <= new Date() ? "Expired" : "Live");

async function createToken() {
  const { capabilities: offered, deployments: known } = await api("/v1/capabilities").catch(() => ({ capabilities: [], deployments: [] }));
  showDialog("New token", (close) => {
    const text = (attributes) => h("input", { autocomplete: "off", spellcheck: "false", ...attributes });
    const name = text({ required: true, maxlength: 64, pattern: "[a-z0-9][a-z0-9._@\\-]*" });
    const [capabilities, deployments, role, days] = [text(), text(), select({}, ROLES), select({}, LIFETIMES, "90")];
    const such = (some) => (some.length ? ` Such as ${some.slice(0, 3).join(", ")}.` : "");
    async function save() {
      const expiry = days.value ? new Date(Date.now() + days.value * 86_400_000).toISOString() : null;
      const made = await api("/v1/tokens", { name: name.value, role: role.value, capabilities: names(capabilities), deployments: names(deployments), expires_at: expiry });
      close();
      showDialog(`The token of ${made.name}`, (done) => h(".stack",
        field("Token", text({ readonly: true, value: made.token, onfocus: (event) => event.target.select() }), "Copy it now. It is not shown again."),
        h(".actions", button("Done", done, "primary"))));
    }
    return form(save, field("Name", name, "Lower-case letters, digits and the signs . _ @ -"), field("Role", role), field("Expires", days),
      field("Capabilities (optional)", capabilities, `Ids or patterns, with commas between them. Blank means all.${such(offered.map((each) => each.id))}`),
      field("Deployments (optional)", deployments, `Names, with commas between them. Blank means all.${such(known)}`),
      h(".actions", h("button.primary", "Create the token"), button("Cancel", close)));
  });
}

function confirming(verb, name, effect, send) {
  return button(verb, () => showDialog(`${verb} ${name}?`, (close) => form(async () => {
    await send();
    close();
  }, h("p", effect), h(".actions", h("button.danger", verb), button("Cancel", close)))), "quiet");
}

const tokenRow = (token) => [
  token.name, token.role, token.capabilities.join(", ") || "All", token.deployments.join(", ") || "All", when(token.expires_at) || "Never",
  chip(token.state, token.state === "Live" ? "good" : "plain"),
  token.state === "Live" && confirming("Revoke", token.name, "It stops working at once. The runs and schedules that it has started go on.",
    () => api(`/v1/tokens/${token.name}`, {}, {}, "DELETE")),
];

const sessionRow = (each) => [
  each.name, each.role, when(each.created_at), when(each.expires_at),
  confirming("Sign out", each.name, "This ends their sessions in every browser. They can sign in again while they have a role.",
    () => api("/console/sessions/end", { name: each.name })),
];

export function access() {
  const [tokens, sessions, tools] = [h("div"), h("div"), h(".actions.end")];

  async function update({ me }) {
    if (me.role !== "admin") return draw(tokens, null, () => empty("Only an admin can see this page."));
    const [made, open] = await Promise.all([api("/v1/tokens"), api("/console/sessions")]);
    draw(tools, null, () => button("New token", createToken, "primary"));
    draw(tokens, made.tokens.map((each) => ({ ...each, state: stateOf(each) })), (all) =>
      panel("Tokens", table("Tokens", ["Name", "Role", "Capabilities", "Deployments", "Expires", "State", "Action"], all.map(tokenRow))));
    draw(sessions, open.sessions, (all) => panel("Signed in", table("Signed in", ["Name", "Role", "Since", "Until", "Action"], all.map(sessionRow))));
  }

  return { title: "Access", update, element: [h("header.heading", h("h1", "Access"), tools), tokens, sessions] };
}
