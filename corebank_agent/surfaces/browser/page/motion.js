// Work that no timer or request shows: a worker's answer, and a branch or a menu that slides into place.

const LONGEST_MOTION_MS = 1500;
const STILL_FRAMES = 3;

const silentWorkers = new WeakSet();
const nativePost = Worker.prototype.postMessage;
Worker.prototype.postMessage = function () {
  const result = nativePost.apply(this, arguments);
  if (silentWorkers.has(this) || work.running?.background || work.open.has(this)) return result;
  begin(this, "a worker");
  const late = native.setTimeout(() => {
    silentWorkers.add(this);
    work.mayChange = true;
    end(this);
  }, LONGEST_TIMER_MS);
  const answered = () => {
    native.clearTimeout(late);
    end(this);
  };
  for (const type of ["message", "error"]) native.listen.call(this, type, answered, { once: true });
  return result;
};

const nextFrame = () =>
  new native.Promise((resolve) => {
    nativeFrame.call(window, resolve);
    native.setTimeout(resolve, LONGEST_FRAME_MS);
  });

const ends = (animation) => animation.playState === "running" && animation.effect.getComputedTiming().endTime < LONGEST_MOTION_MS;

// A script's animation re-arms itself, so it would be taken for background work.
async function awaitStillness() {
  const [token, deadline] = [{}, performance.now() + LONGEST_MOTION_MS];
  let still = 0;
  const changes = new MutationObserver(() => (still = 0));
  changes.observe(document, { subtree: true, childList: true, attributeFilter: ["style", "class"] });
  begin(token, "a movement");
  while (still < STILL_FRAMES && performance.now() < deadline) {
    await nextFrame();
    still = work.open.size > 1 || document.getAnimations().some(ends) ? 0 : still + 1;
  }
  changes.disconnect();
  end(token);
}

// Only what is known to slide pays for the wait: a tree, a context menu and a drop.
for (const type of ["mouseup", "dragend"]) {
  on(window, type, (event) => {
    if (!event.isTrusted || !aimed.element) return;
    if (event.button === 2 || drop.onto || aimed.element.closest("[role=tree],[role=treeitem]")) awaitStillness();
    drop.onto = null;
  });
}
