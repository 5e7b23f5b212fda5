"""The writes that a dry run has found: what an approver is shown, and what that approval covers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from corebank_agent.control.approver import Approval
from corebank_agent.control.policy import Policy
from corebank_agent.errors import Stop
from corebank_agent.vault import Vault
from corebank_agent.workflow.calls import Invocation

Json = dict[str, Any]

HIDDEN = "[hidden]"


class WriteList:
    """`places` says where each step runs. An entry's digest binds the step, the row, the capability's hash,
    the place and the inputs, so a list can be shown with its sensitive values hidden."""

    def __init__(self, vault: Vault, places: Mapping[str, str], entries: Iterable[Json] = ()) -> None:
        self._vault, self._places = vault, places
        self.entries = list(entries)
        self.notes: list[str] = []
        """Why the list may be incomplete."""
        self.total = Decimal("0.00")
        self._digests = {entry["digest"] for entry in self.entries}
        self._open: set[tuple[str, ...]] = {tuple(entry["later"]) for entry in self.entries}

    def add(self, write: Invocation, *, certain: bool) -> None:
        shown = {name: HIDDEN if name in write.sensitive else text for name, text in write.inputs.items()}
        words = [f"{name}={text}" for name, text in shown.items()]
        words += [f"{name} from an earlier write" for name in write.later]
        self.total += sum(write.amounts.values())
        self.entries.append(
            {
                "step": write.step.id,
                "row": write.row and write.row.number,
                "key": write.row and write.row.label,
                "capability": write.capability.ref,
                "deployment": self._places[write.step.id],
                "inputs": shown,
                "words": ", ".join(words) + ("" if certain else " (depending on an earlier write)"),
                "later": list(write.later),
                "certain": certain,
                "digest": self._digest(write, write.later),
            }
        )

    def covers(self, write: Invocation) -> bool:
        """An input that the list left for later may have any value, unless it is money."""
        return any(
            self._digest(write, later) in self._digests
            for later in self._open
            if not any(name in write.given and write.is_money(name) for name in later)
        )

    def shown(self) -> Json:
        """The `would_send` of a workflow's result."""
        return {"count": len(self.entries), "total": f"{self.total:f}", "writes": self.entries}

    @property
    def digest(self) -> str:
        return self._vault.digest(sorted(entry["digest"] for entry in self.entries))

    def approval(self, workflow: str, inputs: dict[str, str]) -> Approval:
        listed = self.shown()
        lines = {
            f"{number}. {each['capability']}" + (f" for {each['key']}" if each["key"] else ""): each["words"]
            for number, each in enumerate(listed["writes"], 1)
        }
        action = f"Make {len(lines):,} write{'s' * (len(lines) > 1)}"
        action += f" with a total of {listed['total']}" if self.total else ""
        reason = " ".join(["They cannot be undone. Any other write will ask by itself.", *self.notes])
        return Approval(self.digest, workflow, "", action, inputs, lines, reason)

    def _digest(self, write: Invocation, later: Sequence[str]) -> str:
        known = {name: text for name, text in write.inputs.items() if name not in later}
        bound = [write.place, write.capability.content_hash, self._places[write.step.id], known, list(later)]
        return self._vault.digest(bound)[:32]


class Budget:
    """Holds a run's writes, made or listed, to the policy's caps on its total."""

    def __init__(self, policy: Policy, workflow_id: str) -> None:
        self._caps = [cap for cap in policy.workflow_caps if cap.covers(workflow_id)]
        self._totals = [Decimal(0) for _ in self._caps]

    def __bool__(self) -> bool:
        return bool(self._caps)

    def count(self, amounts: Mapping[str, Decimal], inputs: Mapping[str, str], sign: int = 1) -> None:
        for place, cap in enumerate(self._caps):
            self._totals[place] += sign * cap.share_of(amounts, inputs)

    def check(self, write: Invocation | None = None) -> None:
        for cap, total in zip(self._caps, self._totals, strict=True):
            if total + (cap.share_of(write.amounts, write.inputs) if write else 0) > cap.above:
                wanted = f"writes that total at most {cap.above}, which is the policy's cap on this workflow"
                raise Stop("policy_denied", wanted, "that they would total more")
