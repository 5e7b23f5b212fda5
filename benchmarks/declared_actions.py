"""Discover MemberDesk's single-page task, then replay it on other requests under random delays."""

import argparse
from collections import Counter

from benchmarks.rig import CAPABILITIES, COREBANK, memberdesk, output_of, scratch_home
from corebank_agent import Corebank

TASK = "memberdesk.approve_request"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.declared_actions", description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    endings = Counter()
    with scratch_home(), memberdesk() as desk, Corebank(base_url=desk.url) as bank:
        task = str(CAPABILITIES / "tasks" / f"{TASK}.yaml")
        output_of(COREBANK, "discover", task, "--base-url", desk.url, "--planner", "local", "--yes")
        branches = desk.records()["requests"]
        for number in map(str, range(7002, 7002 + runs)):
            before = len(desk.records()["approvals"])
            result = bank.invoke(
                TASK,
                {"branch": branches[number]["branch"], "request_number": number},
                approved_by="benchmark",
            )
            made = [each["request_number"] for each in desk.records()["approvals"][before:]]
            right = (result.outputs, result.effect, made) == ({"status": "Approved"}, "verified", [number])
            endings["right" if right else result.error.code if result.error else "wrong"] += 1
    print(dict(endings))
    return int(endings["right"] != runs)


if __name__ == "__main__":
    raise SystemExit(main())
