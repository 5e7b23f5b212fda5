"""A journal that is lost, old or restored never lets a used key post again unnoticed."""

import json
import shutil
import sqlite3
import stat
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from corebank_agent.capability.keys import public_key
from corebank_agent.cli import run
from corebank_agent.cli.shell import whoami
from corebank_agent.control import journal_check
from corebank_agent.control.audit_log import AuditLog
from corebank_agent.control.journal import Claim, Finished, Journal, Unsettled
from corebank_agent.control.retention import prune
from corebank_agent.database import close, engine_for
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.evidence.write_log import WriteLog
from corebank_agent.replay.result import Result
from corebank_agent.service.store import Store
from corebank_agent.service.tokens import Tokens
from corebank_agent.settings import Settings
from tests.test_journal import HOLDER, PAID, claim, code_of, settings, start  # noqa: F401


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COREBANK_VAULT_KEY", "")
    monkeypatch.setenv("COREBANK_DATABASE_URL", "")
    yield Settings()
    close(engine_for(Settings()))


@pytest.fixture
def corebank(capsys):
    def command(*arguments):
        exit_code = run([*map(str, arguments), "--json"])
        answer = json.loads(capsys.readouterr().out)
        return answer["error"]["code"] if exit_code else answer

    return command


def trace(home, run_id, effect):
    ledger = Ledger(home, run_id, Redactor())
    ledger.row("intent", step="pay")
    ledger.close({"capability": "bank.pay@1.0.0", "deployment": "main", "result": {"effect": effect}})
    return ledger.folder


def pay(home, key, result=PAID):
    held = claim(Journal(home), f"rep-{key}", f"MARKER-{key}")
    held.intent("pay")
    trace(home, f"rep-{key}", result["effect"])
    held.finish(result)


def again(home, key, **how):
    return claim(Journal(home), "rep-again", f"MARKER-{key}", **how)


def database(home):
    close(engine_for(home))
    return home.state_dir / "corebank.db"


def rows_in_the_file_alone(home, tmp_path, table):
    with closing(sqlite3.connect(shutil.copy(home.state_dir / "corebank.db", tmp_path))) as alone:
        return alone.execute(f"SELECT * FROM {table}").fetchall()


def test_the_file_alone_is_whole_after_a_kill(home, tmp_path):
    with start(HOLDER) as holder:
        assert holder.stdout.readline() == "ready\n"
        holder.kill()
    assert rows_in_the_file_alone(home, tmp_path, "corebank_writes WHERE intent_step = 'pay'")


def test_the_file_alone_is_whole_after_a_command(home, tmp_path):
    script = "from corebank_agent.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, "token", "create", "ann"], check=True, capture_output=True)
    assert "ann" in rows_in_the_file_alone(home, tmp_path, "service_tokens")[0]


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("loss", ["file", "older copy", "state folder"])
def test_a_lost_journal_writes_nothing_until_accepted_and_then_holds_its_keys(home, corebank, loss, pruned):
    pay(home, "first")
    older = database(home).read_bytes()
    pay(home, "paid")
    pay(home, "lost", {"effect": "unknown"})
    pay(home, "freed", {"effect": "unknown"})
    Journal(home).settle("rep-freed", "none", "ann", "Not in the books.")
    if pruned:
        assert "rep-paid" in prune(home, 0).dropped
    database(home).unlink()
    if loss == "older copy":
        database(home).write_bytes(older)
    elif loss == "state folder":
        shutil.rmtree(home.state_dir)

    assert code_of(again, home, "paid") == code_of(again, home, "new") == "journal_behind"
    assert corebank("accept-journal") == corebank("backup", home.home) == "journal_behind"
    assert corebank("accept-journal", "--reason", " ") == "acceptance_invalid"
    recovered = corebank("accept-journal", "--reason", "The disk failed.")["recovered"]
    assert [(each["run_id"], each["effect"], each["key_held"]) for each in recovered][-2:] == [
        ("rep-paid", "verified", True),
        ("rep-lost", "unknown", True),
    ]
    log = WriteLog(home).path.read_text()
    assert f'"by":"{whoami()}","reason":"The disk failed."' in log and "MARKER" not in log
    paid = Result.model_validate(again(home, "paid").result)
    assert (paid.run_id, paid.effect, paid.error.code) == ("rep-paid", "verified", "result_lost")
    assert again(home, "lost") == Unsettled("rep-lost")
    Journal(home).settle("rep-lost", "none", "ann", "Not in the books.")
    assert all(isinstance(again(home, key), Claim) for key in ("lost", "freed", "new"))
    assert corebank("accept-journal") == {"recovered": []}
    audited = [each for each in AuditLog(home).newest(limit=50) if each.action == "journal_accepted"]
    assert [(each.actor, each.detail) for each in audited] == [(whoami(), {"writes": len(recovered)})]


def test_a_recovered_key_never_calls_other_inputs_a_success(home):
    pay(home, "lost", {"effect": "unknown"})
    database(home)
    shutil.rmtree(home.state_dir)
    Journal(home).check.accept("ann", "Gone.")
    Journal(home).settle("rep-lost", "verified", "ann", "In the books.")
    assert again(home, "lost", inputs={"amount": "9"}).result["status"] == "needs_human"


def test_a_copy_from_the_middle_of_a_run_or_before_a_settlement_is_behind(home):
    pay(home, "a", {"effect": "unknown"})
    midway = claim(Journal(home), "rep-b", "MARKER-b")
    older = database(home).read_bytes()
    midway.intent("pay")
    midway.finish(PAID)
    Journal(home).settle("rep-a", "none", "ann", "Not in the books.")
    second = claim(Journal(home), "rep-a2", "MARKER-a")
    second.intent("pay")
    second.finish(PAID)
    database(home).write_bytes(older)
    assert code_of(again, home, "b") == "journal_behind"
    Journal(home).check.accept("ann", "Only an old copy is left.")
    Journal(home).settle("rep-a", "none", "ann", "Not in the books.")
    assert [again(home, key).result["run_id"] for key in "ab"] == ["rep-a2", "rep-b"]


def test_a_process_notices_that_its_file_was_deleted(home):
    journal = Journal(home)
    (home.state_dir / "corebank.db").unlink()
    assert code_of(claim, journal, "rep-1") == "journal_behind"


def test_what_needs_no_journal_row_is_not_refused(home):
    trace(home, "dis-released", "verified")
    trace(home, "rep-never-left", "none")
    (home.evidence_dir / "samples").mkdir()
    shutil.move(trace(home, "rep-sample", "verified"), home.evidence_dir / "samples" / "rep-sample")
    withdrawn = claim(Journal(home), "rep-withdrawn")
    withdrawn.intent("pay")
    trace(home, "rep-withdrawn", "none")
    withdrawn.withdraw()
    withdrawn.finish({"effect": "none"})
    with WriteLog(home).path.open("ab") as log:
        log.write(b'{"kind":"intent","run_id":"rep-cut')
    pay(home, "after")
    assert isinstance(again(home, "new"), Claim)
    database(home).unlink()
    assert [write.run_id for write in Journal(home).check.missing()] == ["rep-after"]


@pytest.mark.parametrize("seen_whole", [False, True])
def test_a_home_with_no_log_is_judged_by_its_traces(home, seen_whole):
    pay(home, "paid")
    WriteLog(home).path.unlink()
    if seen_whole:
        assert isinstance(again(home, "new"), Claim)
    database(home).unlink()
    assert code_of(again, home, "paid") == "journal_behind"
    (recovered,) = Journal(home).check.accept("ann", "Gone.")
    assert (recovered.capability, recovered.key_held) == ("bank.pay@1.0.0", seen_whole)
    assert isinstance(again(home, "paid"), Finished if seen_whole else Claim)


def test_no_write_is_sent_that_the_log_cannot_record(home):
    held = claim(Journal(home), "rep-1")
    WriteLog(home).path.unlink()
    WriteLog(home).path.mkdir()
    assert code_of(held.intent, "pay") == "evidence_unwritable"
    assert not held.has_intent and not Journal(home).unsettled()


def test_a_write_reads_only_the_end_of_the_log(home, monkeypatch):
    monkeypatch.setattr(journal_check, "RECHECKED_BYTES", 0)
    read, since = [], WriteLog.since
    monkeypatch.setattr(WriteLog, "since", lambda *given: read.append(since(*given)) or read[-1])
    pay(home, "a")
    shorter = WriteLog(home).path.read_bytes()
    for key in "bcd":
        pay(home, key)
    assert [[write.run_id for write in found] for found, _ in read] == [[], ["rep-a"], ["rep-b"], ["rep-c"]]
    older = database(home).read_bytes()
    held = claim(Journal(home), "rep-e")
    WriteLog(home).path.write_bytes(shorter)
    held.intent("pay")
    held.finish(PAID)
    database(home).write_bytes(older)
    assert [write.run_id for write in Journal(home).check.missing()] == ["rep-e"]


def test_nodes_that_share_a_database_notice_only_a_real_loss(settings, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(journal_check, "RECHECKED_BYTES", 1000)
    engine = engine_for(settings)
    url = engine.url.render_as_string(hide_password=False)
    nodes = [settings, settings, Settings(home=tmp_path / "apart", database_url=url)]

    def work(n):
        held = claim(Journal(nodes[n % 3]), f"rep-{n}", f"MARKER-{n}")
        held.intent("pay")
        if n % 2:
            held.withdraw()
        held.finish(PAID)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(24)))
    with engine.begin() as connection:
        for table in ("corebank_writes", "corebank_checked"):
            connection.execute(sa.text(f"DELETE FROM {table}"))
    for node, lost in ((nodes[0], 8), (nodes[2], 4)):
        assert code_of(again, node, "new") == "journal_behind"
        assert len(Journal(node).check.accept("ann", "Gone.")) == lost
    assert again(nodes[0], "2").result["run_id"] == "rep-2"


def test_a_node_that_joins_during_a_write_that_is_then_withdrawn_misses_nothing(settings, tmp_path):  # noqa: F811
    url = engine_for(settings).url.render_as_string(hide_password=False)
    held = claim(Journal(settings), "rep-1", "first")
    held.intent("pay")
    newcomer = Journal(Settings(home=tmp_path / "apart", database_url=url))
    assert newcomer.check.missing() == []
    held.withdraw()
    held.finish({"effect": "none"})
    assert newcomer.check.missing() == []


def test_a_backup_brings_back_the_journal_the_store_and_the_keys(home, corebank, tmp_path):
    pay(home, "paid")
    Tokens(Store(home)).create("ann", "operator", ())
    signer, file = public_key(home), tmp_path / "backup.zip"
    with start(HOLDER) as holder:
        assert holder.stdout.readline() == "ready\n"
        assert corebank("backup", file)["writes"] == 2
        assert corebank("restore", file) == "store_in_use"
    assert corebank("backup", file) == "backup_failed"
    database(home)
    shutil.rmtree(home.state_dir)
    assert code_of(again, home, "paid") == "journal_behind"
    assert corebank("restore", file)["missing"] == []
    assert again(home, "paid") == Finished(PAID)
    assert (public_key(home), [token.name for token in Tokens(Store(home)).all()]) == (signer, ["ann"])
    for path in (file, *(home.state_dir / name for name in ("corebank.db", "vault.key", "signing.key"))):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_restore_keeps_a_newer_journal(home, corebank, tmp_path):
    pay(home, "first")
    file = corebank("backup", tmp_path)["backup"]
    pay(home, "later")
    assert corebank("restore", file) == "journal_newer"
    assert again(home, "later") == Finished(PAID)
    done = corebank("restore", file, "--force")
    assert done["missing"] == ["rep-later"] and code_of(again, home, "later") == "journal_behind"
    with closing(sqlite3.connect(f"{done['replaced']}/corebank.db")) as kept:
        assert kept.execute("SELECT count(*) FROM corebank_writes").fetchone() == (2,)


def test_a_backup_that_is_of_no_use_replaces_nothing(home, corebank, tmp_path, monkeypatch):
    assert corebank("backup", tmp_path) == "backup_failed"
    pay(home, "paid")
    good = corebank("backup", tmp_path)["backup"]
    (tmp_path / "text").write_text("Not an archive.")
    for name in ("other", "corebank.db"):
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr(name, "Not a database.")
    for name in ("absent", "text", "other.zip", "corebank.db.zip"):
        assert corebank("restore", tmp_path / name, "--force") == "restore_failed"
    with monkeypatch.context() as changed:
        changed.setenv("COREBANK_VAULT_KEY", "x" * 32)
        assert corebank("restore", good) == "vault_key_mismatch"
    assert not list(home.state_dir.glob("replaced-*"))
    database(home).write_text("The disk has damaged this file.")
    assert corebank("restore", good)["writes"] == 1
    assert again(home, "paid") == Finished(PAID)


def test_postgresql_is_left_to_its_own_tools(home, corebank, tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_DATABASE_URL", "postgresql://test@127.0.0.1/never_connected")
    assert corebank("backup", tmp_path) == corebank("restore", tmp_path / "any") == "backup_unsupported"


def test_an_older_dump_of_postgresql_is_behind(postgresql, home, tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_DATABASE_URL", postgresql)
    node, dump = Settings(), tmp_path / "corebank.dump"
    pay(node, "first")
    subprocess.run(["pg_dump", "--format=custom", f"--file={dump}", postgresql], check=True)
    pay(node, "later")
    options = ["--clean", "--if-exists", "--single-transaction", f"--dbname={postgresql}"]
    subprocess.run(["pg_restore", *options, dump], check=True)
    assert again(node, "first") == Finished(PAID)
    assert code_of(again, node, "later") == "journal_behind"
