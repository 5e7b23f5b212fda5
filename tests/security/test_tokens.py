"""Tokens that expire, and tokens that are limited to some capabilities and deployments."""

import base64
import json
import re
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.cluster import BALANCE, TRANSFER, transfer_of
from corebank_agent.errors import CorebankError
from corebank_agent.service.limits import visible
from corebank_agent.service.models import Principal
from corebank_agent.service.store import Store
from corebank_agent.service.tables import runs, tokens
from corebank_agent.service.tokens import Tokens
from corebank_agent.settings import load_settings
from corebank_agent.workflow.catalog import Workflows
from tests.security.conftest import BOTH_PLACES, ask_for_approval, logged
from tests.service.steps import refusal, transfer

MEMBER = {"member_number": "12345"}


@pytest.fixture
def holder(service, visitor):
    def holder(role, **more):
        name = f"{role}-{len(service.tokens.all())}"
        made = service.admin.post("/tokens", json={"name": name, "role": role, **more}).raise_for_status()
        client = visitor()
        client.name, client.token = name, made.json()["token"]
        client.headers["Authorization"] = f"Bearer {client.token}"
        return client

    return holder


def call(client, name, deployment=None):
    body = {"inputs": MEMBER if name == BALANCE else {}, "deployment": deployment}
    return client.post(client.base_url.join(f"/v1/capabilities/{name}/invoke"), json=body)


def over_mcp(client, method, **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    said = client.post("/mcp", json=body, headers={"Accept": "application/json, text/event-stream"}).text
    return json.loads(said[said.index("{") :])["result"]


def test_a_released_store_opens_with_its_tokens(tmp_path):
    settings = load_settings(home=tmp_path)
    with closing(sqlite3.connect(settings.state_dir / "corebank.db")) as database:
        database.executescript((Path(__file__).parents[1] / "fixtures/service-1-tokens.sql").read_text())
    known = Tokens(Store(settings))
    assert known.identify("cbk_sample-of-maria") == Principal("maria", "operator")
    assert known.identify("cbk_sample-of-teller-bot") == Principal("teller-bot", "agent", ("memberdesk.*",))
    with pytest.raises(CorebankError, match="revoked"):
        known.identify("cbk_sample-of-gone")
    assert known.first() is None
    assert known.identify(known.create("gone", "viewer", deployments=["north"])).deployments == ("north",)


def test_an_expired_token_is_refused_with_its_sessions_and_its_name_is_free(service, holder, visitor):
    client = holder("operator", expires_at=(datetime.now(UTC) + timedelta(days=1)).isoformat())
    session, released = visitor(), visitor()
    session.post("/signin", json={"token": client.token}).raise_for_status()
    assert client.token not in session.cookies["corebank_token"]
    released.cookies["corebank_token"] = client.token
    assert [each.get("/v1/runs").status_code for each in (client, session, released)] == [200] * 3

    service.store.change(tokens.update().where(tokens.c.name == client.name).values(expires_at=time.time()))
    assert [each.get("/v1/runs").status_code for each in (client, session, released)] == [401] * 3
    assert "expired on" in client.post("/mcp").json()["error"]["message"]
    assert session.get("/signin/lapsed").json()["why"] == "token_expired"
    assert logged(service, actor=client.name)[0]["detail"] == {"why": "expired token"}
    service.tokens.create(client.name, "admin")
    assert session.get("/v1/runs").status_code == 401


@pytest.mark.parametrize(
    "body",
    [
        {"role": "admin", "deployments": ["north"]},
        {"role": "agent", "expires_at": "2001-01-01T00:00:00"},
        {"role": "agent", "expires_at": "9999-12-31T23:59:59-23:00"},
        {"role": "agent", "deployments": ["no*"]},
    ],
)
def test_a_token_that_would_mislead_is_not_made(service, body):
    assert refusal(service.admin.post("/tokens", json={"name": "odd", **body})) == (422, "token_invalid")


def test_calls_stay_in_a_tokens_deployments_over_http_and_mcp(holder):
    south, north = holder("agent", deployments=["south"]), holder("agent", deployments=["north"])
    assert call(south, BALANCE, "south").status_code == call(south, "both_places", "south").status_code == 202
    for name in (BALANCE, "both_places"):
        for deployment in (None, "north", "nowhere"):
            assert refusal(call(south, name, deployment)) == (403, "forbidden")
    assert call(north, BALANCE).status_code == 202
    assert refusal(call(north, "both_places")) == (404, "capability_not_found")
    assert north.get("/v1/capabilities").json()["deployments"] == ["north"]

    tools = {tool["name"]: tool for tool in over_mcp(north, "tools/list")["tools"]}
    assert "both_places" not in tools
    assert tools["memberdesk_savings_balance"]["inputSchema"]["properties"]["deployment"]["enum"] == ["north"]
    arguments = MEMBER | {"deployment": "south"}
    answer = over_mcp(north, "tools/call", name="memberdesk_savings_balance", arguments=arguments)
    assert answer["structuredContent"]["error"]["code"] == "forbidden"


def test_a_limited_operator_finds_nothing_outside_the_limits_on_any_route(service, holder):
    operator = holder("operator", capabilities=["*.transfer", "both_*"], deployments=["north"])
    inside = transfer(service.admin, "1.01").json()["run_id"]
    outside = [
        transfer(service.admin, "1.02", deployment="south").json()["run_id"],
        call(service.admin, BALANCE).json()["run_id"],
        call(service.admin, "both_places").json()["run_id"],
    ]
    cards = {run_id: ask_for_approval(service, run_id) for run_id in (inside, *outside)}
    for path in ("/v1/runs", "/v1/interventions", "/console/pulse", "/console/runs"):
        text = operator.get(path).raise_for_status().text
        assert [run_id for run_id in cards if run_id in text] == [inside], path
    for path in ("/console/catalog", "/console/setup", "/console/lists", "/v1/openapi.json"):
        text = operator.get(path).raise_for_status().text
        assert TRANSFER in text and BALANCE not in text and "south" not in text, path

    described = service.admin.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in described for method in described[path] if "_id}" in path]
    routes += [
        ("get", f"/console/runs/{{run_id}}{page}") for page in ("", "/report", "/outputs", "/progress")
    ]
    assert len(routes) > 20
    for run_id in outside:
        for method, path in routes:
            path = re.sub(r"\{name\}", "x", path).format(run_id=run_id, intervention_id=cards[run_id])
            assert refusal(operator.request(method, path))[1].endswith(
                ("run_not_found", "intervention_not_found")
            ), path
        assert (
            operator.get(f"/console/runs/{inside}/writes", params={"card": cards[run_id]}).status_code == 404
        )
        answer = over_mcp(operator, "tools/call", name="cancel_run", arguments={"run_id": run_id})
        assert answer["structuredContent"]["error"]["code"] == "run_not_found"
        service.admin.post(f"/interventions/{cards[run_id]}/decline").raise_for_status()
    for path in ("/v1/metrics", "/v1/audit-log", "/v1/audit-log/export"):
        assert refusal(operator.get(path)) == (403, "forbidden")
    assert operator.get(f"/console/catalog/{BALANCE}@1.0.0/reviews").status_code == 404

    def watch(run_id):
        address = f"{service.url.replace('http', 'ws')}/console/runs/{run_id}/live"
        with connect(
            address,
            additional_headers={"Authorization": f"Bearer {operator.token}"},
            proxy=None,
            open_timeout=120,
        ):
            pass

    watch(inside)
    with pytest.raises(InvalidStatus, match="404"):
        watch(outside[0])
    operator.post(f"/v1/interventions/{cards[inside]}/decline").raise_for_status()
    text = operator.get("/console/answered").text
    assert [run_id for run_id in cards if run_id in text] == [inside]


def test_a_workflows_calls_are_seen_with_it(service):
    parent, child = (call(service.admin, name).json()["run_id"] for name in ("both_places", BALANCE))
    service.store.change(runs.update().where(runs.c.run_id == child).values(parent=parent))

    def seen(capabilities=(), deployments=()):
        who = Principal("someone", "viewer", capabilities, deployments)
        return {run.run_id for run in service.store.runs(*visible(who), runs.c.run_id.in_([parent, child]))}

    assert seen(["both_places"]) == seen(["both_places"], ["north", "south"]) == {parent, child}
    assert seen([], ["north", "north", "South", *map(str, range(197))]) == {child}
    assert seen(["both_places"], ["north"]) == seen(["memberdesk_savings_balance"]) == set()


def test_lists_and_schedules_stay_within_the_limits(service, holder):
    operator = holder("operator", capabilities=[BALANCE, "at_home"], deployments=["north"])
    upload = {"content": base64.b64encode(b"member_number\n12345\n").decode(), "name": "a.csv", "key": "k"}
    timing = {"cron": "0 2 29 2 *", "time_zone": "UTC", "inputs": MEMBER}
    for asked, status in (
        ({"capability": BALANCE, "deployment": "south"}, 403),
        ({"capability": TRANSFER}, 404),
        ({"capability": BALANCE}, 200),
    ):
        assert operator.post("/console/lists", json=upload | asked).status_code == status
        saved = operator.post("/v1/schedules", json=timing | asked | {"name": "mine"})
        assert saved.status_code == (201 if status == 200 else status)

    theirs = timing | {"name": "theirs", "capability": TRANSFER, "inputs": transfer_of("1.00")}
    service.admin.post("/schedules", json=theirs).raise_for_status()
    assert [each["name"] for each in operator.get("/v1/schedules").json()["schedules"]] == ["mine"]
    for verb in ("pause", "resume", "run", "delete", "withdraw"):
        assert refusal(operator.post(f"/v1/schedules/theirs/{verb}")) == (404, "schedule_not_found")
    replacing = timing | {"name": "theirs", "capability": BALANCE, "replace": True}
    assert refusal(operator.post("/v1/schedules", json=replacing))[1] == "schedule_exists"

    def approve(text):
        (draft := service.home / "workflows/at_home.yaml").write_text(text.replace("both_places", "at_home"))
        workflows = Workflows(service.settings)
        workflows.approve(workflows.seal(str(draft))[0].ref, "reviewer")

    approve(BOTH_PLACES.replace("south", "north"))
    operator.post(
        "/v1/schedules", json=timing | {"name": "drifts", "capability": "at_home", "inputs": {}}
    ).raise_for_status()
    approve(BOTH_PLACES)
    assert "open to this caller" in service.admin.get("/schedules/drifts").json()["fault"]
