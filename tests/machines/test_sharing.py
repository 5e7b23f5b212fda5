"""What one home writes, another reads. Each call here does what a node does by itself."""

import asyncio
import os
import shutil
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from benchmarks.cluster import BALANCE, TRANSFER, transfer_of, until
from corebank_agent.capability.approvals import withdraw_reviews
from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.capability.keys import public_key
from corebank_agent.capability.schema import InputSpec
from corebank_agent.capability.stored_secrets import StoredSecret
from corebank_agent.cli.run_view import listed_runs
from corebank_agent.control.approver import Consent
from corebank_agent.control.consent import approval_for
from corebank_agent.control.gates import Ask
from corebank_agent.control.journal import Journal
from corebank_agent.control.policy import Policy
from corebank_agent.control.retention import prune
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.database import engine_for
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.reader import load_run
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.evidence.verify import verify
from corebank_agent.replay.account import Account
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.replay.run import Run
from corebank_agent.screen.templates import Bindings
from corebank_agent.service.calls import request_for
from corebank_agent.service.machines import Machines, lead, move_ended_runs, wait_for_service
from corebank_agent.sharing import run_files, shared
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surfaces.memory.session import MemoryLauncher
from tests.service.steps import posted


class Approves(Supervisor):
    async def approve(self, approval):
        return Consent("approved", ("maria",))


async def transfer_on(replayer, desk, amount):
    request = Request(TRANSFER, transfer_of(amount), desk.url, idempotency_key=amount)
    return await replayer.run(request, Approves())


def transfer(settings, desk, amount):
    async def run():
        async with Replayer(settings, MemoryLauncher()) as replayer:
            return await transfer_on(replayer, desk, amount)

    return asyncio.run(run())


def publish(service):
    shared(service).definitions.publish(service)


def followed(settings):
    shared(settings).definitions.follow(settings)
    return settings


def move(service):
    move_ended_runs(shared(service), Journal(service))


def note(settings, run_id, text, close=True):
    ledger = Ledger(followed(settings), run_id, Redactor())
    ledger.row("note", text=text)
    if close:
        ledger.close({})
    return ledger


def notes(settings, run_id):
    return [row["text"] for row in load_run(settings, run_id).rows_of("note")]


def sql(settings, statement):
    with engine_for(settings).begin() as connection:
        result = connection.execute(sa.text(statement))
        return result.scalars().all() if result.returns_rows else None


@contextmanager
def refused(code, words=""):
    with pytest.raises(CorebankError) as raised:
        yield
    assert raised.value.code == code, raised.value.message
    assert words in raised.value.message


@contextmanager
def outage(storage):
    away = storage.rename(storage.with_name("away"))
    yield
    away.rename(storage)


def test_a_worker_has_the_services_approvals_deployments_secrets_and_keys_as_they_now_are(service, machine):
    (service.home / "deployments").mkdir()
    (service.home / "deployments/north.yaml").write_text("base_url: http://127.0.0.1:1\n")
    secrets = load_deployment(service, "north", None).secret_store(service)
    secrets.put("password", StoredSecret("from-the-console", "ada", 0))
    service.trusted_keys = [other := public_key(machine("other"))]
    publish(service)
    worker = followed(machine("worker", trusted_keys=["ed25519:its-own"]))
    assert [each.id for each in Catalog(worker).offered()] == [BALANCE, TRANSFER]
    assert load_deployment(worker, "north", None).secret("password") == "from-the-console"
    assert (public_key(worker), worker.trusted_keys) == (public_key(service), [other])
    assert (worker.state_dir / "signing.key").stat().st_mode & 0o077 == 0

    withdraw_reviews(service, service.capabilities_dir / f"{TRANSFER}@1.0.0.yaml", "ada", "It is wrong.")
    (service.home / "deployments/north.yaml").unlink()
    publish(service)
    assert [each.id for each in Catalog(followed(worker)).offered()] == [BALANCE]
    with refused("deployment_not_found"):
        load_deployment(worker, "north", None)

    Catalog(worker).approve(TRANSFER, "someone at the worker")
    assert [each.id for each in Catalog(followed(worker)).offered()] == [BALANCE]
    assert [path.name for path in worker.state_dir.glob("set-aside/**/*.json")] == [f"{TRANSFER}@1.0.0.json"]


def test_each_run_of_a_worker_is_under_the_services_policy_as_it_then_is(service, machine, desk, tmp_path):
    worker, folder = machine("worker"), tmp_path / "etc"
    folder.mkdir()
    rule = "from corebank_agent.control.gates import Allow, Deny\ndef rule(event):\n    return {}\n"

    async def runs():
        async with Replayer(worker, MemoryLauncher()) as replayer:

            async def ending(amount):
                publish(service)
                result = await transfer_on(replayer, desk, amount)
                return result.error.code if result.error else result.effect

            assert await ending("1.01") == "verified"
            service.policy = folder / "limits.yaml"
            service.policy.write_text("ceilings: [{above: 1}]\n")
            assert await ending("1.02") == "policy_denied"
            (worker.home / "policy.yaml").unlink()
            assert await ending("1.02") == "policy_denied"
            service.policy.write_text("rules: ['own.py:rule']\n")
            assert await ending("1.02") == "policy_invalid"
            (folder / "own.py").write_text(rule.format("Allow()"))
            assert await ending("1.03") == "verified"
            (folder / "own.py").write_text(rule.format("Deny('Not today.')"))
            assert await ending("1.02") == "policy_denied"
            service.policy.unlink()
            assert await ending("1.02") == "policy_invalid"

    asyncio.run(runs())
    assert [posted(desk, amount) for amount in ("1.01", "1.02", "1.03")] == [1, 0, 1]


def test_an_outage_changes_no_write_and_loses_no_evidence(service, machine, desk, storage):
    worker = machine("worker")
    with outage(storage):
        result = transfer(worker, desk, "2.01")
        assert (result.effect, [text for text in result.warnings if "storage" in text]) == ("verified", [])
        with refused("storage_unavailable", "no such folder"):
            move(service)
        assert Machines(service).backlog() == 1
        shutil.rmtree(worker.home)
        found = verify(service, load_run(service, result.run_id))
        assert (found.damage, found.trusted) == ([], True)

    move(service)
    assert set(sql(service, "SELECT bundle FROM shared_parts")) == {"definitions"}
    reader = followed(machine("reader"))
    with outage(storage), refused("storage_unavailable"):
        load_run(reader, result.run_id)
    assert [(run.run_id, run.effect) for run in listed_runs(reader, None, False)] == [
        (result.run_id, "verified")
    ]
    assert verify(reader, load_run(reader, result.evidence)) == found

    stored = b"".join(path.read_bytes() for path in storage.rglob("*") if path.is_file())
    assert [word for word in (b"memberdesk", b"trace.jsonl", b"verified") if word in stored] == []
    assert {path.name for path in (storage / "runs").iterdir()} == {result.run_id}


def test_a_run_goes_on_where_a_lost_machine_left_it_and_that_machine_is_shut_out(service, machine):
    first, second = machine("first"), machine("second")
    lost = note(first, "rep-1", "one", close=False)
    lost.file("stop.png", picture := b"\x89PNG" + os.urandom(700_000))

    def has_arrived():
        files = load_run(service, "rep-1").files if shared(service).bundles.version("rep-1") else {}
        return "stop.png" in files and files["stop.png"].read_bytes() == picture

    until(has_arrived)
    assert notes(service, "rep-1") == ["one"]

    note(second, "rep-1", "two")
    with refused("evidence_unwritable"):
        lost.row("note", text="late")
        lost.close({})
    run = load_run(service, "rep-1")
    assert (notes(service, "rep-1"), verify(service, run).damage) == (["one", "two"], [])
    assert run.files["stop.png"].read_bytes() == picture

    move(service)
    note(first, "rep-1", "three")
    assert notes(second, "rep-1") == ["one", "two", "three"]
    assert verify(second, load_run(second, "rep-1")).damage == []
    (aside,) = first.state_dir.glob("set-aside/**/trace.jsonl")
    assert '"late"' in aside.read_text()


def test_evidence_that_the_database_did_not_take_is_kept_until_it_does(service, machine, monkeypatch):
    monkeypatch.setattr(run_files, "COPY_KEPT_SECONDS", -1)
    worker = machine("worker")
    sql(service, "ALTER TABLE shared_parts ADD CONSTRAINT full_disk CHECK (false) NOT VALID")
    note(worker, "rep-1", "one")
    shared(worker).runs.tidy(drop_copies=True)
    with refused("run_not_found"):
        load_run(service, "rep-1")
    sql(service, "ALTER TABLE shared_parts DROP CONSTRAINT full_disk")
    shared(worker).runs.send_leftovers()
    shared(worker).runs.tidy(drop_copies=True)
    assert (notes(service, "rep-1"), list(worker.evidence_dir.glob("replay/*"))) == (["one"], [])


def test_a_new_machine_sends_no_write_that_a_restored_database_has_lost(service, machine, desk):
    result = transfer(machine("first"), desk, "3.01")
    move(service)
    sql(service, "DELETE FROM corebank_writes")
    sql(service, "DELETE FROM shared_bundles WHERE name <> 'definitions'")

    again = transfer(machine("second"), desk, "3.01")
    assert (again.error.code, result.run_id in again.error.message) == ("journal_behind", True)
    (recovered,) = Journal(service).check.accept("ada", "The dump is from Monday.")
    assert (recovered.run_id, recovered.effect, recovered.key_held) == (result.run_id, "verified", True)
    assert transfer(machine("third"), desk, "3.01").error.code == "result_lost"
    assert posted(desk, "3.01") == 1
    assert load_run(service, result.run_id).result["effect"] == "verified"


def test_pruning_covers_the_storage_and_keeps_what_is_unsettled(service, machine, storage):
    worker = machine("worker")
    for run_id in ("rep-moved", "rep-waiting", "rep-orphan"):
        note(worker, run_id, "one")
    move(service)
    sql(service, "DELETE FROM shared_bundles WHERE name = 'rep-orphan'")
    note(worker, "rep-unmoved", "one")
    Ledger(worker, "wor-unknown", Redactor()).close({"result": {"effect": "unknown"}})
    load_run(service, "rep-moved")

    assert prune(service, 1).dropped == []
    planned = prune(service, 0, dry_run=True, unfinished=["rep-waiting"])
    assert prune(service, 0, unfinished=["rep-waiting"]) == planned
    assert planned.dropped == ["rep-moved", "rep-orphan", "rep-unmoved"]
    assert planned.kept == {"rep-waiting": "it has not ended", "wor-unknown": "its write is unsettled"}
    assert [path.name for path in (storage / "runs").iterdir()] == ["rep-waiting"]
    assert set(sql(service, "SELECT bundle FROM shared_parts")) == {"definitions", "wor-unknown"}
    with refused("run_not_found"):
        load_run(service, "rep-moved")


def test_an_approval_of_an_uploaded_file_holds_on_another_machine(machine):
    def digest(name, file="invoice.pdf"):
        settings = machine(name)
        call = {"capability": "site.pay", "inputs": {"invoice": {"name": file, "content": ""}}}
        bindings = Bindings(request_for(settings, "rep-1", call).inputs, {"invoice": InputSpec(type="file")})
        where = load_deployment(settings, None, "http://127.0.0.1")
        context = Run(settings, "rep-1", "site.pay").context(where, bindings, Policy(), Supervisor())
        return approval_for(Gesture("click", "pay"), Ask("It cannot be undone."), context).digest

    assert digest("first") == digest("second") != digest("second", "other.pdf")


def test_a_refused_password_is_tried_on_no_other_machine(service, machine):
    Account(machine("first"), ("north", "teller1", "wrong")).refused()
    second = Account(machine("second"), ("north", "teller1", "wrong"))
    with refused("sign_on_refused"):
        second.check()
    assert len(shared(service).forget_refusals()) == 1
    second.check()


def test_a_node_that_would_not_share_the_same_refuses_to_start(service, machine, tmp_path, monkeypatch):
    Machines(service)
    (empty := tmp_path / "not-mounted").mkdir()
    with refused("storage_invalid", "is not the one that holds this database's runs"):
        Machines(machine("elsewhere", storage_url=str(empty)))
    with refused("storage_invalid", "Give this node the same COREBANK_STORAGE_URL"):
        Machines(machine("without", storage_url=None))
    with refused("storage_invalid", "needs PostgreSQL"):
        Machines(machine("sqlite", database_url=None))
    for address in ("s3://bucket", "relative", "http://127.0.0.1:1", "http://key:secret@127.0.0.1:1/bucket"):
        with refused("storage_invalid", "https://HOST/BUCKET"):
            Machines(machine("malformed", storage_url=address))

    shutil.copytree(service.home, tmp_path / "clone")
    with refused("home_conflict", "or a copy of it"):
        wait_for_service(machine("clone"), pytest.fail)
    shutil.copytree(service.capabilities_dir, tmp_path / "checkout/capabilities")
    with refused("home_conflict", "has files of its own"):
        Machines(machine("checkout"))

    monkeypatch.setenv("COREBANK_VAULT_KEY", "1" * 64)
    with refused("vault_key_mismatch", "the same COREBANK_VAULT_KEY"):
        wait_for_service(machine("other-key"), pytest.fail)
    monkeypatch.delenv("COREBANK_VAULT_KEY")
    with refused("vault_key_invalid", "the same COREBANK_VAULT_KEY"):
        wait_for_service(machine("no-key"), pytest.fail)


def test_only_a_take_over_moves_the_service_to_another_home(service, machine):
    with refused("home_conflict", "--take-over"):
        lead(machine("new"), take_over=False)
    lead(machine("new"), take_over=True)
    assert [each.id for each in Catalog(followed(machine("worker"))).offered()] == [BALANCE, TRANSFER]
    with refused("home_conflict", str(machine("new").home)):
        publish(service)
