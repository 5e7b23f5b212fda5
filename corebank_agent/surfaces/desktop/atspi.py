"""AT-SPI over D-Bus. Calls are sent without waiting for one another, which is what makes a read quick."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import Any

from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus
from dbus_fast.errors import AuthError, DBusError, InvalidAddressError

from corebank_agent.errors import CorebankError

Ref = tuple[str, str]
"""An object: its program's name on the bus, and its path."""
ROOT = "/org/a11y/atspi/accessible/root"
NOTHING = "/org/a11y/atspi/null"
LABELLED_BY = 2
# The library drops its connection if the socket is ever full, which this many calls cannot make it.
MOST_UNANSWERED = 100
_DAEMON = ("org.freedesktop.DBus", "/org/freedesktop/DBus")
_REGISTRY = "org.a11y.atspi.Registry"
_PROPERTIES = "org.freedesktop.DBus.Properties"
_STATES = ("showing", "focused", "checked", "selected", "expanded", "enabled", "sensitive", "busy")
_EVENTS = (
    "window:", "object:children-changed", "object:text-changed", "object:selection-changed",
    "object:row-inserted", "object:row-deleted", "object:row-reordered", "object:model-changed",
    "object:visible-data-changed", "object:property-change:accessible-name",
    "object:property-change:accessible-value", *(f"object:state-changed:{each}" for each in _STATES),
)  # fmt: skip

# The calls whose answers say what a window holds, but not where.
_CONTENT = ("Get", "GetState", "GetChildren", "GetText", "GetColumnHeader", "GetSelectedChild")
Asked = list[tuple[tuple[Any, ...], asyncio.Future[Any]]]

_ROLES = {
    2: "dialog", 3: "spinner", 7: "checkbox", 8: "check item", 10: "header", 11: "combobox", 12: "field",
    16: "dialog", 19: "dialog", 23: "frame", 26: "image", 27: "image", 28: "group", 29: "label", 31: "list",
    32: "item", 33: "menu", 34: "menu bar", 35: "menu item", 37: "tab", 38: "tabs", 39: "group",
    40: "password", 41: "popup", 42: "progress bar", 43: "button", 44: "radio", 45: "radio item",
    48: "scroll bar", 49: "scroll pane", 50: "ornament", 51: "ornament", 52: "field", 54: "status bar",
    55: "table", 56: "cell", 57: "header", 59: "ornament", 60: "label", 61: "field", 62: "toggle",
    63: "tool bar", 64: "tool tip", 65: "list", 66: "table", 68: "viewport", 69: "window", 73: "label",
    79: "field", 81: "label", 83: "heading", 88: "button", 91: "item", 98: "list", 99: "group",
    101: "status bar", 102: "status bar", 116: "label", 129: "button", 130: "checkbox",
}  # fmt: skip


class State(IntEnum):
    """Each is a bit of an object's states."""

    BUSY = 3
    CHECKED = 4
    EDITABLE = 7
    ENABLED = 8
    EXPANDABLE = 9
    EXPANDED = 10
    FOCUSED = 12
    MODAL = 16
    MULTI_LINE = 17
    SELECTED = 23
    SENSITIVE = 24
    SHOWING = 25
    VERTICAL = 29
    VISIBLE = 30
    REQUIRED = 33
    DEFAULT = 39
    CHECKABLE = 41
    READ_ONLY = 43


def role_named(number: int | None) -> str:
    """Roles that are worked alike share a name. Any other object only holds others."""
    return _ROLES.get(number or 0, "box")


class Bus:
    """A call's answer is None if the object has gone or lacks that method."""

    def __init__(self, connection: MessageBus) -> None:
        self.on_event: Callable[[Ref, bool], None] = lambda *_: None
        """Is told of each event's object, and whether its text was set."""
        self.asked: Asked | None = None
        """If this is a list, each call for a window's content is added to it, with its answer."""
        self._connection = connection
        self._gone: set[str] = set()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._unsent: deque[Message] = deque()
        self._closed = asyncio.ensure_future(connection.wait_for_disconnect())  # type: ignore[no-untyped-call]
        self._closed.add_done_callback(self._give_up)
        connection.add_message_handler(self._received)

    @classmethod
    async def connect(cls, session_address: str) -> Bus:
        launcher = ("org.a11y.Bus", "/org/a11y/bus")
        session = cls(await _connection_to(session_address))
        try:
            address = await session.send(launcher, "org.a11y.Bus", "GetAddress")
        finally:
            session.close()
        if not address:
            message = "The accessibility bus did not start. Run: apt install at-spi2-core"
            raise CorebankError("desktop_missing", message)
        bus = cls(await _connection_to(address))
        for rule in ("type=signal,member=NameOwnerChanged", *map(_rule_for, _EVENTS)):
            await bus.send(_DAEMON, _DAEMON[0], "AddMatch", "s", rule)
        for event in _EVENTS:
            await bus.send((_REGISTRY, "/org/a11y/atspi/registry"), _REGISTRY, "RegisterEvent", "s", event)
        return bus

    def close(self) -> None:
        self._connection.disconnect()

    def has_gone(self, program: str) -> bool:
        return program in self._gone or not self._connection.connected

    def send(self, to: Ref, interface: str, method: str, types: str = "", *body: Any) -> asyncio.Future[Any]:
        answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        if self.asked is not None and method in _CONTENT and "Description" not in body:
            self.asked.append(((to, interface, method, types, *body), answer))
        if self.has_gone(to[0]):
            answer.set_result(None)
            return answer
        serial = self._connection.next_serial()
        self._waiting[serial] = answer
        message = Message(
            *to, interface, method, signature=types, body=[*body], serial=serial, validate=False
        )
        self._unsent.append(message)
        self._send_more()
        return answer

    async def answers_alike(self, asked: Asked) -> bool:
        """Make the calls again, in their order and all at once."""
        again = [self.send(*call) for call, _ in asked]
        for (_, was), now in zip(asked, again, strict=True):
            if not was.done() or was.cancelled() or await now != was.result():
                return False
        return True

    def _send_more(self) -> None:
        while self._unsent and len(self._waiting) - len(self._unsent) < MOST_UNANSWERED:
            with suppress(OSError):  # a lost connection shows in `has_gone`
                self._connection.send(self._unsent.popleft()).add_done_callback(_ignore)

    def call(self, to: Ref, method: str, types: str = "", *body: Any) -> asyncio.Future[Any]:
        """`method` is such as `Accessible.GetState`."""
        interface, _, name = method.partition(".")
        return self.send(to, f"org.a11y.atspi.{interface}", name, types, *body)

    def get(self, of: Ref, attribute: str) -> asyncio.Future[Any]:
        interface, _, name = attribute.partition(".")
        return self.send(of, _PROPERTIES, "Get", "ss", f"org.a11y.atspi.{interface}", name)

    def set_value(self, of: Ref, value: float) -> asyncio.Future[Any]:
        return self.send(
            of, _PROPERTIES, "Set", "ssv", "org.a11y.atspi.Value", "CurrentValue", Variant("d", value)
        )

    async def children(self, of: Ref) -> list[Ref]:
        return refs(await self.call(of, "Accessible.GetChildren"))

    async def programs(self) -> dict[str, int]:
        """The process behind each program that offers a tree."""
        names = [name for name, _ in await self.children((_REGISTRY, ROOT))]
        pids = [self.send(_DAEMON, _DAEMON[0], "GetConnectionUnixProcessID", "s", name) for name in names]
        return {name: pid for name, pid in zip(names, await asyncio.gather(*pids), strict=True) if pid}

    def _received(self, message: Message) -> bool:
        if message.message_type is MessageType.SIGNAL:
            if message.member != "NameOwnerChanged":
                retold = message.member == "TextChanged" or message.body[:1] == ["accessible-name"]
                self.on_event((message.sender or "", message.path or ""), retold)
            elif message.body[0].startswith(":") and not message.body[2]:
                self._gone.add(message.body[0])
            return True
        answer = self._waiting.pop(message.reply_serial, None)
        self._send_more()
        if answer and not answer.done():
            body = message.body if message.message_type is MessageType.METHOD_RETURN else []
            value = body[0] if len(body) == 1 else body or None
            answer.set_result(value.value if isinstance(value, Variant) else value)
        return answer is not None

    def _give_up(self, closed: asyncio.Future[None]) -> None:
        _ignore(closed)
        self._unsent.clear()
        while self._waiting:
            with suppress(asyncio.InvalidStateError):
                self._waiting.popitem()[1].set_result(None)


def refs(answer: Any) -> list[Ref]:
    return [(name, path) for name, path in filter(None, answer or ()) if name and path != NOTHING]


def _rule_for(event: str) -> str:
    """Programs send some events that nobody asked for, which the bus is then told not to pass on."""
    kind, member, detail = (*event.split(":"), "")[:3]
    parts = {"interface": f"org.a11y.atspi.Event.{kind.title()}", "member": member.title().replace("-", "")}
    return ",".join(
        f"{key}={text}" for key, text in ({"type": "signal", "arg0": detail} | parts).items() if text
    )


def _ignore(done: asyncio.Future[Any]) -> None:
    if not done.cancelled():
        done.exception()


async def _connection_to(address: str) -> MessageBus:
    try:
        return await MessageBus(bus_address=address).connect()
    except (OSError, EOFError, AuthError, DBusError, InvalidAddressError) as error:
        raise CorebankError(
            "desktop_missing", f"The desktop's message bus did not answer: {error}."
        ) from None
