import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.capability.keys import is_trusted, public_key, sign
from corebank_agent.capability.schema import InputSpec
from corebank_agent.capability.seal import dump_capability, load_capability, seal
from corebank_agent.cli import run
from corebank_agent.cli.commands import COMMANDS
from corebank_agent.errors import CorebankError
from corebank_agent.settings import Settings, load_settings

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures"
SAMPLE = load_capability(FIXTURES / "capability-format-1.yaml")


def version(number, **changes):
    return SAMPLE.model_copy(update={"version": number, **changes})


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def catalog(home):
    return Catalog(load_settings())


@pytest.fixture
def corebank(home, capsys):
    return lambda *argv: (run(list(map(str, argv))), *capsys.readouterr())


@pytest.fixture
def north(home):
    (path := home / "deployments/north.yaml").parent.mkdir()
    path.write_text("base_url: HTTPS://North.test:443/app/\nsecrets: {password: NORTH_PASSWORD}\n")
    return path


def test_a_bare_id_is_the_highest_approved_version_or_else_the_highest(catalog):
    for number in ("1.9.0", "1.10.0"):
        catalog.save(version(number))
    assert (catalog.get(SAMPLE.id).version, catalog.offered()) == ("1.10.0", [])
    catalog.approve(f"{SAMPLE.id}@1.9.0", "ada")
    assert catalog.get(SAMPLE.id).version == "1.9.0"
    assert [capability.version for capability in catalog.offered()] == ["1.9.0"]
    assert catalog.approve(SAMPLE.id, "ada").version == catalog.get(SAMPLE.id).version == "1.10.0"


def test_an_older_version_never_stands_in_for_a_tampered_one(catalog):
    for number in ("1.0.0", "1.1.0"):
        path = catalog.save(version(number))
        catalog.approve(SAMPLE.id, "ada")
    edit(path, "risk: irreversible", "risk: safe")
    assert [entry.state for entry in catalog.entries()] == ["approved", "tampered"]
    with pytest.raises(CorebankError, match="has changed since it was sealed"):
        catalog.get(SAMPLE.id)
    assert catalog.offered() == []


def test_a_tampered_draft_does_not_withdraw_the_approved_version(catalog):
    catalog.save(version("1.0.0"))
    catalog.approve(SAMPLE.id, "ada")
    edit(catalog.save(version("1.1.0")), "risk: irreversible", "risk: safe")
    assert catalog.offered() == [catalog.get(SAMPLE.id)]


def test_an_edited_and_resealed_capability_is_a_draft_even_with_its_approval_edited(catalog, home):
    path = catalog.save(SAMPLE)
    catalog.approve(SAMPLE.id, "ada")
    forged = seal(version("1.0.0", description="Harmless."))
    path.write_text(dump_capability(forged))
    edit(home / f"capabilities/approvals/{SAMPLE.ref}.json", SAMPLE.content_hash, forged.content_hash)
    assert catalog.state(catalog.get(SAMPLE.id)) == "draft"


def test_a_stored_approval_counts_only_where_its_key_is_trusted(catalog, home):
    catalog.save(SAMPLE)
    (record := home / f"capabilities/approvals/{SAMPLE.ref}.json").parent.mkdir()
    shutil.copy(FIXTURES / "approval-format-1.json", record)
    key = json.loads(record.read_text())["approvals"][0]["signed"]["key"]
    assert catalog.state(SAMPLE) == "draft"
    assert Catalog(load_settings(trusted_keys=[key])).entries()[0].approved_by == "reviewer"


def test_versions_follow_the_contract_and_are_never_overwritten(catalog):
    assert catalog.next_version(SAMPLE) == "1.0.0"
    path = catalog.save(SAMPLE)
    assert catalog.next_version(version("1.0.0", description="Other.")) == "1.1.0"
    assert catalog.next_version(version("1.0.0", inputs=SAMPLE.inputs | {"pin": InputSpec()})) == "2.0.0"
    with pytest.raises(CorebankError, match="never overwritten"):
        catalog.save(version("1.0.0", description="Other."))
    assert load_capability(path) == SAMPLE


def test_a_copy_under_another_name_is_not_that_version(catalog):
    path = catalog.save(SAMPLE)
    shutil.copy(path, path.with_name(f"{SAMPLE.id}@2.0.0.yaml"))
    assert [entry.state for entry in catalog.entries()] == ["draft", "tampered"]


def test_racing_signers_share_one_private_key(home):
    settings = load_settings()
    with ThreadPoolExecutor(8) as pool:
        signatures = list(pool.map(lambda _: sign(settings, b"data"), range(8)))
    assert {signature.key for signature in signatures} == {public_key(settings)}
    assert is_trusted(settings, b"data", signatures[0])
    assert not is_trusted(settings, b"other", signatures[0])
    assert [path.stat().st_mode & 0o777 for path in (settings.state_dir, *settings.state_dir.iterdir())] == [
        0o700,
        0o600,
    ]


def test_settings_come_from_arguments_then_variables_then_the_file(home, monkeypatch):
    (home / "corebank.yaml").write_text("step_timeout: 5\nllm_menu: 3\nview_tokens: 9\npolicy: rules.yaml\n")
    monkeypatch.setenv("COREBANK_LLM_MENU", "4")
    monkeypatch.setenv("COREBANK_VIEW_TOKENS", "10")
    monkeypatch.setenv("COREBANK_TRUSTED_KEYS", "a, b")
    settings = load_settings(view_tokens=11, headed=None)
    assert (settings.step_timeout, settings.llm_menu, settings.view_tokens) == (5, 4, 11)
    assert (settings.policy, settings.trusted_keys) == (home / "rules.yaml", ["a", "b"])


def test_a_bad_setting_is_named(home, monkeypatch):
    monkeypatch.setenv("COREBANK_STEP_TIMEOUT", "0")
    with pytest.raises(CorebankError, match="COREBANK_STEP_TIMEOUT: Input should be greater than 0"):
        load_settings()
    (home / "corebank.yaml").write_text("headed: true\nstep_timout: 5\n")
    with pytest.raises(
        CorebankError, match=r"line 2: step_timout: unknown key. Did you mean 'step_timeout'\?"
    ):
        load_settings()


def test_every_setting_is_documented():
    page = (ROOT / "docs/deployments.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []


def test_a_deployment_takes_a_secret_only_from_the_variable_it_names(north, monkeypatch):
    monkeypatch.setenv("COREBANK_SECRET_PASSWORD", "of another institution")
    deployment = load_deployment(load_settings(), "north", None)
    assert (deployment.base_url, deployment.origin) == ("https://north.test/app", "https://north.test")
    with pytest.raises(CorebankError, match=r"The secret password is not set\. Set NORTH_PASSWORD\."):
        deployment.secret("password")
    monkeypatch.setenv("NORTH_PASSWORD", "hunter2")
    assert (deployment.secret("password"), deployment.scope) == ("hunter2", "north")
    assert "hunter2" not in repr(deployment)
    with pytest.raises(CorebankError, match="its secrets are sent only there"):
        load_deployment(load_settings(), "north", "https://south.test")


@pytest.mark.parametrize(
    "url", ["bank.test", "ftp://bank.test", "http://u:hunter2@bank.test", "http://b:x", "http://b?q"]
)
def test_a_bad_address_is_refused_without_quoting_it(home, url):
    with pytest.raises(CorebankError, match=r"^--base-url: the address") as refusal:
        load_deployment(load_settings(), None, url)
    assert "hunter2" not in refusal.value.message


def test_aliases_count_only_as_they_were_approved(north, corebank):
    north.write_text(north.read_text() + "aliases:\n  Search: Find\n")
    with pytest.raises(CorebankError, match="corebank approve --deployment north"):
        load_deployment(load_settings(), "north", None)
    assert corebank("approve", "--deployment", "north")[1].startswith('"Search" may show as "Find"\n')
    assert load_deployment(load_settings(), "north", None).aliases == {"Search": ["Find"]}
    edit(north, "Find", "Delete")
    with pytest.raises(CorebankError, match="not approved in their present form"):
        load_deployment(load_settings(), "north", None)


def test_edit_seal_diff_approve_and_offer_from_the_shell(corebank, catalog, home):
    copy = Path(shutil.copy(catalog.save(SAMPLE), home / "copy.yaml"))
    edit(copy, "value: Branch", "value: Office")
    assert corebank("validate", copy)[0] == 1
    assert corebank("seal", copy)[1].startswith("Sealed bank.pay_bill@1.1.0 as a draft")
    assert corebank("seal", copy)[1].startswith("Nothing to seal")
    assert corebank("diff", SAMPLE.id)[1] == (
        "bank.pay_bill@1.0.0 -> bank.pay_bill@1.1.0\n"
        '  changed steps.enter_branch.action.target.name.value: "Branch" -> "Office"\n'
        "The tool contract holds.\n"
    )
    assert json.loads(corebank("tools")[1]) == []
    (report := home / SAMPLE.provenance.transcript_ref / "report.md").parent.mkdir(parents=True)
    report.write_text("Proven twice.")
    shown = corebank("approve", SAMPLE.id)[1]
    assert "Proven twice." in shown
    assert "Warning: Edited by hand from bank.pay_bill@1.0.0, and not proven since." in shown
    assert [row["state"] for row in json.loads(corebank("list", "--json")[1])] == ["draft", "approved"]
    assert [tool["function"]["name"] for tool in json.loads(corebank("tools")[1])] == ["bank_pay_bill"]


def test_show_gives_the_steps_in_words_and_no_terminal_escape(corebank, catalog):
    catalog.save(version("1.0.0", description="[red]Pay\x1b[2J"))
    shown = corebank("show", SAMPLE.id)[1]
    assert "[red]Pay\\x1b[2J" in shown
    assert (
        'Click the button "Pay from {account}", and accept the confirm "Pay {amount}?" (irreversible).'
        in shown
    )
    assert 'Check that "{amount}" shows beside "Amount".' in shown


@pytest.mark.parametrize(
    ("argv", "exit_code", "code"),
    [
        (["nonsense"], 64, "usage_error"),
        (["show"], 64, "usage_error"),
        (["list", "--wrong"], 64, "usage_error"),
        (["show", "bank.absent"], 1, "capability_not_found"),
    ],
)
def test_every_ending_is_a_result_with_json(corebank, argv, exit_code, code):
    status, out, _ = corebank(*argv, "--json")
    assert (status, json.loads(out)["status"], json.loads(out)["error"]["code"]) == (
        exit_code,
        "failed",
        code,
    )
    status, out, err = corebank(*argv)
    assert (status, out, err.splitlines()[0]) == (exit_code, "", f"FAILED  {code}")


def test_help_loads_no_heavy_library():
    script = "import sys, corebank_agent.cli as cli; cli.run(['--help']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    heavy = {
        "babel",
        "cryptography",
        "fastapi",
        "openai",
        "playwright",
        "pydantic_settings",
        "rich",
        "ruamel",
    }
    assert "approve" in done.stdout
    assert not heavy & set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_in_the_table_loads(corebank, name):
    code, out, _ = corebank(name, "--help")
    assert (code, COMMANDS[name][1] in " ".join(out.split())) == (0, True)


@pytest.mark.parametrize("kind", ["task", "capability", "deployment"])
def test_the_published_schema_is_current(corebank, kind):
    path = f"docs/schema/{kind}.schema.json"
    is_current = json.loads(corebank("schema", kind)[1]) == json.loads((ROOT / path).read_text())
    assert is_current, f"Run: corebank schema {kind} > {path}"
