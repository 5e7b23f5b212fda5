"""Slips that a new user makes at the shell. Each gets a message that names it, and none passes in silence."""

import json
import shutil
from pathlib import Path

import pytest

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.seal import load_capability
from corebank_agent.cli import run
from corebank_agent.cli.commands.replay import _mention_newer_draft
from corebank_agent.cli.validation import missing_secrets
from corebank_agent.control.journal import Journal
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.settings import load_settings

CAPABILITIES = Path(__file__).parents[1] / "capabilities"
TRANSFER = CAPABILITIES / "memberdesk.transfer@1.0.0.yaml"
TASK = CAPABILITIES / "tasks/memberdesk.transfer.yaml"
LOST = "rep-00000000000000aa"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_HOME", str(tmp_path))
    for folder in ("capabilities", "deployments"):
        (tmp_path / folder).mkdir()
    shutil.copy(TRANSFER, tmp_path / "capabilities")
    return tmp_path


@pytest.fixture
def corebank(home, capsys):
    return lambda *argv: (run(list(map(str, argv))), *capsys.readouterr())


@pytest.fixture
def lost_write(home):
    """The folder of a run whose write was sent and not seen."""
    settings, ref = load_settings(), TRANSFER.stem
    result = {"status": "needs_human", "capability": ref, "run_id": LOST, "effect": "unknown"}
    result["error"] = {"code": "timeout", "message": "No answer."}
    claim = Journal(settings).claim("main", "memberdesk.transfer", "key", {}, LOST, {"capability": ref})
    claim.intent("click_confirm")
    claim.finish(result)
    ledger = Ledger(settings, LOST, Redactor())
    ledger.row("intent", step="click_confirm")
    ledger.close({"capability": ref, "result": result})
    return ledger.folder


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("policy.yaml", "format: 1\n", "a valid policy"),
        ("limits.yaml", "format: 1\nceilings: [{above: 5}]\n", "a valid policy"),
        ("policy.yaml", "ceiling: [{above: 5}]\n", "Did you mean 'ceilings'?"),
        ("south.yaml", "concurrency: 2\nlocale: en_GB\n", "a valid deployment"),
        ("deployments/south.yaml", "locale: en_GB\n", "a valid deployment"),
        ("corebank.yaml", "step_timeout: 5\n", "valid settings"),
        ("corebank.yaml", "step_timout: 5\n", "Did you mean 'step_timeout'?"),
        ("task.yaml", "id: a.b\ninputs: {n: 1}\n", "'goal' is missing"),
    ],
)
def test_validate_tells_each_kind_of_file(corebank, home, name, text, said):
    (home / name).write_text(text)
    assert said in "".join(corebank("validate", home / name)[1:])


@pytest.mark.parametrize(
    ("entry", "warning"),
    [
        ("{above: 5}", ""),
        ("{above: 5, capability: memberdesk.*, input: amount}", ""),
        (
            "{above: 5, capability: memberdesk.transfers}",
            "no capability in this home is memberdesk.transfers",
        ),
        ("{above: 5, input: ammount}", "has an input named ammount"),
    ],
)
def test_a_limit_that_can_never_apply_is_pointed_out(corebank, home, entry, warning):
    (home / "policy.yaml").write_text(f"ceilings: [{entry}]\n")
    code, _, err = corebank("validate", home / "policy.yaml")
    assert (code, bool(err)) == (0, bool(warning))
    assert warning in err


@pytest.mark.parametrize("name", ["policy.yml", "policy.yaml.txt", "corebank.yml", "deployments/north.yml"])
def test_a_file_under_the_wrong_ending_is_not_passed_over(corebank, home, name):
    (home / name).write_text("")
    code, _, err = corebank("check", "--deployment", "north")
    assert code == 1
    assert Path(name).name in err
    assert "Rename" in err


def test_a_policy_of_any_name_may_be_named_in_the_settings(home, monkeypatch):
    (home / "policy.yml").write_text("")
    monkeypatch.setenv("COREBANK_POLICY", str(home / "policy.yml"))
    assert load_settings().policy.name == "policy.yml"


def test_a_task_and_a_capability_are_not_taken_for_each_other(corebank):
    assert "is a task, not a capability" in corebank("show", TASK)[2]
    assert "not a task file" in corebank("discover", TRANSFER, "--base-url", "http://app.test")[2]


def test_a_missing_address_is_said_once_and_in_the_command_s_own_words(corebank, home):
    assert "deployment_missing" in corebank("check")[2]
    assert not (home / "evidence").exists()
    code, _, err = corebank("view", "app.test")
    assert (code, "--base-url" in err) == (64, False)


def test_a_lost_write_is_found_and_settled_by_its_folder_and_the_evidence_says_so(corebank, lost_write):
    for flags in ((), ("--unsettled",)):
        (listed,) = json.loads(corebank("runs", "memberdesk.transfer", *flags, "--json")[1])
        assert (listed["run_id"], listed["code"], listed["effect"]) == (LOST, "timeout", "unknown")
    assert corebank("reconcile", lost_write, "--effect", "verified", "--reason", "In the history.")[0] == 0
    assert "no unsettled writes" in corebank("runs", "--unsettled")[1]
    shown = corebank("show", lost_write)[1]
    assert shown.startswith(f"SUCCESS  {LOST}")
    assert 'reason="In the history."' in shown
    assert corebank("verify", LOST)[0] == 0


def test_a_mistyped_run_is_not_said_to_have_written_nothing(corebank, lost_write):
    assert "run_not_found" in corebank("reconcile", LOST[:-1], "--effect", "none", "--reason", "x")[2]


def test_a_stop_mentions_a_repair_that_waits_for_approval(home, capsys):
    settings = load_settings()
    _mention_newer_draft(settings, TRANSFER.stem)
    assert not capsys.readouterr().err
    Catalog(settings).save(load_capability(TRANSFER).model_copy(update={"version": "1.1.0"}))
    _mention_newer_draft(settings, TRANSFER.stem)
    assert "The draft memberdesk.transfer@1.1.0" in capsys.readouterr().err


def test_a_token_that_can_call_nothing_is_pointed_out(corebank):
    code, out, err = corebank("token", "create", "bot", "--capability", "memberdesk_transfer")
    assert (code, out[:4], out.count("\n")) == (0, "cbk_", 1)
    assert "Did you mean 'memberdesk.transfer'?" in err


def test_a_worker_names_the_secrets_that_it_lacks(monkeypatch):
    monkeypatch.setenv("COREBANK_SECRET_USERNAME", "someone")
    monkeypatch.delenv("COREBANK_SECRET_PASSWORD", raising=False)
    (warning,) = missing_secrets([load_capability(TRANSFER)] * 2, Deployment(base_url="http://app.test"))
    assert "COREBANK_SECRET_PASSWORD" in warning


def test_help_cuts_no_command_short(corebank):
    code, out, _ = corebank("-h")
    assert code == 0
    assert not [line for line in out.splitlines()[1:] if line.endswith("...")]
