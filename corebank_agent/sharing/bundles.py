"""Named sets of files in the database and the storage.

A bundle's listing names the parts of each file by their digests, so a trace that grows adds only its last
part. A part is in the database until the storage has it.
"""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from corebank_agent.database import translated_errors
from corebank_agent.errors import CorebankError
from corebank_agent.sharing.storage import Storage
from corebank_agent.sharing.tables import bundles, parts
from corebank_agent.vault import Vault

Listing = dict[str, list[str]]
Files = Mapping[str, Path | bytes]
"""By their paths in a home. A file that is not on the disk under that name may be given as its content."""

RUNS = "runs"
_PART_BYTES = 256 * 1024
_LISTING = "listing"
# A node that freezes while it writes must not keep the next one from the bundle.
_TIMEOUTS = "SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL lock_timeout = '20s'"


@dataclass(frozen=True)
class Bundle:
    name: str
    version: str
    listing: Listing
    changed_at: float


class Bundles:
    def __init__(self, engine: sa.Engine, vault: Vault, storage: Storage) -> None:
        self._engine = engine
        self._vault = vault
        self._storage = storage
        self._parts_of = lru_cache(maxsize=20_000)(self._read_digests)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with translated_errors(), self._engine.begin() as connection:
            connection.exec_driver_sql(_TIMEOUTS)
            yield connection

    def rows(self, query: sa.Executable) -> list[sa.Row[*tuple[Any, ...]]]:
        with translated_errors(), self._engine.connect() as connection:
            return list(connection.execute(query))

    def version(self, name: str) -> str | None:
        rows = self.rows(sa.select(bundles.c.version).where(bundles.c.name == name))
        return rows[0].version if rows else None

    def get(self, name: str) -> Bundle | None:
        for row in self.rows(sa.select(bundles).where(bundles.c.name == name)):
            return Bundle(name, row.version, self._vault.open(row.listing), row.changed_at)
        return None

    def in_storage(self, name: str) -> Bundle | None:
        """As it was last moved. The database lacks it if that was restored from an older dump."""
        found = self._storage.get_json(_key(name, _LISTING))
        return Bundle(**found) if found else None

    def listing_of(self, files: Files) -> Listing:
        """A file is read only if it has changed since it was last listed."""
        return {name: list(self._parts_of(file, _stamp(file))) for name, file in files.items()}

    def version_of(self, listing: Listing) -> str:
        return self._vault.digest(listing)[:32]

    def put(
        self, name: str, files: Files, changed_at: float, allow: Callable[[str, str], bool]
    ) -> str | None:
        """Replace a bundle and return its version, if `allow` agrees to the old version and the new one."""
        ours = bundles.c.name == name
        with self.transaction() as connection:
            empty = {
                "version": "",
                "listing": "",
                "changed_at": 0,
                "size": 0,
                "sealed": False,
                "moved": False,
            }
            connection.execute(insert(bundles).values(name=name, **empty).on_conflict_do_nothing())
            old = connection.execute(sa.select(bundles.c.version).where(ours).with_for_update()).scalar_one()
            held = set(connection.scalars(sa.select(parts.c.digest).where(parts.c.bundle == name)))
            listing = self.listing_of(files)
            for path in [path for path, digests in listing.items() if not held.issuperset(digests)]:
                listing[path] = []  # It is read again, and may have grown meanwhile.
                for digest, data in self._read(files[path]):
                    listing[path].append(digest)
                    if digest not in held:
                        held.add(digest)
                        content = self._vault.seal_bytes(zlib.compress(data, 1), _key(name, digest))
                        connection.execute(
                            parts.insert(), {"bundle": name, "digest": digest, "content": content}
                        )
            if not allow(old, version := self.version_of(listing)):
                connection.rollback()
                return None
            if unused := held.difference(*listing.values()):
                connection.execute(parts.delete().where(parts.c.bundle == name, parts.c.digest.in_(unused)))
            values = {"version": version, "listing": self._vault.seal(listing), "changed_at": changed_at}
            values["size"] = sum(_stamp(file)[0] for file in files.values())
            values["sealed"] = any(path.endswith(f"/{name}/seal.json") for path in files)
            connection.execute(bundles.update().where(ours).values(**values, moved=False))
        return version

    def content(self, bundle: Bundle, path: str) -> Iterator[bytes]:
        """Raises `evidence_unreadable` for a part that is nowhere, as when the bundle has just changed."""
        for digest in bundle.listing[path]:
            key = _key(bundle.name, digest)
            if (sealed := self._held(bundle.name, digest) or self._storage.get(key)) is None:
                message = f"The storage at {self._storage.address} lacks {key}, which is a part of {path}."
                raise CorebankError("evidence_unreadable", message)
            yield zlib.decompress(self._vault.open_bytes(sealed, key))

    def move(self, bundle: Bundle, *, keep: bool) -> None:
        """Put a bundle in the storage. Then the database drops its parts, unless it is to `keep` them."""
        for digest in set().union(*bundle.listing.values()):
            if sealed := self._held(bundle.name, digest):
                self._storage.put(_key(bundle.name, digest), sealed)
        self._storage.put_json(_key(bundle.name, _LISTING), vars(bundle))
        unchanged = bundles.c.name == bundle.name, bundles.c.version == bundle.version
        with self.transaction() as connection:
            if (
                connection.execute(bundles.update().where(*unchanged).values(moved=True)).rowcount
                and not keep
            ):
                connection.execute(parts.delete().where(parts.c.bundle == bundle.name))

    def is_in_database(self, name: str) -> bool:
        return bool(self.rows(sa.select(parts.c.digest).where(parts.c.bundle == name).limit(1)))

    def remove(self, name: str) -> None:
        self._storage.remove(f"{RUNS}/{name}")
        with self.transaction() as connection:
            connection.execute(bundles.delete().where(bundles.c.name == name))
            connection.execute(parts.delete().where(parts.c.bundle == name))

    def _held(self, name: str, digest: str) -> bytes | None:
        rows = self.rows(sa.select(parts.c.content).where(parts.c.bundle == name, parts.c.digest == digest))
        return rows[0].content if rows else None

    def _read(self, file: Path | bytes) -> Iterator[tuple[str, bytes]]:
        with BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream:
            for data in iter(partial(stream.read, _PART_BYTES), b""):
                yield self._vault.digest(hashlib.sha256(data).hexdigest())[:32], data

    def _read_digests(self, file: Path | bytes, _stamp: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(digest for digest, _ in self._read(file))


def _key(name: str, part: str) -> str:
    return f"{RUNS}/{name}/{part}"


def _stamp(file: Path | bytes) -> tuple[int, ...]:
    if isinstance(file, bytes):
        return (len(file),)
    status = file.stat()
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
