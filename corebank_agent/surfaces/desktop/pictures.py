"""Takes a picture of a program's windows, with passwords and other secrets painted over."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from PIL import Image, ImageDraw

from corebank_agent.surfaces.desktop.geometry import Box
from corebank_agent.surfaces.desktop.observer import Observer
from corebank_agent.surfaces.desktop.widgets import Widget, box_in, squeeze

_GROUND, _COVER, _EDGE = "#30343a", "#111111", "#777777"
_LEAST = Box(0, 0, 640, 400)


def raw_picture(observer: Observer) -> Image.Image:
    """Only the program's own windows show, as the rest of a user's desktop is no business of a run's."""
    display, own = observer.desk.display, observer.program.names.values()
    windows = display.windows()
    private = bool(observer.desk.pids)
    mine = [each for each in windows if (private or each.pid in own) and not each.tip]
    whole = _LEAST
    for each in mine:
        whole = whole.with_(each.box)
    whole = whole.within(display.box)
    pixels, picture = display.pixels(whole), Image.new("RGB", (whole.width, whole.height), _GROUND)
    draw = ImageDraw.Draw(picture)
    for each in windows:
        draw.rectangle(_corners(each.outer), fill=_GROUND)
        if each in mine and not (box := each.box.within(whole)).is_empty:
            picture.paste(pixels.crop((box.x, box.y, box.right, box.bottom)), (box.x, box.y))
            draw.rectangle(_corners(box), outline=_EDGE)
    return picture


async def safe_picture(observer: Observer, hides: Callable[[str], bool]) -> Image.Image | None:
    """The covers are those of the screen just before the picture and just after. None if it kept changing,
    or if the covers would lie in the wrong place."""
    for _ in range(3):
        before = await observer.look()
        if any(observer.is_misplaced(each.root) for each in observer.shown):
            return None
        covers = await _covers(observer, hides)
        picture = raw_picture(observer)
        observer.distrust()
        if await observer.look() is before:
            draw = ImageDraw.Draw(picture)
            for box in {*covers, *await _covers(observer, hides)}:
                draw.rectangle(_corners(box), fill=_COVER)
            return picture
    return None


async def _covers(observer: Observer, hides: Callable[[str], bool]) -> list[Box]:
    def is_secret(widget: Widget) -> bool:
        listed = widget.options if widget.role == "combobox" and observer.open_popups() else ()
        texts = filter(None, map(squeeze, (widget.name, widget.text, *listed)))
        covered = widget.role == "password" or (widget.ref in observer.left_over and not widget.rows)
        return covered or (widget.parent is not None and any(map(hides, texts)))

    secret = [each for each in observer.widgets() if is_secret(each)]
    places = (observer.desk.bus.call(each.ref, "Component.GetExtents", "u", 0) for each in secret)
    boxes = [box_in(each) for each in await asyncio.gather(*places)]
    if any(each.role == "combobox" for each in secret):
        boxes += [each.box for each in observer.open_popups()]
    return [each for each in boxes if each.is_placed and not each.is_empty]


def _corners(box: Box) -> tuple[int, int, int, int]:
    return box.x, box.y, box.right - 1, box.bottom - 1
