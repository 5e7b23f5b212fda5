"""Adds incomes in HomeBank, killing the program or corebank in each run, and judges by the saved file.

    python -m benchmarks.desktop.kills [--writes 50] [--home FOLDER]

Each kill comes a random time after a random one of the run's last actions has started. The call is then made
again with the same key.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import psutil

from benchmarks.desktop.rig import prepare

TASK = "homebank.add_income"
MOMENTS = (
    "enter_memo",
    "click_add_2",
    "click_add_2",
    "press_close",
    "click_save",
    "click_save",
    "click_save",
)


def call(home: Path, number: int) -> psutil.Popen:
    inputs = {"account": "Saving account", "amount": f"{number + 100}.25", "memo": f"Kill {number}"}
    command = [
        "replay",
        TASK,
        "--deployment",
        "homebank",
        "--idempotency-key",
        str(number),
        "--yes",
        "--json",
    ]
    command += [part for name, value in inputs.items() for part in ("--input", f"{name}={value}")]
    program = [sys.executable, "-c", "from corebank_agent.cli import main; main()"]
    return psutil.Popen([*program, *command], cwd=home, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def has_started(step: str, traces: set[Path]) -> bool:
    lines = (line for path in traces for line in path.read_text().splitlines())
    return any('"kind":"started"' in line and f'"step":"{step}"' in line for line in lines)


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def trial(home: Path, number: int) -> dict:
    chance, old = random.Random(number), set(home.glob("evidence/replay/*/trace.jsonl"))
    step, victim, run = chance.choice(MOMENTS), ("program", "corebank")[number % 2], call(home, number)
    while run.poll() is None and not has_started(step, set(home.glob("evidence/replay/*/trace.jsonl")) - old):
        time.sleep(0.02)
    time.sleep(chance.choice((0, 0.01, 0.05, 0.2)) * chance.random())
    started, killed = [], False
    with suppress(psutil.NoSuchProcess):
        started = run.children(recursive=True)
        for each in [run] if victim == "corebank" else [p for p in started if p.name() == "homebank"]:
            each.kill()
            killed = True
    said = [run.communicate()[0], call(home, number).communicate()[0]]
    effects = [json.loads(each)["effect"] if each else "killed" for each in said]
    rows = [
        each
        for each in ElementTree.parse(home / "book.xhb").iter("ope")
        if each.get("wording") == f"Kill {number}"
    ]
    right = all((float(each.get("amount")), each.get("account")) == (number + 100.25, "2") for each in rows)
    false = ("verified" in effects and not (len(rows) == 1 and right)) or (
        effects[1] == "none" and bool(rows)
    )
    found = {"victim": victim, "step": step, "killed": killed, "effects": effects, "saved": len(rows)}
    return found | {"doubled": len(rows) > 1, "false": false, "left": sum(map(is_alive, started))}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writes", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the number, and so the seed, of the first")
    parser.add_argument("--home", type=Path, default=Path(tempfile.mkdtemp()))
    given = parser.parse_args()
    prepare(given.home, TASK)
    trials = []
    for number in range(given.first, given.first + given.writes):
        trials.append(trial(given.home, number))
        print(number, json.dumps(trials[-1]), flush=True)
    print(Counter(f"{each['effects'][1]}, {each['saved']} saved" for each in trials))
    totals = {name: sum(each[name] for each in trials) for name in ("killed", "doubled", "false", "left")}
    print(totals)
    return int(any(totals[name] for name in ("doubled", "false", "left")))


if __name__ == "__main__":
    sys.exit(main())
