"""ID tokens that no real provider would issue, from a provider that is written here."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from corebank_agent.service.oidc import SignInFailed, provider_for
from corebank_agent.settings import load_settings
from corebank_agent.vault import Vault
from tests.service.test_mcp import run

KEY, OTHER_KEY = (RSAKey.generate_key(2048, {"kid": "one"}) for _ in range(2))
CLIENT = "corebank"


def signed(claims, key=KEY, alg="RS256"):
    return jwt.encode({"alg": alg, "kid": "one"}, claims, key)


def encoded(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


def unsigned(claims):
    return f"{encoded({'alg': 'none'})}.{encoded(claims)}."


def promoted(claims):
    header, _, signature = signed(claims | {"groups": []}).split(".")
    return f"{header}.{encoded(claims)}.{signature}"


@pytest.fixture(scope="module")
def issuer():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(server.pages[self.path]).encode())

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=[["RS256"], ["RS256", "HS256", "none"], None], ids=["strict", "lax", "silent"])
def sign_in(request, issuer, tmp_path):
    """Gives the person, or why they were refused. The parameter is the algorithms that the provider lists."""
    about = {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/keys"}
    about |= {f"{name}_endpoint": f"{issuer.url}/{name}" for name in ("authorization", "token")}
    about |= {"id_token_signing_alg_values_supported": request.param} if request.param else {}
    issuer.pages = {
        "/.well-known/openid-configuration": about,
        "/keys": {"keys": [KEY.as_dict(private=False)]},
    }
    given = {"oidc_issuer": issuer.url, "oidc_client_id": CLIENT, "oidc_admin_groups": ["Admins"]}
    settings = load_settings(home=tmp_path, **given)
    provider = provider_for(settings, Vault(settings))

    async def sign_in(token_of):
        address, flow = await provider.begin(f"{issuer.url}/callback", "", ask_again=False)
        asked, now = parse_qs(urlsplit(address).query), int(time.time())
        claims = {"iss": issuer.url, "aud": CLIENT, "iat": now, "exp": now + 3600, "nonce": asked["nonce"][0]}
        claims |= {"sub": "1", "name": "Ann", "groups": ["Admins"]}
        issuer.pages["/token"] = {"access_token": "a", "token_type": "Bearer", "id_token": token_of(claims)}
        try:
            return (await provider.finish(flow, {"state": asked["state"][0], "code": "a"}))[0]
        except SignInFailed as failure:
            return failure

    return lambda token_of: run(sign_in(token_of))


FAULTY = {
    "another key": lambda claims: signed(claims, OTHER_KEY),
    "changed after signing": promoted,
    "no algorithm": unsigned,
    "the public key as a password": lambda claims: signed(
        claims, OctKey.import_key(json.dumps(KEY.as_dict(private=False))), "HS256"
    ),
    "another audience": lambda claims: signed(claims | {"aud": "payroll"}),
    "another audience, given to us": lambda claims: signed(claims | {"aud": "payroll", "azp": CLIENT}),
    "given to another client": lambda claims: signed(claims | {"aud": [CLIENT, "payroll"], "azp": "payroll"}),
    "another issuer": lambda claims: signed(claims | {"iss": claims["iss"] + "/other"}),
    "expired": lambda claims: signed(claims | {"exp": claims["iat"] - 3600}),
    "no nonce": lambda claims: signed({k: v for k, v in claims.items() if k != "nonce"}),
    "says that it needs no nonce": lambda claims: signed(claims | {"nonce": "a", "nonce_supported": False}),
}


def test_only_a_token_that_the_provider_signed_for_this_sign_in_is_accepted(sign_in):
    assert sign_in(signed).groups == ["Admins"]
    causes = {fault: getattr(sign_in(token_of), "cause", "accepted") for fault, token_of in FAULTY.items()}
    assert causes == dict.fromkeys(FAULTY, "invalid")
