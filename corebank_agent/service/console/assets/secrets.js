// A deployment's secrets. A value goes one way only: no page or route gives it back.

import { api, refresh, toast } from "./api.js";
import { chip, h, table } from "./dom.js";
import { line } from "./editors.js";
import { action, field, form } from "./forms.js";
import { label, when } from "./words.js";

const store = (where, values) => api("/console/secrets", { deployment: where.name, values });
const hidden = (name) => line({ type: "password", autocomplete: "new-password", maxlength: 4000, "data-input": name });

// A one-time code is not missed, since a person is asked for it.
export const lacking = (where, names) => where.secrets.filter((each) => names.includes(each.name) && !each.is_set && !each.is_code);

export function secretsTable(where, isAdmin) {
  const source = ({ stored, is_set: isSet, variable, kept_in: keptIn, is_code: isCode }) => stored ? [`Stored by ${stored.by}, `, when(stored.at * 1000)]
    : keptIn ? `Read from ${keptIn} as each run starts`
    : isSet ? ["From the service's variable ", h("code", variable)] : isCode && "A person is asked for each code";
  return table(`Secrets of ${where.name ?? "the default"}`, ["Secret", "State", "Source"], where.secrets.map((each) => [
    h("code", each.name), each.is_set ? chip("Set", "good") : chip("Not set", "warn"),
    [source(each), " ", isAdmin && each.stored && action(`Remove ${each.name}`, () => store(where, { [each.name]: null }).catch((refusal) => toast(refusal.message)).finally(refresh), "quiet")],
  ]));
}

// With `another`, a secret of any other name can be given as well.
export function secretsForm(where, secrets, { another = false } = {}) {
  const controls = secrets.map((each) => [each, hidden(each.name)]);
  const [name, value] = [line({ pattern: "[a-z][a-z0-9_]*", maxlength: 80, title: "Lower-case letters, digits and _" }), hidden()];

  async function save() {
    const given = [...controls.map(([each, control]) => [each.name, control.value]), [name.value, value.value]].filter(([, text]) => text);
    if (value.value && !name.value) throw new Error("Give the other secret a name.");
    if (given.length === 0) throw new Error("Type a value first.");
    await store(where, Object.fromEntries(given));
    element.reset();
    toast(`Saved ${given.map(([each]) => each).join(" and ")}. The next run uses ${given.length > 1 ? "them" : "it"}.`);
  }

  const hint = (each) => (each.is_set ? "Leave it empty to keep it" : each.is_code && "The authenticator's key, not a code");
  const element = form(save, h(".fields", controls.map(([each, control]) => field(label(each.name), control, hint(each)))),
    another && h("details", h("summary", "Another secret"), h(".fields", field("Its name", name, "As a task names it, such as otp"), field("Its value", value))),
    h("small", "Secrets are kept encrypted, are typed only at this address, and are never shown again."),
    h(".actions", h("button.primary", "Save secrets")));
  return element;
}
