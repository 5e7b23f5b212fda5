"""Tokens, roles, and what the service refuses before it does any work."""

import json
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from benchmarks.cluster import BALANCE, COREBANK, TRANSFER, Cluster
from mockapp.testing import serve
from tests.service.steps import look_up, refusal, transfer

LEAST_ROLE = {
    "capabilities": "agent",
    "runs": "agent",
    "openapi.json": "agent",
    "interventions": "operator",
    "metrics": "operator",
    "tokens": "admin",
}


@pytest.fixture
def nobody(service):
    with httpx2.Client(base_url=service.url, trust_env=False) as client:
        yield client


def test_every_route_but_health_refuses_a_missing_token_and_a_lesser_role(nobody, agent, operator, admin):
    paths = admin.get("/openapi.json").json()["paths"]
    assert nobody.get("/v1/health").json() == {"status": "ok"}
    del paths["/v1/health"], paths["/v1/ready"]
    routes = [(method, re.sub(r"\{\w+\}", "x", path)) for path in paths for method in paths[path]]
    assert len(routes) > 20
    lesser = {"agent": [], "operator": [agent], "admin": [agent, operator]}
    for method, path in [*routes, ("post", "/mcp"), ("get", "/mcp")]:
        for headers in ({}, {"Authorization": "Bearer cbk_unknown"}):
            assert refusal(nobody.request(method, path, headers=headers)) == (401, "unauthenticated"), path
    for method, path in routes:
        for client in lesser[LEAST_ROLE.get(path.split("/")[2], "operator")]:
            assert refusal(nobody.request(method, path, headers=client.headers)) == (403, "forbidden"), path


def test_the_first_start_prints_an_admin_token_that_is_stored_only_as_a_hash(service, nobody):
    token = re.search(rf"Sign in: {service.url}/\S+(cbk_\S+)", service.server.log.read_text())[1]
    assert nobody.get("/v1/tokens", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    assert service.tokens.first() is None
    stored = list(service.settings.state_dir.glob("corebank.db*"))
    assert stored
    # Read by another process: closing the file in this one would drop SQLite's locks on it.
    assert subprocess.run(["grep", "-qF", token, *stored]).returncode == 1


def test_a_token_from_the_command_line_is_limited_and_revocable(service, nobody, admin):
    def corebank(*arguments):
        return subprocess.check_output(
            [COREBANK, "token", *arguments], env=service.environment, text=True
        ).strip()

    nobody.base_url = f"{service.url}/v1"
    nobody.headers["Authorization"] = f"Bearer {corebank('create', 'reader', '--capability', '*.savings_*')}"
    assert [each["id"] for each in nobody.get("/capabilities").json()["capabilities"]] == [BALANCE]
    assert TRANSFER not in nobody.get("/openapi.json").text
    assert refusal(transfer(nobody, "3.01")) == (404, "capability_not_found")
    assert refusal(admin.post("/tokens", json={"name": "reader", "role": "agent"})) == (409, "token_exists")
    assert admin.delete("/tokens/reader").status_code == 204
    assert refusal(look_up(nobody)) == (401, "unauthenticated")
    assert [token["name"] for token in json.loads(corebank("list", "--json")) if token["revoked_at"]] == [
        "reader"
    ]


def test_host_origin_and_size_are_checked(service, agent):
    assert refusal(agent.get("/runs", headers={"Host": "elsewhere.test"})) == (421, "host_refused")
    for origin in ("http://elsewhere.test", "null", "http://127.0.0.1:1"):
        assert refusal(agent.get("/runs", headers={"Origin": origin})) == (403, "origin_refused")
    assert agent.get("/runs", headers={"Origin": service.url}).status_code == 200
    for path in (f"/capabilities/{BALANCE}/invoke", f"{service.url}/mcp"):
        assert refusal(agent.post(path, content=b" " * (2**20 + 1))) == (413, "body_too_large")
        assert refusal(agent.post(path, content=iter([b" " * 2**19] * 3))) == (413, "body_too_large")


def test_a_capability_is_a_name_in_the_catalog_and_never_a_file(agent):
    for name in (f"{BALANCE}@1.0.0.yaml", f"{BALANCE}@9.0.0"):
        assert refusal(agent.post(f"/capabilities/{name}/invoke")) == (404, "capability_not_found")
    assert agent.get(f"/capabilities/{BALANCE}@1.0.0").json()["writes"] is False


@pytest.mark.campaign
def test_schemathesis_finds_no_server_error(tmp_path):
    """It has a service of its own, with no worker, so that the calls it invents are never run."""
    with Cluster(tmp_path, call_wait_seconds=0) as cluster, serve() as desk:
        cluster.serve("--base-url", desk.url, "--no-worker")
        client = cluster.client("fuzzer", "admin")
        document = client.get("/openapi.json").json()
        for operation in (operation for path in document["paths"].values() for operation in path.values()):
            for parameter in operation.get("parameters", ()):
                if parameter["name"] == "wait":
                    parameter["schema"] = {"const": 0}
        (tmp_path / "openapi.json").write_text(json.dumps(document))
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            "openapi.json",
            "--url",
            cluster.url,
        ]
        command += [
            "--header",
            f"Authorization: {client.headers['Authorization']}",
            "--checks",
            "not_a_server_error",
        ]
        command += [
            "--phases",
            "fuzzing",
            "--max-examples",
            "12",
            "--seed",
            "6",
            "--exclude-name",
            "GET /v1/runs/{run_id}/events",
        ]
        command += ["--exclude-name", "GET /v1/ready"]  # With no worker, it rightly answers 503.
        fuzzed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert fuzzed.returncode == 0, fuzzed.stdout
        assert client.get("/runs").json()["runs"]
