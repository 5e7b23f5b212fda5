// corebank-actions: lets an application say what can be done on its screen, and when it is done.
// No dependencies. Apache-2.0. See docs/declared-actions.md.
(() => {
  "use strict";
  if (window.corebankActions) return;

  const CONSEQUENCES = ["read", "change", "irreversible"];
  const DEFAULT_PRINCIPAL = "agent";
  const DEFAULT_TIMEOUT_MS = 30000;
  const LOG_ROWS = 1000;

  const definitions = new Map();
  const bindings = new Map();
  const running = new Set();
  const registered = new Map();
  const log = [];
  let seq = 0;
  let announced = "";
  // A random start, so that an offer from before a reload does not match one made after it.
  let lastVersion = Math.floor(Math.random() * 2 ** 30);

  /** Thrown by an action's code when the application says no. */
  class Refusal extends Error {}

  const copy = (value) => JSON.parse(JSON.stringify(value) ?? "null");

  // Input schemas

  const TYPES = {
    string: (value) => typeof value === "string",
    number: Number.isFinite,
    integer: Number.isInteger,
    boolean: (value) => typeof value === "boolean",
    array: Array.isArray,
    object: (value) => value !== null && typeof value === "object" && !Array.isArray(value),
  };
  const CHECKS = {
    enum: (value, options) => options.includes(value),
    pattern: (value, pattern) => new RegExp(pattern, "u").test(value),
    minLength: (value, least) => [...value].length >= least,
    maxLength: (value, most) => [...value].length <= most,
    minimum: (value, least) => value >= least,
    maximum: (value, most) => value <= most,
  };
  const KEYWORDS = [
    ...Object.keys(CHECKS),
    ...["type", "properties", "required", "additionalProperties", "items"],
    ...["title", "description", "examples", "format", "writeOnly"],
  ];

  // A keyword that was silently skipped would look like a check and be none.
  function requireSupported(schema, where) {
    const unknown = Object.keys(schema).find((keyword) => !KEYWORDS.includes(keyword));
    if (unknown) throw new TypeError(`${where}: the keyword "${unknown}" is not supported`);
    if (!Object.hasOwn(TYPES, schema.type)) {
      throw new TypeError(`${where}: type must be one of ${Object.keys(TYPES).join(", ")}`);
    }
    if (schema.additionalProperties) throw new TypeError(`${where}: additionalProperties must be false`);
    if (schema.pattern) new RegExp(schema.pattern, "u");
    for (const [name, part] of Object.entries(schema.properties ?? {})) {
      requireSupported(part, `${where}.${name}`);
    }
    if (schema.items) requireSupported(schema.items, `${where}[]`);
  }

  function* problems(schema, value, where) {
    if (!TYPES[schema.type](value)) return yield `${where} must be of type ${schema.type}`;
    for (const [keyword, holds] of Object.entries(CHECKS)) {
      if (keyword in schema && !holds(value, schema[keyword])) {
        yield `${where} must satisfy ${keyword} ${JSON.stringify(schema[keyword])}`;
      }
    }
    if (schema.type === "array" && schema.items) {
      for (const [index, item] of value.entries()) yield* problems(schema.items, item, `${where}[${index}]`);
    }
    if (schema.type !== "object") return;
    for (const name of schema.required ?? []) {
      if (!Object.hasOwn(value, name)) yield `${where}.${name} is required`;
    }
    for (const [name, part] of Object.entries(value)) {
      if (Object.hasOwn(schema.properties ?? {}, name)) {
        yield* problems(schema.properties[name], part, `${where}.${name}`);
      } else yield `${where}.${name} is not an input of this action`;
    }
  }

  function masked(schema, value) {
    if (!schema) return value;
    if (schema.writeOnly || schema.format === "password") return "[redacted]";
    if (TYPES.array(value)) return value.map((item) => masked(schema.items, item));
    if (!TYPES.object(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, masked(schema.properties?.[k], v)]));
  }

  // Whether a person could do it now

  function within(element, selector) {
    for (let node = element; node; node = node.getRootNode().host) {
      if (node.closest(selector)) return true;
    }
    return false;
  }

  // Out of view is not covered, since a person can scroll.
  function covered(element) {
    const box = element.getBoundingClientRect();
    const stack = element.getRootNode().elementsFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return stack.includes(element) && !element.contains(stack[0]);
  }

  function obstacle({ element, when }) {
    if (!element.isConnected || !element.checkVisibility({ visibilityProperty: true })) {
      return "not_on_screen: its control is not shown";
    }
    if (element.matches(":disabled") || within(element, '[inert], [aria-disabled="true"]')) {
      return "not_available: its control is disabled";
    }
    if ((document.querySelector("dialog:modal") && !within(element, "dialog:modal")) || covered(element)) {
      return "not_available: its control is covered";
    }
    if (running.size) return "busy: another action has not finished";
    return when() ? null : "not_available: the application does not allow it now";
  }

  const allows = ({ principals }, principal) => !principals || principals.includes(principal);

  // Offers

  // A fault in one binding's callbacks withdraws that offer and leaves the others alone.
  function restamp(binding) {
    let blocked;
    try {
      blocked = obstacle(binding);
      binding.seen = JSON.stringify(binding.state());
    } catch (error) {
      blocked = `not_available: ${error}`;
    }
    const stamp = JSON.stringify([blocked, binding.seen]);
    if (stamp !== binding.stamp) Object.assign(binding, { blocked, stamp, version: ++lastVersion });
  }

  function offered(principal) {
    return [...bindings.values()]
      .filter(({ definition, blocked }) => !blocked && allows(definition, principal))
      .map(({ definition: { name, description, inputSchema, consequence }, version }) => {
        return { name, description, inputSchema: copy(inputSchema), consequence, version };
      });
  }

  /** Look at the screen again. Call it after a change that touches no element. */
  function refresh() {
    bindings.forEach(restamp);
    running.forEach((watch) => watch());
    if (!running.size) syncWebMcp();
    const now = JSON.stringify([seq, [...bindings.values()].map((each) => each.blocked ? 0 : each.version)]);
    if (now === announced) return;
    announced = now;
    queueMicrotask(() => window.dispatchEvent(new Event("corebank-actions-change")));
  }

  function offers({ principal = DEFAULT_PRINCIPAL } = {}) {
    refresh();
    return offered(principal);
  }

  function syncWebMcp() {
    const context = document.modelContext ?? navigator.modelContext;
    if (!context?.registerTool) return;
    const wanted = new Map(offered(DEFAULT_PRINCIPAL).map((offer) => [offer.name, offer]));
    for (const [name, { version, withdraw }] of registered) {
      if (wanted.get(name)?.version === version) continue;
      registered.delete(name);
      withdraw();
    }
    for (const { name, description, inputSchema, consequence, version } of wanted.values()) {
      if (registered.has(name)) continue;
      const controller = new AbortController();
      const withdraw = () => (context.unregisterTool ? context.unregisterTool(name) : controller.abort());
      const annotations = { readOnlyHint: consequence === "read", consequentialHint: consequence === "irreversible" };
      const call = (args) => invoke(name, args, { version });
      const tool = { name, description, inputSchema, annotations, execute: call };
      registered.set(name, { version, withdraw });
      (async () => context.registerTool(tool, { signal: controller.signal }))().catch((error) => {
        if (!controller.signal.aborted) console.warn(`corebank-actions: WebMCP did not take ${name}`, error);
      });
    }
  }

  // Running an action

  function record(who, phase, details) {
    log.push({ seq: ++seq, at: new Date().toISOString(), ...who, phase, ...details });
    if (log.length > LOG_ROWS) log.shift();
  }

  function execute(binding, args, who) {
    const { definition, run, verify, timeoutMs } = binding;
    return new Promise((resolve) => {
      restamp(binding);
      const before = binding.seen;
      let returned = null;
      let changed = false;

      function markChanged() {
        if (!changed) record(who, "changed");
        changed = true;
      }

      function finish(invocation, effect, reason = null) {
        if (!running.delete(watch)) return;
        clearTimeout(deadline);
        record(who, "done", { invocation, effect, reason });
        resolve({ invocation, effect, reason, result: returned?.result ?? null });
        queueMicrotask(refresh);
      }

      function fail(error) {
        if (error instanceof Refusal) return finish("performed", "refused", error.message);
        finish("failed", "abandoned", `error: ${error?.message ?? error}`);
        reportError(error);
      }

      function watch() {
        if (binding.seen !== before) markChanged();
        if (!returned) return;
        try {
          if (verify(returned.result, args) === true) {
            if (definition.consequence !== "read") markChanged();
            finish("performed", "verified");
          } else if (bindings.get(definition.name) !== binding) {
            finish("performed", "abandoned", "screen_left: the screen went before the effect was seen");
          }
        } catch (error) {
          fail(error);
        }
      }

      const deadline = setTimeout(() => {
        finish("performed", "abandoned", `timeout: the effect was not seen within ${timeoutMs} ms`);
      }, timeoutMs);
      record(who, "started", { args: masked(definition.inputSchema, copy(args)) });
      running.add(watch);
      refresh();
      (async () => {
        returned = { result: copy(await run(args)) };
        refresh();
      })().catch(fail);
    });
  }

  function whyRefused(name, args, version, principal) {
    const definition = definitions.get(name);
    const binding = bindings.get(name);
    if (!definition) return "not_defined: the application has no such action";
    if (!allows(definition, principal)) return `not_allowed: it is not offered to ${principal}`;
    if (!binding) return "not_bound: no screen has bound it";
    if (binding.blocked) return binding.blocked;
    if (version !== binding.version) return "stale_offer: it is not the offer that the screen makes now";
    const found = [...problems(definition.inputSchema, args, "input")];
    return found.length ? `invalid_input: ${found.join("; ")}` : null;
  }

  /** An agent takes up an offer. Resolves at `done`. */
  async function invoke(name, args, { version, principal } = {}) {
    const who = { actor: "agent", principal: principal ?? DEFAULT_PRINCIPAL, action: name };
    const input = copy(args ?? {});
    refresh();
    const reason = whyRefused(name, input, version, who.principal);
    if (!reason) return execute(bindings.get(name), input, who);
    const outcome = { invocation: "refused", effect: null, reason };
    record(who, "done", outcome);
    refresh();
    return { ...outcome, result: null };
  }

  // The application's side

  /** Say what an action is. This does not offer it. */
  function define({ name, description, inputSchema = { type: "object" }, consequence, principals }) {
    if (typeof name !== "string" || !/^[A-Za-z0-9_-]{1,64}$/.test(name)) {
      throw new TypeError(`An action's name is 1 to 64 letters, digits, _ or -, not ${JSON.stringify(name)}`);
    }
    if (definitions.has(name)) throw new TypeError(`${name} is already defined`);
    if (!description) throw new TypeError(`${name} needs a description`);
    if (!CONSEQUENCES.includes(consequence)) {
      throw new TypeError(`${name}: consequence must be one of ${CONSEQUENCES.join(", ")}`);
    }
    if (principals !== undefined && !Array.isArray(principals)) {
      throw new TypeError(`${name}: principals must be a list of names`);
    }
    if (inputSchema.type !== "object") throw new TypeError(`${name}: inputSchema must be of type object`);
    requireSupported(inputSchema, `${name} input`);
    definitions.set(name, copy({ name, description, inputSchema, consequence, principals }));
  }

  /** Connect an action to the code that its control runs. A later binding replaces an earlier one. */
  function bind(name, { element, run, verify, when, state, signal, timeoutMs = DEFAULT_TIMEOUT_MS }) {
    const definition = definitions.get(name);
    if (!definition) throw new TypeError(`Define ${name} before binding it`);
    if (!(element instanceof Element)) throw new TypeError(`${name} needs the element that a person uses`);
    if (typeof run !== "function") throw new TypeError(`${name} needs a run function`);
    if (!verify && definition.consequence !== "read") {
      throw new TypeError(`${name} changes something, so it needs a verify function`);
    }
    const binding = {
      definition,
      element,
      run,
      timeoutMs,
      verify: verify ?? (() => true),
      when: when ?? (() => true),
      state: state ?? (() => null),
    };
    function unbind() {
      if (bindings.get(name) === binding) bindings.delete(name);
      refresh();
    }
    if (!signal?.aborted) bindings.set(name, binding);
    signal?.addEventListener("abort", unbind);
    queueMicrotask(refresh);
    return { unbind, perform: (args = {}) => execute(binding, args, { actor: "person", action: name }) };
  }

  const everything = { subtree: true, childList: true, attributes: true, characterData: true };
  new MutationObserver(refresh).observe(document, everything);
  for (const type of ["input", "change", "toggle", "transitionend", "animationend", "scrollend", "resize"]) {
    window.addEventListener(type, refresh, { capture: true, passive: true });
  }

  const activity = () => copy(log);
  window.corebankActions = Object.freeze({ define, bind, refresh, Refusal, offers, invoke, activity });
})();
