// Turns a person's mouse and keys over the live view into the stage's messages.

const BUTTONS = ["left", "middle", "right"];
const MODIFIERS = ["Control", "Alt", "Meta", "Shift"];
const NOT_KEYS = new Set([...MODIFIERS, "AltGraph", "CapsLock", "Dead", "Process", "Unidentified"]);
const DRAG_PIXELS = 4;
const REST_MS = 150;
const WHEEL_MS = 60;
const DOUBLE_ESCAPE_MS = 600;

export function listen(surface, { send, size, leave, copy }) {
  const on = (type, handle) => surface.addEventListener(type, handle, { passive: false });
  let resting = null;
  let turned = null;
  let escaped = -Infinity;

  function pointOf(event) {
    const box = surface.getBoundingClientRect();
    const along = (offset, length, full) => Math.round(Math.min(Math.max(offset / length, 0) * full, full - 1));
    return [along(event.clientX - box.left, box.width, size().width), along(event.clientY - box.top, box.height, size().height)];
  }

  // A click is sent whole when the button comes up, so that the gates judge it before any of it lands.
  on("mousedown", (down) => {
    down.preventDefault();
    surface.focus({ preventScroll: true });
    clearTimeout(resting);
    const at = pointOf(down);
    const held = MODIFIERS.filter((key) => down.getModifierState(key));
    addEventListener("mouseup", (up) => {
      const dragged = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) > DRAG_PIXELS;
      const count = Math.min(Math.max(down.detail, 1), 3);
      if (BUTTONS[down.button]) send({ type: "click", at, to: dragged ? pointOf(up) : null, button: BUTTONS[down.button], count, held });
    }, { once: true });
  });
  on("contextmenu", (event) => event.preventDefault());
  on("mouseleave", () => clearTimeout(resting));
  on("mousemove", (event) => {
    clearTimeout(resting);
    if (!event.buttons) resting = setTimeout(() => surface.hidden || send({ type: "hover", at: pointOf(event) }), REST_MS);
  });

  on("wheel", (event) => {
    event.preventDefault();
    if (!turned) {
      turned = { type: "wheel", at: pointOf(event), by: [0, 0] };
      setTimeout(() => (send(turned), (turned = null)), WHEEL_MS);
    }
    const unit = [1, 16, size().height][event.deltaMode];
    turned.by = [turned.by[0] + event.deltaX * unit, turned.by[1] + event.deltaY * unit];
  });

  on("keydown", (event) => {
    if (event.isComposing || NOT_KEYS.has(event.key)) return;
    const shortcut = (event.ctrlKey || event.metaKey) && !event.altKey && !event.getModifierState("AltGraph");
    const character = [...event.key].length === 1;
    // Characters arrive as `input`, whatever layout made them, and the clipboard as `paste`.
    if (character && (!shortcut || event.key.toLowerCase() === "v")) return;
    if (event.key === "Insert" && event.shiftKey) return;
    event.preventDefault();
    if (shortcut && !event.shiftKey && ["c", "insert"].includes(event.key.toLowerCase())) return copy();
    if (event.key === "Escape") {
      if (event.timeStamp - escaped < DOUBLE_ESCAPE_MS) return leave();
      escaped = event.timeStamp;
    }
    if (character && !/^[a-z0-9]$/i.test(event.key)) return;
    const held = [shortcut && "Control", event.altKey && "Alt", event.shiftKey && "Shift"].filter(Boolean);
    send({ type: "press", key: [...held, event.key].join("+") });
  });

  function flush(event) {
    if (event.isComposing || !surface.value) return;
    send({ type: "type", text: surface.value });
    surface.value = "";
  }

  on("input", flush);
  on("compositionend", flush);
  on("paste", (event) => {
    event.preventDefault();
    const text = event.clipboardData.getData("text/plain");
    if (text) send({ type: "paste", text });
  });
}
