"""Debian's Glewlwyd as a private OpenID Connect provider on loopback."""

import json
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx2
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from benchmarks.cluster import until

CLIENT, CLIENT_SECRET, PASSWORD = "corebank", "a-secret-for-the-provider", "a-password-for-people"
_SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
_CONFIGURATION = """
port={port}
bind_address="127.0.0.1"
external_url="http://localhost:{port}"
login_url="login.html"
api_prefix="api"
static_files_path="{folder}/pages/"
log_mode="console"
log_level="WARNING"
cookie_secure=0
session_key="GLEWLWYD"
admin_scope="g_admin"
profile_scope="g_profile"
user_module_path="/usr/lib/glewlwyd/user"
client_module_path="/usr/lib/glewlwyd/client"
user_auth_scheme_module_path="/usr/lib/glewlwyd/scheme"
plugin_module_path="/usr/lib/glewlwyd/plugin"
hash_algorithm="SHA512"
database={{type="sqlite3" path="{folder}/glewlwyd.db"}}
static_files_mime_types=(
  {{extension=".html" mime_type="text/html"}}, {{extension=".css" mime_type="text/css"}},
  {{extension=".js" mime_type="application/javascript"}}, {{extension=".json" mime_type="application/json"}}
)
"""


class Glewlwyd:
    def __init__(self, url, folder):
        self.url, self.folder, self.issuer = url, folder, f"{url}/api/oidc"
        self.admin = httpx2.Client(base_url=f"{url}/api", trust_env=False, timeout=120)

    def set_up(self):
        self.admin.post("/auth", json={"username": "admin", "password": "password"}).raise_for_status()
        key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
        parameters = {
            "iss": self.issuer,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": private.decode(),
            "cert": public.decode(),
            "jwks-show": True,
            "access-token-duration": 3600,
            "refresh-token-duration": 3600,
            "code-duration": 600,
            "auth-type-code-enabled": True,
            "auth-type-refresh-enabled": True,
            "pkce-allowed": True,
            "pkce-required": True,
            "subject-type": "public",
            "name-claim": "mandatory",
            "claims": [{"name": "groups", "user-property": "groups", "mandatory": True}],
        }
        plugin = {"module": "oidc", "name": "oidc", "display_name": "OIDC", "parameters": parameters}
        self._send("POST", "/mod/plugin/", plugin)

    def add_client(self, callback):
        client = {"client_id": CLIENT, "name": "Corebank", "confidential": True, "password": CLIENT_SECRET}
        client |= {"redirect_uri": [callback], "authorization_type": ["code"], "scope": []}
        self._send("POST", "/client/", client | {"token_endpoint_auth_method": ["client_secret_basic"]})

    def save_person(self, login, name, *groups):
        person = {"username": login, "name": name, "scope": ["openid", "g_profile"], "groups": groups}
        if self.admin.get(f"/user/{login}").is_success:
            self._send("PUT", f"/user/{login}", person)
        else:
            self._send("POST", "/user/", person | {"password": PASSWORD})

    def grant(self, login):
        """Sign a person in, and give their consent to the client. Returns their session."""
        session = httpx2.Client(base_url=f"{self.url}/api", trust_env=False, timeout=120)
        session.post("/auth", json={"username": login, "password": PASSWORD}).raise_for_status()
        session.put(f"/auth/grant/{CLIENT}", json={"scope": "openid"}).raise_for_status()
        return session

    def answer(self, login, address):
        """What its pages do for a person who was sent to `address`. Returns where it sends them back."""
        with closing(self.grant(login)) as session:
            return session.get(f"{address}&g_continue").headers["Location"]

    def add_pages(self):
        pages = self.folder / "pages"
        shutil.copytree("/usr/share/glewlwyd/webapp", pages, ignore=_dangling, dirs_exist_ok=True)
        shutil.copy(next(Path("/etc/glewlwyd").glob("config-*.json/config.json")), pages / "config.json")

    def _send(self, method, path, body):
        response = self.admin.request(method, path, json=body)
        assert response.is_success, response.text


def _dangling(folder, names):
    return [name for name in names if name == "config.json" or not Path(folder, name).exists()]


@contextmanager
def glewlwyd(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with closing(sqlite3.connect(folder / "glewlwyd.db")) as database:
        database.executescript(f"PRAGMA synchronous=OFF; {_SCHEMA.read_text()}")
        groups = {"multiple": True, "read": True, "write": True, "profile-read": True}
        people = {"use-glewlwyd-connection": True, "pbkdf2-iterations": 1, "data-format": {"groups": groups}}
        database.execute("UPDATE g_user_module_instance SET gumi_parameters = ?", [json.dumps(people)])
        database.commit()
    (folder / "pages").mkdir()
    (folder / "glewlwyd.conf").write_text(_CONFIGURATION.format(port=port, folder=folder))
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(["glewlwyd", "-c", folder / "glewlwyd.conf"], stdout=log, stderr=log)
    provider = Glewlwyd(f"http://localhost:{port}", folder)

    def answers():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(httpx2.TransportError):
            return provider.admin.get(f"{provider.url}/config").is_success

    try:
        until(answers)
        provider.set_up()
        yield provider
    finally:
        provider.admin.close()
        process.kill()
        process.wait()
