"""The policy: the rules that a run must pass, and the one place where they are applied."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TYPE_CHECKING

from corebank_agent.control import gates
from corebank_agent.control.gates import Allow, Ask, Change, Decision, Deny, GateEvent, Rule, Verdict
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.settings import Settings

if TYPE_CHECKING:
    from corebank_agent.control.policy_file import WorkflowCap


def _ask_before_irreversible(event: GateEvent) -> Verdict:
    by_person = event.actor.startswith("person:")
    if event.moment == "before_action" and event.risk == "irreversible" and not by_person:
        return Ask("This action cannot be undone.")
    return Allow()


@dataclass(frozen=True)
class Policy:
    """The rule that asks before an irreversible action always runs, after `rules`."""

    rules: tuple[tuple[str, Rule], ...] = ()
    allowed_origins: tuple[str, ...] = ()
    workflow_caps: tuple[WorkflowCap, ...] = ()

    @property
    def limits_amounts(self) -> bool:
        named = any(name.startswith(("ceilings[", "second_approver[")) for name, _ in self.rules)
        return named or bool(self.workflow_caps)

    def decide(self, event: GateEvent, ledger: Ledger, epoch: int = 1) -> Decision:
        """Apply the rules in order. The first denial wins, or else the ask for the most approvers."""

        def record(rule: str, verdict: str, reason: str) -> None:
            fields = {"moment": event.moment, "step": event.step, "rule": rule, "verdict": verdict}
            ledger.row("gate", actor=event.actor, epoch=epoch, **fields, reason=reason)

        ask: Ask | None = None
        objected = False
        for name, rule in (*self.rules, ("irreversible", _ask_before_irreversible)):
            verdict = _consult(rule, event)
            if isinstance(verdict, Allow):
                continue
            objected = True
            reason = ledger.redactor.text(str(verdict.reason))
            record(name, type(verdict).__name__.lower(), reason)
            if isinstance(verdict, Deny):
                raise _denial(event, name, reason)
            if isinstance(verdict, Change):
                event = _changed(event, verdict)
            elif ask is None or verdict.approvers > ask.approvers:
                ask = Ask(reason, verdict.approvers)
        if not objected:
            record("all", "allow", "")
        return Decision(event.value, ask)


def load_policy(settings: Settings) -> Policy:
    if settings.policy is None:
        return Policy()
    # Most runs have no policy file, and should not pay for building its schema.
    from corebank_agent.control.policy_file import read_policy

    return Policy(*read_policy(settings.policy))


def _consult(rule: Rule, event: GateEvent) -> Verdict:
    if rule is _ask_before_irreversible:
        return _ask_before_irreversible(event)
    try:
        # A rule gets a copy, or it could alter a result in place and answer Allow.
        shown = replace(
            event,
            value=deepcopy(dict(event.value) if isinstance(event.value, MappingProxyType) else event.value),
            inputs=MappingProxyType(event.inputs),
            amounts=MappingProxyType(event.amounts),
        )
        return gates.checked(rule(shown), event)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the rule is foreign code, and any fault denies
        return Deny(f"The rule raised {type(error).__name__}: {error}")


def _changed(event: GateEvent, change: Change) -> GateEvent:
    if event.moment != "input":
        return replace(event, value=change.value)
    inputs = dict(change.value)
    amounts = dict(event.amounts)
    for name in event.amounts:
        owner = name.partition(".")[0]
        if inputs.get(owner) != event.inputs.get(owner):
            amounts[name] = gates.amount_named(name, inputs)
    return replace(event, value=inputs, inputs=inputs, amounts=amounts)


def _denial(event: GateEvent, rule: str, reason: str) -> Exception:
    if event.moment == "input":
        return CorebankError("policy_denied", f"The policy's rule {rule} refuses these inputs: {reason}")
    return Stop(
        "policy_denied",
        wanted=f"the policy's consent at `{event.moment}`",
        found=f"a denial by the rule {rule}: {reason.rstrip('.')}",
        advice="",  # the rule has given its own reason
    )
