// Calls to the service, and the two things that any page may do: tell the operator, and ask for a refresh.

import { h } from "./dom.js";

export const bus = new EventTarget();
export const refresh = () => bus.dispatchEvent(new Event("refresh"));
export const toasts = h(".toasts", { role: "status" });

export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

// With a body, it is a POST.
export async function api(path, body, headers = {}) {
  const post = { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
  const response = await fetch(path, body ? post : {}).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok) return answer;
  throw new Refusal(answer?.error || { code: "unreachable", message: "The service does not answer." });
}

export function toast(content, { lasting = false } = {}) {
  const dismiss = h("button.quiet", { type: "button", "aria-label": "Dismiss", onclick: () => note.remove() }, "✕");
  const note = h(".toast", h("div", content), dismiss);
  toasts.append(note);
  if (toasts.children.length > 4) toasts.firstChild.remove();
  if (!lasting) setTimeout(() => note.remove(), 8000);
}

async function send(path, body = {}) {
  await api(path, body).catch((refusal) => toast(refusal.message));
  refresh();
}

export const stopRun = (run) => send(`/v1/runs/${run.run_id}/cancel`);
export const moveRun = (run, background) => send(`/v1/runs/${run.run_id}/background`, { background });
