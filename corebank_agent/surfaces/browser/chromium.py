"""Starts browsers. Each holds one session at a time, so all of its traffic is that session's."""

from __future__ import annotations

import asyncio
import logging
import os
import re
from collections import Counter, defaultdict
from contextlib import suppress

from playwright.async_api import Browser, Error, Playwright, async_playwright

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import CorebankError
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import MOST_RUNS, Launcher, Surface
from corebank_agent.surfaces.browser.install import MISSING, named_browser
from corebank_agent.surfaces.browser.route import Route
from corebank_agent.surfaces.browser.session import Session
from corebank_agent.surfaces.browser.tls import pin

_log = logging.getLogger(__name__)

DISABLED_FEATURES = ",".join(
    [
        # Chromium takes only the last --disable-features, so Playwright's own are repeated.
        "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,LensOverlay,MediaRouter",
        "HttpsFirstBalancedModeAutoEnable,PaintHolding,ThirdPartyStoragePartitioning,OptimizationHints,AimEnabled",
        "AvoidCorsURLLoaderRestartOnRedirect,NetworkTimeServiceQuerying,PreconnectToSearch",
        # One process and one frame object for each frame, and no old page kept alive.
        "IsolateOrigins,IsolateSandboxedIframes,OriginKeyedProcessesByDefault,site-per-process,RenderDocument",
        "BackForwardCache,SpareRendererForSitePerProcess",
        # Parts of the browser's own window that nobody sees. They are web pages, with a process of their own.
        "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,InitialWebUI",
        "WebUIReloadButton,AutofillServerCommunication,Translate,GlobalMediaControls",
    ]
)
ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    # HTTP/2 and QUIC can repeat a request within one connection, where the tunnel would not see it.
    "--disable-http2",
    "--disable-quic",
    # Fewer processes and threads take less memory and time. There is no WebGL, whose pictures are not read.
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--in-process-gpu",
    "--num-raster-threads=1",
    # All of a window's frames then share one process, and so one ordered stream of events.
    "--disable-site-isolation-trials",
    f"--disable-features={DISABLED_FEATURES}",
    "--enable-features=WebMCP,NetworkServiceInProcess2",
]
# A session's requests go to its tunnel, which looks their hosts up. Any other is the browser's own, such as a
# check for updates, and cannot leave with no proxy and no host's address. The headless shell would take the
# environment's proxy in spite of --no-proxy-server.
NO_OWN_REQUESTS = ["--proxy-server=direct://", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# The zygote is a process that only the sandbox needs.
WITHOUT_SANDBOX = ["--no-zygote"]
_NO_SANDBOX_HERE = re.compile(
    r"sandboxing failed|usable sandbox|SUID sandbox|new namespace|sandbox/linux/|zygote_host"
)


async def _driver() -> Playwright:
    earlier = asyncio.all_tasks()
    try:
        return await async_playwright().start()
    except Exception:  # noqa: BLE001 - Playwright raises a plain Exception when its driver exits
        # One of its tasks is still collecting the process, whose pipes would otherwise outlive the loop.
        if started := asyncio.all_tasks() - earlier:
            await asyncio.wait(started, timeout=5)
        cause = "Playwright's driver did not start, and its error is on standard error."
        fix = "Install any library that it names, such as Debian's libatomic1."
        raise CorebankError("browser_failed", f"{cause} {fix}") from None


class Chromium(Launcher):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._playwright: Playwright | None = None
        self._idle: dict[bool, list[Browser]] = defaultdict(list)  # by whether it is pinned
        self._runs: Counter[Browser] = Counter()
        self._starting = asyncio.Lock()
        # Chromium refuses to give root a sandbox.
        self.sandboxed = settings.browser_sandbox and not (hasattr(os, "geteuid") and os.geteuid() == 0)

    async def open(self, deployment: Deployment, allowed_origins: tuple[str, ...] = ()) -> Session:
        route, pinned = Route(deployment), deployment.has_own_tls
        download_mb = self._settings.download_limit_mb
        while self._idle[pinned]:
            browser = self._idle[pinned].pop()
            with suppress(Error):
                return await Session.open(browser, route, allowed_origins, download_mb)
            await self._retire(browser)
        try:
            return await Session.open(await self._launch(pinned), route, allowed_origins, download_mb)
        except Error as error:
            missing = "Executable doesn't exist" in error.message
            message = MISSING if missing else f"The browser did not start: {error.message.splitlines()[0]}"
            raise CorebankError("browser_missing" if missing else "browser_failed", message) from None

    async def release(self, session: Surface, runs: int = 1) -> None:
        """A browser that has not crashed is kept for the next session, up to `MOST_RUNS` in all."""
        assert isinstance(session, Session)
        browser, sound = session.browser, not session.crashed  # a closed session counts as crashed
        await session.close()
        self._runs[browser] += runs
        if sound and browser.is_connected() and self._runs[browser] < MOST_RUNS:
            self._idle[session.deployment.has_own_tls].append(browser)
        else:
            await self._retire(browser)

    async def _retire(self, browser: Browser) -> None:
        del self._runs[browser]
        with suppress(Error):
            await browser.close()

    async def close(self) -> None:
        """Ends the driver, which takes its browsers with it."""
        playwright, self._playwright = self._playwright, None
        self._idle.clear()
        if playwright:
            await playwright.stop()

    async def _launch(self, pinned: bool) -> Browser:
        if self.sandboxed:
            try:
                return await self._start(pinned, sandboxed=True)
            except Error as error:
                if not _NO_SANDBOX_HERE.search(error.message):
                    raise
        browser = await self._start(pinned, sandboxed=False)
        if self.sandboxed:
            self.sandboxed = False
            _log.warning(
                "This machine cannot give Chromium a sandbox, so it runs without one. Allow unprivileged "
                "user namespaces or install chromium-sandbox, or set COREBANK_BROWSER_SANDBOX=false."
            )
        return browser

    async def _start(self, pinned: bool, sandboxed: bool) -> Browser:
        """A pinned browser takes the tunnel's key for any host, since the tunnel has verified that host."""
        path = named_browser(self._settings.browser, self._settings.headed)
        async with self._starting:
            self._playwright = self._playwright or await _driver()
        arguments = [*ARGUMENTS, *NO_OWN_REQUESTS, *([] if sandboxed else WITHOUT_SANDBOX)]
        # Signals are the caller's to handle: a write in flight must be seen to its end.
        return await self._playwright.chromium.launch(
            executable_path=path,
            headless=not self._settings.headed,
            args=[*arguments, f"--ignore-certificate-errors-spki-list={pin()}"] if pinned else arguments,
            chromium_sandbox=sandboxed,
            handle_sigint=False,
            handle_sigterm=False,
        )
