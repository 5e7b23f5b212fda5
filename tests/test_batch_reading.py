import io
import zipfile
from datetime import datetime

import pytest
from openpyxl import Workbook

from corebank_agent.batch import rows, text
from corebank_agent.batch.rows import ListSpec, read_rows
from corebank_agent.capability.schema import InputSpec
from corebank_agent.errors import CorebankError

INPUTS = {"order_number": InputSpec(), "name": InputSpec(), "amount": InputSpec(type="money")}
CLEAN = "order_number,name,amount\n00421,Renée Müller,1250.75\n7,Ada,12.50\n"
EXPECTED = [
    {"order_number": "00421", "name": "Renée Müller", "amount": "1250.75"},
    {"order_number": "7", "name": "Ada", "amount": "12.50"},
]
HEADER = "order_number,name,amount\n"


def read(data, inputs=INPUTS, **options):
    return read_rows(
        io.BytesIO(data.encode() if isinstance(data, str) else data), ListSpec(inputs, **options)
    )


def refusal(data, **options):
    with pytest.raises(CorebankError) as caught:
        read(data, **options)
    return caught.value.message


def xlsx(*sheets, **styles):
    book = Workbook()
    book.remove(book.active)
    for lines in sheets:
        sheet = book.create_sheet(f"Tab {len(book.worksheets) + 1}")
        for line in lines:
            sheet.append(line)
    for cell, style in styles.items():
        sheet[cell].number_format = style
    book.save(saved := io.BytesIO())
    return saved.getvalue()


SHEET = [["Order Number", "Name", "Amount"], ["00421", "Renée Müller", 1250.75], [7, "Ada", 12.5]]
SAVED_AS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "UTF-16 with no mark, under a Greek title": ("Παραγγελίες\n" + CLEAN).encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "old line ends": CLEAN.replace("\n", "\r") + "\x1a",
    "semicolons": "sep=;\nOrder Number;NAME;Amount\n00421;Renée Müller;1.250,75\n7;Ada;12,5\n",
    "title and gaps": 'Orders, "March" 2027\n\n' + CLEAN.replace("\n", "\n,,\n \n"),
    "extra columns": "Note,amount,Order-Number:,name,\n"
    '"a, b",1250.75,00421,Renée Müller,x\n#N/A,12.5,7,Ada,\n',
    "padding": " order_number , name , amount\n"
    ' "00421" , Renée\u00a0Müller , "$1,250.75" \n\u200b7,Ada,12.50,\n',
    "kept as text": HEADER + '"=""00421""",Renée Müller,1 250.75\n\'7,Ada,12.50',
    "a header on each page": CLEAN.replace("\n7", "\n" + HEADER + "7"),
    "JSON Lines": "// orders\n"
    '{"Order Number": "00421", "name": "Renée Müller", "amount": 1250.75, "x": [1]}\n\n'
    '{"amount": 12.50, "orderNumber": 7, "name": "Ada"}',
    "a JSON array": '[\n{"order_number": "00421", "name": "Renée Müller", "amount": "1250.75"},\n'
    '{"order_number": "7", "name": "Ada", "amount": 12.5}]',
    "a workbook": xlsx([["Read me"]], [["Orders"], [], *SHEET]),
    "zeros from a format": xlsx([SHEET[0], [421, "Renée Müller", 1250.7500000000002], SHEET[2]], A2="00000"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_list_gives_the_same_rows_however_it_was_saved(form):
    assert [row.inputs for row in read(SAVED_AS[form]).rows] == EXPECTED


BAD_ROWS = [
    (HEADER + "1,,5", 'Row 2, column "name": it is empty.'),
    (HEADER + "\n1,Ada", 'Row 3, column "amount": it is empty.'),
    (HEADER + "1,Ada,ten", "Row 2, column \"amount\": 'ten' is not an amount of money"),
    (HEADER + "1,Ada,1,250.00", "Row 2: it has 4 cells and the header has 3."),
    ("order_number,name,amount,note\n1,Ada,1,250.00,", "Row 2: it has 5 cells and the header has 4."),
    (HEADER + "1.23457E+11,Ada,5", 'Row 2, column "order_number": a spreadsheet has rounded this number.'),
    (HEADER + '1,"Ada" Finch,5', "Row 2: a quotation mark is not closed at the end of its cell."),
    (HEADER + "1,#REF!,5", 'Row 2, column "name": it holds the spreadsheet error #REF!.'),
    ("order_number;name;amount\n1;Ada;1.255", 'Row 2, column "amount": its one mark'),
    (
        '{"order_number": 1, "name": "A", "amount": 1, "Amount": 2}',
        'Row 1, column "amount": it is given twice',
    ),
    ('{"order_number": 1, "name": ["A"], "amount": 1}', 'Row 1, column "name": it is not one text'),
    ('{"order_number": 1, "name": "A", "amount": 1}\n{"name": ', "Row 2: it is not valid JSON"),
    (xlsx([SHEET[0], [1, "Ada", "=2*3"]]), 'Row 2, column "Amount": its formula was never calculated.'),
    (
        xlsx([SHEET[0], [4111111111111111, "Ada", 1]]),
        'Row 2, column "Order Number": a spreadsheet keeps only',
    ),
    (xlsx([SHEET[0], [1, "Ada", 0.05]], C2="0%"), 'Row 2, column "Amount": it is formatted as a percentage'),
]


@pytest.mark.parametrize(("data", "message"), BAD_ROWS, ids=[message for _, message in BAD_ROWS])
def test_a_bad_row_is_told_its_place_and_cause(data, message):
    row = read(data).rows[-1]
    assert row.fault.message.startswith(message)
    assert row.inputs == {}


UNREADABLE = [
    ("", "The list is empty."),
    ("order_number,name\n1,Ada", "no column headed amount. Row 1 has: order_number, name."),
    ("order_number,name,amount,Amount\n1,Ada,1,2", 'columns 3 ("amount") and 4 ("Amount") each name amount'),
    (HEADER + '1,"Ada,5\n2,"Bob",6\n', "Row 2: a quotation mark is not closed"),
    (CLEAN.encode() + "8,Zoë,1".encode("cp1252"), "Line 4 is not valid utf-8."),
    (b"\xd0\xcf\x11\xe0rest", "an old .xls workbook"),
    (xlsx(SHEET)[:900], "not an xlsx workbook, or is damaged"),
    (b"%PDF-1.4\n\0\0stream", "The file is not text."),
    (xlsx(SHEET, SHEET), 'The sheets "Tab 1", "Tab 2" each hold such a list. Choose one with --sheet.'),
]


@pytest.mark.parametrize(("data", "message"), UNREADABLE, ids=[message for _, message in UNREADABLE])
def test_a_list_that_cannot_be_read_says_why(data, message):
    assert message in refusal(data)


def test_options_settle_what_is_ambiguous():
    assert len(read(xlsx(SHEET, SHEET[:2]), sheet="Tab 2").rows) == 1
    assert read((HEADER + "1,Пётр,5").encode("cp1251"), encoding="cp1251").rows[0].inputs["name"] == "Пётр"
    renamed = read(CLEAN.replace("amount", "Net Total"), headers={"amount": "net total"})
    assert [row.inputs for row in renamed.rows] == EXPECTED


def test_a_workbook_is_read_past_the_size_that_it_claims():
    with zipfile.ZipFile(io.BytesIO(xlsx(SHEET))) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        assert b'"A1:C3"' in old.read("xl/worksheets/sheet1.xml")
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"A1:C3"', b'"A1:A1"'))
    assert [row.inputs for row in read(saved.getvalue()).rows] == EXPECTED


def test_a_workbook_gives_dates_booleans_and_masks_as_they_are_shown():
    inputs = {"due": InputSpec(type="date"), "paid": InputSpec(type="boolean"), "code": InputSpec()}
    data = xlsx([list(inputs), [datetime(2027, 2, 3), True, 1234]], C2="000\\-000")
    assert read(data, inputs).rows[0].inputs == {"due": "2027-02-03", "paid": "true", "code": "001-234"}


def test_an_optional_input_may_be_blank_or_have_no_column():
    inputs = {"name": InputSpec(), "memo": InputSpec(optional=True)}
    assert read("name,memo\nAda,", inputs).rows[0].inputs == {"name": "Ada"}
    assert read("name,memos\nAda,x", inputs).notes == ["No column gives the optional memo."]


def test_a_list_of_writes_needs_a_key_of_its_own_for_each_row():
    assert "A write needs a key for each row" in refusal(CLEAN, keyed=True)
    found = read("Idempotency Key,name\nk1,Ada\n,Bob\nk1,Ada", {"name": InputSpec()}, keyed=True).rows
    assert [row.key for row in found] == ["k1", None, None]
    assert found[1].fault.message == 'Row 3, column "Idempotency Key": it is empty.'
    assert found[2].fault.message.startswith('Row 4, column "Idempotency Key": row 2 has the same key.')


def test_a_sensitive_value_stays_out_of_messages():
    inputs = {"pin": InputSpec(type="integer", sensitive=True)}
    assert "12x4" not in read("pin\n12x4", inputs).rows[0].fault.message
    assert "12x4" not in refusal("12x4\n", inputs=inputs)


@pytest.mark.parametrize(
    "make",
    [
        lambda count: "name\n" + "Ada\n\n" * count,
        lambda count: '{"name": "Ada"}\n' * count,
        lambda count: xlsx([["name"], *[["Ada"]] * count]),
    ],
)
def test_the_limit_on_rows_is_exact(monkeypatch, make):
    for module in (rows, text):
        monkeypatch.setattr(module, "MAX_ROWS", 5)
    inputs = {"name": InputSpec()}
    assert len(read(make(5), inputs).rows) == 5
    for count in (6, 100):
        assert refusal(make(count), inputs=inputs).startswith("The list has over 1,000,000 rows.")


def test_a_header_that_is_nearly_right_is_suggested_and_not_taken():
    assert '--column "order_number=Order No."' in refusal("Orders\nOrder No.,name,amount\n7,Ada,1\n")
