"""The capabilities in a home, and the state of each."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from corebank_agent.capability.approvals import Review, record_review, trusted_reviews
from corebank_agent.capability.diff import diff
from corebank_agent.capability.integrity import capability_faults
from corebank_agent.capability.schema import Capability
from corebank_agent.capability.seal import content_hash, dump_capability, load_capability, seal
from corebank_agent.errors import CorebankError, did_you_mean
from corebank_agent.files import write_whole
from corebank_agent.settings import Settings

State = Literal["draft", "approved", "tampered"]

_FILE_NAME = re.compile(r"([a-z][a-z0-9_.]*)@([0-9]+\.[0-9]+\.[0-9]+)\.yaml")


@dataclass(frozen=True)
class Entry:
    id: str
    version: str
    path: Path
    state: State
    capability: Capability | None = None
    problem: str | None = None
    approved_by: str | None = None

    @property
    def ref(self) -> str:
        return f"{self.id}@{self.version}"


class Catalog:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.capabilities_dir

    def get(self, ref_or_path: str | Path) -> Capability:
        """A file, an `ID@VERSION`, or an `ID`: its highest approved version, else its highest."""
        if is_path(ref_or_path):
            return _load(Path(ref_or_path))
        paths = self._matching(str(ref_or_path))
        if len(paths) > 1:
            for path in reversed(paths):
                # An approved file that no longer loads is refused: an older version must not run instead.
                reviews = trusted_reviews(self._settings, path)
                if reviews and _load_listed(path).content_hash in reviews:
                    return _load_listed(path)
        return _load_listed(paths[-1])

    def entries(self) -> list[Entry]:
        """Every capability file, sorted by id and version."""
        return [self._entry(path) for path in self._paths()]

    def state(self, capability: Capability) -> State:
        if capability.content_hash != content_hash(capability):
            return "tampered"
        return "approved" if self._review(capability) else "draft"

    def offered(self) -> list[Capability]:
        """What agents may call: the highest approved version of each id, unless that was tampered with."""
        highest = {
            entry.id: entry.capability
            for entry in self.entries()
            if entry.state == "approved"
            or (entry.state == "tampered" and trusted_reviews(self._settings, entry.path))
        }
        return [capability for capability in highest.values() if capability]

    def next_version(self, capability: Capability) -> str:
        entries = [self._entry(path) for path in self._paths() if _key(path)[0] == capability.id]
        if not entries:
            return "1.0.0"
        major, minor, _ = _key(entries[-1].path)[1]
        intact = [entry.capability for entry in entries if entry.capability]
        if intact and diff(intact[-1], capability).contract_broken:
            return f"{major + 1}.0.0"
        return f"{major}.{minor + 1}.0"

    def save(self, capability: Capability) -> Path:
        """Seal `capability` and write it under its own version, which must be new."""
        path = self._path(capability)
        if faults := list(capability_faults(capability)):
            said = "; ".join(f"{'.'.join(map(str, place))}: {text}" for place, text in faults)
            raise CorebankError("capability_invalid", f"{capability.ref} cannot be sealed. {said}")
        tool = capability.id.replace(".", "_")
        for other, _ in map(_key, self._paths()):
            if other != capability.id and other.replace(".", "_") == tool:
                message = f"{capability.id} and {other} would both be the tool {tool}. Choose another id."
                raise CorebankError("capability_exists", message)
        if not write_whole(path, dump_capability(seal(capability))):
            raise CorebankError(
                "capability_exists", f"{path} exists, and a sealed version is never overwritten."
            )
        return path

    def approve(self, ref: str, by: str) -> Entry:
        """Sign a version's content hash. A bare id is its highest version, the one that awaits review."""
        path = self._matching(Path(ref).stem if is_path(ref) else ref)[-1]
        capability = _load_listed(path)
        if is_path(ref) and _load(Path(ref)) != capability:
            raise CorebankError("capability_not_found", f"{ref} is not the file in the catalog, {path}.")
        record_review(self._settings, path, content_hash(capability), by)
        return self._entry(path)

    def _path(self, capability: Capability) -> Path:
        return self._folder / f"{capability.ref}.yaml"

    def _review(self, capability: Capability) -> Review | None:
        return trusted_reviews(self._settings, self._path(capability)).get(capability.content_hash or "")

    def _entry(self, path: Path) -> Entry:
        name, _, version = path.stem.partition("@")
        try:
            capability = _load_listed(path)
        except CorebankError as error:
            return Entry(name, version, path, "tampered", problem=error.message)
        if review := self._review(capability):
            return Entry(name, version, path, "approved", capability, approved_by=review.by)
        return Entry(name, version, path, "draft", capability)

    def _paths(self) -> list[Path]:
        return sorted(
            (path for path in self._folder.glob("*.yaml") if _FILE_NAME.fullmatch(path.name)), key=_key
        )

    def _matching(self, ref: str) -> list[Path]:
        paths = self._paths()
        if found := [path for path in paths if ref in (path.stem, _key(path)[0])]:
            return found
        known = dict.fromkeys(path.stem if "@" in ref else _key(path)[0] for path in paths)
        fix = (
            did_you_mean(ref, known) if known else "Make one with `corebank discover`, or set COREBANK_HOME."
        )
        if any(path.stem == ref for path in (self._settings.home / "workflows").glob("*.yaml")):
            fix = f"That is a workflow. Run it with: corebank run {ref}"
        raise CorebankError(
            "capability_not_found", f"There is no capability {ref[:100]} in {self._folder}. {fix}"
        )


def is_path(ref: str | Path) -> bool:
    return isinstance(ref, Path) or ref.endswith((".yaml", ".yml")) or "/" in ref or os.sep in ref


def _key(path: Path) -> tuple[str, tuple[int, ...]]:
    name, _, version = path.stem.partition("@")
    return name, tuple(map(int, version.split(".")))


def _load_listed(path: Path) -> Capability:
    capability = _load(path)
    if capability.ref != path.stem:
        message = f"{path} holds {capability.ref}. Name it {capability.ref}.yaml, or remove it."
        raise CorebankError("capability_tampered", message)
    return capability


def _load(path: Path) -> Capability:
    try:
        stat = path.stat()
    except (OSError, ValueError):
        raise CorebankError("capability_not_found", f"There is no file {path}.") from None
    return _load_once(path, (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=1024)
def _load_once(path: Path, stamp: tuple[int, ...]) -> Capability:
    return load_capability(path)
