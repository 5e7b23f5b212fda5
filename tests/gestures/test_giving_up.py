"""The loop gives up on a move that keeps failing, and on a task, whoever the planner is."""

from itertools import count

import pytest

from corebank_agent.capability.shortcuts import spelt
from corebank_agent.discovery.explore.loop import Decision, Traits
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.planner import LocalPlanner
from tests.gestures.desk import LOOK_UP, discover
from tests.replay.site import form, page, serve


class Stubborn:
    name, model, traits = "agent", None, Traits()

    def __init__(self):
        self.told = []

    async def decide(self, loop):
        self.told.append(loop.feedback)
        button = next(node for node in loop.view.snapshot.nodes() if node.name == "Recalculate")
        move = Move(do="click", node=loop.view.id_of(button))
        return Decision("Once more.", [move], loop.view.snapshot.version)


def test_a_planner_that_repeats_a_failing_move_is_refused_and_then_stopped(bench):
    planner = Stubborn()
    with serve({"/": page("Accounts", "<button disabled>Recalculate</button>")}) as site:
        result = discover(bench, "stubborn", LOOK_UP, site, planner)
    assert [each.split()[0] for each in planner.told[1:5]] == ["Stopped", "Stopped", "Stopped", "Refused:"]
    assert "That has failed 3 times" in planner.told[4]
    assert (result.error.code, len(planner.told)) == ("discovery_failed", 12)
    for part in (
        "The last 12 moves all failed.",
        'click "Recalculate" (12 times): Stopped (target_disabled)',
        "It found no value to read for: balance.",
        "What would help:",
    ):
        assert part in result.error.message


def test_the_search_drops_a_move_that_only_ever_brings_up_itself(bench):
    visits = count()

    def with_a_button(_):
        return page(
            "Accounts", form("/", "", "Account balance search", "get") + "<p>No news.</p>" * next(visits)
        )

    with serve({"/": with_a_button}) as site:
        result = discover(bench, "circle", LOOK_UP, site, LocalPlanner())
    assert result.error.message.startswith("Every move that looked useful has been tried.")
    assert 'That led to a screen showing "Accounts".' in result.error.message
    assert len(site.hits("/")) < 10


@pytest.mark.parametrize(
    ("said", "key"),
    [
        ("ctrl+S", "Control+s"),
        ("Shift + Alt + f4", "Alt+Shift+F4"),
        ("Down", "ArrowDown"),
        ("Enter", "Enter"),
    ],
)
def test_a_key_is_spelt_one_way(said, key):
    assert spelt(said) == key


@pytest.mark.parametrize("said", ["", "Ctrl+", "Ctrl", "F13", "Hyper+s", "a+b", "save"])
def test_what_is_no_key_is_refused(said):
    with pytest.raises(ValueError, match="is not a key"):
        spelt(said)
