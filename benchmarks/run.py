"""Measure the product against its peers, and print a Markdown table. Exits 1 if a target is missed."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from benchmarks import http_overhead, measures
from benchmarks.rig import Figure


def http(quick: bool) -> Iterator[Figure]:
    found = http_overhead.measure(5 if quick else 60)
    direct, limit = found["in_process_ms"], found["limit_ms"]
    measure = f"A warm call over HTTP, against in process (may add {limit} ms)"
    yield Figure(measure, found["over_http_ms"], direct, "ms", round(1 + limit / direct, 2))


MEASURES = {
    measure.__name__: measure
    for measure in (
        measures.lookups,
        measures.warm,
        measures.cold,
        measures.table,
        measures.workers,
        measures.memory,
        measures.memory_of_four,
        http,
    )
}


def table_row(name: str, figure: Figure) -> str:
    def shown(value: float) -> str:
        return f"{value:,.{0 if value >= 100 else 2}f} {figure.unit}"

    target = f"at {'least' if figure.at_least else 'most'} {figure.target:g}" if figure.target else "none"
    reached = ("yes" if figure.reached else "no") if figure.target else ""
    cells = [
        f"`{name}`",
        figure.measure,
        shown(figure.ours),
        shown(figure.peer),
        f"{figure.ratio:.2f}",
        target,
    ]
    return f"| {' | '.join(cells)} | {reached} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(MEASURES)}; default all")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check the benchmark itself")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in MEASURES]:
        parser.error(f"there is no measure called {unknown[0]}; choose from {', '.join(MEASURES)}")
    print("| Name | Measure | Product | Peer | Ratio | Target | Reached |\n|---|---|--:|--:|--:|---|---|")
    reached = True
    for name in args.names or MEASURES:
        for figure in MEASURES[name](args.quick):
            print(table_row(name, figure), flush=True)
            reached &= figure.reached
    return int(not reached)


if __name__ == "__main__":
    raise SystemExit(main())
