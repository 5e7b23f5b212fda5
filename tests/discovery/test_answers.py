import pytest

from corebank_agent.capability.schema import OutputSpec
from corebank_agent.discovery.answers import TableAnswer, contradiction, in_words
from corebank_agent.discovery.task import Task, load_task
from corebank_agent.errors import CorebankError

HEAD = "id: bank.loan\ngoal: Read the loan.\ninputs: {loan: 1}\n"
FULL = """\
outputs:
  status: {example: Current}
  owed: {type: money, example: "$1,250.5"}
  note: {optional: true}
  tax_id: {sensitive: true, example: 123-45-6789}
  lines: {columns: {item: string, amount: money}, example: [{item: Ink}, {item: Ink, amount: 3}]}
check_with:
- {loan: 2}
- {loan: 3, expect: {status: Past Due, note: , lines: {count: 3, includes: [{amount: 4}]}}}
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "t.yaml").write_text(text)
        return load_task(tmp_path / "t.yaml")

    return load


def test_answers_are_kept_apart_from_inputs_and_specs(load):
    task = load(HEAD + FULL)
    assert task.check_with == [{"loan": "2"}, {"loan": "3"}]
    assert task.expected(0)["owed"] == "1250.50"
    assert task.expected(1) == {}
    lines = TableAnswer(count=3, includes=[{"amount": "4.00"}])
    assert task.expected(2) == {"status": "Past Due", "note": "", "lines": lines}
    assert {type(spec) for spec in task.output_specs().values()} == {OutputSpec}
    again = Task.model_validate(task.model_dump(mode="json", exclude_defaults=True))
    assert [again.expected(n) for n in range(3)] == [task.expected(n) for n in range(3)]


def test_an_input_named_expect_stays_an_input(load):
    task = load("id: a\ngoal: b\ninputs: {expect: 1}\ncheck_with: [{expect: 2}]")
    assert (task.check_with, task.expected(1)) == ([{"expect": "2"}], {})


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("outputs: {a: {type: money, example: lots}}", "line 4: outputs.a.example: 'lots' is not an amount"),
        ("outputs: {a: {type: money, sensitive: true, example: x}}", "example: the value is not an amount"),
        ("outputs: {a: {type: file, example: x}}", "a file cannot be given as an answer"),
        ("outputs: {a: {type: table, example: 3}}", "give all of the table's rows as a list"),
        ("outputs: {a: {type: table, example: {count: few}}}", "example.count: expected a whole number"),
        ("outputs: {a: {columns: {item: string}, example: [{itme: x}]}}", "Did you mean 'item'?"),
        ("outputs: {total: money}\ncheck_with:\n- expect: {totl: 1}", "line 6: check_with[0].expect.totl"),
        ("check_with:\n- expect: Current", "line 5: check_with[0].expect: give a mapping"),
    ],
)
def test_a_bad_answer_is_named(load, rest, message):
    with pytest.raises(CorebankError) as raised:
        load(HEAD + rest)
    assert message in raised.value.message


def test_what_was_read_is_compared_by_type(load):
    task = load(HEAD + FULL)

    def fault(name, value, n=0, whole=True):
        return contradiction(name, task.outputs[name], task.expected(n)[name], value, whole)

    three, four = {"item": "Ink", "amount": "3.00"}, {"item": "Ink", "amount": "4.00"}
    assert fault("status", "CURRENT") is fault("owed", "1250.5") is fault("note", None, 2) is None
    assert fault("status", "Late") == 'The task says that status is "Current", but "Late" was read.'
    assert "6789" not in fault("tax_id", "999-45-6789") + in_words("123-45-6789", task.outputs["tax_id"])
    assert fault("lines", {"rows": [three, four]}) is None
    assert "has 2 rows, but 1 were read" in fault("lines", [three])
    assert "has the row" in fault("lines", [four, four])
    assert fault("lines", [three], 2, whole=False) is None
    assert "has the row" in fault("lines", [three] * 3, 2, whole=False)
