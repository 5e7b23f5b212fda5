// The shell: navigation, the background tray, and the one loop that keeps every page current.

import { access } from "./access.js";
import { api, bus, moveRun, session, toast, toasts } from "./api.js";
import { auditLog } from "./audit-log.js";
import { capabilityPage, catalog } from "./catalog.js";
import { confirmStop } from "./dialogs.js";
import { discoveries } from "./discoveries.js";
import { discoveryPage } from "./discovery.js";
import { button, draw, fill, h } from "./dom.js";
import { action } from "./forms.js";
import { interventions } from "./interventions.js";
import { lists } from "./lists.js";
import { overview } from "./overview.js";
import { runPage } from "./run.js";
import { runs } from "./runs.js";
import { schedulePage, schedules } from "./schedules.js";
import { setupPage } from "./setup.js";
import { brand, showSignIn, signedIn, signOut, whySignedOut } from "./sign-in.js";
import { ignoreStrayClicks } from "./steady.js";
import { loadTerms, subjectOf, termsOf } from "./terms.js";
import { OWNERS, resultWords, turnChip, turnWords } from "./words.js";

const SECTIONS = {
  "": ["Overview", overview],
  interventions: ["Interventions", interventions],
  runs: ["Runs", runs, runPage],
  schedules: ["Schedules", schedules, schedulePage],
  catalog: ["Catalog", catalog, capabilityPage],
  lists: ["Lists", lists],
  discoveries: ["Discoveries", discoveries, discoveryPage],
  setup: ["Set-up", setupPage],
  access: ["Access", access],
  "audit-log": ["Audit log", auditLog],
};
const isFor = (me, name) => ({ access: me.role === "admin", "audit-log": !me.limited })[name] ?? true;
const [PULSE_MS, HURRIED_MS] = [1000, 300];
const COUNTED = { ...OWNERS, unknown: "Unknown effect" };
const THEMES = ["system", "light", "dark"];

const [links, owners, tray, account] = [h("ul.links"), h("ul.owners"), h(".tray"), h(".account")];
const [faultLine, content] = [h("p.trouble", { role: "alert" }), h(".stack")];
const main = h("main", { tabindex: -1 }, faultLine, content);
let page = null;
let section = "";
let wake = () => {};
let stale = false;

function route() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, id] = path.split("/");
  section = Object.hasOwn(SECTIONS, name) ? name : "";
  const [, list, one] = SECTIONS[section];
  const first = page === null;
  page?.close?.();
  document.querySelector("dialog")?.close();
  page = (id && one ? one : list)(new URLSearchParams(query), id?.replaceAll("%40", "@"));
  fill(content, page.element);
  if (!first) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  hurry();
}

function hurry() {
  stale = true;
  wake();
}

function drawShell(pulse) {
  draw(links, [section, pulse.cards.length, pulse.me], () => Object.entries(SECTIONS).filter(([name]) => isFor(pulse.me, name)).map(([name, [title]]) =>
    h("li", h("a", { href: `#/${name}`, "aria-current": name === section && "page" }, title,
      name === "interventions" && pulse.cards.length > 0 && h("span.count", String(pulse.cards.length))))));
  draw(owners, { ...pulse.owners, unknown: pulse.unknown }, (counts) => Object.entries(COUNTED).map(([turn, words]) =>
    h(`li.${counts[turn] ? turn : ""}`, h("a", { href: `#/runs?turn=${turn}` }, words, h("b", String(counts[turn] || 0))))));
  draw(tray, pulse.background, (all) => all.length > 0 && [h("h2", "Background"), all.map(trayItem)]);
  draw(account, [pulse.me, theme()], () => [
    h("span.grow", h("b", pulse.me.name), h("small.id", pulse.me.role)),
    button(`Theme: ${theme()}`, () => setTheme(THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length]), "quiet"),
    button("Sign out", () => signOut().catch((refusal) => toast(refusal.message)), "quiet"),
  ]);
}

function trayItem(run) {
  const done = run.state === "done";
  return h(".tray-item", h("a", { href: `#/runs/${run.run_id}` }, subjectOf(run)), turnChip(run),
    action(done ? "Clear" : "Stop run", () => (done ? moveRun(run, false) : confirmStop(run.run_id)), "quiet"));
}

function announce(before, pulse) {
  for (const run of pulse.background) {
    if (run.state !== "done" || before.background.some((each) => each.run_id === run.run_id && each.state === "done")) continue;
    toast([h("a", { href: `#/runs/${run.run_id}` }, subjectOf(run)), h("div", h("b", turnWords(run)), ` ${resultWords(run.result, termsOf(run.capability))}`)], { lasting: true });
  }
}

function setTitle(pulse) {
  const counts = { ...pulse.owners, unknown: pulse.unknown };
  const turn = ["unknown", ...Object.keys(OWNERS)].find((each) => counts[each]);
  const ofAll = turn && !page.ownsTitle ? `${COUNTED[turn]} (${counts[turn]}) · ` : "";
  document.title = `${ofAll}${page.title} · Corebank`;
}

const theme = () => localStorage.getItem("theme") || "system";

function setTheme(name) {
  localStorage.setItem("theme", name);
  document.documentElement.dataset.theme = name;
  hurry();
}

async function keepCurrent() {
  let before = null;
  for (;;) {
    stale = false;
    const updating = page;
    let fault = "";
    try {
      const pulse = await api("/console/pulse");
      session.me = pulse.me;
      await loadTerms([...pulse.cards, ...pulse.runs, ...pulse.background]);
      drawShell(pulse);
      if (before) announce(before, pulse);
      before = pulse;
      await updating.update(pulse);
      setTitle(pulse);
    } catch (error) {
      if (error.code === "unauthenticated") return location.reload();
      fault = error.code === "unreachable" ? "The service does not answer, so this page may be out of date." : error.message;
      if (error.code === "unreachable") document.title = "Not connected · Corebank";
    }
    draw(faultLine, updating === page ? fault : "", (text) => text);
    if (stale) continue;
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, page.hurried ? HURRIED_MS : PULSE_MS);
    });
  }
}

function showConsole() {
  signedIn();
  const skip = h("button.skip", { type: "button", onclick: () => main.focus() }, "Skip to the content");
  fill(document.body, h(".shell", h("nav", { "aria-label": "Console" }, skip, brand(), links, owners, tray, account), main), toasts);
  ignoreStrayClicks();
  addEventListener("hashchange", route);
  bus.addEventListener("refresh", hurry);
  route();
  keepCurrent();
}

// A sign-in link is /signin#TOKEN, and may go on with the page to open.
async function start() {
  document.documentElement.dataset.theme = theme();
  const [token, ...rest] = location.pathname === "/signin" ? location.hash.slice(1).split("/") : [];
  if (location.pathname === "/signin") history.replaceState(null, "", `/#/${rest.join("/")}`);
  try {
    if (location.search.includes("failed=")) return await showSignIn(await whySignedOut(), showConsole);
    await (token ? api("/signin", { token }) : api("/console/pulse"));
  } catch (refusal) {
    return showSignIn(token || refusal.code !== "unauthenticated" ? refusal.message : await whySignedOut(), showConsole);
  }
  showConsole();
}

start();
