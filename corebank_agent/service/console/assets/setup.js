// Set-up: the way from an empty home to a first run, the deployments with their secrets, and colleagues' tokens.

import { api, toast } from "./api.js";
import { showDialog } from "./dialogs.js";
import { button, chip, draw, empty, facts, fill, h, panel } from "./dom.js";
import { flag, group, line, text } from "./editors.js";
import { action, field, form, select } from "./forms.js";
import { secretsForm, secretsTable } from "./secrets.js";

export const loadSetup = (secrets = []) => api(`/console/setup?${new URLSearchParams(secrets.map((name) => ["secret", name]))}`);
export const deploymentOptions = (deployments) => deployments.map(({ name }) => [name ?? "", name ?? "The default"]);
export const isSetUp = (setup) => setup.one_run || (setup.has_answered && setup.deployments.length > 0);

export function checklist({ deployments, drafts, approved, has_answered: hasAnswered }) {
  const usable = deployments.filter((each) => !each.problem);
  const sealed = drafts.length + approved.length > 0;
  const steps = [
    ["Add a deployment", "Say where the application is.", "#/setup", usable.length > 0],
    ["Give its secrets", "The user and password that sign on. Skip this if there is no sign-on.", "#/setup", hasAnswered || usable.some((each) => each.secrets.some((secret) => secret.is_set))],
    ["Discover a task", "Describe it, or show it. It becomes a draft capability.", "#/discoveries", sealed],
    ["Approve the capability", "Read its steps. Nobody can run a draft.", `#/catalog/${drafts.at(-1) ?? ""}`, approved.length > 0],
    ["Run it", "Give it inputs, and see the answer.", `#/catalog/${approved.at(-1) ?? ""}`, hasAnswered],
  ];
  // A step that was skipped is not the next one.
  const next = usable.length ? Math.min(steps.findLastIndex(([, , , done]) => done) + 1, steps.length - 1) : 0;
  return panel("Get started", h("ol.checklist", steps.map(([title, said, href, done], n) => h("li", { "aria-current": n === next && !done && "step" },
    h("div", n <= next + (next === 1) ? h("a", { href }, title) : h("b", title), h("small.id", said)),
    done ? chip("Done", "good") : n === next && chip("Next", "automation")))));
}

// The checklist for the overview. Once it is complete it is not asked for again.
export function gettingStarted() {
  const element = h("div");
  let complete = false;

  async function update() {
    if (complete) return;
    const setup = await loadSetup();
    complete = isSetUp(setup);
    draw(element, setup, () => !complete && checklist(setup));
  }

  return { element, update };
}

export function setupPage() {
  const [steps, all, adding, people] = [h("div"), h(".stack"), h("div"), h("div")];
  const panels = new Map();

  async function update({ me }) {
    const setup = await loadSetup();
    const isAdmin = me.role === "admin" && !setup.one_run;
    draw(steps, setup, () => !isSetUp(setup) && checklist(setup));
    for (const [name, element] of panels) if (!setup.deployments.some((each) => each.name === name)) panels.delete(name) && element.remove();
    for (const where of setup.deployments) {
      if (!panels.has(where.name)) panels.set(where.name, all.appendChild(h("div")));
      draw(panels.get(where.name), where, () => deploymentView(where, isAdmin));
    }
    draw(adding, [isAdmin, setup.deployments.length], () => panel("Add a deployment",
      isAdmin ? h(".padded", addForm()) : empty("Only an admin can add a deployment or give its secrets.")));
    draw(people, isAdmin, () => isAdmin && panel("Add a colleague", setup.has_provider
      ? empty("Add them to one of this console's groups at your identity provider. They can then sign in.") : h(".padded.stack", colleagueForm())));
  }

  return { title: "Set-up", update, element: [h("header.heading", h("h1", "Set-up")), steps, all, adding, people] };
}

function deploymentView(where, isAdmin) {
  const title = where.name ?? "The default deployment";
  if (where.problem) return panel([title, chip("Cannot be used", "bad")], h("p.padded.preserved", where.problem));
  const view = panel([title, h("code", where.base_url)], secretsTable(where, isAdmin),
    isAdmin && h(".padded", secretsForm(where, where.secrets, { another: true })),
    isAdmin && h("footer", where.form ? h("details", h("summary", "Change or remove it"), changeForm(where))
      : h("small", "Its address and options were set on the server, and can be changed only there.")));
  view.ariaLabel = title;
  return view;
}

function deploymentFields(current = {}, ...before) {
  const members = {
    base_url: text(["Address", "Where the application starts, such as https://core.example/teller"], current.base_url, { required: true }),
    identity_provider: text(["Sign-on site", "Only if users sign on at another site"], current.identity_provider),
    locale: text(["Locale", "How it writes numbers and dates, such as en_GB"], current.locale),
    concurrency: text(["Most runs at once"], current.concurrency, { type: "number", min: 1, max: 1000, placeholder: 4 }),
    rate_per_minute: text(["Most runs in a minute"], current.rate_per_minute, { type: "number", min: 1 }),
    sign_off: text(["Sign-off path", "A page that ends the session, such as /logout"], current.sign_off),
    one_session: flag(["Each user may have only one session"], current.one_session),
  };
  for (const [key, { control }] of Object.entries(members)) control.dataset.input = key;
  const [address, ...rest] = Object.values(members).map((each) => each.element);
  return group(members, [h(".fields", before, address), h("details", { open: Object.keys(current).length > 1 }, h("summary", "Options"), h(".fields", rest))]);
}

function addForm() {
  const name = line({ required: true, maxlength: 60, pattern: "[a-z0-9][a-z0-9_\\-]*", title: "Lower-case letters, digits, _ and -", "data-input": "name" });
  const fields = deploymentFields({}, field("Name", name, "Lower case, such as north or test"));
  return form(() => api("/console/deployments", { name: name.value, form: fields.value() }), fields.element, h(".actions", h("button.primary", "Add deployment")));
}

function changeForm({ name, form: current }) {
  const fields = deploymentFields(current);
  const remove = () => showDialog(`Remove ${name}?`, (close) => form(() => api(`/console/deployments/${name}/remove`, {}).then(close),
    h("p", "Its stored secrets are deleted, and calls that name it will fail."), h(".actions", button("Keep it", close), h("button.danger", "Remove it"))));
  return form(() => api(`/console/deployments/${name}`, fields.value()).then(() => toast(`Saved ${name}.`)), fields.element,
    h("small", "A new address or sign-on site deletes the stored secrets, so give them again afterwards."),
    h(".actions", h("button.primary", "Save changes"), action("Remove deployment", remove, "danger")));
}

function colleagueForm() {
  const name = line({ required: true, maxlength: 60 });
  const role = select({}, [["operator", "Operator: runs and approves"], ["viewer", "Viewer: only reads"], ["admin", "Admin: also sets up"]]);
  const issued = h("div", { role: "status" });

  async function add() {
    const made = await api("/v1/tokens", { name: name.value.trim(), role: role.value });
    fill(issued, facts([[`Link for ${made.name}`, [h("code", `${location.origin}/signin#${made.token}`), h("small.id", "It signs in as them, and is shown only now.")]]]));
    name.value = "";
  }

  return [h("p", "Nobody approves their own write, so a capability that changes something needs a second person."),
    form(add, h(".fields", field("Colleague", name, "The name that their actions are recorded under"), field("Role", role)), h(".actions", h("button", "Make a sign-in link"))), issued];
}
