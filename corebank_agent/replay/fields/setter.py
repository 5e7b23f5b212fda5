"""Decides from what a field is, and what it does when used, how to give it a step's value."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date

from corebank_agent.capability.dates import read_date
from corebank_agent.capability.schema import InputRef
from corebank_agent.control.guarded_session import Done
from corebank_agent.errors import Stop
from corebank_agent.replay.fields import dates, lists
from corebank_agent.replay.fields.field_gestures import FieldGestures
from corebank_agent.replay.gestures import option_for
from corebank_agent.replay.step_inputs import check_kept, is_kept
from corebank_agent.screen import popups
from corebank_agent.screen.carried import Entered
from corebank_agent.screen.snapshot import READONLY


@dataclass(frozen=True)
class FieldSet:
    """`done.text` is what the field must go on holding. `entered` is set if the value was picked."""

    done: Done
    entered: Entered | None = None
    picks: str | None = None


async def set_field(setting: FieldGestures, tries_suggestions: bool, writes: bool) -> FieldSet:
    """`tries_suggestions` is for a step that is new, of which nobody knows yet whether it has to pick one."""
    field, action = setting.found, setting.action
    entered, picks = None, action.picks
    if action.type == "select" and field.extra.get("drawn"):
        entered = await _choose(setting)
    elif action.type != "type" or setting.first.secret:
        await setting.start()
        if action.type == "upload" and not setting.done.events.attached:
            raise Stop("value_not_kept", f'"{setting.name}" to ask for a file', "that it did not")
    elif field.has(READONLY):
        entered = await _set_read_only(setting)
    elif picks or (tries_suggestions and _may_need_a_pick(setting, writes)):
        await _type(setting, stay=True)
        entered, picks = (await lists.pick(setting, picks), picks) if picks else await _try_a_pick(setting)
    else:
        await _type(setting, stay=False)
        await _finish_typing(setting)
    return FieldSet(replace(setting.done, snapshot=setting.screen, text=setting.text), entered, picks)


async def _try_a_pick(setting: FieldGestures) -> tuple[Entered | None, str | None]:
    """Pick the suggestion for what was typed, if one has come up. A text that a click leaves as it is only
    repeats what was typed."""

    def is_only_text(template: str) -> bool:
        found = popups.named_like(template, lists.offered(setting), setting.bindings)
        return any(node.role == "text" for node in found)

    if template := popups.how_suggested(lists.template_of(setting), lists.offered(setting), setting.bindings):
        may_be_an_echo = is_only_text(template)
        entered = await lists.pick(setting, template)
        if entered.option or not (may_be_an_echo and is_only_text(template)):
            return entered, template
    if field := setting.now():
        await setting.then("leave", field)
    await _finish_typing(setting)
    return None, None


async def _choose(setting: FieldGestures) -> Entered:
    field = setting.found
    if field.extra["options"] and "chosen" not in field.extra:
        try:
            option = option_for(setting.action.value, setting.text, field, setting.bindings)
            setting.first = replace(setting.first, text=option)
        except Stop as stop:  # it may fetch more options once it is open
            if stop.code != "option_not_found":
                raise
    await setting.start("open")
    if not setting.found.extra["options"] and not setting.found.extra.get("searches"):
        await setting.until(setting.opened)
    return await (lists.choose_several if lists.takes_several(setting) else lists.choose_one)(setting)


async def _set_read_only(setting: FieldGestures) -> Entered | None:
    day, opens = _date_of(setting), setting.found.extra.get("opens")
    if not day and opens != "itself":
        raise Stop("target_disabled", f'to use the textbox "{setting.name}"', "it read-only")
    await setting.start("open")
    if not day:
        return await lists.choose_one(setting)
    if opens == "beside" and not dates.open_calendar(setting):
        await setting.open()
    await dates.pick_date(setting, day)
    check_kept(setting.action, setting.text, setting.field(), setting.bindings)
    return None


def _date_of(setting: FieldGestures) -> date | None:
    value, bindings = setting.action.value, setting.bindings
    if isinstance(value, InputRef):
        is_date = bindings.type_of(value.input) == "date"
        return date.fromisoformat(bindings.inputs[value.input]) if is_date else None
    try:
        return read_date(setting.text, None, bindings.locale) if setting.found.has(READONLY) else None
    except ValueError:
        return None


def _may_need_a_pick(setting: FieldGestures, writes: bool) -> bool:
    """A search form sends the text of its box, so it needs no pick, and takes values that have none."""
    extra = setting.found.extra
    sends_its_text = "css" in extra and "form" in extra and not extra.get("keyed")
    searches = sends_its_text and not (writes and extra.get("posts"))
    plain = extra.get("lines") or extra.get("iso") or setting.first.risk == "irreversible"
    value = setting.action.value
    kind = setting.bindings.type_of(value.input) if isinstance(value, InputRef) else "string"
    return bool(setting.text) and kind in ("string", "enum", "integer") and not (searches or plain)


async def _type(setting: FieldGestures, stay: bool) -> None:
    if "\n" in setting.text and not setting.found.extra.get("lines"):
        wanted = f'one line of text for "{setting.name}", which takes no line breaks'
        found = f"{len(setting.text.splitlines())} lines"
        raise Stop("value_not_kept", wanted, found, "Give the value on one line.")
    await setting.start("stay" if stay else "whole")


async def _finish_typing(setting: FieldGestures) -> None:
    """Only a field with a script of its own can mask what is typed, or open a calendar for it."""
    if not setting.found.extra.get("listens") or (field := setting.now()) is None:
        return
    # A mask that keeps its own caret ignores the selection, and so adds to what it held. But a page that has
    # sent the text, or emptied the field, has acted on it, and must not get it twice.
    unused = field.value and not setting.done.sent and setting.first.risk != "irreversible"
    if unused and not is_kept(setting.action, setting.text, field, setting.bindings):
        await setting.then("type", field, setting.text, "erase")
    if (day := _date_of(setting)) and (calendar := dates.open_calendar(setting)):
        if node := calendar.day(day):
            await setting.then("click", node)
        await dates.close_calendar(setting)
