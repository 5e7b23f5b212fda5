import pytest

from corebank_agent.capability.schema import InputSpec
from corebank_agent.screen.drift import drift_score
from corebank_agent.screen.templates import Bindings, escape, generalize, normalize

BINDINGS = Bindings(
    {"id": "1", "name": "O'Neil (Jr.)", "sum": "1250.75", "day": "2027-02-03"},
    {"sum": InputSpec(type="money"), "day": InputSpec(type="date")},
)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("Order {id}", "ORDER  1:"),
        ("Order {id}.", "Order 1."),
        ("{id} (*)", "1 (closed)"),
        ("* {id} *", "Orders > 1 > Lines"),
        ("Customer: {name}", "Customer : o'neil (jr.)"),
        ("{sum}", "$1,250.75"),
        ("Paid {sum} on {day}", "Paid $1,250.75 on 02/03/2027"),
        ("Due {day}", "Due Feb 3, 2027"),
        (r"5 \* 3 \{id}", "5 * 3 {id}"),
        ("Total: {sum}", "Total:$1,250.75"),
        ("* {sum} *", "Fee $5.00 on $1,250.75 paid"),
    ],
)
def test_a_template_matches(template, text):
    assert BINDINGS.matches(template, text)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        *(("*{id}*", text) for text in ("D7001", "10", "1.5", "0.1", "1-2", "1/2/2027", "1,000", "a_1")),
        *(("{id}", text) for text in ("01", "1.0", "-1", "****1", "1**", "1...", "")),
        *(("*{sum}*", text) for text in ("$11,250.75", "-$1,250.75", "($1,250.75)", "1250.755", "1,250.75-")),
        ("Paid {sum}", "Paid $125,075"),
        ("Due {day}", "Due 03/02/2027"),
        ("Order {id}", "Back Order 1"),
        ("Order {missing}", "Order 1"),
        ("Balance", "Old Balance"),
        (r"5 \* 3", "5 + 3"),
        (">", ">>"),
        (":", r"\*"),
    ],
)
def test_a_template_does_not_match(template, text):
    assert not BINDINGS.matches(template, text)


def test_a_sentence_gives_up_its_value():
    assert BINDINGS.capture("Receipt {value} for order {id}", "Receipt R-7 for order 1") == "R-7"
    assert BINDINGS.capture("Receipt {value} for order {id}", "Receipt R-7 for order 12") is None
    assert BINDINGS.capture("Card {value}", "Card 1234****") == "1234****"


def test_a_long_text_cannot_stall_a_template():
    assert not BINDINGS.matches("* a * a * a * a {id} b", "a " * 3000)


@pytest.mark.parametrize(
    ("text", "template"),
    [
        ("Order 1 of D7001", "Order {id} of D7001"),
        ("Paid $1,250.75 on 02/03/2027.", "Paid {sum} on {day}."),
        ("O'NEIL (JR.)", "{name}"),
        ("a * b {id}", r"a \* b \{id}"),
    ],
)
def test_a_text_becomes_a_template_that_matches_it(text, template):
    assert BINDINGS.template_of(text) == template
    assert BINDINGS.matches(template, text)


@pytest.mark.parametrize(
    ("templates", "general"),
    [
        (["Detail", "DETAIL:"], "Detail"),
        (["{id} (Ann Lee)", "{id} (Bo)"], "{id} (*)"),
        (["Receipt R-7001 made", "Receipt R-7002 made"], "Receipt * made"),
        (["Ann", "Bo"], "*"),
        (["Page of 3", "Page 2 of 3"], "Page *of 3"),
    ],
)
def test_generalize(templates, general):
    assert generalize(templates) == general


def test_an_escaped_text_is_itself():
    assert Bindings().matches(escape(r"a\b {c} *d"), r"a\b {c} *d")
    assert normalize("Ｎａｍｅ\u00a0* :") == "name"


def test_drift_is_the_mean_fall_below_the_recorded_rung():
    assert drift_score([]) == 0
    assert drift_score([("structural_anchor", "structural_anchor"), ("semantic_exact", "alias")]) == 0
    assert (
        drift_score([("semantic_normalized", "semantic_exact"), ("semantic_exact", "semantic_exact")])
        == 0.125
    )
    assert drift_score([("other_frame", "semantic_exact"), ("other_frame", "structural_anchor")]) == 1
