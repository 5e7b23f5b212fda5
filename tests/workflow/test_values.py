"""Text that is joined from values, and conditions on a value that may be absent."""

import pytest

from corebank_agent.errors import CorebankError
from corebank_agent.settings import load_settings
from corebank_agent.workflow.catalog import Workflows
from corebank_agent.workflow.review import describe
from tests.workflow.test_review import SWEEP
from tests.workflow.test_running import desk, endings, outcome  # noqa: F401

# ruff: noqa: F811
GIVEN = "      member_number: {$row: number}"
CONDITION = "value: {$output: member.status}, equals: Active"


def test_joined_text_is_listed_sealed_and_sent(desk):
    desk.edit(GIVEN, "      member_number: {$join: ['00', {$row: number}]}")
    program, _ = Workflows(load_settings()).seal(SWEEP)
    assert """member_number = "00" + the row's number""" in "\n".join(describe(program, ""))
    listed = desk.run("12", dry_run=True, key=None).would_send["writes"]
    assert [each["inputs"]["member_number"] for each in listed] == ["001", "002"]
    assert (desk.run("12", workflow=program.ref).status, desk.writes) == ("success", ["001", "002"])


def test_text_with_a_null_in_it_is_not_sent(desk):
    desk.edit(CONDITION, "value: {$row: amount}, above: 0")
    desk.edit(GIVEN, "      member_number: {$join: ['7', {$output: member.status}]}")
    desk.statuses["1"], desk.read_endings["2"] = "5", outcome("member_not_found")
    assert (endings(desk.run("12")), desk.writes) == (["success", "value_empty"], ["75"])


def test_text_is_sensitive_if_a_part_is(desk):
    desk.edit("number: string", "number: {sensitive: true}")
    desk.edit(GIVEN, "      member_number: {$join: ['00', {$row: number}]}")
    (listed,) = desk.run("1", dry_run=True).would_send["writes"]
    assert listed["inputs"]["member_number"] == "[hidden]"


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("{$join: [a, {$input: members}]}", "a table cannot be put into text"),
        ("{$join: [a, {$row: numbr}]}", "Did you mean 'number'"),
        ("{$join: a}", "expected a list"),
    ],
)
def test_faulty_parts_are_refused(desk, value, said):
    desk.edit(GIVEN, f"      member_number: {value}")
    with pytest.raises(CorebankError, match=said):
        Workflows(load_settings()).get(SWEEP)


@pytest.mark.parametrize(("empty", "written"), [("true", ["2", "3"]), ("false", ["1"])])
def test_null_and_blank_are_empty(desk, empty, written):
    desk.edit("equals: Active", f"empty: {empty}")
    desk.read_endings["2"], desk.statuses["3"] = outcome("member_not_found"), ""
    assert (desk.run("123").status, desk.writes) == ("success", written)


@pytest.mark.parametrize(
    ("table", "status", "written"),
    [({}, "success", ["1"]), ({"rows": [{}]}, "success", []), ({"truncated": True}, "needs_human", [])],
)
def test_a_table_is_empty_only_if_it_is_whole(desk, table, status, written):
    desk.edit("memberdesk.savings_balance", "memberdesk.transaction_history")
    desk.edit(", no_savings_account", "")
    desk.edit(CONDITION, "value: {$output: member.transactions}, empty: true")
    desk.history |= table
    assert (desk.run("1").status, desk.writes) == (status, written)
