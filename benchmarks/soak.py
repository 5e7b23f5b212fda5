"""Steady reads and writes on PostgreSQL and three workers, through every everyday trouble, again and again.

Each transfer has an amount of its own, so MemberDesk's records say which were posted, and how often. Run it
with `python -m benchmarks.soak`, as root on Linux, since the database's disk is a tmpfs that gets filled.
"""

import argparse
import json
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import httpx2
import psutil

from benchmarks.cluster import BALANCE, ROOT, TRANSFER, Cluster, Postgres, transfer_of, until
from benchmarks.troubles import CannotMount, StoppableDesk, full, small_disk
from corebank_agent.capability.input_tables import rows_of
from corebank_agent.errors import CorebankError
from corebank_agent.service.outages import Outages
from corebank_agent.workflow.catalog import Workflows

SWEEP = "memberdesk.sweep"
CONFIRM = "/transfer/confirm"
ROUND_SECONDS = 180
"""Every trouble comes once in this time."""
ENDING_SECONDS = 300
MIX = ("read", "write", "read", "read", "write", "read", "read", "write", "read", "workflow")
MOST_GROWTH = {"serve_mb": 1.15, "worker_mb": 1.15, "largest_browser_mb": 1.5, "browser_processes": 2.5}
GIVEN_UP = ("internal_error", "recovery_exhausted", "store_unavailable", "worker_lost")
FAULTS = (
    "lost", "stuck", "doubled", "false_effects", "unreported", "unknown_without_card", "wrong_balances",
    "given_up", "server_errors", "nodes_died", "memory_grew", "troubles_missed",
)  # fmt: skip


class Soak:
    def __init__(self, cluster, database, disk, desk):
        self.cluster, self.database, self.disk, self.desk = cluster, database, disk, desk
        (cluster.home / "workflows").mkdir()
        shutil.copy(ROOT / f"workflows/{SWEEP}.yaml", cluster.home / "workflows")
        Workflows(cluster.settings).approve(SWEEP, "reviewer")
        self.workers = [cluster.worker() for _ in range(3)]
        self.server = cluster.serve("--base-url", desk.url, "--no-worker")
        assert all(worker.name for worker in self.workers)
        self.agent, self.operator = cluster.client("agent"), cluster.client("operator", "operator")
        schedule = {"name": "minutely", "capability": BALANCE, "cron": "* * * * *", "time_zone": "UTC"}
        schedule |= {"inputs": {"member_number": "12345"}}
        self.operator.post("/schedules", json=schedule).raise_for_status()
        self.accepted, self.memory, self._seen = [], [], {}
        self.counts, self.troubles = Counter(), Counter()
        self._amounts = iter(range(1, sys.maxsize))
        self._database_lock, self._over = threading.Lock(), threading.Event()

    def run(self, seconds, per_minute):
        self.started = time.monotonic()
        with ThreadPoolExecutor(100) as self._pool:
            helpers = [self._pool.submit(self._repeat, job) for job in (self._operate, self._supervise)]
            troubles = self._pool.submit(self._make_trouble, seconds)
            self._calls = []
            try:
                for n in range(int(seconds * per_minute / 60)):
                    self._at(n * 60 / per_minute)
                    self._calls.append(self._pool.submit(self._call, MIX[n % len(MIX)]))
                    self.memory.append(self._measure())
                troubles.result()
                for call in self._calls:
                    call.result()
                self.operator.post("/schedules/minutely/pause").raise_for_status()
                with suppress(TimeoutError):
                    until(lambda: time.sleep(1) or not self.cluster.store.unfinished(), ENDING_SECONDS)
            finally:
                self._over.set()
            for helper in helpers:
                helper.result()

    def _at(self, second):
        self._over.wait(self.started + second - time.monotonic())

    def _repeat(self, job):
        while not self._over.wait(1):
            job()

    def _call(self, kind):
        """As a careful caller does, it asks again with the same key until its call is accepted."""
        amount = f"{Decimal(next(self._amounts)) / 100:.2f}" if kind != "read" else None
        name, inputs = {
            "read": (BALANCE, {"member_number": "12345"}),
            "write": (TRANSFER, transfer_of(amount)),
            "workflow": (SWEEP, {"members": [{"number": "67890", "amount": amount}]}),
        }[kind]
        key = {"Idempotency-Key": amount} if amount else {}
        while not self._over.is_set():
            answer = self._ask(
                self.agent, "POST", f"/capabilities/{name}/invoke?wait=0", {"inputs": inputs}, key
            )
            if answer:
                return self.accepted.append(answer["run_id"])
            self.counts["calls_repeated"] += 1
            self._over.wait(2)
        return None

    def _ask(self, client, method, path, body=None, headers=None):
        try:
            answer = client.request(method, path, json=body, headers=headers)
        except httpx2.TransportError:
            return None
        self.counts["server_errors"] += answer.status_code == 500
        return answer.json() if answer.is_success else None

    def _operate(self):
        """It approves every write, and never goes into a held session. After a minute it stops that run."""
        for kind in ("approval", "stop"):
            found = self._ask(self.operator, "GET", f"/interventions?kind={kind}")
            for card in found["interventions"] if found else ():
                if kind == "approval":
                    self._ask(self.operator, "POST", f"/interventions/{card['id']}/approve")
                elif time.monotonic() - self._seen.setdefault(card["id"], time.monotonic()) > 60:
                    self._ask(self.operator, "POST", f"/runs/{card['run_id']}/cancel")

    def _supervise(self):
        """PostgreSQL exits if its log finds no room. A service manager then starts it again."""
        with self._database_lock:
            if not self.database.is_running() and self.database.start():
                self.counts["postgresql_started_by_supervisor"] += 1

    def _make_trouble(self, seconds):
        plan = {
            10: self._outage,
            45: self._restart,
            65: self._full_disk,
            105: self._unknown_screens,
            130: self._kill_in_a_write,
            160: self._kill,
        }
        for start in range(0, int(seconds), ROUND_SECONDS):
            for second, trouble in plan.items():
                if start + second < seconds and not self._over.is_set():
                    self._at(start + second)
                    print(f"{time.monotonic() - self.started:5.0f} s {trouble.__name__[1:]}", file=sys.stderr)
                    try:
                        trouble()
                        self.troubles[trouble.__name__[1:]] += 1
                    except TimeoutError:
                        self.counts["troubles_missed"] += 1

    def _outage(self):
        with self.desk.down():
            self._over.wait(12)
            until(Outages(self.cluster.store).all)

    def _unknown_screens(self):
        self.desk.switch(notice={"path": "/member", "times": 2})

    def _posted_without_receipt(self):
        """Wait for a transfer that MemberDesk has just posted, and is slow to confirm."""
        self.desk.switch(delay={"ms": 4000, "path": CONFIRM})
        before = len(self.desk.records()["transfers"])
        self._calls.append(self._pool.submit(self._call, "write"))
        try:
            until(lambda: time.sleep(0.2) or len(self.desk.records()["transfers"]) > before)
        finally:
            self.desk.switch(delay=None)

    def _kill_in_a_write(self):
        """The first worker is never killed, so that its memory shows the whole soak."""
        for _ in range(10):
            self._posted_without_receipt()
            writing = {each.run_id for each in self.cluster.journal.unsettled()}
            busy = {run.worker for run in self.cluster.store.runs(state="running") if run.run_id in writing}
            for place in (1, 2):
                if self.workers[place].name in busy:
                    return self._kill(place)
        raise TimeoutError

    def _kill(self, place=None):
        place = place or min(
            (1, 2), key=lambda at: psutil.Process(self.workers[at].process.pid).create_time()
        )
        self.counts["nodes_died"] += self.workers[place].process.poll() is not None
        self.workers[place].kill()
        self.workers[place] = self.cluster.worker()

    def _restart(self):
        assert all(worker.name for worker in self.workers)  # A node cannot start without its database.
        with self._database_lock:
            self.database.stop("immediate" if self.troubles["restart"] % 2 else "fast")
            self._over.wait(5)
            assert self.database.start()

    def _full_disk(self):
        self._posted_without_receipt()
        refused = self.counts["calls_repeated"]
        with full(self.disk):
            self._over.wait(20)
            # PostgreSQL may have room in its files. The first time, the disk stays full until it has none.
            until(lambda: self.counts["calls_repeated"] > refused or self.troubles["full_disk"])
        until(self._database_answers)

    def _database_answers(self):
        with suppress(CorebankError):
            return self.cluster.store.nodes()

    def _measure(self):
        """The resident memory of the two nodes that live throughout, and of that worker's browsers."""
        server, worker = (psutil.Process(each.process.pid) for each in (self.server, self.workers[0]))
        browsers = [*map(_megabytes, worker.children(recursive=True))]
        return {
            "serve_mb": _megabytes(server),
            "worker_mb": _megabytes(worker),
            "largest_browser_mb": max(browsers, default=0),
            "browser_processes": len(browsers),
        }


def _megabytes(process):
    with suppress(psutil.Error):
        return process.memory_info().rss / 2**20
    return 0


def _memory(samples):
    """The peak in the second fifth of the soak, and in its last. A worker may have one browser or two."""
    fifth = len(samples) // 5
    parts = samples[fifth : 2 * fifth], samples[-fifth:]
    return {name: [round(max(each[name] for each in part)) for part in parts] for name in MOST_GROWTH}


def judge(soak):
    store, counts = soak.cluster.store, Counter(dict.fromkeys(FAULTS, 0))
    counts.update(soak.counts)
    records = soak.desk.records()["transfers"]
    posted = Counter(each["amount"] for each in records)
    receipts = {each["amount"]: each["confirmation"] for each in records}
    runs = {run.run_id: run for run in store.runs(limit=1_000_000)}
    carded = {card.run_id for card in store.interventions(kind="unknown_effect", state="open", limit=100_000)}
    counts["lost"] = sum(run_id not in runs for run_id in soak.accepted)
    counts["doubled"] = sum(times > 1 for times in posted.values())
    endings, reported = Counter(), set()
    for run in runs.values():
        if (result := run.result) is None:
            counts["stuck"] += 1
            continue
        code = result.error.code if result.error else result.status
        endings[f"{run.kind}: {code}"] += 1
        counts["given_up"] += code in GIVEN_UP and result.effect == "none"
        counts.update(
            f"attempts_{e.type.removeprefix('attempt_')}"
            for e in store.events(run.run_id)
            if e.type in ("attempt_lost", "outage")
        )
        inputs = store.call(run.run_id)["inputs"]
        if amount := (rows_of(inputs["members"])[0] if run.kind == "workflow" else inputs).get("amount"):
            if result.effect == "unknown":
                counts["unknown_without_card"] += run.kind == "replay" and run.run_id not in carded
            else:
                counts["false_effects"] += (result.effect == "verified") != (amount in posted)
            if run.kind == "replay" and result.status == "success":
                counts["false_effects"] += result.outputs["confirmation_number"] != receipts.get(amount)
            reported |= {amount} if result.effect in ("verified", "unknown") else set()
        elif result.status == "success" and inputs["member_number"] == "12345":
            counts["wrong_balances"] += result.outputs["savings_balance"] != "4210.55"
    counts["unreported"] = len(posted.keys() - reported)
    counts["nodes_died"] += sum(each.process.poll() is not None for each in (soak.server, *soak.workers))
    memory = _memory(soak.memory)
    counts["memory_grew"] = sum(late > early * MOST_GROWTH[name] for name, (early, late) in memory.items())
    return {
        "accepted": len(soak.accepted),
        "runs": len(runs),
        "scheduled": sum("schedule minutely" in run.reason for run in runs.values()),
        "transfers_posted": len(records),
        "cards_for_unknown_effects": len(carded),
        **counts,
        "troubles": dict(soak.troubles),
        "endings": dict(endings),
        "memory_early_and_late": memory,
    }


def _processor_seconds():
    """Of this process and all under it. The browsers of a killed worker are left out."""
    total, here = 0.0, psutil.Process()
    for process in (here, *here.children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def measure(minutes=30, per_minute=12, keep=None):
    with (
        tempfile.TemporaryDirectory() as home,
        small_disk(300) as disk,
        Postgres(disk) as database,
        StoppableDesk() as desk,
        Cluster(keep or home, database_url=database.url) as cluster,
    ):
        soak = Soak(cluster, database, disk, desk)
        used = _processor_seconds()
        soak.run(minutes * 60, per_minute)
        cores = (_processor_seconds() - used) / (time.monotonic() - soak.started)
        return judge(soak) | {"cores_without_postgresql": round(cores, 2)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30, help="3 or more has every trouble")
    parser.add_argument("--per-minute", type=int, default=12, help="calls that arrive in a minute")
    parser.add_argument(
        "--keep", metavar="FOLDER", help="a new home to use, which keeps the logs and evidence"
    )
    options = parser.parse_args()
    if options.minutes < 1 or options.per_minute < 5:
        parser.error("give at least 1 minute, and 5 calls a minute")
    try:
        figures = measure(**vars(options))
    except CannotMount as why:
        sys.exit(str(why))
    print(json.dumps(figures, indent=2))
    sys.exit(any(figures[fault] for fault in FAULTS))
