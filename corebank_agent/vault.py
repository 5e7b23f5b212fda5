"""Encryption for data that cannot be redacted, such as the result stored for an idempotency key."""

from __future__ import annotations

import base64
import hmac
import json
import os
import secrets
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from corebank_agent.errors import CorebankError, failing_as
from corebank_agent.files import write_atomically
from corebank_agent.settings import Settings

_VARIABLE = "COREBANK_VAULT_KEY"
_PREFIX = "v1."
_NONCE_BYTES = 12
_SHORTEST_KEY = 32


class Vault:
    def __init__(self, settings: Settings) -> None:
        key = _master_key(settings)
        self._cipher = AESGCM(hmac.digest(key, b"seal", "sha256"))
        self._digest_key = hmac.digest(key, b"digest", "sha256")

    def seal(self, value: Any) -> str:
        sealed = self.seal_bytes(json.dumps(value, default=str).encode(), _PREFIX)
        return _PREFIX + base64.urlsafe_b64encode(sealed).decode()

    def open(self, sealed: str) -> Any:
        try:
            return json.loads(
                self.open_bytes(base64.urlsafe_b64decode(sealed.removeprefix(_PREFIX)), _PREFIX)
            )
        except ValueError:
            raise _unreadable() from None

    def seal_bytes(self, data: bytes, place: str) -> bytes:
        """The result opens only with the same `place`, so it cannot be passed off as something else."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, place.encode())

    def open_bytes(self, sealed: bytes, place: str) -> bytes:
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], place.encode())
        except (InvalidTag, ValueError):
            raise _unreadable() from None

    def digest(self, value: Any) -> str:
        """A keyed hash: equal for equal values, and no help in guessing one without the key."""
        canonical = json.dumps(value, sort_keys=True, separators=(",", ":"), default=str)
        return hmac.digest(self._digest_key, canonical.encode(), "sha256").hex()


def key_in_environment() -> str:
    return os.environ.get(_VARIABLE, "").strip()


def _unreadable() -> CorebankError:
    return CorebankError(
        "vault_unreadable",
        "A stored value cannot be decrypted: it is damaged, or was sealed with another key. "
        f"Every node needs the same {_VARIABLE}.",
    )


def _master_key(settings: Settings) -> bytes:
    source, key = _VARIABLE, key_in_environment().encode()
    if not key:
        path = settings.state_dir / "vault.key"
        with failing_as("vault_key_invalid", f"Cannot use {path}"):
            if not path.exists():
                write_atomically(path, f"{secrets.token_hex(32)}\n".encode(), replace=False, mode=0o600)
            source, key = str(path), path.read_bytes().strip()
    if len(key) < _SHORTEST_KEY:
        raise CorebankError(
            "vault_key_invalid",
            f"{source} must hold at least {_SHORTEST_KEY} random characters, as from `openssl rand -hex 32`.",
        )
    return key
