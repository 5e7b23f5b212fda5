"""The shipped workflows that read a table, branch and span two deployments, by MemberDesk's own records."""

import pytest

from corebank_agent import Corebank
from mockapp.testing import serve

pytestmark = [pytest.mark.browser, pytest.mark.campaign]


def made(desk):
    return [(each["amount"], each["confirmation"]) for each in desk.records()["transfers"]]


def test_a_table_that_was_read_is_worked_through_once(home):
    inputs = {"member_number": "12345", "after": "2002-12-31", "amount": "5.00"}
    with serve() as desk, Corebank(base_url=desk.url, home=home) as bank:
        # Read again, the history would also list the first run's transfer.
        first, again = (
            bank.invoke("memberdesk.save_pay", inputs, idempotency_key="k", approved_by="pat") for _ in "12"
        )
        ((amount, confirmation),) = made(desk)
    rows = first.outputs["transfers"]["rows"]
    assert (len(rows), amount, again.outputs) == (27, "5.00", first.outputs)
    assert [row for row in rows if row["confirmation"]] == [
        {"date": "2003-01-06", "confirmation": confirmation}
    ]


def test_both_branches(home):
    with serve() as desk, Corebank(base_url=desk.url, home=home) as bank:
        moved, short = (
            bank.invoke("memberdesk.top_up", {"member_number": "12345", "amount": "4000"}, approved_by="pat")
            for _ in "12"
        )
        assert made(desk) == [("4000.00", moved.outputs["confirmation"])]
    assert moved.outputs["available"] is None
    assert short.outputs == {"confirmation": None, "available": "210.55"}


def test_it_reads_at_one_desk_and_writes_at_another(home):
    (home / "workflows/two_desks/memberdesk.match.yaml").rename(home / "workflows/memberdesk.match.yaml")
    (home / "deployments").mkdir()
    with serve() as here, serve() as there, Corebank(base_url=here.url, home=home) as bank:
        (home / "deployments/second_desk.yaml").write_text(f"base_url: {there.url}\n")
        inputs = {"member_here": "12345", "member_there": "67890"}
        result = bank.invoke("memberdesk.match", inputs, approved_by="pat")
        assert (made(here), made(there)) == ([], [("4210.55", result.outputs["confirmation"])])
        assert here.records()["hits"]["/member"] == 1
