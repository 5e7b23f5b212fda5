"""Discover each task in an empty home, replay it on new inputs, and compare with the true data."""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from benchmarks.discovery.applications import NAMES, Application, started
from benchmarks.discovery.cases import Case, load_cases
from benchmarks.discovery.product import Product

COLUMNS = ("discovered", "right", "stopped", "wrong", "moves", "tokens", "seconds")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.discovery", description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="ids or patterns, such as 'roundup.*'")
    parser.add_argument("--planner", default="local")
    parser.add_argument("--only", choices=["reads", "writes"])
    parser.add_argument(
        "--running",
        action="append",
        default=[],
        metavar="APP=URL,DIR",
        help=f"use a running application, installed in DIR. APP is one of {', '.join(NAMES)}",
    )
    parser.add_argument(
        "--apps",
        type=Path,
        default=Path(tempfile.gettempdir(), "corebank-apps"),
        metavar="DIR",
        help="where the other applications are installed",
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each task's home here")
    return parser.parse_args()


def measure(case: Case, planner: str, product: Product, app: Callable[[str], Application]) -> Counter[str]:
    attempt = product.discover(case, app(case.app), planner)
    found = attempt.result["status"] == "success"
    counts = Counter(
        discovered=int(found), moves=attempt.moves, tokens=attempt.tokens, seconds=round(attempt.seconds)
    )
    faults = [] if found else [attempt.result["error"]["message"]]
    for name in (case.app, *case.also_on) if found else ():
        for inputs in case.inputs:
            before = case.rows(app(name), inputs)
            result = product.replay(case, app(name), inputs)
            verdict = case.verdict(result, before, case.rows(app(name), inputs))
            counts[verdict] += 1
            if verdict != "right":
                said = result.get("error") or result.get("outcome") or result["outputs"]
                faults.append(f"{verdict} on {name} with {inputs}: {said}")
    print(line(case.id, counts), *(f"    {fault}" for fault in faults), sep="\n", flush=True)
    return counts


def line(name: str, counts: Counter[str]) -> str:
    return f"{name:34}" + "".join(f"{counts[column]:>{len(column) + 2}}" for column in COLUMNS)


def chosen(patterns: list[str], only: str | None) -> list[Case]:
    cases = load_cases()
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in cases):
            raise SystemExit(f"No task matches {pattern}. The tasks are: {', '.join(cases)}.")
    named = [case for case in cases.values() if any(fnmatch(case.id, each) for each in patterns or ["*"])]
    kept = [case for case in named if only is None or case.task.writes == (only == "writes")]
    return sorted(kept, key=lambda case: case.task.writes)


def main() -> int:
    given = arguments()
    cases, running = chosen(given.tasks, given.only), dict(each.split("=", 1) for each in given.running)
    with ExitStack() as stack:
        homes = given.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))

        @cache
        def app(name: str) -> Application:
            if name not in running:
                return stack.enter_context(started(name, given.apps / name))
            url, _, folder = running[name].partition(",")
            return Application(name, url, Path(folder))

        print(f"{'planner ' + given.planner:34}" + "".join(f"  {column}" for column in COLUMNS), flush=True)
        total = sum(
            (measure(case, given.planner, Product(homes / case.id), app) for case in cases), Counter()
        )
    print(line(f"all {len(cases)}", total))
    return int(total["wrong"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
