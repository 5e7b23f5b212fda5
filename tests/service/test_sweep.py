"""What a node makes of a database that fails at an awkward moment, on a clock that the test sets."""

from types import SimpleNamespace

import pytest

from corebank_agent.control.journal import Journal
from corebank_agent.control.journal_store import JournalStore
from corebank_agent.errors import CorebankError
from corebank_agent.service import recovery
from corebank_agent.service.host import Host
from corebank_agent.service.intake import Intake
from corebank_agent.service.outages import Outages
from corebank_agent.service.store import Store
from corebank_agent.settings import load_settings

ATTEMPT = ("rep-0123456789abcdef", 1)


@pytest.fixture
def node(tmp_path, monkeypatch):
    settings = load_settings(home=tmp_path)
    store = Store(settings)
    host, intake = Host(settings, store, works=True), Intake(settings, Outages(store))
    node = SimpleNamespace(id=host.id, store=store, intake=intake, now=0, takers={}, dropped=[])
    queues = SimpleNamespace(unfinished=lambda: node.takers, drop=node.dropped.append)
    sweeper = recovery.Recovery(queues, Journal(settings), host, intake)
    monkeypatch.setattr(recovery, "time", SimpleNamespace(monotonic=lambda: node.now))

    def sweep_for(seconds, beating=True):
        for _ in range(seconds // 3):
            node.now += 3
            if beating:
                store.beat(host.id, None)
            sweeper.sweep()

    node.sweep_for = sweep_for
    return node


def test_an_attempt_whose_end_the_queue_never_stored_gives_up_its_place(node):
    node.takers[ATTEMPT] = node.id
    with node.intake.working(ATTEMPT):
        node.sweep_for(24)
    assert node.dropped == []
    node.sweep_for(24)
    assert set(node.dropped) == {ATTEMPT}


def test_no_worker_is_taken_for_dead_while_no_heartbeat_can_be_stored(node):
    node.takers[ATTEMPT] = "another-worker"
    node.sweep_for(60, beating=False)
    assert node.dropped == []
    node.sweep_for(24)
    assert set(node.dropped) == {ATTEMPT}


def test_an_intent_whose_commit_was_never_confirmed_is_taken_back(tmp_path, monkeypatch):
    journal, change = Journal(load_settings(home=tmp_path)), JournalStore.change
    claim = journal.claim("desk", "pay", "key", {}, ATTEMPT[0], {})

    def cut_off(store, statement):
        change(store, statement)
        raise CorebankError("store_unavailable", "The connection was lost.")

    with monkeypatch.context() as patch, pytest.raises(CorebankError):
        patch.setattr(JournalStore, "change", cut_off)
        claim.intent("confirm")
    assert len(journal.unsettled()) == 1
    claim.finish({"effect": "none"})
    assert journal.entry(ATTEMPT[0]) is None
