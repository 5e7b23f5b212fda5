"""The browser as a surface: one context, with its windows, dialogs and downloads."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from playwright.async_api import Browser, BrowserContext, CDPSession, Dialog, Download, Error, Page

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Aimed, Events, Guarantees, dismiss
from corebank_agent.surfaces.browser import mouse_and_keys
from corebank_agent.surfaces.browser.live import BrowserLiveView
from corebank_agent.surfaces.browser.observer import Observer
from corebank_agent.surfaces.browser.page_limits import PageLimits
from corebank_agent.surfaces.browser.picture import masked_picture
from corebank_agent.surfaces.browser.route import Address, Route
from corebank_agent.surfaces.browser.script import page_script
from corebank_agent.surfaces.browser.traffic import Traffic
from corebank_agent.surfaces.browser.tunnel import Tunnel
from corebank_agent.surfaces.browser.windows import Window

VIEWPORT = (1280, 800)
LEAVES_THE_FIELD = (("type", "whole"), ("type", "erase"))
# A load that ends with no document may be an attachment, whose event comes a moment later.
DOWNLOAD_EVENT_SECONDS = 1.0


class Session(Observer):
    guarantees = Guarantees(holds_requests=True, masks_pictures=True)
    network: Traffic

    def __init__(
        self,
        browser: Browser,
        context: BrowserContext,
        cdp: CDPSession,
        tunnel: Tunnel,
        deployment: Deployment,
        origins: tuple[str, ...],
        download_mb: int,
    ) -> None:
        super().__init__()
        self.browser = browser
        self.context = context
        self.deployment = deployment
        self.network = Traffic(cdp, tunnel, deployment, origins, self._is_new_frame, self._is_known_frame)
        self.network.on_sent = self.request_left
        self._tunnel = tunnel
        self._cdp = cdp
        self.on_dialog = dismiss
        self._arrivals: dict[str, asyncio.Event] = {}
        self._abandoned_before: int | None = None
        self._limits = PageLimits(download_mb, self._shut)
        self._downloads: list[Download] = []
        self._quiet = False

    @classmethod
    async def open(
        cls, browser: Browser, route: Route, allowed_origins: tuple[str, ...], download_mb: int
    ) -> Session:
        deployment = route.deployment
        origins = (deployment.base_url, deployment.identity_provider or deployment.base_url, *allowed_origins)
        tunnel = Tunnel(route, set(map(Address.of, origins)) if allowed_origins else None)
        with ExitStack() as unless_opened:
            unless_opened.callback(tunnel.close)
            context, cdp = await asyncio.gather(
                browser.new_context(
                    viewport={"width": VIEWPORT[0], "height": VIEWPORT[1]},
                    proxy={"server": await tunnel.open(), "bypass": "<-loopback>"},
                    service_workers="block",
                ),
                browser.new_browser_cdp_session(),
            )
            session = cls(browser, context, cdp, tunnel, deployment, allowed_origins, download_mb)
            await asyncio.gather(
                context.add_init_script(page_script()), session.network.watch(), session._watch_downloads()
            )
            await session._follow(await context.new_page(), is_popup=False)
            unless_opened.pop_all()
        context.on("page", lambda page: session.spawn(session._popup(page), "a new window"))
        context.on("dialog", session._dialog)
        context.on("close", lambda _: session._crash())
        context.on("close", lambda _: tunnel.close())
        return session

    async def close(self) -> None:
        for closing in (self.context.close, self._cdp.detach):
            with suppress(Error):
                await closing()
        self._tunnel.close()

    def start_run(self) -> None:
        self._quiet, self.on_over_limit = False, None
        self._limits.start_run()
        earlier, self._downloads = self._downloads, []
        for download in earlier:
            self.spawn(_discard(download))

    def set_quiet(self, quiet: bool) -> None:
        async def cancel_downloads() -> None:
            for download in self._downloads.copy():
                if self._quiet:  # not if the turn has passed straight on to a person
                    await download.cancel()

        self._quiet = quiet
        if quiet:
            self.spawn(cancel_downloads())

    def _shut(self, why: Stop) -> None:
        """Closing the context ends its scripts, windows and downloads, and deletes their files."""
        if not self.crashed:
            self.over_limit = why
            self._crash()
            self.spawn(self.context.close())
            if self.on_over_limit:
                self.on_over_limit()

    async def _watch_downloads(self) -> None:
        def progressed(event: dict[str, Any]) -> None:
            size = max(event["receivedBytes"], event["totalBytes"])
            self._limits.downloaded(event["guid"], 0 if event["state"] == "canceled" else size)

        self._cdp.on("Browser.downloadWillBegin", lambda _: self._limits.count("downloads"))
        self._cdp.on("Browser.downloadProgress", progressed)
        # The behaviour is that of the default context, which has no pages. The events are of every context.
        await self._cdp.send("Browser.setDownloadBehavior", {"behavior": "deny", "eventsEnabled": True})

    async def sign_off(self) -> None:
        with suppress(Error):
            await self.context.clear_cookies()
        await self.forget_storage()

    async def forget_storage(self) -> None:
        await self.windows[0].forget_storage(self.network.own_origins)

    async def picture(self, hides: Callable[[str], bool]) -> bytes | None:
        return await masked_picture(self.windows[-1], hides)

    def live_view(self) -> BrowserLiveView:
        return BrowserLiveView(self)

    async def aim(self, gesture: Gesture) -> Aimed:
        if gesture.tool:
            self.live(gesture.tool.frame).dirty = True
        node = None if gesture.raw else gesture.node
        at = await mouse_and_keys.aim(self.live(node.frame), node, gesture) if node else None

        def send() -> None:
            self._quiet = False
            self._limits.start_action()
            self._abandoned_before = None if gesture.raw else self._abandoned_loads()
            self.spawn(self._perform(gesture, at), "the action to be taken")

        return Aimed(send, (at.x, at.y) if at else gesture.at)

    async def _perform(self, gesture: Gesture, at: mouse_and_keys.Aim | None) -> None:
        if gesture.raw:
            await gesture.raw()
        elif gesture.tool:
            frame, offer = self.live(gesture.tool.frame), gesture.tool.offer
            arguments = (offer["name"], gesture.tool.arguments, offer["version"])
            self._events.reply = await frame.window.call(frame, "callTool", *arguments)
            frame.dirty = True
        elif at is None:
            self.go(gesture.text or "", gesture.into)
        else:
            with suppress(TimeoutError):
                await mouse_and_keys.perform(at, gesture)
                self._events.attached = gesture.kind == "upload"
            if gesture.kind == "leave" or (gesture.kind, gesture.manner) in LEAVES_THE_FIELD:
                self.leave_field = at.frame  # as a person would, so that the field's handlers run

    async def settle(self, seconds: float) -> Snapshot:
        snapshot, before = await super().settle(seconds), self._abandoned_before
        if before is None or before == self._abandoned_loads() or self.network.blocked:
            return snapshot
        self._abandoned_before = None
        if not self._events.downloads:
            self._expect("a download", DOWNLOAD_EVENT_SECONDS)
        return await super().settle(seconds)

    def take_events(self) -> Events:
        self._abandoned_before = None
        return super().take_events()

    def _abandoned_loads(self) -> int:
        return sum(window.abandoned_loads for window in self.windows)

    def go(self, url: str, frame: str | None = None) -> None:
        """Start loading `url` in the main window or in one of its frames, with every other window closed."""
        self.close_popups()
        self.spawn(self._navigate(url, frame), "the entry page")

    def close_popups(self) -> None:
        for window in self.windows[1:]:
            self.spawn(window.page.close(), "a window to close")

    async def _navigate(self, url: str, frame_id: str | None) -> None:
        window = self.windows[0]
        frame = window.frames.get(frame_id or "") or next(iter(window.frames.values()))
        await window.load(frame, url)

    def hide_used(self, home: Snapshot) -> list[Frame]:
        self.close_popups()
        used = [frame for frame in self.windows[0].frames.values() if frame.view not in home.frames]
        for frame in used:
            frame.hidden = True
        inner = [frame for frame in used if any(outer in used for outer in list(frame.outward())[1:])]
        return [self._view(frame) for frame in used if frame not in inner]

    def _crash(self) -> None:
        self.crashed = True
        self._changed.set()

    async def _follow(self, page: Page, is_popup: bool) -> None:
        window = Window(
            page, await self.context.new_cdp_session(page), is_popup, self._changed.set, self.network
        )
        window.cdp.on("Page.windowOpen", lambda _: self._expect("a window to open", 30))
        page.on("crash", lambda _: self._crash())
        page.on("close", lambda _: self._closed(window))
        await window.follow()
        if not is_popup:
            page.on("download", self._download)
        if not page.is_closed():
            self.windows.append(window)

    def _expect(self, what: str, seconds: float) -> None:
        arrival = self._arrivals.setdefault(what, asyncio.Event())
        arrival.clear()

        async def wait() -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(arrival.wait(), seconds)

        self.spawn(wait(), what)

    def _arrived(self, *names: str) -> None:
        for name in names:
            self._arrivals.setdefault(name, asyncio.Event()).set()

    async def _popup(self, page: Page) -> None:
        self._arrived("a window to open")
        self._limits.count("new windows")
        self._limits.windows_open(len(self.context.pages))
        if not page.url:  # it became a download, and the headless shell would leave it open and empty
            await page.close()
            return
        page.on("download", self._download)
        await page.wait_for_load_state()
        await self._follow(page, is_popup=True)

    def _closed(self, window: Window) -> None:
        if not window.is_popup:
            self._crash()
        elif window in self.windows:
            self.windows.remove(window)
            for frame in self.frames():
                frame.dirty = True
        self._changed.set()

    def _download(self, download: Download) -> None:
        async def keep() -> None:
            self._events.downloads.append((download.suggested_filename, await download.path()))

        self._downloads.append(download)
        if self._quiet:
            self.spawn(_discard(download))
        else:
            self.spawn(keep(), "a download to end")
        self._arrived("a window to open", "a download")

    async def _dialog(self, dialog: Dialog) -> None:
        self._limits.count("dialogs")
        answer = None
        if dialog.type == "beforeunload" and self.windows[0].is_leaving:
            answer = ""
        elif not (self._quiet or self.crashed):
            with suppress(CorebankError):  # it could not be recorded, which the run's next row finds too
                answer = await self.on_dialog(dialog.type, dialog.message)
        with suppress(Error):
            await (dialog.dismiss() if answer is None else dialog.accept(answer))

    def _is_known_frame(self, frame_id: str) -> bool:
        return any(frame.id == frame_id for frame in self.frames())

    async def _is_new_frame(self, frame_id: str) -> bool:
        """Whether this is a frame inside a page, on its way to its first document."""
        for _ in range(20):  # the request can arrive before the event that announces the frame
            for frame in self.frames():
                if frame.id == frame_id:
                    return frame.parent is not None and not frame.url.startswith("http")
            await asyncio.sleep(0.01)
        return False


async def _discard(download: Download) -> None:
    await download.cancel()
    await download.delete()
