// Zoom and full screen for a live view.

import { button, h } from "./dom.js";

const SCALES = [0.5, 0.75, 1, 1.5, 2, 3];

// `screen` holds the picture and what lies over it. `width` gives the session's own, in pixels.
export function zoomable(screen, width) {
  const pane = h(".pane", { tabindex: 0, role: "group", "aria-label": "The session's picture" }, screen);
  const level = h("span.level", { role: "status" }, "Fitted");
  const now = () => screen.offsetWidth / width();
  const full = button("Full screen", () => (filled() ? leave() : enter()), "quiet.full");
  const tools = h(".actions.tools",
    button("Zoom out", () => zoom(SCALES.findLast((each) => each < now() - 0.01)), "quiet"), level,
    button("Zoom in", () => zoom(SCALES.find((each) => each > now() + 0.01) ?? SCALES.at(-1)), "quiet"),
    button("Fit", () => zoom(), "quiet"), full);

  // With no scale, the picture fits its panel. The point in the middle stays there.
  function zoom(scale) {
    const [x, y] = [(pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth, (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight];
    pane.classList.toggle("zoomed", Boolean(scale));
    screen.style.width = scale ? `${scale * width()}px` : "";
    level.textContent = scale ? `${scale * 100}%` : "Fitted";
    pane.scrollTo(x * pane.scrollWidth - pane.clientWidth / 2, y * pane.scrollHeight - pane.clientHeight / 2);
  }

  // The whole page goes full screen with the panel over it, so that toasts still show. On a phone
  // that has no full screen, the panel still fills the window.
  const filled = () => document.body.classList.contains("filled");
  const changed = () => document.fullscreenElement || leave();

  function enter() {
    document.body.classList.add("filled");
    full.textContent = "Leave full screen";
    document.addEventListener("fullscreenchange", changed);
    document.documentElement.requestFullscreen?.().catch(() => {});
  }

  function leave() {
    document.body.classList.remove("filled");
    full.textContent = "Full screen";
    document.removeEventListener("fullscreenchange", changed);
    if (document.fullscreenElement) document.exitFullscreen();
  }

  return { pane, tools, leave };
}
