"""The shipped workflows in Chromium, judged by MemberDesk's own records: at the shell and in the service."""

import json
import os
import random
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from benchmarks.cluster import COREBANK, ROOT, Cluster, Process, postgres, until
from corebank_agent import Corebank
from corebank_agent.workflow.catalog import Workflows
from mockapp.testing import serve
from tests.service.steps import card_for, decide, refusal, result_of
from tests.test_manual import run, shell_blocks
from tests.workflow.test_review import SWEEP, edit

pytestmark = pytest.mark.browser

PAYMENTS = """
id: payments
inputs: {lines: {type: table, columns: {amount: money}}}
steps:
- id: each
  for_each: {$input: lines}
  key: {$row: amount}
  steps:
  - id: pay
    call: memberdesk.transfer
    inputs: {member_number: "67890", from_account: Savings, to_account: Checking, amount: {$row: amount}}
  outputs: {confirmation: {$output: pay.confirmation_number}}
"""


@pytest.fixture
def desk():
    with serve() as memberdesk:
        yield memberdesk


def amounts(desk):
    return [each["amount"] for each in desk.records()["transfers"]]


def lines(count):
    return [{"amount": f"1.{number:02}"} for number in range(1, count + 1)]


def assert_true_to_the_records(desk, result):
    made = {each["amount"]: each["confirmation"] for each in desk.records()["transfers"]}
    assert len(made) == len(amounts(desk)), "a transfer was made twice"
    for row in result["rows"]:
        if row["effect"] != "unknown":
            assert (row["effect"], row["outputs"]["confirmation"]) == ("verified", made[row["key"]])
    assert (result["effect"] == "unknown") == any(row["effect"] == "unknown" for row in result["rows"])


def test_the_examples_from_python(home, desk):
    edit(home / f"workflows/{SWEEP}.yaml", "number: string", "number: {sensitive: true}")
    members = [{"number": number, "amount": "2.00"} for number in ("12345", "99999", "24680")]
    with Corebank(base_url=desk.url, home=home) as bank:
        swept = bank.invoke(SWEEP, {"members": members}, idempotency_key="a", approved_by="pat")
        kept = b"\n".join(path.read_bytes() for path in (home / "evidence").rglob("*.json*"))
        assert b"12345" not in re.sub(rb"[0-9a-f]{64}", b"", kept)  # a digest may hold it by chance
        short = bank.invoke(
            "memberdesk.top_up", {"member_number": "12345", "amount": "9000"}, approved_by="pat"
        )
    (transfer,) = desk.records()["transfers"]
    assert [row["confirmation"] for row in swept.outputs["transfers"]["rows"]] == [
        transfer["confirmation"],
        None,
        None,
    ]
    assert (short.outputs, short.effect) == ({"confirmation": None, "available": "4208.55"}, "refused")


@pytest.mark.campaign
def test_the_manuals_commands_and_a_batch(home, desk):
    script = "\n".join(shell_blocks("docs/workflows.md")).replace("http://127.0.0.1:8811", desk.url)
    (home / "list.csv").write_text("member_number,amount,idempotency_key\n12345,3.00,x\n12345,99999.00,y\n")
    batch = f"corebank batch memberdesk.top_up list.csv --base-url {desk.url} --out out.csv --yes\n"
    assert "Writes: 2, with a total of 65.00" in run(script + batch * 2, home)
    assert amounts(desk) == ["25.00", "40.00", "3.00"]
    assert ",success,,4182.55," in (home / "out.csv").read_text()


@pytest.mark.campaign
def test_killed_at_the_shell_it_carries_on_and_doubles_nothing(home, desk):
    (home / "workflows/payments.yaml").write_text(PAYMENTS)
    command = ["run", "payments", "--base-url", desk.url, "--input", f"lines={json.dumps(lines(8))}"]
    command += ["--idempotency-key", "k", "--yes", "--json"]
    chance = random.Random(16)
    for path in ("/transfer/confirm", "/transfer/review", "/transfer/confirm"):
        goal = desk.records()["hits"].get(path, 0) + chance.randint(1, 2)
        desk.switch(delay={"ms": 500, "path": path})
        process = Process(command, os.environ, home / "log", "")
        try:
            until(lambda: desk.records()["hits"].get(path, 0) >= goal)  # noqa: B023
        finally:
            process.kill()
    desk.switch(delay=None)
    result = json.loads(subprocess.run([COREBANK, *command], capture_output=True).stdout)
    assert_true_to_the_records(desk, result)
    assert (result["status"], len(amounts(desk))) == ("success", 8)
    assert any(write["verified_by"] == "read_back" for write in result["writes"])


def cluster_with_payments(stack, folder, text=PAYMENTS, **settings):
    cluster = stack.enter_context(Cluster(folder, **settings))
    shutil.copytree(ROOT / "workflows", folder / "workflows")
    (folder / "workflows/payments.yaml").write_text(text)
    Workflows(cluster.settings).approve("payments", "reviewer")
    return cluster


def pay(agent, count, key="k"):
    body = {"inputs": {"lines": lines(count)}}
    return agent.post("/capabilities/payments/invoke", json=body, headers={"Idempotency-Key": key}).json()


@pytest.mark.campaign
def test_in_the_service_one_approval_covers_the_list_and_stopped_rows_are_tried_again(tmp_path, desk):
    with ExitStack() as stack:
        cluster = cluster_with_payments(stack, tmp_path)
        server = cluster.serve("--base-url", desk.url)
        agent, operator = cluster.client("agent"), cluster.client("operator", "operator")
        run_id = pay(agent, 4)["run_id"]
        detail = card_for(operator, run_id)["detail"]
        assert (detail["count"], detail["total"], amounts(desk)) == (4, "4.10", [])

        # The first row stops and keeps its session, while the others go on. The second loses its reply.
        desk.switch(notice={"path": "/transfer/review"}, fail={"path": "/transfer/confirm", "when": "before"})
        decide(operator, run_id).raise_for_status()
        until(lambda: agent.get(f"/runs/{run_id}").json()["state"] == "waiting")
        assert amounts(desk) == ["1.03", "1.04"]
        assert agent.get(f"/runs/{run_id}/rows").json()["counts"] == {
            "pending": 1,
            "needs_human": 1,
            "success": 2,
        }
        assert refusal(operator.post(f"/runs/{run_id}/retry")) == (409, "run_in_progress")
        (held,) = agent.get("/runs", params={"parent": run_id, "state": "waiting"}).json()["runs"]
        operator.post(f"/runs/{held['run_id']}/cancel").raise_for_status()
        result = result_of(agent, run_id)
        assert (result["error"]["code"], result["effect"]) == ("rows_stopped", "unknown")

        assert refusal(agent.post(f"/runs/{run_id}/retry")) == (403, "forbidden")
        operator.post(f"/runs/{run_id}/retry").raise_for_status()
        rows = result_of(agent, run_id)["rows"]
        assert [row["effect"] for row in rows] == ["verified", "unknown", "verified", "verified"]
        decide(
            operator, rows[1]["runs"]["pay"], "settle", effect="none", reason="Not there"
        ).raise_for_status()
        pay(agent, 4)
        result = result_of(agent, run_id)
        assert (result["status"], amounts(desk)) == ("success", ["1.03", "1.04", "1.01", "1.02"])
        assert_true_to_the_records(desk, result)

        other = pay(agent, 2, "declined")["run_id"]
        decide(operator, other, "decline").raise_for_status()
        assert (result_of(agent, other)["error"]["code"], len(amounts(desk))) == ("approval_declined", 4)
        assert "Traceback" not in server.log.read_text()


@pytest.mark.campaign
def test_on_postgresql_another_worker_carries_on_the_run_of_one_that_died(tmp_path, desk):
    with ExitStack() as stack:
        together = PAYMENTS.replace("  steps:\n", "  at_once: 3\n  steps:\n")
        cluster = cluster_with_payments(
            stack, tmp_path, together, database_url=stack.enter_context(postgres()), worker_silence_seconds=6
        )
        cluster.serve("--base-url", desk.url, "--no-worker")
        workers = {each.name: each for each in [cluster.worker(), cluster.worker()]}
        agent, operator = cluster.client("agent"), cluster.client("operator", "operator")
        run_id = pay(agent, 9)["run_id"]
        decide(operator, run_id).raise_for_status()
        until(lambda: len(amounts(desk)) >= 2)
        workers[cluster.store.run(run_id).worker].kill()
        result = until(lambda: cluster.store.run(run_id).result, 180).model_dump()
        assert len(result["rows"]) == 9
        assert_true_to_the_records(desk, result)
        assert sum(row["effect"] == "verified" for row in result["rows"]) >= 7
