// The sign-in page, and signing out.

import { api } from "./api.js";
import { button, empty, fill, h } from "./dom.js";
import { field, form } from "./forms.js";
import { when } from "./words.js";

const FAILURES = {
  no_role: "Your account is in none of the groups that may use this console. Ask an admin for access.",
  refused: "The provider did not sign you in.",
  stale: "That sign-in took too long, or was begun in another tab. Try again.",
  unreachable: "The provider cannot be reached. Try again shortly, or sign in with a token.",
  invalid: "The provider's answer was not accepted. An admin can see why in the audit log.",
};
// Set until the next sign-in, so that the provider does not take a colleague at this browser for the last person.
const ASK_AGAIN = "ask-again";

export const brand = () => h(".brand", h("img", { src: "/assets/icon.svg", alt: "", width: 24, height: 24 }), "Corebank");
export const signedIn = () => localStorage.removeItem(ASK_AGAIN);

export async function signOut() {
  await api("/console/signout", {});
  localStorage.setItem(ASK_AGAIN, "1");
  location.reload();
}

export async function showSignIn(fault, then) {
  const { provider } = await api("/signin/ways").catch(() => ({}));
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const withToken = [
    form(() => api("/signin", { token: token.value }).then(then), field("Token", token), h(".actions", h(provider ? "button" : "button.primary", "Sign in"))),
    !provider && empty(["Make one with ", h("code", "corebank token create NAME --role operator")]),
  ];
  const query = () => new URLSearchParams({ page: location.hash.replace(/^#\/?/, ""), again: ASK_AGAIN in localStorage });
  const withProvider = provider && button(`Sign in with ${provider}`, () => location.assign(`/signin/provider?${query()}`), "primary");
  document.title = "Sign in · Corebank";
  fill(document.body, h("main.sign-in", h("section.panel.padded", brand(), h("h1", "Sign in"), fault && h("p.fault", fault),
    provider ? [withProvider, h("details", h("summary", "Use a token"), withToken)] : withToken)));
  (withProvider || token).focus();
}

export async function whySignedOut() {
  const failed = new URLSearchParams(location.search).get("failed");
  if (Object.hasOwn(FAILURES, failed)) {
    if (failed === "no_role") localStorage.setItem(ASK_AGAIN, "1");
    history.replaceState(null, "", `/${location.hash}`);
    return FAILURES[failed];
  }
  const lapsed = await api("/signin/lapsed").catch(() => null);
  const askForOne = ". Ask an admin for a new sign-in link.";
  return lapsed && ["You are signed out because ", {
    token_revoked: [`the token of ${lapsed.name} was revoked (`, when(lapsed.revoked_at), ")", askForOne],
    token_expired: [`the token of ${lapsed.name} expired (`, when(lapsed.expires_at), ")", askForOne],
    expired: "your session has expired.",
    ended: "your session was ended.",
    unknown: "your token or your role has been taken away or replaced.",
  }[lapsed.why]];
}
