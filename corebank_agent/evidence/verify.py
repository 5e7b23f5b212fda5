"""Checking that a run's evidence has not changed since the run ended."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from corebank_agent.capability.keys import Signature, is_trusted, public_key
from corebank_agent.evidence import layout
from corebank_agent.evidence.reader import Run
from corebank_agent.settings import Settings


@dataclass(frozen=True)
class Verification:
    """Anyone can seal altered evidence again, so an intact run proves little unless its signer is trusted."""

    damage: list[str]
    signer: str | None
    trusted: bool


def verify(settings: Settings, run: Run) -> Verification:
    damage = list(_damage_to_chain(run))
    if not run.trace.endswith(b"\n") and run.trace:
        damage.append(f"The last row of {layout.TRACE} is cut off.")
    if layout.SEAL in run.files:
        damage += _damage_under_seal(settings, run)
    else:
        damage.append("There is no seal: the run is under way, it died, or the seal was removed.")
    resumptions = run.rows_of("resumed")
    for row in resumptions:
        damage += [f"Before the run resumed at row {row.get('seq')}: {was}" for was in row.get("damage", ())]
    signature = _signature(run.seal)
    if signature is None or not is_trusted(settings, layout.signed_bytes(run.seal), signature):
        return Verification(damage, signature.key if signature else None, trusted=False)
    # Resuming a run must not make rows that an untrusted key sealed look trusted.
    for row in resumptions:
        earlier = row.get("earlier_signer")
        if earlier not in (None, signature.key, *settings.trusted_keys) and earlier != public_key(settings):
            return Verification(damage, earlier, trusted=False)
    return Verification(damage, signature.key, trusted=True)


def damage_before_resuming(settings: Settings, run: Run) -> list[str]:
    """A missing seal or a torn last row is what a crash leaves, so it is not reported."""
    return [*_damage_to_chain(run), *(_damage_under_seal(settings, run) if layout.SEAL in run.files else ())]


def _lines(run: Run) -> list[bytes]:
    return run.trace.split(b"\n")[:-1]


def _damage_to_chain(run: Run) -> Iterator[str]:
    previous: str | None = run.run_id
    expected = 1
    for number, line in enumerate(_lines(run), 1):
        row = layout.json_object(line)
        if row.get("hash") != layout.hash_of_line(line) or not isinstance(row.get("seq"), int):
            yield f"Line {number} of {layout.TRACE} was edited or added."
            previous, expected = None, expected + 1
            continue
        if previous is not None and (last := row["seq"] - 1) >= expected:
            rows = f"Row {last} was" if last == expected else f"Rows {expected} to {last} were"
            yield f"{rows} removed."
        elif previous is not None and row["seq"] < expected:
            yield f"Row {row['seq']} is out of place, at line {number}."
        elif previous is not None and row.get("prev") != previous:
            yield f"Row {row['seq']} does not follow from {'the one before' if number > 1 else run.run_id}."
        previous, expected = row["hash"], row["seq"] + 1


def _damage_under_seal(settings: Settings, run: Run) -> Iterator[str]:
    seal, signature = run.seal, _signature(run.seal)
    trusting_signer = settings.model_copy(update={"trusted_keys": [signature.key] if signature else []})
    if signature is None or not is_trusted(trusting_signer, layout.signed_bytes(seal), signature):
        yield f"{layout.SEAL} was edited: its signature does not match it."
        return
    if seal.get("run_id") != run.run_id:
        yield f"The seal is that of {seal.get('run_id')}."
    lines = _lines(run)
    if len(lines) != seal.get("rows"):
        yield f"The trace has {len(lines)} rows, and was sealed with {seal.get('rows')}."
    sealed, present = seal.get("files", {}), layout.file_hashes(run.folder)
    for name in sorted(sealed.keys() | present.keys()):
        if name not in present:
            yield f"{name} was removed."
        elif name not in sealed:
            yield f"{name} was added."
        elif present[name] != sealed[name]:
            yield f"{name} was changed."


def _signature(seal: dict[str, Any]) -> Signature | None:
    try:
        return Signature.model_validate(seal.get("signature"))
    except ValueError:
        return None
