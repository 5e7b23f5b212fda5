"""Confirmations are learnt from one write and judged on another, on pages as a browser lays them out."""

import json

import pytest

from corebank_agent.capability.confirmation import Confirmation
from corebank_agent.capability.schema import InputSpec
from corebank_agent.discovery.compile.confirmation import ConfirmationLearner
from corebank_agent.discovery.compile.contradictions import contradiction
from corebank_agent.screen.confirmation import unconfirmed
from corebank_agent.screen.sentences import RunHistory
from corebank_agent.screen.statements import statements
from corebank_agent.screen.templates import Bindings

PLAIN_HTML = True

SPECS = {"account": InputSpec(), "payee": InputSpec(), "amount": InputSpec(type="money")}
FIRST = Bindings({"account": "1001", "payee": "Alder Gas", "amount": "25.00"}, SPECS)
SECOND = Bindings({"account": "1003", "payee": "Birch Water", "amount": "1250.75"}, SPECS)


def pairs(**values):
    rows = (f"<tr><td>{label.replace('_', ' ')}</td><td>{value}</td></tr>" for label, value in values.items())
    return f"<table>{''.join(rows)}</table>"


FORM = (
    f"<h2>Post Payment</h2><p>Payments are final.</p><form>{pairs(Payee='<input>', Amount='<input>')}"
    "<input type=submit value=Post></form>"
)
RESULT = "<h2>Result</h2>"


@pytest.fixture
def aftermath(see):
    def made(after, before=(FORM,), again=(), output=None):
        snapshot = see(after)
        read = [each.node for each in statements(snapshot) if output and each.label == output]
        known = RunHistory(FIRST, [see(each) for each in before])
        return ConfirmationLearner(
            known, snapshot, lambda text: "teller7" in text, (), [see(each) for each in again], read
        )

    return made


@pytest.fixture
def judge(see):
    def judged(learnt, after, before=(FORM,)):
        confirmation = Confirmation(**dict(learnt.wording()))
        stop = unconfirmed(confirmation, [see(each) for each in before], see(after), SECOND)
        return stop and stop.found

    return judged


@pytest.mark.parametrize(
    ("learnt", "same", "refusal", "quoted"),
    [
        (
            pairs(Result="Payment 17 posted", Receipt="R-7001"),
            pairs(Result="Payment 18 posted", Receipt="R-7002"),
            pairs(Result="Payment 18 not posted", Receipt="R-7002"),
            "not posted",
        ),
        (
            "<p>Ina Voss was paid.</p>" + pairs(Owner="Ina Voss"),
            "<p>Li Wu was paid.</p>" + pairs(Owner="Li Wu"),
            "<p>Li Wu never was paid.</p>" + pairs(Owner="Li Wu"),
            "never",
        ),
        (
            pairs(Receipt="<input readonly value=R-7001>"),
            pairs(Receipt="<input readonly value=R-7002>"),
            pairs(Receipt="<input readonly value=void>"),
            "void",
        ),
        (
            "<div onclick=''>Record was saved.</div>",
            "<div onclick=''>Record was saved.</div>",
            "<div onclick=''>Record was locked.</div>",
            "locked",
        ),
        (
            "<p>Payment 48213 has been posted.</p>",
            "<p>Payment 48990 has been posted.</p>",
            "<p>Payment 48990 has not been posted.</p>",
            "has not been posted",
        ),
        (
            "<p>Disbursed <b>$25.00</b> to Alder Gas on Dec 26, 2026</p>",
            "<p>Disbursed <b>$1,250.75</b> to BIRCH WATER on Jan 3, 2027</p>",
            "<p>Disbursed <b>$1,250.75</b> to Birch Water Works on Jan 3, 2027</p>",
            "Birch Water Works",
        ),
        (
            "<p>The loan “<a href=#>1001</a>” was changed.</p>",
            "<p>The loan “<a href=#>1003</a>” was changed.</p>",
            "<p>The loan “<a href=#>1004</a>” was changed.</p>",
            "1004",
        ),
        (
            "<div>Item has been updated. <span class=t>08:17:06</span> <a href=#>SQL command</a></div>",
            "<div>Item has been updated. <span class=t>19:00:41</span> <a href=#>SQL command</a></div>",
            "<div>No such column. <span class=t>19:00:41</span> <a href=#>SQL command</a></div>",
            "No such column",
        ),
        (
            "<p>3 rows were changed.</p>",
            "<p>1 rows were changed.</p>",
            "<p>0 rows were changed.</p>",
            "0 rows",
        ),
        (
            "<p>Saved with 0 faults.</p>",
            "<p>Saved with 0 faults.</p>",
            "<p>Saved with 2 faults.</p>",
            "2 faults",
        ),
        ("<p>Booked by teller7.</p>", "<p>Booked by teller9.</p>", "<p>Booked by no one.</p>", "no one"),
        (
            "<p>Saved.</p>",
            "<p>Saved.</p>",
            "<p>Saved.</p><hr><div>Error: the ledger is closed</div>",
            "ledger is closed",
        ),
        (
            pairs(Receipt="R-7001", Payee="Alder Gas"),
            pairs(Receipt="R-7002", Payee="BIRCH WATER (P3)"),
            pairs(Receipt="R-7002", Payee="Birch Water Works"),
            "Birch Water Works",
        ),
        (
            pairs(Receipt="R-7001", Amount="$25.00"),
            pairs(Receipt="R-7002", Amount="1,250.75 USD"),
            pairs(Receipt="R-7002", Amount="$125,075.00"),
            "125,075.00",
        ),
        (
            pairs(Receipt="R-7001", Owner="Ina Voss"),
            pairs(Receipt="R-7002", Owner="Li Wu"),
            pairs(Receipt="none", Owner="Li Wu"),
            "none",
        ),
        (
            pairs(Receipt="R-7001", Status="Posted"),
            pairs(Receipt="R-7002", Status="Posted"),
            pairs(Receipt="R-7002", Status="Declined"),
            "Declined",
        ),
        (
            pairs(Receipt="R-7001", Fee="0.00"),
            pairs(Receipt="R-7002", Fee="2.50", Tax="0.10"),
            pairs(Receipt="R-7002", Fee="2.50", Reason="Account frozen"),
            "Account frozen",
        ),
        (
            pairs(Beleg="B-7001"),
            pairs(Beleg="B-7002"),
            pairs(Beleg="B-7002") + "<p>Nicht gebucht</p>",
            "Nicht gebucht",
        ),
        (
            "<p>支払い48213を登録しました。</p>",
            "<p>支払い48990を登録しました。</p>",
            "<p>支払い48990を登録しませんでした。</p>",
            "ませんでした",
        ),
    ],
)
def test_only_the_same_wording_verifies(aftermath, judge, learnt, same, refusal, quoted):
    seen = aftermath(RESULT + learnt)
    assert judge(seen, RESULT + same) is None
    assert quoted in judge(seen, RESULT + refusal)


@pytest.mark.parametrize("title", ["<h2>{}</h2>", "<div><b>{}</b></div>"])
def test_another_heading_over_the_same_receipt_does_not_verify(aftermath, judge, title):
    seen = aftermath(title.format("Payment Posted") + pairs(Receipt="R-7001", Payee="Alder Gas"))
    receipt = pairs(Receipt="R-7002", Payee="Birch Water")
    assert judge(seen, title.format("Payment Posted") + receipt) is None
    assert "Payment Declined" in judge(seen, title.format("Payment Declined") + receipt)


@pytest.mark.parametrize(
    "after",
    [
        "<h2>Payment Posted</h2><a href=#>Back</a>",
        "<table><tr><td><b>Payment Posted</b></td></tr></table><p>Payments are final.</p>",
        RESULT + pairs(Payee="Alder Gas", Amount="25.00", Date="12/26/2026"),
        FORM,
    ],
)
def test_a_heading_an_echo_or_an_old_sentence_is_no_confirmation(aftermath, after):
    assert aftermath(after).wording() is None


def test_a_clock_is_no_confirmation(aftermath):
    clock = "<p>Page made at 08:{}</p>"
    assert aftermath(FORM + clock.format(17), [FORM + clock.format(16)]).wording() is None


def test_what_the_page_shows_when_loaded_again_is_no_confirmation(aftermath):
    listing = "<h2>Payments</h2><p>Choose a payment.</p>" + pairs(Batch="B-17", Branch="Central")
    assert aftermath(listing, again=[listing]).wording() is None


def test_a_message_that_showed_before_the_click_does_not_verify(aftermath, judge):
    saved = FORM + "<p>Saved.</p>"
    assert "before the write too" in judge(aftermath(saved), saved, [saved])
    assert judge(aftermath(saved), saved + "<p>Saved.</p>", [saved]) is None


def ticket(number, status, history, *messages):
    told = "".join(f"<li class=note>{each}</li>" for each in messages)
    entries = "".join(f"<p>{each}</p>" for each in history)
    facts = pairs(Id=number, Status=status, Owner=f"user{number[-1]}x")
    return f"<h1>Ticket {number}</h1><ul>{told}</ul>{facts}<h3>History</h3>{entries}"


def test_a_record_s_usual_page_with_its_old_value_in_the_message(aftermath, judge):
    def resolved(number, was, history, *more):
        return ticket(number, "resolved", history, f"Status changed from '{was}' to 'resolved'", *more)

    seen = aftermath(
        resolved("1001", "new", ["Card was lost"]), [ticket("1001", "new", ["Card was lost"]), FORM]
    )
    before = [ticket("1003", "open", ["Wire is late"]), FORM]
    assert judge(seen, resolved("1003", "open", ["Wire is late"]), before) is None
    assert "stalled" in judge(seen, resolved("1003", "stalled", ["Wire is late"]), before)
    assert "Mail bounced" in judge(seen, resolved("1003", "open", ["Wire is late"], "Mail bounced"), before)


def test_a_record_s_page_that_the_run_had_not_seen_may_hold_any_history(aftermath, judge):
    seen = aftermath(
        ticket("1001", "new", ["Card was lost"], "Comments added"),
        again=[ticket("1001", "new", ["Card was lost"])],
    )
    assert [each.text for each in seen.wording().says] == ["Comments added"]
    assert "lost" not in seen.wording().model_dump_json()
    history = ["Wire is late", "It was not sent."]
    assert judge(seen, ticket("1003", "open", history, "Comments added")) is None
    assert "Not allowed" in judge(seen, ticket("1003", "open", history, "Comments added", "Not allowed"))
    assert "Not allowed" in judge(seen, ticket("1003", "open", history, "Not allowed", "Comments added"))


def test_an_alert_is_a_message(see):
    form = see(FORM)
    seen = ConfirmationLearner(
        RunHistory(FIRST, [form]), form.with_alerts(["Beleg 17 gebucht"]), lambda _: False
    )
    confirmation = Confirmation(**dict(seen.wording()))
    assert unconfirmed(confirmation, [form], form.with_alerts(["Beleg 18 gebucht"]), SECOND) is None
    assert unconfirmed(confirmation, [form], form.with_alerts(["Beleg 18 nicht gebucht"]), SECOND)
    assert unconfirmed(confirmation, [form], form, SECOND)


def test_an_output_that_the_write_produced_confirms_it(aftermath, judge):
    def account(balance):
        return "<h2>Account</h2>" + pairs(Owner="Ina Voss", Balance=balance)

    seen = aftermath(account("$75.00"), [account("$100.00"), FORM], output="Balance")
    assert judge(seen, account("$9.25"), [account("$1,260.00"), FORM]) is None
    assert judge(seen, account("$1,260.00"), [account("$1,260.00"), FORM])


@pytest.mark.parametrize(
    ("shown", "contradicts"),
    [
        ({"Payee": "Cedar Phone"}, True),
        ({"Amount": "$2,500.00"}, True),
        ({"Payee": "ALDER GAS CO."}, False),
        ({"Payee": "Gas, Alder"}, False),
        ({"Payee": "P-17"}, False),
        ("Paid $2,500.00 from the account.", True),
        ("Paid $25.00 to Cedar Phone.", True),
        ("Account 1004 was charged.", True),
        ("Payment 4821 is posted, and the balance is $975.00.", False),
        ("The payee was changed from Cedar Phone to Alder Gas.", False),
        ({"Amount": "-25,00 EUR"}, False),
    ],
)
def test_a_receipt_that_contradicts_an_input_at_discovery(see, shown, contradicts):
    after = see(RESULT + (pairs(Receipt="R-7001", **shown) if isinstance(shown, dict) else f"<p>{shown}</p>"))
    known = RunHistory(FIRST, [see(FORM.replace("<input>", "<input value='Cedar Phone'>", 1))])
    entered = [("Account Number", "account"), ("Payee", "payee"), ("Amount", "amount")]
    assert bool(contradiction(known, after, entered)) == contradicts


def test_a_status_that_the_write_changed_confirms_it(aftermath, judge):
    def loan(status):
        return "<h2>Loan</h2>" + pairs(Owner="Ina Voss", Status=status)

    seen = aftermath(loan("Approved"), [loan("Pending")], again=[loan("Approved")])
    assert judge(seen, loan("Approved"), [loan("Referred")]) is None
    assert "Rejected" in judge(seen, loan("Rejected"), [loan("Pending")])
    assert judge(seen, loan("Approved"), [loan("Approved")])


@pytest.mark.parametrize(
    "shown",
    [
        "<p>Transaction {} ended with return code {}.</p>".format,
        lambda number, code: "<p>Transaction complete.</p>" + pairs(Reference=number, Response=code),
    ],
    ids=["sentence", "labelled"],
)
@pytest.mark.parametrize("good", ["00", "1", "200"])
def test_a_return_code_is_no_blank(aftermath, judge, shown, good):
    learnt = aftermath(RESULT + shown(4713, good))
    assert judge(learnt, RESULT + shown(4714, good)) is None
    assert "51" in judge(learnt, RESULT + shown(4714, "51"))


def listed(*rows):
    cells = ("".join(f"<td>{text}</td>" for text in row) for row in rows[1:])
    head = "".join(f"<th>{text}</th>" for text in rows[0])
    return f"<table><tr>{head}</tr>{''.join(f'<tr>{each}</tr>' for each in cells)}</table>"


def test_a_receipt_of_one_row_gains_a_row_that_says_otherwise(aftermath, judge):
    head = ("Receipt", "Status")
    learnt = aftermath(RESULT + listed(head, ("R-7001", "Posted")))
    assert judge(learnt, RESULT + listed(head, ("R-7002", "Posted"))) is None
    assert "Reversed" in judge(learnt, RESULT + listed(head, ("R-7002", "Posted"), ("R-7003", "Reversed")))


INK, RED_INK, PENS = ("Ink", "3.00"), ("Red Ink", "3.00"), ("Pens", "9.10")


def bill(count, total, *rows):
    lines = [(*row, "Saved")[:3] for row in rows]
    return pairs(Receipt="R-7001", Lines=count, Total=total) + listed(("Item", "Amount", "Result"), *lines)


@pytest.mark.parametrize(
    ("receipt", "found"),
    [
        (bill(3, "$15.10", RED_INK, PENS, INK), None),
        (bill(2, "$15.10", INK, RED_INK, PENS), '"Lines: 2"'),
        (bill(3, "$6.00", INK, RED_INK, PENS), '"Total: $6.00"'),
        (bill(3, "$15.10", RED_INK, PENS), "no such line"),
        (bill(3, "$15.10", INK, RED_INK, ("Pens", "9.00")), "no such line"),
        (bill(3, "$15.10", INK, RED_INK, (*PENS, "Abgelehnt")), "Abgelehnt"),
    ],
    ids=["whole", "count", "total", "missing", "capped", "rejected"],
)
def test_a_receipt_must_bear_out_every_line(see, receipt, found):
    def lines(*rows):
        spec = InputSpec(type="table", columns={"item": {}, "amount": {"type": "money"}})
        given = [{"item": item, "amount": amount} for item, amount in rows]
        return Bindings({"lines": json.dumps(given)}, {"lines": spec})

    fuel = ("Fuel", "25.00")
    known = RunHistory(lines(fuel, INK), [see(FORM)])
    learnt = ConfirmationLearner(known, see(bill(2, "$28.00", fuel, INK)), lambda _: False).wording()
    stop = unconfirmed(Confirmation(**dict(learnt)), [see(FORM)], see(receipt), lines(INK, RED_INK, PENS))
    assert found in stop.found if found else stop is None


def test_a_receipt_behind_a_redirect_keeps_its_status(aftermath, judge):
    def receipt(number, status):
        return RESULT + pairs(Receipt=number, Status=status)

    learnt = aftermath(receipt("R-7001", "Issued"), again=[receipt("R-7001", "Issued")], output="Receipt")
    assert judge(learnt, receipt("R-7002", "Issued")) is None
    assert "Declined" in judge(learnt, receipt("R-7002", "Declined"))


def test_a_message_that_ends_in_a_label_is_one_sentence(aftermath, judge):
    def receipt(amount, number):
        return f"{RESULT}<p>Your payment of {amount} was posted. Receipt number: <b>{number}</b></p>"

    learnt = aftermath(receipt("$25.00", "R-7001"))
    assert judge(learnt, receipt("$1,250.75", "R-7002")) is None
    assert "$500.00" in judge(learnt, receipt("$500.00", "R-7002"))


def test_the_new_row_of_a_list_must_not_contradict_an_input(aftermath, judge):
    def receipt(*rows):
        return f"{RESULT}<p>Your changes are saved.</p>" + listed(
            ("Payee", "Amount"), ("Cedar Ltd", "1.00"), *rows
        )

    learnt = aftermath(receipt(("Alder Gas", "25.00")))
    assert judge(learnt, receipt(("Birch Water", "1,250.75"))) is None
    assert judge(learnt, receipt(("Dahl Oil", "2.00"))) is None  # it is on another page
    assert "500.00" in judge(learnt, receipt(("Birch Water", "500.00")))
