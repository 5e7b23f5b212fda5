"""What the loop suggests on small pages, ranked by words alone."""

import pytest

from corebank_agent.capability.schema import ColumnSpec
from corebank_agent.discovery import read_only, suggest_clicks, suggest_forms, suggest_reads
from corebank_agent.discovery.likeness import Likeness
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.plans import plan
from corebank_agent.discovery.site_map import Route, SiteMap, load_map
from corebank_agent.discovery.suggest import Scene
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Taken
from corebank_agent.screen import describe, layout, reading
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
        task, task.goal, View(snapshot), trail, bindings, Likeness(), (site_map or SiteMap()).promise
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
    assert Likeness().stands_for(name, label, frozenset({"order"})) >= suggest_reads.SURE_ENOUGH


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
    assert Likeness().stands_for(name, label, frozenset({"order"})) < suggest_reads.SURE_ENOUGH


def test_a_value_is_not_read_if_two_labels_fit_alike(page):
    assert ranked(scene(*searched(page, pairs(Order="K-17", Gross_Weight="9 kg"))))[0].startswith("Read")
    assert ranked(scene(*searched(page, pairs(Order="K-17", Gross_Weight="9 kg", Net_Weight="8 kg")))) == []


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
    assert read_only.may_save(named(snapshot, button), [named(snapshot, "Order Number:")])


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
