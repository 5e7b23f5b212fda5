"""Which place is read for an output, and what a goal or a typed text may say. None of it needs a browser."""

from types import SimpleNamespace

import pytest

from corebank_agent.capability.schema import TextWithInputs
from corebank_agent.discovery.explore.goal_check import check_one_path
from corebank_agent.discovery.explore.move_steps import plan, typed_value
from corebank_agent.discovery.moves import IllegalMove, Move
from corebank_agent.discovery.planners.local import reads as suggest_reads
from corebank_agent.discovery.planners.local.similarity import Similarity
from corebank_agent.discovery.planners.local.state import SearchState
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.replay.gestures import text_for
from corebank_agent.screen.snapshot import HEADER, Frame, Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.view import View
from tests.discovery.fake_model import run


def task_of(**said):
    task = Task.model_validate({"id": "a.b", "goal": "Read it."} | said)
    return task, Bindings(task.examples(), task.input_specs(), task.locale)


def table(*rows, **said):
    data = [("table", "", "", 0, -1, 0, 0, 1, 1, 0, 0)]
    for row, texts in enumerate(rows):
        flags = HEADER * (row == 0)
        data += [("cell", text, "", flags, 0, row, col, 1, 1, flags, 0) for col, text in enumerate(texts)]
    task, bindings = task_of(**said)
    return SearchState(task, View(Snapshot(1, (Frame("top", data=data),))), (), bindings, Similarity())


def offered(state):
    return [
        [list(one) for one in each.ambiguities.values()] or each.words for each in suggest_reads.reads(state)
    ]


TWINS = (["Item", "Status Of Payment Run", "Status Information"], ["17", "Open", "Sent by post"])


def test_near_equal_labels_are_a_question():
    assert offered(table(*TWINS, outputs={"status": "string"})) == [
        [['"Status Information" (Sent by post)', '"Status Of Payment Run" (Open)']]
    ]


def test_the_outputs_own_name_is_no_question():
    state = table(["Item", "Status", "Status Information"], TWINS[1], outputs={"status": "string"})
    assert offered(state) == ['Read status from "Status" (Open)']


def test_an_example_finds_the_field_under_any_label():
    assert offered(table(*TWINS, outputs={"status": {"example": "open"}})) == [
        'Read status from "Status Of Payment Run" (Open)'
    ]
    rows = ["Konto", "Saldo", "Rahmen"], ["17", "1.250,75", "0,00"]
    found = table(*rows, locale="de_DE", outputs={"owed": {"type": "money", "example": "1250.75"}})
    assert offered(found) == ['Read owed from "Saldo" (1.250,75)']
    assert offered(table(*rows, locale="de_DE", outputs={"owed": {"type": "money", "example": "0"}})) == []


def test_two_fields_that_both_show_the_example_are_a_question():
    state = table(
        ["Konto", "Saldo", "Frei"], ["17", "25.00", "25.00"], outputs={"owed": {"example": "25.00"}}
    )
    assert offered(state) == [[['"Saldo" (25.00)', '"Frei" (25.00)']]]


def test_a_tables_column_is_chosen_by_its_values_or_asked_about():
    rows, bills = (*TWINS, ["18", "Paid", "By hand"]), {"columns": {"item": "string", "status": "string"}}
    ((places,),) = offered(table(*rows, outputs={"bills": bills}))
    assert sorted(places) == ["the table Item | Status Information", "the table Item | Status Of Payment Run"]
    said = bills | {"example": {"includes": [{"status": "Paid"}]}}
    assert offered(table(*rows, outputs={"bills": said})) == [
        "Read bills from the table Item | Status Of Payment Run"
    ]


def test_an_empty_table_is_not_taken():
    head, bills = ["Payee", "Amount", "Due"], {"bills": {"columns": {"payee": "string", "amount": "money"}}}
    assert offered(table(head, ["", "", ""], outputs=bills)) == []
    assert offered(table(head, ["Ink", "3.00", "5"], outputs=bills)) != []


def test_a_planner_names_the_columns_that_the_task_leaves_open():
    state = table(["Номер", "Сумма", "Срок"], ["17", "3.00", "5"], outputs={"bills": "table"})

    def columns(**arguments):
        move = Move(do="read", node="n2", output="bills", arguments=arguments)
        return plan(move, state.view, state.task, state.bindings)[0].step.action.columns

    assert columns(amount="Сумма") == {"amount": "Сумма"}
    assert list(columns().values()) == ["Номер", "Сумма", "Срок"]


def test_an_input_may_stand_inside_typed_text():
    inputs = {"reference": "AA-1001", "amount": {"example": "2.5", "type": "money"}}
    task, bindings = task_of(inputs=inputs, secrets=["password"], locale="de_DE")
    value = typed_value("Ref*: ={reference} {amount}", task, bindings)
    other = Bindings({"reference": "{amount}", "amount": "3.00"}, bindings.specs, "de_DE")
    guarded = SimpleNamespace(
        context=SimpleNamespace(bindings=other), session=SimpleNamespace(deployment=None)
    )
    assert run(text_for(value, guarded, "step")) == "Ref*: ={amount} 3,00"
    assert run(text_for("as {reference} was", guarded, "step")) == "as {reference} was"
    assert typed_value("Ref: =AA-1001", task, bindings) == TextWithInputs(**{"$text": "Ref: ={reference}"})
    assert typed_value("Paid *", task, bindings) == "Paid *"
    for said in ("pw {password}", "Ref: {refrence}"):
        with pytest.raises(IllegalMove):
            typed_value(said, task, bindings)


GONE = {"inputs": {"loan": "1"}, "outcomes": {"gone": {"loan": "2"}}}


@pytest.mark.parametrize(
    ("goal", "more"),
    [
        ("Pay the loan if it is current.", GONE),
        ("If the balance is over 100, read the limit, otherwise the rate.", {}),
        ("Close the account unless it has a hold.", {}),
        ("For each loan, read its balance.", {}),
        ("Pay every open bill.", {"writes": True}),
    ],
)
def test_a_goal_with_several_paths_is_refused(goal, more):
    with pytest.raises(CorebankError, match=r"compose them.*one_path"):
        check_one_path(task_of(goal=goal, **more)[0])
    check_one_path(task_of(goal=goal, one_path=True, **more)[0])


@pytest.mark.parametrize(
    ("goal", "more"),
    [
        ("Read whether the account is open.", {}),
        ("Open the account and check if it is frozen.", {}),
        ("Read each transaction.", {}),
        ("Read the date and amount for each payment.", {"outputs": {"payments": "table"}}),
        ("Read the hold, if any.", {}),
        ("Read the balance. If there is no such loan, say so.", GONE),
        ('Set the limit for each month under "Pay if due".', {"writes": True}),
    ],
)
def test_a_goal_that_only_sounds_like_several_passes(goal, more):
    assert check_one_path(task_of(goal=goal, **more)[0]) is None
