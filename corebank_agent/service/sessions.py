"""Sign-ins to the console. A browser holds a random key, whose hash is stored, so any node can end it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from corebank_agent.control import audit_log
from corebank_agent.control.identity import identity
from corebank_agent.errors import CorebankError
from corebank_agent.service import revocations
from corebank_agent.service.models import Json, Principal, Role
from corebank_agent.service.store import Store
from corebank_agent.service.tables import sessions
from corebank_agent.service.tokens import Tokens, digest_of, record_failed_sign_in
from corebank_agent.settings import Settings

KEY_PREFIX = "cbs_"
_KEPT_SECONDS = 7 * 86_400  # For so long, a browser is told why it was signed out.
_BY_DIGEST = sa.select(sessions).where(sessions.c.digest == sa.bindparam("digest"))


class SessionInfo(BaseModel):
    name: str
    role: Role
    created_at: datetime
    expires_at: datetime


def groups_by_role(settings: Settings) -> dict[Role, list[str]]:
    """The highest role comes first."""
    return {
        "admin": settings.oidc_admin_groups,
        "operator": settings.oidc_operator_groups,
        "viewer": settings.oidc_viewer_groups,
    }


class Sessions:
    """Every method blocks."""

    def __init__(self, settings: Settings, store: Store, tokens: Tokens) -> None:
        self._settings, self._store, self._tokens = settings, store, tokens

    def start_with_token(self, token: str) -> str:
        """Returns the browser's key. The session never outlives the token."""
        who = self._tokens.identify(token)
        if not who.sees_every_run:
            record_failed_sign_in(self._store, who.name, "an agent's token")
            raise CorebankError(
                "forbidden", "The console needs a token with the role viewer, operator or admin."
            )
        return self._start(who.name, who.role, {"token": digest_of(token)}, {"method": "token"})

    def start_for_person(self, name: str, groups: Collection[str], about: Json) -> str | None:
        """Returns the browser's key, or None if none of the person's groups has a role."""
        if (role := self._role(groups)) is None:
            return None
        counted = sorted(
            {each for known in groups_by_role(self._settings).values() for each in known} & {*groups}
        )
        proof = {"issuer": self._settings.oidc_issuer, "groups": counted}
        return self._start(name, role, proof, {"method": "oidc", "groups": counted} | about)

    def _start(self, name: str, role: Role, proof: Json, about: Json) -> str:
        key, now = KEY_PREFIX + secrets.token_urlsafe(32), time.time()
        times = {"created_at": now, "expires_at": now + self._settings.session_hours * 3600}
        with self._store.transaction() as connection:
            connection.execute(sessions.delete().where(sessions.c.expires_at < now - _KEPT_SECONDS))
            connection.execute(
                sessions.insert().values(digest=digest_of(key), name=name, role=role, proof=proof, **times)
            )
            audit_log.record(connection, "sign_in", "signed_in", name, role=role, **about)
        return key

    def _role(self, groups: Collection[str]) -> Role | None:
        roles = groups_by_role(self._settings)
        return next((role for role in roles if not set(roles[role]).isdisjoint(groups)), None)

    def holder(self, key: str) -> Principal | None:
        """The role is worked out each time, so a group that leaves the settings loses it at once."""
        row = self._row(key)
        if row is None or row["ended_by"] is not None or row["expires_at"] <= time.time():
            return None
        if token := row["proof"].get("token"):
            return self._tokens.holder(token)
        role = (
            self._role(row["proof"]["groups"])
            if row["proof"]["issuer"] == self._settings.oidc_issuer
            else None
        )
        return role and Principal(row["name"], role)

    def lapse(self, key: str) -> Json:
        """Why a key no longer works, for the sign-in page."""
        row = self._row(key)
        token = self._tokens.known(row["proof"].get("token", "") if row else digest_of(key))
        if token and token.state != "live":
            return {"why": f"token_{token.state}"} | token.model_dump(
                include={"name", "revoked_at", "expires_at"}
            )
        if row and row["ended_by"] is not None:
            return {"why": "ended"}
        return {"why": "expired" if row and row["expires_at"] <= time.time() else "unknown"}

    def _row(self, key: str) -> sa.RowMapping | None:
        return next(iter(self._store.rows(_BY_DIGEST, digest=digest_of(key))), None)

    def sign_out(self, key: str, by: str) -> None:
        with self._store.transaction() as connection:
            connection.execute(
                sessions.update().where(sessions.c.digest == digest_of(key)).values(ended_by=by)
            )
            audit_log.record(connection, "sign_in", "signed_out", by)
        revocations.remember(self._store, [digest_of(key)])

    def end(self, name: str, by: str) -> int:
        """End someone's sessions in every browser. A person can also be named by their mark alone."""
        theirs = [row for row in self._open() if identity(row["name"]) == identity(name)]
        if not theirs:
            raise CorebankError("token_not_found", f"Nobody called {name[:200]} is signed in.")
        digests = [row["digest"] for row in theirs]
        ended = sessions.update().where(sessions.c.digest.in_(digests))
        with self._store.transaction() as connection:
            connection.execute(ended.values(ended_by=by))
            audit_log.record(
                connection, "sign_in", "sessions_ended", by, theirs[0]["name"], sessions=len(theirs)
            )
        revocations.remember(self._store, digests)
        return len(theirs)

    def all(self) -> list[SessionInfo]:
        return [SessionInfo.model_validate(dict(row)) for row in self._open()]

    def _open(self) -> list[sa.RowMapping]:
        query = sa.select(sessions).where(sessions.c.ended_by.is_(None), sessions.c.expires_at > time.time())
        rows = self._store.rows(query.order_by(sessions.c.created_at.desc()))
        return [
            row for row in rows if "token" not in row["proof"] or self._tokens.holder(row["proof"]["token"])
        ]
