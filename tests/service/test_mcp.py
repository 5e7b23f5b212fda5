"""The official MCP client, over both transports."""

import asyncio
import base64
import hashlib
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from benchmarks.cluster import BALANCE, COREBANK, transfer_of
from corebank_agent.capability.seal import load_capability
from tests.service.steps import decide, posted, refusal


def run(coroutine):
    """On a thread, since another test's Playwright may hold this one's event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def over_http(service, agent, **options):
    http = httpx2.AsyncClient(
        headers={"Authorization": agent.headers["Authorization"]}, timeout=90, trust_env=False
    )
    return Client(streamable_http_client(f"{service.url}/mcp", http_client=http), **options)


@pytest.mark.parametrize(("transport", "amount"), [("stdio", "4.01"), ("http", "4.02")])
def test_a_success_an_outcome_a_refusal_and_an_approved_write(
    service, desk, agent, operator, transport, amount
):
    stdio = StdioServerParameters(
        command=COREBANK, args=["mcp", "--base-url", desk.url], env=service.environment
    )

    async def converse():
        async with (
            Client(stdio, mode="legacy") if transport == "stdio" else over_http(service, agent) as client
        ):

            async def call(name, **arguments):
                answer = await client.call_tool(name, arguments)
                return answer.is_error, answer.structured_content

            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            read, write = tools["memberdesk_savings_balance"], tools["memberdesk_transfer"]
            assert (read.annotations.read_only_hint, write.annotations.destructive_hint) == (True, True)
            assert "member_not_found" in read.description
            assert "idempotency_key" in write.input_schema["required"]

            is_error, found = await call(read.name, member_number="12345")
            assert (is_error, found["outputs"]["savings_balance"]) == (False, "4210.55")
            is_error, absent = await call(read.name, member_number="99999")
            assert (is_error, absent["outcome"]["code"]) == (False, "member_not_found")
            is_error, bad = await call(read.name, member_number="12a")
            assert (is_error, bad["status"], bad["error"]["code"]) == (
                True,
                "failed",
                "input_validation_failed",
            )
            is_error, keyless = await call(write.name, **transfer_of(amount))
            assert (is_error, keyless["error"]["code"]) == (True, "idempotency_key_required")

            is_error, waiting = await call(write.name, **transfer_of(amount), idempotency_key=transport)
            assert (is_error, waiting["state"], posted(desk, amount)) == (False, "waiting", 0)
            decide(operator, waiting["run_id"]).raise_for_status()
            is_error, done = await call("get_run", run_id=waiting["run_id"], wait_seconds=60)
            assert (is_error, done["status"], done["effect"]) == (False, "success", "verified")
            assert await call(write.name, **transfer_of(amount), idempotency_key=transport) == (False, done)
            assert (await call("get_run"))[1]["error"]["code"] == "input_validation_failed"

    run(converse())
    assert posted(desk, amount) == 1


def test_the_tools_follow_the_catalog_without_a_restart(service, agent):
    original = load_capability(service.settings.capabilities_dir / f"{BALANCE}@1.0.0.yaml")

    async def converse():
        async with over_http(service, agent) as client:

            async def offered():
                names = [tool.name for tool in (await client.list_tools()).tools]
                refused = (await client.call_tool("memberdesk_copy", {})).structured_content["error"]["code"]
                assert (refused != "capability_not_found") == ("memberdesk_copy" in names)
                return "memberdesk_copy" in names

            path = service.catalog.save(original.model_copy(update={"id": "memberdesk.copy"}))
            assert not await offered()
            async with client.listen(tools_list_changed=True) as changes:
                service.catalog.approve("memberdesk.copy", "reviewer")
                await asyncio.wait_for(anext(aiter(changes)), 30)
            assert await offered()
            path.write_text(path.read_text().replace("Member Number", "Account Number"))
            assert not await offered()
            path.unlink()

    run(converse())


def test_a_downloaded_file_is_fetched_by_its_caller(service, agent):
    service.offer("memberdesk.statement")
    result = agent.post(
        "/capabilities/memberdesk.statement/invoke", json={"inputs": {"member_number": "12345"}}
    ).json()
    fetched = agent.get(f"/runs/{result['run_id']}/outputs/statement").content
    assert hashlib.sha256(fetched).hexdigest() == result["outputs"]["statement"]["sha256"]
    assert refusal(agent.get(f"/runs/{result['run_id']}/outputs/other")) == (404, "file_not_found")

    async def over_mcp():
        async with over_http(service, agent) as client:
            return await client.call_tool("get_run_file", {"run_id": result["run_id"], "output": "statement"})

    assert base64.b64decode(run(over_mcp()).content[0].resource.blob) == fetched
