"""From a goal sentence alone, a model proposes the task's inputs and outputs."""

from __future__ import annotations

import re
from collections.abc import Callable
from io import StringIO
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML

from corebank_agent.discovery.planners.llm.endpoint import Endpoint, Question, strict_object
from corebank_agent.discovery.task import Task
from corebank_agent.evidence.ledger import Ledger

_RULES = """\
A goal is about to become a function on a web application. Name its inputs and its outputs.
An input is a value in the goal that another call would change. Copy its examples from the goal, letter \
for letter, and invent none. An identifier is a string, even if it is all digits.
An output is something that the goal asks to read. Names are snake_case, in the goal's words.
Types: string, integer, decimal, money, date, boolean; for an output also table and file.
Reply in JSON: {"inputs":[{"name":"","type":"","examples":[""]}],"outputs":[{"name":"","type":""}]}"""
_SCALARS = ["string", "integer", "decimal", "money", "percent", "date", "time", "datetime", "boolean"]


class _Value(BaseModel, coerce_numbers_to_str=True):
    name: str
    type: str = "string"
    examples: list[str] = []


class _Proposal(BaseModel):
    inputs: list[_Value]
    outputs: list[_Value]


async def propose(task: Task, endpoint: Endpoint, ledger: Ledger, shown: Callable[[str], str]) -> Task:
    """Return the task with the model's inputs and outputs. The model cannot make it a write."""

    def fault_in(proposal: _Proposal) -> str | None:
        for each in proposal.inputs:
            if not all(text.strip() and _whole(text).search(task.goal) for text in each.examples or [""]):
                return f"the examples of {each.name} must be words of the goal."
        if not proposal.outputs and not task.writes:
            return "the task only reads, so it needs an output."
        try:
            Task.model_validate(_document(task, proposal))
        except ValidationError as error:
            return f"{'.'.join(map(str, error.errors()[0]['loc']))}: {error.errors()[0]['msg']}."
        return None

    text = {"type": "string"}
    given = strict_object(
        name=text, type=text | {"enum": _SCALARS}, examples={"type": "array", "items": text}
    )
    read = strict_object(name=text, type=text | {"enum": [*_SCALARS, "table", "file"]})
    schema = strict_object(inputs={"type": "array", "items": given}, outputs={"type": "array", "items": read})
    question = Question(_RULES, f"Goal: {task.goal}", schema, _Proposal)
    proposal, prompt = await endpoint.ask(question, ledger, shown, fault_in)
    document, written = _document(task, proposal), StringIO()
    YAML().dump(document, written)
    file = ledger.file("task.yaml", written.getvalue().encode())
    ledger.row("proposal", actor="planner", prompt=prompt, task=file)
    return Task.model_validate(document)


def _whole(example: str) -> re.Pattern[str]:
    """`234` is not a word of "account 12345", nor `50` of "50.25"."""
    return re.compile(rf"(?<!\w)(?<!\d[.,-]){re.escape(example)}(?!\w|[.,-]\d)")


def _document(task: Task, proposal: _Proposal) -> dict[str, Any]:
    # The goal becomes the capability's description, which must not name the example.
    goal = task.goal
    for each in proposal.inputs:
        goal = _whole(each.examples[0]).sub("{" + each.name.replace("\\", "") + "}", goal)
    more = range(1, max((len(each.examples) for each in proposal.inputs), default=0))
    return task.model_dump(mode="json", exclude_defaults=True) | {
        "goal": goal,
        "inputs": {each.name: {"example": each.examples[0], "type": each.type} for each in proposal.inputs},
        "outputs": {each.name: each.type for each in proposal.outputs},
        "check_with": [
            {each.name: each.examples[n] for each in proposal.inputs if n < len(each.examples)} for n in more
        ],
    }
