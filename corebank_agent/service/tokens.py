"""Named, revocable tokens. Only a hash is stored, so a token is shown once."""

from __future__ import annotations

import hashlib
import re
import secrets
import time
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Principal, Role
from corebank_agent.service.store import Store
from corebank_agent.service.tables import tokens

NAME_PATTERN = r"^[a-z0-9][a-z0-9._@-]{0,63}$"
SCOPE_PATTERN = r"^[a-z0-9_.*]{1,64}$"

_HOLDER = sa.select(tokens).where(tokens.c.digest == sa.bindparam("digest"), tokens.c.revoked_at.is_(None))


class TokenInfo(BaseModel):
    name: str
    role: Role
    capabilities: list[str]
    created_at: datetime
    revoked_at: datetime | None


class Tokens:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._temporary: dict[str, Principal] = {}

    def temporary(self, holder: Principal) -> str:
        """A token that is stored nowhere, and so works only in this process."""
        token = _new_token()
        self._temporary[_digest(token)] = holder
        return token

    def create(self, name: str, role: Role, capabilities: Sequence[str] = ()) -> str:
        """A revoked token's name can be used again, which is how a token is rotated."""
        if not re.fullmatch(NAME_PATTERN, name):
            raise CorebankError(
                "token_invalid", "A token's name is up to 64 lower-case letters, digits and the signs . _ @ -"
            )
        if capabilities and role != "agent":
            raise CorebankError("token_invalid", "Only an agent's token can be limited to some capabilities.")
        for scope in capabilities:
            if not re.fullmatch(SCOPE_PATTERN, scope):
                raise CorebankError(
                    "token_invalid", f"{scope!r} is not a capability's id, or a pattern such as loans.*"
                )
        token = _new_token()
        row = {"name": name, "digest": _digest(token), "role": role, "capabilities": list(capabilities)}
        revoked = (tokens.c.name == name) & tokens.c.revoked_at.is_not(None)
        with self._store.transaction() as connection:
            connection.execute(tokens.delete().where(revoked))
            try:
                connection.execute(tokens.insert().values(created_at=time.time(), **row))
            except sa.exc.IntegrityError:
                raise CorebankError(
                    "token_exists", f"A token named {name} exists. Revoke it first."
                ) from None
        return token

    def first(self) -> str | None:
        """Create the first admin's token. Returns None if there has ever been one."""
        if any(token.role == "admin" or token.name == "admin" for token in self.all()):
            return None
        try:
            return self.create("admin", "admin")
        except CorebankError:
            return None  # Another node started at the same moment, and has printed it.

    def revoke(self, name: str) -> None:
        live = (tokens.c.name == name) & tokens.c.revoked_at.is_(None)
        if not self._store.change(tokens.update().where(live).values(revoked_at=time.time())):
            raise CorebankError("token_not_found", f"There is no live token named {name}.")

    def all(self) -> list[TokenInfo]:
        rows = self._store.rows(sa.select(tokens).order_by(tokens.c.name))
        return [TokenInfo.model_validate(dict(row)) for row in rows]

    def identify(self, token: str) -> Principal:
        if who := self.holder(token):
            return who
        raise CorebankError("unauthenticated", "This token is unknown or has been revoked.")

    def revoked(self, token: str) -> TokenInfo | None:
        """None also if a new token has since taken its name."""
        query = sa.select(tokens).where(tokens.c.digest == _digest(token), tokens.c.revoked_at.is_not(None))
        return next((TokenInfo.model_validate(dict(row)) for row in self._store.rows(query)), None)

    def holder(self, token: str) -> Principal | None:
        for row in self._store.rows(_HOLDER, digest=_digest(token)):
            return Principal(row["name"], row["role"], tuple(row["capabilities"]))
        return self._temporary.get(_digest(token))


def _new_token() -> str:
    return f"cbk_{secrets.token_urlsafe(32)}"


def _digest(token: str) -> str:
    """A token is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
