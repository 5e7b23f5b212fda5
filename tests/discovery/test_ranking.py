"""What the loop suggests on small pages, ranked by words alone."""

from dataclasses import replace
from functools import partial

import pytest

from corebank_agent.capability.schema import ColumnSpec
from corebank_agent.discovery import risk
from corebank_agent.discovery.compile import screens
from corebank_agent.discovery.compile.dead_ends import without_dead_ends
from corebank_agent.discovery.compile.outcome_screen import outcome_screen
from corebank_agent.discovery.explore import form_kinds
from corebank_agent.discovery.explore.loop import Stuck
from corebank_agent.discovery.explore.move_steps import plan
from corebank_agent.discovery.explore.site_map import Route, SiteMap, load_map
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners import notes
from corebank_agent.discovery.planners.local import clicks as suggest_clicks
from corebank_agent.discovery.planners.local import forms as suggest_forms
from corebank_agent.discovery.planners.local import reads as suggest_reads
from corebank_agent.discovery.planners.local.ranker import route_bonus
from corebank_agent.discovery.planners.local.similarity import Similarity
from corebank_agent.discovery.planners.local.suggestion import Scene
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Taken
from corebank_agent.screen import describe, layout, pagers, reading
from corebank_agent.screen.grids import grids_in
from corebank_agent.screen.resolver import resolve
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.view import View
from tests.screen.conftest import see, tab  # noqa: F401

TASK = {
    "id": "shop.look",
    "goal": "Read an order's weight.",
    "inputs": {"order": "K-17"},
    "outputs": {"weight": "string"},
}
SEARCH = "<form>Order Number: <input name=n> <button>Find</button></form>"


@pytest.fixture
def page(see):  # noqa: F811
    return see


def scene(snapshot, trail=(), site_map=None, **said):
    task = Task.model_validate(TASK | said)
    bindings = Bindings(task.examples(), task.input_specs())
    return Scene(
        task,
        task.goal,
        View(snapshot),
        trail,
        bindings,
        Similarity(),
        partial(route_bonus, site_map or SiteMap()),
    )


def ranked(at):
    found = [*suggest_reads.reads(at), *suggest_forms.forms(at), *suggest_clicks.clicks(at)]
    return [each.words for each in sorted(found, key=lambda each: -each.score)]


def named(snapshot, name, nth=0):
    return [node for node in snapshot.nodes() if node.role != "text" and layout.name_of(node) == name][nth]


def taken(before, after, do, name, value=None):
    at = scene(before)
    move = Move(do=do, node=at.view.id_of(named(before, name)), value=value)
    planned, node = plan(move, at.view, at.task, at.bindings)
    return Taken(planned, before, after, node)


def searched(page, html):
    """The screen that a search leads to, and the trail."""
    form, found = page(SEARCH), page(html)
    return found, (taken(form, form, "type", "Order Number:", "{order}"), taken(form, found, "click", "Find"))


def pairs(**values):
    return (
        "<table>" + "".join(f"<tr><th>{k.replace('_', ' ')}<td>{v}" for k, v in values.items()) + "</table>"
    )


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
    assert Similarity().stands_for(name, label, frozenset({"order"})) >= suggest_reads.SURE_ENOUGH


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
    assert Similarity().stands_for(name, label, frozenset({"order"})) < suggest_reads.SURE_ENOUGH


def test_a_value_is_not_read_if_two_labels_fit_alike(page):
    assert ranked(scene(*searched(page, pairs(Order="K-17", Gross_Weight="9 kg"))))[0].startswith("Read")
    assert ranked(scene(*searched(page, pairs(Order="K-17", Gross_Weight="9 kg", Net_Weight="8 kg")))) == [
        "Ask which place holds weight"
    ]


def test_a_screen_that_a_menu_led_to_is_not_the_record(page):
    menu = '<p><a href="http://shop.test/mine">Mine</a></p>'
    form, empty, other = page(menu + SEARCH), page(menu), page(pairs(Order="K-99", Weight="2 kg"))
    trail = (
        taken(form, form, "type", "Order Number:", "{order}"),
        taken(form, empty, "click", "Find"),
        taken(empty, other, "click", "Mine"),
    )
    assert ranked(scene(other, trail)) == []
    assert ranked(scene(page(pairs(Order="K-17", Weight="2 kg")), trail))[0].startswith("Read")


@pytest.mark.parametrize(
    ("title", "button"), [("Codes", "Edit Items"), ("New order", "Submit"), ("Order", "Store")]
)
def test_a_read_never_posts_an_editor(page, title, button):
    snapshot = page(
        f"<h1>{title}</h1><form method=post>Order Number: <input> <button>{button}</button></form>"
    )
    assert not [words for words in ranked(scene(snapshot)) if words.startswith("Put")]
    assert form_kinds.may_save(named(snapshot, button), [named(snapshot, "Order Number:")])


def test_a_read_may_post_a_search(page):
    snapshot = page("<h1>Orders</h1><form method=post>Order Number: <input> <button>Continue</button></form>")
    assert ranked(scene(snapshot))[0] == 'Put {order} in "Order Number:" and press "Continue"'


def test_a_code_goes_into_the_field_for_numbers(page):
    form = pairs(Order="<input>", Order_Number="<input>")
    assert '"Order Number"' in ranked(scene(page(f"<form>{form}<button>Find</button></form>")))[0]


def test_a_box_with_no_label_goes_by_its_button(page):
    snapshot = page(
        "<form><input name=a><button>Search</button></form>"
        "<form><button>Show order:</button><input name=b></form>"
    )
    assert ranked(scene(snapshot))[0] == 'Put {order} in "Show order:" and press "Show order:"'
    boxes = [node for node in snapshot.nodes() if node.role == "textbox"]
    assert all(describe.control_targets(box, snapshot, Bindings()) for box in boxes)


def test_the_only_row_is_opened_whatever_it_is_called(page):
    grid = '<table><tr><th>Buyer<th>City<tr><td><a href="/o/{0}">{0}</a><td>Oslo</table>'
    grid += '<a href="/all">Orders</a>'
    found, trail = searched(page, grid.format("Ann"))
    assert ranked(scene(found, trail))[0] == 'Click the link "Ann"'
    target = describe.control_targets(
        next(node for node in found.nodes() if node.role == "link"), found, Bindings()
    )[0]
    assert resolve(target, page(grid.format("Ben")), Bindings()).node.name == "Ben"


def test_a_list_may_start_with_a_box_that_ticks_every_row(page):
    grid = "<table><tr><td><input type=checkbox> All<th>Order<th>Weight"
    grid += "".join(f"<tr><td><input type=checkbox><td>K-{n}<td>{n} kg" for n in (16, 17))
    assert ranked(scene(*searched(page, grid)))[0] == 'Read weight from "Weight" (17 kg)'


def test_a_repeated_menu_entry_is_found_under_its_parent(page):
    def menu(*tops):
        inner = '<div onclick="0" style="color:red">Reports</div>'
        return page("".join(f'<div onclick="0">{top}</div>{inner}' for top in tops))

    snapshot, turned = menu("Orders", "Stock"), menu("Stock", "Orders")
    target = describe.control_targets(named(snapshot, "Reports"), snapshot, Bindings())[0]
    assert resolve(target, turned, Bindings()).node is named(turned, "Reports", 1)


def test_a_list_with_nothing_chosen_is_a_blank_for_an_optional_output():
    assert reading.typed("- no selection -", ColumnSpec(optional=True), "en_US", "here") is None
    assert reading.typed("-5-", ColumnSpec(optional=True), "en_US", "here") == "-5-"


def test_the_map_leads_down_a_menu_whose_names_say_nothing(page):
    snapshot = page('<p><a href="/a">Desk A</a></p><p><a href="/b">Desk B</a></p>')
    known = SiteMap(routes=[Route(menu=["Desk B", "Form 7"], asks=["Order Number"], shows=[])])
    assert ranked(scene(snapshot))[0] == 'Click the link "Desk A"'
    assert ranked(scene(snapshot, site_map=known))[0] == 'Click the link "Desk B"'


def test_a_damaged_map_is_an_empty_one(tmp_path):
    (tmp_path / "map.json").write_text('{"format": 2')
    assert load_map(tmp_path / "map.json") == SiteMap()


def test_a_cell_may_hold_a_second_label_and_field(page):
    squeezed = '<input value="9 kg"> <b>Carrier</b> <input value="Post">'
    assert ranked(scene(*searched(page, pairs(Order="K-17", Weight=squeezed))))[0].endswith("(9 kg)")
    a_range = '<input value="9 kg"> <b>to</b> <input value="12 kg">'
    assert ranked(scene(*searched(page, pairs(Order="K-17", Weight=a_range)))) == []


def test_a_keyed_row_is_found_whatever_its_words_and_its_group(page):
    grid = (
        "<table><tr><th>Note<th>Weight<tr><th colspan=2>{}<tr><td>{}<td>{}<tr><td>Spare K-1<td>1 kg</table>"
    )
    first = page(grid.format("Late", "Two boxes for K-17 by rail", "9 kg"))
    [slot] = [node for node in first.nodes() if node.name == "9 kg"]
    target = describe.value_targets(slot, first, Bindings({"order": "K-17"}))[0]
    other = page(grid.format("On time", "Crate K-18", "4 kg"))
    assert resolve(target, other, Bindings({"order": "K-18"})).node.name == "4 kg"


def test_a_value_that_was_there_before_the_search_is_not_the_records(page):
    sidebar = pairs(Weights="<a href=/add>Add</a>")

    def reads(content):
        form, found = page(sidebar + SEARCH), page(sidebar + "<h2>Order</h2>" + content)
        trail = (taken(form, form, "type", "Order Number:", "{order}"), taken(form, found, "click", "Find"))
        return [each for each in ranked(scene(found, trail)) if each.startswith("Read")]

    assert reads(pairs(Order="K-17")) == []
    assert reads(pairs(Order="K-17", Weight="4 kg")) == ['Read weight from "Weight" (4 kg)']


PAYING = {
    "goal": "Refund a fee on an order.",
    "writes": True,
    "inputs": {"order": "K-17", "amount": {"example": "5.00", "type": "money"}},
    "outputs": {},
}


def test_a_form_that_comes_filled_in_is_an_editor_in_any_language(page):
    def saves(first, second):
        fields = pairs(Order="<input>", A=f"<input value='{first}'>", B=f"<input value='{second}'>")
        snapshot = page(f"<form method=post>{fields}<button>Weiter</button></form>")
        return form_kinds.may_save(named(snapshot, "Weiter"), [named(snapshot, "Order")])

    assert saves("Ann Lee", "Oslo")
    assert not saves("01/01/2027", "12/31/2027")


def test_nothing_is_pressed_just_to_see_what_it_does(page):
    buttons = "<button>Run Now</button><button>Order Summary</button><a href=#>Lock Order</a>"
    assert ranked(scene(page(f"<form method=post>{buttons}</form>"))) == ['Click the button "Order Summary"']
    assert risk.confirms_a_write("Are you sure?", "safe")
    assert not risk.confirms_a_write("Are you sure you want to leave?", "safe")


def test_a_button_named_for_the_task_opens_its_form(page):
    found, trail = searched(page, "<button>Fee Refund</button> <button>Refund Shipping</button>")
    assert ranked(scene(found, trail, **PAYING)) == ['Click the button "Fee Refund"']
    assert ranked(scene(found, trail)) == []
    others = "<table><tr><th>Order<th>Buyer<th><tr><td>K-9<td>Ann<td><button>Refund</button></table>"
    assert ranked(scene(page(others), **PAYING)) == []


def test_a_numbered_menu_is_chosen_by_typing(page):
    menu = "<pre>1. Delete Order\n2.  Order Inquiry\n9. Sign Off\nOption: <input></pre>"
    snapshot = page(f"<form>{menu}</form>")
    assert ranked(scene(snapshot)) == ['Type 2 for "Order Inquiry" and press Enter']
    [check] = screens.menu_entry("top", "1", [ScreenSample(snapshot, Bindings(), ())])
    assert check.text == "1. Delete Order"


def test_a_row_is_chosen_by_its_radio_button(page):
    rows = "".join(f"<tr><td><input type=radio name=r><td>K-{n}<td>Ann" for n in (16, 17))
    grid = f"<form><table><tr><th><th>Order<th>Buyer{rows}</table><button>View</button></form>"
    assert ranked(scene(*searched(page, grid)))[0] == 'Choose the record\'s row and press "View"'


def submitted(before, after, name, sends):
    step = taken(before, after, "click", name)
    update = {"risk": "irreversible", "sends": [sends]}
    return replace(step, planned=replace(step.planned, step=step.step.model_copy(update=update)))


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
def test_a_receipt_with_a_button_is_no_review_screen(page, says, then, first):
    form, echo = page("<button>Submit</button>"), page(f"<p>{says}{pairs(Order='K-17')}<button>OK</button>")
    trail = (submitted(form, echo, "Submit", "POST /a"), submitted(echo, form, "OK", then))
    at = scene(form)
    assert risk.settle_risks(trail, at.task, at.bindings, set())[0].step.risk == first


@pytest.mark.parametrize(
    ("then", "offered"),
    [
        ("<button>Finish</button>", True),
        ("<a href=#>Process</a>", True),
        ("<form>Amount: <input value=5.00><button>Submit</button></form>", False),
        ("<p>It was posted.</p><button>OK</button>", False),
    ],
)
def test_only_a_review_screen_is_sent_on(page, then, offered):
    form, after = page("<form>Amount: <input><button>Submit</button></form>"), page(then)
    trail = (taken(form, form, "type", "Amount:", "{order}"), submitted(form, after, "Submit", "POST /a"))
    assert bool(list(suggest_clicks.clicks(scene(after, trail, writes=True)))) == offered


@pytest.mark.parametrize("in_an_alert", [False, True])
def test_an_outcome_is_learnt_from_an_alert_or_from_under_a_title(page, in_an_alert):
    said = "Order not on file"
    shown = page(SEARCH).with_alerts([said]) if in_an_alert else page(f"<b>Orders</b><br><i>{said}</i>")
    seen, usual = (ScreenSample(each, Bindings(), ()) for each in (shown, page(SEARCH)))
    assert outcome_screen(seen, None, [usual], [], lambda _: False).shows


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
def test_a_write_chooses_the_state_that_its_goal_names(page, goal, button, chosen):
    states = "<select><option>New<option>Closed<option>Cancelled<option>Closed out</select>"
    form = page(f"<form>Order Number: <input> Stage: {states} <button>{button}</button></form>")
    best = max(suggest_forms.forms(scene(form, goal=goal, writes=True)), key=lambda each: each.score)
    assert [move.value for move in best.moves if move.do == "select"] == chosen


@pytest.mark.parametrize(
    ("goal", "title", "offered"),
    [
        ("Sign on, and delete an order.", "Order", {"Remove"}),
        ("Delete an order.", "Delete Order", {"Save", "Remove"}),
        ("Change an order.", "Order", {"Save", "Remove"}),
    ],
)
def test_saving_does_not_pass_for_deleting(page, goal, title, offered):
    found, trail = searched(page, f"<h1>{title}</h1><button>Save</button> <button>Remove</button>")
    clicks = suggest_clicks.clicks(scene(found, trail, goal=goal, writes=True))
    assert {each.words.split('"')[1] for each in clicks} == offered


@pytest.mark.parametrize(("button", "done"), [("Remove", True), ("Go", False)])
def test_a_deletion_is_done_only_if_something_was_named_for_it(page, button, done):
    form = page(f"<button>{button}</button>")
    trail = (submitted(form, form, button, "POST /a"),)
    at = scene(form, trail, goal="Delete an order.", writes=True, outputs={})
    assert ("The task is done" in ranked(at)) == done


def test_a_search_box_that_enter_sends_comes_before_the_lists_of_a_home_page(page):
    home = """<a href="http://shop.test/s">Search</a><form><input placeholder="Search orders..."></form>
        <p><a href="http://shop.test/a">Newest orders</a> <a href="http://shop.test/b">Heaviest orders</a>"""
    assert ranked(scene(page(home)))[0] == 'Put {order} in "Search orders..." and press Enter'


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
def test_an_input_is_typed_inside_the_text_that_a_hint_gives(page, hint, typed):
    assert ranked(scene(page(SEARCH), hints=[hint]))[0] == f'Put {typed} in "Order Number:" and press "Find"'


def test_a_failure_lists_its_steps_and_asks_only_for_examples_that_are_missing(page):
    outputs = {"weight": {"type": "string", "example": "3 kg"}, "owner": "string"}
    task = Task.model_validate(TASK | {"outputs": outputs})
    message = Stuck("It is stuck.", searched(page, "<p>Nothing</p>")[1], task).message
    assert '"Order Number:". Click the button "Find".\n' in message
    assert "an `example` of owner, or --planner agent." in message


@pytest.mark.parametrize(
    ("between", "counts"),
    [
        ("<tr><th>Alias<th>Target<th>Active", False),
        ("<tr><th>Item<th>Weight<th>Active", True),
    ],
)
def test_a_count_beyond_another_empty_list_is_not_this_lists(page, between, counts):
    own = "<tr><th colspan=3>Items<tr><th>Item<th>Weight<th>Active<tr><td>A-1<td>3<td>y<tr><td>A-2<td>4<td>n"
    frame = page(f"<p>Used 2 / 40</p><table>{between}</table><p>Add one</p><table>{own}</table>").frames[0]
    grid = [grid for node in frame.nodes for grid in grids_in(node)][-1]
    above, _ = pagers.nodes_around([grid], ())
    assert any("2 / 40" in node.name for node in above) == counts


def test_a_search_is_kept_though_the_example_was_in_sight_without_it(page):
    def listing(*orders):
        rows = "".join(f"<tr><td><a href='http://127.0.0.1/o/{each}'>{each}</a><td>open" for each in orders)
        return page(f"{SEARCH}<table><tr><th>Order<th>State{rows}</table>")

    def loading(step):
        planned = replace(step.planned, step=step.planned.step.model_copy(update={"loads": ["top"]}))
        return replace(step, planned=planned)

    whole, narrowed = listing("K-16", "K-17"), listing("K-17")
    link = next(node for node in narrowed.nodes() if node.role == "link")
    at = scene(narrowed)
    opens, _ = plan(Move(do="click", node=at.view.id_of(link)), at.view, at.task, at.bindings)
    trail = (
        taken(whole, whole, "type", "Order Number:", "{order}"),
        loading(taken(whole, narrowed, "click", "Find")),
        loading(Taken(opens, narrowed, page("<h1>K-17</h1>"), link)),
    )
    assert without_dead_ends(trail, at.bindings, will_be_tried=True) == trail


def test_a_row_that_shows_the_whole_answer_is_read_unless_there_is_a_search(page):
    rows = "".join(f"<tr><td><a href=/o/K-{n}>K-{n}</a><td>{n}0 kg" for n in (16, 17))
    listing = f"<table><tr><th>Order<th>Weight{rows}</table>"
    outputs = {"weight": {"type": "string", "example": "170 kg"}}
    assert ranked(scene(page(listing), outputs=outputs))[0].startswith("Read weight")
    assert not ranked(scene(page(SEARCH + listing), outputs=outputs))[0].startswith("Read")


def test_a_link_by_itself_is_not_left_out_with_the_unchanged_menu(page):
    menu = "<p>" + " | ".join(f"<a href=/m{n}>Entry{n}</a>" for n in range(8)) + "</p>"
    queue = "<a href=/q>Disputes</a>"
    before, after = page(menu + SEARCH + queue), page(menu + pairs(Queue=queue, State="open"))
    step = taken(before, after, "click", "Find")
    planned = replace(step.planned, step=step.step.model_copy(update={"loads": ["top"]}))
    left_out = notes.unchanged_menu(View(after), (replace(step, planned=planned),), scene(after).task)
    assert {node.name for node in left_out} == {f"Entry{n}" for n in range(8)}


def test_the_way_to_a_record_is_kept_if_its_input_is_given_again_only_after_a_read(page):
    parts = "<a href='http://127.0.0.1/parts/7'>Parts</a>"
    home = page(f"<p><a href='http://127.0.0.1/o/7'>K-17</a></p><p>{parts}</p>")
    order, weighed = page(f"<h1>Order</h1>{parts}"), page(pairs(Weight="3 kg", State="open"))

    def click(before, after, name):
        step = taken(before, after, "click", name)
        planned = replace(step.planned, step=step.step.model_copy(update={"loads": ["top"]}))
        return replace(step, planned=planned)

    at, cell = scene(weighed), named(weighed, "3 kg")
    reads, _ = plan(Move(do="read", node=at.view.id_of(cell), output="weight"), at.view, at.task, at.bindings)
    opens, read = click(home, order, "K-17"), Taken(reads, weighed, weighed, cell)
    trail = (opens, click(order, weighed, "Parts"), read, opens)
    assert without_dead_ends(trail, at.bindings, will_be_tried=True) == trail
    assert len(without_dead_ends((*trail[:2], opens, read), at.bindings, will_be_tried=True)) == 2
