"""Follows links and sends forms as a browser would, for pages that have no scripts or styles."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Coroutine, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any
from urllib.parse import urlencode, urljoin

import httpx2
from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Element

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.live import LiveView
from corebank_agent.surface.protocol import (
    Aimed,
    Detail,
    Events,
    Guarantees,
    Launcher,
    ScreenChanged,
    Surface,
    dismiss,
)
from corebank_agent.surface.requests import Blocked, Held, Network, origin_of
from corebank_agent.surfaces.memory.controls import attribute, closest, fields_of, role_of, submits, value_of
from corebank_agent.surfaces.memory.layout import Layout

# A test of such a page would pass or fail for the wrong reason, so the page is refused.
_NEEDS_A_BROWSER = "script,style,img,svg,meta,[style],[onclick],[onchange],[onload],[rowspan],[target=_blank]"
_FORM = "application/x-www-form-urlencoded"
_numbers = count(1)


@dataclass(eq=False)
class _Document:
    """A frame and what it holds. `view` is what the core sees of it."""

    view: Frame
    html: LexborHTMLParser = field(default_factory=lambda: LexborHTMLParser(""))
    elements: list[Element] = field(default_factory=list)
    children: list[_Document] = field(default_factory=list)

    def within(self) -> Iterator[_Document]:
        yield self
        for child in self.children:
            yield from child.within()

    def lay_out(self) -> None:
        layout = Layout(self.html.body, self.view.url)
        self.elements = layout.elements
        self.view = replace(self.view, data=layout.nodes, revision=self.view.revision + 1, memo={})


class MemorySession(Surface):
    guarantees = Guarantees(holds_requests=True, masks_pictures=False)

    def __init__(self, deployment: Deployment, origins: tuple[str, ...], client: httpx2.AsyncClient) -> None:
        self.deployment, self.client = deployment, client
        self.network = Network(deployment.base_url, origins, deployment.identity_provider)
        self.on_dialog = dismiss
        self._top = _Document(Frame("top", handle="top"))
        self._snapshot = Snapshot(0, ())
        self._work: asyncio.Task[None] | None = None

    def current(self) -> Snapshot:
        if (frames := tuple(each.view for each in self._top.within())) != self._snapshot.frames:
            self._snapshot = Snapshot(self._snapshot.version + 1, frames)
        return self._snapshot

    def take_events(self) -> Events:
        return Events()

    async def inspect(self, frame: Frame, detail: Detail, *nodes: Any) -> dict[str, Any]:
        if detail == "hiddenNear":
            return {}
        if detail == "pastOf":
            return {"earlier": "", "times": 0, "working": False, "failed": False}
        near = [{"gap": 0, **_facts(self._holding(frame).elements[index])} for index in nodes[1]]
        return {"declared": 0, "drawn": 0, "after": 0, "first": 0, "last": 0, "scroll": False, "near": near}

    def live_view(self) -> LiveView:
        raise NotImplementedError("Pages in memory are not drawn.")

    async def aim(self, gesture: Gesture) -> Aimed:
        document = self._holding(gesture.node.frame) if gesture.node else self._frame(handle=gesture.into)

        def send() -> None:
            self._work = asyncio.create_task(self._perform(document, gesture))

        return Aimed(send)

    async def settle(self, seconds: float) -> Snapshot:
        if self._work:
            if not (await asyncio.wait([self._work], timeout=seconds))[0]:
                raise Stop("timeout", f"the screen to settle within {seconds:g} s", "a page still loading")
            self._work.result()
        return self.current()

    async def changes(self, seconds: float) -> bool:
        await asyncio.sleep(seconds)
        return False

    def hide_used(self, home: Snapshot) -> list[Frame]:
        used = [each for each in self._top.within() if each.view not in home.frames]
        for each in used:
            each.view = Frame(each.view.name, handle=each.view.handle, document=each.view.document)
        return [each.view for each in used if not any(each in outer.children for outer in used)]

    async def sign_off(self) -> None:
        self.client.cookies.clear()

    def _holding(self, frame: Frame) -> _Document:
        if (document := self._frame(handle=frame.handle)).view is not frame:
            raise ScreenChanged(frame.name)
        return document

    def _frame(self, handle: str | None = None, name: str | None = None) -> _Document:
        found = (each for each in self._top.within() if each.view.handle == handle or each.view.name == name)
        return next(found, self._top)

    async def _perform(self, document: _Document, gesture: Gesture) -> None:
        text = gesture.text or ""
        if gesture.node is None:
            return await self._load(document, "GET", text)
        element = document.elements[gesture.node.index]
        form = closest(element, "form")
        if gesture.kind == "click" and element.tag == "a":
            return await self._leave(document, element, "GET", attribute(element, "href"))
        if form and (
            submits(element) if gesture.kind == "click" else (gesture.kind, text) == ("press", "Enter")
        ):
            pressed = next(filter(submits, [element, *form.css("input,button")]), None)
            return await self._submit(document, form, urlencode(list(fields_of(form, pressed))))
        if gesture.manner == "open":
            return None
        if gesture.kind == "type":
            element.attrs["value"] = text[: int(attribute(element, "maxlength") or len(text))]
        elif gesture.kind == "select":
            element.attrs["value"] = value_of(
                element.css("option")[gesture.node.extra["options"].index(text)]
            )
        elif gesture.kind == "check":
            group = document.html.css(f'[type=radio][name="{attribute(element, "name")}"]')
            for each in (element, *group):
                if "checked" in each.attributes:
                    del each.attrs["checked"]
            if text == "true":
                element.attrs["checked"] = ""
        return document.lay_out() if gesture.kind in ("type", "select", "check") else None

    async def _submit(self, document: _Document, form: Element, fields: str) -> None:
        asks = re.fullmatch(r"return confirm\('(.*)'\)", attribute(form, "onsubmit"))
        if asks and await self.on_dialog("confirm", asks[1]) is None:
            return
        action = attribute(form, "action", document.view.url)
        if attribute(form, "method").lower() == "post":
            await self._leave(document, form, "POST", action, fields.encode())
        else:
            await self._leave(document, form, "GET", f"{action.partition('?')[0]}?{fields}")

    def _leave(
        self, document: _Document, by: Element, method: str, address: str, body: bytes = b""
    ) -> Coroutine[Any, Any, None]:
        target = self._frame(name=attribute(by, "target")) if attribute(by, "target") else document
        return self._load(target, method, urljoin(document.view.url, address), body)

    async def _load(self, document: _Document, method: str, url: str, body: bytes = b"") -> None:
        network, status, text = self.network, 0, ""
        request = self.client.build_request(method, url, content=body, headers={"Content-Type": _FORM})
        for hop in range(20):
            method, url = request.method, str(request.url)
            named = network.name(method, url, request.read(), by_script=False)
            if origin_of(url) not in network.own_origins:
                return network.blocked.append(Blocked("origin", named))
            if (
                await network.guard(Held(method, url, named, "page", _FORM, request.read(), hop > 0))
                == "block"
            ):
                return network.blocked.append(Blocked("unexpected_request", named))
            network.sent += [] if method == "GET" else [named]
            try:
                response = await self.client.send(request)
            except httpx2.TransportError:
                break
            if response.next_request is None:
                status, text = response.status_code, response.text
                break
            request = response.next_request
        html = document.html = LexborHTMLParser(text)
        if unsupported := html.css_first(_NEEDS_A_BROWSER):
            raise NotImplementedError(f"{url} needs a browser, for its <{unsupported.tag}>.")
        title = "".join(each.text() for each in html.css("title"))
        document.view = Frame(
            document.view.name, url, title, status, handle=document.view.handle, document=next(_numbers)
        )
        document.lay_out()
        inner = html.css("frame,iframe")
        document.children = [
            _Document(Frame(attribute(each, "name", "unnamed"), handle=str(next(_numbers)))) for each in inner
        ]
        for child, element in zip(document.children, inner, strict=True):
            await self._load(child, "GET", urljoin(url, attribute(element, "src")))
        return None


def _facts(element: Element) -> dict[str, Any]:
    """What a control near a list tells of where it leads."""
    form = closest(element, "form") if role_of(element) == "button" else None
    alone = form and len([each for each in form.css("input,button") if role_of(each) == "button"]) == 1
    fields = form.css("[type=hidden]") if form and alone else []
    sends = [value_of(each) for each in (*fields, *([element] if form else []))]
    facts = {"next": "next" in attribute(element, "rel"), "current": "aria-current" in element.attributes}
    return facts | {
        "inert": False,
        "icon": "",
        "script": "",
        "sends": [each for each in sends if len(each) < 12],
    }


class MemoryLauncher(Launcher):
    """Pages come from `transport`, such as an `httpx2.MockTransport`, or from the deployment's address."""

    def __init__(self, transport: httpx2.AsyncBaseTransport | None = None) -> None:
        self._transport = transport or httpx2.AsyncHTTPTransport()

    async def open(self, deployment: Deployment, allowed_origins: tuple[str, ...] = ()) -> Surface:
        client = httpx2.AsyncClient(transport=self._transport, timeout=None, trust_env=False)
        return MemorySession(deployment, allowed_origins, client)

    async def release(self, session: Surface, runs: int = 1) -> None:
        """A session holds nothing but memory."""

    async def close(self) -> None:
        await self._transport.aclose()
