"""An auditor's token reads everything, and changes nothing by any route."""

import json
import re
from typing import get_args

import httpx2
import pytest
import sqlalchemy as sa
from fastapi.routing import iter_route_contexts
from playwright.sync_api import expect
from websockets.sync.client import connect

from corebank_agent.handoff.messages import Command
from corebank_agent.service import tables
from corebank_agent.service.app import create_app
from corebank_agent.service.node import Node
from tests.console.steps import inspect
from tests.service.steps import card_for, look_up, refusal, transfer
from tests.service.test_mcp import over_http, run

pytestmark = pytest.mark.campaign
CHANGE_NOTHING = {"/signin", "/console/signout"}


def everything_stored(service):
    heartbeats = {tables.workers.name, tables.disks.name}
    kept = [table for table in tables.metadata.tables.values() if table.name not in heartbeats]
    files = [path for path in service.home.rglob("*.*") if path.suffix in (".yaml", ".json", ".jsonl")]
    rows = {table.name: [*map(dict, service.store.rows(sa.select(table)))] for table in kept}
    return rows, {path: path.read_bytes() for path in files}


def test_a_viewer_sees_the_console_and_can_change_nothing(page, service, desk):
    viewer = service.client("vera", "viewer")
    card = card_for(viewer, transfer(service.agent, "9.01").json()["run_id"])
    desk.switch(notice={"path": "/member"})
    held = look_up(service.agent).json()["run_id"]

    page.goto("about:blank")
    page.goto(f"/signin#{viewer.headers['Authorization'].removeprefix('Bearer ')}/interventions")
    expect(page.get_by_role("article")).to_have_count(2)
    expect(page.get_by_role("article").get_by_role("button")).to_have_count(0)
    page.goto(f"/#/runs/{held}")
    expect(page.locator(".screen > img")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Take over|Resume|Stop run|background"))).to_have_count(
        0
    )
    inspect(page, "viewer")

    before = everything_stored(service)
    names = {"run_id": held, "intervention_id": card["id"], "name": card["capability"]}
    routes = [*iter_route_contexts(create_app(Node(service.settings, works=False)).routes)]
    walked = {"refused": 0, "read": 0, "sockets": 0}
    with httpx2.Client(base_url=service.url, headers=viewer.headers, trust_env=False, timeout=60) as client:
        for route in routes:
            declared = route.path or route.starlette_route.path
            path = re.sub(r"\{(\w+)[^}]*\}", lambda part: names.get(part[1], "x"), declared)
            if path == "/mcp":
                run(use_every_tool(service, viewer, held))
            elif not route.methods:
                send_every_command(f"ws{service.url[4:]}{path}", viewer)
                walked["sockets"] += 1
            for method in route.methods or ():
                if method == "GET":
                    with client.stream(method, path) as answer:
                        assert answer.status_code < 500, path
                    walked["read"] += answer.status_code == 200
                elif path not in CHANGE_NOTHING:
                    assert refusal(client.request(method, path, json={})) == (403, "forbidden"), path
                    walked["refused"] += 1
    assert (walked["refused"] > 12, walked["read"] > 12, walked["sockets"] > 1) == (True,) * 3, walked
    assert everything_stored(service) == before
    assert viewer.get("/tokens").status_code == 403


def send_every_command(address, viewer):
    commands = set(get_args(Command.model_fields["type"].annotation)) - {"seen"}
    headers = {"Authorization": viewer.headers["Authorization"]}
    with connect(address, additional_headers=headers, proxy=None, max_size=None) as socket:
        for message in [*({"type": each} for each in commands), {"type": "click", "at": [9, 9]}]:
            socket.send(json.dumps(message))
            while (heard := json.loads(socket.recv(60)))["type"] != "notice":
                pass
            assert "cannot change anything" in heard["text"]


async def use_every_tool(service, viewer, run_id):
    async with over_http(service, service.operator) as client:
        every = {tool.name for tool in (await client.list_tools()).tools} | {"discovery_start"}
    async with over_http(service, viewer) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["get_run"]
        for name in every:
            content = (await client.call_tool(name, {"run_id": run_id})).structured_content
            wanted = "operator_required" if name == "get_run" else "capability_not_found"
            assert content["error"]["code"] == wanted, name
