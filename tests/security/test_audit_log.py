"""What the audit log records, from the shell and the service, and how it is exported."""

import csv
import io
import json
from datetime import date, timedelta

import pytest

from benchmarks.cluster import BALANCE, TRANSFER, Cluster, postgres, transfer_of
from corebank_agent.cli import run
from corebank_agent.control import audit_log
from corebank_agent.control.audit_log import MOST_FAILURES_AN_HOUR, AuditLog, matching
from corebank_agent.service.limits import visible
from corebank_agent.service.models import Principal
from corebank_agent.service.sessions import Sessions
from corebank_agent.service.settings_seen import record_start
from corebank_agent.service.tokens import record_failed_sign_in
from tests.security.conftest import logged


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_HOME", str(tmp_path))
    with Cluster(tmp_path) as cluster:
        yield cluster


def entries(home):
    return [entry for page in AuditLog(home.settings).pages() for entry in page]


def test_the_shell_records_and_exports(home, capsys):
    when = ["--cron", "0 2 * * *", "--time-zone", "UTC", "--base-url", "http://127.0.0.1:9"]
    inputs = [f"--input={name}={value}" for name, value in transfer_of("77.01").items()]
    limits = ["--max-writes=1", "--max-amount=5", f"--until={date.today() + timedelta(30)}"]
    commands = {
        "token_created": ["token", "create", "bot", "--expires", "2h", "--deployment", "default"],
        "token_revoked": ["token", "revoke", "bot"],
        "capability_approved": ["approve", BALANCE, "--by", '=HYPERLINK("x");+1'],
        "schedule_saved": ["schedule", "create", "nightly", TRANSFER, *when, *inputs],
        "standing_approval_signed": ["schedule", "sign", "nightly", *limits],
        "standing_approval_withdrawn": ["schedule", "withdraw", "nightly"],
        "schedule_paused": ["schedule", "pause", "nightly"],
        "schedule_resumed": ["schedule", "resume", "nightly"],
        "schedule_deleted": ["schedule", "delete", "nightly"],
    }
    assert [run(command) for command in commands.values()] == [0] * len(commands)
    token = capsys.readouterr().out.split()[0]
    assert run(["audit-log", "--jsonl"]) == 0
    printed = capsys.readouterr().out
    assert [json.loads(line)["action"] for line in printed.splitlines()] == list(commands)
    assert token not in printed and "77.01" not in printed

    export = ["audit-log", "--kind", "approval", "--out", str(home.home / "log.csv")]
    assert run(export) == 0
    assert run(export) == 1  # An earlier export is never overwritten.
    rows = list(csv.DictReader(io.StringIO((home.home / "log.csv").read_text("utf-8-sig"))))
    assert (len(rows), rows[0]["actor"]) == (3, """'=HYPERLINK("x");'+1""")
    assert run(["audit-log", "--until", "2001-01-01"]) == 0
    assert capsys.readouterr().out.endswith("No entry matches.\n")


def test_a_start_records_only_what_has_changed_and_no_secret(home):
    def start(command="serve", **changed):
        known = len(entries(home))
        record_start(home.settings.model_copy(update=changed), home.store, command)
        return {entry.action: entry.detail for entry in entries(home)[known:]}

    (policy := home.home / "policy.yaml").write_text("{}")
    usual = {"policy": policy, "webhook_secret": "the-first-secret"}
    start(**usual)
    start("worker")
    assert start(**usual) == {}
    policy.write_text("second_approver: [{above: 5}]")
    changes = start(**usual | {"webhook_secret": "the-second-secret", "queue_limit": 5})
    assert changes.pop("settings_changed") == {
        "queue_limit": {"from": None, "to": 5},
        "webhook_secret": {"from": "[hidden]", "to": "[hidden]"},
    }
    assert list(changes) == ["policy_changed"]


def flood(home, monkeypatch):
    monkeypatch.setattr(audit_log, "time", type("Clock", (), {"time": lambda: 1_800_000_000}))
    for number in range(2 * MOST_FAILURES_AN_HOUR):
        record_failed_sign_in(home.store, "the same", "unknown token")
        record_failed_sign_in(home.store, f"another\x00\n{number}", "x" * 10_000)
    found = entries(home)
    assert (len(found), found[0].times) == (MOST_FAILURES_AN_HOUR + 1, 2 * MOST_FAILURES_AN_HOUR)
    assert sum(entry.times for entry in found) == 4 * MOST_FAILURES_AN_HOUR
    assert max(len(entry.model_dump_json()) for entry in found) < 1000


def test_failed_sign_ins_are_all_counted_in_a_bounded_number_of_entries(home, monkeypatch):
    flood(home, monkeypatch)


@pytest.mark.campaign
def test_on_postgresql(tmp_path, monkeypatch):
    with postgres() as url, Cluster(tmp_path, database_url=url) as home:
        flood(home, monkeypatch)
        for _ in range(2):
            record_start(home.settings, home.store, "serve")
        sessions = Sessions(home.settings, home.store, home.tokens)
        key = sessions.start_with_token(home.tokens.create("ann", "viewer", ["loans.*"], ["north", "south"]))
        assert sessions.holder(key) == Principal("ann", "viewer", ("loans.*",), ("north", "south"))
        assert home.store.interventions(*visible(sessions.holder(key))) == []
        assert (sessions.end("ann", "root"), sessions.holder(key)) == (1, None)
        found = AuditLog(home.settings).newest(*matching(actor="ANN"), limit=9)
        assert [entry.action for entry in found] == ["signed_in"]
        assert [entry.action for entry in entries(home)].count("settings_changed") == 1


def test_the_console_records_and_a_viewer_exports(service):
    def post(path, **body):
        service.admin.post(f"{service.url}/console/{path}", json=body).raise_for_status()

    post("deployments", name="east", form={"base_url": "http://127.0.0.1:9/east"})
    post("deployments/east", base_url="http://127.0.0.1:9/west")
    post("secrets", deployment="east", values={"password": "never-in-the-log"})
    post("secrets", deployment="east", values={"password": None})
    post("deployments/east/remove")
    post(f"catalog/{BALANCE}@1.0.0/withdraw", reason="To look again.")
    post(f"catalog/{BALANCE}@1.0.0/approve", content_hash=service.catalog.get(BALANCE).content_hash)
    latest = logged(service, limit=7)[::-1]
    assert [(each["action"], each["subject"]) for each in latest] == [
        ("deployment_added", "east"),
        ("deployment_changed", "east"),
        ("secret_stored", "password"),
        ("secret_removed", "password"),
        ("deployment_removed", "east"),
        ("approval_withdrawn", f"{BALANCE}@1.0.0"),
        ("capability_approved", f"{BALANCE}@1.0.0"),
    ]
    assert {(each["actor"], each["source"]) for each in latest} == {("root", "127.0.0.1")}

    viewer, paged, before = service.client("auditor", "viewer"), [], {}
    while before is not None:
        page = viewer.get("/audit-log", params={"limit": 4, **before}).json()
        paged, before = paged + page["entries"], page["next"] and {"before": page["next"]}
    exported = viewer.get("/audit-log/export").text
    assert [*map(json.loads, exported.splitlines())] == paged[::-1]
    assert "never-in-the-log" not in exported and "a-secret-for-the-provider" not in exported
    assert [json.loads(line)["subject"] for line in exported.splitlines() if "deployment_files" in line] == [
        "corebank serve"
    ]
    assert len(viewer.get("/audit-log/export", params={"format": "csv"}).text.splitlines()) == len(paged) + 1
