"""Loads the page that a write led to once more, to see what it shows without a write."""

from __future__ import annotations

from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

from corebank_agent.discovery.explore.recorder import Recorder
from corebank_agent.discovery.trail import Taken, Trail
from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.surface.calls import split_calls


async def loaded_again(recorder: Recorder, trail: Trail) -> list[Snapshot]:
    """A GET of the write's own address might write, so it is loaded only if an earlier step loaded it."""
    found: list[Snapshot] = []
    writes = [n for n, taken in enumerate(trail) if taken.step.risk == "irreversible"]
    if not writes:
        return found
    taken, guarded = trail[writes[-1]], recorder.guarded
    written = {split_calls(request)[0].partition(" ")[2] for request in taken.step.sends}
    visited = {
        frame.url
        for each in trail[: writes[-1]]
        if not each.step.sends
        for frame in each.after.frames
        if frame.name in each.step.loads
    }
    for frame in taken.after.frames:
        own = recorder.request_template(f"GET {urlsplit(frame.url).path}").partition(" ")[2]
        redirected = not any(path.endswith(own) for path in written)
        address = plain_address(frame, trail[: writes[-1] + 1], recorder.bindings)
        if frame.name in taken.step.loads and written and address and (redirected or address in visited):
            with suppress(Stop):
                done = await guarded.go("load_again", address, frame.handle)
                found.append(done.snapshot)
                guarded.row("loaded_again", step=taken.step.id, snapshot=guarded.store(done.snapshot))
    return found


def plain_address(frame: Frame, before: tuple[Taken, ...], bindings: Bindings) -> str | None:
    """A page's address without the query that the write added. None if its path names what the write made."""
    screens = [taken.before for taken in before]
    seen = [each.url for screen in screens for each in screen.frames]
    seen += [node.extra["href"] for screen in screens for node in screen.nodes() if "href" in node.extra]
    split = [urlsplit(each) for each in set(seen)]
    values = {*bindings.inputs.values(), *(unquote(part) for each in split for part in each.path.split("/"))}
    pairs = {pair for each in split for pair in parse_qsl(each.query)}
    url = urlsplit(frame.url)
    parts = map(unquote, url.path.split("/"))
    made = any(part not in values and any(map(str.isdigit, part)) for part in parts)
    if made or not url.scheme.startswith("http"):
        return None
    query = [
        part
        for part in url.query.split("&")
        if all(pair in pairs or pair[1] in bindings.inputs.values() for pair in parse_qsl(part))
    ]
    return url._replace(query="&".join(query), fragment="").geturl()
