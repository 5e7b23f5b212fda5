"""Confirmations from discovery to replay, and what repair does with them."""

from itertools import count

import pytest

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.schema import Screen, TextCheck
from corebank_agent.capability.seal import seal
from corebank_agent.control.journal import Journal
from corebank_agent.discovery.repair.confirmations import offer
from corebank_agent.screen.confirmation import weak_confirmation
from tests.replay.site import Reply, form, page, pairs, serve

FORM = page("Pay", form("/save", pairs(Payee="<input name=p>", Amount="<input name=a>"), "Disburse"))
MOVES = [("type", "Payee", "{payee}"), ("type", "Amount", "{amount}"), ("click", "Disburse")]
INPUTS = {"payee": "Birch Water", "amount": "9.00"}
NUMBERS = count(48213)


def task(name):
    inputs = {"payee": "Alder Gas", "amount": {"example": "25.00", "type": "money"}}
    return {"id": name, "writes": True, "inputs": inputs, "check_with": [{"payee": "Cedar Phone"}]}


def says(words):
    return lambda _: page("Result", f"<p>Payment {next(NUMBERS)} {words}</p>")


def pay(bench, site, ref):
    return bench.replay(ref, site.url, INPUTS, idempotency_key=f"key-{next(NUMBERS)}")


def test_a_new_wording_stops_and_is_accepted_once_a_person_has_settled_it(bench, corebank):
    with serve({"/": FORM, "/save": says("has been posted.")}) as site:
        bench.discover(task("wording"), site.url, MOVES)
        assert '"Payment <a number> has been posted."' in corebank("show", "wording")
        site.pages["/save"] = lambda _: page("Queued", f"<p>Payment {next(NUMBERS)} goes out tonight.</p>")
        stopped = pay(bench, site, "wording")
        assert (stopped.effect, stopped.error.code) == ("unknown", "effect_unconfirmed")
        assert "goes out tonight" in stopped.error.message
        assert offer(bench.settings, stopped.run_id) is None

        Journal(bench.settings).settle(stopped.run_id, "verified", "tester", "It is in the ledger.")
        assert f"corebank repair {stopped.run_id}" in offer(bench.settings, stopped.run_id)
        sent = len(site.hits("/save"))
        assert "It is also verified if" in corebank("repair", stopped.run_id)
        assert len(site.hits("/save")) == sent
        assert pay(bench, site, "wording@1.1.0").effect == "verified"
        for words, effect in (("has been posted.", "verified"), ("has not been posted.", "unknown")):
            site.pages["/save"] = says(words)
            assert pay(bench, site, "wording@1.1.0").effect == effect

        site.pages["/save"] = Reply(page("Oops", "<p>The server is busy.</p>"), 500)
        lost = pay(bench, site, "wording@1.1.0")
        Journal(bench.settings).settle(lost.run_id, "verified", "tester", "It is in the ledger.")
        assert offer(bench.settings, lost.run_id) is None


def released(capability, *shows):
    """As the first release sealed it."""
    write = capability.steps[-1].model_copy(update={"confirmation": None, "carries": []})
    screen = Screen(shows=[TextCheck(text=each) for each in shows], seen_once=True)
    changes = {
        "steps": [*capability.steps[:-1], write],
        "screens": capability.screens | {write.expect: screen},
    }
    return seal(capability.model_copy(update=changes | {"version": "2.0.0"}))


def test_a_released_capability_is_warned_of_and_upgraded_without_a_write(bench, corebank):
    catalog = Catalog(bench.settings)
    with serve({"/": FORM, "/save": says("has been posted.")}) as site:
        bench.discover(task("old"), site.url, MOVES)
        sealed = catalog.get("old")
        assert weak_confirmation(sealed) is None
        assert weak_confirmation(released(sealed, "It has been posted.", "Result")) is None
        assert "a denial" in weak_confirmation(released(sealed, "Payment *posted.", "Result"))
        catalog.save(released(sealed, "Result"))
        assert "old@2.0.0 takes a heading" in corebank("list")
        assert "old@2.0.0 takes a heading" in corebank("show", "old")

        site.pages["/save"] = says("has not been posted.")
        mistaken = pay(bench, site, "old")
        assert mistaken.effect == "verified"
        printed = corebank("repair", "old")
        assert f"{mistaken.run_id} was reported as verified" in printed
        assert len(site.hits("/save")) == 2
        assert weak_confirmation(catalog.get("old")) is None
        assert pay(bench, site, "old").effect == "unknown"
        site.pages["/save"] = says("has been posted.")
        assert pay(bench, site, "old").effect == "verified"


def test_a_receipt_for_another_payee_fails_the_discovery(bench):
    receipt = page("Receipt", pairs(Receipt="R-7001", Payee="Dune Freight"))
    with serve({"/": FORM, "/save": receipt}) as site, pytest.raises(AssertionError, match="Dune Freight"):
        bench.discover(task("astray"), site.url, MOVES)
    assert not [entry for entry in Catalog(bench.settings).entries() if entry.id == "astray"]


def test_a_page_that_reads_the_same_without_the_write_confirms_nothing(bench):
    pages = {"/": FORM, "/save": Reply("", 303, {"Location": "/menu?n=17"})}
    with serve(pages | {"/menu": page("Menu", "<p>Choose what to do next.</p>")}) as site:
        bench.discover(task("menu"), site.url, MOVES)
        write = Catalog(bench.settings).get("menu").steps[-1]
        assert (write.confirmation, write.silent, len(site.hits("/save"))) == (None, True, 1)
        assert pay(bench, site, "menu").effect == "unknown"


def test_a_message_on_a_later_screen(bench):
    pages = {"/": FORM, "/save": page("Sent", "<a href=/result>Continue</a>"), "/result": says("is booked.")}
    with serve(pages) as site:
        bench.discover(task("later"), site.url, [*MOVES, ("click", "Continue")])
        assert pay(bench, site, "later").effect == "verified"
        site.pages["/result"] = says("is not booked.")
        assert pay(bench, site, "later").effect == "unknown"


@pytest.mark.parametrize("shown", ["note.textContent = text", "alert(text)"])
@pytest.mark.browser
def test_a_message_that_a_script_brings_up(bench, shown):
    script = f"""<div id=note role=status></div><script>document.forms[0].onsubmit = async (event) => {{
      event.preventDefault();
      const body = new URLSearchParams(new FormData(event.target));
      const text = await (await fetch('/save', {{method: 'POST', body}})).text();
      {shown};
    }}</script>"""
    name = f"scripted_{shown[:4]}"
    with serve({"/": FORM + script, "/save": lambda _: f"Beleg {next(NUMBERS)} gebucht"}) as site:
        bench.discover(task(name), site.url, MOVES)
        assert pay(bench, site, name).effect == "verified"
        site.pages["/save"] = "Beleg 17 nicht gebucht"
        refused = pay(bench, site, name)
        assert refused.effect == "unknown"
        assert "nicht gebucht" in refused.error.message
