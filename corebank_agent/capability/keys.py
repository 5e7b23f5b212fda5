"""The home's Ed25519 key, which signs approvals and evidence."""

from __future__ import annotations

import secrets
from functools import lru_cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, ConfigDict

from corebank_agent.errors import CorebankError
from corebank_agent.files import write_whole
from corebank_agent.settings import STATE_FOLDER, Settings

_FILE = "signing.key"
_PREFIX = "ed25519:"


class Signature(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    key: str
    signature: str


def public_key(settings: Settings) -> str:
    """This home's key, as another home lists it in `trusted_keys`."""
    return _public(_home_key(settings))


def sign(settings: Settings, data: bytes) -> Signature:
    key = _home_key(settings)
    return Signature(key=_public(key), signature=key.sign(data).hex())


def is_trusted(settings: Settings, data: bytes, signature: Signature) -> bool:
    """Whether `data` was signed by this home's key or one in `trusted_keys`. This never creates a key."""
    if signature.key not in settings.trusted_keys:
        has_key = (settings.home / STATE_FOLDER / _FILE).exists()
        if not has_key or signature.key != public_key(settings):
            return False
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signature.key.removeprefix(_PREFIX)))
        key.verify(bytes.fromhex(signature.signature), data)
    except (InvalidSignature, ValueError):
        return False
    return True


def _home_key(settings: Settings) -> Ed25519PrivateKey:
    path = settings.state_dir / _FILE
    if not path.exists():
        # Of two processes that start together, the one that loses reads the other's key.
        write_whole(path, f"{_PREFIX}{secrets.token_hex(32)}\n", mode=0o600)
    try:
        return _private(path.read_text(encoding="ascii"))
    except (OSError, ValueError):
        message = f"{path} cannot be read as a key. Restore it from a backup: a new key voids every approval."
        raise CorebankError("key_unreadable", message) from None


@lru_cache(maxsize=8)
def _private(text: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(text.removeprefix(_PREFIX)))


def _public(key: Ed25519PrivateKey) -> str:
    return _PREFIX + key.public_key().public_bytes_raw().hex()
