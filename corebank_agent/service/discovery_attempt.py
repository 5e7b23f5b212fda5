"""An attempt at a discovery. It keeps its session while it waits for a person, and is never repeated."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.input_tables import scalars
from corebank_agent.control.approver import Approval, Question
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.explore.loop import Planner
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.assisted import HAND_OVER, STUCK
from corebank_agent.discovery.planners.human import HumanPlanner
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay.result import Result
from corebank_agent.replay.sensitive import MASK, is_sensitive, shown_inputs
from corebank_agent.service import results
from corebank_agent.service.attempt import Attempt
from corebank_agent.service.calls import new_row
from corebank_agent.service.host import Host
from corebank_agent.service.models import Json, Run
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.surfaces.launch import new_launcher


@dataclass(frozen=True)
class DiscoveryRequest:
    """`person` started it and makes its moves. `approver` has approved its writes in advance."""

    task: Task
    deployment: Deployment
    caller: str
    person: str
    approver: str | None = None
    resume: str | None = None
    planner: Planner | None = None


class DiscoveryAttempt(Attempt):
    """A person makes the moves if the request has no `planner`, or when its planner hands over."""

    # Raw input would change the screen without recording a step.
    watch_only = True
    caller_may_approve = True

    def __init__(self, host: Host, row: Json, request: DiscoveryRequest) -> None:
        settings = host.settings
        super().__init__(settings, host.store, row, settings.agent_idle_seconds)
        self.request = request
        self._human = HumanPlanner()
        self._mover = request.person
        self._log: list[Json] = []
        self._asked_about: list[Approval] = []
        self.discovery = Discovery(
            settings,
            new_launcher(settings),
            request.task,
            request.deployment,
            request.planner or self._human,
            supervisor=self,
            say=self.say,
            run_id=self.run.run_id,
            stand_in=self._human,
            resume=request.resume,
            screen_error=self.screen_error,
        )

    @classmethod
    async def start(cls, host: Host, request: DiscoveryRequest, planner: str) -> Run:
        """Store a discovery as a run that is pinned to this host, and start it."""
        request = replace(request, deployment=await request.deployment.with_secrets())
        task, deployment, redactor = request.task, request.deployment, Redactor()
        examples = task.examples()
        sensitive = {name: value for name, value in examples.items() if task.inputs[name].holds_sensitive}
        secrets = {name: deployment.secret(name) for name in task.secrets if deployment.has_secret(name)}
        cells = [(name, value) for name, value, spec in scalars(sensitive, task.inputs) if spec.sensitive]
        for name, value in (*cells, *secrets.items()):
            redactor.add(value, name)
        call = {
            "shown": {name: MASK if name in sensitive else redactor.text(v) for name, v in examples.items()},
            "reason": redactor.text(task.goal),
            "planner": planner,
            "by": request.person,
            "driver": request.person,
            "log": [],
            "task": task.model_dump(mode="json", exclude_defaults=True),
            "task_is_sensitive": bool(sensitive) or any(map(is_sensitive, task.outputs.values())),
        }
        row = new_row(host.store.vault, new_run_id("dis"), task.id, deployment, request.caller, call)
        return await host.start_pinned(row, partial(cls, host, request=request))

    async def execute(self) -> Result:
        try:
            return await self.discovery.run()
        except CorebankError as refusal:
            code, message = refusal.code, refusal.message
        except Exception as bug:
            logging.getLogger(__name__).exception("The discovery %s failed.", self.run.run_id)
            code, message = "internal_error", f"A bug in corebank-agent ({type(bug).__name__})."
        effect = "unknown" if any(each.wrote for each in self.sessions) else "none"
        result = results.failed(self.run.capability, self.run.run_id, code, message)
        return result.model_copy(update={"effect": effect})

    def screen_error(self, message: str) -> str:
        return message

    def approver(self) -> str | None:
        return self.request.approver

    def end(self) -> None:
        if not self.ending:
            self._human.interrupt(_cancelled())
        super().end()

    def unanswered(self) -> None:
        if self.ending:
            raise _cancelled()

    def approval_detail(self, approval: Approval) -> Json:
        bindings = replace(self.sessions[0].context.bindings, inputs=approval.inputs)
        types = {name: {"type": spec.type} for name, spec in bindings.specs.items()}
        detail: Json = {"terms": {"inputs": types}}
        detail |= {"inputs": shown_inputs(bindings, self.discovery.redactor), "why": self._why(approval)}
        self._asked_about.append(approval)
        return super().approval_detail(approval) | detail | {"caller_may_approve": self.caller_may_approve}

    def _why(self, approval: Approval) -> str:
        """One discovery asks several times, and each time for another reason."""
        task = self.request.task
        refusals = {code: each.inputs for code, each in task.outcomes.items() if each.after_write}
        # The example of a duplicate has the same inputs, and is known by taking the same step again.
        again = any(each.step == approval.step for each in self._asked_about)
        for code, differing in refusals.items() if again or approval.inputs != task.examples() else ():
            if approval.inputs == {
                name: text for name, text in (task.examples() | differing).items() if text
            }:
                return (
                    f"This example is meant to be refused, so that the discovery learns how the application "
                    f'says "{_spoken(code)}". It is really sent: if it is accepted, it is a real write.'
                )
        why = (
            f"The discovery has asked before ({self._asked_about[-1].action}), and the task is not finished. "
            "So this step may be the write."
            if self._asked_about
            else "A discovery cannot know which step writes until it has taken it, so it asks before each "
            "one that may. If this one only leads to a review, it asks again for the next."
        )
        later = "".join(
            f' Afterwards it asks once more, for an example that is meant to be refused ("{_spoken(code)}").'
            for code in refusals
        )
        return why + later

    def answer(self, intervention: str, by: str, answer: str | None) -> None:
        asked = self.waiting[1] if self.waiting else None
        if answer == HAND_OVER and isinstance(asked, Question) and asked.step != STUCK:
            raise CorebankError("bad_request", "That is not one of this question's answers.")
        super().answer(intervention, by, answer)
        if answer == HAND_OVER:
            self._mover = by

    async def command(self, person: str, message: Json) -> Any:
        if "do" not in message:
            return await super().command(person, message)
        if message["do"] == "describe":
            return {"driver": self._mover, "log": self._log, "turn": self._human.turn()}
        if person != self._mover:
            raise CorebankError("forbidden", f"{self._mover} is showing this task, so only they can move.")
        try:
            return await self._for_the_person(person, message)
        except Stop as stop:
            raise CorebankError("bad_request", self.discovery.redactor.text(stop.message)) from None

    async def _for_the_person(self, person: str, message: Json) -> Json | None:
        human = self._human
        match message["do"]:
            case "point":
                return await human.point(message["at"])
            case "pick":
                return await human.pick(message["view"], message["node"])
            case "move":
                await human.choose(person, message["view"], [*map(Move.model_validate, message["moves"])])
            case "scroll":
                await human.scroll(message["at"], message["by"])
            case "close_popup":
                await human.close_popup(person)
            case "hand_back":
                if self.discovery.planner is human:
                    raise CorebankError("bad_request", "There is no other planner to hand back to.")
                await human.hand_back()
        return None

    def save_progress(self, update: RunUpdate) -> None:
        update.set(call=self.store.vault.seal(self.call | {"driver": self._mover, "log": self._log}))

    def say(self, line: str) -> None:
        """Add a line of progress to the log: under the decision that is being carried out, or by itself."""
        last = self._log[-1] if self._log else {}
        if "reason" in last and "led" not in last:
            last["steps"].append(line.strip())
        elif line.strip() != last.get("feedback"):
            self._log.append({"text": line.strip()})

    def on_row(self, row: Json) -> None:
        super().on_row(row)
        if row["kind"] == "decision":
            steps = [move["do"].capitalize() for move in row["moves"] if move["do"] in ("back", "done")]
            self._log.append({key: row[key] for key in ("planner", "reason", "sure")} | {"steps": steps})
        elif row["kind"] == "result":
            self._log[-1] |= {"led": row["led"], "feedback": row["feedback"]}
        elif row["kind"] == "help":
            self._log.append({"text": f"Hint: {row['hint']}" if row["hint"] else "Handed over to a person"})


def _spoken(code: str) -> str:
    return code.replace("_", " ")


def _cancelled() -> CorebankError:
    return CorebankError("cancelled", "The discovery was stopped.")
