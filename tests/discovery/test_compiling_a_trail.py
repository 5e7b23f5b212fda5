"""What the compiler makes of small trails: risks, outcomes and dead ends."""

import pytest

from corebank_agent.discovery.compile.dead_ends import without_dead_ends
from corebank_agent.discovery.compile.outcome_screen import outcome_screen
from corebank_agent.discovery.compile.risks import settle_risks
from corebank_agent.discovery.explore.move_steps import plan
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.discovery.trail import Taken
from corebank_agent.screen.templates import Bindings
from tests.discovery.pages import SEARCH, loading, named, pairs, state_of, submitted, taken


@pytest.mark.parametrize(
    ("says", "then", "first"),
    [
        ("Please review", "POST /b", "elevated"),
        ("Please review. Nothing has been posted yet.", "POST /b", "elevated"),
        ("Please review", "GET /b", "irreversible"),
        ("Thank you", "POST /b", "irreversible"),
        ("It has been posted. Cancel it by phone.", "POST /b", "irreversible"),
    ],
)
def test_a_receipt_with_a_button_is_no_review_screen(see, says, then, first):
    form, echo = see("<button>Submit</button>"), see(f"<p>{says}{pairs(Order='K-17')}<button>OK</button>")
    trail = (submitted(form, echo, "Submit", "POST /a"), submitted(echo, form, "OK", then))
    at = state_of(form)
    assert settle_risks(trail, at.task, at.bindings, set())[0].step.risk == first


@pytest.mark.parametrize("in_an_alert", [False, True])
def test_an_outcome_is_learnt_from_an_alert_or_from_under_a_title(see, in_an_alert):
    said = "Order not on file"
    shown = see(SEARCH).with_alerts([said]) if in_an_alert else see(f"<b>Orders</b><br><i>{said}</i>")
    seen, usual = (ScreenSample(each, Bindings(), ()) for each in (shown, see(SEARCH)))
    assert outcome_screen(seen, None, [usual], [], lambda _: False).shows


def test_a_search_is_kept_though_the_example_was_in_sight_without_it(see):
    def listing(*orders):
        rows = "".join(f"<tr><td><a href='http://127.0.0.1/o/{each}'>{each}</a><td>open" for each in orders)
        return see(f"{SEARCH}<table><tr><th>Order<th>State{rows}</table>")

    whole, narrowed = listing("K-16", "K-17"), listing("K-17")
    link = next(node for node in narrowed.nodes() if node.role == "link")
    at = state_of(narrowed)
    opens, _ = plan(Move(do="click", node=at.view.id_of(link)), at.view, at.task, at.bindings)
    trail = (
        taken(whole, whole, "type", "Order Number:", "{order}"),
        loading(taken(whole, narrowed, "click", "Find")),
        loading(Taken(opens, narrowed, see("<h1>K-17</h1>"), link)),
    )
    assert without_dead_ends(trail, at.bindings, will_be_tried=True) == trail


def test_the_way_to_a_record_is_kept_if_its_input_is_given_again_only_after_a_read(see):
    parts = "<a href='http://127.0.0.1/parts/7'>Parts</a>"
    home = see(f"<p><a href='http://127.0.0.1/o/7'>K-17</a></p><p>{parts}</p>")
    order, weighed = see(f"<h1>Order</h1>{parts}"), see(pairs(Weight="3 kg", State="open"))

    def click(before, after, name):
        return loading(taken(before, after, "click", name))

    at, cell = state_of(weighed), named(weighed, "3 kg")
    reads, _ = plan(Move(do="read", node=at.view.id_of(cell), output="weight"), at.view, at.task, at.bindings)
    opens, read = click(home, order, "K-17"), Taken(reads, weighed, weighed, cell)
    trail = (opens, click(order, weighed, "Parts"), read, opens)
    assert without_dead_ends(trail, at.bindings, will_be_tried=True) == trail
    assert len(without_dead_ends((*trail[:2], opens, read), at.bindings, will_be_tried=True)) == 2
