"""Break transfers on MemberDesk at random moments, call each again with its key, and check the books."""

from __future__ import annotations

import argparse
import math
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from benchmarks.fault_caller import Caller
from benchmarks.fault_proxy import Phase, proxy
from benchmarks.rig import scratch_home
from mockapp.testing import MemberDesk, serve

FORM, REVIEW, WRITE = "/transfer", "/transfer/review", "/transfer/confirm"
KILLS, BREAKS = ("kill process", "kill browser"), ("drop", "502")
# The intent is recorded and the click is made between the review page's arrival and the write.
MOMENTS: dict[tuple[str, Phase], int] = {
    (FORM, "before"): 1,
    (FORM, "after"): 1,
    (REVIEW, "before"): 1,
    (REVIEW, "after"): 5,
    (WRITE, "before"): 4,
    (WRITE, "after"): 6,
}
WARM_UPS = (-1, 0)
BLOCK = 100
TWINS = 0.1  # of the trials repeat the transfer before them, under a key of their own

Record = dict[str, Any]


@dataclass
class Trial:
    """A kill comes `lag` of the way from its moment to the next one.

    The amount is unique to the trial and its `twin`, the equal transfer that follows it. `since` is the
    length of the books when it began, and `third` is what its key gives once the twin has run.
    """

    inputs: dict[str, str]
    fault: str | None = None
    moment: tuple[str, Phase] = (WRITE, "after")
    lag: float = 0.0
    struck: bool = False
    first: Record | None = None
    posted_by_first: bool = False
    second: Record | None = None
    since: int = 0
    twin: Trial | None = field(default=None, repr=False)
    third: Record | None = None


def transfer(number: int, *, affordable: bool = True) -> dict[str, str]:
    source, target = ("Savings", "Checking")[:: 1 if number % 2 else -1]
    amount = f"{(1 if affordable else 900_000) + number / 100:.2f}"
    return {"member_number": "67890", "from_account": source, "to_account": target, "amount": amount}


def plan(count: int, seed: int) -> Iterator[Trial]:
    chance = random.Random(seed)
    inputs, repeats = {}, True
    for number in range(1, count + 1):
        (moment,) = chance.choices(list(MOMENTS), list(MOMENTS.values()))
        repeats = not repeats and chance.random() < TWINS
        inputs = inputs if repeats else transfer(number, affordable=chance.random() > 0.1)
        yield Trial(inputs, (*KILLS, *BREAKS)[number % 4], moment, chance.random())


@dataclass
class Saboteur:
    caller: Caller
    trial: Trial | None = None
    seen: dict[tuple[str, Phase], float] = field(default_factory=dict)
    spans: dict[tuple[str, Phase], float] = field(default_factory=dict)
    killer: threading.Thread | None = None

    def hook(self, path: str, phase: Phase) -> Any:
        self.seen[path, phase] = time.perf_counter()
        trial = self.trial
        if trial is None or trial.struck or trial.moment != (path, phase):
            return None
        trial.struck = True
        if trial.fault in BREAKS:
            return trial.fault
        kill = self.caller.kill_process if trial.fault == "kill process" else self.caller.kill_browser
        lag = trial.lag * self.spans.get(trial.moment, 0)
        self.killer = threading.Timer(lag, kill, [self.caller.family()])
        self.killer.start()
        if phase == "before":  # The request is on its way, and arrives after its sender has died.
            self.killer.join()
        return None

    def learn_pace(self) -> None:
        """From a run with no fault: how long the product works after each page arrives."""
        nexts = {FORM: self.seen[REVIEW, "before"], REVIEW: self.seen[WRITE, "before"]}
        for path in (FORM, REVIEW, WRITE):
            self.spans[path, "after"] = nexts.get(path, time.perf_counter()) - self.seen[path, "after"]

    def stand_down(self) -> None:
        self.trial = None
        if self.killer:
            self.killer.join()


def postings(trial: Trial, books: list[Record]) -> list[Record]:
    own = books[trial.since : trial.twin.since if trial.twin else None]
    return [posted for posted in own if trial.inputs.items() <= posted.items()]


def campaign(trials: Iterable[Trial], report: Callable[[Trial], None] = lambda _: None) -> list[Record]:
    """Run the trials, filling in their results. Returns the transfers that MemberDesk posted meanwhile."""
    caller = Caller()
    saboteur = Saboteur(caller)

    def call(trial: Trial, key: int) -> Record | None:
        request = {"capability": "memberdesk.transfer", "inputs": trial.inputs, "base_url": url}
        return caller.call(request | {"idempotency_key": f"transfer-{key}"})

    with scratch_home(), serve() as desk:
        with proxy(desk.url, saboteur.hook) as url, closing(caller):
            for number in WARM_UPS:
                result = call(Trial(transfer(number)), number)
                if not result or result["effect"] != "verified":
                    raise RuntimeError(f"A transfer with no fault did not go through: {result}")
            saboteur.learn_pace()
            last: Trial | None = None
            for key, trial in enumerate(trials, 1):
                if last and last.inputs == trial.inputs:
                    last.twin, trial.since = trial, len(_books(desk))
                saboteur.trial = trial
                trial.first = call(trial, key)
                if not trial.struck and trial.first and trial.first["effect"] == "none":
                    trial.first = call(
                        trial, key
                    )  # It met the browser that the last trial killed as it ended.
                saboteur.stand_down()
                trial.posted_by_first = bool(postings(trial, _books(desk)))
                trial.second = call(trial, key)
                if last and last.twin:
                    last.third = call(last, key - 1)
                report(last := trial)
        return _books(desk)


def _books(desk: MemberDesk) -> list[Record]:
    return desk.records()["transfers"][len(WARM_UPS) :]


def judge(trials: list[Trial], books: list[Record]) -> list[str]:
    """Whatever the application's own records contradict."""
    faults = []
    for trial in trials:
        posted, first, second = postings(trial, books), trial.first, trial.second
        checks = {
            "duplicate": len(posted) > 1,
            "false effect, first call": first and _is_false(first, posted if trial.posted_by_first else []),
            "false effect, second call": second and _is_false(second, posted),
            "false effect, after its twin": trial.third and _is_false(trial.third, posted),
            "no result after its twin": trial.twin and trial.third is None,
            "the key gave another result": first and second and _is_settled(first) and first != second,
            "the key gave another result after its twin": trial.third
            and second
            and _is_settled(second)
            and second != trial.third,
            "no result from the second call": second is None,
            "the fault never struck": not trial.struck,
        }
        faults += [f"{name}: {trial}" for name, failed in checks.items() if failed]
    asked = [posted for trial in trials for posted in postings(trial, books)]
    return faults + [f"never asked for: {posted}" for posted in books if posted not in asked]


def _is_settled(result: Record) -> bool:
    return result["effect"] in ("verified", "refused")


def _is_false(result: Record, posted: list[Record]) -> bool:
    if result["effect"] == "verified":
        return not posted or posted[0]["confirmation"] not in (result["outputs"] or {}).values()
    return result["status"] == "success" or (result["effect"] != "unknown" and bool(posted))


def _ending(trial: Trial, books: list[Record]) -> str:
    effect = trial.second["effect"] if trial.second else "none"
    return f"unknown, {'' if postings(trial, books) else 'not '}posted" if effect == "unknown" else effect


def summary(endings: Counter[tuple[str, str]]) -> str:
    columns = ("verified", "refused", "unknown, posted", "unknown, not posted", "none")
    lines = [f"| Fault | Transfers | {' | '.join(columns)} |", "|---|" + "--:|" * (len(columns) + 1)]
    for fault in (*KILLS, *BREAKS, "all"):
        counts = [
            sum(endings[each, end] for each in (*KILLS, *BREAKS) if fault in (each, "all")) for end in columns
        ]
        lines.append(f"| {fault} | {sum(counts)} | {' | '.join(map(str, counts))} |")
    return "\n".join(lines)


def block(planned: list[Trial], deadline: float) -> tuple[Counter[tuple[str, str]], int, list[str]]:
    """On books and a home of its own. Gives the endings, the number of twins, and the judge's findings."""
    trials: list[Trial] = []

    def report(trial: Trial) -> None:
        trials.append(trial)
        first, second = (result["effect"] if result else "died" for result in (trial.first, trial.second))
        path, phase = trial.moment
        line = f"{trial.inputs['amount']}: {trial.fault} {phase} {path}: {first}, then {second}"
        print(time.strftime("%X"), line, file=sys.stderr, flush=True)

    in_time = takewhile(lambda _: time.time() < deadline, planned)
    books = campaign(in_time, report) if time.time() < deadline else []
    endings = Counter((trial.fault, _ending(trial, books)) for trial in trials)
    return endings, sum(bool(trial.twin) for trial in trials), judge(trials, books)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--transfers", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no transfer after this long")
    parser.add_argument("--workers", type=int, default=1, help=f"blocks of {BLOCK} that run side by side")
    args = parser.parse_args()
    planned, deadline = list(plan(args.transfers, args.seed)), time.time() + 60 * args.minutes
    endings, twins, faults = Counter(), 0, []
    with ProcessPoolExecutor(args.workers) as pool:
        blocks = [
            pool.submit(block, planned[at : at + BLOCK], deadline) for at in range(0, len(planned), BLOCK)
        ]
        for done in as_completed(blocks):
            ended, repeated, found = done.result()
            endings, twins, faults = endings + ended, twins + repeated, faults + found
            if ended:
                print(
                    summary(endings), *found, f"Contradicted so far: {len(faults)}", sep="\n", file=sys.stderr
                )
    print(summary(endings), "", f"Transfers equal to the one before: {twins}", *faults, sep="\n")
    print(f"Contradicted by the books: {len(faults)}")
    return int(bool(faults))


if __name__ == "__main__":
    raise SystemExit(main())
