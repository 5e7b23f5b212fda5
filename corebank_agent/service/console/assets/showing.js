// A person shows a task: a click in the live view names a node, and what they choose for it is a move.

import { refresh, toast } from "./api.js";
import { button, chip, draw, facts, fill, h, panel } from "./dom.js";
import { field, form, select } from "./forms.js";

const WHEEL_MS = 120;
const PLAIN = "plain text";
const tick = (text) => {
  const box = h("input", { type: "checkbox" });
  return [box, h("label.choice", box, text)];
};
const loosely = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
const likeliest = (names, text) => names.find((name) => loosely(name) === loosely(text));

export function showing(view, post, tell) {
  const [controls, checklist, feedback] = [h(".actions"), h("div"), h("p.trouble", { role: "status" })];
  const [task, list] = [h(".stack"), select({}, [])];
  const pick = () => post("pick", { view: listed, node: list.value }).then((found) => offer(found, list));
  // This is made once, so that it stays open and keeps the focus from one move to the next.
  const byKeys = h("details", h("summary", "Without a pointer"), form(pick, field("On this screen", list), h(".actions", h("button", "Choose a move"))));
  const taskPanel = panel("Show the task", h(".padded.stack", task, byKeys));
  const surface = h(".pointing", { hidden: true, onclick: point, oncontextmenu: point });
  const overlay = h(".overlay", { hidden: true });
  view.screen.append(surface);
  view.stage.append(overlay);
  let listed = null; // The view that the list is of.
  let opener = null;
  let pressed = null;
  let turn = null;
  let turned = null;

  function pointOf(event) {
    const [box, size] = [surface.getBoundingClientRect(), view.size()];
    return [Math.max(0, ((event.clientX - box.left) / box.width) * size.width), Math.max(0, ((event.clientY - box.top) / box.height) * size.height)];
  }

  async function move(on, ...moves) {
    await post("move", { view: on.view, moves });
    surface.hidden = true;
    closeSheet();
    refresh();
  }

  function closeSheet() {
    if (overlay.hidden) return;
    overlay.hidden = true;
    opener?.focus({ preventScroll: true });
  }

  async function point(event) {
    event.preventDefault();
    if (event.detail > 1) return;
    try {
      const found = await post("point", { at: pointOf(event) });
      const plainly = event.type === "click" && !event.shiftKey && ["link", "button"].includes(found.role);
      await (plainly ? move(found, { do: "click", node: found.node }) : offer(found));
    } catch (refusal) {
      toast(refusal.message);
    }
  }

  surface.addEventListener("wheel", (event) => {
    event.preventDefault();
    if (!turned) {
      turned = { type: "wheel", at: pointOf(event), by: [0, 0] };
      setTimeout(() => tell("scroll", turned).finally(() => (turned = null)), WHEEL_MS);
    }
    const unit = [1, 16, view.size().height][event.deltaMode];
    turned.by = [turned.by[0] + event.deltaX * unit, turned.by[1] + event.deltaY * unit];
  }, { passive: false });

  function offer(found, from = null) {
    if (!turn) return;
    opener = from;
    const rows = listing(found, turn);
    const ways = [
      ["Enter a table here", rows?.likely && rows], ["Use it", using(found, turn)], ["Enter a table here", !rows?.likely && rows],
      ["Read it instead", reading(found, turn)],
      ["Another gesture", gesturing(found, turn)],
      ["Type into this cell", found.in_a_cell && using({ ...found, role: "textbox" }, turn, "Set the cell to")],
    ].filter(([, way]) => way);
    const forms = ways.map(([, { fields, buttons, moves }]) => form((choice) => move(found, ...moves(choice).map((each) => ({ node: found.node, ...each }))), fields, h(".actions", buttons)));
    // All but the likeliest way stay folded away.
    fill(overlay, h(".sheet", { role: "dialog", "aria-label": "Choose a move", onkeydown: (event) => event.key === "Escape" && closeSheet() },
      h(".heading", h("b.grow", found.name || `A ${found.role} with no name`), button("Cancel", closeSheet, "quiet")),
      forms.map((each, at) => (at === 0 ? each : h("details", h("summary", ways[at][0]), each)))));
    overlay.hidden = false;
    overlay.querySelector("form :is(select,button)").focus({ preventScroll: true });
  }

  function update(now, mine) {
    turn = mine ? now.turn : null;
    surface.hidden = !turn;
    if (!turn) closeSheet();
    draw(feedback, turn?.feedback || "", (text) => text);
    const shows = mine && now.state !== "ended" && (turn || (now.planner === "human" && !now.repairs));
    const simply = (verb) => () => tell("move", { view: turn.view, moves: [{ do: verb }] });
    draw(controls, [Boolean(shows), turn?.popup], () => shows && [
      turn?.popup && button("Close the pop-up", () => tell("close_popup")), button("Go back", simply("back")),
      now.planner !== "human" && button("Hand back", () => tell("hand_back")), button("Done: prove it", simply("done"), "primary")]);
    // A button loses the focus while it is disabled.
    if (controls.contains(document.activeElement)) pressed = document.activeElement;
    for (const each of controls.children) each.disabled = !turn;
    if (turn && document.activeElement === document.body) pressed?.focus({ preventScroll: true });
    if (turn) pressed = null;
    if (turn || !shows) draw(checklist, Boolean(turn), (wanted) => wanted && taskPanel);
    if (turn) showTask();
  }

  function showTask() {
    const chosen = list.selectedOptions[0]?.text;
    listed = turn.view;
    draw(task, turn, taskView);
    draw(list, turn.nodes, (nodes) => nodes.map(([value, text]) => h("option", { value, selected: text === chosen }, text)));
  }

  return { controls, checklist, feedback, update };
}

function taskView({ goal, inputs, outputs }) {
  return [h("p", goal),
    h("p.muted", "Click a link or a button to use it, a field to fill it, and a value to read it. A right-click has more choices."),
    facts([...inputs.map(({ name, example, used }) => [name, [example, " ", used ? chip("Used", "good") : chip("To use", "warn")]]),
      ...outputs.map(({ name, value, read }) => [name, read ? [value, " ", chip("Read", "good")] : chip("To read", "warn")])]),
  ];
}

function using(found, turn, label = "Give it") {
  if (["link", "button"].includes(found.role)) return clicking(turn);
  const verb = { textbox: "type", combobox: "select", checkbox: "check", radio: "check", file: "upload" }[found.role];
  if (!verb) return null;
  const inputs = found.password ? [] : turn.inputs.filter(({ type }) => type !== "table" && (type === "file") === (verb === "upload"));
  const secrets = verb === "type" ? turn.secrets : [];
  const constants = { type: found.password ? [] : [[PLAIN, "Plain text, the same on every run"]], upload: [],
    select: found.options.map((each) => [each, `Always "${each}"`]), check: [["true", "Always ticked"], ["false", "Never ticked"]] }[verb];
  const likely = likeliest([...inputs.map(({ name }) => name), ...secrets], found.password ? "password" : found.name);
  const text = h("input", { autocomplete: "off" });
  const plain = h("div", { hidden: true }, field("Text", text));
  const value = select({ required: true, onchange: () => (plain.hidden = value.value !== PLAIN) }, [["", ""],
    ...inputs.map(({ name, example }) => [`{${name}}`, `The input ${name} (${example})`]), ...secrets.map((name) => [`{${name}}`, `The secret ${name}`]), ...constants], `{${likely}}`);
  return {
    fields: [field(label, value), plain],
    buttons: [h("button.primary", "Fill in"), verb === "type" && !found.in_a_cell && h("button", { value: "enter" }, "Fill in and press Enter")],
    moves: (choice) => [{ do: verb, value: plain.hidden ? value.value : text.value }, ...(choice === "enter" ? [{ do: "press", value: "Enter" }] : [])],
  };
}

// A field or a header of a list, while a table is still to be entered.
function listing(found, turn) {
  const table = turn.inputs.find(({ type, used }) => type === "table" && !used);
  if (!table || ["link", "button"].includes(found.role) || !(found.labels.length || found.role === "checkbox")) return null;
  const labels = [["", "Wherever the example's values show"], ...found.labels.map((each) => [each, each])];
  const columns = table.columns.map((name) => [name, select({}, labels, likeliest(found.labels, name))]);
  const add = select({}, [["", "Nothing"], ...turn.nodes.filter(([, text]) => /\((link|button)\)(,|$)/.test(text))]);
  const chosen = () => Object.fromEntries(columns.filter(([, label]) => label.value).map(([name, label]) => [name, label.value]));
  return {
    likely: table.columns.some((name) => likeliest(found.labels, name)),
    fields: [...columns.map(([name, label]) => field(`The column ${name}`, label)), field("A line is added by", add)],
    buttons: h("button.primary", `Enter the rows of ${table.name}`),
    moves: () => [{ do: "rows", value: `{${table.name}}`, arguments: chosen(), next: add.value || null }],
  };
}

function clicking(turn) {
  const [[write, writeLabel], [sometimes, sometimesLabel]] = [tick("This click makes the write"), tick("This screen does not show on every run")];
  const files = turn.outputs.filter(({ type }) => type === "file");
  const download = select({}, [["", "No output"], ...files.map(({ name }) => [name, name])]);
  const reply = h("input", { autocomplete: "off" });
  return {
    fields: [turn.writes && writeLabel, sometimesLabel, files.length > 0 && field("Its download is", download), field("Reply, if it prompts for one", reply, "Text, or {name} for an input")],
    buttons: [h("button.primary", { value: "click" }, "Click"), h("button", { value: "hover" }, "Hover")],
    moves: (verb) => [{ do: verb, risk: write.checked ? "irreversible" : "safe", conditional: sometimes.checked, output: download.value || null, value: reply.value || null }],
  };
}

function gesturing(found, turn) {
  const pointed = found.in_a_cell || ["link", "button", "heading"].includes(found.role);
  const verbs = [
    pointed && ["double_click", "Double-click"], pointed && ["right_click", "Right-click"], pointed && ["click", "Click once"],
    found.expands && ["expand", "Expand it, unless it is open"], pointed && ["drag", "Drag it"], ["press", "Press a key in it"],
  ].filter(Boolean);
  const key = h("input", { autocomplete: "off" });
  const onto = select({}, turn.nodes.filter(([node]) => node !== found.node));
  const more = h(".stack");
  const showMore = () => fill(more, { press: field("Key", key, "Such as F2, Down or Ctrl+S"), drag: field("Drop it on", onto) }[verb.value]);
  const verb = select({ onchange: showMore }, verbs);
  const [write, writeLabel] = tick("This gesture makes the write");
  showMore();
  return {
    fields: [field("Gesture", verb), more, turn.writes && writeLabel],
    buttons: h("button.primary", "Do it"),
    moves: () => [{ do: verb.value, value: { press: key.value, drag: onto.value }[verb.value] ?? null, risk: write.checked ? "irreversible" : "safe" }],
  };
}

function reading(found, turn) {
  const outputs = turn.outputs.filter(({ type }) => type !== "file" && (type !== "table" || found.headers.length));
  if (!outputs.length || found.password) return null;
  const more = h(".stack");
  const output = select({ onchange: showMore }, outputs.map(({ name, type }) => [name, `${name} (${type})`]), outputs.find(({ read }) => !read)?.name);
  const part = h("input", { autocomplete: "off" });
  let columns = [];

  function showMore() {
    const chosen = outputs.find(({ name }) => name === output.value);
    const headers = [["", ""], ...found.headers.map((each) => [each, each])];
    columns = chosen.columns.map((name) => [name, select({ required: true }, headers, likeliest(found.headers, name))]);
    fill(more, chosen.type === "table" ? columns.map(([name, header]) => field(`The column ${name}`, header))
      : field("Only this part (optional)", part, "If the value stands in a sentence"));
  }

  showMore();
  return {
    fields: [field("Read it as", output), more],
    buttons: h("button.primary", "Read"),
    moves: () => [{ do: "read", output: output.value, value: part.value || null, arguments: Object.fromEntries(columns.map(([name, header]) => [name, header.value])) }],
  };
}
