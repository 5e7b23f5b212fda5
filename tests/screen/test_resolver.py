"""Rungs, sections, conditions, places and tables, and the words of each stop."""

import pytest

from corebank_agent.capability.schema import ColumnSpec, ReadTable, Screen, Target
from corebank_agent.errors import Stop
from corebank_agent.screen import reading
from corebank_agent.screen.conditions import mismatch
from corebank_agent.screen.places import shown_values
from corebank_agent.screen.resolver import resolve
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.screen.templates import Bindings
from tests.screen.recorded import (
    BINDINGS,
    DETAILS,
    HEADING,
    SCREEN,
    VIEW,
    cases,
    cell,
    field,
    lay_out,
    read,
    results,
    which,
)

GRIDS, LAYOUTS = cases("grids"), cases("layouts")
ALIASED = Bindings({"number": "20455"}, aliases={"Loan Number": ["Note No"]})
TICK_A, TICK_B = "<input type=checkbox name=a>", "<input type=checkbox name=b>"
LOANS = "Loan Number|Borrower"
HISTORY = ReadTable(type="read_table", columns={"day": "Date", "sum": "Amount"}, output="rows")


def table(*rows, head=None):
    top = "<tr>" + "".join(f"<th>{text}" for text in head.split("|")) if head else ""
    return f"<table>{top}" + "".join("<tr><td>" + row.replace("|", "<td>") for row in rows) + "</table>"


def framed(see, **pages):
    return Snapshot(1, tuple(Frame(name, data=see(html).frames[0].data) for name, html in pages.items()))


def stop_of(call, *arguments):
    with pytest.raises(Stop) as raised:
        call(*arguments)
    return raised.value.code, raised.value.message


@pytest.mark.parametrize(
    ("row", "rung"),
    [
        ("Loan Number|<input>", "semantic_exact"),
        ("LOAN NUMBER *:|<input>", "semantic_normalized"),
        ("Loan Number|<input placeholder=00000>", "structural_anchor"),
        ("Note No|<input>", "alias"),
    ],
)
def test_each_rung(see, row, rung):
    assert resolve(field("Loan Number"), see(table(row)), ALIASED).rung == rung


def test_another_frame_counts_only_once_the_recorded_one_is_gone(see):
    target = Target(role="link", name={"value": "Go"}, scope={"frame": "work"})
    link = "<a href=#a>Go</a>"
    assert resolve(target, framed(see, menu="Menu", main=link), BINDINGS).rung == "other_frame"
    assert which(framed(see, menu=link, work="Wait"), target) == "target_not_found"
    assert which(framed(see, menu=link, main=link), target) == "target_ambiguous"


@pytest.mark.parametrize(
    ("html", "target", "ends"),
    [
        (f"{TICK_A} Joint {TICK_B} Sole", field("Joint", "checkbox"), "a"),
        (f"{TICK_A} Joint {TICK_B} Sole", field("Sole", "checkbox"), "b"),
        (f"Joint {TICK_A} Sole {TICK_B}", field("Sole", "checkbox"), "b"),
        (table("Kind|<input type=radio name=a>New <input type=radio name=b>Old"), field("Old", "radio"), "b"),
        (table(f"{TICK_A}|Joint|{TICK_B}|Sole"), field("Joint", "checkbox"), "a"),
        (table(f"Joint|{TICK_A}|Sole|{TICK_B}"), field("Sole", "checkbox"), "b"),
        (table("Amount|$ <input name=a> per month"), field("Amount"), "a"),
        (table("Amount|<input name=a><br><small>No commas</small>", "Fee|<input name=b>"), field("Fee"), "b"),
        (table("Amount|<input name=a> <input name=b>"), field("Amount"), "target_ambiguous"),
        (table("Amount|<input name=a hidden><input name=b>"), field("Amount"), "b"),
        (table("Amount||Fee|<input name=a>"), field("Amount"), "target_not_found"),
        (table("Amount|<label>Fee <input name=a></label>"), field("Amount"), "target_not_found"),
        (table("Amount|<label for=b>Fee</label><input id=b name=a>"), field("Amount"), "target_not_found"),
        ("<input style='position:absolute;left:-999px' title=Fee>", field("Fee"), "target_not_found"),
        ("<a href=#a>Order 204551</a> <a href=#b>Order 20455</a>",
         Target(role="link", name={"value": "Order {number}", "match": "template"}), "b"),
        (table("Home|<a href=#a>Edit</a>", "Work|<a href=#b>Edit</a>"),
         Target(role="link", name={"value": "Edit"}, anchor={"relation": "row_of", "text": "Work"}), "b"),
        (table("204551|<a href=#a>Edit</a>", "<b>20455</b>|<a href=#b>Edit</a>"),
         Target(role="link", name={"value": "Edit"}, anchor={"relation": "grid", "key": "{number}"}), "b"),
        (table("20455|<a href=#a>Delete</a>", head="Loan Number|"), VIEW, "target_not_found"),
        (table("<td rowspan=2>20455|<a href=#a>View</a>", "|<a href=#b>View</a>", head="|Loan Number|"),
         VIEW, "target_ambiguous"),
    ],
)  # fmt: skip
def test_controls(see, html, target, ends):
    assert which(see(html), target) == ends


@pytest.mark.parametrize(
    "section",
    [
        "<h3>TITLE</h3>BODY",
        "<p><b>TITLE</b></p>BODY",
        "<fieldset><legend>TITLE</legend>BODY</fieldset>",
        "<section aria-label=TITLE>BODY</section>",
        "<div data-ui=TITLE>BODY</div>",
        "<table><tr><th>TITLE<tr><td>BODY</table>",
        "<div style='float:left;width:40%'><h3>TITLE</h3>BODY</div>",
        "<div style='float:left;width:40%' data-ui=TITLE>BODY</div>",
    ],
)
def test_a_repeated_label_is_told_apart_by_its_section(see, section):
    def part(title, row):
        return section.replace("TITLE", title).replace("BODY", table(row))

    both = see(HEADING + part("Savings", "Balance|1") + part("Checking", "Balance|2"))
    endings = [read(both, cell("Balance", title)) for title in ("Savings", "Checking", None)]
    assert endings == ["1", "2", "target_ambiguous"]
    one = see(HEADING + part("Savings", "Opened|1") + part("Checking", "Balance|2"))
    assert read(one, cell("Balance", "Savings")) == "target_not_found"
    assert read(one, cell("Balance", "Loan Detail")) == "2"


@pytest.mark.parametrize("title", ["<h2>Escrow</h2>", "<h3>Escrow</h3>", "<p><b>Escrow</b></p>", ""])
def test_of_twins_in_a_section_the_one_directly_under_its_title_is_meant(see, title):
    snapshot = see(HEADING + table("Balance|1") + title + table("Balance|2"))
    assert read(snapshot, cell("Balance", "Loan Detail")) == ("1" if title else "target_ambiguous")
    assert read(snapshot, cell("Balance")) == "target_ambiguous"


def test_a_grid_on_the_same_screen_is_no_twin(see):
    history = table("May|Late", "June|Paid", head="Month|Status")
    assert read(see(table("Status|Current") + history), cell("Status")) == "Current"


@pytest.mark.parametrize(
    ("row", "value"),
    [
        ("Flag|<input type=checkbox checked>", "true"),
        ("Flag|<input type=checkbox>", "false"),
        ("Flag|<input type=radio name=a>Low <input type=radio name=a checked>High", "High"),
        ("Flag|<img alt=Raised width=9 height=9>", "Raised"),
        ("Flag|12 Main St<br>Salem", "12 Main St Salem"),
        ("Flag|Re: <b>late</b> fee", "Re: late fee"),
        ("Flag|<input type=password value=x>", "value_unreadable"),
    ],
)
def test_what_a_value_is_read_from(see, row, value):
    assert read(see(table(row)), cell("Flag")) == value


def test_a_cell_of_a_grid(see):
    def under(column):
        return Target(role="cell", anchor=VIEW.anchor.model_copy(update={"column": column}))

    plain = see(table("20455|5.00|-|7.00", head="Loan Number|Fee|Tax|Sum"))
    assert [read(plain, under(column)) for column in ("Fee", "Tax", "Sum")] == ["5.00", "-", "7.00"]
    signed = see(table("20455|5.00|-|7.00", head="Loan Number|Fee||Sum"))
    assert [read(signed, under(column)) for column in ("Fee", "Sum")] == ["5.00-", "-7.00"]
    spanned = see(
        "<table><tr><th rowspan=2>Loan Number<th colspan=2>Now<th colspan=2>Then"
        "<tr><th>Fee<th>Sum<th>Fee<th>Sum<tr><td>20455<td>1<td>2<td>3<td>4</table>"
    )
    assert [read(spanned, under(each)) for each in ("Then / Fee", "Fee")] == ["3", "target_ambiguous"]


def test_a_value_recorded_below_its_label(see):
    target = Target(role="cell", anchor={"relation": "below", "text": "Status"})
    assert read(see(table("Status|Officer", "Current|Reed")), target) == "Current"
    assert read(see(table("Current|Reed", head="Status|Officer")), target) == "Current"
    assert read(see(table("<b>Status</b>|Current", "<b>Officer</b>|Reed")), target) == "Current"
    assert read(see(table("|Reed", head="Status|Officer")), target) == "value_empty"
    assert read(see(table("Late|Reed", "Paid|Lee", head="Status|Officer")), target) == "target_not_found"


@pytest.mark.parametrize(
    ("check", "html", "holds"),
    [
        ({"text": "Loan Detail"}, "<table><tr><td><b>LOAN DETAIL</b></table>", True),
        ({"text": "Loan Detail"}, "<a href=#>Loan Detail</a>", False),
        ({"text": "Loan Detail"}, "<h2>No Loan Detail</h2><h2 hidden>Loan Detail</h2>", False),
        ({"text": "No loan matches."}, "<p><b>No</b> loan <i>matches</i>.</p>", True),
        ({"text": "Loan {number} not found"}, "<p>Loan <b>20455</b> not found</p>", True),
        ({"text": "Loan {number}"}, "<h2>Loan 204551</h2>", False),
        ({"text": "Loan {number}"}, "<p>Loan 20455</p><h2>Loan 204551</h2>", False),
        ({"text": "{number}"}, "<input value=20455>", False),
        ({"status": 404}, "Fine", False),
        ({"no_row": "Loan Number"}, table(head=LOANS), True),
        ({"no_row": "Loan Number"}, table(head=LOANS).replace("</table>", "<tr><td colspan=2>None"), True),
        ({"no_row": "Loan Number"}, table("1|Ann", head=LOANS), False),
        ({"no_row": "Loan Number"}, table("1|", head=LOANS), False),
        ({"no_row": "Loan Number"}, table("Loan Number|<input>"), False),
        ({"no_row": "Loan Number"}, "<h2>Loan Number</h2>", False),
        ({"no_row": "Loan Number", "key": "{number}"}, table("204551|Ann", head=LOANS), True),
        ({"no_row": "Loan Number", "key": "{number}"}, table("20455|Ann", head=LOANS), False),
        ({"no_row": "Loan Number", "key": "{number}"}, table("Loan Number|20455", "Borrower|Ann"), False),
    ],
)  # fmt: skip
def test_conditions(see, check, html, holds):
    assert (mismatch(Screen(shows=[check]), see(html), BINDINGS) is None) == holds


@pytest.mark.parametrize("name", GRIDS)
def test_a_grid_that_has_the_row_is_never_taken_for_one_without(see, name):
    snapshot = see(results(GRIDS[name], ["1", "20455"], borrower="<b>Ann</b> <a href=#>Lee</a>"))
    for check in ({"no_row": "Loan Number"}, {"no_row": "Loan Number", "key": "{number}"}):
        assert mismatch(Screen(shows=[check]), snapshot, BINDINGS)


@pytest.mark.parametrize(
    "name",
    ["table", "bare_table", "header_cells", "spacer_cell", "two_pairs_to_a_row", "nested_tables", "spans",
     "header_row_above", "definition_list", "flex_rows", "stacked_divs", "line_breaks",
     "plain_lines", "flex_cards"],
)  # fmt: skip
def test_places_are_the_labelled_values(see, name):
    assert shown_values(see(HEADING + lay_out(LAYOUTS[name], list(DETAILS.items()))).frames[0]) == DETAILS


def test_a_table_gives_its_records_alone(see):
    html = table("02/03/2027|x|$1.00", "||", "02/04/2027|y|($2.00)", head="Date|Memo|Amount")
    more = "<tr><td colspan=3>March<tr><th>Date<th>Memo<th>Amount"
    more += "<tr><td>03/01/2027<td><td>3<tr><td colspan=2>Total<td>2"
    texts = reading.table_texts(HISTORY, see(html.replace("</table>", more)), BINDINGS)
    columns = {"day": ColumnSpec(type="date"), "sum": ColumnSpec(type="money")}
    assert [list(reading.typed_row(row, columns, "en_US", 1).values()) for row in texts] == [
        ["2027-02-03", "1.00"], ["2027-02-04", "-2.00"], ["2027-03-01", "3.00"],
    ]  # fmt: skip


def test_a_record_that_does_not_fit_the_columns_is_not_dropped(see):
    html = table("02/03/2027|x|$1.00", head="Date|Memo|Amount")
    html = html.replace("</table>", "<tr><td>02/04/2027<td colspan=2>$2.00")
    assert reading.table_texts(HISTORY, see(html), BINDINGS)[1] == {"day": "02/04/2027", "sum": ""}


def test_the_words_of_each_stop(see):
    twins = see(f"<h2>Overview</h2>{table('Balance|1')}<h2>Summary</h2>{table('Balance|2')}")
    assert stop_of(resolve, cell("Balance"), twins, BINDINGS) == (
        "target_ambiguous",
        'Wanted one cell beside "Balance" in frame "top"; found 2: under "Overview", and under "Summary". '
        "The screen does not say which is meant, so a person must.",
    )
    renamed = see("<h2>Inquiry</h2><button>Find</button>")
    assert stop_of(resolve, Target(role="button", name={"value": "Search"}), renamed, BINDINGS) == (
        "target_not_found",
        'Wanted one button "Search" in frame "top"; found none, on a screen showing "Inquiry", where each '
        'button is one of "Find". If the application has changed, `corebank repair` can mend the capability.',
    )
    assert stop_of(resolve, VIEW, see(results(GRIDS["table"], ["204551", "204559"])), BINDINGS) == (
        "target_not_found",
        'Wanted one link "View" in the row whose "Loan Number" is "20455" in frame "top"; found none, on a '
        'screen showing "Results", where no row has that "Loan Number". '
        "If the application has changed, `corebank repair` can mend the capability.",
    )
    assert mismatch(SCREEN, see(HEADING + table("Loan Number|204551")), BINDINGS).message == (
        'Wanted "20455" beside "Loan Number" in frame "top"; found "204551". '
        "This is not what was asked for, so the run went no further. "
        "If the task writes, its effect says whether anything had been sent."
    )
    assert mismatch(SCREEN, see("<h2>System Notice</h2>"), BINDINGS).message == (
        'Wanted the text "Loan Detail" in frame "top"; found a screen showing "System Notice". '
        "The capability does not know this screen, so a person must look at it."
    )
    assert stop_of(reading.typed, "", ColumnSpec(), "en_US", "there") == (
        "value_empty",
        "Wanted a value there; found a blank. If a blank is a fair answer, mark the output `optional`.",
    )
    assert stop_of(reading.typed, "9,1O4", ColumnSpec(type="money", sensitive=True), "en_US", "there") == (
        "value_unreadable",
        "Wanted a value of type money there; found a value that does not parse. Nothing is guessed from it.",
    )
    two = see(table(head="Date|Amount") + "<h2>Pending</h2>" + table(head="Date|Amount"))
    assert stop_of(reading.table_texts, HISTORY, two, BINDINGS) == (
        "target_ambiguous",
        'Wanted one table with the columns "Date", "Amount" in frame "top"; found 2: under no title, and '
        'under "Pending". The screen does not say which is meant, so a person must.',
    )


def test_a_stored_snapshot_resolves_as_the_live_one_did(see):
    stored = see(results(GRIDS["table"], ["204551", "20455"])).stored()
    assert which(Snapshot.from_stored(stored), VIEW) == "1"


def test_a_button_beside_another_is_not_its_label(see):
    buttons = table("<button>Cleared</button>|<button>Void</button>")
    assert read(see(table("Cleared:|$5.00") + buttons), cell("Cleared")) == "$5.00"


def test_a_frame_that_nobody_has_looked_into_has_its_nodes_under_its_root(see):
    frame = Frame("top", data=see("<p>One</p><p>Two</p>").frames[0].data)
    assert [node.name for node in frame.root.children] == ["One", "Two"]
