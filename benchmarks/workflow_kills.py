"""Kill a workflow of transfers again and again, and judge what it reports by MemberDesk's own records."""

import json
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from contextlib import ExitStack
from dataclasses import dataclass

from benchmarks.cluster import COREBANK, Cluster, Process, postgres, until
from benchmarks.fault_proxy import proxy
from benchmarks.faults import FORM, REVIEW, WRITE
from benchmarks.rig import memberdesk
from benchmarks.workflow_rig import SURFACES, WORKFLOW, install, lines, run_arguments
from corebank_agent.service.workflow_records import WorkflowRecords

HISTORY = "/history"
# The intent and the click follow the review page. The journal's result, the store's, and the start of the
# next row follow the write.
MOMENTS = {(FORM, "after"): 1, (REVIEW, "after"): 6, (WRITE, "before"): 3, (WRITE, "after"): 6}
AGAIN = 0.1  # of the kills come in the first read-back after the kill before
FAULTS = ("kills_missed", "lost", "doubled", "false_reports")
LANES = WORKERS = 3
PATIENCE = {"step_timeout": 120, "hold_seconds": 0}
HOURS = 3 * 3600


@dataclass(frozen=True)
class Kill:
    """It is due once `row` reviews have been shown, and comes `lag` of the way to the next request."""

    row: int
    moment: tuple[str, str]
    lag: float


def plan(writes, kills, seed):
    """One kill in each equal stretch of the rows. The last rows are left, so that every moment comes."""
    chance, stretch, row = random.Random(seed), (writes - 2 * LANES) / kills, 0
    for number in range(kills):
        if number and chance.random() < AGAIN:
            yield Kill(row, (HISTORY, "after"), chance.random())
        else:
            row = 1 + int((number + chance.random()) * stretch)
            yield Kill(row, chance.choices(list(MOMENTS), list(MOMENTS.values()))[0], chance.random())


class Saboteur:
    """The proxy's hook. `strike` kills something and says what, or gives None if there is nothing to kill."""

    def __init__(self, kills, strike):
        self.pending, self.struck = deque(kills), Counter()
        self._strike = strike
        self._reviews, self._spans, self._last = 0, {}, None
        self._lock, self._striking = threading.Lock(), threading.Lock()

    def hook(self, path, phase):
        moment, now = (path, phase), time.monotonic()
        with self._lock:
            self._reviews += moment == (REVIEW, "after")
            if phase == "before" and self._last:
                self._spans[self._last[0]] = now - self._last[1]
            self._last = (moment, now) if phase == "after" else None
            kill = self.pending[0] if self.pending else None
            due = kill and kill.moment == moment and kill.row <= self._reviews
            if not (due and self._striking.acquire(blocking=False)):
                return
        killer = threading.Timer(kill.lag * self._spans.get(moment, 0), self._kill, [kill])
        killer.start()
        if phase == "before":  # The request arrives after its sender has died.
            killer.join()

    def _kill(self, kill):
        try:
            if victim := self._strike():
                with self._lock:
                    self.pending.popleft()
                    self._last = None
                self.struck[victim] += 1
                about = f"kill {self.struck.total()}: {victim}, row {self._reviews}, {' '.join(kill.moment)}"
                print(time.strftime("%X"), about, file=sys.stderr, flush=True)
        finally:
            self._striking.release()


def _end(process):
    """It is frozen first, since finding its browser's processes takes a while."""
    process.process.send_signal(signal.SIGSTOP)
    process.kill()


class AtTheShell:
    """`corebank run` on SQLite. After each kill, the same command is given again."""

    def __init__(self, stack, home, kills, program):
        self.cluster = stack.enter_context(Cluster(home, program, **PATIENCE))
        install(self.cluster, max_stops=kills)
        self._process = None

    def start(self, url, writes):
        self._arguments = run_arguments(self.cluster.home, url, writes)

    def strike(self):
        if (process := self._process) and process.process.poll() is None:
            _end(process)
            return "the command"
        return None

    def carry_on(self, after_kill):
        cluster = self.cluster
        while True:
            log = cluster.home / "run.log"
            self._process = Process(self._arguments, cluster.environment, log, "", cluster.program)
            cluster.callback(self._process.kill)
            if self._process.process.wait() != -signal.SIGKILL:
                said = log.read_text()
                return json.JSONDecoder().raw_decode(said, said.index("{"))[0]
            after_kill()

    def settle(self, run_id, effect):
        command = [COREBANK, "reconcile", run_id, "--effect", effect, "--reason", "By the books"]
        subprocess.run(command, env=self.cluster.environment, check=True, stdout=subprocess.DEVNULL)


class OnPostgres:
    """Three workers, each replaced as it dies. The kills take the run's worker and a call's in turn."""

    def __init__(self, stack, home, kills, program):
        settings = {"database_url": stack.enter_context(postgres()), "worker_silence_seconds": 10}
        self.cluster = stack.enter_context(Cluster(home, program, **PATIENCE, **settings))
        install(self.cluster, at_once=LANES, max_stops=kills * LANES)
        self._run_id, self._kills = None, 0

    def start(self, url, writes):
        cluster = self.cluster
        self._workers = [cluster.worker() for _ in range(WORKERS)]
        cluster.serve("--base-url", url, "--no-worker")
        assert all(worker.name for worker in self._workers)
        self._agent, self._operator = cluster.client("agent"), cluster.client("operator", "operator")
        self._body = {"inputs": {"lines": lines(writes)}}

    def strike(self):
        store, parent = self.cluster.store, self.cluster.store.run(self._run_id).worker
        writing = {entry.run_id for entry in self.cluster.journal.unsettled()}
        calls = store.runs(parent=self._run_id, state="running")
        calls.sort(key=lambda call: (call.run_id not in writing, call.worker == parent))
        names = [call.worker for call in calls]
        for name in filter(None, names if self._kills % 2 else [parent, *names]):
            for place, worker in enumerate(self._workers):
                if f"-{worker.process.pid}-" in name:
                    _end(worker)
                    self._workers[place] = self.cluster.worker()
                    self._kills += 1
                    held = ["the run"] * (name == parent) + ["a call"] * (name in names)
                    return f"a worker with {' and '.join(held)}"
        return None

    def carry_on(self, after_kill):
        if self._run_id is None:
            path, key = f"/capabilities/{WORKFLOW}/invoke", {"Idempotency-Key": "k"}
            self._run_id = self._agent.post(path, json=self._body, headers=key).json()["run_id"]
            self._decide(self._run_id, "approval", "approve")
        else:
            self._operator.post(f"/runs/{self._run_id}/retry").raise_for_status()
        judged, deadline = self._kills, time.monotonic() + HOURS
        while not (result := self.cluster.store.run(self._run_id).result):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self._run_id} has not ended.")
            if judged < self._kills:
                judged = self._kills
                after_kill()
            time.sleep(1)
        return result.model_dump(mode="json")

    def settle(self, run_id, effect):
        self._decide(run_id, "unknown_effect", "settle", effect=effect, reason="By the books")

    def _decide(self, run_id, kind, verb, **body):
        (card,) = until(lambda: self.cluster.store.interventions(run_id=run_id, kind=kind, state="open"), 600)
        self._operator.post(f"/interventions/{card.id}/{verb}", json=body).raise_for_status()


STORES = {"sqlite": AtTheShell, "postgresql": OnPostgres}


def false_rows(rows, books):
    """The rows that the books contradict. `unknown` is never false, unless it is called a success."""
    made = {each["amount"]: each["confirmation"] for each in books}

    def is_false(row):
        if row["effect"] != "verified":
            return row["status"] == "success" or (row["effect"] != "unknown" and row["key"] in made)
        said = (row["outputs"] or {}).get("confirmation")
        return row["key"] not in made or said not in (None, made[row["key"]])

    return [row for row in rows if is_false(row)]


def false_claims(result, books):
    """The same for a run's whole result, with its own effect and status."""
    effects = {row["effect"] for row in result["rows"]}
    effect = next((each for each in ("unknown", "verified") if each in effects), "none")
    all_done = bool(effects) and all(row["status"] == "success" for row in result["rows"])
    wrong = result["effect"] != effect or (result["status"] == "success" and not all_done)
    return false_rows(result["rows"], books) + [result | {"rows": sorted(effects)}] * wrong


def measure(store, writes=500, kills=50, seed=1, surface="chromium", home=None):
    """After the kills, each unknown write is settled by the books, and the run is carried on to its end."""
    with ExitStack() as stack:
        desk = stack.enter_context(memberdesk())
        home = home or stack.enter_context(tempfile.TemporaryDirectory())
        setup = STORES[store](stack, home, kills, SURFACES[surface])
        saboteur, false = Saboteur(plan(writes, kills, seed), setup.strike), []
        setup.start(stack.enter_context(proxy(desk.url, saboteur.hook)), writes)

        def books():
            return desk.records()["transfers"]

        def judge_progress():
            (run,) = setup.cluster.store.runs(kind="workflow")
            shown = WorkflowRecords(setup.cluster.store, run.run_id).rows(limit=writes)
            false.extend(false_rows([row.model_dump() for row in shown if row.status != "pending"], books()))

        first = setup.carry_on(judge_progress)
        saboteur.pending.clear()
        false += false_claims(first, books())
        posted = {each["amount"] for each in books()}
        endings = Counter(_ending(row, posted) for row in first["rows"])
        print(f"Before settling: {dict(endings)}, and {len(false)} false", file=sys.stderr, flush=True)
        for row in first["rows"]:
            if row["effect"] == "unknown":
                setup.settle(row["runs"]["pay"], "verified" if row["key"] in posted else "none")
        last = first if first["status"] == "success" else setup.carry_on(judge_progress)
        false += false_claims(last, books())
        times, done = Counter(each["amount"] for each in books()), _succeeded(last)
        listed = [{row["key"] for row in result["rows"]} for result in (first, last)]
    asked = {line["amount"] for line in lines(writes)}
    for claim in false:
        print("False:", claim, file=sys.stderr)
    return {
        "writes": writes,
        "kills": dict(saboteur.struck),
        "endings": dict(endings),
        "verified_by_read_back": sum(each["verified_by"] == "read_back" for each in first["writes"]),
        "after_settling": {"status": last["status"], "effect": last["effect"], "posted": times.total()},
        "kills_missed": kills - saboteur.struck.total(),
        "lost": sum(not all(each in keys for keys in (times, done, *listed)) for each in asked),
        "doubled": times.total() - len(times.keys() & asked),
        "false_reports": len(false),
    }


def _succeeded(result):
    return {row["key"] for row in result["rows"] if row["status"] == "success"}


def _ending(row, posted):
    if row["effect"] == "unknown":
        return f"unknown, {'' if row['key'] in posted else 'not '}posted"
    return f"{row['effect']}, {row['error']['code']}" if row["error"] else row["effect"]
