"""Counts the moves that fail or lead in a circle, so that the loop gives up on them, and on the task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.trail import Trail, achieved
from corebank_agent.screen import layout
from corebank_agent.screen.icons import icon_words
from corebank_agent.screen.snapshot import CHECKED, FIELDS, Node
from corebank_agent.screen.view import View, quoted

MOST_TRIES = 3
MOST_FAILURES_IN_A_ROW = 12
MOST_TIMEOUTS_IN_A_ROW = 3  # each of these takes the whole of a step's time
MOST_TOLD, LONGEST_CAUSE = 5, 200


@dataclass(frozen=True)
class Attempt:
    """Moves as they are known again later. A clock, a counter or one more tab does not make them new."""

    key: Hashable
    words: str

    @classmethod
    def of(cls, moves: Sequence[Move], view: View, trail: Trail) -> Attempt:
        nodes = [view.node(move.node or "") for move in moves]
        what = tuple(
            (move.model_dump_json(exclude={"node"}), _identity(node) if node else move.node)
            for move, node in zip(moves, nodes, strict=True)
        )
        said = (
            f"{move.do} {_name(node) if node else move.node or ''}"
            for move, node in zip(moves, nodes, strict=True)
        )
        return cls((what, achieved(trail)), ", ".join(each.strip() for each in said))


def _name(node: Node) -> str:
    return quoted(layout.name_of(node) or icon_words(node) or node.role)


def _identity(node: Node) -> Hashable:
    """The same button is worth another try once its form holds something else."""
    frame = node.frame
    title = next((each.name for each in layout.titles(frame)), "")
    entered = frame.cached(
        "entered",
        lambda: frozenset((each.value, each.has(CHECKED)) for each in frame.nodes if each.role in FIELDS),
    )
    before = frame.nodes[node.index - 1].name if node.index else ""
    page = frame.name, frame.url.partition("#")[0], "".join(filter(str.isalpha, title))
    return page, entered, node.role, _name(node), node.page or "".join(filter(str.isalpha, before))


@dataclass
class Setbacks:
    _tries: Counter[Hashable] = field(default_factory=Counter)
    _failed: dict[Hashable, tuple[str, str]] = field(default_factory=dict)
    _failures: Counter[Hashable] = field(default_factory=Counter)
    _in_a_row: int = 0
    _timeouts: int = 0

    def note(self, attempt: Attempt, cause: str | None, timed_out: bool = False) -> None:
        """`cause` says why the attempt failed, and is None if it led on."""
        self._tries[attempt.key] += 1
        self._in_a_row = 0 if cause is None else self._in_a_row + 1
        self._timeouts = 0 if cause is None else self._timeouts + timed_out
        if cause is None:
            del self._failures[attempt.key]
            return
        self._failures[attempt.key] += 1
        first = self._failed.pop(attempt.key, (attempt.words, " ".join(cause.split())[:LONGEST_CAUSE]))
        self._failed[attempt.key] = first

    def refusal(self, attempt: Attempt) -> str | None:
        """Why these moves are not made again, if they have failed too often."""
        if self._failures[attempt.key] < MOST_TRIES:
            return None
        cause = self._failed[attempt.key][1]
        return f"That has failed {MOST_TRIES} times, so it is not tried again. Find another way. ({cause})"

    def is_spent(self, attempt: Attempt) -> bool:
        """A search that makes a move this often and gets no further is going in a circle."""
        return self._tries[attempt.key] >= MOST_TRIES

    def hopeless(self, searching: bool) -> str | None:
        """Why the task should be given up. A search fails often and cheaply, and ends with its options."""
        if self._timeouts >= MOST_TIMEOUTS_IN_A_ROW:
            return (
                f"The application did not settle after {self._timeouts} moves, and none between them led on."
            )
        if self._in_a_row >= MOST_FAILURES_IN_A_ROW and not searching:
            return f"The last {self._in_a_row} moves all failed."
        return None

    def after_help(self) -> None:
        self._tries.clear()
        self._in_a_row = self._timeouts = 0

    def account(self) -> list[str]:
        """What failed most often, and of those the latest."""
        failed = [(self._failures[key], *said) for key, said in reversed(self._failed.items())]
        worst = sorted((each for each in failed if each[0]), key=lambda each: -each[0])
        lines = [f"  {words}{f' ({times} times)' * (times > 1)}: {cause}" for times, words, cause in worst]
        more = [f"  and {len(lines) - MOST_TOLD} more"] if len(lines) > MOST_TOLD else []
        return ["It tried these without success:", *lines[:MOST_TOLD], *more] if lines else []
