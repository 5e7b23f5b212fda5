"""An input that is a table: its checks, its schema, its files, and what policy and evidence see of it."""

import io
import json
from datetime import date
from decimal import Decimal

import pytest
from openpyxl import Workbook

from corebank_agent.batch.rows import ListSpec, read_rows
from corebank_agent.batch.table_files import with_table_files
from corebank_agent.capability import contract
from corebank_agent.capability.input_tables import amounts_in, masked, rows_of, scalars
from corebank_agent.capability.schema import Capability, InputSpec
from corebank_agent.capability.values import validate_inputs
from corebank_agent.control.gates import GateEvent
from corebank_agent.control.policy_file import Ceiling
from corebank_agent.discovery.task import load_task
from corebank_agent.errors import CorebankError

COLUMNS = {"item": "string", "amount": "money", "due": {"type": "date", "optional": True}}
SPECS = {"lines": InputSpec(type="table", columns=COLUMNS, max_rows=3)}
ROWS = [{"item": "Fuel", "amount": "25.00"}, {"item": "Ink", "amount": "3.00", "due": "2027-01-31"}]


def refusal(value, specs=SPECS):
    with pytest.raises(CorebankError) as raised:
        validate_inputs(specs, with_table_files(specs, {"lines": value}))
    assert raised.value.code == "input_validation_failed"
    return raised.value.message


def test_the_same_rows_have_one_text_however_they_are_given():
    typed = [
        {"amount": 25, "item": " Fuel", "due": None},
        {"due": date(2027, 1, 31), "item": "Ink", "amount": 3.0},
    ]
    as_json = '[{"item":"Fuel","amount":25.0},{"item":"Ink","amount":"$3","due":"2027-01-31"}]'
    for given in (ROWS, typed, as_json, json.dumps(ROWS)):
        assert validate_inputs(SPECS, {"lines": given}) == {"lines": json.dumps(ROWS)}


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ([ROWS[0], {"item": "Ink", "amount": "x"}], "row 2, column amount: 'x' is not an amount"),
        ([{"amount": "1"}], "row 1, column item: a value is required"),
        ([ROWS[0] | {"amont": "1"}], "row 1: 'amont' is not a column"),
        ([["Fuel", "1"]], "row 1: expected a mapping"),
        ([], "at least one row"),
        (ROWS * 2, "4 rows are over the limit of 3"),
        (ROWS[0], "expected a list of rows"),
        ("lines.csv", "it is not JSON"),
        ('[{"item": "a", "item": "b", "amount": 1}]', "gives 'item' twice"),
        ("[" * 100_000, "nested too deeply"),
        ("@/no/such.csv", "cannot be read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_names_its_row_and_column(value, said):
    assert said in refusal(value)


def test_a_sensitive_column_is_never_quoted():
    spec = InputSpec(type="table", columns={"item": "string", "pay": {"type": "money", "sensitive": True}})
    assert "12x" not in refusal([{"item": "Ann", "pay": "12x"}], {"lines": spec})
    inputs = validate_inputs({"lines": spec}, {"lines": [{"item": "Ann", "pay": "12"}]})
    assert rows_of(masked(inputs["lines"], spec, "*")) == [{"item": "Ann", "pay": "*"}]
    assert [text for _, text, each in scalars(inputs, {"lines": spec}) if each.sensitive] == ["12.00"]


def test_rows_come_from_csv_json_or_a_workbook(tmp_path):
    (tmp_path / "a.csv").write_text("Bill 7\n\nItem;Amount;Due\nFuel;25,00;\nInk;3;2027-01-31\n")
    (tmp_path / "a.json").write_text(json.dumps(ROWS, indent=2))
    book = Workbook()
    for row in (["item", "amount", "due"], ["Fuel", 25], ["Ink", 3, date(2027, 1, 31)]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for name in ("a.csv", "a.json", "a.xlsx"):
        assert with_table_files(SPECS, {"lines": f"@{tmp_path / name}"}) == {"lines": ROWS}


def test_one_faulty_row_refuses_the_whole_file(tmp_path):
    (tmp_path / "a.csv").write_text("item,amount\nFuel,25\nInk,three\n")
    assert 'Row 3, column "amount"' in refusal(f"@{tmp_path}/a.csv")
    (tmp_path / "a.csv").write_text("item,amount\n" + "Fuel,25\n" * 4)
    assert "over 3 rows" in refusal(f"@{tmp_path}/a.csv")
    (tmp_path / "a.csv").write_text("item,amount\nFuel,25\nInk,3\nTotal,28\n")
    assert "Row 4 looks like the total" in refusal(f"@{tmp_path}/a.csv")


def test_a_cell_of_a_batch_holds_a_table():
    wanted = ListSpec(SPECS | {"vendor": InputSpec()})
    quoted = json.dumps(ROWS).replace('"', '""')
    for text in (f'vendor,lines\nAcme,"{quoted}"\n', json.dumps({"vendor": "Acme", "lines": ROWS})):
        (row,) = read_rows(io.BytesIO(text.encode()), wanted).rows
        assert row.inputs == {"vendor": "Acme", "lines": json.dumps(ROWS)}
    (row,) = read_rows(io.BytesIO(json.dumps({"vendor": ROWS, "lines": ROWS}).encode()), wanted).rows
    assert "not one text" in row.fault.message


def test_a_tool_takes_an_array():
    lines = contract.input_schema(Capability.model_construct(inputs=SPECS))["properties"]["lines"]
    assert (lines["type"], lines["minItems"], lines["maxItems"]) == ("array", 1, 3)
    assert lines["items"]["required"] == ["item", "amount"]


@pytest.mark.parametrize("named", [None, "lines", "lines.amount"])
@pytest.mark.parametrize(("amounts", "over"), [("60 40", False), ("60 41", True), ("500 -499", True)])
def test_a_ceiling_sees_the_total(named, amounts, over):
    inputs = validate_inputs(SPECS, {"lines": [{"item": "a", "amount": each} for each in amounts.split()]})
    event = GateEvent("input", "a", "automation", inputs, amounts=amounts_in(inputs, SPECS))
    assert bool(Ceiling(above=Decimal(100), input=named).exceeded_by(event)) == over


def test_a_task_file_gives_rows_as_yaml(tmp_path):
    task = tmp_path / "task.yaml"
    head = "id: a\ngoal: b\ninputs:\n  lines:\n    example: [{item: 007, amount: 25}, {item: b, amount: 1}]\n"
    table = "    type: table\n    columns: {item: string, amount: money}\n"
    task.write_text(head + table + "check_with:\n- lines: [{item: Ink, amount: '3'}]\n")
    loaded = load_task(task)
    assert rows_of(loaded.examples()["lines"])[0] == {"item": "007", "amount": "25.00"}
    assert rows_of(loaded.check_with[0]["lines"]) == [{"item": "Ink", "amount": "3.00"}]
    for text, said in ((head, "needs `type: table`"), (head + "    type: table\n", "needs `columns`")):
        task.write_text(text)
        with pytest.raises(CorebankError, match=said):
            load_task(task)
