"""What was recorded on a plain table, replayed on other layouts: the right value or a stop."""

import pytest

from tests.screen.recorded import (
    ANSWER,
    DETAILS,
    HEADING,
    VIEW,
    Stopped,
    cases,
    cell,
    field,
    lay_out,
    look_up,
    read,
    results,
    which,
)

LAYOUTS, GRIDS = cases("layouts"), cases("grids")
PAIRS = list(DETAILS.items())
BALANCE = "Principal Balance"
NO_STATUS = list((DETAILS | {"Status": ""}).items())
HARMLESS = {
    "unchanged": PAIRS,
    "reordered": PAIRS[::-1],
    "decorated": [(f"{label.upper()}:&nbsp;", value) for label, value in PAIRS],
    "in fields": [(label, f'<input readonly size=9 value="{value}">') for label, value in PAIRS],
    "one more": [*PAIRS[:5], ("Officer", "J. Reed"), PAIRS[5]],
}
# Each fault, and the output that it must stop. The others are right, or stop too.
FAULTS = {
    "two balances": ([*PAIRS, (BALANCE, "$3.00")], BALANCE),
    "lookalike": ([(f"Original {k}" if k == BALANCE else k, v) for k, v in PAIRS], BALANCE),
    "empty": (NO_STATUS, "Status"),
    "empty before a new label": ([*NO_STATUS[:5], ("Officer", "J. Reed"), NO_STATUS[5]], "Status"),
    "empty at the end": ([*NO_STATUS[:4], NO_STATUS[5], NO_STATUS[4]], "Status"),
    "another record": ([("Loan Number", "204551"), *PAIRS[1:], ("Linked Loan", "20455")], BALANCE),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_harmless_change_gives_the_answer(see, name):
    for change, pairs in HARMLESS.items():
        assert look_up(see(HEADING + lay_out(LAYOUTS[name], pairs))) == ANSWER, change


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_fault_stops_and_gives_no_other_value(see, name):
    for fault, (pairs, stopped) in FAULTS.items():
        got = look_up(see(HEADING + lay_out(LAYOUTS[name], pairs) + "<p>Printed by J. Reed</p>"))
        assert isinstance(got[stopped], Stopped), (fault, got[stopped])
        assert all(isinstance(got[k], Stopped) or got[k] == ANSWER[k] for k in got), (fault, got)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_field_is_found_by_its_label(see, name):
    labels = ["Borrower Name", "Loan Number", "Branch", "Officer"]
    for form in ("{}", "{}:", "{} <i>*</i>"):
        pairs = [(form.format(label), f"<input size=9 name=n{n}>") for n, label in enumerate(labels)]
        snapshot = see(f"<h2>Inquiry</h2><form>{lay_out(LAYOUTS[name], pairs)}<input type=submit></form>")
        assert [which(snapshot, field(label)) for label in labels] == ["n0", "n1", "n2", "n3"], form


@pytest.mark.parametrize(
    ("rows", "ends"),
    [
        pytest.param(rows, group["ends"], id=f"{name}-{n}")
        for name, group in cases("values").items()
        for n, rows in enumerate(group["rows"])
    ],
)
def test_the_balance(see, rows, ends):
    plain = {label: f"<tr><td>{label}</td><td>{value}</td></tr>" for label, value in PAIRS}
    changed = plain | {BALANCE: rows.replace("ROW", plain[BALANCE])}
    got = look_up(see(f"{HEADING}<table>{''.join(changed.values())}</table>"))[BALANCE]
    assert got in (ends if isinstance(ends, list) else [ends]), rows


@pytest.mark.parametrize("html", cases("empty_status"), ids=range(len(cases("empty_status"))))
def test_a_blank_never_reads_on(see, html):
    got = read(see(HEADING + html), cell("Status"))
    assert isinstance(got, Stopped), (got, html)


@pytest.mark.parametrize("name", GRIDS)
def test_a_row_is_found_by_its_key(see, name):
    def ends(*args, **changes):
        return which(see(results(GRIDS[name], *args, **changes)), VIEW)

    near = ["204551", "20455", "204559"]
    assert ends(near) == "1"
    assert ends(near, order=(1, 0, 2)) == "1"
    assert ends(near, order=(2, 1, 0)) == "1"
    assert ends(near, borrower="") == "1"
    assert ends(["204551", "<mark>204</mark>55"]) == "1"
    assert ends(["20455"]) == "0"
    assert ends(["<b>20455</b>1"]) == "target_not_found"
    assert ends(["204551"], borrower="20455") == "target_not_found"
    assert ends([""], borrower="20455") == "target_not_found"
    assert ends(["20455", "20455"]) == "target_ambiguous"


@pytest.mark.parametrize(
    ("shown", "ends"),
    [
        ("Past Due <a href=#>Edit</a>", "Past Due"),
        ("Past Due [<a href=#>change</a>]", "Past Due"),
        ("Past Due (<a href=#>edit</a> | <a href=#>view history</a>)", "Past Due"),
        ("<a href=#>Past Due</a> - <span onclick=0>Details</span>", "Past Due"),
        ("Sold to <a href=#>Ann Lee</a>", "Sold to Ann Lee"),
        ("Held (see <a href=#>details</a>)", "Held (see details)"),
        ("<s>Current</s> Past Due", "Past Due"),
        ("<a href=#>Edit</a>", "value_unreadable"),
        ("[<a href=#>Edit</a>]", "value_unreadable"),
        ("Officer: J. Reed", "value_unreadable"),
    ],
)
def test_only_the_value_is_read_from_its_cell(see, shown, ends):
    assert read(see(f"<table><tr><td>Status<td>{shown}<tr><td>Branch<td>12</table>"), cell("Status")) == ends


def test_a_number_is_read_without_the_rest_of_its_sentence(see):
    for said in ("Receipt: <b>R-7086</b>.", "Receipt: R-7086. Thank you."):
        assert read(see(f"<p>{said}</p>"), cell("Receipt")) == "R-7086"


def test_a_memo_may_hold_a_colon(see):
    assert read(see("<table><tr><td>Memo<td>Rent: May</table>"), cell("Memo")) == "Rent: May"


@pytest.mark.parametrize(
    ("name", "amount", "ends"),
    [
        ("Ann Lee", "12.50", ["Ann Lee", "12.50"]),
        ("Ann Lee", "12.50-", ["Ann Lee", "-12.50"]),
        ("", "12.50  CR", ["target_not_found", "value_unreadable"]),
    ],
)
def test_a_terminal_line_falls_into_labels_and_values(see, name, amount, ends):
    snapshot = see(f"<pre>Name . . . : {name:12} Status . . : Open\nBalance . . :   {amount}\n</pre>")
    assert [read(snapshot, cell("Name")), read(snapshot, cell("Balance"), "money")] == ends
