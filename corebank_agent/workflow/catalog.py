"""The workflows in a home. `ID.yaml` is the file that a person edits, and `ID@VERSION.yaml` is sealed."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from corebank_agent.capability.approvals import record_review, trusted_reviews
from corebank_agent.capability.catalog import Catalog, State, is_path
from corebank_agent.capability.contract import Contract, tool_name
from corebank_agent.capability.deployment import list_deployments
from corebank_agent.capability.seal import content
from corebank_agent.capability.writer import dump_yaml
from corebank_agent.errors import CorebankError, did_you_mean
from corebank_agent.files import write_whole
from corebank_agent.settings import Settings
from corebank_agent.source import Source, misnamed, read_source
from corebank_agent.workflow.checks import link
from corebank_agent.workflow.program import Program, content_hash
from corebank_agent.workflow.review import diff
from corebank_agent.workflow.schema import DRAFT, Workflow

_OWN_KEYS = ("call", "for_each", "$row", "$output")
_FILE_NAME = re.compile(r"[a-z][a-z0-9_.]*(@[0-9]+\.[0-9]+\.[0-9]+)?\.yaml")


@dataclass(frozen=True)
class WorkflowEntry:
    id: str
    version: str
    path: Path
    state: State | Literal["invalid"]
    program: Program | None = None
    problem: str | None = None
    approved_by: str | None = None

    @property
    def ref(self) -> str:
        return f"{self.id}@{self.version}"


class Workflows:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.home / "workflows"
        self._capabilities = Catalog(settings)

    def has(self, ref: str | Path) -> bool:
        """Whether a name or a file means a workflow rather than a capability."""
        if not is_path(ref):
            name = str(ref).partition("@")[0]
            return name in map(_id, self._paths()) and name not in self._capabilities_ids()
        try:
            return _holds_a_workflow(Path(ref), _stamp(Path(ref)))
        except CorebankError:
            return Path(ref).resolve().parent.name == "workflows"

    def get(self, ref: str | Path) -> Program:
        """A file, an `ID@VERSION`, or an `ID`: its highest approved version, else its newest."""
        if is_path(ref):
            return self._load(Path(ref))
        paths = self._matching(str(ref))
        # An approved file that no longer loads is refused: another version must not run instead.
        approved = [path for path in paths if trusted_reviews(self._settings, path)]
        return self._load_listed((approved or paths)[-1])

    def validate(self, path: Path) -> Program:
        """Also refuses a name under which the workflow could not be run or sealed."""
        listed = path.resolve().parent == self._folder.resolve()
        program = self._load_listed(path) if listed else self._load(path)
        self._check_name(program.id)
        return program

    def restore(self, said: dict[str, Any]) -> Program:
        """The program of a stored run, from the content of its pinned workflow."""
        source = Source(Path(said["id"]), "workflow_invalid")
        return self._link(Workflow.model_validate(said), source)

    def entries(self) -> list[WorkflowEntry]:
        """Every file, by id and version, without an edited file that says the same as its last seal."""
        found: list[WorkflowEntry] = []
        for entry in map(self._entry, self._paths()):
            last = found[-1].program if found and entry.version == DRAFT else None
            if not (last and entry.program and not diff(last, entry.program).changes):
                found.append(entry)
        return found

    def approved_by(self, program: Program) -> str | None:
        """Who approved it. It counts only while every capability that it calls is approved too."""
        reviews = trusted_reviews(self._settings, self._folder / f"{program.ref}.yaml")
        review = reviews.get(program.source.content_hash or "")
        return review.by if review and not self._unapproved(program) else None

    def tools(self) -> list[Contract]:
        """All that agents may call. A capability keeps its name if a workflow has the same."""
        capabilities = self._capabilities.offered()
        taken = {tool_name(each) for each in capabilities}
        return [*capabilities, *(each for each in self.offered() if tool_name(each) not in taken)]

    def offered(self) -> list[Program]:
        """The highest approved version of each id, if it is intact."""
        highest = {_id(path): path for path in self._paths() if trusted_reviews(self._settings, path)}
        entries = map(self._entry, highest.values())
        return [entry.program for entry in entries if entry.program and entry.state == "approved"]

    def seal(self, ref: str | Path) -> tuple[Program, bool]:
        """Pin and seal a workflow as a new version. Returns False with a version that says the same."""
        path = Path(ref) if is_path(ref) else self._matching(str(ref))[-1]
        source, workflow = _read(path)
        edited = self._link(workflow.replace(pins={}, content_hash=None), source)
        sealed = [self._entry(each) for each in self._paths() if _id(each) == edited.id and "@" in each.name]
        last = sealed[-1].program if sealed else None
        if last and not diff(last, edited).changes:
            return last, False
        major, minor, _ = map(int, sealed[-1].version.split(".")) if sealed else (0, 0, 0)
        breaks = not sealed or (last and diff(last, edited).contract_broken)
        pinned = edited.pinned.replace(version=f"{major + 1}.0.0" if breaks else f"{major}.{minor + 1}.0")
        self._check_name(pinned.id)
        target = self._folder / f"{pinned.ref}.yaml"
        said = {"format": 1} | content(pinned.replace(content_hash=content_hash(pinned)))
        if not write_whole(target, dump_yaml(said)):
            message = f"{target} exists, and a sealed version is never overwritten."
            raise CorebankError("capability_exists", message)
        return self._load_listed(target), True

    def approve(self, ref: str, by: str) -> Program:
        """Sign a version. A bare id means its newest, which is sealed first if it is not yet."""
        program = self._load(Path(ref)) if is_path(ref) else self._load_listed(self._matching(ref)[-1])
        if waiting := self._unapproved(program):
            fix = "; ".join(f"corebank approve {each}" for each in waiting)
            message = (
                f"{program.id} calls capabilities that nobody has approved. Review them, then run: {fix}"
            )
            raise CorebankError("workflow_invalid", message)
        if program.source.content_hash is None:
            program, _ = self.seal(ref)
        path = self._matching(program.ref)[-1]
        if self._load_listed(path).content_hash != program.content_hash:
            raise CorebankError("workflow_not_found", f"{ref} is not the file in the catalog, {path}.")
        record_review(self._settings, path, program.content_hash or "", by)
        return program

    def _unapproved(self, program: Program) -> list[str]:
        called = {each.ref: each for each in program.capabilities.values()}
        return [ref for ref, each in called.items() if self._capabilities.state(each) != "approved"]

    def _capabilities_ids(self) -> set[str]:
        return set(map(_id, self._settings.capabilities_dir.glob("*@*.yaml")))

    def _check_name(self, name: str) -> None:
        others = self._capabilities_ids() | ({*map(_id, self._paths())} - {name})
        for other in (other for other in others if other.replace(".", "_") == name.replace(".", "_")):
            message = f"The workflow {name} would be the same tool as {other}. Choose another id."
            raise CorebankError("capability_exists", message)

    def _entry(self, path: Path) -> WorkflowEntry:
        name, version = _id(path), path.stem.partition("@")[2] or DRAFT
        try:
            program = self._load_listed(path)
        except CorebankError as error:
            tampered = error.code == "workflow_tampered"
            return WorkflowEntry(
                name, version, path, "tampered" if tampered else "invalid", None, error.message
            )
        by = self.approved_by(program)
        return WorkflowEntry(name, version, path, "approved" if by else "draft", program, approved_by=by)

    def _paths(self) -> list[Path]:
        def order(path: Path) -> tuple[str, bool, list[int]]:
            version = path.stem.partition("@")[2]
            return _id(path), not version, [int(part) for part in version.split(".") if part]

        return sorted((p for p in self._folder.glob("*.yaml") if _FILE_NAME.fullmatch(p.name)), key=order)

    def _matching(self, ref: str) -> list[Path]:
        paths, name = self._paths(), ref.partition("@")[0]
        stem = ref.removesuffix(f"@{DRAFT}")
        if found := [path for path in paths if ref == _id(path) or stem == path.stem]:
            return found
        known = dict.fromkeys(path.stem if "@" in ref else _id(path) for path in paths)
        fix = did_you_mean(ref, known) if known else "Describe it in a file ID.yaml there."
        with suppress(OSError, ValueError):
            if stray := misnamed(self._folder / f"{name}.yaml"):
                fix = f"Rename {stray.name} to {name}.yaml."
        if name in self._capabilities_ids():
            fix = f"That is a capability. Run it with: corebank replay {name}"
        raise CorebankError(
            "workflow_not_found", f"There is no workflow {ref[:100]} in {self._folder}. {fix}"
        )

    def _load_listed(self, path: Path) -> Program:
        program = self._load(path)
        names = [f"{stem}.yaml" for stem in (program.ref.removesuffix(f"@{DRAFT}"), program.id)]
        if path.name not in names:
            code = "workflow_tampered" if program.source.content_hash else "workflow_invalid"
            raise CorebankError(code, f"{path} holds {program.ref}. Name it {names[0]}.")
        return program

    def _load(self, path: Path) -> Program:
        source, workflow = _read(path)
        if workflow.content_hash is None and "@" not in path.name:
            return self._link(workflow.replace(version=DRAFT), source)
        if workflow.content_hash != content_hash(workflow):
            fix = f"Restore it, or make it a new draft version with: corebank seal {path}"
            raise CorebankError("workflow_tampered", f"{path} has changed since it was sealed. {fix}")
        return self._link(workflow, source)

    def _link(self, workflow: Workflow, source: Source) -> Program:
        others = set(map(_id, self._paths()))
        return link(workflow, source, self._capabilities, list_deployments(self._settings), others)


def is_workflow(source: Source) -> bool:
    """By any key that only a workflow has, at any depth, so that one with a misspelt key is still known."""
    if source.path.resolve().parent.name == "workflows":
        return True
    is_another_kind = source.data.keys() & {"entrypoint", "goal", "base_url"}
    return not is_another_kind and any(place[-1] in _OWN_KEYS for place in source.lines)


def _id(path: Path) -> str:
    return path.stem.partition("@")[0]


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        stat = path.stat()
    except (OSError, ValueError):
        raise CorebankError("workflow_not_found", f"There is no file {path}.") from None
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@lru_cache(maxsize=256)
def _holds_a_workflow(path: Path, stamp: tuple[int, ...]) -> bool:
    return is_workflow(read_source(path, "file_invalid"))


def _read(path: Path) -> tuple[Source, Workflow]:
    return _read_once(path, _stamp(path))


@lru_cache(maxsize=256)
def _read_once(path: Path, stamp: tuple[int, ...]) -> tuple[Source, Workflow]:
    source = read_source(path, "workflow_invalid")
    if "entrypoint" in source.data:
        message = f"{path} is a capability, not a workflow. Run it with: corebank replay {path}"
        raise CorebankError("workflow_invalid", message)
    return source, source.validate(Workflow)
