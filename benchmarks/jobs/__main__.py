"""Run workflows on Request Tracker and Roundup, and judge each by the applications' databases."""

import argparse
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.discovery.agent_moves import play
from benchmarks.discovery.applications import Application, started
from benchmarks.discovery.product import Product

HERE = Path(__file__).parent
DISCOVERY = HERE.with_name("discovery")
TRACKER, ROUNDUP = "request-tracker", "roundup-new"
TASKS = {
    "rt.queue": (TRACKER, DISCOVERY),
    "rt.resolve": (TRACKER, DISCOVERY),
    "roundup.find_case": (ROUNDUP, HERE),
    "roundup.open_case": (ROUNDUP, DISCOVERY),
    "roundup.resolve_case": (ROUNDUP, DISCOVERY),
}
WIRES = """select t.id as id, Status as status, count(x.id) as comments from Tickets t
    left join Transactions x on x.ObjectId = t.id and x.Type = 'Comment' where t.id between 63 and 66
    group by t.id order by t.id"""
CASES = "select i.id as id, _title as title, s._name as status from _issue i join _status s on s.id = _status"

Check = tuple[str, object, object]
"""What is checked, what was found, and what is right."""


@dataclass(frozen=True)
class Jobs:
    product: Product
    apps: dict[str, Application]

    def set_up(self) -> None:
        home, roundup = self.product.home, self.apps[ROUNDUP]
        shutil.copytree(HERE / "workflows", home / "workflows", dirs_exist_ok=True)
        secrets = {"username": "ROUNDUP_USERNAME", "password": "ROUNDUP_PASSWORD"}
        os.environ.update(zip(secrets.values(), roundup.secrets.values(), strict=True))
        (home / "deployments").mkdir(exist_ok=True)
        deployment = {"base_url": roundup.url, "secrets": secrets}
        (home / "deployments/roundup.yaml").write_text(json.dumps(deployment))
        for task, (app, folder) in TASKS.items():
            if any(home.glob(f"capabilities/{task}@*.yaml")):
                continue
            # The recorded moves sign on, which a discovery does by itself once its home has a capability.
            alone, path = Jobs(Product(home / task), self.apps), folder / "tasks" / f"{task}.yaml"
            first = alone.call(app, "discover", str(path), "--planner", "agent", "--yes")
            if error := play(task, first, home / task, folder / "moves").get("error"):
                raise SystemExit(f"{task} was not sealed: {error['message']}")
            shutil.copytree(home / task / "capabilities", home / "capabilities", dirs_exist_ok=True)

    def call(self, app: str, *words: str) -> dict[str, Any]:
        place = self.apps[app]
        return json.loads(self.product.call(place, *words, "--base-url", place.url, "--json").stdout)

    def truth(self, app: str, sql: str) -> list[tuple[str, ...]]:
        return [tuple(row.values()) for row in self.apps[app].query(sql)]

    def resolve_wires(self) -> Iterator[Check]:
        run = (TRACKER, "run", "wires.resolve_open", "--input", "comment=Settled")
        key = uuid.uuid4().hex
        before, listed = self.truth(TRACKER, WIRES), self.call(*run, "--dry-run")
        yield "the dry run lists four writes", listed["would_send"]["count"], 4
        yield "and changes nothing", self.truth(TRACKER, WIRES), before
        # Ticket 65 depends on an open one, so it takes the comment and stays open.
        right = [(each, "open" if each == "65" else "resolved", "1") for each in ("63", "64", "65", "66")]
        for name, approval in (("first", ("--approve", listed["run_id"])), ("second", ("--yes",))):
            result = self.call(*run, "--idempotency-key", key, *approval)
            yield f"after the {name} run, each wire has one comment", self.truth(TRACKER, WIRES), right
            unverified = [row["key"] for row in result["rows"] if row["effect"] != "verified"]
            yield "and only 65 is reported", (result["status"], unverified), ("needs_human", ["65"])

    def update_or_create(self) -> Iterator[Check]:
        def run(reference: str) -> dict[str, Any]:
            inputs = ("--input", f"reference={reference}", "--input", "note=Done")
            return self.call(ROUNDUP, "run", "cases.update_or_create", *inputs, "--yes")["outputs"]

        cases = self.truth(ROUNDUP, CASES)
        cases[2] = (*cases[2][:2], "resolved")
        yield "a known case is updated", run("D7003"), {"updated": "3", "created": None}
        yield "and no other", self.truth(ROUNDUP, CASES), cases
        cases.append((str(len(cases) + 1), "N8001", "unread"))
        yield "an unknown case is created", run("N8001"), {"updated": None, "created": cases[-1][0]}
        yield "once", self.truth(ROUNDUP, CASES), cases

    def copy_payables(self) -> Iterator[Check]:
        before = self.truth(ROUNDUP, CASES)
        rows = self.call(TRACKER, "run", "payables.copy", "--yes")["outputs"]["cases"]["rows"]
        sql = "select id, 'RT-' || id || ': ' || Subject from Tickets where id between 67 and 69"
        subjects = dict(self.truth(TRACKER, sql))
        yield "each payable ticket is read", [str(row["ticket"]) for row in rows], list(subjects)
        new = [(row["case_id"], subjects[str(row["ticket"])], "unread") for row in rows]
        yield "and is a case in Roundup, under the number reported", self.truth(ROUNDUP, CASES), before + new


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobs", description=__doc__)
    parser.add_argument(
        "--running",
        action="append",
        default=[],
        metavar="APP=URL,DIR",
        help=f"use a running {TRACKER} or {ROUNDUP}, freshly installed in DIR",
    )
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="the home; what it has is not discovered again"
    )
    given = parser.parse_args()
    running, wrong = dict(each.split("=", 1) for each in given.running), 0
    with ExitStack() as stack:

        def app(name: str) -> Application:
            if name not in running:
                return stack.enter_context(started(name, Path(tempfile.gettempdir(), "corebank-apps", name)))
            url, _, folder = running[name].partition(",")
            return Application(name, url, Path(folder))

        home = given.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        jobs = Jobs(Product(home), {name: app(name) for name in (TRACKER, ROUNDUP)})
        jobs.set_up()
        for job in (jobs.resolve_wires, jobs.update_or_create, jobs.copy_payables):
            for name, found, right in job():
                wrong += found != right
                print(f"right  {name}" if found == right else f"WRONG  {name}: {found}", flush=True)
    return int(wrong > 0)


if __name__ == "__main__":
    raise SystemExit(main())
