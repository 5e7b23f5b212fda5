"""Long screens. Work is counted in calls and not in seconds, so that a busy machine changes nothing."""

import cProfile
import json

import pytest

from corebank_agent.capability.schema import Target
from corebank_agent.screen.places import places
from tests.screen.conftest import OBSERVE
from tests.screen.recorded import VIEW, cell, field, read, which

HEAD = "<table><tr><th>Loan Number<th>Borrower<th>"
LINK = "<a href=#KEY>View</a>"
SHAPES = {
    "grid": (HEAD, f"<tr><td>KEY<td>Ann<td>{LINK}"),
    "titled groups": (HEAD, f"<tr><th colspan=3>Group KEY<tr><td>KEY<td><input type=checkbox><td>{LINK}"),
    "repeated headers": ("<table>", f"<tr><th>Loan Number<th>Status<tr><td>KEY<td>{LINK}"),
    "cards": ("<table>", "<tr><td>Loan Number<td>KEY<tr><th>Status<th>Open"),
    "lines": ("<p><b>Loan Number</b> <b>Go</b>", f"<p><span>KEY</span> {LINK}"),
    "one line": ("", f"<b>Status</b> <i>KEY</i> <input type=checkbox> {LINK} "),
}


def long_page(shape, rows):
    head, row = SHAPES[shape]
    return "<h2>Results</h2>" + head + "".join(row.replace("KEY", str(20455 - n)) for n in range(rows))


def calls_to_search(snapshot):
    with cProfile.Profile() as profile:
        which(snapshot, VIEW)
        which(snapshot, Target(role="link", name={"value": "View"}, scope={"container": "Results"}))
        which(snapshot, field("Chosen", "checkbox"))
        read(snapshot, cell("Status", "Results"), labels={"status", "loan number"})
        places(snapshot.frames[0])
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("shape", SHAPES)
def test_work_grows_no_faster_than_the_screen(see, shape):
    short, long = (calls_to_search(see(long_page(shape, rows))) for rows in (60, 300))
    assert long < 6 * short


def test_the_last_rows_of_a_long_grid_are_seen_as_the_first_are(see):
    last = "<tr hidden><td>20455<td><tr><td class=owed>1.00<td><style>.owed::before{content:'-'}</style>"
    snapshot = see(long_page("grid", 2000) + last)
    assert which(snapshot, VIEW) == "20455"
    assert snapshot.frames[0].nodes[-2].name == "-1.00"


def test_a_screen_over_the_limit_is_refused(tab):
    html = "<table style=table-layout:fixed>" + ("<tr>" + "<td>" * 1000) * 201
    assert json.loads(tab.evaluate(OBSERVE, html)) == {"tooLarge": 200_000}
