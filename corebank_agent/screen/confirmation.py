"""Checks the screen after a write against the sealed confirmation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from corebank_agent.capability.confirmation import Confirmation, Echo, Said, Wording, parts
from corebank_agent.capability.schema import Capability, Step, TextCheck
from corebank_agent.errors import Stop
from corebank_agent.screen import echoed_rows, echoes, news
from corebank_agent.screen.joined_lines import with_lines_joined
from corebank_agent.screen.sentences import RunHistory
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.statements import ENDS_A_SENTENCE, Statement, statements
from corebank_agent.screen.templates import Bindings, normalize, pieces
from corebank_agent.screen.wording import describe_frames

MOST_QUOTED = 8
LONGEST_QUOTE = 300


def unconfirmed(
    confirmation: Confirmation, earlier: Sequence[Snapshot], after: Snapshot, bindings: Bindings
) -> Stop | None:
    """Why the write is not confirmed, or None if it is. `earlier` are the run's screens before the click."""
    after = with_lines_joined(after, bindings)
    known = RunHistory(bindings, [with_lines_joined(each, bindings) for each in earlier], after)
    faults = [_fault(wording, known, after) for wording in confirmation.wordings]
    return faults[0] if all(faults) else None


def _fault(wording: Wording, known: RunHistory, after: Snapshot) -> Stop | None:
    stated, new = statements(after), news.new_in(after, known.screens)
    fresh = news.newly_worded(after, known.screens, known.bindings.locale)
    left_out = known.bindings.specs.keys() - known.bindings.inputs.keys()
    sealed: list[Statement] = []
    for said, among in (*((each, new) for each in wording.says), *((each, stated) for each in wording.shows)):
        if any(blank in left_out for blank, _ in parts(said.text)) and said is not wording.says[0]:
            continue
        found = [each for each in among if _is(said, each, known)]
        if not found:
            old = [each for each in stated if _is(said, each, known)]
            told = [each for each in fresh if each.kind in ("heading", "message") and not each.stamped]
            told += [each for each in fresh if each.kind == "value"] if said.label or not told else []
            told.sort(key=lambda each: not (said.label and news.has_label(each, said.label)))
            shown = _quoted(each for each in told if each.label or news.tells_in_words(each, known))
            if old:
                shown = f"{_quoted(old)}, which showed before the write too"
            return Stop("effect_unconfirmed", _wanted(said, known), shown or describe_frames(after.frames))
        # What was one row at discovery may have become a list, in which another row says otherwise.
        lists = {each.node.parent for each in found if each.kind == "cell"}
        column = (each for each in new if each.node.parent in lists and news.has_label(each, said.label))
        if others := [each for each in column if each.kind == "cell" and not _is(said, each, known)]:
            return Stop("effect_unconfirmed", f"only {_wanted(said, known)}", f"also {_quoted(others)}")
        sealed += found
    for echo in wording.echoes:
        kind = "field" if echo.in_field else "value"
        shown_back = [each for each in stated if each.kind == kind and news.has_label(each, echo.label)]
        bindings = echoed_rows.summed_up(echo.input, echo.of, known.bindings) if echo.of else known.bindings
        if shown_back and not any(_agrees(echo, each.text, bindings) for each in shown_back):
            wanted = f'"{bindings.inputs[echo.input]}" beside "{echo.label}" on the confirmation'
            return Stop("effect_unconfirmed", wanted, _quoted(shown_back))
    for echoed in wording.lists:
        if stop := echoed_rows.mismatch(echoed, after, known):
            return stop
    if unseen := _unseen(wording, sealed, fresh, known) or _qualified(wording, stated, known):
        found_too = f"also {_quoted(unseen)}, which discovery did not see"
        return Stop("effect_unconfirmed", f"only {_wanted(wording.says[0], known)}", found_too)
    return None


def _is(said: Said, statement: Statement, known: RunHistory) -> bool:
    if said.label is None:
        return statement.kind not in ("cell", "field") and known.reads(said.text, statement.whole)
    return news.has_label(statement, said.label) and known.reads(said.text, statement.text)


def _agrees(echo: Echo, text: str, bindings: Bindings) -> bool:
    agrees = echoes.holds if echo.decorated else echoes.is_just
    return echo.input not in bindings.inputs or agrees(echo.input, text, bindings)


def _qualified(wording: Wording, stated: Sequence[Statement], known: RunHistory) -> list[Statement]:
    """The numbers that have gained words, as in "25.00 declined". The record's own unit is not new."""
    usual = echoes.words_beside_number(" ".join(each.text for each in known.values.values()), known.bindings)
    return [
        each
        for label, unit in wording.units.items()
        for each in stated
        if each.kind == "value"
        and news.has_label(each, label)
        and echoes.words_beside_number(each.text, known.bindings) - usual - {unit}
    ]


def _unseen(
    wording: Wording, sealed: list[Statement], fresh: list[Statement], known: RunHistory
) -> list[Statement]:
    """The new messages that discovery did not see, leaving out the record's own data."""

    def is_among(texts: Sequence[Said], each: Statement) -> bool:
        return any(_is(said, each, known) for said in texts)

    messages = [each for each in sealed if each.kind == "message" and is_among(wording.says, each)]
    near = news.around(messages or sealed)
    data = {normalize(label) for label in (*wording.data, *(each.label for each in wording.echoes))}
    if messages:
        # With its message, a write may change whatever the record had before.
        data |= {label for label, each in known.values.items() if each.kind == "value"}

    def is_data(each: Statement) -> bool:
        if each.kind in ("cell", "field") or each.label_key in data or not news.tells_in_words(each, known):
            return True
        if each.announced:
            return False
        if each not in near:
            return wording.amid_data or each.stamped
        return each.kind == "heading" and wording.amid_data and _names_the_record(each, known)

    return [each for each in fresh if not (each in sealed or is_data(each) or is_among(wording.allows, each))]


def _names_the_record(heading: Statement, known: RunHistory) -> bool:
    names = [*known.names, *(each.text for each in known.values.values())]
    return any(known.bindings.occurrences(heading.text)) or any(name in heading.text for name in names)


def _wanted(said: Said, known: RunHistory) -> str:
    text = known.in_words(said.text)
    return f'"{text}" beside "{said.label}"' if said.label else f'the words "{text}"'


def _quoted(found: Iterable[Statement]) -> str:
    texts = list(dict.fromkeys(each.whole for each in found))[:MOST_QUOTED]
    return ", ".join(f'"{text[:LONGEST_QUOTE]}{"…" * (len(text) > LONGEST_QUOTE)}"' for text in texts)


def released_writes(capability: Capability) -> list[Step]:
    """The write steps from before confirmations were sealed. A page's tool needs none."""
    writes = (step for step in capability.steps if step.writes)
    return [step for step in writes if not (step.confirmation or step.silent or step.action.type == "tool")]


def weak_confirmation(capability: Capability) -> str | None:
    """A warning for a released capability whose check of a write could also pass if the write failed."""
    faults = [fault for step in released_writes(capability) if (fault := _weakness(step, capability))]
    if capability.read_back or not faults:
        return None
    return f"{capability.ref} {faults[0]}. Upgrade it with: corebank repair {capability.ref}"


def _weakness(step: Step, capability: Capability) -> str | None:
    shows = capability.screens[step.expect].shows if step.expect else []
    if not shows:
        return None if step is capability.steps[-1] else "has no confirmation of its write"
    # Such a screen has its messages first and its heading last, and at most two checks.
    first = shows[0]
    if not isinstance(first, TextCheck) or (len(shows) == 1 and not ENDS_A_SENTENCE.search(first.text)):
        return "takes a heading for the confirmation of its write, and a refusal may have the same heading"
    if any(kind == "any" for kind, _ in pieces(first.text)):
        return f'takes "{first.text}" for the confirmation of its write, and * there could stand for a denial'
    return None
