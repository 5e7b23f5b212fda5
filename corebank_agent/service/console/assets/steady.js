// A click counts only on the button that the person aimed at. Pages keep their layout still, and this is the net under that.

import { toast } from "./api.js";

const buttonAt = (event) => event.target.closest?.("button") ?? null;
const changes = (button) => button.matches(".changes, form button:not([type=button])");

export function ignoreStrayClicks() {
  let aimed; // The button that the mouse last moved over. After a scroll, whichever it has come to rest on.
  let clicked = null;

  function judge(event) {
    const [button, before] = [buttonAt(event), clicked];
    clicked = button;
    if (!button || event.detail === 0) return; // A key presses the button that has the focus.
    const again = event.detail > 1 && (button !== before || changes(button));
    const slid = changes(button) && event.pointerType === "mouse" && aimed !== undefined && aimed !== button;
    if (!again && !slid) return;
    event.preventDefault();
    event.stopPropagation();
    if (again) return;
    aimed = button;
    toast("That button had just come under the pointer, so the click was ignored. Check it, and click again.");
  }

  addEventListener("pointermove", (event) => (aimed = buttonAt(event)), true);
  addEventListener("wheel", () => (aimed = undefined), { capture: true, passive: true });
  addEventListener("click", judge, true);
}
