"""Takes a capability's steps in order, keeps their outputs, and checks where each one leads."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from corebank_agent.capability.schema import (
    Capability,
    Click,
    NoRowCheck,
    Read,
    ReadTable,
    Recovery,
    Step,
    TextCheck,
)
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.replay import downloads, load_errors
from corebank_agent.replay.confirmations import Confirmations
from corebank_agent.replay.keyed_rows import KeyedRows
from corebank_agent.replay.requests import SealedRequests
from corebank_agent.replay.sealed_checks import Interrupted, SealedChecks
from corebank_agent.replay.step_inputs import entered_by, entered_in, lacks_an_input
from corebank_agent.replay.step_runner import Performed, StepRunner
from corebank_agent.screen import reading
from corebank_agent.screen.echoes import NUMERIC
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.ticks import check_ticks

_START = "(start)"  # what leads to the first screen. No step can have this id


class OutcomeReached(Exception):
    """The screen is one of the capability's declared outcomes, such as "no such member"."""

    def __init__(self, code: str) -> None:
        self.code = code


class _OutcomeShown(OutcomeReached):
    def __init__(self, code: str, snapshot: Snapshot) -> None:
        super().__init__(code)
        self.snapshot = snapshot


class SealedSteps:
    def __init__(
        self,
        capability: Capability,
        guarded: GuardedSession,
        requests: SealedRequests,
        folder: Path,
        screenshots: bool,
    ) -> None:
        """Downloads are kept in `folder`."""
        self.capability, self.guarded, self.requests = capability, guarded, requests
        self.confirmations = Confirmations(capability, guarded)
        self.checks = SealedChecks(capability, guarded, self.confirmations)
        self.runner = StepRunner(guarded, self.checks, capability.outputs, capability.writes)
        self.outputs: dict[str, Any] = {}
        self.current: str | None = None
        self.after_write = 0
        """The index of the step after the last write that was sent, or 0."""
        self.recoveries: Counter[str] = Counter()
        self._rows = KeyedRows(capability, self.runner)
        self._folder, self._screenshots = folder, screenshots
        self._alerts: list[str] = []

    def can_take(self, step: Step, snapshot: Snapshot) -> bool:
        """Whether this is the step's screen, with its target on it."""
        target = getattr(step.action, "target", None)
        with suppress(Stop):
            return target is not None and self.runner.find(target, step.screen, snapshot) is not None
        return False

    async def take(
        self, steps: Sequence[Step], start: int = 0, before_write: Callable[[Step], None] = lambda _: None
    ) -> None:
        """Raises `OutcomeReached` or `Stop` if the steps do not get to their end."""
        guarded = self.guarded
        for index, step in list(enumerate(steps))[start:]:
            if not await self._applies(step):
                continue
            writes, performed = step.risk == "irreversible", False
            while True:
                try:
                    if not performed:
                        if writes:
                            before_write(step)
                        await self._perform(step, index + 1 if writes else 0)
                    performed = True
                    await self._check_arrival(step, steps[index + 1] if index + 1 < len(steps) else None)
                    self.confirmations.reopen_opaque()
                    break
                except Interrupted as interrupted:
                    await self._dismiss(interrupted.rule, step)
                except Stop:
                    self.confirmations.note_stop(step.id)
                    raise
            pictured = self._screenshots and not step.fills
            if pictured and (picture := await guarded.picture()):
                name = guarded.ledger.file(f"{step.id}.png", picture)
                guarded.row("picture", step=step.id, screenshot=name)

    async def check_start(self) -> None:
        """Raises `OutcomeReached` if the first screen is an outcome's, as a list without the record is."""
        first = self.capability.steps[0]
        if any(each.after is None for each in self.capability.outcomes.values()):
            self.current = first.id
            await self._check_arrival(first.replace(id=_START, expect=first.screen, risk="safe"), first)

    async def count_recovery(self, rule: Recovery, found: str) -> None:
        """Use one of the rule's attempts and wait out its backoff. Raises `Stop` if none is left."""
        used = self.recoveries[rule.id]
        if used >= rule.max_attempts:
            wanted = f"the recovery rule {rule.id} to get past it within {rule.max_attempts} attempts"
            outage = found if rule.when == "transient_load" else ""
            raise Stop(
                "recovery_exhausted", wanted, f"{found} after {used} of {rule.max_attempts}", outage=outage
            )
        self.recoveries[rule.id] += 1
        self.guarded.row("recovery", step=self.current, rule=rule.id, attempt=used + 1, found=found)
        await asyncio.sleep(rule.backoff_ms / 1000 * 2**used)

    async def _dismiss(self, rule: Recovery, step: Step) -> None:
        found = f"the screen {rule.screen}"
        if self.guarded.wrote:
            raise Stop("unexpected_screen", "the result of the write", found, "No rule acts after a write.")
        await self.count_recovery(rule, found)
        filled, self.runner.filled.fields = self.runner.filled.fields, []
        await self.take(rule.steps)
        self.runner.filled.fields, self.current = filled, step.id

    async def _applies(self, step: Step) -> bool:
        if lacks_an_input(step, self.runner.bindings):
            return False
        return not (step.conditional and self.checks.mismatch(step.screen, await self.guarded.look()))

    async def _perform(self, step: Step, after_write: int) -> None:
        self.current, self._alerts = step.id, []
        try:
            await self._rows.reach(step)
            self._keep(step, await self.runner.perform(step))
        except Stop as stop:
            if stop.code == "tool_refused" and self._outcomes_after(step):
                with suppress(Stop):
                    await self._check_arrival(step, None)
            raise
        finally:
            for entry in self.runner.filled.lists.values():
                self.requests.entered.update(entered_in(entry))
            if after_write and self.guarded.wrote:
                self.after_write = after_write

    def _keep(self, step: Step, performed: Performed) -> None:
        action, done, table = step.action, performed.done, performed.table
        specs, locale = self.capability.outputs, self.runner.bindings.locale
        if isinstance(action, Read) and performed.node:
            is_a_number = specs[action.output].type in NUMERIC
            self.checks.page_remarks.check_value(step, performed.node.frame, performed.text, is_a_number)
            value = reading.typed(performed.text, specs[action.output], locale, f"for {action.output}")
            self.outputs[action.output] = value
            self.runner.record_read(step, action.output, performed, value)
        elif isinstance(action, ReadTable) and table:
            for frame in performed.snapshot.scope(action.scope.frame)[0]:
                check_ticks(step.ticks, frame)
            self.checks.page_remarks.check_table(step, table, performed.snapshot)
            columns = specs[action.output].columns
            rows = [reading.typed_row(each, columns, locale, n) for n, each in enumerate(table.texts, 1)]
            self.outputs[action.output] = {"rows": rows, "truncated": table.truncated, "pages": table.count}
        elif done:
            if performed.node:
                self.requests.entered.update(
                    entered_by(step, performed.node, done.text or "", performed.picked)
                )
            elif done.events.reply.get("effect") == "verified":
                self.guarded.writes.settle("verified", "confirmation")
            failures = done.events.failures
            if failures and all(status in load_errors.NEGATIVE for _, status in failures):
                self._check_refusal_message(step, done.snapshot.with_alerts(done.alerts))
            self.checks.check_requests(failures)
            self._alerts = done.alerts
            self.confirmations.alerts += done.alerts
            if isinstance(action, Click) and (output := action.download):
                kept = self.outputs[output] = downloads.keep(done.events.downloads, self._folder / output)
                self.guarded.row("read", step=step.id, output=output, value={**kept, "path": None})

    def _outcomes_after(self, step: Step) -> dict[str, str]:
        outcomes = self.capability.outcomes.items()
        return {code: each.screen for code, each in outcomes if (each.after or _START) == step.id}

    def _reached(self, step: Step, code: str, snapshot: Snapshot) -> OutcomeReached:
        self.guarded.row("outcome", step=step.id, code=code, snapshot=self.guarded.store(snapshot))
        return OutcomeReached(code)

    def _check_refusal_message(self, step: Step, snapshot: Snapshot) -> None:
        """After a refused request, only an outcome with a message counts. An empty list proves nothing."""
        seen = []
        for code, screen in self._outcomes_after(step).items():
            kinds = set(map(type, self.capability.screens[screen].shows))
            if TextCheck in kinds and NoRowCheck not in kinds and not self.checks.mismatch(screen, snapshot):
                seen.append(code)
        if len(seen) == 1:
            raise self._reached(step, seen[0], snapshot)

    def _check_only_outcome(self, step: Step, code: str, name: str, snapshot: Snapshot) -> None:
        """Its message may be about another part of the page, or stand beside an error."""
        self.checks.page_remarks.check_outcome(code, name, snapshot)
        screen, usual = self.capability.screens[name], self.capability.screens.get(step.expect or "")
        lacked_the_record = screen.remarks is not None and usual and set(usual.record) - set(screen.record)
        if lacked_the_record and not self.checks.mismatch(step.expect, snapshot):
            raise Stop("outcome_ambiguous", f"either the outcome {code} or the record", "both")

    async def _check_arrival(self, step: Step, following: Step | None) -> None:
        """The step must have led to a declared outcome, or to the screen that it expects."""
        outcomes, mismatch = self._outcomes_after(step), self.checks.mismatch

        def judge(snapshot: Snapshot) -> None:
            with_alerts = snapshot.with_alerts(self._alerts)
            seen = [code for code, screen in outcomes.items() if not mismatch(screen, with_alerts)]
            if len(seen) > 1:
                raise Stop("outcome_ambiguous", "at most one outcome", " and ".join(seen))
            if seen and not load_errors.failed_load(snapshot, self.guarded.session.focus):
                self._rows.check_searched(outcomes[seen[0]], snapshot)
                self._check_only_outcome(step, seen[0], outcomes[seen[0]], snapshot)
                raise _OutcomeShown(seen[0], with_alerts)
            self.confirmations.judge(step.id, snapshot)
            detour = following and following.conditional and not mismatch(following.screen, snapshot)
            if not detour and (stop := mismatch(step.expect, snapshot)):
                raise stop

        if outcomes or step.expect or self.confirmations.due(step.id):
            try:
                await self._rows.judge_on_its_page(step, following, outcomes.values(), judge)
            except _OutcomeShown as shown:
                await self.checks.remarks.check_outcome(self.guarded, shown.code)
                raise self._reached(step, shown.code, shown.snapshot) from None
            finally:
                self.confirmations.record(step.id)
            self.confirmations.settle(step.id)
