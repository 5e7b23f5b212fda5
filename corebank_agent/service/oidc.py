"""Sign-in through an OpenID Connect provider: the code flow, with PKCE, a state and a nonce."""

from __future__ import annotations

import hmac
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

import httpx2

from corebank_agent.control.identity import person_name
from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Json
from corebank_agent.service.sessions import groups_by_role
from corebank_agent.settings import Settings
from corebank_agent.vault import Vault

if TYPE_CHECKING:
    from authlib.integrations.starlette_client import StarletteOAuth2App

Cause = Literal["stale", "refused", "unreachable", "invalid", "no_role"]

FLOW_SECONDS = 600
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_TIMEOUT_SECONDS = 15
_CLOCK_SKEW_SECONDS = 60


class SignInFailed(Exception):
    """The browser is told the `cause`, and the audit log also gets `why` and `who`."""

    def __init__(self, cause: Cause, why: str, who: str = "") -> None:
        self.cause, self.why, self.who = cause, why, who


@dataclass(frozen=True)
class Person:
    name: str
    groups: list[str]
    about: Json


def provider_for(settings: Settings, vault: Vault) -> Provider | None:
    """Checks the settings, but asks the provider nothing: the service must start while that is down."""
    needed = {
        "COREBANK_OIDC_ISSUER": settings.oidc_issuer,
        "COREBANK_OIDC_CLIENT_ID": settings.oidc_client_id,
        "COREBANK_OIDC_ADMIN_GROUPS (or _OPERATOR_GROUPS or _VIEWER_GROUPS)": any(
            groups_by_role(settings).values()
        ),
    }
    if not any(needed.values()):
        return None
    if missing := [name for name, value in needed.items() if not value]:
        raise CorebankError(
            "settings_invalid", f"Sign-in through OpenID Connect also needs {' and '.join(missing)}."
        )
    if not _is_protected(str(settings.oidc_issuer)):
        raise CorebankError(
            "settings_invalid", "COREBANK_OIDC_ISSUER must start with https://, unless it is on loopback."
        )
    return Provider(settings, vault)


class Provider:
    """It keeps nothing between sign-ins, so any node can finish one, and new keys count at once."""

    def __init__(self, settings: Settings, vault: Vault) -> None:
        self._settings, self._vault, self._issuer = settings, vault, str(settings.oidc_issuer)

    async def begin(self, callback: str, page: str, *, ask_again: bool) -> tuple[str, str]:
        """Where to send the browser, and the sealed flow for it to keep."""
        with _translated():
            client = await self._client()
            flow = await client.create_authorization_url(
                callback, **({"prompt": "login"} if ask_again else {})
            )
        address = flow.pop("url")
        flow |= {"callback": callback, "page": page, "until": time.time() + FLOW_SECONDS}
        return address, self._vault.seal({"sign_in_flow": flow})

    async def finish(self, sealed: str, answer: Mapping[str, str]) -> tuple[Person, str]:
        """Who has come back with this answer from the provider, and the page that they had asked for."""
        flow = self._flow(sealed, answer.get("state", ""))
        if "error" in answer or "code" not in answer:
            raise SignInFailed(
                "refused", f"The provider answered {answer.get('error', 'with no code')[:60]}."
            )
        if answer.get("iss", self._issuer) != self._issuer:
            raise SignInFailed("invalid", "The answer names another issuer.")
        with _translated():
            client = await self._client()
            token = await client.fetch_access_token(
                flow["callback"], code=answer["code"], code_verifier=flow["code_verifier"]
            )
            signed = await client.parse_id_token(token, flow["nonce"], leeway=_CLOCK_SKEW_SECONDS)
            if signed is None or not isinstance(signed["sub"], str) or not signed["sub"]:
                raise SignInFailed("invalid", "The provider gave no ID token that names a subject.")
            claims: Json = dict(signed)
            lacking = self._groups(claims) is None or "name" not in claims
            if lacking and "userinfo_endpoint" in client.server_metadata:
                claims = dict(await client.userinfo(token={**token, "userinfo": signed})) | claims
        return self._person(claims), flow["page"]

    def _flow(self, sealed: str, state: str) -> Json:
        try:
            flow: Json = self._vault.open(sealed)["sign_in_flow"]
        except (CorebankError, KeyError, TypeError):
            raise SignInFailed("stale", "This browser had not begun a sign-in.") from None
        if flow["until"] < time.time() or not hmac.compare_digest(flow["state"].encode(), state.encode()):
            raise SignInFailed("stale", "The answer is too late, or is for another sign-in.")
        return flow

    def _person(self, claims: Json) -> Person:
        texts = {key: value for key, value in claims.items() if isinstance(value, str) and value.strip()}
        called = next((texts[key] for key in ("name", "preferred_username", "email") if key in texts), "")
        name = person_name(self._issuer, claims["sub"], called)
        if (groups := self._groups(claims)) is None:
            raise SignInFailed(
                "no_role", f"The provider sent no claim {self._settings.oidc_groups_claim}.", name
            )
        about: Json = {
            key: texts[key][:255] for key in ("sub", "preferred_username", "email") if key in texts
        }
        return Person(name, groups, about)

    def _groups(self, claims: Json) -> list[str] | None:
        """The claim's name is taken whole, or else as a path such as realm_access.roles."""
        name = self._settings.oidc_groups_claim
        found: Any = claims
        for key in [name] if name in claims else name.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        if isinstance(found, str):
            return [found]
        return [each for each in found if isinstance(each, str)] if isinstance(found, list) else None

    async def _client(self) -> StarletteOAuth2App:
        from authlib.integrations.starlette_client import OAuth

        settings = self._settings
        scopes = dict.fromkeys(["openid", *settings.oidc_scopes.replace(",", " ").split()])
        client: StarletteOAuth2App = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret,
            issuer=self._issuer,
            server_metadata_url=f"{self._issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(scopes),
                "code_challenge_method": "S256",
                "timeout": _TIMEOUT_SECONDS,
            },
        )
        described = await client.load_server_metadata()
        for key in ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint"):
            if key in described and not _is_protected(described[key]):
                raise SignInFailed("invalid", f"The provider's {key} does not start with https://.")
        methods = described.get("token_endpoint_auth_methods_supported", ())
        if (
            settings.oidc_client_secret
            and "client_secret_post" in methods
            and "client_secret_basic" not in methods
        ):
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        return client


def _is_protected(address: str) -> bool:
    try:
        parts = urlsplit(address)
    except ValueError:
        return False
    return bool(parts.hostname) and (
        parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK)
    )


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except SignInFailed:
        raise
    except httpx2.HTTPStatusError as error:
        why = f"The provider answered {error.response.status_code} at {error.request.url.path}."
        raise SignInFailed("unreachable", why) from None
    except httpx2.HTTPError as error:
        raise SignInFailed(
            "unreachable", f"The provider cannot be reached: {error or type(error).__name__}"
        ) from None
    except Exception as error:  # noqa: BLE001 - whatever is wrong with a provider's answer, nobody is let in
        raise SignInFailed(
            "invalid", f"The provider's answer was not accepted: {type(error).__name__}: {error}"
        ) from None
