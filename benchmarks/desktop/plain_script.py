"""HomeBank's look-ups as a plain script on the same D-Bus library does them, with no checks."""

from dbus_fast import Message
from dbus_fast.aio import MessageBus

REGISTRY = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
LABEL, MENU_ITEM, TREE_TABLE = 29, 35, 66
ACTIVATE = 2


class PlainScript:
    def __init__(self, bus: MessageBus) -> None:
        self.bus = bus

    async def reconciled(self, account: str) -> str:
        """Reads one cell of the first window."""
        return amount(await self.name(await self.cell(account, "Reconciled")))

    async def cleared(self, account: str) -> str:
        """Opens the account's window, reads one label there, and closes it."""
        (program,) = await self.children(REGISTRY)
        first = await self.children(program)
        cell = await self.cell(account, "Accounts")
        await self.call(cell, "Component", "GrabFocus")
        await self.call(cell, "Action", "DoAction", "i", ACTIVATE)
        while not (windows := [each for each in await self.children(program) if each not in first]):
            pass
        label = await self.find(windows[-1], LABEL, "Cleared:")
        beside = await self.children(await self.get(label, "Accessible", "Parent"))
        shown = await self.name(beside[beside.index(label) - 1])  # the line is packed from its end
        await self.call(await self.find(windows[-1], MENU_ITEM, "Close"), "Action", "DoAction", "i", 0)
        while windows[-1] in await self.children(program):
            pass
        return amount(shown)

    async def cell(self, account, column):
        table = await self.find(REGISTRY, TREE_TABLE)
        columns = range(await self.get(table, "Table", "NColumns"))
        headers = [
            await self.name(await self.call(table, "Table", "GetColumnHeader", "i", n)) for n in columns
        ]

        async def at(row, header):
            return await self.call(table, "Table", "GetAccessibleAt", "ii", row, headers.index(header))

        for row in range(await self.get(table, "Table", "NRows")):
            if await self.name(await at(row, "Accounts")) == account:
                return await at(row, column)
        raise LookupError(account)

    async def find(self, ref, role, name=None):
        its_role = await self.call(ref, "Accessible", "GetRole")
        if its_role == role and (name is None or await self.name(ref) == name):
            return ref
        for child in [] if its_role == TREE_TABLE else await self.children(ref):
            if found := await self.find(child, role, name):
                return found
        return None

    async def children(self, ref):
        return [each for each in await self.call(ref, "Accessible", "GetChildren") or () if each[0]]

    async def name(self, ref):
        return await self.get(ref, "Accessible", "Name")

    async def get(self, ref, interface, name):
        asked = ("org.freedesktop.DBus.Properties", "Get", "ss", f"org.a11y.atspi.{interface}", name)
        return (await self.call(ref, *asked)).value

    async def call(self, ref, interface, member, signature="", *body):
        interface = interface if "." in interface else f"org.a11y.atspi.{interface}"
        message = Message(*ref, interface, member, signature=signature, body=[*body])
        reply = await self.bus.call(message)
        return None if reply.error_name else reply.body[0]


def amount(shown: str) -> str:
    return "".join(each for each in shown.replace(",", ".") if each in "-.0123456789")
