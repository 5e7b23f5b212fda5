"""The display and the message bus that a program runs on: the user's own, or a private pair."""

from __future__ import annotations

import asyncio
import os
import secrets
import shutil
import socket
import struct
import tempfile
from collections.abc import Collection
from contextlib import AsyncExitStack
from pathlib import Path

from corebank_agent.errors import CorebankError
from corebank_agent.surfaces.desktop.atspi import Bus
from corebank_agent.surfaces.desktop.display import Display
from corebank_agent.surfaces.desktop.processes import Process

SCREEN = "1600x1000x24"
START_SECONDS = 60.0
_PACKAGES = {"Xvfb": "xvfb", "dbus-daemon": "dbus-daemon"}
_OWN_VARIABLES = ("COREBANK_", "OPENAI_", "VAULT_", "HF_TOKEN")
_USERS_DESKTOP = ("WAYLAND_DISPLAY", "AT_SPI_BUS_ADDRESS", "SESSION_MANAGER", "XDG_CURRENT_DESKTOP")
_ACCESSIBLE = {
    "GDK_BACKEND": "x11",
    "GTK_A11Y": "atspi",
    "QT_QPA_PLATFORM": "xcb",
    "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
    "ACCESSIBILITY_ENABLED": "1",
}
_JAVA_BRIDGE = Path("/usr/share/java/java-atk-wrapper.jar")
_JAVA_OPTIONS = (
    f"-Xbootclasspath/a:{_JAVA_BRIDGE} "
    "-Djavax.accessibility.assistive_technologies=org.GNOME.Accessibility.AtkWrapper"
)
_STILL = "[Settings]\ngtk-enable-animations=false\ngtk-cursor-blink=false\ngtk-overlay-scrolling=false\n"


class Desk:
    """`environment` is for a program that is started here. `pids` are the processes that serve it."""

    display: Display
    bus: Bus

    def __init__(self, secret_variables: Collection[str]) -> None:
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_OWN_VARIABLES) and name not in (*secret_variables, "NO_AT_BRIDGE")
        } | _ACCESSIBLE
        if _JAVA_BRIDGE.exists():
            given = self.environment.get("JAVA_TOOL_OPTIONS", "")
            self.environment["JAVA_TOOL_OPTIONS"] = f"{_JAVA_OPTIONS} {given}".strip()
        self.pids: list[int] = []
        self._ending = AsyncExitStack()

    async def open(self, private: bool) -> None:
        """Call `close` afterwards, even if this raises."""
        try:
            async with asyncio.timeout(START_SECONDS):
                servers = await self._start_servers() if private else []
                self.display = Display(self._variable("DISPLAY"), self.environment.get("XAUTHORITY"))
                self._ending.callback(self.display.close)
                self.bus = await Bus.connect(self._variable("DBUS_SESSION_BUS_ADDRESS"))
                self._ending.callback(self.bus.close)
        except TimeoutError:
            message = f"The display and its bus did not start within {START_SECONDS:g} s."
            raise CorebankError("program_failed", message) from None
        self.pids = [pid for server in servers for pid in server.pids()]

    async def close(self) -> None:
        await self._ending.aclose()

    def _variable(self, name: str) -> str:
        if value := self.environment.get(name):
            return value
        message = f"{name} is not set. Run corebank in the desktop session that is to show the program."
        raise CorebankError("desktop_missing", message)

    async def _start_servers(self) -> list[Process]:
        if missing := [package for program, package in _PACKAGES.items() if not shutil.which(program)]:
            message = "A desktop program needs a virtual display and a message bus."
            raise CorebankError("desktop_missing", f"{message} Run: apt install {' '.join(missing)}")
        folder, environment = Path(tempfile.mkdtemp(prefix="corebank-desk-")), self.environment
        self._ending.callback(shutil.rmtree, folder, ignore_errors=True)
        for name in _USERS_DESKTOP:
            environment.pop(name, None)
        (folder / "gtk-3.0").mkdir()
        (folder / "gtk-3.0" / "settings.ini").write_text(_STILL)
        cookie, key = folder / "Xauthority", secrets.token_bytes(16)
        cookie.write_bytes(_authority("", key))
        environment |= {
            "XAUTHORITY": str(cookie),
            "XDG_RUNTIME_DIR": str(folder),
            "XDG_CONFIG_DIRS": f"{folder}:{environment.get('XDG_CONFIG_DIRS', '/etc/xdg')}",
            "_JAVA_AWT_WM_NONREPARENTING": "1",
        }
        options = ("-displayfd", "1", "-screen", "0", SCREEN, "-nolisten", "tcp", "-noreset")
        screen, number = await self._serve(folder, "Xvfb", *options, "-auth", str(cookie))
        cookie.write_bytes(_authority(number, key))
        environment["DISPLAY"] = f":{number}"
        options_of_bus = ("--session", "--nofork", "--print-address", f"--address=unix:dir={folder}")
        bus, environment["DBUS_SESSION_BUS_ADDRESS"] = await self._serve(
            folder, "dbus-daemon", *options_of_bus
        )
        return [screen, bus]

    async def _serve(self, folder: Path, *command: str) -> tuple[Process, str]:
        """Start a server, and return it with the address that it prints once it is ready."""
        server = await Process.start(command, self.environment, Path("/"), remove=folder)
        self._ending.push_async_callback(server.end)
        if address := await server.first_line():
            return server, address
        raise CorebankError("program_failed", f"{command[0]} did not start. Run it by hand to see why.")


def _authority(number: str, key: bytes) -> bytes:
    """An Xauthority file, so that no other user of the machine can watch the display or type on it."""
    fields = (socket.gethostname().encode(), number.encode(), b"MIT-MAGIC-COOKIE-1", key)
    local = 256
    return struct.pack(">H", local) + b"".join(struct.pack(">H", len(each)) + each for each in fields)
