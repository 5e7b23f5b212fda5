"""The policy file, format 1, and the rules that it declares."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from corebank_agent.capability.deployment import DEFAULT_PORTS, origin_of
from corebank_agent.capability.schema import RISKS, Model, Risk
from corebank_agent.control.gates import Allow, Ask, Deny, GateEvent, Rule, Verdict, amount_named
from corebank_agent.errors import CorebankError
from corebank_agent.source import read_yaml


def _origin(text: str) -> str:
    parts = urlsplit(text.strip())
    extra = parts.path.strip("/") or parts.query or parts.fragment or parts.username or "*" in parts.netloc
    if parts.scheme not in DEFAULT_PORTS or not parts.hostname or extra:
        raise ValueError("write an origin as scheme, host and port alone, such as https://core.example:8443")
    return origin_of(parts)


def _matches(pattern: str, text: str) -> bool:
    """Match the whole text, ignoring case and spacing, with `*` for any text."""
    wanted, found = (" ".join(each.casefold().split()) for each in (pattern, text))
    return fnmatchcase(found, wanted.replace("[", "[[]").replace("?", "[?]"))


class _Scoped(Model):
    capability: str = "*"

    def covers(self, event: GateEvent) -> bool:
        return any(
            _matches(self.capability, name) for name in (event.capability, event.capability.split("@")[0])
        )


class _Threshold(_Scoped):
    above: Decimal = Field(ge=0)
    input: str | None = Field(
        None, description="An input, or TABLE.COLUMN for a total. Without it, every amount."
    )

    def exceeded_by(self, event: GateEvent) -> str | None:
        """An amount that cannot be read counts as too large."""
        amounts = dict(event.amounts)
        if self.input is not None:
            amounts = {
                name: amounts[name] for name in amounts if self.input in (name, name.partition(".")[0])
            }
            if not amounts and event.inputs.get(self.input.partition(".")[0]):
                amounts[self.input] = amount_named(self.input, event.inputs)
        for name, amount in amounts.items() if self.covers(event) else ():
            if not amount.is_finite():
                return f"{name} is not a plain number, so it cannot be compared with {self.above}"
            if abs(amount) > self.above:
                return f"{name} is above {self.above}"
        return None


class Ceiling(_Threshold):
    def __call__(self, event: GateEvent) -> Verdict:
        # Not after the action: a write that has been made must still be reported.
        if event.moment in ("input", "before_action") and (excess := self.exceeded_by(event)):
            return Deny(f"{excess}, which is the ceiling.")
        return Allow()


class SecondApprover(_Threshold):
    def __call__(self, event: GateEvent) -> Verdict:
        is_write = event.moment == "before_action" and event.risk == "irreversible"
        if is_write and (excess := self.exceeded_by(event)):
            return Ask(f"Two people must approve: {excess}.", approvers=2)
        return Allow()


class ForbiddenControl(_Scoped):
    control: str

    def __call__(self, event: GateEvent) -> Verdict:
        operated = event.moment == "before_action" and event.action not in ("read", "read_table")
        if operated and event.control and self.covers(event) and _matches(self.control, event.control):
            return Deny(f'"{event.control}" is a forbidden control.')
        return Allow()


class AskRule(_Scoped):
    control: str = "*"
    risk: Risk = Field("safe", description="This risk or a higher one.")
    reason: str = "The policy asks for approval of this action."
    approvers: int = Field(1, ge=1, le=5)

    def __call__(self, event: GateEvent) -> Verdict:
        if event.moment != "before_action" or event.actor.startswith("person:") or not self.covers(event):
            return Allow()
        if event.risk not in RISKS[: RISKS.index(self.risk)] and _matches(self.control, event.control or ""):
            return Ask(self.reason, self.approvers)
        return Allow()


class WorkflowCap(Model):
    """The most that the writes of one run of a workflow may add up to."""

    workflow: str = "*"
    above: Decimal = Field(ge=0)
    input: str | None = Field(None, description="An input, or TABLE.COLUMN. Without it, every amount.")

    def covers(self, workflow_id: str) -> bool:
        return _matches(self.workflow, workflow_id)

    def share_of(self, amounts: Mapping[str, Decimal], inputs: Mapping[str, str]) -> Decimal:
        """A named input counts whatever its type. If it cannot be read as an amount, it is too large."""
        counted = [name for name in amounts if self.input in (None, name, name.partition(".")[0])]
        if self.input and not counted and inputs.get(self.input.partition(".")[0]):
            amount = amount_named(self.input, inputs)
            return abs(amount) if amount.is_finite() else Decimal("Infinity")
        return sum((amounts[name] for name in counted), Decimal(0))


def _by_name(value: Any) -> Any:
    return {"control": value} if isinstance(value, str) else value


class PolicyFile(Model):
    format: Literal["1"] = "1"
    allowed_origins: list[Annotated[str, AfterValidator(_origin)]] = Field([])
    forbidden_controls: list[Annotated[ForbiddenControl, BeforeValidator(_by_name)]] = Field([])
    ceilings: list[Ceiling] = Field([])
    second_approver: list[SecondApprover] = Field([])
    ask: list[AskRule] = Field([])
    workflow_caps: list[WorkflowCap] = Field([])
    rules: list[Annotated[str, Field(pattern=r"^.+:\w+$")]] = Field([])

    def declared_rules(self) -> dict[str, ForbiddenControl | Ceiling | SecondApprover | AskRule]:
        keys = ("forbidden_controls", "ceilings", "second_approver", "ask")
        return {f"{key}[{index}]": rule for key in keys for index, rule in enumerate(getattr(self, key))}


def read_policy(path: Path) -> tuple[tuple[tuple[str, Rule], ...], tuple[str, ...], tuple[WorkflowCap, ...]]:
    """The named rules, allowed origins and caps. Python rules come first, so the others see their changes."""
    file = read_yaml(path, PolicyFile, "policy")
    modules: dict[str, ModuleType] = {}
    rules = [(reference, _python_rule(reference, path, modules)) for reference in file.rules]
    return (
        (*rules, *file.declared_rules().items()),
        tuple(dict.fromkeys(file.allowed_origins)),
        tuple(file.workflow_caps),
    )


def _python_rule(reference: str, policy: Path, modules: dict[str, ModuleType]) -> Rule:
    source, _, name = reference.rpartition(":")
    try:
        if source not in modules:
            is_file = source.endswith(".py")
            modules[source] = (
                _run_file(policy.parent / source) if is_file else importlib.import_module(source)
            )
        rule: Rule = getattr(modules[source], name)
    except Exception as error:
        message = f"{policy}: the rule {reference} cannot be loaded: {type(error).__name__}: {error}"
        raise CorebankError("policy_invalid", message) from error
    if not callable(rule) or inspect.iscoroutinefunction(rule):
        message = f"{policy}: the rule {reference} must be a plain function that takes the event."
        raise CorebankError("policy_invalid", message)
    return rule


def _run_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"corebank_rules_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise ImportError(str(path))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
