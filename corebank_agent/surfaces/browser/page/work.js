// Keeps count of the work that a document has in hand, so that "done" is an event and not a wait.
// Work that repeats by itself (intervals, timers that re-arm, what they request) is background.

const LONGEST_TIMER_MS = 2000;
const SHORT_TIMER_MS = 20;
const LONGEST_FRAME_MS = 100; // a frame that is out of sight may never be painted
// Promise libraries and renderers chain short timers from one call site. A chain that gets this long is a loop.
const LONGEST_CHAIN = { immediate: 250, short: 25, frame: 2 };

const native = {
  setTimeout: window.setTimeout.bind(window),
  clearTimeout: window.clearTimeout.bind(window),
  stringify: JSON.stringify,
  Promise: window.Promise,
  Map: window.Map,
  listen: EventTarget.prototype.addEventListener,
  post: MessagePort.prototype.postMessage,
};
const on = (target, type, handler) => native.listen.call(target, type, handler, true);

const work = {
  open: new native.Map(), // token -> what is being waited for
  ended: new native.Map(), // call site -> how often work from it has ended since the last action
  periodic: new Set(),
  chains: new native.Map(), // call site -> how many short timers in a row it has set, and when the last ended
  posted: false, // the page has queued a task for itself
  isLeft: false, // the run is loading another address in this one's place
  later: new Set(), // the timers and requests that are under way, but not waited for
  failedLater: false, // the latest such request failed
  failures: [],
  repeating: new Set(), // the kinds of request made in the background
  ignored: [],
  aside: false, // the run reads and fills nothing in this document
  running: null, // the timer whose callback is on the stack
  mayChange: false, // something that is not waited for may still change the screen
  actedOn: false,
  dirty: true,
  wake: [],
};

function tell(message) {
  if (typeof window.__corebankTell === "function") window.__corebankTell(message);
}

function touch() {
  if (work.dirty) return;
  work.dirty = true;
  tell("changed");
}

function begin(token, what) {
  work.open.set(token, what);
  touch();
}

function end(token) {
  if (work.open.delete(token)) for (const wake of work.wake.splice(0)) wake();
}

// Whether the code that is running handles a click or a key, or was put off by code that did.
const answersInput = () =>
  work.running ? Boolean(work.running.answersInput) : /^(key|mouse(up|down)|pointer(up|down)|input$|change$|submit$|(dbl)?click$)/.test(window.event?.type);

function isBackground(site, repeats) {
  if ((work.ended.get(site) || 0) >= repeats) work.periodic.add(site);
  const background = work.periodic.has(site) || Boolean(work.running && work.running.background);
  if (background) work.mayChange = true;
  return background;
}

// A query without what only defeats a cache: the time, or a random fraction. An account number stays.
const steadyQuery = (url) =>
  url.search.replace(/0\.\d{6,}|\d{10,13}/g, (digits) => {
    const isNow = [1, 1000].some((unit) => Math.abs(digits * unit - Date.now()) < 864e5);
    return digits < 1 || isNow ? "" : digits;
  });
const isHere = (url) => Boolean(url) && url.pathname + steadyQuery(url) === location.pathname + steadyQuery(location);

const countEnd = (site) => work.ended.set(site, (work.ended.get(site) || 0) + 1);

// A timer is a link in a chain if it is set just as another from its call site has ended. Any number of
// timers side by side are one link, and a pause starts a new chain.
function nextLink(site, longest) {
  const chain = work.chains.get(site) || work.chains.set(site, { length: 0, endedAt: 0 }).get(site);
  if (work.running?.chain !== chain && performance.now() - chain.endedAt > SHORT_TIMER_MS) chain.length = 0;
  const background = chain.length >= longest || Boolean(work.running?.background);
  return { chain, link: chain.length + 1, background, answersInput: !background && chain.length < 2 && answersInput() };
}

function runAs(timer, self, args) {
  const outer = work.running;
  work.running = timer;
  if (timer.chain) timer.chain.length = Math.max(timer.chain.length, timer.link);
  try {
    return typeof timer.callback === "function" ? timer.callback.apply(self, args) : (0, eval)(String(timer.callback));
  } finally {
    work.running = outer;
    if (timer.chain) timer.chain.endedAt = performance.now();
  }
}

function watchTimer(setName, clearNames, kind) {
  const set = window[setName];
  window[setName] = function (callback, delay, ...rest) {
    const ms = Number(delay) || 0;
    const site = `${ms} ${new Error().stack} ${callback}`;
    const timer = { callback, ms };
    if (ms < SHORT_TIMER_MS) Object.assign(timer, nextLink(site, ms > 0 ? LONGEST_CHAIN.short : LONGEST_CHAIN.immediate));
    else {
      // Only the first timer after an input answers it. One that it sets in turn may be the start of a poll.
      timer.answersInput = ms <= LONGEST_TIMER_MS && answersInput() && !(work.running?.ms >= SHORT_TIMER_MS);
      const repeats = work.running?.callback === callback ? 0 : 1;
      timer.background = !timer.answersInput && (isBackground(site, repeats) || ms > LONGEST_TIMER_MS);
    }
    const fire = function (...args) {
      countEnd(site);
      work.later.delete(id);
      try {
        return runAs(timer, this, args);
      } finally {
        end(kind + id);
      }
    };
    const id = set.call(window, fire, delay, ...rest);
    if (timer.background) {
      work.mayChange = true;
      work.later.add(id);
    } else begin(kind + id, `a timer of ${ms} ms`);
    return id;
  };
  for (const name of clearNames) {
    const clear = window[name];
    window[name] = (id) => {
      end(kind + id);
      work.later.delete(id);
      return clear.call(window, id);
    };
  }
}

watchTimer("setTimeout", ["clearTimeout", "clearInterval"], "timer");

const nativeInterval = window.setInterval;
window.setInterval = function (callback, delay, ...rest) {
  const timer = { callback, background: true };
  work.mayChange = true;
  const fire = function (...args) {
    timer.background = !work.open.has(`timer${id}`);
    return runAs(timer, this, args);
  };
  const id = nativeInterval.call(window, fire, delay, ...rest);
  work.later.add(id);
  // An interval that clears itself is an old way to write "once this is ready", so it gets a timer's time.
  const ms = Number(delay) || 0;
  if (ms <= LONGEST_TIMER_MS && !work.running?.background && !work.aside && /\bclearInterval\b/.test(callback)) {
    begin(`timer${id}`, `a timer of ${ms} ms`);
    native.setTimeout(() => end(`timer${id}`), ms < LONGEST_TIMER_MS / 2 ? LONGEST_TIMER_MS : ms + SHORT_TIMER_MS);
  }
  return id;
};

const nativeFrame = window.requestAnimationFrame;
window.requestAnimationFrame = function (callback) {
  const timer = { callback, ...nextLink(`frame ${callback}`, work.running?.callback === callback ? 0 : LONGEST_CHAIN.frame) };
  if (timer.background) work.mayChange = true;
  else {
    begin(timer, "a paint");
    native.setTimeout(() => end(timer), LONGEST_FRAME_MS);
  }
  return nativeFrame.call(window, (...args) => {
    try {
      runAs(timer, window, args);
    } finally {
      end(timer);
    }
  });
};

// A document that reloads itself from a timer, with nobody acting on it, is a periodic refresh.
if (window.navigation) {
  on(window.navigation, "navigate", (event) => {
    const samePlace = isHere(new URL(event.destination.url)) && !event.destination.sameDocument;
    if (samePlace && work.running && (work.running.background || !work.actedOn)) tell(`refreshing ${work.running.ms}`);
  });
}

function watchMetaRefresh() {
  const meta = document.querySelector("meta[http-equiv=refresh i]");
  const parts = meta && /^\s*([\d.]+)(?:\s*[;,]\s*(?:url\s*=\s*)?['"]?([^'"]*))?/i.exec(meta.content);
  if (!parts) return;
  work.mayChange = true;
  const leaves = parts[2] && !isHere(URL.parse(parts[2], document.baseURI));
  if (!leaves || parts[1] * 1000 > LONGEST_TIMER_MS) return;
  begin(meta, "a redirect");
  native.setTimeout(() => end(meta), parts[1] * 1000 + 250);
}
on(window, "DOMContentLoaded", watchMetaRefresh);

const mutations = new MutationObserver(touch);
const watchRoot = (root) =>
  mutations.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });

for (const type of ["input", "change", "hashchange", "transitionend", "resize", "corebank-actions-change"]) {
  on(window, type, touch);
}

// A script can set these without any mutation or event.
for (const [kind, names] of [
  [HTMLInputElement, ["value", "checked"]],
  [HTMLTextAreaElement, ["value"]],
  [HTMLSelectElement, ["value", "selectedIndex"]],
  [HTMLOptionElement, ["selected"]],
]) {
  for (const name of names) {
    const { get, set } = Object.getOwnPropertyDescriptor(kind.prototype, name);
    const assign = function (value) {
      touch();
      set.call(this, value);
    };
    Object.defineProperty(kind.prototype, name, { get, set: assign, configurable: true, enumerable: true });
  }
}

// Handlers are the only sign that a span is a button, or that a field listens to single keys.
const listeners = new WeakMap();
EventTarget.prototype.addEventListener = function (type) {
  if (type === "beforeunload") tell("parts");
  if (this instanceof Element) listeners.set(this, `${listeners.get(this) || " "}${type} `);
  return native.listen.apply(this || window, arguments);
};
const handles = (element, type) =>
  element.hasAttribute(`on${type}`) || Boolean(element[`on${type}`]) || (listeners.get(element) || "").includes(` ${type} `);

// Renderers put their work off by a message to themselves, which comes sooner than a timer.
MessagePort.prototype.postMessage = function () {
  work.posted = true;
  return native.post.apply(this, arguments);
};

const nextTask = () =>
  new native.Promise((resolve) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = resolve;
    native.post.call(channel.port2, 0);
  });

async function idle() {
  if (document.readyState === "loading") await new native.Promise((resolve) => on(document, "DOMContentLoaded", resolve));
  // What was just set off, such as a javascript: link or the code after a response, runs in a later task.
  let patient = work.actedOn;
  for (let turns = 0; patient || work.open.size > 0; turns += 1) {
    if (work.open.size > 0) await new native.Promise((resolve) => work.wake.push(resolve));
    await nextTask();
    patient = work.posted && turns < LONGEST_CHAIN.immediate;
    work.posted = false;
  }
  if (window.onbeforeunload) tell("parts");
}

function ignore(patterns) {
  work.ignored = patterns.map((pattern) => new RegExp(pattern));
  for (const [token, what] of [...work.open]) if (work.ignored.some((pattern) => pattern.test(what))) end(token);
}
