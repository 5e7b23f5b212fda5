"""Times a warm look-up in HomeBank against a plain script on the same D-Bus library.

    python -m benchmarks.desktop.speed [--runs 20] [--pause SECONDS...] [--home FOLDER]

The script walks the tree to the list of accounts and reads one cell, with no checks and no evidence. Each
side has its own copy of the program. The pause before each look-up lets a snapshot grow too old to be used.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from dbus_fast import Message
from dbus_fast.aio import MessageBus

from benchmarks.desktop.rig import prepare
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surfaces.launch import new_launcher

ANSWERS = {"Cheque account": "66.93", "Saving account": "1240.00"}
TREE_TABLE = 66


async def plain_look_up(bus: MessageBus, account: str) -> str:
    async def call(ref, interface, member, signature="", *body):
        interface = interface if "." in interface else f"org.a11y.atspi.{interface}"
        return (await bus.call(Message(*ref, interface, member, signature=signature, body=[*body]))).body[0]

    async def get(ref, interface, name):
        return (
            await call(
                ref, "org.freedesktop.DBus.Properties", "Get", "ss", f"org.a11y.atspi.{interface}", name
            )
        ).value

    async def find(ref):
        if await call(ref, "Accessible", "GetRole") == TREE_TABLE:
            return ref
        for child in await call(ref, "Accessible", "GetChildren"):
            if found := await find(child):
                return found
        return None

    async def text(row, column):
        return await get(
            await call(table, "Table", "GetAccessibleAt", "ii", row, column), "Accessible", "Name"
        )

    table = await find(("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root"))
    columns = range(await get(table, "Table", "NColumns"))
    headers = [
        await get(await call(table, "Table", "GetColumnHeader", "i", n), "Accessible", "Name")
        for n in columns
    ]
    for row in range(await get(table, "Table", "NRows")):
        if await text(row, headers.index("Accounts")) == account:
            shown = await text(row, headers.index("Reconciled"))
            return "".join(each for each in shown.replace(",", ".") if each in "-.0123456789")
    raise LookupError(account)


async def measure(settings, runs: int, pause: float) -> None:
    times = {"script": [], "corebank": []}
    async with new_launcher(settings) as launcher, Replayer(settings, launcher) as replayer:
        other = await launcher.open(load_deployment(settings, "homebank", None))
        (await other.aim(Gesture("go", "enter"))).send()
        await other.settle(60)
        session = await MessageBus(bus_address=other.desk.environment["DBUS_SESSION_BUS_ADDRESS"]).connect()
        address = await session.call(Message("org.a11y.Bus", "/org/a11y/bus", "org.a11y.Bus", "GetAddress"))
        bus = await MessageBus(bus_address=address.body[0]).connect()

        async def replay(account):
            request = Request("homebank.balance", {"account": account}, deployment="homebank")
            return (await replayer.run(request, Supervisor())).outputs["reconciled_balance"]

        for number in range(runs + 2):
            account = [*ANSWERS][number % 2]
            for side, look_up in (("corebank", replay), ("script", lambda name: plain_look_up(bus, name))):
                await asyncio.sleep(pause)
                began = time.perf_counter()
                assert await look_up(account) == ANSWERS[account]
                times[side].append(time.perf_counter() - began)
        bus.disconnect()
        session.disconnect()
    script, ours = (statistics.median(each[2:]) * 1000 for each in times.values())
    print(f"pause {pause:g} s: script {script:.0f} ms, corebank {ours:.0f} ms, ratio {ours / script:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--pause", type=float, nargs="+", default=[0.0, 0.5])
    parser.add_argument("--home", type=Path, default=Path(tempfile.mkdtemp()))
    given = parser.parse_args()
    settings = prepare(given.home, "homebank.balance")
    for pause in given.pause:
        asyncio.run(measure(settings, given.runs, pause))


if __name__ == "__main__":
    main()
