"""Screens with the same checks become one entry of the capability, and no check is lost on the way."""

import pytest

from corebank_agent.capability.schema import Screen
from corebank_agent.discovery.compile.screens import add_screen

HEADING = {"text": "Pay Bill"}
RECORD = {"at": {"relation": "row_of", "text": "Account"}, "shows": "{account}"}
FORM = Screen(shows=[HEADING])
LABELLED = Screen(shows=[HEADING], labels=["Account", "Amount"])


@pytest.mark.parametrize("twins", [(FORM, LABELLED), (LABELLED, FORM), (LABELLED, LABELLED)])
def test_twins_are_merged_and_keep_their_labels(twins):
    screens = {}
    assert [add_screen(screens, each) for each in twins] == ["pay_bill", "pay_bill"]
    assert screens == {"pay_bill": LABELLED}


@pytest.mark.parametrize(
    "difference",
    [
        {"shows": [HEADING, {"text": "1. Utilities"}]},
        {"shows": [HEADING | {"frame": "content"}]},
        {"record": [RECORD]},
        {"seen_once": True},
        {"labels": ["Account"]},
    ],
)
def test_screens_that_differ_in_a_check_stay_apart(difference):
    screens, other = {}, Screen(**dict(LABELLED) | difference)
    assert [add_screen(screens, each) for each in (LABELLED, other, other)] == [
        "pay_bill",
        *["pay_bill_2"] * 2,
    ]
    assert screens == {"pay_bill": LABELLED, "pay_bill_2": other}


def test_a_screen_that_checks_nothing_is_left_out():
    screens = {}
    assert add_screen(screens, Screen(labels=["Account"])) is None
    assert screens == {}
