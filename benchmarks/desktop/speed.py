"""Times warm look-ups in HomeBank against a plain script on the same D-Bus library.

    python -m benchmarks.desktop.speed [--runs 20] [--pause SECONDS...] [--home FOLDER]

Each side has its own copy of the program. A pause before each look-up lets the last snapshot grow old.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

from dbus_fast import Message
from dbus_fast.aio import MessageBus

from benchmarks.desktop.plain_script import PlainScript
from benchmarks.desktop.rig import prepare
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surfaces.launch import new_launcher

LOOK_UPS = {
    "homebank.balance": (PlainScript.reconciled, {"Cheque account": "66.93", "Saving account": "1240.00"}),
    "homebank.cleared": (PlainScript.cleared, {"Saving account": "1260.00"}),
}


async def measure(settings, task: str, runs: int, pause: float) -> None:
    script, answers = LOOK_UPS[task]
    times = {"script": [], "corebank": []}
    async with new_launcher(settings) as launcher, Replayer(settings, launcher) as replayer:
        other = await launcher.open(load_deployment(settings, "homebank", None))
        (await other.aim(Gesture("go", "enter"))).send()
        await other.settle(60)
        session = await MessageBus(bus_address=other.desk.environment["DBUS_SESSION_BUS_ADDRESS"]).connect()
        address = await session.call(Message("org.a11y.Bus", "/org/a11y/bus", "org.a11y.Bus", "GetAddress"))
        bus = await MessageBus(bus_address=address.body[0]).connect()

        async def replay(account):
            request = Request(task, {"account": account}, deployment="homebank")
            (answer,) = (await replayer.run(request, Supervisor())).outputs.values()
            return answer

        for number in range(runs + 2):
            account = [*answers][number % len(answers)]
            for side, look_up in (("corebank", replay), ("script", partial(script, PlainScript(bus)))):
                await asyncio.sleep(pause)
                began = time.perf_counter()
                assert await look_up(account) == answers[account]
                times[side].append(time.perf_counter() - began)
        bus.disconnect()
        session.disconnect()
    plain, ours = (statistics.median(each[2:]) * 1000 for each in times.values())
    print(
        f"{task}, pause {pause:g} s: script {plain:.0f} ms, corebank {ours:.0f} ms, ratio {ours / plain:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--pause", type=float, nargs="+", default=[0.0, 0.5])
    parser.add_argument("--home", type=Path, default=Path(tempfile.mkdtemp()))
    given = parser.parse_args()
    settings = prepare(given.home, *LOOK_UPS)
    for task, pause in product(LOOK_UPS, given.pause):
        asyncio.run(measure(settings, task, given.runs, pause))


if __name__ == "__main__":
    main()
