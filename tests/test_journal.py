"""The journal, on SQLite and on a private PostgreSQL where one is installed."""

import signal
import sqlite3
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from corebank_agent.control import presence
from corebank_agent.control.journal import Busy, Claim, Finished, Journal, Unsettled
from corebank_agent.database import engine_for, migrate
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.settings import Settings

VAULT_KEY = "a key for tests, of 32 characters"
INPUTS = {"amount": "MARKER-12.50"}
PAID = {"status": "success", "effect": "verified", "outputs": {"receipt": "MARKER-R1"}}

HOLDER = """
import sys
from corebank_agent.control.journal import Journal
from corebank_agent.settings import Settings

journal = Journal(Settings())
inputs = {"amount": "MARKER-12.50"}
claims = [journal.claim("main", "bank.pay", key, inputs, f"rep-{key}", {}) for key in "ab"]
claims[1].intent("pay")
print("ready", flush=True)
sys.stdin.read()
"""
RACERS = """
import os, sys
from corebank_agent.control.journal import Claim, Journal
from corebank_agent.settings import Settings

children = []
while len(children) < 2 and (child := os.fork()):
    children.append(child)
journal = Journal(Settings())
for key in range(15):
    claim = journal.claim("main", "bank.pay", f"k{key}", {}, f"rep-{os.getpid()}-{key}", {})
    if isinstance(claim, Claim):
        claim.intent("pay")
        os.write(1, b"%d " % key)
        claim.finish({"effect": "verified"})
sys.exit(bool(child) and any([os.waitpid(each, 0)[1] for each in children]))
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_HOME", str(tmp_path))
    monkeypatch.setenv("COREBANK_VAULT_KEY", VAULT_KEY)
    monkeypatch.setenv("COREBANK_DATABASE_URL", "")
    if request.param == "postgresql":
        server = request.getfixturevalue("postgresql")
        schema = f"test_{uuid.uuid4().hex}"
        with engine_for(Settings(database_url=server)).begin() as connection:
            connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
        url = sa.make_url(server).update_query_dict({"options": f"-csearch_path={schema}"})
        monkeypatch.setenv("COREBANK_DATABASE_URL", url.render_as_string(hide_password=False))
    yield Settings()
    engine_for(Settings()).dispose()


@pytest.fixture
def journal(settings):
    return Journal(settings)


def claim(journal, run_id, key="k", inputs=INPUTS, scope="main"):
    return journal.claim(scope, "bank.pay", key, inputs, run_id, {"capability": "bank.pay@1.0.0"})


def code_of(call, *arguments, **keywords):
    with pytest.raises(CorebankError) as caught:
        call(*arguments, **keywords)
    return caught.value.code


def start(script):
    return subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def test_a_key_gives_its_first_result(journal, settings):
    first = claim(journal, "rep-1")
    assert claim(journal, "rep-2") == Busy("rep-1")
    assert code_of(claim, journal, "rep-2", inputs={}) == "idempotency_key_reused"
    first.intent("pay")
    first.finish(PAID)
    first.finish({"effect": "unknown"})
    assert claim(journal, "rep-2") == claim(journal, "rep-1") == Finished(PAID)
    assert code_of(claim, journal, "rep-2", inputs={}) == "idempotency_key_reused"
    assert journal.recall("main", "bank.pay", "k", INPUTS).result == PAID
    assert isinstance(claim(journal, "rep-3", scope="other"), Claim)
    entry = journal.entry("rep-1")
    assert (entry.inputs, entry.result, entry.effect, entry.running) == (INPUTS, PAID, "verified", False)
    assert not any(b"MARKER" in path.read_bytes() for path in settings.home.rglob("*") if path.is_file())


def test_a_key_with_no_intent_may_run_again_with_any_inputs(journal):
    first = claim(journal, "rep-1")
    first.finish({"effect": "none"})
    assert code_of(first.intent, "pay") == "fenced"
    assert isinstance(claim(journal, "rep-2", inputs={}), Claim)


def test_runs_without_a_key_do_not_meet(journal):
    assert all(isinstance(each, Claim) for each in [claim(journal, f"rep-{n}", key=None) for n in (1, 2)])


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_frozen_holder_lives_and_a_killed_one_is_noticed_at_once(journal):
    with start(HOLDER) as holder:
        try:
            assert holder.stdout.readline() == "ready\n"
            holder.send_signal(signal.SIGSTOP)
            assert [claim(journal, "rep-2", key) for key in "ab"] == [Busy("rep-a"), Busy("rep-b")]
            assert code_of(journal.settle, "rep-b", "none", "ann", "Not there.") == "run_in_progress"
        finally:
            holder.kill()
    assert isinstance(claim(journal, "rep-2", "a"), Claim)
    assert claim(journal, "rep-3", "b") == Unsettled("rep-b")
    assert [entry.run_id for entry in journal.unsettled()] == ["rep-b"]


def test_of_processes_that_race_on_a_new_store_one_writes(settings):
    written = subprocess.check_output([sys.executable, "-c", RACERS], timeout=120)
    assert sorted(map(int, written.split())) == list(range(15))


def test_a_restarted_run_fences_its_old_self(journal):
    old, new = claim(journal, "rep-1"), claim(journal, "rep-1")
    assert code_of(old.intent, "pay") == "fenced"
    old.finish({})
    new.intent("pay")
    assert (old.has_intent, new.has_intent) == (False, True)
    assert claim(journal, "rep-1") == Unsettled("rep-1")
    assert code_of(new.intent, "pay_fee") == "fenced"
    new.finish(PAID)
    assert claim(journal, "rep-2") == Finished(PAID)


def test_a_fence_and_an_intent_agree_on_which_came_first(journal):
    def intend(held):
        try:
            held.intent("pay")
        except CorebankError:
            return False
        return True

    with ThreadPoolExecutor(2) as pool:
        for n in range(20):
            held = claim(journal, f"rep-{n}", key=f"k{n}")
            fenced, sent = pool.submit(journal.fence, f"rep-{n}"), pool.submit(intend, held)
            assert fenced.result() == sent.result()


def test_another_node_judges_by_the_heartbeat(journal, settings, monkeypatch):
    other = Journal(settings)
    other._place = "another host"
    held = claim(journal, "rep-1")
    assert claim(other, "rep-2") == Busy("rep-1")
    monkeypatch.setattr(presence, "SILENT_SECONDS", -1)
    assert claim(journal, "rep-2") == Busy("rep-1")
    assert isinstance(claim(other, "rep-2"), Claim)
    assert code_of(held.intent, "pay") == "fenced"


def test_another_node_gives_up_sooner_on_a_writer_whose_worker_was_lost(journal, settings, monkeypatch):
    other = Journal(settings)
    other._place = "another host"
    monkeypatch.setattr(presence, "SILENT_SECONDS", 3600)
    monkeypatch.setattr(presence, "FENCED_SILENT_SECONDS", -1)
    held = claim(journal, "rep-1")
    held.intent("pay")
    assert other.entry("rep-1").running
    assert other.fence("rep-1")
    assert (other.entry("rep-1").running, journal.entry("rep-1").running) == (False, True)


def test_a_holder_keeps_beating(journal, settings, monkeypatch):
    monkeypatch.setattr(presence, "BEAT_SECONDS", 0.01)
    held, engine = claim(journal, "rep-1"), engine_for(settings)
    for _ in range(1000):
        with engine.connect() as connection:
            if beaten := connection.scalar(
                sa.text("SELECT beat_at > claimed_at + 0.005 FROM corebank_writes")
            ):
                break
        threading.Event().wait(0.01)
    held.finish({})
    assert beaten


@pytest.mark.parametrize(
    ("effect", "status"), [("verified", "success"), ("refused", "failed"), ("none", "failed")]
)
def test_settling_an_unknown_write(journal, effect, status):
    claim(journal, "rep-1").intent("pay")
    assert code_of(journal.settle, "rep-1", effect, "ann", " ") == "settlement_invalid"
    journal.settle("rep-1", effect, "ann", "Seen in the books.")
    entry = journal.entry("rep-1")
    result = Result.model_validate(entry.result)
    assert (result.status, result.effect, result.capability) == (status, effect, "bank.pay@1.0.0")
    assert (entry.settled_by, entry.reason, journal.unsettled()) == ("ann", "Seen in the books.", [])
    again = claim(journal, "rep-2")
    assert isinstance(again, Claim) if effect == "none" else again == Finished(entry.result)
    assert code_of(journal.settle, "rep-1", "none", "bob", "No.") == "already_settled"
    assert code_of(journal.settle, "rep-9", "none", "bob", "No.") == "nothing_to_settle"


def test_each_write_has_an_intent_and_the_notes_add_up(journal, settings):
    held = claim(journal, "rep-1")
    held.intent("pay", {"before": "MARKER-rows", "writes": []})
    held.intent("pay_fee", {"writes": [{"step": "pay", "effect": "verified"}]})
    held.withdraw()
    entry = journal.entry("rep-1")
    assert (held.has_intent, entry.step) == (True, "pay_fee")
    assert entry.note == {"before": "MARKER-rows", "writes": [{"step": "pay", "effect": "verified"}]}
    assert not any(b"MARKER" in path.read_bytes() for path in settings.home.rglob("*") if path.is_file())


def test_a_withdrawn_intent_frees_the_key_unless_a_fence_has_reported_it(journal):
    first = claim(journal, "rep-1")
    first.intent("pay")
    first.withdraw()
    assert (first.has_intent, journal.unsettled()) == (False, [])
    first.finish({"effect": "none"})
    second = claim(journal, "rep-2")
    second.intent("pay")
    assert journal.fence("rep-2")
    second.withdraw()
    assert second.has_intent and journal.entry("rep-2").effect == "unknown"


@pytest.mark.parametrize("killed", [False, True])
def test_settling_a_second_write_as_none_does_not_free_the_first(journal, killed):
    paid = {"step": "pay", "effect": "verified"}
    held = claim(journal, "rep-1")
    held.intent("pay")
    held.intent("fee", {"writes": [paid]})
    if not killed:
        held.finish({"effect": "unknown", "writes": [paid, {"step": "fee", "effect": "unknown"}]})
    del held
    journal.settle("rep-1", "none", "ann", "No fee in the books.")
    result = claim(journal, "rep-2").result
    assert (result["status"], result["effect"]) == ("failed", "verified")
    assert result["writes"] == [paid, {"step": "fee", "effect": "none"}]


def test_a_settlement_carries_what_was_found(journal):
    claim(journal, "rep-1").intent("pay")
    journal.settle("rep-1", "verified", "read-back", "A new row.", {"outputs": {"receipt": "R1"}})
    assert claim(journal, "rep-2").result["outputs"] == {"receipt": "R1"}


def test_overlapping_runs_are_those_that_could_have_made_the_same_write(journal):
    def write(name, result=None, **how):
        held = claim(journal, name, key=name, **how)
        held.intent("pay")
        if result:
            held.finish(result)
        threading.Event().wait(0.005)  # SQLite's clock counts milliseconds
        return held

    write("rep-done", PAID)
    write("rep-lost")
    running = write("rep-running")
    write("rep-ours")
    running.finish(PAID)
    journal.settle("rep-lost", "verified", "ann", "Seen.")
    write("rep-later", PAID)
    write("rep-other-inputs", inputs={})
    write("rep-other-scope", scope="other")
    claim(journal, "rep-no-intent")
    assert [e.run_id for e in journal.overlapping("rep-ours")] == ["rep-lost", "rep-running", "rep-later"]


def test_a_key_used_at_another_address_is_warned_of(journal):
    first = claim(journal, "rep-1", scope="http://core")
    first.intent("pay")
    first.finish(PAID)
    (warning,) = claim(journal, "rep-2", scope="http://core.bank").warnings
    assert "at http://core, by rep-1 (effect: verified)" in warning
    assert claim(journal, "rep-3", key="new", scope="b").warnings == []
    assert claim(journal, "rep-4", inputs={}, scope="c").warnings == []


def test_another_vault_key_cannot_make_old_keys_look_new(journal, settings, monkeypatch):
    monkeypatch.setenv("COREBANK_VAULT_KEY", "x" * 32)
    assert code_of(Journal, settings) == "vault_key_mismatch"


def test_migrations_apply_once_and_all_or_none(settings):
    engine = engine_for(settings)
    steps = [lambda c, n=n: c.exec_driver_sql(f"CREATE TABLE t{n} (id INTEGER)") for n in (1, 2, 2)]
    migrate(engine, "part", steps[:1])
    assert code_of(migrate, engine, "part", steps) == "store_unavailable"
    assert not sa.inspect(engine).has_table("t2")
    migrate(engine, "part", steps[:2])
    assert sa.inspect(engine).has_table("t2")
    assert code_of(migrate, engine, "part", steps[:1]) == "store_too_new"


def test_a_bad_store_is_named(tmp_path):
    assert code_of(Journal, Settings(home=tmp_path, database_url="core")) == "database_url_invalid"
    settings = Settings(home=tmp_path, database_url=None)
    (settings.state_dir / "corebank.db").write_text("Not a database at all.")
    assert code_of(Journal, settings) == "store_unavailable"


def test_a_journal_in_schema_1_still_answers(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_VAULT_KEY", VAULT_KEY)
    settings = Settings(home=tmp_path, database_url=None)
    with closing(sqlite3.connect(settings.state_dir / "corebank.db")) as database:
        database.executescript((Path(__file__).parent / "fixtures" / "journal-1.sql").read_text())
    journal = Journal(settings)
    assert claim(journal, "rep-3", "paid") == Finished(PAID)
    assert claim(journal, "rep-3", "lost") == Unsettled("rep-2")
    assert journal.entry("rep-2").note == {}
    assert "by rep-1" in claim(journal, "rep-3", "paid", scope="other").warnings[0]
