"""One run's set-up and ending: its inputs, redaction, evidence, journal entry and result.

A replay, a discovery, a repair and a look at one page all begin and end here.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.schema import Rung
from corebank_agent.control.policy import Policy
from corebank_agent.control.run_context import RunContext
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.control.write_path import WritePath
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay import sensitive
from corebank_agent.replay.result import Drift, Effect, Error, Result, Write
from corebank_agent.screen.drift import drift_score
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import Settings

if TYPE_CHECKING:  # a look-up starts sooner without the database's library
    from corebank_agent.control.journal import Claim, Journal


@dataclass
class Run:
    """`ref` names the capability or task. `journal` is called only when somebody is about to write."""

    settings: Settings
    id: str
    ref: str
    journal: Callable[[], Journal] | None = None
    redactor: Redactor = field(default_factory=Redactor)
    started: float = field(default_factory=time.monotonic)
    ledger: Ledger | None = None
    record: dict[str, Any] = field(default_factory=dict)
    """What the evidence will say of the run as a whole."""
    claim: Claim | None = None
    writes: WritePath | None = None
    used: Bindings | None = None
    """The inputs that the result reports."""
    step: str | None = None
    warnings: list[str] = field(default_factory=list)
    rungs: dict[str, tuple[Rung, Rung]] = field(default_factory=dict)
    use_store: Callable[..., Awaitable[Any]] = asyncio.to_thread

    def redact(self, bindings: Bindings, deployment: Deployment, secrets: Iterable[str] = ()) -> Bindings:
        """Keep the secrets and the sensitive inputs out of everything that the run records."""
        for text, name in sensitive.secrets_and_inputs(deployment, secrets, bindings):
            self.redactor.add(text, name)
        return bindings

    def start(self, **about: Any) -> Ledger:
        self.ledger = Ledger(self.settings, self.id, self.redactor)
        self.ledger.row("run_started", capability=self.ref, **about)
        return self.ledger

    def context(
        self,
        deployment: Deployment,
        bindings: Bindings,
        policy: Policy,
        supervisor: Supervisor,
        content_hash: str = "",
        source: str | None = None,
    ) -> RunContext:
        """A context that only reads. `source` is the capability's file, if it is not in the catalog."""
        self._scope, self.inputs = deployment.scope, bindings.inputs
        self._origin = {
            "capability": source or self.ref,
            "base_url": deployment.base_url,
            "deployment": deployment.name,
        }
        intents, timeout = self if self.journal else None, self.settings.step_timeout
        context = RunContext(self.ref, content_hash, bindings, policy, supervisor, timeout, intents)
        context.local_folder = str(self.settings.state_dir) if self.settings.storage_url else ""
        return context

    def try_claim(self, key: str | None) -> object:
        """Ask the journal for the key. The answer is a `Claim`, or says who has had the key."""
        assert self.journal is not None
        return self.journal().claim(
            self._scope, self.ref.partition("@")[0], key, self.inputs, self.id, self._origin
        )

    def intent(self, step: str, note: dict[str, Any] | None = None) -> None:
        """Put on disk that the run is about to write. A run with no key gets its journal entry only now."""
        self.claim = self.claim or cast("Claim", self.try_claim(None))
        self.claim.intent(step, note)

    def withdraw(self) -> None:
        if self.claim:
            self.claim.withdraw()

    def result(self, status: Any, effect: Effect | None = None, **parts: Any) -> Result:
        warnings = [*parts.pop("warnings", ()), *self.warnings]
        used = list(self.rungs.values())
        made = self.writes.made if self.writes else []
        if effect is None:
            effect = self.writes.effect if self.writes else "none"
            if effect == "none" and self.claim and self.claim.has_intent:
                effect = "unknown"  # the journal could not take the intent back
        own = [each for each in made if each.of_task and effect == "verified"]
        return Result(
            status=status,
            capability=self.ref,
            run_id=self.id,
            inputs=sensitive.shown_inputs(self.used, self.redactor) if self.used else None,
            effect=effect,
            verified_by=own[-1].verified_by if own else None,
            writes=[Write(**each.reported()) for each in made],
            drift=Drift(score=drift_score(used), strategies=dict(Counter(rung for rung, _ in used))),
            duration_ms=round((time.monotonic() - self.started) * 1000),
            evidence=self.ledger.relative if self.ledger else None,
            warnings=warnings,
            **parts,
        )

    def stopped(self, cause: Stop | CorebankError) -> Result:
        text = self.redactor.text
        details = (
            {"wanted": text(cause.wanted), "found": text(cause.found)} if isinstance(cause, Stop) else {}
        )
        error = Error(code=cause.code, message=text(cause.message), step=self.step, **details)
        sent = bool(self.claim and self.claim.has_intent)
        known = self.writes is not None and self.writes.effect in ("verified", "refused")
        unsure = f"The write may have been made. Settle it with `corebank reconcile {self.id}`."
        advice = [unsure] if sent and not known else []
        return self.result("needs_human" if details or sent else "failed", error=error, warnings=advice)

    async def finish(self, kind: str, result: Result | None = None, hidden: Iterable[str] = ()) -> None:
        """Store the result in the journal and close the evidence, which leaves out the `hidden` outputs."""
        record: dict[str, Any] = {"kind": kind, "run_id": self.id, "capability": self.ref, **self.record}
        if result:
            stored = result.model_dump(mode="json")
            if self.claim:
                await self.use_store(self.claim.finish, stored)
            outputs = stored["outputs"] and stored["outputs"] | dict.fromkeys(hidden, "[sensitive]")
            record["result"] = stored | {"outputs": outputs}
        if self.ledger and self.settings.storage_url:  # A large download takes long to share.
            await asyncio.to_thread(self.ledger.close, record)
        elif self.ledger:
            self.ledger.close(record)
