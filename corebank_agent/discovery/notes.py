"""What any planner is told besides the task: the notes that apply now, and one page of the screen."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from corebank_agent.discovery.task import Note
from corebank_agent.discovery.trail import Trail
from corebank_agent.screen import layout
from corebank_agent.screen.templates import normalize
from corebank_agent.screen.view import View


def notes_for(notes: Sequence[Note], view: View, trail: Trail, asked: Collection[str] = ()) -> list[Note]:
    """Those that hold always come first, so that what a provider can cache is as long as possible."""
    used = next(
        (each.node for each in reversed(trail) if each.node and not each.planned.reads),
        None,
    )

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


def page_of(view: View, tokens: int, number: int = 1) -> tuple[str, int, int]:
    """The text of a page, its number and how many there are. After the last page comes the first."""
    pages = view.pages(tokens)
    index = (number - 1) % len(pages)
    return pages[index], index + 1, len(pages)
