// Calls to the service, and the two things that any page may do: tell the operator, and ask for a refresh.

import { h } from "./dom.js";

export const bus = new EventTarget();
export const refresh = () => bus.dispatchEvent(new Event("refresh"));
export const toasts = h(".toasts", { role: "status" });

// `me` is whoever is signed in, once the first pulse has come.
export const session = { me: null };
export const isViewer = () => session.me?.role === "viewer";
// A person who has signed in through the provider keeps the mark at the end of their name, whatever they are called.
const identity = (name) => name?.match(/ \((sso:[0-9a-f]{12})\)$/)?.[1] ?? name;
export const isMe = (name) => identity(name) === identity(session.me.name);

export class Refusal extends Error {
  constructor({ code, message, fields = {} }) {
    super(message);
    Object.assign(this, { code, fields });
  }
}

const FAULT = { code: "internal_error", message: "The service failed on this request. Its log says why." };
const UNREACHABLE = { code: "unreachable", message: "The service does not answer." };

// With a body, it is a POST unless `method` says otherwise.
export async function api(path, body, headers = {}, method = "POST") {
  const post = { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
  const response = await fetch(path, body ? post : { headers }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok) return answer;
  throw new Refusal(answer?.error || (response?.status === 500 ? FAULT : UNREACHABLE));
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

// A colleague may have been quicker, and then the card's own form is no longer there to say so.
export async function answerCard(card, verb, body) {
  try {
    return await api(`/v1/interventions/${card.id}/${verb}`, body);
  } catch (refusal) {
    if (refusal.code === "intervention_closed") toast("That card was closed just before, so your answer changed nothing.");
    throw refusal;
  }
}

export const moveRun = (run, background) => send(`/v1/runs/${run.run_id}/background`, { background });
