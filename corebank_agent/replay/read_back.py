"""Reads the read-back's screen before and after a write, and decides what the difference proves."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.schema import Capability, Fill, ListChange, ReadBack, Step
from corebank_agent.errors import Stop
from corebank_agent.replay.paging.list_reader import ListReader
from corebank_agent.replay.paging.pager_actions import PagedList
from corebank_agent.replay.paging.visible_rows import VisibleRows, incomplete
from corebank_agent.replay.result import Result
from corebank_agent.replay.step_runner import StepRunner
from corebank_agent.screen import news, reading
from corebank_agent.screen import read_back as screen
from corebank_agent.screen.entered_rows import with_totals
from corebank_agent.screen.read_back import Finding, Seen
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in, pieces

if TYPE_CHECKING:  # a look-up starts sooner without the journal
    from corebank_agent.control.journal import Entry

MOST_QUOTED = 6
Overlapping = Callable[[], Awaitable[Sequence["Entry"]]]
_ANSWERED = (None, "effect_unconfirmed")


def address(start: str, base_url: str, bindings: Bindings) -> str:
    parts = (
        text if kind == "text" else quote(bindings.inputs.get(text, ""), safe="")
        for kind, text in pieces(start)
    )
    return base_url + "".join(parts)


def first_step(read_back: ReadBack) -> Step:
    """The first step, source the frames that its form loads, so that a warm session need not load them."""
    first = read_back.steps[0]
    sent = next((step for step in read_back.steps if not isinstance(step.action, Fill)), first)
    own = first.action.target.scope.frame if isinstance(first.action, Fill) else None
    return first.model_copy(update={"loads": [name for name in sent.loads if name != own]})


async def read_screen(capability: Capability, runner: StepRunner, before: Seen | None) -> Seen:
    """Read the screen that the read-back's steps led to, with as many pages as the comparison needs."""
    guarded, read_back = runner.guarded, capability.read_back
    assert read_back is not None

    def observe(snapshot: Snapshot) -> Seen:
        seen = screen.observe(read_back, capability.screens, snapshot, with_totals(runner.bindings))
        for name, text in screen.outputs_shown(read_back.rows or ListChange(), seen.rows, runner.bindings):
            if capability.outputs[name].sensitive:
                guarded.ledger.redactor.add(text, name)
        return seen

    seen, snapshot = await runner.see(observe)
    guarded.row("looked", snapshot=guarded.store(snapshot), when="after" if before else "before")
    rows = read_back.rows
    if rows is None or not seen.there:
        return seen

    def visible_rows(page: Seen, snapshot: Snapshot) -> VisibleRows:
        if not page.there:
            raise incomplete("the next page of the list", "no list at all")
        found = reading.find_grid(screen.table_of(rows), snapshot, runner.bindings)
        return VisibleRows(snapshot, [grid for grid, _ in found], page.rows)

    async def look() -> VisibleRows:
        return visible_rows(*await runner.see(observe))

    source = PagedList("again_next_page", look, rows.next, tries=False)
    pages = ListReader(guarded, source, visible_rows(seen, snapshot))
    while True:
        partial = replace(seen, whole=False)
        enough = before is None or (bool(before.rows) and screen.added_at_head(before, partial) is not None)
        try:
            if (rows.newest_first and enough) or pages.count >= rows.max_pages:
                return partial if await pages.may_go_on() else seen
            if not await pages.turn():
                return seen
        except Stop as stop:
            if stop.code != "table_incomplete":
                raise
            return partial
        guarded.row("looked", snapshot=guarded.store(pages.visible.snapshot), page=len(seen.pages) + 1)
        seen = replace(seen, pages=[*seen.pages, pages.rows[len(seen.rows) :]])


@dataclass
class Comparison:
    """What was seen before a write. `answered` lists the equal writes that had their answer by then."""

    capability: Capability
    bindings: Bindings
    overlapping: Overlapping
    before: Seen | None = None
    answered: list[str] = field(default_factory=list)

    async def begin(self) -> None:
        """Call just before the first look. An equal write that got no answer may still arrive after it."""
        self.answered = [
            each.run_id
            for each in await self.overlapping()
            if each.result and (each.result.get("error") or {}).get("code") in _ANSWERED
        ]

    def note(self) -> dict[str, Any]:
        """What goes into the journal with the intent."""
        assert self.before is not None
        sealed = self.capability.content_hash
        return {"before": asdict(self.before), "answered": self.answered, "sealed": sealed}

    def recall(self, note: Mapping[str, Any]) -> None:
        if "before" in note and note["sealed"] == self.capability.content_hash:
            self.before, self.answered = Seen(**note["before"]), note["answered"]

    def can_prove(self, step: str | None, unasked: bool = False) -> bool:
        return _why_unprovable(self.capability, self.before is not None, step, unasked) is None

    async def judge(self, after: Seen, known: Mapping[str, Any]) -> Finding:
        read_back = self.capability.read_back
        assert read_back is not None
        rivals = [
            ((each.result or {}).get("outputs") or {}) if each.effect == "verified" else None
            for each in await self.overlapping()
            if each.effect in ("verified", "unknown") and each.run_id not in self.answered
        ]
        # A read-back that is only a screen cannot be reached for a record that the write is yet to make.
        before = self.before or Seen(there=False)
        return screen.compare(read_back, self.capability.outputs, before, after, self.bindings, known, rivals)


def _why_unprovable(capability: Capability, looked: bool, step: str | None, unasked: bool) -> str | None:
    """Why a read-back cannot verify a run whose latest write was at `step`, or None if it can."""
    read_back = capability.read_back
    if read_back is None:
        return f"{capability.ref} has no read-back."
    if step in [each.id for each in capability.steps if each.risk == "irreversible"][:-1]:
        return "The run ended before its last write, and the read-back is for them all."
    said = [len(each.confirmation.says) for each in capability.steps if each.confirmation]
    if read_back.texts and not (read_back.values or read_back.rows) and sum(said) > len(read_back.texts):
        return "The application confirms more than the read-back shows, and may have done only a part."
    if not read_back.by_screen:
        return None if looked else "Nothing was seen before the write, so there is nothing to compare with."
    # A screen alone was made to show the inputs, and must not speak for a fixed value that was refused.
    fills = (each.action.value for each in capability.steps if isinstance(each.action, Fill))
    if unasked and any(isinstance(value, str) and not inputs_in(value) for value in fills):
        return "The read-back does not show all that the write sets."
    return None


def why_not(entry: Entry, catalog: Catalog, unasked: bool = False) -> str | None:
    """Why a write in the journal cannot be read back. `unasked` means that no person asked for it."""
    if "recovered" in entry.context:
        return "Its inputs were lost with the journal."
    if entry.run_id.startswith("dis-"):
        return "A discovery does not look before it writes, so there is nothing to compare with."
    capability = catalog.get(entry.context["capability"])
    looked = "before" in entry.note and entry.note["sealed"] == capability.content_hash
    return _why_unprovable(capability, looked, entry.step, unasked)


def settlement(entry: Entry, looked: Result) -> dict[str, Any]:
    """What a read-back adds to the result of the run whose write it has verified."""
    lost = [*entry.note.get("writes", ()), {"step": entry.step, "by": "automation", "effect": "unknown"}]
    verified = {"effect": "verified", "verified_by": "read_back"}
    writes = (entry.result or {}).get("writes") or lost
    return {
        "outputs": looked.outputs,
        "verified_by": "read_back",
        "writes": [each | verified if each["effect"] == "unknown" else each for each in writes],
        "warnings": looked.warnings,
    }


def stop_for(finding: Finding) -> Stop:
    advice = (
        "That does not show that it was not made. Look in the application, then use `corebank reconcile`."
    )
    return Stop("effect_unconfirmed", "the read-back to show the write", finding.found, advice)


def unproven(found: str) -> str:
    return f"The read-back did not verify the write. It found {found.rstrip('.')}."


def quote_of(before: Snapshot, after: Snapshot) -> str | None:
    """What the application says after a write that it did not say before."""
    answered = Snapshot(after.version, tuple(frame for frame in after.frames if frame.status))
    new = [each for each in news.new_in(answered, [before]) if any(map(str.isalnum, each.text))]
    new.sort(key=lambda it: (it.kind in ("cell", "field"), any(map(str.isdigit, it.text)) and bool(it.label)))
    said = " | ".join(list(dict.fromkeys(each.whole for each in new))[:MOST_QUOTED])
    return f'After the write, the application said: "{said}"' if said else None
