// The live view of a session, and its controls. It needs only the address of the session's WebSocket.

import { isViewer, refresh, toast } from "./api.js";
import { button, draw, fill, h } from "./dom.js";
import { encoded, field, form, select } from "./forms.js";
import { listen } from "./inputs.js";
import { zoomable } from "./zoom.js";

const GLIDE_MS = 100;
const RETRY_MS = 700;

export function liveView(path) {
  let socket = null;
  let retry = null;
  let closed = false;
  let state = null;
  let size = { width: 1280, height: 800 };
  let lastAction = 0;
  let copying = false;

  const picture = h("img", { alt: "", draggable: "false", hidden: true });
  const keyLabel = h("span.key");
  const cursor = h(".cursor", { hidden: true, "aria-hidden": "true" },
    h("svg", { viewBox: "0 0 16 22", width: 16, height: 22 }, h("path", { d: "M1 1v17l4.500-4 3 7 3-1.300-3-6.700H15z" })), keyLabel);
  // Keys, pastes and composed text arrive only at a field, so one lies unseen over the picture.
  const keyboard = h("textarea.keyboard", { "aria-label": "The application's screen. Keys go to it. Press Escape twice to leave.", autocapitalize: "off", autocomplete: "off", spellcheck: "false", hidden: true });
  const waiting = h("p.empty", "Connecting to the session…");
  const overlay = h(".overlay", { hidden: true });
  const screen = h(".screen", waiting, picture, cursor, keyboard);
  const zoom = zoomable(screen, () => size.width);
  const stage = h(".stage", zoom.pane, overlay);
  const copier = button("Copy the selection", copy, "quiet");
  const command = (type) => () => send({ type });
  // Each button keeps its place whoever has the session, so a second click never lands on the opposite one.
  const [take, goOn, leave] = [button("Take over", command("take"), "changes"), button("Hand back", command("hand_back"), "changes.go-on"), button("Leave paused", command("release"), "changes")];
  const [hint, controls, popup] = [h("span.muted.grow"), h(".actions", take, goOn, leave), h("span")];
  const element = h("section.panel.live", { "aria-label": "Live view" }, h("header", h("h2", "Live view"), hint, popup, controls), h(".toolbar", zoom.tools, !isViewer() && copier), stage);

  const send = (message) => socket?.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
  listen(keyboard, { send, size: () => size, leave: () => goOn.focus(), copy });

  const handlers = {
    picture(message) {
      size = { width: message.width, height: message.height };
      screen.style.setProperty("--shape", size.width / size.height);
      picture.onload = picture.onerror = command("seen");
      picture.src = `data:image/jpeg;base64,${message.jpeg}`;
      [picture.hidden, waiting.hidden] = [false, true];
      popup.dataset.open = message.popup || "";
      showPopup();
    },
    state(message) {
      const became = message.mine && !state?.mine;
      state = message;
      showState();
      if (became && !state.dialog) keyboard.focus({ preventScroll: true });
      refresh();
    },
    action: point,
    options: ({ options, chosen }) => showOptions(options, chosen),
    chooser: showChooser,
    copied,
    notice: ({ text }) => toast(text),
    unavailable({ code, text }) {
      if (code !== "no_session") waiting.textContent = text;
    },
  };

  function connect() {
    socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path}`);
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      handlers[message.type]?.(message);
    };
    socket.onclose = () => {
      if (closed) return;
      state = null;
      showState();
      refresh();
      retry = setTimeout(connect, RETRY_MS);
    };
  }

  function showState() {
    const { owner, mine, person, dialog } = state || {};
    element.dataset.owner = owner || "";
    keyboard.hidden = copier.disabled = !mine;
    cursor.classList.toggle("mine", Boolean(mine));
    hint.textContent = mine ? "You have it. All that you do is recorded in your name."
      : { person: `You are watching ${person}.`, nobody: "The session is held for a person.", automation: "You are watching." }[owner] || "Not connected.";
    controls.hidden = isViewer();
    [take.disabled, goOn.disabled, leave.disabled] = [!owner || owner === "person", !mine && owner !== "nobody", !mine];
    goOn.textContent = owner === "nobody" ? "Resume as it is" : "Hand back";
    take.classList.toggle("primary", owner === "nobody");
    goOn.classList.toggle("primary", Boolean(mine));
    showPopup();
    if (dialog) showDialog(dialog);
    else hideOverlay();
  }

  function showPopup() {
    draw(popup, [state?.mine, popup.dataset.open], ([mine, open]) => mine && open && button("Close the pop-up", command("close_popup")));
  }

  // An action that comes while the cursor is still gliding is jumped to, so the cursor never falls behind.
  function point({ action, x, y, key }) {
    const now = performance.now();
    keyLabel.textContent = key || { type: "typing", select: "choosing" }[action] || "";
    if (x === null) return;
    cursor.style.transitionDuration = cursor.hidden || now - lastAction < GLIDE_MS ? "0s" : `${GLIDE_MS}ms`;
    lastAction = now;
    cursor.hidden = false;
    const place = { left: `${(100 * x) / size.width}%`, top: `${(100 * y) / size.height}%` };
    Object.assign(cursor.style, place);
    if (action !== "click" && action !== "check") return;
    const mark = h(".click-mark");
    Object.assign(mark.style, place);
    screen.append(mark);
    setTimeout(() => mark.remove(), 600);
  }

  function showOverlay(name, cancel, ...content) {
    const onkeydown = (event) => event.key === "Escape" && cancel();
    fill(overlay, h(".sheet", { role: "dialog", "aria-label": name, onkeydown }, content));
    overlay.hidden = false;
    overlay.firstChild.scrollIntoView({ block: "nearest" });
    overlay.querySelector("input,select,textarea,button").focus({ preventScroll: true });
  }

  function hideOverlay() {
    if (overlay.hidden) return;
    overlay.hidden = true;
    keyboard.focus({ preventScroll: true });
  }

  function showDialog({ kind, text }) {
    const reply = kind === "prompt" && h("input", { autocomplete: "off" });
    const answer = (given) => send({ type: "dialog", text: given });
    showOverlay("The application's dialog", () => answer(null), h("h3", "The application says"),
      h("p", text || "Leave this page? Changes may not be saved."), reply && field("Reply", reply),
      h(".actions", button("OK", () => answer(reply ? reply.value : ""), "primary"), kind !== "alert" && button("Cancel", () => answer(null))));
  }

  function showOptions(options, chosen) {
    const usable = options.map((text, index) => [String(index), text]).filter(([, text]) => text !== null);
    const list = select({ size: Math.max(2, Math.min(usable.length, 10)) }, usable, String(options.indexOf(chosen)));
    const choose = () => {
      if (list.value) send({ type: "choose", option: Number(list.value) });
      hideOverlay();
    };
    list.addEventListener("dblclick", choose);
    list.addEventListener("keydown", (event) => event.key === "Enter" && (event.preventDefault(), choose()));
    showOverlay("The list's options", hideOverlay, field("Options", list), h(".actions", button("Choose", choose, "primary"), button("Cancel", hideOverlay)));
  }

  function showChooser({ multiple, most }) {
    const limit = `${most / 2 ** 20} MB`;
    const input = h("input", { type: "file", multiple, required: true });
    async function upload() {
      const files = [...input.files];
      if (files.reduce((sum, file) => sum + file.size, 0) > most) throw new Error(`That is over the limit of ${limit}.`);
      send({ type: "upload", files: await Promise.all(files.map(encoded)) });
      hideOverlay();
    }
    showOverlay("The application asks for a file", hideOverlay, h("h3", "The application asks for a file"),
      form(upload, field(multiple ? "Files" : "File", input, `Up to ${limit}${multiple ? " in all" : ""}. The name, size and hash go on record.`),
        h(".actions", h("button.primary", "Upload"), button("Cancel", hideOverlay))));
  }

  function copy() {
    copying = true;
    send({ type: "copy" });
  }

  // Each of a person's tabs gets the text. A browser lends its clipboard only over HTTPS or on loopback.
  async function copied({ text }) {
    if (!copying) return;
    copying = false;
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    } catch {
      const box = h("textarea", { readonly: true, rows: 6 }, text);
      showOverlay("The selected text", hideOverlay, field("The selected text", box, "Press Ctrl+C to copy it."), h(".actions", button("Close", hideOverlay)));
      box.select();
    }
  }

  showState();
  connect();
  return {
    element,
    screen,
    stage,
    tools: zoom.tools,
    size: () => size,
    close() {
      closed = true;
      zoom.leave();
      clearTimeout(retry);
      socket.close();
    },
  };
}
