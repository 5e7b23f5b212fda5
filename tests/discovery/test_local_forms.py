"""Which forms the local planner fills in, and with what."""

import pytest

from corebank_agent.discovery import risk
from corebank_agent.discovery.compile import screens
from corebank_agent.discovery.planners.local import forms as suggest_forms
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.screen import describe
from corebank_agent.screen.templates import Bindings
from tests.discovery.pages import SEARCH, named, pairs, ranked, searched, state_of


@pytest.mark.parametrize(
    ("title", "button"), [("Codes", "Edit Items"), ("New order", "Submit"), ("Order", "Store")]
)
def test_a_read_never_posts_an_editor(see, title, button):
    snapshot = see(
        f"<h1>{title}</h1><form method=post>Order Number: <input> <button>{button}</button></form>"
    )
    assert not [words for words in ranked(state_of(snapshot)) if words.startswith("Put")]
    assert risk.may_save(named(snapshot, button), [named(snapshot, "Order Number:")], state_of(snapshot).task)


def test_a_read_may_post_a_search(see):
    snapshot = see("<h1>Orders</h1><form method=post>Order Number: <input> <button>Continue</button></form>")
    assert ranked(state_of(snapshot))[0] == 'Put {order} in "Order Number:" and press "Continue"'


def test_a_code_goes_into_the_field_for_numbers(see):
    form = pairs(Order="<input>", Order_Number="<input>")
    assert '"Order Number"' in ranked(state_of(see(f"<form>{form}<button>Find</button></form>")))[0]


def test_a_box_with_no_label_goes_by_its_button(see):
    snapshot = see(
        "<form><input name=a><button>Search</button></form>"
        "<form><button>Show order:</button><input name=b></form>"
    )
    assert ranked(state_of(snapshot))[0] == 'Put {order} in "Show order:" and press "Show order:"'
    boxes = [node for node in snapshot.nodes() if node.role == "textbox"]
    assert all(describe.control_targets(box, snapshot, Bindings()) for box in boxes)


def test_a_form_that_comes_filled_in_is_an_editor_in_any_language(see):
    def saves(first, second):
        fields = pairs(Order="<input>", A=f"<input value='{first}'>", B=f"<input value='{second}'>")
        snapshot = see(f"<form method=post>{fields}<button>Weiter</button></form>")
        return risk.may_save(named(snapshot, "Weiter"), [named(snapshot, "Order")], state_of(snapshot).task)

    assert saves("Ann Lee", "Oslo")
    assert not saves("01/01/2027", "12/31/2027")


@pytest.mark.browser
def test_a_numbered_menu_is_chosen_by_typing(see):
    menu = "<pre>1. Delete Order\n2.  Order Inquiry\n9. Sign Off\nOption: <input></pre>"
    snapshot = see(f"<form>{menu}</form>")
    assert ranked(state_of(snapshot)) == ['Type 2 for "Order Inquiry" and press Enter']
    [check] = screens.menu_entry("top", "1", [ScreenSample(snapshot, Bindings(), ())])
    assert check.text == "1. Delete Order"


def test_a_row_is_chosen_by_its_radio_button(see):
    rows = "".join(f"<tr><td><input type=radio name=r><td>K-{n}<td>Ann" for n in (16, 17))
    grid = f"<form><table><tr><th><th>Order<th>Buyer{rows}</table><button>View</button></form>"
    assert ranked(state_of(*searched(see, grid)))[0] == 'Choose the record\'s row and press "View"'


@pytest.mark.parametrize(
    ("goal", "button", "chosen"),
    [
        ("Close an order.", "Save", ["Closed"]),
        ("Cancel an order.", "Save", ["Cancelled"]),
        ("Mark an order as closed.", "Save", ["Closed"]),
        ("Add a note to a closed order.", "Save", []),
        ("Close an order.", "Search", []),
    ],
)
def test_a_write_chooses_the_state_that_its_goal_names(see, goal, button, chosen):
    states = "<select><option>New<option>Closed<option>Cancelled<option>Closed out</select>"
    form = see(f"<form>Order Number: <input> Stage: {states} <button>{button}</button></form>")
    best = max(suggest_forms.forms(state_of(form, goal=goal, writes=True)), key=lambda each: each.score)
    assert [move.value for move in best.moves if move.do == "select"] == chosen


def test_a_search_box_that_enter_sends_comes_before_the_lists_of_a_home_page(see):
    home = """<a href="http://shop.test/s">Search</a><form><input placeholder="Search orders..."></form>
        <p><a href="http://shop.test/a">Newest orders</a> <a href="http://shop.test/b">Heaviest orders</a>"""
    assert ranked(state_of(see(home)))[0] == 'Put {order} in "Search orders..." and press Enter'


@pytest.mark.parametrize(
    ("hint", "typed"),
    [
        ("Typing # and the number opens the order.", "#{order}"),
        ('Search for "ref: {order}".', "ref: {order}"),
        ("Typing find:ref= and the number opens it.", "find:ref={order}"),
        ("Search for id:K-17.", "id:{order}"),
        ("Orders > Search, such as K-17.", "{order}"),
    ],
)
def test_an_input_is_typed_inside_the_text_that_a_hint_gives(see, hint, typed):
    assert (
        ranked(state_of(see(SEARCH), hints=[hint]))[0] == f'Put {typed} in "Order Number:" and press "Find"'
    )
