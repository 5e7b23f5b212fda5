"""Validating, sealing, comparing and approving a workflow, by the commands."""

import json

import pytest

from corebank_agent import Corebank
from corebank_agent.cli import run
from corebank_agent.settings import load_settings
from corebank_agent.workflow.catalog import Workflows

SWEEP = "memberdesk.sweep"


@pytest.fixture
def corebank(home, capsys):
    def call(*words, exits=0):
        assert run([str(word) for word in words]) == exits, capsys.readouterr()
        return "".join(capsys.readouterr())

    return call


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    return path


def approve_all(corebank):
    for name in ("memberdesk.savings_balance", "memberdesk.transfer@1.0.0", SWEEP):
        corebank("approve", name)


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("{$input: members}", "{$input: member}", 7, "there is no input 'member'. Did you mean 'members'?"),
        ("key: {$row: number}", "key: {$row: numbr}", 8, "no column 'numbr'. Did you mean 'number'?"),
        ("key: {$row: number}", "key: number", 8, "such as {$row: COLUMN}"),
        ("key: {$row: number}", "key: {$input: members}", 8, "such as {$row: COLUMN}"),
        ("  members: {type", "  fee: money\n  members: {type", 4, "such as {type: money}"),
        ("{value: {$output: member.status}, equals: Active}", "status == Active", 15, "such as {value: "),
        ("member.status", "status", 15, "Put its step first: member.status"),
        ("{$row: amount}", "{$row:amount}", 21, "Put a space after"),
        ("call: memberdesk.transfer", "call: memberdesk.top_up", 16, "cannot call another"),
        ("savings_balance", "saving_balance", 11, "Did you mean 'memberdesk.savings_balance'?"),
        ("inputs: {member_number:", "inputs: {member:", 12, "needs the input 'member_number'. Add it."),
        ("[member_not_found,", "[not_found,", 13, "has no outcome 'not_found'"),
        ("member.status", "member.state", 15, "has no output 'state'. Did you mean 'status'?"),
        ("member.status", "transfer.confirmation_number", 15, "the step 'transfer' cannot be used here"),
        ("member.status", "member.savings_balance", 15, "'Active' is not an amount of money"),
        ("equals: Active", "above: Active", 15, "`above` compares numbers or dates"),
        ("equals: Active", "equal: Active", 15, "unknown key. Did you mean 'equals'?"),
        (", equals: Active", "", 15, "write one of"),
        (
            "value: {$output: member.status}, equals: Active",
            "outcome: member.permission_denied",
            15,
            "Add permission_denied",
        ),
        ("from_account: Savings", "from_account: Saving", 19, "is not one of: Savings, Checking"),
        (
            "amount: {$row: amount}",
            "amount: {$output: member.as_of}",
            21,
            "a date, and the input takes money",
        ),
        ("amount: {$row: amount}", "amount: {$row: number}", 21, "a string, and the input takes money"),
        ("amount: {$row: amount}", "amount: {$rows: amount}", 21, "expected text, {$input: NAME}"),
        ("- id: transfer", "- id: member", 14, "another step is already called 'member'"),
        (
            "    call: memberdesk.transfer",
            "    deployment: far\n    call: memberdesk.transfer",
            16,
            "no deployment 'far'",
        ),
        (
            "    call: memberdesk.transfer",
            "    run: memberdesk.transfer",
            14,
            "needs either `call` or `for_each`",
        ),
        ("{$output: each}", "{$output: member.status}", 25, "the step 'member' cannot be used here"),
        ("{$output: each}", "{$row: number}", 25, "there is no row here"),
        ("{$input: members}", "members", 7, "Give an input or output that is a table"),
    ],
)
def test_a_fault_is_given_with_its_line_and_its_fix(home, corebank, old, new, line, said):
    told = corebank("validate", edit(home / f"workflows/{SWEEP}.yaml", old, new), exits=1)
    assert any(f"line {line}:" in each and said in each for each in told.splitlines()), told


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("{$row: number}", "{$row: number}"),
        ("Paid for {{ row.number }}", "{$row: number}"),
        ("{{ item.amount | round }}", "{$row: amount}"),
        ("Ref ${number}", "{$row: number}"),
        ("Ref {number}", "{$row: number}"),
        ("$row.number", "{$row: number}"),
        ("row.number", "{$row: number}"),
        ("member.status", "{$output: member.status}"),
        ("${{ steps.member.outputs.status }}", "{$output: member.status}"),
        ("{$row: misspelt}", "{$input: NAME}, "),
        *((plain, None) for plain in ("$25.00", "number", "north.example", "Ref: number", "{closed}", "US$")),
    ],
)
def test_text_that_was_meant_as_a_reference_is_refused(home, corebank, text, meant):
    path = edit(home / f"workflows/{SWEEP}.yaml", "equals: Active", f"not_equals: '{text}'")
    told = corebank("validate", path, exits=1 if meant else 0)
    assert (f"write {meant}" if meant else "a valid workflow") in told


@pytest.mark.parametrize(("old", "new"), [("for_each:", "foreach:"), ("\nsteps:", "\nstep:")])
def test_a_misspelt_workflow_in_another_folder_is_not_taken_for_a_capability(home, corebank, old, new):
    path = edit((home / f"workflows/{SWEEP}.yaml").rename(home / "mine.yaml"), old, new)
    assert "workflow_invalid" in corebank("validate", path, exits=1)


def test_a_name_under_which_it_could_not_be_run_is_refused(home, corebank):
    path = (home / f"workflows/{SWEEP}.yaml").rename(home / "workflows/my-sweep.yml")
    assert f"Name it {SWEEP}.yaml" in corebank("validate", path, exits=1)
    path = edit(path.rename(home / "mine.yaml"), SWEEP, "memberdesk.transfer")
    assert "Choose another id" in corebank("validate", path, exits=1)


def test_only_an_approved_workflow_is_a_tool_and_its_versions_stay_pinned(home, corebank):
    newer = home / "capabilities/memberdesk.transfer@1.1.0.yaml"
    newer.rename(aside := home / "aside")
    assert "corebank approve memberdesk.transfer@1.0.0" in corebank("approve", SWEEP, exits=1)
    assert "memberdesk_sweep" not in corebank("tools")
    approve_all(corebank)
    with Corebank(home=home) as bank:
        (tool,) = (each for each in bank.tools() if each.name == "memberdesk_sweep")
    assert (tool.capability, tool.writes) == (f"{SWEEP}@1.0.0", True)
    assert tool.input_schema["properties"]["members"]["items"]["required"] == ["number", "amount"]
    assert [each["version"] for each in json.loads(corebank("list", "--json")) if each["id"] == SWEEP] == [
        "1.0.0"
    ]

    aside.rename(newer)
    corebank("approve", "memberdesk.transfer@1.1.0")
    assert "call memberdesk.transfer@1.0.0" in corebank("show", SWEEP)
    assert '"memberdesk.transfer@1.0.0" -> "memberdesk.transfer@1.1.0"' in corebank("diff", SWEEP)
    assert f"Sealed {SWEEP}@1.1.0" in corebank("seal", home / f"workflows/{SWEEP}.yaml")
    assert "Nothing to seal" in corebank("seal", home / f"workflows/{SWEEP}.yaml")
    assert corebank("show", SWEEP).startswith(f"{SWEEP}@1.0.0  approved")


def test_a_change_that_breaks_callers_is_a_new_major_version(home, corebank):
    approve_all(corebank)
    edit(home / f"workflows/{SWEEP}.yaml", "{transfers:", "{moves:")
    assert "output transfers is gone" in corebank("diff", SWEEP)
    assert f"Approved {SWEEP}@2.0.0" in corebank("approve", SWEEP)


def test_a_sealed_workflow_that_was_edited_is_neither_offered_nor_run(home, corebank):
    approve_all(corebank)
    edit(home / f"workflows/{SWEEP}@1.0.0.yaml", "equals: Active", "equals: Closed")
    assert Workflows(load_settings()).offered() == []
    assert "workflow_tampered" in corebank("run", SWEEP, "--base-url", "http://127.0.0.1:9", exits=1)


def test_a_workflow_of_one_call_can_be_sealed(home, corebank):
    step = "{id: a, call: memberdesk.savings_balance, inputs: {member_number: '007'}}"
    (home / "workflows/one.yaml").write_text(f"id: one\nsteps: [{step}]\n")
    corebank("seal", "one")
    assert 'member_number = "007"' in corebank("show", "one@1.0.0")


def test_a_cap_that_covers_no_amount_is_pointed_out(home, corebank):
    (policy := home / "policy.yaml").write_text("workflow_caps:\n- {above: 5}\n- {above: 5, input: amout}\n")
    said = corebank("validate", policy)
    assert "workflow_caps[1] has no effect" in said
    assert "workflow_caps[0]" not in said
