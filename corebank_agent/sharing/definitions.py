"""What decides a run: capabilities, workflows, deployments, their approvals, the policy, keys and secrets.

The service's home holds them, and `corebank serve` publishes each change. Every other home follows. They stay
in the database, and never go to the storage.
"""

from __future__ import annotations

import json
import os
import socket
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path, PurePath

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from corebank_agent.capability.keys import public_key
from corebank_agent.errors import CorebankError
from corebank_agent.files import write_whole
from corebank_agent.settings import Settings
from corebank_agent.sharing.bundles import Bundles, Files
from corebank_agent.sharing.copies import NOTES, Copy, files_under
from corebank_agent.sharing.tables import DEFINITIONS, service
from corebank_agent.source import read_source

_FOLDERS = ("capabilities", "workflows", "deployments", ".corebank/secrets")
_SIGNING_KEY = ".corebank/signing.key"
_TRUSTED_KEYS = ".corebank/trusted_keys.json"
_POLICY = "policy.yaml"
# No reader accepts this, so a file that the service cannot use stops a run elsewhere too.
_UNREADABLE = b"- The service cannot read this file.\n"


class Definitions:
    """Every method blocks."""

    def __init__(self, home: Path, bundles: Bundles, key_name: str) -> None:
        self.key_name = key_name
        self.policy_version = ""
        self.published_here = False
        """Whether this process is the service."""
        self._home = home
        self._bundles = bundles
        self._id = home / NOTES / "home.id"
        self._rule_files = lru_cache(maxsize=4)(_rule_files)

    def exist(self) -> bool:
        return self._bundles.version(DEFINITIONS) is not None

    def are_kept_here(self) -> bool:
        return self._elsewhere() is None

    def claim(self, settings: Settings, *, take_over: bool) -> None:
        """Make this the service's home, unless another is. To `take_over`, it first gets that one's files."""
        if take_over and self.exist():
            self.follow(settings, own_keys=True)
        write_whole(self._id, os.urandom(16).hex())
        ours = {"home": self._id.read_text(), "place": f"{self._home} on {socket.gethostname()}"}
        first = insert(service).values(id=1, vault=self.key_name, storage_marked=False, **ours)
        if take_over:
            claim = first.on_conflict_do_update(index_elements=["id"], set_=ours | {"storage_marked": False})
        else:
            claim = first.on_conflict_do_update(
                index_elements=["id"], set_=ours, where=service.c.home == ours["home"]
            )
        with self._bundles.transaction() as connection:
            connection.execute(claim)
        self._require_kept_here()
        public_key(settings)  # This makes the key that every node will sign with.
        self.published_here = True

    def publish(self, settings: Settings) -> None:
        self._require_kept_here()
        copy = Copy(self._bundles, self._home, DEFINITIONS, partial(self._originals, settings))
        with copy.locked():
            try:
                self._send(copy)
            except (OSError, CorebankError):  # A file may have been removed while the others were read.
                self._send(copy)

    def _send(self, copy: Copy) -> None:
        if copy.version() != self._bundles.version(DEFINITIONS):
            copy.send(regardless=True)

    def follow(self, settings: Settings, *, own_keys: bool = False) -> None:
        """Bring this home, `settings` and `policy_version` up to date."""
        if self.published_here:
            self._require_kept_here()
        elif not self.are_kept_here():
            self._fetch(settings, own_keys)
        if settings.policy is None and (self._home / _POLICY).is_file():
            settings.policy = self._home / _POLICY
        try:
            listing = self._bundles.listing_of(self._policy_files(settings.policy))
        except OSError:  # Reading the policy will say what is wrong.
            listing = {}
        self.policy_version = self._bundles.version_of(listing)

    def _fetch(self, settings: Settings, own_keys: bool) -> None:
        copy = Copy(self._bundles, self._home, DEFINITIONS, self._copies)
        with copy.locked():
            if copy.version() != self._bundles.version(DEFINITIONS):
                if not copy.note.exists() and (own := sorted(copy.files())):
                    raise CorebankError(
                        "home_conflict",
                        f"{self._home} has files of its own, such as {own[0]}, and this database takes its "
                        f"definitions from {self._elsewhere()}. Set COREBANK_HOME to an empty folder.",
                    )
                if (bundle := self._bundles.get(DEFINITIONS)) is None:
                    message = "The service has not published its definitions yet. Start `corebank serve`."
                    raise CorebankError("home_conflict", message)
                copy.remember(copy.known()[0], writing=False)  # A fetch that is cut off can be repeated.
                copy.fetch(bundle, mode=0o600)
            if not own_keys:
                settings.trusted_keys = json.loads((self._home / _TRUSTED_KEYS).read_bytes())
            settings.policy = self._home / _POLICY if (self._home / _POLICY).exists() else None

    def _elsewhere(self) -> str | None:
        """The service's home, if that is not this one."""
        ours = self._id.read_text() if self._id.exists() else None
        for row in self._bundles.rows(sa.select(service)):
            return None if row.home == ours else str(row.place)
        follows = not ours and (self._home / _TRUSTED_KEYS).exists()
        return "a service that has not started" if follows else None

    def _require_kept_here(self) -> None:
        if place := self._elsewhere():
            raise CorebankError(
                "home_conflict",
                f"The service's home is {place}, and `corebank serve` must run there. If that home is gone, "
                "run `corebank serve --take-over` once, in an empty one.",
            )

    def _originals(self, settings: Settings) -> Files:
        policy = settings.policy or ((path := self._home / _POLICY).is_file() and path) or None
        files = self._in_home() | self._policy_files(policy)
        readable = {name: file if os.access(file, os.R_OK) else _UNREADABLE for name, file in files.items()}
        return readable | {_TRUSTED_KEYS: json.dumps(settings.trusted_keys).encode()}

    def _copies(self) -> Files:
        files = self._in_home() | self._policy_files(self._home / _POLICY)
        files[_TRUSTED_KEYS] = self._home / _TRUSTED_KEYS
        return {name: file for name, file in files.items() if file.is_file()}

    def _in_home(self) -> dict[str, Path]:
        files = files_under(self._home, *(self._home / folder for folder in _FOLDERS))
        return files | ({_SIGNING_KEY: key} if (key := self._home / _SIGNING_KEY).exists() else {})

    def _policy_files(self, policy: Path | None) -> dict[str, Path]:
        if policy is None:
            return {}
        names: tuple[str, ...] = ()
        with suppress(OSError):
            names = self._rule_files(policy, policy.read_bytes())
        return {name: policy.parent / name for name in names} | {_POLICY: policy}


def _rule_files(policy: Path, _content: bytes) -> tuple[str, ...]:
    """The Python files that a policy names, in its own folder or below it."""
    try:
        rules = read_source(policy, "policy_invalid").data.get("rules")
    except CorebankError:
        return ()
    paths = [PurePath(str(rule).rpartition(":")[0]) for rule in (rules if isinstance(rules, list) else ())]
    return tuple(
        path.as_posix()
        for path in paths
        if path.suffix == ".py" and not path.anchor and ".." not in path.parts
    )
