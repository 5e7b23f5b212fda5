import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from corebank_agent import cli
from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.keys import public_key
from corebank_agent.capability.schema import Provenance
from corebank_agent.capability.seal import load_capability, seal
from corebank_agent.cli.run_view import show_run
from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger, new_run_id
from corebank_agent.evidence.reader import Run, load_run
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.evidence.verify import verify
from corebank_agent.settings import Settings
from corebank_agent.vault import Vault

FIXTURES = Path(__file__).parent / "fixtures" / "evidence-1"
HASH = "sha256:" + "ab" * 32
ABOUT = {
    "capability": "bank.balance@1.0.0",
    "content_hash": HASH,
    "deployment": "main",
    "inputs": {"id": "7"},
}
CALL = {
    "model": "tiny-latest",
    "provider": "models.example",
    "request_id": "req_1",
    "scripted": False,
    "prompt_tokens": 90,
    "completion_tokens": 10,
    "latency_ms": 900,
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_HOME", str(tmp_path))
    monkeypatch.delenv("COREBANK_VAULT_KEY", raising=False)
    return Settings(home=tmp_path)


@pytest.fixture
def corebank(home, capsys):
    def run(*argv):
        code = cli.run([str(each) for each in argv])
        return code, "".join(capsys.readouterr())

    return run


def frame(*texts, extra=0):
    nodes = [["cell", text, "", 0, -1, 0, index, 1, 1, 0, extra] for index, text in enumerate(texts)]
    return {
        "name": "content",
        "url": "http://bank.example/m",
        "title": "Member",
        "status": 200,
        "nodes": nodes,
    }


def replay(settings, rung="semantic_exact", error=None, effect="none", run_id=None, about=ABOUT):
    ledger = Ledger(settings, run_id or new_run_id("replay"), Redactor())
    ledger.row("run_started", **about, caller="shell")
    at = {
        "step": "read_balance",
        "snapshot": ledger.snapshot({"version": 1, "frames": [frame("Balance", "$5.00")]}),
    }
    ledger.row("step", words="Read the cell beside Balance", **at)
    result = {"status": "success", "outputs": {"balance": "5.00"}, "effect": effect}
    if error:
        cause = {"code": error, "wanted": "one cell", "found": "2"}
        ledger.row("recovery", rule="transient_load", attempt=1)
        ledger.row("stop", **at, **cause, screenshot=ledger.file("stop.png", b"\x89PNG"))
        result = {"status": "needs_human", "error": {"step": at["step"], **cause}, "effect": effect}
    else:
        ledger.row("resolved", node="0.1", rung=rung, recorded="semantic_exact", **at)
        ledger.row("read", output="balance", node="0.1", rung=rung, text="$5.00", value="5.00", **at)
    rungs = [] if error else [{"step": "read_balance", "rung": rung, "recorded": "semantic_exact"}]
    ledger.close({**about, "result": result, "rungs": rungs})
    return ledger


def discovery(settings, planner="llm", **call):
    ledger = Ledger(settings, new_run_id("discovery"), Redactor())
    prompt = ledger.file("prompts/1.txt", b"Which move finds the balance?")
    ledger.row("model_call", **CALL | call)
    ledger.row(
        "decision", n=1, planner=planner, reason="It is labelled so", sure=True, moves=["read"], prompt=prompt
    )
    ledger.close({"planner": planner, "steps": {"read_balance": 1}})
    return ledger


def capability_from(settings, run_id):
    """Put a sealed capability in the home, and give what its replay records."""
    sample = load_capability(FIXTURES.parent / "capability-format-1.yaml")
    provenance = Provenance(discovered_by={"run_id": run_id, "planner": "llm"}, transcript_ref="trace")
    capability = seal(
        sample.model_copy(update={"id": "bank.balance", "version": "1.0.0", "provenance": provenance})
    )
    Catalog(settings).save(capability)
    return ABOUT | {"content_hash": capability.content_hash}


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def edit(name, change):
    return lambda folder: (folder / name).write_bytes(change((folder / name).read_bytes()))


def lines(change):
    return edit("trace.jsonl", lambda data: b"".join(change(data.splitlines(keepends=True))))


def test_a_run_reads_back_and_verifies(home, corebank):
    ledger = replay(home)
    run = load_run(home, ledger.run_id)
    assert ledger.relative == f"evidence/replay/{ledger.run_id}"
    assert [row["seq"] for row in run.rows] == [1, 2, 3, 4]
    assert run.snapshots == {"s1": {"version": 1, "frames": [frame("Balance", "$5.00")]}}
    assert (run.record["format"], run.record["kind"]) == (1, "replay")
    code, text = corebank("verify", ledger.relative)
    assert (code, text.split()[0]) == (0, "VERIFIED")


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (
            edit("trace.jsonl", lambda data: data.replace(b"$5.00", b"$6.00")),
            "Line 4 of trace.jsonl was edited",
        ),
        (lines(lambda rows: rows[:1] + rows[2:]), "Row 2 was removed"),
        (lines(lambda rows: rows[2:]), "Rows 1 to 2 were removed"),
        (lines(lambda rows: rows[:-1]), "has 3 rows, and was sealed with 4"),
        (lines(lambda rows: [*rows, rows[1]]), "Row 2 is out of place"),
        (edit("trace.jsonl", lambda data: data[:-9]), "is cut off"),
        (edit("run.json", lambda data: data.replace(b"5.00", b"6.00")), "run.json was changed"),
        (edit("seal.json", lambda data: data.replace(b'"rows": 4', b'"rows": 3')), "seal.json was edited"),
        (edit("seal.json", lambda data: b"\xff["), "seal.json was edited"),
        (lambda folder: (folder / "snapshots.jsonl").unlink(), "snapshots.jsonl was removed"),
        (lambda folder: (folder / "note.txt").touch(), "note.txt was added"),
        (lambda folder: (folder / "seal.json").unlink(), "There is no seal"),
    ],
)
def test_verify_names_the_damage(home, damage, said):
    folder = replay(home).folder
    damage(folder)
    assert said in " ".join(verify(home, Run(folder)).damage)


def test_one_run_cannot_stand_for_another(home, corebank):
    first, second = replay(home), replay(home)
    shutil.copytree(first.folder, second.folder, dirs_exist_ok=True)
    code, text = corebank("verify", second.run_id)
    assert code == 1
    assert f"The seal is that of {first.run_id}" in text


def test_an_untrusted_signer_is_reported_apart(home, corebank, monkeypatch):
    other = Settings(home=home.home / "other")
    ledger = replay(other)
    code, text = corebank("verify", ledger.folder, "--json")
    assert (code, json.loads(text)["intact"], json.loads(text)["trusted"]) == (2, True, False)
    shutil.copytree(other.evidence_dir, home.evidence_dir)
    assert corebank("verify", replay(home, run_id=ledger.run_id).run_id)[0] == 2
    monkeypatch.setenv("COREBANK_TRUSTED_KEYS", public_key(other))
    assert corebank("verify", ledger.folder)[0] == corebank("verify", ledger.run_id)[0] == 0


def test_a_resumed_run_continues_its_chain(home):
    first = replay(home, error="approval_required")
    started = Run(first.folder).record["started_at"]
    run = Run(replay(home, error="target_ambiguous", run_id=first.run_id).folder)
    assert verify(home, run).damage == []
    assert (list(run.snapshots), run.record["started_at"]) == (["s1", "s2"], started)
    assert [row["screenshot"] for row in run.rows_of("stop")] == ["stop.png", "stop-2.png"]


def test_a_run_resumes_after_a_crash_and_its_old_writer_is_shut_out(home):
    old = Ledger(home, "rep-1", Redactor())
    old.row("step", snapshot=old.snapshot({"version": 1, "frames": []}))
    edit("trace.jsonl", lambda data: data + b'{"seq":2,"ti')(old.folder)
    run = Run(replay(home, run_id="rep-1").folder)
    with pytest.raises(CorebankError, match="taken over"):
        old.close({})
    assert verify(home, run).damage == []
    assert (run.rows[1]["torn_bytes"], list(run.snapshots)) == (12, ["s2"])


def test_resuming_does_not_vouch_for_earlier_damage(home):
    first = replay(home)
    edit("snapshots.jsonl", lambda data: data.replace(b"5.00", b"6.00"))(first.folder)
    replay(home, run_id=first.run_id)
    assert verify(home, Run(first.folder)).damage == [
        "Before the run resumed at row 5: snapshots.jsonl was changed."
    ]


def test_evidence_that_cannot_be_written_ends_the_run(home):
    ledger = Ledger(home, "rep-1", Redactor())
    (ledger.folder / "snapshots.jsonl").mkdir()
    ledger.snapshot({"version": 1, "frames": []})
    for attempt in (ledger.sync, lambda: ledger.row("intent"), lambda: ledger.close({})):
        with pytest.raises(CorebankError) as caught:
            attempt()
        assert caught.value.code == "evidence_unwritable"
    (home.evidence_dir / "discovery").touch()
    with pytest.raises(CorebankError, match="Cannot write the evidence"):
        Ledger(home, "dis-1", Redactor())


@pytest.mark.parametrize("synced_first", [False, True])
def test_no_sink_keeps_a_value_that_proves_sensitive_later(home, synced_first):
    ledger, heard = Ledger(home, "rep-1", Redactor()), []
    ledger.listeners += [lambda row: 1 / 0, heard.append]
    shown = frame("Salary", "MARKER77", "ann@example.org", extra={"options": ["MARKER77"]})
    ledger.snapshot({"version": 1, "frames": [shown | {"url": "/?q=MARKER77", "title": "MARKER77"}]})
    ledger.file("prompts/1.txt", b"caf\xe9 MARKER77")
    if synced_first:
        ledger.sync()
    ledger.redactor.add("MARKER77", "salary")
    ledger.row("read", output="salary", text="MARKER77", step="read_MARKER77")
    ledger.close({"result": {"status": "success", "outputs": {"status": "MARKER77"}}})
    stored = everything_in(ledger.folder)
    assert b"MARKER77" not in stored
    assert b"ann@" not in stored
    assert b'"Salary"' in stored
    assert heard == Run(ledger.folder).rows
    assert shown["nodes"][1][1] == "MARKER77"
    assert verify(home, Run(ledger.folder)).damage == []


def test_a_short_secret_leaves_references_whole(home):
    ledger = Ledger(home, "rep-1", Redactor())
    ledger.redactor.add("1", "pin")
    ledger.row("read", node="1.1", capability="a@1.0.0", attempt=1, value=1, kind="alert")
    ledger.close({"steps": {"a": 1}, "result": {"run_id": "rep-1"}})
    run = Run(ledger.folder)
    assert [run.rows[0][key] for key in ("node", "capability", "attempt", "value", "kind", "kind_")] == [
        *("1.1", "a@1.0.0", 1, "[redacted pin]", "read", "alert")
    ]
    assert (run.record["steps"], run.record["result"]) == ({"a": 1}, {"run_id": "rep-1"})


def test_a_repeated_frame_is_stored_once(home):
    ledger, menu = Ledger(home, "rep-1", Redactor()), frame("Menu")
    for version in range(3):
        ledger.snapshot({"version": version, "frames": [menu, frame(f"Page {version}")]})
        ledger.flush()
    ledger.close({})
    assert everything_in(ledger.folder).count(b"Menu") == 1
    assert Run(ledger.folder).snapshots["s3"]["frames"] == [menu, frame("Page 2")]


def test_the_vault_has_one_key_however_many_make_it(home, monkeypatch):
    with ThreadPoolExecutor(8) as pool:
        vaults = list(pool.map(Vault, [home] * 8))
    sealed = vaults[0].seal({"ssn": "078-05-1120"})
    assert all(vault.open(sealed) == {"ssn": "078-05-1120"} for vault in vaults)
    assert vaults[1].digest({"a": 1, "b": 2}) == vaults[2].digest({"b": 2, "a": 1})
    assert (home.state_dir / "vault.key").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("COREBANK_VAULT_KEY", "k" * 32)
    assert Vault(home).digest("1") != vaults[0].digest("1")
    with pytest.raises(CorebankError, match="another key"):
        Vault(home).open(sealed)
    monkeypatch.setenv("COREBANK_VAULT_KEY", "short")
    with pytest.raises(CorebankError, match="at least 32"):
        Vault(home)


def test_why_traces_a_value_to_its_node_and_to_the_decision(home, corebank):
    found = discovery(home)
    about = capability_from(home, found.run_id)
    run_id = replay(home, rung="alias", about=about).run_id
    assert corebank("why", run_id, "balance") == (
        0,
        f"""\
balance = "5.00"
  shown       "$5.00"
  node        0.1: cell "$5.00" in frame "content"
  snapshot    s1, frame content: "Member" at http://bank.example/m
  step        read_balance: Read the cell beside Balance
  rung        alias, recorded as semantic_exact
  capability  bank.balance@1.0.0
  hash        {about["content_hash"]}
  row         4

Step read_balance was chosen at decision 1 of {found.run_id}
  planner  llm
  reason   It is labelled so
  sure     true
  moves    read
  prompt   {found.folder}/prompts/1.txt
  asked    Which move finds the balance?
""",
    )
    assert "It read balance" in corebank("why", run_id, "other")[1]
    assert "There is no run rep-0 " in corebank("why", "rep-0")[1]


def test_why_and_show_explain_a_stop(home, corebank, capsys):
    run_id = replay(home, error="target_ambiguous").run_id
    text = corebank("why", run_id)[1]
    assert text.startswith("NEEDS HUMAN  target_ambiguous at step read_balance\n  wanted      one cell\n")
    assert "stop.png" in text
    assert 'recovery  rule="transient_load"' in text
    show_run(home, run_id)
    assert "Read the cell beside Balance" in capsys.readouterr().out


def test_drift_shows_what_has_been_slipping(home, corebank):
    replay(home)
    replay(home, error="approval_required")
    assert "No step has drifted" in corebank("drift")[1]
    replay(home, rung="alias")
    replay(home, error="target_missing")
    [step] = json.loads(corebank("drift", "bank.balance", "--json")[1])["steps"]
    assert (step["runs"], step["slipped"], step["stopped"]) == (3, {"alias": 1}, {"target_missing": 1})
    assert "1 alias, 1 target_missing" in corebank("drift")[1]
    assert "no replays of other" in corebank("drift", "other")[1]


def test_prune_keeps_what_is_still_needed(home, corebank):
    old, written, unsettled = replay(home), replay(home, effect="verified"), replay(home, effect="unknown")
    used, unused = discovery(home), discovery(home)
    capability_from(home, used.run_id)
    journal = Journal(home)
    for ledger, effect in ((written, "verified"), (unsettled, "unknown")):
        claim = journal.claim("main", "bank.pay", effect, {}, ledger.run_id, {})
        claim.intent("pay")
        claim.finish({"effect": effect})
    sample = shutil.copytree(old.folder, home.evidence_dir / "samples" / old.run_id)
    download = shutil.copytree(old.folder, home.state_dir / "downloads" / old.run_id)
    for path in home.home.rglob("*"):
        os.utime(path, (0, 0))
    recent = replay(home)
    assert "retention_not_set" in corebank("prune")[1]
    assert "Would drop 3 runs" in corebank("prune", "--days", "30", "--dry-run")[1]
    assert old.folder.exists()
    assert "Dropped 3 runs" in corebank("prune", "--days", "30")[1]
    assert all(folder.exists() for folder in (unsettled.folder, used.folder, recent.folder, sample))
    assert not any(folder.exists() for folder in (old.folder, written.folder, unused.folder, download))
    assert journal.claim("main", "bank.pay", "verified", {}, "rep-2", {}).result == {"effect": "verified"}


@pytest.mark.parametrize(
    ("call", "code", "said"),
    [
        ({}, 0, "1 calls and 100 tokens on tiny-latest"),
        ({"latency_ms": 3}, 0, "too fast"),
        ({"planner": "local"}, 1, "not llm"),
        ({"scripted": True}, 1, "was scripted"),
        ({"model": "FakeGPT"}, 1, "stand-in"),
        ({"provider": "my-mock.example"}, 1, "stand-in"),
        ({"model": ""}, 1, "not named"),
        ({"request_id": None}, 1, "no request id"),
        ({"completion_tokens": 0}, 1, "No tokens"),
    ],
)
def test_verify_live(home, corebank, call, code, said):
    ended, text = corebank("verify-live", discovery(home, **call).run_id)
    assert ended == code
    assert said in text


def test_verify_live_takes_a_sample_from_another_home_unless_it_is_damaged(home, corebank):
    ledger = discovery(Settings(home=home.home / "other"))
    sample = shutil.copytree(ledger.folder, home.evidence_dir / "samples" / "first")
    code, text = corebank("verify-live", ledger.run_id)
    assert (code, "not trusted here" in text) == (0, True)
    lines(lambda rows: rows[:1])(sample)
    assert corebank("verify-live", sample)[0] == 1


def test_evidence_in_format_1_still_loads(home):
    run = load_run(home, FIXTURES / "rep-0000000000000001")
    assert verify(home, run).damage == []
    assert run.node("s1", run.rows_of("read")[0]["node"])[1][1] == "$5.00"
