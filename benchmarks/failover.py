"""Many callers, two workers and PostgreSQL. One worker is killed and the other is frozen and thawed.

Every second run is a transfer of an amount of its own, so MemberDesk's records say which were posted, and how
often. Run it with `python -m benchmarks.failover`.
"""

import argparse
import json
import signal
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from benchmarks.cluster import BALANCE, TRANSFER, Cluster, postgres, transfer_of, until
from mockapp.testing import serve

CONFIRM = "/transfer/confirm"
FAULTS = ("lost", "doubled", "false_effects", "wrong_balances")


def measure(runs=500, callers=20, silence_seconds=15):
    with (
        tempfile.TemporaryDirectory() as home,
        postgres() as database,
        serve() as desk,
        Cluster(home, database_url=database, worker_silence_seconds=silence_seconds) as cluster,
        ThreadPoolExecutor(callers) as pool,
    ):
        workers = [cluster.worker(), cluster.worker()]
        cluster.serve("--base-url", desk.url, "--no-worker")
        assert all(worker.name for worker in workers)
        clients = [cluster.client(f"agent-{n}") for n in range(callers)]
        operator = cluster.client("operator", "operator")
        accepted = {}
        abandon = threading.Event()

        def call_in_turn(caller):
            for n in range(caller, runs, callers):
                if not abandon.is_set():
                    _call(clients[caller], operator, n, accepted, abandon)

        calls = [pool.submit(call_in_turn, caller) for caller in range(callers)]
        try:
            _break_workers(cluster, desk, workers, lambda: len(accepted) / runs)
            for call in calls:
                call.result()
        finally:
            abandon.set()
        return _count(cluster, desk, accepted)


def _amount(n):
    return f"{Decimal(100 + n) / 100:.2f}"


def _call(client, operator, n, accepted, abandon):
    """Start run `n`, have it approved, and wait until it has ended. One that never ends is counted later."""
    name, inputs = (TRANSFER, transfer_of(_amount(n))) if n % 2 else (BALANCE, {"member_number": "12345"})
    path, key = f"/capabilities/{name}/invoke", {"Idempotency-Key": f"run-{n}"}
    answer = client.post(path, json={"inputs": inputs}, headers=key).raise_for_status().json()
    accepted[n] = run_id = answer["run_id"]
    for _ in range(300):
        if "state" not in answer or answer["state"] == "done" or abandon.is_set():
            break
        if answer["state"] == "waiting":
            for card in operator.get("/interventions", params={"run_id": run_id, "kind": "approval"}).json()[
                "interventions"
            ]:
                operator.post(f"/interventions/{card['id']}/approve").raise_for_status()
        answer = client.get(f"/runs/{run_id}", params={"wait": 1}).raise_for_status().json()
    if n % 2 and client.get(f"/runs/{run_id}").json()["result"]["effect"] != "none":
        # A caller who is unsure calls again with the same key, which must not post again.
        assert client.post(path, json={"inputs": inputs}, headers=key).json()["run_id"] == run_id


def _break_workers(cluster, desk, workers, progress):
    """The kill comes between a write and its receipt, the freeze while the other worker has a run."""

    def held_by(worker):
        return [run.run_id for run in cluster.store.runs(worker=worker.name, state="running")]

    def writing(worker):
        return {entry.run_id for entry in cluster.journal.unsettled()} & set(held_by(worker))

    def frozen_while(busy, worker):
        """Asks again once the worker cannot move, since it may have finished meanwhile."""
        if busy(worker):
            worker.signal_all(signal.SIGSTOP)
            if busy(worker):
                return worker
            worker.signal_all(signal.SIGCONT)
        return None

    until(lambda: progress() >= 0.25, 900)
    desk.switch(delay={"ms": 2000, "path": CONFIRM})
    victim = until(lambda: frozen_while(writing, workers[0]) or frozen_while(writing, workers[1]))
    victim.kill()
    desk.switch(delay=None)
    (survivor,) = (worker for worker in workers if worker is not victim)
    replacement = cluster.worker()
    until(lambda: progress() >= 0.6, 900)
    until(lambda: frozen_while(held_by, survivor))
    assert replacement.name
    until(lambda: not held_by(survivor))
    survivor.signal_all(signal.SIGCONT)


def _count(cluster, desk, accepted):
    posted = Counter(f"{Decimal(str(each['amount'])):.2f}" for each in desk.records()["transfers"])
    counts = Counter(dict.fromkeys(FAULTS, 0))
    endings, taken_by = Counter(), Counter()
    for n, run_id in accepted.items():
        run = cluster.store.run(run_id)
        events = cluster.store.events(run_id)
        counts["attempts_lost"] += sum(event.type == "attempt_lost" for event in events)
        taken_by.update(
            {e.data["worker"] for e in events if e.type == "state" and e.data["state"] == "running"}
        )
        if (result := run.result) is None:
            counts["lost"] += 1
            continue
        endings[result.error.code if result.error else result.status] += 1
        if n % 2:
            times = posted[_amount(n)]
            counts["doubled"] += times > 1
            counts["unknown"] += result.effect == "unknown"
            counts["false_effects"] += result.effect != "unknown" and (result.effect == "verified") != bool(
                times
            )
        elif result.status == "success":
            counts["wrong_balances"] += result.outputs["savings_balance"] != "4210.55"
    return {
        "accepted": len(accepted),
        "transfers_posted": posted.total(),
        **counts,
        "endings": dict(endings),
        "runs_by_worker": sorted(taken_by.values(), reverse=True),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--callers", type=int, default=20)
    figures = measure(**vars(parser.parse_args()))
    print(json.dumps(figures, indent=2))
    sys.exit(any(figures[fault] for fault in FAULTS))
