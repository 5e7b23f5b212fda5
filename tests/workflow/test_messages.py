"""What the shell tells a person about a workflow's writes and stops."""

from types import SimpleNamespace

from corebank_agent.cli.workflow_view import show_write_list
from corebank_agent.control.journal import Journal
from tests.workflow.test_review import corebank  # noqa: F401
from tests.workflow.test_running import UNKNOWN, desk  # noqa: F401

# ruff: noqa: F811


def test_a_stopped_rows_warning_names_the_row(desk):
    desk.write_endings = {each: UNKNOWN | {"warnings": ["It may have been made."]} for each in "13"}
    assert desk.run("123").warnings == [f"transfer, row {each}: It may have been made." for each in "13"]


def test_reconciling_a_workflow_names_the_calls_to_settle(desk, corebank, monkeypatch):
    desk.write_endings["2"] = UNKNOWN
    result = desk.run("123")
    assert "None of them waits" in corebank("reconcile", result.run_id, exits=1)
    call = result.rows[1].runs["transfer"]
    monkeypatch.setattr(
        Journal, "unsettled", lambda _: [SimpleNamespace(run_id=each) for each in (call, "rep-other")]
    )
    told = corebank("reconcile", result.run_id, "--effect", "none", "--reason", "Looked", exits=1)
    assert told.splitlines()[2:] == [f"  corebank reconcile {call}  # step transfer, row 2"]


def test_writes_without_money_have_no_total(desk, capsys):
    desk.edit("amount: {$row: amount}", "amount: '0'")
    show_write_list(desk.run("1", dry_run=True))
    assert "Writes: 1\n" in capsys.readouterr().out


def test_a_file_given_without_its_at_sign(corebank):
    assert "as @FILE" in corebank("run", "memberdesk.sweep", "--input", "members=march.csv", exits=1)
