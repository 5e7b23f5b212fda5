"""Which links and buttons the local planner clicks, and which it leaves alone."""

import pytest

from corebank_agent.discovery import risk
from corebank_agent.discovery.explore.site_map import Route, SiteMap
from corebank_agent.discovery.planners.local import clicks as suggest_clicks
from corebank_agent.screen import describe
from corebank_agent.screen.resolver import resolve
from corebank_agent.screen.templates import Bindings
from tests.discovery.pages import PAYING, ranked, searched, state_of, submitted, taken


def test_the_only_row_is_opened_whatever_it_is_called(see):
    grid = '<table><tr><th>Buyer<th>City<tr><td><a href="/o/{0}">{0}</a><td>Oslo</table>'
    grid += '<a href="/all">Orders</a>'
    found, trail = searched(see, grid.format("Ann"))
    assert ranked(state_of(found, trail))[0] == 'Click the link "Ann"'
    target = describe.control_targets(
        next(node for node in found.nodes() if node.role == "link"), found, Bindings()
    )[0]
    assert resolve(target, see(grid.format("Ben")), Bindings()).node.name == "Ben"


def test_the_map_leads_down_a_menu_whose_names_say_nothing(see):
    snapshot = see('<p><a href="/a">Desk A</a></p><p><a href="/b">Desk B</a></p>')
    known = SiteMap(routes=[Route(menu=["Desk B", "Form 7"], asks=["Order Number"], shows=[])])
    assert ranked(state_of(snapshot))[0] == 'Click the link "Desk A"'
    assert ranked(state_of(snapshot, site_map=known))[0] == 'Click the link "Desk B"'


def test_nothing_is_pressed_just_to_see_what_it_does(see):
    buttons = "<button>Run Now</button><button>Order Summary</button><a href=#>Lock Order</a>"
    assert ranked(state_of(see(f"<form method=post>{buttons}</form>"))) == [
        'Click the button "Order Summary"'
    ]
    assert risk.confirms_a_write("Are you sure?", "safe")
    assert not risk.confirms_a_write("Are you sure you want to leave?", "safe")


def test_a_button_named_for_the_task_opens_its_form(see):
    found, trail = searched(see, "<button>Fee Refund</button> <button>Refund Shipping</button>")
    assert ranked(state_of(found, trail, **PAYING)) == ['Click the button "Fee Refund"']
    assert ranked(state_of(found, trail)) == []
    others = "<table><tr><th>Order<th>Buyer<th><tr><td>K-9<td>Ann<td><button>Refund</button></table>"
    assert ranked(state_of(see(others), **PAYING)) == []


@pytest.mark.parametrize(
    ("then", "offered"),
    [
        ("<button>Finish</button>", True),
        ("<a href=#>Process</a>", True),
        ("<form>Amount: <input value=5.00><button>Submit</button></form>", False),
        ("<p>It was posted.</p><button>OK</button>", False),
    ],
)
def test_only_a_review_screen_is_sent_on(see, then, offered):
    form, after = see("<form>Amount: <input><button>Submit</button></form>"), see(then)
    trail = (taken(form, form, "type", "Amount:", "{order}"), submitted(form, after, "Submit", "POST /a"))
    assert bool(list(suggest_clicks.clicks(state_of(after, trail, writes=True)))) == offered


@pytest.mark.parametrize(
    ("goal", "title", "offered"),
    [
        ("Sign on, and delete an order.", "Order", {"Remove"}),
        ("Delete an order.", "Delete Order", {"Save", "Remove"}),
        ("Change an order.", "Order", {"Save", "Remove"}),
    ],
)
def test_saving_does_not_pass_for_deleting(see, goal, title, offered):
    found, trail = searched(see, f"<h1>{title}</h1><button>Save</button> <button>Remove</button>")
    clicks = suggest_clicks.clicks(state_of(found, trail, goal=goal, writes=True))
    assert {each.words.split('"')[1] for each in clicks} == offered


@pytest.mark.parametrize(("button", "done"), [("Remove", True), ("Go", False)])
def test_a_deletion_is_done_only_if_something_was_named_for_it(see, button, done):
    form = see(f"<button>{button}</button>")
    trail = (submitted(form, form, button, "POST /a"),)
    at = state_of(form, trail, goal="Delete an order.", writes=True, outputs={})
    assert ("The task is done" in ranked(at)) == done
