"""A short form of `python -m benchmarks.workflows kills`, on the in-memory surface, and its judge."""

import pytest

from benchmarks.faults import WRITE
from benchmarks.workflow_kills import FAULTS, Saboteur, false_claims, measure

BOOKS = [{"amount": "1.01", "confirmation": "TR1"}]


@pytest.mark.campaign
def test_seeded_kills_lose_and_double_nothing_and_every_unknown_write_can_be_settled(monkeypatch):
    hook, lost = Saboteur.hook, ["502"]

    def lose_the_first_write(saboteur, *moment):
        return lost.pop() if lost and moment == (WRITE, "before") else hook(saboteur, *moment)

    monkeypatch.setattr(Saboteur, "hook", lose_the_first_write)
    figures = measure("sqlite", writes=12, kills=3, seed=2, surface="memory")
    assert figures["endings"]["unknown, not posted"] >= 1
    assert {fault: figures[fault] for fault in FAULTS} == dict.fromkeys(FAULTS, 0)
    assert figures["after_settling"] == {"status": "success", "effect": "verified", "posted": 12}


@pytest.mark.parametrize(
    ("key", "status", "effect", "confirmation", "whole", "is_false"),
    [
        ("1.01", "success", "verified", "TR1", "verified", False),
        ("1.01", "needs_human", "unknown", None, "unknown", False),
        ("1.01", "success", "verified", "TR2", "verified", True),
        ("1.02", "success", "verified", "TR1", "verified", True),
        ("1.01", "failed", "none", None, "none", True),
        ("1.02", "success", "none", None, "none", True),
        ("1.01", "needs_human", "unknown", None, "verified", True),
    ],
)
def test_the_judge_finds_what_the_books_contradict(key, status, effect, confirmation, whole, is_false):
    row = {"key": key, "status": status, "effect": effect, "outputs": {"confirmation": confirmation}}
    assert bool(false_claims({"status": status, "effect": whole, "rows": [row]}, BOOKS)) == is_false
