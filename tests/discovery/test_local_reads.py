"""Which values the local planner reads, ranked by words alone."""

import pytest

from corebank_agent.discovery.planners.local import reads as suggest_reads
from corebank_agent.discovery.planners.local.similarity import Similarity
from tests.discovery.pages import SEARCH, pairs, ranked, searched, state_of, taken


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("owner", "Assigned To"),
        ("order_status", "Status"),
        ("matures_on", "Maturity date"),
        ("telephone", "Phone"),
        ("rate", "Interest rate"),
        ("payment_terms", "Terms"),
    ],
)
def test_a_name_is_found_under_another_wording(name, label):
    assert Similarity().label_fit(name, label, frozenset({"order"})) >= suggest_reads.MIN_FIT


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("net_weight", "Gross Weight"),
        ("order_name", "Order Number"),
        ("order_date", "Order Total"),
        ("payment_terms", "Payment"),
    ],
)
def test_a_near_neighbour_is_not_taken_for_it(name, label):
    assert Similarity().label_fit(name, label, frozenset({"order"})) < suggest_reads.MIN_FIT


def test_a_value_is_not_read_if_two_labels_fit_alike(see):
    assert ranked(state_of(*searched(see, pairs(Order="K-17", Gross_Weight="9 kg"))))[0].startswith("Read")
    assert ranked(state_of(*searched(see, pairs(Order="K-17", Gross_Weight="9 kg", Net_Weight="8 kg")))) == [
        "Ask which place holds weight"
    ]


def test_a_screen_that_a_menu_led_to_is_not_the_record(see):
    menu = '<p><a href="http://shop.test/mine">Mine</a></p>'
    form, empty, other = see(menu + SEARCH), see(menu), see(pairs(Order="K-99", Weight="2 kg"))
    trail = (
        taken(form, form, "type", "Order Number:", "{order}"),
        taken(form, empty, "click", "Find"),
        taken(empty, other, "click", "Mine"),
    )
    assert ranked(state_of(other, trail)) == []
    assert ranked(state_of(see(pairs(Order="K-17", Weight="2 kg")), trail))[0].startswith("Read")


def test_a_list_may_start_with_a_box_that_ticks_every_row(see):
    grid = "<table><tr><td><input type=checkbox> All<th>Order<th>Weight"
    grid += "".join(f"<tr><td><input type=checkbox><td>K-{n}<td>{n} kg" for n in (16, 17))
    assert ranked(state_of(*searched(see, grid)))[0] == 'Read weight from "Weight" (17 kg)'


def test_a_cell_may_hold_a_second_label_and_field(see):
    squeezed = '<input value="9 kg"> <b>Carrier</b> <input value="Post">'
    assert ranked(state_of(*searched(see, pairs(Order="K-17", Weight=squeezed))))[0].endswith("(9 kg)")
    a_range = '<input value="9 kg"> <b>to</b> <input value="12 kg">'
    assert ranked(state_of(*searched(see, pairs(Order="K-17", Weight=a_range)))) == []


def test_a_value_that_was_there_before_the_search_is_not_the_records(see):
    sidebar = pairs(Weights="<a href=/add>Add</a>")

    def reads(content):
        form, found = see(sidebar + SEARCH), see(sidebar + "<h2>Order</h2>" + content)
        trail = (taken(form, form, "type", "Order Number:", "{order}"), taken(form, found, "click", "Find"))
        return [each for each in ranked(state_of(found, trail)) if each.startswith("Read")]

    assert reads(pairs(Order="K-17")) == []
    assert reads(pairs(Order="K-17", Weight="4 kg")) == ['Read weight from "Weight" (4 kg)']


def test_a_row_that_shows_the_whole_answer_is_read_unless_there_is_a_search(see):
    rows = "".join(f"<tr><td><a href=/o/K-{n}>K-{n}</a><td>{n}0 kg" for n in (16, 17))
    listing = f"<table><tr><th>Order<th>Weight{rows}</table>"
    outputs = {"weight": {"type": "string", "example": "170 kg"}}
    assert ranked(state_of(see(listing), outputs=outputs))[0].startswith("Read weight")
    assert not ranked(state_of(see(SEARCH + listing), outputs=outputs))[0].startswith("Read")
