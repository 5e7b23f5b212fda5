"""Secrets that a deployment keeps in files, the system's keyring or Vault."""

import asyncio
import base64
import shutil
import socket
import subprocess
import sys
import threading
import time

import hvac
import keyring
import pytest
import trustme
from keyring.backend import KeyringBackend
from keyring.backends import fail

from corebank_agent.capability import secret_stores
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.errors import CorebankError
from corebank_agent.replay.request import Request
from corebank_agent.settings import Settings
from tests.replay.bench import ending, opened_bench
from tests.replay.ledgers import account
from tests.replay.site import PASSWORD, USERNAME, Reply, serve
from tests.replay.test_signing_on import ANSWER, ASKED, FIND, MOVES, Application, deploy, discover

NEW = "Rotated&Pass-9034"
IN_FILE = "secrets: {password: {file: ../password}}"
LOOK_UP = Request("t.balance", ASKED, deployment="north")


@pytest.fixture
def bench(tmp_path):
    yield from opened_bench(tmp_path)


@pytest.fixture
def read(tmp_path):
    """Gives the password of a deployment with these lines, or why it cannot be had."""

    def read(lines):
        (tmp_path / "deployments").mkdir(exist_ok=True)
        (tmp_path / "deployments/north.yaml").write_text(f"base_url: http://127.0.0.1\n{lines}\n")
        try:
            where = load_deployment(Settings(home=tmp_path), "north", None)
            return where.with_secrets_blocking().secret("password")
        except CorebankError as error:
            return f"{error.code}: {error.message}"

    return read


def test_a_changed_file_reaches_a_warm_session_and_its_redaction(bench):
    application, accepted = Application(), [PASSWORD]
    application.pages["/signon"] = lambda asked: (
        application.admit() if asked["p"] == accepted[0] else application.refuse()
    )
    (file := bench.home / "password").write_text(f"{PASSWORD}\n")
    with serve(application.pages) as site:
        deploy(bench, f"base_url: {site.url}\nsign_off: /logout\n{IN_FILE}")
        assert discover(bench).status == "success"
        site.asked.clear()
        assert [ending(bench.warm(LOOK_UP)) for _ in range(2)] == [ANSWER, ANSWER]
        (old_session,) = application.live

        accepted[0] = NEW
        file.write_text(NEW)
        assert ending(bench.warm(LOOK_UP)) == ANSWER
        assert [each["p"] for each in site.hits("/signon")] == [PASSWORD, NEW]
        assert old_session not in application.live

        site.pages["/account"] = f"<title>Fault</title><p>No rights for {NEW.replace('&', '&amp;')}</p>"
        stopped = bench.warm(LOOK_UP)
        stored = "".join(path.read_text() for path in (bench.home / stopped.evidence).rglob("*.json*"))
        assert "No rights for" in stored
        assert "Pass-9034" not in stored + stopped.model_dump_json()

        file.unlink()
        site.asked.clear()
        assert (ending(bench.warm(LOOK_UP)), site.asked) == ("secret_unavailable", [])


@pytest.mark.browser
def test_a_refused_http_password_is_tried_again_once_it_is_changed(bench):
    def guarded(source):
        right = "Basic " + base64.b64encode(f"{USERNAME}:{NEW}".encode()).decode()
        refusal = Reply("Who are you?", 401, {"WWW-Authenticate": 'Basic realm="desk"'})
        return lambda asked: source if asked.headers["Authorization"] == right else refusal

    (file := bench.home / "password").write_text(NEW)
    with serve({"/": guarded(FIND), "/account": guarded(account)}) as site:
        deploy(bench, f"base_url: {site.url}\n{IN_FILE}")
        assert discover(bench, MOVES, secrets=[]).status == "success"
        file.write_text("an-older-one")
        assert ending(bench.warm(LOOK_UP)) == "sign_on_refused"
        file.write_text(NEW)
        assert ending(bench.warm(LOOK_UP)) == ANSWER


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"007 x\n", "007 x"),
        (b"hunter2 \r\n", "has a space"),
        ("pässword\r\n".encode("utf-8-sig"), "pässword"),
        ("pässword\r\n".encode("utf-16"), "pässword"),
        ("pässword".encode("cp1252"), "is not UTF-8 text"),
        (b"\n", "is empty"),
        (b"hunter2\nhunter2", "has several lines"),
        (b"hunter2" * 10_000, "at most 64 KB"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_as_people_save_it(read, tmp_path, content, expected):
    (file := tmp_path / "password").write_bytes(content)
    found = read(f"secrets: {{password: {{file: {file}}}}}")
    assert found == expected or (found.startswith("secret_unavailable") and expected in found[20:])
    assert "hunter2" not in found


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("secrets: {password: hunter2}", "never the secret itself"),
        ("secrets: {password: {value: hunter2}}", "file, keyring or vault"),
        ("secrets: {password: {file: a, key: hunter2}}", "unknown key"),
        ("secrets: {password: {vault: secret/north}}", "add its server"),
        ("secrets: {password: {vault: secret/../sys/x}}\nvault: {url: 'http://127.0.0.1'}", "vault kv get"),
        ("vault: {url: 'http://a:hunter2@127.0.0.1'}", "no credentials"),
        ("vault: {url: 'http://127.0.0.1', role_id: a}", "go together"),
    ],
)
def test_a_faulty_reference_is_named_and_not_quoted(read, lines, expected):
    found = read(lines)
    assert found.startswith("deployment_invalid")
    assert expected in found
    assert "hunter2" not in found


def test_a_reference_never_falls_back_on_the_shared_variable(read, monkeypatch):
    monkeypatch.setenv("COREBANK_SECRET_PASSWORD", "another bank's")
    assert "No such file" in read("secrets: {password: {file: absent}}")


class Entries(KeyringBackend):
    priority = 0

    def __init__(self):
        self.entries, self.unlocked = {}, threading.Event()
        self.unlocked.set()

    def get_password(self, service, username):
        self.unlocked.wait()
        return self.entries.get((service, username))

    def set_password(self, service, username, password):
        self.entries[service, username] = password


@pytest.fixture
def ring(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", made := Entries())
    yield made
    made.unlocked.set()


def test_the_keyring(read, ring, monkeypatch):
    lines = "secrets: {password: {keyring: north}}"
    assert "Run: keyring set north password" in read(lines)
    for value in (PASSWORD, NEW):
        keyring.set_password("north", "password", value)
        assert read(lines) == value
    keyring.set_password("north", "robot", "other")
    assert read("secrets: {password: {keyring: north, user: robot}}") == "other"
    keyring.set_keyring(fail.Keyring())
    assert "has no keyring" in read(lines)
    monkeypatch.setitem(sys.modules, "keyring", None)
    assert "pip install '.[keyring]'" in read(lines)


def test_a_store_that_hangs_holds_up_neither_the_loop_nor_its_threads(read, ring, tmp_path, monkeypatch):
    keyring.set_password("north", "password", NEW)
    assert read("secrets: {password: {keyring: north}}") == NEW
    where = load_deployment(Settings(home=tmp_path), "north", None)

    async def many():
        reads = [asyncio.create_task(where.with_secrets()) for _ in range(40)]
        await asyncio.sleep(0)
        await asyncio.to_thread(ring.unlocked.set)
        return {each.secret("password") for each in await asyncio.gather(*reads)}

    ring.unlocked.clear()
    assert asyncio.run(many()) == {NEW}
    ring.unlocked.clear()
    monkeypatch.setattr(secret_stores, "WAIT_SECONDS", 0.01)
    for _ in range(30):
        with pytest.raises(CorebankError, match="not given within"):
            asyncio.run(where.with_secrets())
    assert len(secret_stores._stuck["north"]) == 20
    ring.unlocked.set()
    for each in secret_stores._stuck["north"]:
        each.result(60)
    monkeypatch.setattr(secret_stores, "WAIT_SECONDS", 60)
    assert where.with_secrets_blocking().secret("password") == NEW


def until(ready):
    deadline = time.monotonic() + 120
    while True:
        try:
            return ready()
        except (OSError, hvac.exceptions.VaultError):
            assert time.monotonic() < deadline
            time.sleep(0.1)


@pytest.fixture
def vault(tmp_path, monkeypatch):
    """An administrator's client of a private server, and the key that unseals it."""
    if not (program := shutil.which("bao") or shutil.which("vault")):
        pytest.skip("Neither OpenBao nor Vault is installed.")
    monkeypatch.delenv("VAULT_TOKEN", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    (tmp_path / "server.hcl").write_text(
        f'storage "inmem" {{}}\nlistener "tcp" {{\naddress = "{address}"\n'
        'tls_cert_file = "server.pem"\ntls_key_file = "server.pem"\n}\n'
        f'api_addr = "https://{address}"\ndisable_clustering = true\ndisable_mlock = true\n'
    )
    command = [program, "server", "-config=server.hcl", "-log-level=error"]
    alone = {"HOME": str(tmp_path), "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
    with subprocess.Popen(command, cwd=tmp_path, env=alone, stdout=subprocess.DEVNULL) as server:
        try:
            admin = hvac.Client(f"https://{address}", "", verify=str(tmp_path / "ca.pem"))
            until(admin.sys.is_initialized)
            keys = admin.sys.initialize(1, 1)
            admin.token = keys["root_token"]
            admin.sys.submit_unseal_key(keys["keys"][0])
            until(lambda: admin.sys.enable_secrets_engine("kv", path="bank/kv", options={"version": "2"}))
            yield admin, keys["keys"][0]
        finally:
            server.kill()


def test_a_real_vault(read, vault, tmp_path, monkeypatch):
    admin, unseal_key = vault

    def put(path, **values):
        until(lambda: admin.secrets.kv.v2.create_or_update_secret(path, values, mount_point="bank/kv"))

    def get(reference="vault: bank/kv/north", login="token_file: ../token", ca="ca_file: ../ca.pem,"):
        return read(f"secrets: {{password: {{{reference}}}}}\nvault: {{url: '{admin.url}', {ca} {login}}}")

    put("north", password=PASSWORD, pin=4071, more={"a": 1})
    put("south", password="another bank's")
    admin.sys.enable_secrets_engine("kv", path="old", options={"version": "1"})
    admin.secrets.kv.v1.create_or_update_secret("north #1", {"password": "of version 1"}, mount_point="old")
    rules = [f'path "{path}" {{ capabilities = ["read"] }}' for path in ("bank/kv/data/north*", "old/*")]
    admin.sys.create_or_update_policy("north", "\n".join(rules))
    token = admin.auth.token.create(policies=["north"])["auth"]["client_token"]
    (tmp_path / "token").write_text(token)

    assert get() == PASSWORD
    assert "cannot be reached (SSLError)" in get(ca="")
    put("north", password=NEW, pin=4071, more={"a": 1})
    assert get() == NEW
    assert get("vault: bank/kv/north, key: pin") == "4071"
    assert get("vault: 'old/north #1'") == "of version 1"
    assert "is not text" in get("vault: bank/kv/north, key: more")
    assert "has no key passwd" in get("vault: bank/kv/north, key: passwd")
    assert "has nothing at bank/kv/northern" in get("vault: bank/kv/northern")
    assert "refuses to show bank/kv/south" in get("vault: bank/kv/south")
    assert "there is no token" in get(login="")
    monkeypatch.setenv("VAULT_TOKEN", token)
    assert get(login="") == NEW
    admin.auth.token.revoke(token)
    assert "refuses to show" in get()

    admin.sys.enable_auth_method("approle")
    roles = admin.auth.approle
    roles.create_or_update_approle("robot", token_policies=["north"])
    login = f"role_id: {roles.read_role_id('robot')['data']['role_id']}, secret_id_file: ../secret-id"
    (tmp_path / "secret-id").write_text("wrong")
    assert "refuses the AppRole" in get(login=login)
    (tmp_path / "secret-id").write_text(roles.generate_secret_id("robot")["data"]["secret_id"])
    tokens = len(admin.auth.token.list_accessors()["data"]["keys"])
    assert [get(login=login), get(login=login)] == [NEW, NEW]
    assert len(admin.auth.token.list_accessors()["data"]["keys"]) == tokens + 1
    admin.sys.revoke_prefix("auth/approle/login")
    assert get(login=login) == NEW

    admin.sys.seal()
    assert "is sealed" in get(login=login)
    admin.sys.submit_unseal_key(unseal_key)
    until(admin.sys.list_mounted_secrets_engines)
    assert get(login=login) == NEW
