"""Workbooks that are small on disk and huge when spelt out, and cells that show more than they hold."""

import io
import zipfile

import pytest

from corebank_agent.batch import rows, sheets, workbook
from corebank_agent.capability.schema import InputSpec
from tests.test_batch_reading import read, refusal, xlsx

CODE = {"code": InputSpec()}


def with_rows(xml):
    """A sheet with a header and the code 7 in row 2, and then these rows."""
    saved = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(xlsx([["code"], [7]], A2="0"))) as old,
        zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", xml.encode() + b"</sheetData>"))
    return saved.getvalue()


def codes(data):
    return {row.number: row.inputs["code"] for row in read(data, CODE).rows}


@pytest.fixture
def parsed(monkeypatch):
    """The rows that reach the slow parser."""
    seen, parse = [], sheets.WorkSheetParser.parse_row
    monkeypatch.setattr(sheets.WorkSheetParser, "parse_row", lambda *both: seen.append(1) or parse(*both))
    return seen


@pytest.mark.parametrize("count", [20_000, pytest.param(1_048_000, marks=pytest.mark.campaign)])
def test_rows_that_hold_only_a_style_are_passed_over(parsed, count):
    forms = ['<row r="{0}"><c r="A{0}" s="1"/><c r="XFD{0}" s="1"></c></row>', '<row r="{0}" ht="9"/>']
    empty = "".join(forms[n % 2].format(n) for n in range(3, count))
    assert codes(with_rows(f'{empty}<row r="{count}"><c><v>8</v></c></row>')) == {2: "7", count: "8"}
    assert len(parsed) < 10


def test_too_many_rows_that_end_in_a_styled_cell_are_refused_unread(parsed, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 5000)
    data = with_rows('<row><c><v>8</v></c><c s="1"/></row>' * 6000)
    assert refusal(data, inputs=CODE).startswith("The list has over")
    assert len(parsed) <= 500


def test_a_row_that_claims_a_huge_number_is_read_like_any_other():
    assert codes(with_rows('<row r="2000000000"><c><v>8</v></c></row>')) == {2: "7", 2_000_000_000: "8"}


def test_a_row_that_is_out_of_order_is_not_dropped_in_silence():
    assert "is damaged" in refusal(with_rows('<row r="2"><c><v>8</v></c></row>'), inputs=CODE)


def test_a_value_in_the_last_column_of_every_row_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_CELLS", 100_000)
    data = with_rows("".join(f'<row r="{n}"><c r="XFD{n}"><v>8</v></c></row>' for n in range(3, 20)))
    assert refusal(data, inputs=CODE).startswith("The sheet has over 100,000 cells.")


@pytest.mark.parametrize(
    ("value", "style", "shown"),
    [
        (123, "00000_)", "00123"),
        (123, "[$-409]00000", "00123"),
        (123, '"ACC"00000', "ACC00123"),
        (1234567, '"ACC"00000', "ACC1234567"),
        (123, "[Red]00000;[Blue]-00000;@", "00123"),
        (123, r"00000\/00", "00001/23"),
        (123, '00"."000', "00.123"),
        (123, '"a;b"0', "a;b123"),
        (123, '"No. "General', "No. 123"),
        (0, '"A"00', "A00"),
        (5551234567, "(###) ###-####", "(555) 123-4567"),
        (4412345, r"\+0", "+4412345"),
        ("123", '"ACC"@', "ACC123"),
        ("123", "00000", "123"),
        (123456789012, "General", "123456789012"),
        (123, "@", "123"),
        (12345, "#,##0", "12345"),
        (-1250.756, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "-1250.756"),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "0"),
        (12.5, "#,##0.00\\ [$€-407]", "12.5"),
        (12345, "0.00E+00", "12345"),
        (123456, "0,", None),
        (123, "*00", None),
        (123, "000,000", None),
        (12.5, "00000", None),
        (-123, "00000", None),
        (123, "[<=9999]0000;00000000", None),
        (123, "[DBNum1]0", None),
    ],
)
def test_a_text_input_takes_what_the_cell_shows_or_its_row_is_refused(value, style, shown):
    (row,) = read(xlsx([["code"], [value]], A2=style), CODE).rows
    assert row.inputs.get("code") == shown
    if shown:
        assert row.cells == (shown,)
    else:
        assert row.fault.message.startswith(f'Row 2, column "code": its number format, {style}, may show')


def test_a_number_and_a_key_are_what_the_cell_holds():
    data = xlsx([["idempotency_key", "amount"], [7, 12500]], A2='"INV"00000', B2='0,"k"')
    (row,) = read(data, {"amount": InputSpec(type="money")}, keyed=True).rows
    assert (row.key, row.inputs) == ("7", {"amount": "12500.00"})
