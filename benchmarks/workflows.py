"""A workflow of many writes: under kills, its memory, and its time against `batch`."""

import argparse
import json
from pathlib import Path

from benchmarks import workflow_kills, workflow_memory, workflow_time
from benchmarks.workflow_rig import SURFACES


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.workflows", description=__doc__)
    parts = parser.add_subparsers(required=True)

    def part(name, measure, summary):
        added = parts.add_parser(name, help=summary)
        added.add_argument("--writes", type=int, default=500)
        added.add_argument("--surface", choices=SURFACES, default="chromium", help="memory needs no browser")
        added.set_defaults(measure=measure)
        return added

    kills = part("kills", workflow_kills.measure, "no row lost, doubled or falsely reported")
    kills.add_argument("store", choices=workflow_kills.STORES)
    kills.add_argument("--kills", type=int, default=50)
    kills.add_argument("--seed", type=int, default=1)
    kills.add_argument("--home", type=Path, help="a new folder, in which to keep the evidence and logs")
    part("memory", workflow_memory.measure, "the peak at ten times the writes")
    timed = part("time", workflow_time.measure, "the whole process, against batch")
    timed.add_argument("--rounds", type=int, default=3)

    options = vars(parser.parse_args())
    figures = options.pop("measure")(**options)
    print(json.dumps(figures, indent=2))
    if "ratio" in figures:
        return int(figures["ratio"] > figures["target"])
    return int(any(figures[fault] for fault in workflow_kills.FAULTS))


if __name__ == "__main__":
    raise SystemExit(main())
