"""Picks from a list that a field brings up: a type-ahead's suggestions, or a drawn combo box's options."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from corebank_agent.capability.schema import InputRef
from corebank_agent.errors import Stop
from corebank_agent.replay.fields.field_gestures import FieldGestures
from corebank_agent.screen import layout, popups
from corebank_agent.screen.carried import Entered
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.templates import escape, inputs_in, normalize
from corebank_agent.screen.wording import listed


def template_of(setting: FieldGestures) -> str:
    """What an entry is called if it is just the step's value."""
    value = setting.action.value
    if isinstance(value, InputRef):
        return f"{{{value.input}}}"
    return value if isinstance(value, str) and setting.action.type == "select" else escape(setting.text)


def offered(setting: FieldGestures) -> list[Node]:
    return popups.entries(setting.opened())


async def the_entry(setting: FieldGestures, template: str) -> Node:
    """Wait for the one entry of that name."""
    bindings = setting.bindings
    names = [template, *bindings.others(template)]

    def matching() -> list[Node]:
        shown = offered(setting)
        return list({node: None for name in names for node in popups.named_like(name, shown, bindings)})

    found = await setting.until(matching) if setting.guarded.session.may_change else matching()
    if not (found or offered(setting)):
        found = await setting.until(matching)
    if len(found) != 1:
        wanted = f'one entry "{bindings.fill(template)}" in the list of "{setting.name}"'
        names = [node.name for node in found or offered(setting)]
        seen = f"{len(found)}: {listed(names)}" if found else listed(names) or "none"
        raise Stop("target_ambiguous" if found else "option_not_found", wanted, seen)
    return found[0]


async def pick(setting: FieldGestures, template: str) -> Entered:
    """Click the entry, and check that the field has taken it. `setting.text` becomes what the field shows."""
    await the_entry(setting, template)
    before = await setting.hidden_values()
    entry = await the_entry(setting, template)
    await setting.choose(entry)
    await setting.close(partial(_still_offers, entry))
    if (field := setting.now()) is None:
        return Entered.at(entry, "")  # picking opened the record
    shown, sends = layout.text_of(field), entry.extra.get("sends")
    if not _shows(setting, shown, entry) and (shown or field.role == "combobox"):
        raise Stop("value_not_kept", f'"{setting.name}" to hold "{entry.name}"', f'"{shown}"')
    setting.text = shown
    if field.extra.get("options"):
        return Entered.at(field, shown)
    after = await setting.hidden_values()
    # A hidden value that the pick left alone may be the last record's, unless that was this very one.
    was_picked = normalize(layout.text_of(setting.found)) == normalize(shown) != ""
    changed = [value for name, value in after if value and (name, value) not in before]
    changed = changed or [value for _, value in after if value and was_picked]
    option = sends if sends in changed or not changed else changed[0]
    return Entered(Entered.at(field, shown).field, option)


def _still_offers(entry: Node, shown: Sequence[Node]) -> bool:
    """A chip that shows what was picked has that name too, but no others around it."""
    names = [node.name for node in popups.entries(shown) if node.role == entry.role]
    return entry.name in names and len(names) > 1


def _shows(setting: FieldGestures, shown: str, entry: Node) -> bool:
    same = normalize(shown) in (normalize(entry.name), normalize(setting.text), entry.extra.get("sends"))
    own = template_of(setting)
    forms = (own + remark for remark in popups.REMARKS)
    with_remark = bool(inputs_in(own)) and any(setting.bindings.matches(form, shown) for form in forms)
    return bool(shown) and (same or with_remark)


async def choose_one(setting: FieldGestures) -> Entered:
    """Choose in a drawn combo box, or in a read-only box with a list, which has just been clicked."""
    known = setting.found.extra.get("options") and setting.text in setting.found.extra["options"]
    template = escape(setting.text) if known else template_of(setting)
    await _narrow(setting, template, setting.text)
    return await pick(setting, popups.how_suggested(template, offered(setting), setting.bindings) or template)


async def _narrow(setting: FieldGestures, template: str, text: str) -> None:
    """A long list shows only some of its entries until a search box is given the one that is wanted."""

    def search_box() -> Node | None:
        own = setting.field() if setting.found.extra.get("searches") else None
        return own or next((node for node in setting.opened() if node.role == "textbox"), None)

    await setting.until(lambda: offered(setting) or search_box())
    if not popups.named_like(template, offered(setting), setting.bindings) and (box := search_box()):
        await setting.then("type", box, text, "stay")


async def choose_several(setting: FieldGestures) -> Entered:
    """Make a drawn multiple select, which has just been clicked, hold these choices and no others."""
    if setting.first.risk == "irreversible":
        wanted_step = f'one click to be the write of "{setting.name}"'
        raise Stop("unexpected_write", wanted_step, "a multiple select, which takes several")
    shown = [node.name for node in offered(setting)]
    options = setting.found.extra["options"] or shown
    wanted = popups.several(setting.text, options)
    has_a_select = "chosen" in setting.found.extra
    if has_a_select and setting.found.extra.get("searches"):
        await _erase_unlisted(setting, wanted)
    chosen = _chosen(setting)
    sends: dict[str, str] = {}
    for name in [*(each for each in chosen if each not in wanted), *wanted]:
        if has_a_select and name in wanted and name in chosen:
            continue
        if not _has_options(setting.opened()):
            await setting.open()
        await _narrow(setting, escape(name), name)
        entry = await the_entry(setting, escape(name))
        sends[name] = entry.extra.get("sends", entry.name)
        if (name in wanted) != (name in chosen):
            await setting.then("click", entry)
    if not setting.found.extra["options"] and not _has_options(setting.opened()):
        await setting.open()  # only its list says what is chosen
        await setting.until(lambda: offered(setting))
    chosen = _chosen(setting)
    if sorted(map(normalize, chosen)) != sorted(map(normalize, wanted)):
        raise Stop(
            "value_not_kept", f'"{setting.name}" to hold {listed(wanted)}', listed(chosen) or "nothing"
        )
    if _has_options(setting.opened()):
        await setting.then("press", setting.field(), "Escape")
    await setting.close(_has_options)
    field = setting.field()
    if "chosen" in field.extra:
        setting.text = "\n".join(chosen)
        return Entered.at(field, setting.text)
    setting.text = layout.text_of(field)
    return Entered(options=tuple(sends[name] for name in wanted))


async def _erase_unlisted(setting: FieldGestures, wanted: Sequence[str]) -> None:
    """A list that leaves out what is chosen cannot undo a choice. Backspace in its box removes the last."""
    while chosen := _chosen(setting):
        if {*wanted, *(node.name for node in offered(setting))}.issuperset(chosen):
            return
        await setting.then("press", setting.field(), "Backspace")
        if len(_chosen(setting)) >= len(chosen):
            return


def _has_options(shown: Sequence[Node]) -> bool:
    return any(node.role != "text" for node in popups.entries(shown))


def takes_several(setting: FieldGestures) -> bool:
    return "chosen" in setting.found.extra or any("ticked" in node.extra for node in offered(setting))


def _chosen(setting: FieldGestures) -> list[str]:
    held: list[str] | None = setting.field().extra.get("chosen")
    return [node.name for node in offered(setting) if node.extra.get("ticked")] if held is None else held
