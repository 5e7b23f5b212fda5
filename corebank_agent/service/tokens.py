"""Named tokens, which can expire and be revoked. Only a hash is stored, so a token is shown once."""

from __future__ import annotations

import hashlib
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import BaseModel

from corebank_agent.control import audit_log
from corebank_agent.errors import CorebankError
from corebank_agent.service import revocations
from corebank_agent.service.models import Principal, Role
from corebank_agent.service.store import Store
from corebank_agent.service.tables import tokens

NAME_PATTERN = r"^[a-z0-9][a-z0-9._@-]{0,63}$"
SCOPE_PATTERN = r"^[a-z0-9_.*]{1,64}$"
MOST_LIMITS = 200

_BY_DIGEST = sa.select(tokens).where(tokens.c.digest == sa.bindparam("digest"))
_LAST_YEAR = 2999


class TokenInfo(BaseModel):
    name: str
    role: Role
    capabilities: list[str]
    deployments: list[str]
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None

    @property
    def state(self) -> str:
        expired = self.expires_at is not None and self.expires_at.timestamp() <= time.time()
        return "revoked" if self.revoked_at else "expired" if expired else "live"


class Tokens:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._temporary: dict[str, Principal] = {}

    def temporary(self, holder: Principal) -> str:
        """A token that is stored nowhere, and so works only in this process."""
        token = _new_token()
        self._temporary[digest_of(token)] = holder
        return token

    def create(
        self,
        name: str,
        role: Role,
        capabilities: Sequence[str] = (),
        deployments: Sequence[str] = (),
        expires_at: datetime | None = None,
        *,
        by: str = "",
    ) -> str:
        """The name of a revoked or expired token can be used again, which is how a token is rotated."""
        if fault := _fault(name, role, capabilities, deployments, expires_at):
            raise CorebankError("token_invalid", fault)
        token, now = _new_token(), time.time()
        about = {"role": role, "capabilities": list(capabilities), "deployments": list(deployments)}
        row = {"name": name, "digest": digest_of(token), "expires_at": expires_at and expires_at.timestamp()}
        lapsed = tokens.c.revoked_at.is_not(None) | (tokens.c.expires_at <= now)
        with self._store.transaction() as connection:
            connection.execute(tokens.delete().where(tokens.c.name == name, lapsed))
            try:
                connection.execute(tokens.insert().values(created_at=now, **row, **about))
            except sa.exc.IntegrityError:
                raise CorebankError(
                    "token_exists", f"A token named {name} exists. Revoke it first."
                ) from None
            until = expires_at and expires_at.astimezone(UTC).isoformat(timespec="seconds")
            audit_log.record(connection, "token", "token_created", by, name, **about, expires_at=until)
        return token

    def first(self) -> str | None:
        """Create the first admin's token. Returns None if there has ever been one."""
        if any(token.role == "admin" or token.name == "admin" for token in self.all()):
            return None
        try:
            return self.create("admin", "admin")
        except CorebankError:
            return None  # Another node started at the same moment, and has printed it.

    def revoke(self, name: str, *, by: str = "") -> None:
        live = (tokens.c.name == name) & tokens.c.revoked_at.is_(None)
        revoke = tokens.update().where(live).values(revoked_at=time.time()).returning(tokens.c.digest)
        with self._store.transaction() as connection:
            if not (digests := connection.scalars(revoke).all()):
                raise CorebankError("token_not_found", f"There is no live token named {name}.")
            audit_log.record(connection, "token", "token_revoked", by, name)
        revocations.remember(self._store, digests)

    def all(self) -> list[TokenInfo]:
        return [*map(_info, self._store.rows(sa.select(tokens).order_by(tokens.c.name)))]

    def identify(self, token: str) -> Principal:
        """A refusal goes in the audit log."""
        if who := self.holder(digest_of(token)):
            return who
        known = self.known(digest_of(token))
        record_failed_sign_in(
            self._store, known.name if known else "", f"{known.state if known else 'unknown'} token"
        )
        if known and known.state == "expired":
            message = (
                f"This token expired on {known.expires_at:%Y-%m-%d at %H:%M} UTC. Ask an admin for a new one."
            )
            raise CorebankError("unauthenticated", message)
        raise CorebankError("unauthenticated", "This token is unknown or has been revoked.")

    def known(self, digest: str) -> TokenInfo | None:
        """None also if a new token has since taken its name."""
        return next(map(_info, self._store.rows(_BY_DIGEST, digest=digest)), None)

    def holder(self, digest: str) -> Principal | None:
        if (token := self.known(digest)) and token.state == "live":
            return Principal(token.name, token.role, tuple(token.capabilities), tuple(token.deployments))
        return self._temporary.get(digest)


def record_failed_sign_in(store: Store, who: str, why: str) -> None:
    """Anybody can cause this, so it does not wait for the disk, and its failure does not hide the refusal."""
    with suppress(CorebankError), store.transaction(synced=False) as connection:
        audit_log.record_failure(connection, who, why)


def _fault(
    name: str,
    role: Role,
    capabilities: Sequence[str],
    deployments: Sequence[str],
    expires_at: datetime | None,
) -> str | None:
    if not re.fullmatch(NAME_PATTERN, name):
        return "A token's name is up to 64 lower-case letters, digits and the signs . _ @ -"
    if role == "admin" and (capabilities or deployments):
        return "An admin's token cannot be limited, since it could make itself another. Choose a lower role."
    if max(len(capabilities), len(deployments)) > MOST_LIMITS:
        return f"A token can name {MOST_LIMITS} capabilities and {MOST_LIMITS} deployments."
    for scope in capabilities:
        if not re.fullmatch(SCOPE_PATTERN, scope):
            return f"{scope[:100]!r} is not a capability's id, or a pattern such as loans.*"
    for place in deployments:
        if not (place.isprintable() and re.fullmatch(r"[^/*]{1,120}", place)):
            return f"{place[:100]!r} is not a deployment's name. Name each one, with no pattern."
    if expires_at and not (expires_at.year <= _LAST_YEAR and expires_at.timestamp() > time.time()):
        return f"A token's expiry must be in the future, and no later than the year {_LAST_YEAR}."
    return None


def _info(row: sa.RowMapping) -> TokenInfo:
    return TokenInfo.model_validate({**row, "deployments": row["deployments"] or []})


def _new_token() -> str:
    return f"cbk_{secrets.token_urlsafe(32)}"


def digest_of(token: str) -> str:
    """A token is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
