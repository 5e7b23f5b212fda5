"""The stored form of a run's evidence, format 1, shared by the writer and the readers."""

from __future__ import annotations

import hashlib
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

FORMAT = 1
TRACE = "trace.jsonl"
SNAPSHOTS = "snapshots.jsonl"
RECORD = "run.json"
SEAL = "seal.json"

KINDS = {"rep": "replay", "dis": "discovery", "wor": "workflow"}
RUN_ID = re.compile(r"(rep|dis|wor)-[\w-]{1,100}", re.ASCII)

_HASH_FIELD = b',"hash":"'
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def encode(value: Any) -> bytes:
    return _ENCODER.encode(value).encode()


def json_object(data: bytes) -> dict[str, Any]:
    """Anything but a valid JSON object gives an empty one. Verification reports the damage."""
    try:
        value = json.loads(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def chained(row: dict[str, Any]) -> tuple[bytes, str]:
    """Return a row's line and its hash, which covers the line without its `hash` field."""
    body = encode(row)
    digest = sha256(body)
    return b'%s%s%s"}\n' % (body[:-1], _HASH_FIELD, digest.encode()), digest


def hash_of_line(line: bytes) -> str:
    return sha256(line.rpartition(_HASH_FIELD)[0] + b"}")


def signed_bytes(seal: dict[str, Any]) -> bytes:
    """The prefix keeps a signature made for evidence from being valid for anything else."""
    content = {key: value for key, value in seal.items() if key != "signature"}
    return b"corebank evidence\n" + json.dumps(content, sort_keys=True, separators=(",", ":")).encode()


def files_in(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def file_hashes(folder: Path) -> dict[str, str]:
    return {name: sha256(path.read_bytes()) for name, path in files_in(folder).items() if name != SEAL}
