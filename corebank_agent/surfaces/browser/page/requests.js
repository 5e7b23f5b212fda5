// Counts a document's requests as work in hand, unless they are background.

const LONGEST_BODY = 65536; // characters

// A request that stays open where the run reads nothing is a long poll, or no business of the run's.
function letGoOfRequests() {
  for (const token of work.aside ? [...work.open.keys()] : []) {
    if (!token.isRead) continue;
    const letGo = () => {
      work.mayChange ||= work.open.has(token);
      end(token);
    };
    token.isRead = false;
    native.setTimeout(letGo, token.started + LONGEST_TIMER_MS - performance.now());
  }
}

// A long poll is made again as soon as it is answered. A request that is not was only slow.
function tellIfAnswered(sent, status) {
  if (status > 0 && status < 400 && !sent[0].startsWith("GET ")) tell(`answered ${native.stringify(sent)}`);
}

// Returns what to call with the status once the request has ended: 0 if it failed, null if it was aborted.
// A reply that reports an error counts as a failure with the status 200.
function watchRequest(method, address, body) {
  let url;
  try {
    url = new URL(address, document.baseURI);
  } catch {
    return () => {};
  }
  const request = `${String(method || "GET").toUpperCase()} ${url.origin}${url.pathname}`;
  const text = body instanceof FormData ? String(new URLSearchParams(body)) : String(body ?? "");
  const sent = [request, url.search, text.slice(0, LONGEST_BODY)];
  const site = `${request} ${steadyQuery(url)} ${steadyQuery({ search: text })} ${new Error().stack}`;
  // What an action sets off is waited for, even if the page also asks for the same by itself.
  if ((!answersInput() && isBackground(site, 1)) || work.ignored.some((pattern) => pattern.test(request))) {
    const kind = request.startsWith("GET ") ? request : sent.join().replace(/\d+/g, "");
    if (!work.repeating.has(kind)) tell(`polls ${native.stringify(sent)}`);
    work.repeating.add(kind);
    work.later.add(url);
    return (status) => {
      tellIfAnswered(sent, status);
      if (work.later.delete(url)) work.failedLater = status === 0 || status >= 400;
    };
  }
  const token = { isRead: request.startsWith("GET "), started: performance.now(), sent };
  begin(token, request);
  letGoOfRequests();
  return (status, reply) => {
    if (!work.open.has(token)) return tellIfAnswered(sent, status);
    if (status === 0 || status >= 400) work.failures.push([sent, status]);
    else if (isErrorReply(reply)) work.failures.push([sent, 200]);
    countEnd(site);
    end(token);
  };
}

const nativeFetch = window.fetch;
window.fetch = function (resource, options) {
  const given = resource instanceof Request ? resource : { url: String(resource) };
  if (work.isLeft && !options?.keepalive && !given.keepalive) return new native.Promise(() => {});
  const ended = watchRequest(options?.method || given.method, given.url, options?.body);
  return nativeFetch.call(window, resource, options).then(
    (response) => {
      // The request lasts until its body is in, except for a stream that never ends.
      if (/event-stream/.test(response.headers.get("content-type") || "")) ended(response.status);
      else response.clone().arrayBuffer().then((reply) => ended(response.status, reply), () => ended(0));
      return response;
    },
    (error) => {
      ended(error && error.name === "AbortError" ? null : 0);
      throw error;
    },
  );
};

for (const name of ["text", "json", "blob", "arrayBuffer", "formData"]) {
  const read = Response.prototype[name];
  Response.prototype[name] = function () {
    if (work.open.size === 0) return read.call(this);
    const token = {};
    begin(token, "a response body");
    return read.call(this).finally(() => end(token));
  };
}

const opened = new WeakMap();
const { open: nativeOpen, send: nativeSend } = XMLHttpRequest.prototype;
XMLHttpRequest.prototype.open = function (method, url) {
  opened.set(this, [method, url]);
  return nativeOpen.apply(this, arguments);
};
XMLHttpRequest.prototype.send = function (body) {
  if (work.isLeft) return undefined;
  const ended = watchRequest(...(opened.get(this) || []), body);
  on(this, "abort", () => ended(null));
  on(this, "loadend", () => ended(this.status, ["blob", "document"].includes(this.responseType) ? null : this.response));
  try {
    return nativeSend.apply(this, arguments);
  } catch (error) {
    ended(0);
    throw error;
  }
};

// Before fetch, a value came as a script that the page added to itself.
const nativeCreate = Document.prototype.createElement;
Document.prototype.createElement = function () {
  const element = nativeCreate.apply(this, arguments);
  if (element.localName !== "script") return element;
  const timer = { background: work.running?.background, callback() {
    const loads = element.isConnected && !element.noModule && /^$|javascript|module/i.test(element.type);
    if (!loads || !element.src.startsWith(`${location.origin}/`)) return;
    const ended = watchRequest("GET", element.src);
    on(element, "load", () => ended(200));
    on(element, "error", () => ended(0));
  } };
  queueMicrotask(() => runAs(timer));
  return element;
};

// A request is given with its query and body, from which the session works out what it calls.
const waitingFor = () => [...work.open].map(([token, what]) => token.sent || [what, "", ""]);

function letGo(requests) {
  for (const token of [...work.open.keys()]) {
    if (!requests.some((sent) => token.sent?.every((part, at) => part === sent[at]))) continue;
    work.mayChange = true;
    end(token);
  }
}

// What a page saves as it is left is nothing that the run was asked to save. A beacon is still ruled on.
function leave() {
  work.isLeft = true;
}
