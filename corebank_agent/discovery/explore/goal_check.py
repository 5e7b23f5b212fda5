"""Refuses a goal that branches or repeats, because a capability would record only the example's path."""

from __future__ import annotations

import re

from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError

# Quoted text is a name or a value, and these uses of "if" ask a question or allow for a blank.
_HARMLESS = re.compile(
    r"""
    "[^"]*" | “[^”]*”
    | \b(read|check|see|tell(\ \w+)?|say|report|return|show|know|find\ out|determine|verify|even|as)\ if\b
    | \bif\ (any|present|shown|given|known|needed|asked|prompted|(there\ is|there\ are|it\ has)\ (one|any))
      \s*([,.;)]|$|and\b)
    | \b(each|every)\ (day|week|month|quarter|year)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CONDITION = re.compile(r"\b(if|unless|otherwise|provided that|depending on)\b[^,.;]*", re.IGNORECASE)
_SAYS_NO = re.compile(r"if\b.*(\b(no|not|none|missing|unknown|insufficient)\b|n['’]t\b)", re.IGNORECASE)
_FOR_EACH = re.compile(r"\bfor (each|every)\b[^,.;]*", re.IGNORECASE)
_EACH = re.compile(r"\b(for )?(each|every)\b[^,.;]*", re.IGNORECASE)


def check_one_path(task: Task) -> None:
    """This goes by English words and can be wrong, so `one_path: true` in the task turns it off."""
    if task.one_path:
        return
    goal = _HARMLESS.sub(" ", " ".join(task.goal.split()))
    for found in _CONDITION.finditer(goal):
        # "If there is no such member, say so" is what an outcome is for.
        if not (task.outcomes and _SAYS_NO.match(found[0])):
            raise _refusal(
                f'The goal has a condition ("{found[0].strip()}"). A capability takes the same steps on '
                "every run, whether or not that holds. Discover one capability that reads what decides, and "
                "one for each path, and compose them in the program or agent that calls them. "
                "A refusal by the application belongs under `outcomes`."
            )
    lists = not task.writes and any(spec.type == "table" for spec in task.outputs.values())
    repeats = any(spec.type == "table" for spec in task.inputs.values())
    if not (lists or repeats) and (each := (_EACH if task.writes else _FOR_EACH).search(goal)):
        raise _refusal(
            f'The goal repeats something ("{each[0].strip()}"). A capability takes its steps once, so it '
            "would do only one. Discover one capability that reads the list as a table and one for a single "
            "record, and compose them, for example with `corebank batch`. The lines of one form are an input "
            "of `type: table`."
        )


def _refusal(why: str) -> CorebankError:
    return CorebankError(
        "task_invalid", f"{why} If one path does all of it, add `one_path: true` to the task."
    )
