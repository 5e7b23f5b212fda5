"""A table is entered in a list, however the list gets its lines, and nothing else is sent with it."""

import pytest

from corebank_agent.control.approver import Consent
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.discovery.planners.agent_text import parse_move
from corebank_agent.discovery.planners.local.planner import LocalPlanner
from tests.replay import bills
from tests.replay.bench import Script, ending
from tests.replay.site import edited, scripted, serve

POWER = ("Power", "1250.75")
PAY = "Open the invoices of an account, tick the given ones and save."
KEYS = {"columns": {"invoice": "string"}, "example": [{"invoice": "INV-1"}, {"invoice": "INV-3"}]}
PARTS = {
    "columns": {"invoice": "string", "amount": "money", "method": "string"},
    "example": [
        {"invoice": "INV-1", "amount": "5.00", "method": "ACH"},
        {"invoice": "INV-3", "amount": "6.00", "method": "Wire"},
    ],
}


def pairs(rows):
    return [tuple(row.values()) for row in rows]


def task_for(kind):
    name = kind.__name__.lower()
    if issubclass(kind, bills.Invoices):
        return bills.task(name, PAY, **(PARTS if kind is bills.PartPayments else KEYS))
    return bills.task(name)


@pytest.fixture(scope="module")
def enter(bench):
    """Replays what `local` has discovered on this kind of page, and gives the result and what was stored."""
    bench.settings = bench.settings.model_copy(update={"embedding_model": str(bench.home)})
    known = set()

    def run(kind, rows, account="1003", change=None, app=None, **more):
        task = task_for(kind)
        if kind not in known:
            with serve((first := kind()).pages) as site:
                result = bench._discovery(task, site.url, LocalPlanner())
            assert (result.status, result.effect, len(first.stored)) == ("success", "verified", 1), (
                result.error
            )
            known.add(kind)
        app = app or kind()
        with serve(app.pages | ({"/show": change(app.show)} if change else {})) as site:
            inputs = {"account_number": account, "lines": rows}
            return bench.replay(task["id"], site.url, inputs, **more), app.stored

    return run


def in_browser(kind, *more, campaign=False):
    marks = [pytest.mark.browser, *[pytest.mark.campaign] * campaign]
    return pytest.param(kind, *more, marks=marks, id=kind.__name__)


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        (bills.Bill, 1),
        (bills.Bill, 3),
        (bills.OneName, 3),
        (bills.RoundTrip, 1),
        (bills.RoundTrip, 12),
        (bills.Review, 3),
        (bills.Blocks, 3),
        in_browser(bills.AddButton, 5),
        in_browser(bills.Grows, 5, campaign=True),
        in_browser(bills.Suggests, 3, campaign=True),
        in_browser(bills.EntryLine, 3, campaign=True),
    ],
)
def test_the_rows_go_in_after_the_saved_line(enter, kind, count):
    result, stored = enter(kind, bills.lines(count))
    assert (ending(result), result.effect) == ({"receipt_number": "R-7001"}, "verified"), result.error
    assert stored == [[POWER, *pairs(bills.lines(count))]]


@pytest.mark.parametrize("kind", [bills.Bill, bills.OneName])
def test_rows_may_equal_each_other_and_a_saved_line(enter, kind):
    result, stored = enter(kind, [{"item": "Power", "amount": "1250.75"}] * 2)
    assert (result.effect, stored) == ("verified", [[POWER] * 3])


def test_rows_that_do_not_fit_stop_before_the_write(enter):
    result, stored = enter(bills.Bill, bills.lines(4))
    assert (ending(result), result.effect, stored) == ("rows_do_not_fit", "none", [])
    assert "room for 3" in result.error.message


def test_a_control_that_adds_no_more_is_pressed_once(enter):
    app = bills.RoundTrip()
    app.pages["/save"] = lambda asked: app.show(asked, app.sent(asked))
    result, stored = enter(bills.RoundTrip, bills.lines(3), app=app)
    assert (ending(result), stored) == ("rows_do_not_fit", [])


def test_a_round_trip_that_drops_the_saved_line_stops(enter):
    app = bills.RoundTrip()
    app.pages["/save"] = lambda asked: app.show(asked, [*app.sent(asked)[1:], ()])
    result, stored = enter(bills.RoundTrip, bills.lines(2), app=app)
    assert (ending(result), stored) == ("value_not_kept", [])


@pytest.mark.parametrize(
    ("kind", "hidden"),
    [
        (bills.Bill, "item_9=Fee amount_9=4.00"),
        (bills.Bill, "item_9=Power amount_9=1250.75"),
        (bills.Bill, "amount_2=99.00"),
        (bills.OneName, "item[]=Fee amount[]=4.00"),
        (bills.OneName, "amount[]="),
    ],
)
def test_a_request_with_another_line_or_mixed_cells_is_not_sent(enter, kind, hidden):
    more = "".join(bills.box(*each.split("="), "type=hidden") for each in hidden.split())
    result, stored = enter(
        kind, bills.lines(2), change=lambda show: edited(show, "<table id", more + "<table id")
    )
    assert (ending(result), result.effect, stored) == ("wrong_request", "none", [])


@pytest.mark.browser
def test_amounts_that_change_lines_on_the_way_out_are_not_sent(enter):
    swap = "onformdata = ({formData: f}) => { f.set('amount_2', '2.50'); f.set('amount_3', '1.50') }"
    result, stored = enter(bills.Bill, bills.lines(2), change=lambda show: scripted(show, swap))
    assert (ending(result), stored) == ("wrong_request", [])


def test_the_approval_shows_each_line_and_the_total(enter):
    class Declines(Supervisor):
        async def approve(self, approval):
            self.shown = approval.shown
            return Consent("declined")

    _, stored = enter(bills.Bill, bills.lines(2), supervisor=(asked := Declines()))
    assert asked.shown["lines, row 2 of 2"] == "item Part 2, amount 2.50"
    assert (asked.shown["lines, total amount"], stored) == ("4.00", [])


@pytest.mark.parametrize("kind", [bills.Invoices, bills.Labelled])
def test_the_rows_whose_keys_are_given_are_ticked(enter, kind):
    result, stored = enter(kind, [{"invoice": each} for each in ("INV-4", "INV-1", "INV-2")])
    assert (result.effect, stored) == ("verified", [["INV-1", "INV-2", "INV-4"]])


def test_a_ticked_row_takes_its_other_cells(enter):
    result, stored = enter(bills.PartPayments, [{"invoice": "INV-10", "amount": "7.25", "method": "Wire"}])
    assert (result.effect, stored) == ("verified", [[("INV-10", "7.25", "8")]])


@pytest.mark.parametrize(
    ("keys", "changes", "code"),
    [
        ("INV-1 INV-5", {}, "row_not_listed"),
        ("INV-1 INV-1", {}, "row_in_use"),
        ("INV-1", {"ticked": ("INV-2",)}, "row_in_use"),
        ("INV-1", {"numbers": ("INV-1", "INV-1")}, "target_ambiguous"),
        ("INV-1", {"buttons": "<input type=hidden name=pay value=903>"}, "wrong_request"),
    ],
)
def test_no_other_row_is_ever_sent_as_ticked(enter, keys, changes, code):
    vars(app := bills.Invoices()).update(changes)
    result, stored = enter(bills.Invoices, [{"invoice": each} for each in keys.split()], app=app)
    assert (ending(result), result.effect, stored) == (code, "none", [])


def test_a_row_that_comes_ticked_and_was_asked_for_stays_ticked(enter):
    vars(app := bills.Invoices()).update(ticked=("INV-2",))
    assert enter(bills.Invoices, [{"invoice": "INV-2"}], app=app)[1] == [["INV-2"]]


def test_a_review_screen_is_reached_only_with_the_right_rows(enter):
    fee = bills.box("item_9", "Fee", "type=hidden") + bills.box("amount_9", "4.00", "type=hidden")
    result, stored = enter(
        bills.Review, bills.lines(2), change=lambda show: edited(show, "<table id", fee + "<table id")
    )
    assert (ending(result), stored) == ("wrong_request", [])


def test_single_inputs_go_onto_one_blank_line_with_their_choice(bench):
    class Taxed(bills.Bill):
        def line(self, n, item="", amount=""):
            tax = f"<td><select name=tax_{n}><option>Full<option>None</select></td>"
            return super().line(n, item, amount).replace("<tr>", f"<tr>{tax}")

        def listed(self, held):
            return super().listed(held).replace("<th>Item", "<th>Tax</th><th>Item")

        def sent(self, asked):
            return [(asked[f"tax_{n}"], *each) for n, each in enumerate(super().sent(asked), 1)]

    inputs = {"account_number": "1001", "tax": "None", "item": "Fuel", "amount": "25.00"}
    moves = [("type", "Account Number", "{account_number}"), ("click", "Search"), ("select", "Tax", "{tax}")]
    moves += [("type", "Item", "{item}"), ("type", "Amount", "{amount}"), ("click", "Save")]
    task = bills.task("single", "Add a line.") | {"inputs": inputs}
    with serve((app := Taxed()).pages) as site:
        bench.discover(task, site.url, [*moves, ("read", "Receipt Number", "receipt_number")])
        result = bench.replay(task["id"], site.url, inputs | {"account_number": "1003", "item": "Power"})
    assert (result.effect, app.stored[-1]) == ("verified", [("Full", *POWER), ("None", "Power", "25.00")])


def test_single_inputs_find_the_blank_line_below_saved_text(bench):
    inputs = {"account_number": "1001", "item": "Fuel", "amount": "25.00"}
    moves = [("type", "Account Number", "{account_number}"), ("click", "Search"), ("type", "Item", "{item}")]
    moves += [("type", "Amount", "{amount}"), ("click", "Save"), ("read", "Receipt Number", "receipt_number")]
    task = bills.task("below", "Add a line.") | {"inputs": inputs}
    with serve((app := bills.OneName()).pages) as site:
        bench.discover(task, site.url, moves)
        result = bench.replay(task["id"], site.url, inputs | {"account_number": "1003"})
    assert (result.effect, app.stored[-1]) == ("verified", [POWER, ("Fuel", "25.00")])


def test_a_control_that_saves_each_line_is_not_sealed(bench, enter):
    with serve((app := bills.SavesEachLine()).pages) as site:
        result = bench._discovery(bills.task("each"), site.url, LocalPlanner())
    assert (result.error.code, app.stored) == ("discovery_failed", [])
    assert '"Update" saves each line' in result.error.message


def test_a_try_that_stops_leaves_no_row_behind_for_the_next(bench):
    moves = [("type", "Account Number", "{account_number}"), ("click", "Search"), ("rows", "Item", "{lines}")]

    class Looks(Script):
        async def decide(self, loop):
            self.boxes = [node.value for node in loop.view.snapshot.nodes() if node.role == "textbox"]
            return await super().decide(loop)

    with serve(bills.RoundTrip().pages) as site:
        bench._discovery(bills.task("again"), site.url, planner := Looks(moves, told := []))
    assert ("rows_do_not_fit" in told[0], planner.boxes) == (True, ["", ""])


def test_an_agent_names_the_labels_and_a_sensitive_column_stays_out_of_the_evidence(bench):
    columns = {"what": {"sensitive": True}, "cost": "money"}
    example = [{"what": "Hush money", "cost": "1.00"}, {"what": "Other secret", "cost": "2.00"}]
    said = parse_move("rows n1 {lines} what=Item cost=Amount")
    moves = [("type", "Account Number", "{account_number}"), ("click", "Search")]
    moves += [("rows", "Item", said.value, {"arguments": said.arguments}), ("click", "Save")]
    task = bills.task("private", columns=columns, example=example)
    with serve((app := bills.Bill()).pages) as site:
        found = bench.discover(task, site.url, [*moves, ("read", "Receipt Number", "receipt_number")])
        result = bench.replay(task["id"], site.url, {"account_number": "1004", "lines": example[:1]})
    assert (result.effect, app.stored[-1]) == ("verified", [("Hush money", "1.00")])
    sealed = (bench.settings.capabilities_dir / f"{found.capability}.yaml").read_text()
    assert "Hush" not in bench.evidence(found) + bench.evidence(result) + sealed
