"""`corebank batch` as a process, against MemberDesk and its own records."""

import csv
import json
import os
import signal
import subprocess
import time

import pytest

from benchmarks.rig import COREBANK, scratch_home
from corebank_agent.cli import run
from mockapp.testing import serve

BALANCE, TRANSFER = "memberdesk.savings_balance", "memberdesk.transfer"
TRANSFERS = "Reference;Member Number;From Account;To Account;Amount\n"


@pytest.fixture
def home():
    with scratch_home() as folder:
        yield folder


@pytest.fixture
def desk():
    with serve() as served:
        yield served


@pytest.fixture
def start(home, desk):
    started = []

    def start(capability, rows, *options, out="out.jsonl"):
        (home / "rows").write_text(rows)
        command = [COREBANK, "batch", capability, "-", "--base-url", desk.url, "--out", home / out, *options]
        with (home / "rows").open() as source:
            pipe = subprocess.PIPE
            started.append(subprocess.Popen(command, stdin=source, stderr=pipe, text=True, process_group=0))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def ended(process):
    said = process.communicate(timeout=120)[1]
    return process.returncode, said


def results(home):
    return [json.loads(line) for line in (home / "out.jsonl").read_text().splitlines()]


def wait_until(process, happened):
    while not happened():
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.02)


def test_each_row_gets_its_own_result(home, start):
    code, said = ended(start(BALANCE, "Member Number\n12345\nabc\n99999\n"))
    assert code == 1
    assert "1 success, 1 business_outcome, 1 failed, 0 needs_human." in said
    found, invalid, absent = results(home)
    assert found["outputs"]["savings_balance"] == "4210.55"
    assert (invalid["row"], absent["outcome"]["code"]) == (3, "member_not_found")


@pytest.mark.campaign
def test_reads_carry_on_after_ctrl_c_and_are_read_afresh_once_finished(home, desk, start):
    rows = "Member Number,Note\n12345,=1+1\nabc,\n99999,\n67890,\n"
    first = start(BALANCE, rows, "--rate", "1")
    wait_until(first, lambda: desk.records()["hits"].get("/member"))
    os.killpg(first.pid, signal.SIGINT)
    code, said = ended(first)
    assert code == 130
    assert "1 success, 0 business_outcome, 1 failed, 0 needs_human, 2 not run." in said
    assert results(home)[0]["outputs"]["savings_balance"] == "4210.55"

    code, said = ended(start(BALANCE, rows, "--workers", "2"))
    assert code == 1
    assert "Row 3, column \"Member Number\": 'abc' does not match the pattern" in said
    assert [(each["row"], each["status"]) for each in results(home)] == [
        (2, "success"),
        (3, "failed"),
        (4, "business_outcome"),
        (5, "success"),
    ]
    assert desk.records()["hits"]["/member"] == 3

    assert ended(start(BALANCE, "member_number\n12345\n"))[0] == 0
    assert desk.records()["hits"]["/member"] == 4


@pytest.mark.campaign
@pytest.mark.parametrize(("version", "lost"), [("1.0.0", "unknown"), ("1.1.0", "verified")])
def test_writes_are_not_repeated_after_a_kill_a_correction_and_a_reordering(home, desk, start, version, lost):
    transfer = f"{TRANSFER}@{version}"  # only the later one has a read-back
    options = ("--column", "idempotency_key=Reference", "--yes")
    sent, wrong, later = (
        "a;12345;Savings;Checking;1,01\n",
        "b;12345;Savings;Checking;two\n",
        "c;67890;Checking;Savings;3,03\n",
    )
    desk.switch(delay={"ms": 2000, "path": "/transfer/confirm", "times": 1})
    first = start(transfer, TRANSFERS + sent + wrong + later, *options, out="out.csv")
    wait_until(first, lambda: desk.records()["transfers"])
    first.kill()
    first.wait()

    rows = TRANSFERS + later + wrong.replace("two", "2,02") + sent
    code, said = ended(start(transfer, rows, *options, out="out.csv"))
    assert code == (2 if lost == "unknown" else 0)
    assert ("The effect of 1 row is unknown." in said) == (lost == "unknown")
    assert [posted["amount"] for posted in desk.records()["transfers"]] == ["1.01", "3.03", "2.02"]
    table = csv.DictReader((home / "out.csv").read_text().splitlines())
    assert [(row["Reference"], row["effect"]) for row in table] == [
        ("c", "verified"),
        ("b", "verified"),
        ("a", lost),
    ]


def test_a_list_that_is_refused_leaves_the_last_results_alone(home, desk, capsys):
    (home / "out.jsonl").write_text("kept")
    (rows := home / "rows").write_text(TRANSFERS + "a;12345;Savings;Checking;1\n")
    options = ["--base-url", desk.url, "--out", str(home / "out.jsonl"), "--yes"]
    assert run(["batch", TRANSFER, str(rows), *options]) == 1
    assert "The list has no column headed idempotency_key." in capsys.readouterr().err
    assert (home / "out.jsonl").read_text() == "kept"
    assert desk.records()["hits"] == {}
