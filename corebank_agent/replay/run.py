"""One run while it lasts, and the result that is made from it."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from corebank_agent.capability.schema import Rung
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Drift, Effect, Error, Result, Write
from corebank_agent.screen.drift import drift_score

if TYPE_CHECKING:
    from corebank_agent.control.journal import Claim, Entry
    from corebank_agent.control.write_path import WritePath


@dataclass
class Run:
    """What is known of a run so far. Its result is made from this, however it ends."""

    id: str
    request: Request
    ref: str
    redactor: Redactor = field(default_factory=Redactor)
    started: float = field(default_factory=time.monotonic)
    ledger: Ledger | None = None
    record: dict[str, Any] = field(default_factory=dict)
    claim: Claim | None = None
    writes: WritePath | None = None
    step: str | None = None
    settling: Entry | None = None
    """The write of an earlier run, if this one only reads it back."""
    warnings: list[str] = field(default_factory=list)
    rungs: dict[str, tuple[Rung, Rung]] = field(default_factory=dict)

    def result(self, status: Any, effect: Effect | None = None, **parts: Any) -> Result:
        warnings = [*parts.pop("warnings", ()), *self.warnings]
        used = list(self.rungs.values())
        made = self.writes.made if self.writes else []
        effect = effect or (self.writes.effect if self.writes else "none")
        if effect == "none" and self.claim and self.claim.has_intent:
            effect = "unknown"  # the journal could not take the intent back
        return Result(
            status=status,
            capability=self.ref,
            run_id=self.id,
            effect=effect,
            verified_by=next(
                (each.verified_by for each in reversed(made) if effect == "verified" and each.own), None
            ),
            writes=[Write(**each.told()) for each in made],
            drift=Drift(score=drift_score(used), strategies=dict(Counter(rung for rung, _ in used))),
            duration_ms=round((time.monotonic() - self.started) * 1000),
            evidence=self.ledger.relative if self.ledger else None,
            warnings=warnings,
            **parts,
        )

    def stopped(self, cause: Stop | CorebankError) -> Result:
        text = self.redactor.text
        told = {"wanted": text(cause.wanted), "found": text(cause.found)} if isinstance(cause, Stop) else {}
        error = Error(code=cause.code, message=text(cause.message), step=self.step, **told)
        sent = bool(self.claim and self.claim.has_intent)
        known = self.writes is not None and self.writes.effect in ("verified", "refused")
        doubt = f"The write may have been made. Settle it with `corebank reconcile {self.id}`."
        advice = [doubt] if sent and not known else []
        return self.result("needs_human" if told or sent else "failed", error=error, warnings=advice)
