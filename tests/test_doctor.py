"""`corebank doctor` on sound and broken homes."""

import json
import os
import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from corebank_agent.cli import run
from corebank_agent.control.journal import Journal
from corebank_agent.replay.account import Account
from corebank_agent.settings import load_settings
from tests.replay.site import PASSWORD, Reply, page, serve

BALANCE = Path(__file__).parents[1] / "capabilities/memberdesk.savings_balance@1.0.0.yaml"


@pytest.fixture
def doctor(tmp_path, monkeypatch, capsys):
    """Gives the exit code and the checks. It starts no browser unless it is asked to."""
    for name in [each for each in os.environ if each.startswith("COREBANK_SECRET_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("COREBANK_HOME", str(tmp_path))

    def doctor(*arguments, browser=False):
        with monkeypatch.context() as patch:
            if not browser:
                patch.setenv("COREBANK_BROWSER", "no-such-browser")
            with ThreadPoolExecutor(1) as pool:  # Other tests' browser fixtures may leave a loop here.
                code = pool.submit(run, ["doctor", "--json", *arguments]).result()
        said = capsys.readouterr()
        assert PASSWORD not in said.out + said.err
        assert "Traceback" not in said.err, said.err
        checks = json.loads(said.out)["checks"]
        assert all(each["fix"] for each in checks if each["status"] != "ok")
        return code, checks

    return doctor


def said(checks, check, deployment=None):
    found = [each for each in checks if (each["check"], each["deployment"]) == (check, deployment)]
    return "\n".join(f"{each['status']}: {each['message']} {each['fix']}" for each in found)


def deploy(home, **files):
    (home / "deployments").mkdir(exist_ok=True)
    for name, text in files.items():
        (home / "deployments" / f"{name}.yaml").write_text(text)


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.mark.browser
def test_each_application_is_loaded_with_no_password_and_the_home_is_not_changed(
    doctor, tmp_path, closed_port, monkeypatch
):
    monkeypatch.setenv("COREBANK_BROWSER_SANDBOX", "false")
    challenge = Reply("Who are you?", 401, {"WWW-Authenticate": 'Basic realm="desk"'})
    (tmp_path / "password").write_text(PASSWORD)
    with (
        serve({"/": page("Sign on")}) as other,
        serve({"/up/": challenge, "/broken/": Reply("", 502)}) as site,
    ):
        site.pages["/sso/"] = Reply("", 302, {"Location": f"{other.url}/"})
        secrets = "secrets: {username: {file: ../password}, password: {file: ../password}}"
        deploy(
            tmp_path,
            up=f"base_url: {site.url}/up\n{secrets}",
            down=f"base_url: http://127.0.0.1:{closed_port}",
        )
        deploy(tmp_path, **{name: f"base_url: {site.url}/{name}" for name in ("broken", "sso", "wrong")})
        before = set(tmp_path.rglob("*"))
        code, checks = doctor(browser=True)
        assert (code, set(tmp_path.rglob("*"))) == (1, before)
        assert doctor("--deployment", "up", browser=True)[0] == 0
    assert "starts. Its version is" in said(checks, "browser")
    assert "because browser_sandbox is off" in said(checks, "sandbox")
    assert said(checks, "secrets", "up").startswith("ok: Can be read: username, password.")
    assert said(checks, "reach", "up").startswith("ok")
    assert not any(each.headers["Authorization"] for each in site.asked)
    assert said(checks, "reach", "down").startswith("failed: Nothing answered")
    assert said(checks, "reach", "broken").startswith("failed")
    assert "`identity_provider`" in said(checks, "reach", "sso")
    assert said(checks, "reach", "wrong").startswith("warning")


def test_one_fault_hides_no_other(doctor, tmp_path, monkeypatch):
    (tmp_path / "capabilities").mkdir()
    shutil.copy(BALANCE, tmp_path / "capabilities")
    (tmp_path / "capabilities/a.b@1.0.0.yaml").write_text("id: a.b")
    (tmp_path / "policy.yaml").write_text("no_such_rule: 1")
    monkeypatch.setenv("COREBANK_MIN_FREE_MB", str(10**12))
    deploy(
        tmp_path,
        north="base_url: http://127.0.0.1\nsecrets: {password: {file: absent}, pin: NO_SUCH_PIN}",
        south="base_url: nowhere",
    )
    code, checks = doctor()
    assert code == 1
    for check in ("home", "policy", "capabilities", "browser"):
        assert said(checks, check).startswith("failed"), check
    secrets = said(checks, "secrets", "north")
    for expected in ("absent: No such file", "Set NO_SUCH_PIN", "warning: A capability uses username"):
        assert expected in secrets
    assert said(checks, "reach", "north").startswith("warning: It was not checked")
    assert said(checks, "deployment", "south").startswith("failed")
    monkeypatch.setenv("COREBANK_STEP_TIMEOUT", "soon")
    assert "COREBANK_STEP_TIMEOUT" in said(doctor()[1], "settings")


def test_a_password_that_was_refused_fails_until_it_is_changed(doctor, tmp_path):
    (tmp_path / "capabilities").mkdir()
    shutil.copy(BALANCE, tmp_path / "capabilities")
    (tmp_path / "user").write_text("ada")
    (tmp_path / "password").write_text(PASSWORD)
    secrets = "secrets: {username: {file: ../user}, password: {file: ../password}}"
    deploy(tmp_path, north=f"base_url: http://127.0.0.1:1\n{secrets}")
    deploy(tmp_path, south=f"base_url: http://127.0.0.1:2\n{secrets}")
    Account(load_settings(), ("http://127.0.0.1:1", PASSWORD, "ada")).refused()
    checks = doctor()[1]
    assert said(checks, "secrets", "north").startswith("failed: The application has refused these")
    assert said(checks, "secrets", "south").startswith("ok")
    (tmp_path / "password").write_text("another")
    assert said(doctor()[1], "secrets", "north").startswith("ok")


def test_the_database_and_its_journal(doctor, tmp_path, monkeypatch, closed_port):
    state = tmp_path / ".corebank"
    claim = Journal(load_settings()).claim(
        "north", "a.pay", "key", {}, "rep-0123456789", {"capability": "a.pay"}
    )
    claim.intent("post")
    claim.finish({"status": "success", "effect": "verified", "error": None})
    assert said(doctor()[1], "journal").startswith("ok")

    with monkeypatch.context() as patch:
        patch.setenv("COREBANK_VAULT_KEY", "1" * 64)
        assert "another vault key" in said(doctor()[1], "journal")
        patch.setenv("COREBANK_DATABASE_URL", f"sqlite:///{tmp_path}/other.db")
        assert "has no write journal" in said(doctor()[1], "journal")
        patch.setenv("COREBANK_DATABASE_URL", f"postgresql://bank:Zq81x@127.0.0.1:{closed_port}/bank")
        down = said(doctor()[1], "database")
        assert "Start the server" in down
        assert "Zq81x" not in down

    (state / "vault.key").rename(tmp_path / "key")
    assert "lacks its key" in said(doctor()[1], "journal")
    assert not (state / "vault.key").exists()
    with closing(sqlite3.connect(state / "corebank.db", isolation_level=None)) as database:
        for version, expected in ((99, "a newer schema"), (1, "an older schema")):
            database.execute("REPLACE INTO corebank_schema VALUES ('service', ?)", [version])
            assert expected in said(doctor()[1], "database")
        assert database.execute(
            "SELECT version FROM corebank_schema WHERE component = 'service'"
        ).fetchone() == (1,)


def test_a_desktop_program_needs_no_browser(doctor, tmp_path):
    deploy(tmp_path, books="surface: desktop\ncommand: [no-such-program]")
    code, checks = doctor()
    assert (code, said(checks, "browser")) == (1, "")
    assert "no-such-program was not found" in said(checks, "reach", "books")


def test_a_driver_that_does_not_start(doctor, monkeypatch):
    monkeypatch.setenv("PLAYWRIGHT_NODEJS_PATH", shutil.which("false"))
    assert "driver did not start" in said(doctor(browser=True)[1], "browser")
