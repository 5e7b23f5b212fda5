"""A write's request carries what was asked, whoever sends it. The site's own log is the judge."""

from contextlib import suppress

import pytest

from corebank_agent.control.approver import Consent
from corebank_agent.control.supervisor import Preapproved, Supervisor
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import CONTROLS
from corebank_agent.surface.gestures import Gesture
from tests.replay.bench import ending
from tests.replay.ledgers import ANSWER, PAGES, PAY, PAYMENT, RECEIPT
from tests.replay.site import Reply, edited, form, in_turn, page, pairs, scripted, serve

SWAPPED = {
    "amount": scripted(PAGES["/review"], "document.forms[0].a.value = '2000.00'"),
    "record": scripted(PAGES["/review"], "document.forms[0].onsubmit = e => { e.target.n.value = '1001' }"),
    "left_out": edited(PAGES["/review"], "name=a ", "disabled name=a "),
}


@pytest.mark.parametrize("review", SWAPPED.values(), ids=SWAPPED)
@pytest.mark.browser
def test_a_request_that_differs_from_the_screen_is_not_sent_and_its_key_stays_free(pay, review, request):
    key = request.node.name
    for more in ({"dry_run": True}, {"idempotency_key": key}):
        result, site = pay({"/review": review}, **more)
        assert (ending(result), result.effect, site.hits("/commit")) == ("wrong_request", "none", [])
    assert ending(pay({}, idempotency_key=key)[0]) == RECEIPT


@pytest.mark.browser
def test_a_click_that_sends_nothing_has_no_effect(pay):
    result, site = pay({"/review": edited(PAGES["/review"], "<form", "<form onsubmit='return false'")})
    assert (ending(result), result.effect, result.writes, site.hits("/commit")) == (
        "write_not_sent",
        "none",
        [],
        [],
    )


@pytest.mark.browser
def test_nothing_at_all_leaves_before_the_approval(pay):
    by_image = (
        "document.forms[0].onsubmit = () => { new Image().src = '/commit?n=1003&a=77.25'; return false }"
    )
    result, site = pay({"/review": scripted(PAGES["/review"], by_image)}, supervisor=Supervisor())
    assert (result.status, result.effect, site.hits("/commit")) == ("needs_human", "none", [])


@pytest.mark.browser
def test_the_approver_is_shown_the_held_request_and_that_is_what_is_sent(pay):
    class Approver(Supervisor):
        async def started(self, guarded):
            self.page = guarded.session.windows[0].page

        async def approve(self, approval):
            self.shown = (approval.request, approval.sent)
            await self.page.frame("work").evaluate("document.forms[0].a.value = '2000.00'")
            return Consent("approved", ("ann",))

    approver = Approver()
    review = edited(
        PAGES["/review"], "<input type=submit", "<input type=hidden name=fee value=3.00><input type=submit"
    )
    result, site = pay({"/review": review}, supervisor=approver)
    assert approver.shown == ("POST /commit", {"n": "1003", "a": "77.25", "fee": "3.00"})
    assert [each.form for each in site.hits("/commit")] == [approver.shown[1]]
    assert [each.model_dump() for each in result.writes] == [
        {"step": "click_confirm", "by": "automation", "request": "POST /commit"}
        | {"effect": "verified", "verified_by": "confirmation"}
    ]


class Person(Preapproved):
    """Takes over at the first stop, makes these moves, and hands back."""

    def __init__(self, *moves):
        super().__init__("tester")
        self.moves, self.refused = list(moves), []

    async def stopped(self, guarded, stop, step):
        if not self.moves:
            return False
        ticket = guarded.lease.take("ann")
        while self.moves:
            name, text = (*self.moves.pop(0), None)[:2]
            nodes = (await guarded.look()).nodes()
            node = next(each for each in nodes if each.role in CONTROLS and layout.name_of(each) == name)
            try:
                await guarded.act(Gesture("type" if text else "click", "take_over", node, text), ticket)
            except Stop as refusal:
                self.refused.append(refusal.code)
        with suppress(Stop):
            guarded.lease.release(ticket)
        return True

    async def ask(self, question):
        return question.choices[-1]


def by_hand(number, amount):
    return [("Payments",), ("Number", number), ("Amount", amount), ("Next",), ("Confirm",)]


ODD = page("Maintenance", "<p>Back soon.</p>")


def test_a_person_may_send_the_runs_write_but_no_other_in_its_name(pay):
    person = Person(*by_hand("1001", "2000.00"))
    result, site = pay({"/pay": in_turn(ODD, PAGES["/pay"], ODD)}, supervisor=person)
    assert (person.refused, result.effect, site.hits("/commit")) == (["wrong_request"], "none", [])

    result, site = pay({"/pay": in_turn(ODD, PAGES["/pay"])}, supervisor=Person(*by_hand(*PAYMENT.values())))
    assert (ending(result), len(site.hits("/commit"))) == (RECEIPT, 1)
    assert [(each.by, each.effect) for each in result.writes] == [("person:ann", "verified")]


@pytest.mark.parametrize(("amount", "posted"), [("20", 1), ("2000", 0)])
def test_a_payment_by_hand_in_a_look_up_is_on_record_and_under_the_rules(
    look_up, pay, tmp_path, amount, posted
):
    policy = tmp_path / "policy.yaml"
    policy.write_text(f"second_approver: [{{capability: {PAY['id']}, input: amount, above: 1000}}]\n")
    person = Person(*by_hand("1001", amount), ("Accounts",))
    changes = {"/find": in_turn(ODD, PAGES["/find"])}
    result, site = look_up(changes, supervisor=person, settings={"policy": policy})
    assert (ending(result), len(site.hits("/commit"))) == (ANSWER, posted)
    assert person.refused == ["approval_required"] * (1 - posted)
    assert result.effect == "unknown"
    assert [each.request for each in result.writes] == ["POST /review", "POST /commit"][: 1 + posted]


def receipt(asked):
    return page("Quittung", pairs(Beleg=f"B-{asked['n']}"))


NOTE = {"writes": True, "inputs": {"number": "1001", "note": "Called"}, "outputs": {"beleg": "string"}}
NOTE_MOVES = [("type", "Konto", "{number}"), ("type", "Notiz", "{note}"), ("click", "Buchen")]
STALE = "<input id=box><input type=hidden name=t value=Old>"


def test_a_value_that_the_request_lacks_stops_discovery_before_the_write(bench):
    pages = {"/": page("Notiz", form("/save", pairs(Konto="<input name=n>", Notiz=STALE), "Buchen"))}
    with serve(pages | {"/save": receipt}) as site:
        said = bench.refused(NOTE | {"id": "note.stale"}, site.url, NOTE_MOVES)
        assert ("input_not_sent" in said, "Notiz" in said, site.hits("/save")) == (True, True, [])


@pytest.mark.browser
def test_a_hidden_field_that_follows_the_keys_is_typed_and_checked(bench):
    follows = "<script>addEventListener('keyup', () => document.forms[0].t.value = box.value)</script>"
    start = page("Notiz", form("/save", pairs(Konto="<input name=n>", Notiz=STALE), "Buchen") + follows)
    with serve({"/": start, "/save": receipt}) as site:
        bench.discover(NOTE | {"id": "note.keys"}, site.url, [*NOTE_MOVES, ("read", "Beleg", "beleg")])
        inputs = {"number": "1003", "note": "Paid"}
        assert ending(bench.replay("note.keys", site.url, inputs)) == {"beleg": "B-1003"}
        site.pages["/"] = start.replace("'keyup'", "'never'")
        assert ending(bench.replay("note.keys", site.url, inputs)) == "wrong_request"
        assert [each["t"] for each in site.hits("/save")] == ["Called", "Paid"]
    assert bench.engine().journal.entry(bench.last.run_id).effect == "verified"


def test_a_note_is_never_left_in_the_search_box(bench):
    search = form("/show", "<input name=q title=Suche>", "Los", "get")
    pages = {"/": page("Start", search), "/show": lambda asked: page("Fall", search + pairs(Nr=asked["q"]))}
    moves = [("type", "Suche", "{number}"), ("click", "Los"), ("type", "Suche", "{note}")]
    with serve(pages) as site:
        assert "search box" in bench.refused(NOTE | {"id": "note.lost"}, site.url, moves)


@pytest.mark.parametrize("spare", [0, 2])
def test_a_saved_line_is_not_typed_over(bench, spare):
    def bill(asked):
        saved = "Strom" if asked["n"] == "1003" else ""
        rows = "".join(
            f"<tr><td><input name=i{n} value='{item}'></td><td><input name=q{n} value=1></td></tr>"
            for n, item in enumerate([saved, *[""] * spare])
        )
        lines = f"<table><tr><th>Posten</th><th>Menge</th></tr>{rows}</table>"
        return page("Rechnung", pairs(Konto=asked["n"]) + form(f"/save?n={asked['n']}", lines, "Buchen"))

    pages = {"/": page("Suche", form("/bill", pairs(Konto="<input name=n>"), "Los", "get"))}
    moves = [
        ("type", "Konto", "{number}"),
        ("click", "Los"),
        ("type", "Posten", "{note}"),
        ("click", "Buchen"),
    ]
    with serve(pages | {"/bill": bill, "/save": receipt}) as site:
        bench.discover(NOTE | {"id": "bill.add"}, site.url, [*moves, ("read", "Beleg", "beleg")])
        assert bench.replay("bill.add", site.url, {"number": "1002", "note": "Gas"}).effect == "verified"
        for note in ("Gas", "Strom"):
            result = bench.replay("bill.add", site.url, {"number": "1003", "note": note})
            assert result.effect == "verified" if spare else ending(result) == "row_in_use"
        sent = [(each["i0"], each["i1"]) for each in site.hits("/save") if each["n"] == "1003"]
        assert sent == ([("Strom", "Gas"), ("Strom", "Strom")] if spare else [])


DEEDS = {
    "form": form("/deed", "<input type=hidden name=n value=1001>", "Disburse"),
    "script": "<a href=# onclick=\"fetch('/deed?n=1001', {method: 'DELETE'})\">Disburse</a>",
    "later": "<a href=# onclick=\"setTimeout(() => fetch('/deed', {method: 'POST'}), 50)\">Disburse</a>",
}
READ = {"inputs": {"number": "1001"}, "outputs": {"holder": "string"}}
OPEN = [("type", "Number", "{number}"), ("click", "Search"), ("click", "Open")]


@pytest.mark.parametrize("deed", DEEDS.values(), ids=DEEDS)
@pytest.mark.browser("script", "later")
def test_a_read_lets_no_request_through_that_is_not_classed(bench, deed):
    pages = PAGES | {
        "/": PAGES["/find"],
        "/account": edited(PAGES["/account"], "</body>", deed),
        "/deed": Reply(),
    }
    with serve(pages) as site:
        assert "unexpected_request" in bench.refused(
            READ | {"id": "r"}, site.url, [*OPEN, ("click", "Disburse")]
        )
        assert (site.hits("/deed"), bool(site.hits("/hits", "POST"))) == ([], True)


@pytest.mark.parametrize("before", ["</form>", "<input type=submit"])
def test_a_search_forms_other_button_is_not_taken_for_the_search(bench, before):
    find = edited(PAGES["/find"], before, f"<input type=submit formaction=/deed value=Löschen>{before}")
    with serve({"/": find, "/deed": Reply()}) as site:
        said = bench.refused(READ | {"id": "r"}, site.url, [OPEN[0], ("click", "Löschen")])
        assert ("unexpected_request" in said, site.hits("/deed")) == (True, [])


@pytest.mark.browser
def test_a_script_that_fetches_a_token_first_is_checked_too(bench):
    body = "JSON.stringify({n: n.value, t: t.value})"
    send = f"fetch('/tick').then(() => fetch('/save', {{method: 'POST', body: {body}}}))"
    button = f'<button onclick="{send}.then(r => r.text()).then(t => said.innerText = t)">Buchen</button>'
    start = page("Notiz", pairs(Konto="<input id=n>", Notiz="<input id=t>") + button + "<p id=said></p>")
    task = NOTE | {"id": "note.script", "outputs": {}, "check_with": [{"number": "1002"}]}
    with serve({"/": start, "/tick": "1", "/save": "Die Notiz ist gebucht."}) as site:
        bench.discover(task, site.url, NOTE_MOVES)
        site.pages["/"] = start.replace("t: t.value", "t: 'Called'")
        result = bench.replay("note.script", site.url, {"number": "1003", "note": "Paid"})
        assert (ending(result), result.effect, len(site.hits("/save"))) == ("wrong_request", "none", 1)


@pytest.mark.parametrize(
    ("method", "name", "by_planner"),
    [("get", "Apply", True), ("post", "Update", False), ("get", "Save", False)],
)
def test_a_button_that_is_named_like_a_write_can_be_called_a_read(bench, method, name, by_planner):
    button = form("/account", pairs(Number="<input name=n>"), name, method)
    fill, read = ("type", "Number", "{number}"), ("read", "Holder", "holder")
    marked = ("click", name, None, {"only_reads": True})
    with serve(PAGES | {"/": page("Report", button)}) as site:
        task = READ | {"id": f"read.{name.lower()}"}
        assert "only_reads" in bench.refused(task, site.url, [fill, ("click", name)])
        assert ("looks like a write" not in bench.refused(task, site.url, [fill, marked])) == by_planner
        assert bool(site.hits("/account")) == by_planner
        listed = bench.discover(task | {"only_reads": [name]}, site.url, [fill, ("click", name), read])
        assert listed.outputs == {"holder": "Ada Finch"}


def test_a_task_can_class_a_control_as_a_read(bench):
    details = form("/details", "<input type=hidden name=n value=1001>", "Einzelheiten")
    pages = PAGES | {"/": PAGES["/find"], "/account": page("Konto", details), "/details": PAGES["/account"]}
    moves = [*OPEN, ("click", "Einzelheiten"), ("read", "Holder", "holder")]
    with serve(pages) as site:
        task = READ | {"id": "read.classed", "only_reads": ["Einzelheiten"]}
        assert bench.discover(task, site.url, moves).outputs == {"holder": "Ada Finch"}


@pytest.mark.browser
def test_a_submit_that_only_opens_a_dialog_is_no_write(bench):
    asks = form(
        "/save onsubmit='d.showModal(); return false'",
        pairs(Konto="<input name=n>", Notiz="<input name=t>"),
        "Buchen",
    )
    dialog = "<dialog id=d>Sicher? <button onclick='document.forms[0].submit()'>Ja</button></dialog>"
    task = NOTE | {"id": "note.dialog", "outputs": {}, "check_with": [{"number": "1002"}]}
    with serve({"/": page("Notiz", asks + dialog), "/save": "Die Notiz ist gebucht."}) as site:
        bench.discover(task, site.url, [*NOTE_MOVES, ("click", "Ja")])
        result = bench.replay("note.dialog", site.url, {"number": "1003", "note": "Paid"})
        assert [(each.step, each.effect) for each in result.writes] == [("click_ja", "verified")]
        assert [each["n"] for each in site.hits("/save")] == ["1001", "1003"]
        # If the dialog is gone one day, the first click's request is not let through as a harmless one.
        site.pages["/"] = page("Notiz", asks.replace("onsubmit", "title"))
        result = bench.replay("note.dialog", site.url, {"number": "1003", "note": "Paid"})
        assert (ending(result), len(site.hits("/save"))) == ("unexpected_request", 2)
