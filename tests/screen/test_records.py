"""A table gives its records and nothing else, whatever their shape and language."""

from types import SimpleNamespace

import pytest

from corebank_agent.capability.schema import ColumnSpec, Reading, ReadTable, Step, Target
from corebank_agent.discovery.compile.screens import markers
from corebank_agent.discovery.compile.tables import record_checks_for_reads
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.errors import Stop
from corebank_agent.screen import describe, reading
from corebank_agent.screen.places import grids, places
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings
from tests.screen.recorded import BINDINGS, cell, read

ICON = '<a href="#{0}"><img alt="{0}" width=9 height=9></a>'.format


def table(*rows):
    """A row is `a|b`, with `^` before headers. A cell may start with its attributes, as in `colspan=2:a`."""

    def line(row):
        tag = "th" if row.startswith("^") else "td"
        cells = (each.rpartition(":") for each in row.lstrip("^").split("|"))
        return "<tr>" + "".join(f"<{tag} {more}>{text}</{tag}>" for more, _, text in cells)

    return "<table>" + "".join(row if row.startswith("<t") else line(row) for row in rows) + "</table>"


def records(snapshot, *headers, optional=False):
    action = ReadTable(
        type="read_table", output="t", columns={f"c{n}": each for n, each in enumerate(headers)}
    )
    columns = dict.fromkeys(action.columns, ColumnSpec(optional=optional))
    try:
        texts = reading.table_texts(action, snapshot, BINDINGS)
        return ["|".join(map(str, reading.typed_row(row, columns, "de_DE", 1).values())) for row in texts]
    except Stop as stop:
        return stop.code


TWO = ["7|Miete|offen", "|Ann|gestern", "9|Strom|neu", "|Ben|heute"]
SUMS = ["^Beleg|Text|Betrag", "B-1|Miete|10,50", "B-2|Strom|2,00"]
PLAIN = ["B-1|10,50", "B-2|2,00"]
CASES = {
    "two_lines": (["^Nr|Titel|Stand", "^|Von|Wann", *TWO], ("Nr", "Von"), ["7|Ann", "9|Ben"]),
    "two_lines_one_record": (["^Nr|Titel|Stand", "^|Von|Wann", *TWO[:2]], ("Nr", "Stand"), ["7|offen"]),
    "two_lines_empty": (["^Nr|Titel|Stand", "^|Von|Wann"], ("Nr", "Stand"), []),
    "two_lines_by_kind": (
        ["^Name|Saldo", "^Ort|Seit", "Ann|1,00", "Ulm|01.02.2027", "Ben|2,00", "Hof|03.04.2027"],
        ("Name", "Seit"),
        ["Ann|01.02.2027", "Ben|03.04.2027"],
    ),
    "two_lines_by_spans": (
        ["^rowspan=2:Nr|Von|An", "^colspan=2:Zweck", "rowspan=2:7|Ann|Ben", "colspan=2:Miete"],
        ("Nr", "Zweck"),
        ["7|Miete"],
    ),
    "a_line_is_missing": (
        ["^Nr|Titel|Stand", "^|Von|Wann", *TWO * 20, TWO[0], *TWO],
        ("Nr", "Stand"),
        "value_unreadable",
    ),
    "a_name_on_two_rows": (
        ["^Loan|Due", "^Number|Date", "7|01.02.2027", "9|03.04.2027"],
        ("Loan Number", "Due Date"),
        ["7|01.02.2027", "9|03.04.2027"],
    ),
    "spanning_header": (
        ["^rowspan=2:Nr|colspan=2:Soll|colspan=2:Haben", "^Tag|Summe|Tag|Summe", "7|a|1|b|2"],
        ("Nr", "Haben / Summe"),
        ["7|2"],
    ),
    "merged_key": (
        ["^Konto|Text", "rowspan=2:K1|a", "b", "K2|c"],
        ("Konto", "Text"),
        ["K1|a", "K1|b", "K2|c"],
    ),
    "blank_key": (
        ["^Konto|Text|Betrag", "K1|a|5", "|b|5", "K2|c|7", "|d|1"],
        ("Konto", "Text"),
        ["K1|a", "K1|b", "K2|c", "K2|d"],
    ),
    "repeated_header": ([*SUMS, SUMS[0], "B-3|Gas|1,00"], ("Beleg", "Betrag"), [*PLAIN, "B-3|1,00"]),
    "total": ([*SUMS, "Summe||12,50"], ("Beleg", "Betrag"), PLAIN),
    "total_with_no_key": ([*SUMS, "|Summe|12,50"], ("Text", "Betrag"), ["Miete|10,50", "Strom|2,00"]),
    "total_of_one": ([*SUMS[:2], "Summe||10,50"], ("Beleg", "Betrag"), PLAIN[:1]),
    "total_of_all_pages": ([*SUMS, "<b>Gesamt</b>||<b>99,00</b>"], ("Beleg", "Betrag"), PLAIN),
    "total_in_the_foot": ([*SUMS, "<tfoot>", "B-9|x|3,00"], ("Beleg", "Betrag"), PLAIN),
    "subtotals": (
        [*SUMS, "Teil||12,50", "B-3|Gas|1,00", "B-4|Öl|-3,00", "Teil||-2,00", "Summe||10,50"],
        ("Beleg", "Betrag"),
        [*PLAIN, "B-3|1,00", "B-4|-3,00"],
    ),
    "a_record_that_equals_the_sum": ([*SUMS, "B-3|Gas|12,50"], ("Beleg", "Betrag"), [*PLAIN, "B-3|12,50"]),
    "total_or_record": (["^Text|Betrag", "a|10", "b|10", "c|20"], ("Text", "Betrag"), "value_unreadable"),
    "sort_controls": (
        [f"^Status {ICON('up')}{ICON('down')}|Status Information", "open|none"],
        ("Status", "Status Information"),
        ["open|none"],
    ),
    "sealed_with_its_sort_controls": (
        [f"^Status {ICON('up')} {ICON('down')}|Text", "open|none"],
        ("Status up down",),
        ["open"],
    ),
}


@pytest.mark.parametrize(("rows", "headers", "ends"), CASES.values(), ids=CASES)
def test_the_records(see, rows, headers, ends):
    assert records(see(table(*rows)), *headers) == ends


def test_an_optional_column_is_not_filled_from_above(see):
    snapshot = see(table("^Scheck|Text", "101|a", "|b"))
    assert records(snapshot, "Scheck", "Text", optional=True) == ["101|a", "None|b"]


def test_a_header_is_named_without_its_sort_controls(see):
    sorts = f'<a href="#s">Status <img alt="ascending" width=9 height=9></a>{ICON("down")}'
    (frame,) = see(table(f"^{sorts}|Status Information", "open|none")).frames
    (grid,) = grids(frame)
    assert [grid.header_text(each) for each in grid.headers()] == ["Status", "Status Information"]
    assert [place.label_text for place in places(frame)] == ["Status", "Status Information"]


def test_labels_and_values_that_take_turns_are_no_header(see):
    rows = "<tr><th>Priority:<td>minor<th>Milestone:<td>January<tr><th>Amount:<td>5.00<th>Owner:<td>Ann"
    (frame,) = see(f"<table>{rows}</table>").frames
    assert grids(frame) == []
    assert [place.label_text for place in places(frame)] == ["Priority", "Milestone", "Amount", "Owner"]


def test_a_screen_is_known_by_a_heading_that_holds_no_data(see):
    seen = ScreenSample(see("<h2>#33 assigned task</h2><h2>Description</h2>"), Bindings({"k": "33"}), ())
    assert [check.text for check in markers("top", [seen], lambda _: False)] == ["Description"]


def test_a_value_is_read_from_a_part_of_a_link(see):
    counts = '<a href="/c">closed: {}</a> <a href="/a">active: 23</a>'.format
    snapshot = see(counts(3))
    (target,) = describe.sentence_targets(snapshot.frames[0].named("closed: 3")[0], "3", snapshot, BINDINGS)
    assert read(see(counts(12)), target) == "12"


def keyed(column):
    return Target(
        role="cell", anchor={"relation": "grid", "key": "{k}", "key_column": "Nr", "column": column}
    )


def test_a_key_finds_the_second_line_and_a_group_is_not_taken_for_its_first_row(see):
    nine = Bindings({"k": "9"})
    assert read(see(table("^Nr|Titel|Stand", "^|Von|Wann", *TWO)), keyed("Von"), bindings=nine) == "Ben"
    group = ["^Nr|Art|Saldo", "7|Giro|5", "9|Giro|1"]
    assert read(see(table(*group, "|Spar|2")), keyed("Saldo"), bindings=nine) == "target_ambiguous"
    assert read(see(table(*group, "|Summe|6")), keyed("Saldo"), bindings=nine) == "1"


def test_the_seal_says_which_links_are_no_part_of_a_value(see):
    link = '<a href="/x">Bearbeiten</a>'
    snapshot = see(table(f"Stand|Offen {link}", f"Ort|Ulm {link}"))
    (target, *_) = describe.value_targets(places(snapshot.frames[0])[0].slot, snapshot, BINDINGS)
    assert (target.reading.without, read(snapshot, target)) == (["Bearbeiten"], "Offen")
    sealed = cell("Stand").model_copy(update={"reading": Reading()})
    assert read(see(table('Stand|Offen <a href="/x">Edit</a>')), sealed) == "value_unreadable"


def test_a_list_is_tied_to_its_input_by_its_own_rows_and_not_by_a_list_beside_it(see):
    lists = table("^Karte|Konto", "K-1|20455") + table("^Beleg|Zahler", "B-1|20455", "B-2|20455")
    searched = SimpleNamespace(planned=SimpleNamespace(inputs={"k"}), before=Snapshot(0, []), node=None)
    seen = ScreenSample(see(f"<h2>Konto 20455</h2>{lists}"), BINDINGS, [searched])
    step = Step(id="read", action=ReadTable(type="read_table", output="t", columns={"id": "Beleg"}))
    found = record_checks_for_reads([step], [seen], lambda _: False, None)
    assert {check.at.column for check in found if hasattr(check, "at")} == {"Zahler"}


def test_a_last_row_that_repeats_the_records_words_is_no_total(see):
    rows = ["Miete|monatlich|10,00", "Strom|monatlich|20,00", "Seite|monatlich|30,00"]
    snapshot = see(table("^Empfänger|Takt|Betrag", *rows))
    assert records(snapshot, "Empfänger", "Takt", "Betrag") == rows
