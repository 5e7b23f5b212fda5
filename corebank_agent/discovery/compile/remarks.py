"""Seals the sentences that the examples showed beside an answer or a write, so that any other is noticed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from corebank_agent.capability.schema import Read, ReadTable, Screen
from corebank_agent.discovery.compile import screens, tables
from corebank_agent.discovery.compile.compiler import Compiler
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.screen import counters, empty, reading, remarks
from corebank_agent.screen.remarks import PageRemark
from corebank_agent.screen.sentences import between_numbers
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import escape, generalize, map_text

Seen = tuple[ScreenSample, Sequence[PageRemark]]


def seal_remarks(compiler: Compiler, outcomes: Mapping[str, ScreenSample]) -> None:
    """`outcomes` has the example of each outcome, by its screen's name."""
    for name, seen in outcomes.items():
        found = remarks.beside_an_outcome(compiler.screens[name], seen.snapshot, seen.bindings)
        _add(compiler, name, [(seen, found)])
    for index, step in enumerate(compiler.steps):
        action, samples = step.action, compiler.samples(index)
        if step.screen is None:
            continue
        if isinstance(action, ReadTable):
            full = [each for each in samples if tables.texts(action, each)]
            _add(compiler, step.screen, [(each, _beside(action, each)) for each in full])
            for each in (each for each in samples if each not in full):
                _add(compiler, step.screen, [(each, _beside(action, each))])
            if step.paging and len(full) < len(samples):
                compiler.steps[index] = step.replace(paging=step.paging.replace(seen_empty=True))
        elif step.writes:
            frame = compiler.plan[index].frame
            found_by_example = [
                remarks.before_a_write(each.frame(frame), _clicked_on(each)) for each in samples
            ]
            _add(compiler, step.screen, list(zip(samples, found_by_example, strict=True)))
        elif isinstance(action, Read) and not compiler.screens[step.screen].seen_once:
            frame = compiler.plan[index].frame
            _add(compiler, step.screen, [(each, remarks.alarms_in([each.frame(frame)])) for each in samples])


def _clicked_on(seen: ScreenSample) -> Snapshot | None:
    last = next((each for each in reversed(seen.earlier) if not each.planned.reads), None)
    return last.before if last and not last.step.fills else None


def _beside(action: ReadTable, seen: ScreenSample) -> list[PageRemark]:
    if empty.is_missing(action, seen.snapshot, seen.bindings):
        return remarks.alarms_in([seen.frame(action.scope.frame)])
    return remarks.beside_a_list(
        [each for each, _ in reading.find_grid(action, seen.snapshot, seen.bindings)]
    )


def _add(compiler: Compiler, name: str, alike: Sequence[Seen]) -> None:
    """Where examples that are `alike` have different sentences in one place, what differs is data."""
    screen: Screen = compiler.screens[name]
    own = [list(_templates(compiler, *each)) for each in alike]
    shared = [text for text in own[0] if all(text in each for each in own)]
    others = [rest for each in own if (rest := [text for text in each if text not in shared])]
    varying = [
        generalize([each[nth] for each in others if nth < len(each)])
        for nth in range(max(map(len, others), default=0))
    ]
    usual = list(screen.remarks or ())
    new = [text for text in (*dict.fromkeys(shared), *varying) if text not in usual]
    compiler.screens[name] = screen.replace(remarks=[*usual, *new])


def _templates(compiler: Compiler, seen: ScreenSample, found: Sequence[PageRemark]) -> Iterator[str]:
    """A count of one is worded unlike any other, so its words are not kept."""
    names = compiler.data.common_to([seen])

    def undated(text: str) -> str:
        return "*".join(map(escape, between_numbers(text, seen.bindings.locale)))

    for each in found:
        template = names.blank(map_text(seen.bindings.template_of(each.text), undated))
        unfit = compiler.hides(template) or len(template) > screens.LONGEST_MESSAGE
        fits = seen.bindings.matches(template, each.text) and counters.numbers(each.text) != [1]
        yield template if fits and not unfit else "*"
