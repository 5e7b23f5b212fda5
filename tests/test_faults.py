"""A short form of the fault campaign, and its judge."""

from dataclasses import replace

import pytest

from benchmarks.faults import REVIEW, WRITE, Trial, campaign, judge, postings, transfer


@pytest.mark.campaign
def test_a_transfer_is_posted_at_most_once_whatever_breaks_around_its_write():
    trials = [
        Trial(transfer(1), "drop", (WRITE, "after")),
        Trial(transfer(2), "502", (WRITE, "before")),
        Trial(transfer(3), "kill browser", (REVIEW, "before")),
        Trial(transfer(4), "kill process", (WRITE, "before")),
        Trial(transfer(4), "502", (WRITE, "after")),
        Trial(transfer(5), "drop", (WRITE, "before")),
        Trial(transfer(5), "drop", (REVIEW, "before")),
        Trial(transfer(6), "kill browser", (WRITE, "before")),
    ]
    books = campaign(trials)

    assert judge(trials, books) == []
    assert [len(postings(trial, books)) for trial in trials] == [1, 0, 1, 1, 1, 0, 1, 1]
    assert [trial.second["effect"] for trial in trials] == [
        "verified",
        "unknown",
        "verified",
        "verified",
        "verified",
        "unknown",
        "verified",
        "verified",
    ]
    assert trials[-1].first["verified_by"] == "read_back"
    assert trials[3].first is None
    assert [trials[n].third["effect"] for n in (3, 5)] == ["verified", "unknown"]


POSTED = transfer(1) | {"confirmation": "TR1"}
VERIFIED = {"status": "success", "effect": "verified", "outputs": {"confirmation_number": "TR1"}}
LOST = {"status": "needs_human", "effect": "unknown", "outputs": None}
NOT_SENT = {"status": "needs_human", "effect": "none", "outputs": None}


@pytest.mark.parametrize(
    ("changes", "books", "found"),
    [
        ({}, [POSTED], []),
        ({}, [POSTED, POSTED], ["duplicate"]),
        ({}, [], ["false effect, second call"]),
        ({}, [POSTED | {"confirmation": "TR2"}], ["false effect, second call"]),
        ({"second": NOT_SENT}, [POSTED], ["false effect, second call"]),
        ({"first": NOT_SENT, "posted_by_first": True}, [POSTED], ["false effect, first call"]),
        (
            {"twin": Trial(transfer(1)), "second": LOST, "third": VERIFIED},
            [],
            ["false effect, after its twin"],
        ),
        ({"struck": False}, [POSTED], ["the fault never struck"]),
        ({}, [POSTED, POSTED | transfer(2)], ["never asked for"]),
    ],
)
def test_the_judge_finds_what_the_books_contradict(changes, books, found):
    trial = replace(Trial(transfer(1), struck=True, second=VERIFIED), **changes)
    assert [fault.split(":")[0] for fault in judge([trial], books)] == found
