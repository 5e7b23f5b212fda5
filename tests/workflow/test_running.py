"""The interpreter and its stored calls, with a stand-in for the replayer. It forgets no write, and has no
journal, so a write that the workflow repeated would show."""

import asyncio
import json
import sqlite3

import pytest

from corebank_agent.control.approver import Approval, Approver
from corebank_agent.control.supervisor import Preapproved
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.reader import load_run
from corebank_agent.evidence.verify import verify
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import BusinessOutcome, Error, Result, Write
from corebank_agent.service.local_workflows import LocalWorkflows, RunOptions
from corebank_agent.service.models import Principal
from corebank_agent.service.workflow_records import WorkflowRecords
from corebank_agent.settings import load_settings
from corebank_agent.workflow.catalog import Workflows
from tests.workflow.test_review import SWEEP, edit

STOP = {"status": "needs_human", "error": Error(code="unexpected_screen", message="Odd.")}
UNKNOWN = STOP | {"effect": "unknown"}


class Desk:
    def __init__(self, home):
        self.home = home
        self.reads, self.writes, self.requests = [], [], []
        self.statuses, self.read_endings, self.write_endings = {}, {}, {}
        self.history = {"rows": [], "truncated": False, "pages": 1}

    async def replay(self, request, supervisor):
        self.requests.append(request)
        ending = await self._ending(request, supervisor, request.inputs["member_number"])
        return Result(
            **{"status": "success", "capability": request.capability, "run_id": request.run_id} | ending
        )

    async def _ending(self, request, supervisor, member):
        if "history" in request.capability:
            return {"outputs": {"transactions": self.history}}
        if "balance" in request.capability:
            self.reads.append(member)
            found = {
                "savings_balance": "50.00",
                "status": self.statuses.get(member, "Active"),
                "as_of": "2003-03-14",
            }
            return self.read_endings.get(member, {"outputs": found})
        if request.dry_run:
            return {"outputs": {}, "would_send": {"action": "Confirm"}}
        if (
            await supervisor.approve(Approval("", "", "confirm", "Confirm", {}, {}, ""))
        ).answer != "approved":
            return {"status": "needs_human", "error": Error(code="approval_required", message="")}
        made = {"outputs": {"confirmation_number": f"T{member}"}, "effect": "verified"}
        ending = self.write_endings.get(member, made)
        if ending.get("effect"):
            self.writes.append(member)
        return ending

    def run(self, members="123", workflow=SWEEP, key="k", yes=True, dry_run=False, inputs=None, **options):
        settings = load_settings()
        inputs = inputs or {"members": [{"number": each, "amount": f"{each}.00"} for each in members]}
        request = Request(workflow, inputs, "http://127.0.0.1:9", idempotency_key=key, dry_run=dry_run)

        async def go():
            async with LocalWorkflows(settings).running() as local:
                person = Preapproved("pat") if yes else Approver()
                return await local.run(
                    Workflows(settings).get(workflow), request, RunOptions(person=person, **options)
                )

        return asyncio.run(go())

    def edit(self, old, new):
        edit(self.home / f"workflows/{SWEEP}.yaml", old, new)

    def write(self, text):
        (self.home / "workflows/mine.yaml").write_text(f"id: mine\n{text}")


@pytest.fixture
def desk(home, monkeypatch):
    desk = Desk(home)
    monkeypatch.setattr(Replayer, "run", lambda _, request, supervisor: desk.replay(request, supervisor))
    return desk


def outcome(code, **more):
    return {"status": "business_outcome", "outcome": BusinessOutcome(code=code, data={}), **more}


def endings(result):
    return [row.error.code if row.error else row.status for row in result.rows]


def test_each_row_takes_its_own_branch_and_the_evidence_lists_its_calls(desk):
    desk.statuses["2"] = "Closed"
    desk.read_endings = {"3": outcome("member_not_found"), "4": outcome("permission_denied")}
    result = desk.run("12345")
    assert (result.status, result.effect, desk.writes) == ("success", "verified", ["1", "5"])
    assert [row["confirmation"] for row in result.outputs["transfers"]["rows"]] == [
        "T1",
        None,
        None,
        None,
        "T5",
    ]
    assert endings(result) == ["success"] * 3 + ["business_outcome", "success"]
    assert [row.effect for row in result.rows] == ["verified", "none", "none", "none", "verified"]
    evidence = load_run(load_settings(), result.run_id)
    assert not verify(load_settings(), evidence).damage
    assert [row["run_id"] for row in evidence.rows_of("call")] == [each.run_id for each in desk.requests]
    assert {each.parent for each in desk.requests} == {result.run_id}
    assert desk.run("12345") == result
    assert len(desk.requests) == 7


def test_started_again_it_keeps_its_branches_and_repeats_only_what_sent_nothing(desk):
    desk.statuses["1"], desk.write_endings = "Closed", {"2": STOP, "3": UNKNOWN}
    first = desk.run("1234")
    assert (first.status, first.error.code, first.effect) == ("needs_human", "rows_stopped", "unknown")
    assert endings(first) == ["success", "unexpected_screen", "unexpected_screen", "success"]
    assert first.outputs is None

    desk.statuses, desk.write_endings = {"2": "Closed"}, {}
    again = desk.run("4321")
    assert (again.run_id, again.effect) == (first.run_id, "unknown")
    assert (desk.reads, desk.writes) == (list("1234"), list("342"))
    assert [(row.key, row.effect) for row in again.rows] == [
        ("4", "verified"),
        ("3", "unknown"),
        ("2", "verified"),
        ("1", "none"),
    ]
    keys = [each.idempotency_key for each in desk.requests if each.idempotency_key]
    assert keys[0] == keys[3] == json.dumps([SWEEP, "k", "transfer", "2"])


def test_a_key_is_refused_for_other_inputs_or_other_steps(desk):
    desk.write_endings["2"] = STOP
    desk.run("12")
    assert desk.run("123").error.code == "idempotency_key_reused"
    desk.edit("id: transfer", "id: move")
    desk.edit("transfer.confirmation", "move.confirmation")
    assert desk.run("12").error.code == "idempotency_key_reused"
    assert desk.writes == ["1"]


def test_no_row_starts_after_the_limit_of_stops_and_old_stops_do_not_count_again(desk):
    desk.edit("  steps:\n", "  max_stops: 2\n  steps:\n")
    desk.write_endings = {"1": UNKNOWN, "3": UNKNOWN}
    assert endings(desk.run("12345")) == [
        "unexpected_screen",
        "success",
        "unexpected_screen",
        "not_run",
        "not_run",
    ]
    assert endings(desk.run("12345"))[3:] == ["success", "success"]
    assert desk.writes == list("12345")


def test_rows_may_run_together_and_are_reported_in_order(desk):
    result = desk.run("987654321", at_once=4)
    assert [row["confirmation"] for row in result.outputs["transfers"]["rows"]] == [
        f"T{n}" for n in "987654321"
    ]
    assert sorted(desk.writes) == list("123456789")


def test_a_step_runs_on_its_own_deployment(desk):
    (desk.home / "deployments").mkdir()
    (desk.home / "deployments/far.yaml").write_text("base_url: http://127.0.0.1:7")
    desk.edit("    call: memberdesk.transfer", "    deployment: far\n    call: memberdesk.transfer")
    assert desk.run("1").effect == "verified"
    places = [(each.deployment, each.base_url) for each in desk.requests]
    assert places == [(None, "http://127.0.0.1:9"), ("far", "http://127.0.0.1:7")]


def test_two_rows_with_one_key_stop_the_run_before_any(desk):
    result = desk.run("121")
    assert (result.error.code, result.error.found, desk.requests) == (
        "row_key_repeated",
        "the same in rows 1 and 3",
        [],
    )


def test_no_step_follows_an_unknown_write(desk):
    desk.write_endings["1"] = UNKNOWN
    result = desk.run(workflow="memberdesk.top_up", inputs={"member_number": "1", "amount": "5"})
    assert (result.status, result.effect, result.error.step, desk.reads) == (
        "needs_human",
        "unknown",
        "transfer",
        [],
    )


def test_a_fault_of_the_run_itself_reports_no_row_as_having_written_nothing(desk, monkeypatch):
    def row(self, kind, **_):
        if kind == "call_ended" and desk.writes:
            raise CorebankError("evidence_unwritable", "The disk is full.")

    monkeypatch.setattr(Ledger, "row", row)
    result = desk.run()
    assert (result.error.code, result.effect, result.rows) == ("evidence_unwritable", "verified", [])
    assert desk.writes == ["1"]


def test_an_outcome_that_no_step_lists_is_the_workflows_own(desk):
    desk.write_endings["1"] = outcome("member_not_found")
    result = desk.run(workflow="memberdesk.top_up", inputs={"member_number": "1", "amount": "5"})
    assert (result.status, result.outcome.code, result.effect) == (
        "business_outcome",
        "member_not_found",
        "none",
    )


TRANSFER = "call: memberdesk.transfer, inputs: {from_account: Savings, to_account: Checking, "
REFUNDS = f"""
inputs: {{member: {{}}}}
steps:
- {{id: list, call: memberdesk.transaction_history, inputs: {{member_number: {{$input: member}}}}}}
- id: each
  for_each: {{$output: list.transactions}}
  key: [{{$row: date}}, {{$row: description}}]
  steps:
  - {{id: back, when: {{value: {{$row: amount}}, above: 9}},
     {TRANSFER}member_number: "7", amount: {{$row: amount}}}}}}
"""


def test_a_steps_table_is_used_only_if_it_is_whole(desk):
    desk.write(REFUNDS)
    rows = [
        {"date": "2003-01-01", "description": name, "amount": amount}
        for name, amount in (("a", "10.00"), ("b", "9.00"))
    ]
    desk.history = {"rows": rows, "truncated": True, "pages": 10}
    assert desk.run(workflow="mine", inputs={"member": "7"}).error.code == "table_incomplete"
    assert desk.writes == []
    desk.history["truncated"] = False
    result = desk.run(workflow="mine", inputs={"member": "7"})
    assert [(row.key, row.effect) for row in result.rows] == [
        ("2003-01-01 / a", "verified"),
        ("2003-01-01 / b", "none"),
    ]


def test_without_approval_the_writes_are_listed_and_none_is_sent(desk):
    result = desk.run(yes=False)
    assert (result.error.code, result.effect, desk.writes) == ("approval_required", "none", [])
    assert (result.would_send["count"], result.would_send["total"]) == (3, "6.00")


def test_an_approved_list_covers_exactly_its_writes(desk):
    desk.statuses["3"] = "Closed"
    dry = desk.run(dry_run=True)
    assert (dry.status, dry.would_send["count"], dry.would_send["total"], desk.writes) == (
        "success",
        2,
        "3.00",
        [],
    )
    desk.statuses = {}
    members = [
        {"number": "1", "amount": "1.00"},
        {"number": "2", "amount": "200.00"},
        {"number": "3", "amount": "3"},
    ]
    result = desk.run(inputs={"members": members}, yes=False, approved_list=("pat", dry.run_id))
    assert (endings(result), desk.writes) == (["success", "approval_required", "approval_required"], ["1"])


def test_a_write_that_depends_on_another_is_listed_as_such_and_covered(desk):
    desk.write(f"""
steps:
- {{id: first, {TRANSFER}member_number: "1", amount: "2.00"}}, outcomes: [insufficient_funds]}}
- {{id: less, when: {{outcome: first.insufficient_funds}}, {TRANSFER}member_number: "2", amount: "1.00"}}}}
- {{id: next, when: {{succeeded: first}},
   {TRANSFER}member_number: {{$output: first.confirmation_number}}, amount: "4.00"}}}}
inputs: {{note: {{}}}}
""")
    run = {"workflow": "mine", "inputs": {"note": "x"}, "yes": False}
    dry = desk.run(**run, dry_run=True)
    listed = [(each["step"], each["certain"], each["later"]) for each in dry.would_send["writes"]]
    assert listed == [("first", True, []), ("less", False, []), ("next", False, ["member_number"])]
    desk.write_endings["1"] = {"outputs": {"confirmation_number": "88"}, "effect": "verified"}
    assert desk.run(**run, approved_list=("pat", dry.run_id)).status == "success"
    assert desk.writes == ["1", "88"]


def test_a_total_above_the_cap_sends_nothing(desk):
    (desk.home / "policy.yaml").write_text("workflow_caps: [{workflow: memberdesk.*, above: 6}]")
    assert (desk.run("1234").error.code, desk.writes) == ("policy_denied", [])
    assert desk.run("123").status == "success"


def test_the_cap_holds_when_the_writes_turn_out_larger_than_their_list_and_across_starts(desk):
    (desk.home / "policy.yaml").write_text("workflow_caps: [{above: 6}]")
    desk.statuses["4"] = "Closed"
    dry = desk.run("1234", dry_run=True)
    desk.statuses, desk.write_endings = {}, {"2": UNKNOWN}
    for _ in range(2):
        result = desk.run("1234", approved_list=("pat", dry.run_id))
        assert (endings(result)[3], desk.writes) == ("policy_denied", list("123"))


def test_no_value_lies_in_clear_and_a_sensitive_one_is_marked_for_each_call(desk):
    desk.edit("number: string", "number: {sensitive: true}")
    members = [{"number": "4455667788", "amount": "1.00"}]
    dry = desk.run(inputs={"members": members}, dry_run=True)
    assert dry.would_send["writes"][0]["inputs"]["member_number"] == "[hidden]"
    assert desk.run(inputs={"members": members}).effect == "verified"
    assert all(each.sensitive == ["member_number"] for each in desk.requests)
    database = "".join(sqlite3.connect(desk.home / ".corebank/corebank.db").iterdump())
    evidence = "".join(path.read_text() for path in (desk.home / "evidence").rglob("*.json*"))
    assert "4455667788" not in database + evidence


def settle(run_id, effect):
    """As an operator does, once the journal has the write that the stand-in did not record."""
    node = LocalWorkflows(load_settings()).node
    unknown = node.store.run(run_id).result
    claim = node.parts.journal.claim("desk", "transfer", run_id, {}, run_id, {})
    claim.intent("confirm")
    claim.finish(unknown.model_dump(mode="json"))
    (card,) = node.store.interventions(run_id=run_id, kind="unknown_effect")
    node.decisions.settle(Principal("sam", "operator"), card.id, effect, "By the books")
    parent = node.store.run(run_id).parent
    shown = WorkflowRecords(node.store, parent).rows(limit=10)
    return node.store.run(parent).result, [row.effect for row in shown]


def test_a_settled_call_shows_in_its_workflow_at_once(desk):
    desk.write_endings = dict.fromkeys("13", UNKNOWN | {"writes": [Write(step="confirm", by="automation")]})
    first = desk.run("123")
    result, shown = settle(first.rows[0].runs["transfer"], "verified")
    assert (result.effect, shown) == ("unknown", ["verified", "verified", "unknown"])

    result, shown = settle(first.rows[2].runs["transfer"], "none")
    assert (result.status, result.effect) == ("needs_human", "verified")
    assert [row.effect for row in result.rows] == shown == ["verified", "verified", "none"]
    assert [write.effect for write in result.writes] == ["verified", "none"]
    assert result.rows[2].error.code == "write_not_made"
    evidence = load_run(load_settings(), first.run_id)
    assert (evidence.result["effect"], verify(load_settings(), evidence).damage) == ("verified", [])

    desk.write_endings = {}
    assert (desk.run("123").status, desk.writes) == ("success", list("1233"))


def test_a_settled_call_outside_a_for_each_shows_too(desk):
    desk.write(
        "steps:\n- id: pay\n  call: memberdesk.transfer\n"
        '  inputs: {member_number: "1", from_account: Savings, to_account: Checking, amount: "1.00"}\n'
        "inputs: {note: {}}\n"
    )
    desk.write_endings = {"1": UNKNOWN}
    result, _ = settle(desk.run(workflow="mine", inputs={"note": "a"}).runs["pay"], "none")
    assert (result.effect, result.error.code, result.error.step) == ("none", "write_not_made", "pay")
