"""What a planner is shown of a screen, and what a person is told when it is stuck."""

from corebank_agent.discovery.explore.loop import Stuck
from corebank_agent.discovery.planners import notes
from corebank_agent.discovery.task import Task
from corebank_agent.screen.view import View
from tests.discovery.pages import SEARCH, TASK, loading, pairs, searched, state_of, taken


def test_a_failure_lists_its_steps_and_asks_only_for_examples_that_are_missing(see):
    outputs = {"weight": {"type": "string", "example": "3 kg"}, "owner": "string"}
    task = Task.model_validate(TASK | {"outputs": outputs})
    message = Stuck("It is stuck.", searched(see, "<p>Nothing</p>")[1], task).message
    assert '"Order Number:". Click the button "Find".\n' in message
    assert "an `example` of owner, or --planner agent." in message


def test_a_link_by_itself_is_not_left_out_with_the_unchanged_menu(see):
    menu = "<p>" + " | ".join(f"<a href=/m{n}>Entry{n}</a>" for n in range(8)) + "</p>"
    queue = "<a href=/q>Disputes</a>"
    before, after = see(menu + SEARCH + queue), see(menu + pairs(Queue=queue, State="open"))
    step = loading(taken(before, after, "click", "Find"))
    left_out = notes.unchanged_menu(View(after), (step,), state_of(after).task)
    assert {node.name for node in left_out} == {f"Entry{n}" for n in range(8)}
