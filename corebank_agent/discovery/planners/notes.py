"""What a model or an agent is shown besides the task: the notes that apply, and a page of the screen."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import groupby

from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.task import Note, Task
from corebank_agent.discovery.trail import Trail
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.templates import normalize
from corebank_agent.screen.view import View

# A shorter menu is cheaper to show again than to leave out and be asked for.
LONG_MENU = 8
# A link that stands alone is more likely a value than a menu entry.
FEWEST_IN_A_ROW = 3


def notes_for(notes: Sequence[Note], view: View, trail: Trail, asked: Collection[str] = ()) -> list[Note]:
    """The notes that apply now. Permanent ones come first, so that a provider can cache the prefix."""
    used = next((each.node for each in reversed(trail) if each.node and not each.planned.reads), None)

    def holds(note: Note) -> bool:
        when = normalize(note.when)
        if note.trigger == "screen":
            return any(when in normalize(node.name) for node in view.snapshot.nodes())
        if note.trigger == "action":
            return used is not None and when == normalize(layout.name_of(used))
        return note.trigger == "always" or note.name in asked

    return sorted(filter(holds, notes), key=lambda note: note.trigger != "always")


def on_request(notes: Sequence[Note]) -> list[str]:
    """The names of the notes that a planner has to ask for."""
    return [note.name for note in notes if note.trigger == "asked"]


def in_words(notes: Sequence[Note], slot: str | None = None) -> list[str]:
    return [f"Note {note.name}: {note.text}" for note in notes if slot in (None, note.slot)]


def unchanged_menu(view: View, trail: Trail, task: Task) -> frozenset[Node]:
    """The links to leave out of the view, because the previous screen had them too.

    A model has no memory, so links that share a word with the task stay. It can ask for the rest.
    """
    left = next((taken for taken in reversed(trail) if taken.step.loads), None)
    if left is None:
        return frozenset()

    def identity(node: Node) -> object:
        return node.frame.name, node.name, node.extra.get("href")

    old = {identity(node) for node in left.before.nodes() if node.role == "link"}
    told = words(" ".join([task.goal, *task.hints, *task.inputs, *task.outputs, *task.examples().values()]))
    worded = (node for node in view.snapshot.nodes() if not node.children and _is_worded(node))
    runs = groupby(worded, lambda node: node.role == "link" and identity(node) in old)
    long_runs = (run for same, group in runs if same and len(run := list(group)) >= FEWEST_IN_A_ROW)
    menu = frozenset(node for run in long_runs for node in run if not words(node.name) & told)
    return menu if len(menu) >= LONG_MENU else frozenset()


def _is_worded(node: Node) -> bool:
    return node.role == "link" or any(map(str.isalnum, node.name))


def page_of(
    view: View, tokens: int, number: int = 1, left_out: Collection[Node] = ()
) -> tuple[str, int, int]:
    """The text of a page, its number and how many there are. After the last page comes the first."""
    pages = view.pages(tokens, left_out)
    index = (number - 1) % len(pages)
    return pages[index], index + 1, len(pages)
