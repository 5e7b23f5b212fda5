// What a page sends that the browser cannot be asked to hold: socket messages, and a form's second submit.

const outbox = { waiting: new native.Map(), count: 0 };

// A new window has no way to ask until the session has taken it up.
function ask(question) {
  return new native.Promise((resolve) => {
    outbox.waiting.set(++outbox.count, resolve);
    const message = `socket ${outbox.count} ${question}`;
    const put = () => (window.__corebankTell ? tell(message) : native.setTimeout(put, SHORT_TIMER_MS));
    put();
  });
}

async function encoded(blob) {
  let text = "";
  for (const byte of new Uint8Array(await blob.arrayBuffer())) text += String.fromCharCode(byte);
  return btoa(text);
}

const turns = new WeakMap(); // socket -> the end of what it has been told to do
const { send: socketSend, close: socketClose } = WebSocket.prototype;

const socketName = (socket) => `WS ${socket.url.replace("ws", "http").split("?")[0]}`;

function inTurn(socket, job) {
  const done = (turns.get(socket) || native.Promise.resolve()).then(job).catch(() => false);
  turns.set(socket, done);
  return done;
}

// Not every message has an answer, so one is waited for only as long as a timer is.
async function awaitAnswer(socket, sending, site) {
  const token = {};
  begin(token, socketName(socket));
  const ended = () => end(token);
  if (await sending) {
    for (const type of ["message", "close"]) native.listen.call(socket, type, ended, { once: true });
    native.setTimeout(ended, LONGEST_TIMER_MS);
    work.mayChange = true;
  } else ended();
  countEnd(site);
}

WebSocket.prototype.send = function (data) {
  if (this.readyState !== this.OPEN) return socketSend.call(this, data);
  const isText = !(data instanceof Blob || data instanceof ArrayBuffer || ArrayBuffer.isView(data));
  const copy = isText ? String(data) : new Blob([data]);
  const sending = inTurn(this, async () => {
    const allowed = await ask(`${isText ? "text" : "binary"} ${this.url} ${await encoded(new Blob([copy]))}`);
    if (allowed) socketSend.call(this, copy);
    return allowed;
  });
  const site = `${socketName(this)} ${copy}`;
  const answersHost = window.event?.type === "message" && window.event.target === this;
  const sent = [socketName(this), "", isText ? copy.slice(0, LONGEST_BODY) : ""];
  if (answersHost || (!answersInput() && isBackground(site, 1))) tell(`polls ${native.stringify(sent)}`);
  else awaitAnswer(this, sending, site);
};

WebSocket.prototype.close = function (...given) {
  if (turns.has(this)) inTurn(this, () => socketClose.apply(this, given));
  else socketClose.apply(this, given);
};

window.WebSocket = WebSocket.prototype.constructor = new Proxy(WebSocket, {
  construct(kind, given, target) {
    const socket = Reflect.construct(kind, given, target);
    inTurn(socket, async () => (await ask(`open ${socket.url} `)) || socketClose.call(socket));
    return socket;
  },
});
delete window.WebSocketStream;

// Submitting a form again cancels its first submit, whose reply is then lost. So while that one is on its
// way, a second that says the same is dropped.
const LEAVING = Symbol.for("corebank.leaving");
let leavingBy = null;

function saying(form) {
  const controls = Object.getOwnPropertyDescriptor(HTMLFormElement.prototype, "elements").get.call(form);
  const values = [...controls].map((each) => [each.name, each.value, each.checked, [...(each.selectedOptions || [])].map((one) => one.index)]);
  return native.stringify([...["action", "method", "target"].map((name) => Element.prototype.getAttribute.call(form, name)), values]);
}

function repeats(form, button) {
  const first = form[LEAVING];
  return Boolean(first?.isOnItsWay()) && first.said === saying(form) && (!button || !first.button || button === first.button);
}

if (window.navigation) {
  on(window.navigation, "navigate", (event) => {
    if (event.destination.sameDocument || event.downloadRequest !== null || !event.destination.url.startsWith("http")) return;
    const source = event.sourceElement;
    const form = source?.form?.localName === "form" ? source.form : source;
    const again = leavingBy && !leavingBy.defaultPrevented && leavingBy.destination.url === event.destination.url;
    if (form?.localName !== "form" && again && !leavingBy.formData) return event.preventDefault();
    leavingBy = event;
    if (form?.localName !== "form") return;
    const isOnItsWay = () => leavingBy === event && !event.defaultPrevented && document.defaultView !== null;
    form[LEAVING] = { said: saying(form), button: source === form ? null : source, isOnItsWay };
  });
  on(window.navigation, "navigatesuccess", () => (leavingBy = null)); // the page has handled it by itself
}

const formSubmit = HTMLFormElement.prototype.submit;
HTMLFormElement.prototype.submit = function () {
  if (!repeats(this, null)) formSubmit.call(this);
};
native.listen.call(window, "submit", (event) => repeats(event.target, event.submitter) && event.preventDefault());

Object.defineProperty(window, "__corebankSending", {
  value: Object.freeze({
    answer(number, allowed) {
      outbox.waiting.get(number)?.(allowed);
      outbox.waiting.delete(number);
    },
    stayed() {
      leavingBy = null;
      work.isLeft = false;
    },
  }),
});
