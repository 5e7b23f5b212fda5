"""The measures. Each checks the product's answers, so that a quick wrong one counts for nothing."""

from __future__ import annotations

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import long_table
from benchmarks.rig import COREBANK, ROOT, Figure, memberdesk, output_of, pss_mb, scratch_home
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.settings import load_settings
from corebank_agent.surfaces.launch import new_launcher

BALANCE = "memberdesk.savings_balance"
BALANCES = {"12345": "4210.55", "67890": "18730.00", "24680": "0.00"}


class Timing(NamedTuple):
    seconds: float
    since_load: float
    answer: object


Timed = list[Timing]


class Stopwatch(Supervisor):
    """Notes when the session's page last loaded."""

    page, loaded = None, 0.0

    async def started(self, guarded: GuardedSession) -> None:
        if self.page is not guarded.session.windows[0].page:
            self.page = guarded.session.windows[0].page
            self.page.on("load", lambda _: setattr(self, "loaded", time.perf_counter()))


def _members(count: int) -> list[str]:
    return list(islice(cycle(BALANCES), count))


def _agree(ours: list[object], theirs: list[object]) -> None:
    if wrong := [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]:
        raise SystemExit("The product gave {} where {} was expected.".format(*wrong[0]))


def _script(task: str, url: str, keys: list[str]) -> Timed:
    printed = output_of(sys.executable, "-m", "benchmarks.peers", task, url, *keys)
    return [Timing(*json.loads(line)) for line in printed.splitlines()]


async def _replay(capability: str, url: str, name: str, keys: list[str]) -> Timed:
    timed, watch = [], Stopwatch()
    settings = load_settings()
    async with Replayer(settings, new_launcher(settings)) as replayer:
        for key in keys:
            start = time.perf_counter()
            result = await replayer.run(Request(capability, {name: key}, base_url=url), watch)
            end = time.perf_counter()
            timed.append(Timing(end - start, end - watch.loaded, result.outputs or result.error))
    return timed


def _median_ms(timed: Timed, part: str = "seconds") -> float:
    return 1000 * median(getattr(each, part) for each in timed)


def _answers(timed: Timed) -> list[object]:
    return [each.answer for each in timed]


def lookups(quick: bool) -> Iterator[Figure]:
    rows = 6 if quick else 100
    script = ROOT / "benchmarks/gauntlet/speed.py"
    options = ["--command", COREBANK, "--rows", str(rows), "--rounds", "1", "--at-most", "inf"]
    times = re.search(r"product (\S+) s, script (\S+) s", output_of(sys.executable, str(script), *options))
    yield Figure(f"{rows} look-ups, whole process", float(times[1]), float(times[2]), "s", 0.50)


def warm(quick: bool) -> Iterator[Figure]:
    keys = _members(4 if quick else 31)
    with scratch_home(), memberdesk() as desk:
        theirs = _script("savings_balance", desk.url, keys)
        ours = asyncio.run(_replay(BALANCE, desk.url, "member_number", keys))
    _agree(_answers(ours), _answers(theirs))
    yield Figure("MemberDesk balance, warm, median", _median_ms(ours[1:]), _median_ms(theirs[1:]), "ms", 0.70)


def cold(quick: bool) -> Iterator[Figure]:
    ours, theirs = [], []
    with scratch_home(), memberdesk() as desk:
        for key in _members(1 if quick else 5):
            start = time.perf_counter()
            expected = _answers(_script("savings_balance", desk.url, [key]))
            middle = time.perf_counter()
            options = ["--base-url", desk.url, "--input", f"member_number={key}", "--json"]
            printed = output_of(COREBANK, "replay", BALANCE, *options)
            ours.append(time.perf_counter() - middle)
            theirs.append(middle - start)
            _agree([json.loads(printed)["outputs"]], expected)
    yield Figure("One cold replay, whole process, median", median(ours), median(theirs), "s", 1.3)


def table(quick: bool) -> Iterator[Figure]:
    short, runs = (200, 2) if quick else (2000, 11)

    def spread(rows: int, count: int) -> list[int]:
        return [rows * step // count - 1 for step in range(1, count + 1)]

    def replay(url: str, places: list[int]) -> Timed:
        keys = [long_table.number(place) for place in places]
        timed = asyncio.run(_replay("accounts.balance", url, "account_number", keys))
        _agree(_answers(timed), [{"balance": f"{long_table.balance(place):.2f}"} for place in places])
        return timed

    with scratch_home() as home:
        (home / "task.yaml").write_text(long_table.TASK)
        with long_table.serve(20) as url:
            output_of(COREBANK, "discover", str(home / "task.yaml"), "--base-url", url, "--planner", "local")
        with long_table.serve(short) as url:
            places = spread(short, runs)
            ours, theirs = [], []
            for _ in range(1 if quick else 3):  # in turn, since a machine's speed wanders
                theirs += _script("account_balance", url, [long_table.number(each) for each in places])[1:]
                ours += replay(url, places)[1:]
            _agree(_answers(ours), _answers(theirs))
        with long_table.serve(10 * short) as url:
            longer = replay(url, spread(10 * short, runs))[1:]
    row, peer, long_row = (_median_ms(each, "since_load") for each in (ours, theirs, longer))
    yield Figure(f"One keyed row of {short:,}, from the loaded page", row, peer, "ms", 0.5)
    yield Figure(f"The same with {10 * short:,} rows, against {short:,}", long_row, row, "ms", 12)
    yield Figure(
        f"The whole run at {short:,} rows, with page loads", _median_ms(ours), _median_ms(theirs), "ms", None
    )


def _watch_batch(home: Path, url: str, rows: int, workers: int, every: float) -> Iterator[tuple[int, int]]:
    """Run `corebank batch`, and yield its process id and the number of rows done, every so many seconds."""
    members, source, out = _members(rows), home / "members.csv", home / "results.jsonl"
    source.write_text("\n".join(["member_number", *members]))
    out.write_text("")
    command = [COREBANK, "batch", BALANCE, source, "--base-url", url, "--out", out, f"--workers={workers}"]
    log, done = home / "batch.log", 0
    with log.open("w") as said, out.open("rb") as lines, subprocess.Popen(command, stderr=said) as batch:
        while done < rows and batch.poll() is None:
            time.sleep(every)
            done += lines.read().count(b"\n")
            yield batch.pid, done
    if batch.returncode:
        raise SystemExit(log.read_text())
    found = [json.loads(line)["outputs"]["savings_balance"] for line in out.read_text().splitlines()]
    _agree(found, [BALANCES[member] for member in members])


def workers(quick: bool) -> Iterator[Figure]:
    def rows_a_minute(count: int) -> float:
        warming, timed = 2 * count, (3 if quick else 12) * count
        watched = _watch_batch(home, desk.url, warming + timed, count, 0.02)
        seen = [(time.perf_counter(), done) for _, done in watched if done >= warming]
        return 60 * (seen[-1][1] - seen[0][1]) / (seen[-1][0] - seen[0][0])

    with scratch_home() as home, memberdesk() as desk:
        desk.switch(delay={"ms": 300})
        four, one = rows_a_minute(4), rows_a_minute(1)
    yield Figure("4 workers against 1, at 300 ms a page", four, one, "rows/min", 3, at_least=True)


def memory(quick: bool) -> Iterator[Figure]:
    early, late = (20, 60) if quick else (200, 2000)
    with scratch_home() as home, memberdesk() as desk:
        samples = [(done, pss_mb(pid)) for pid, done in _watch_batch(home, desk.url, late, 1, 0.5)]

    def peak(first: int, last: int) -> float:
        return max(size for done, size in samples if first <= done <= last)

    # Sessions are recycled, so one sample would only tell where in that cycle it fell.
    after, before = peak(late - early, late), peak(0, early)
    yield Figure(f"Memory after {late:,} runs, against {early}", after, before, "MB", 1.25)
    yield Figure("Peak memory with one worker, against 400 MB", peak(0, late), 400, "MB", 1)


def memory_of_four(quick: bool) -> Iterator[Figure]:
    with scratch_home() as home, memberdesk() as desk:
        peak = max(pss_mb(pid) for pid, _ in _watch_batch(home, desk.url, 20 if quick else 200, 4, 0.5))
    yield Figure("Peak memory with four workers, against 650 MB", peak, 650, "MB", 1)
