"""Calls over HTTP, and what a caller can learn about its runs."""

import hmac
import json
import os
import subprocess
import sys

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.cluster import BALANCE, ROOT, TRANSFER, transfer_of, until
from tests.service.steps import WEBHOOK_SECRET, decide, look_up, posted, refusal, result_of, transfer


@pytest.mark.campaign
def test_curl_gets_a_success_an_outcome_a_refusal_and_an_approved_write(service, desk, agent, operator):
    def curl(client, path, body=None, *more):
        sent = [] if body is None else ["-H", "Content-Type: application/json", "-d", json.dumps(body)]
        token = ["-H", f"Authorization: {client.headers['Authorization']}"]
        command = ["curl", "-s", "--noproxy", "*", "-w", "\n%{http_code}", *token, *sent, *more]
        text, _, status = subprocess.check_output(
            [*command, f"{service.url}/v1{path}"], text=True
        ).rpartition("\n")
        return int(status), json.loads(text)

    invoke = f"/capabilities/{BALANCE}/invoke"
    status, found = curl(agent, invoke, {"inputs": {"member_number": "12345"}})
    assert (status, found["status"], found["outputs"]["savings_balance"]) == (200, "success", "4210.55")
    status, absent = curl(agent, invoke, {"inputs": {"member_number": "99999"}})
    assert (status, absent["status"], absent["outcome"]["code"]) == (
        200,
        "business_outcome",
        "member_not_found",
    )
    status, bad = curl(agent, invoke, {"inputs": {"member_number": "12a"}})
    assert (status, bad["error"]["code"]) == (422, "input_validation_failed")
    assert "member_number" in bad["error"]["message"]

    write = (
        f"/capabilities/{TRANSFER}/invoke",
        {"inputs": transfer_of("1.01")},
        "-H",
        "Idempotency-Key: curl-1",
    )
    status, waiting = curl(agent, *write)
    assert (status, waiting["state"], waiting["waiting_for"], posted(desk, "1.01")) == (
        202,
        "waiting",
        "approval",
        0,
    )
    (card,) = curl(operator, f"/interventions?run_id={waiting['run_id']}")[1]["interventions"]
    assert curl(operator, f"/interventions/{card['id']}/approve", {})[0] == 200
    status, done = curl(agent, *write)
    assert (status, done["run_id"], done["effect"]) == (200, waiting["run_id"], "verified")
    assert posted(desk, "1.01") == 1


def test_each_capability_has_a_typed_operation_that_its_answers_fit(agent):
    paths = agent.get("/openapi.json").json()["paths"]
    read, write = (paths[f"/v1/capabilities/{name}/invoke"]["post"] for name in (BALANCE, TRANSFER))
    assert read["operationId"] == "memberdesk_savings_balance"
    assert read["requestBody"]["content"]["application/json"]["schema"]["properties"]["inputs"][
        "required"
    ] == ["member_number"]
    assert [p["name"] for p in write["parameters"] if p["required"]] == ["Idempotency-Key"]
    jsonschema.validate(
        look_up(agent).json(), read["responses"]["200"]["content"]["application/json"]["schema"]
    )


def test_a_run_outlives_its_call_and_its_events_can_be_resumed(agent):
    started = look_up(agent, wait=0)
    run_id = started.json()["run_id"]
    assert (started.status_code, started.json()["status"], started.json()["effect"]) == (202, "running", None)
    assert started.headers["Location"] == f"/v1/runs/{run_id}"

    def events(**headers):
        blocks = agent.get(f"/runs/{run_id}/events", headers=headers).text.strip().split("\n\n")
        return [dict(line.split(": ", 1) for line in block.splitlines()) for block in blocks]

    *stream, last = events()
    assert [int(event["id"]) for event in stream] == list(range(1, len(stream) + 1))
    states = [json.loads(event["data"])["data"]["state"] for event in stream if event["event"] == "state"]
    assert states == ["queued", "running", "done"]
    assert "ledger" in {event["event"] for event in stream}
    assert (last["event"], json.loads(last["data"])["outputs"]["savings_balance"]) == ("done", "4210.55")
    assert events(**{"Last-Event-ID": "3"}) == [*stream[3:], last]


def test_runs_are_paged_filtered_and_private_to_an_agent(service, agent, operator):
    own = service.client("pager")
    ids = [look_up(own, member).json()["run_id"] for member in ("12345", "99999", "67890")]

    def listed(client, **params):
        page = client.get("/runs", params=params).json()
        return [run["run_id"] for run in page["runs"]], page["next"]

    assert listed(own, limit=2) == ([ids[2], ids[1]], ids[1])
    assert listed(own, limit=2, before=ids[1]) == ([ids[0]], None)
    assert listed(own, status="business_outcome", capability=BALANCE) == ([ids[1]], None)
    assert listed(operator, caller="pager") == (ids[::-1], None)
    assert listed(agent, caller="pager") == ([], None)
    for tail in ("", "/events", "/evidence", "/evidence/trace.jsonl", "/outputs/statement"):
        assert refusal(agent.get(f"/runs/{ids[0]}{tail}")) == (404, "run_not_found")
    assert refusal(agent.post(f"/runs/{ids[0]}/cancel")) == (404, "run_not_found")

    evidence = own.get(f"/runs/{ids[0]}/evidence").json()
    assert (evidence["intact"], evidence["trusted"]) == (True, True)
    assert "trace.jsonl" in evidence["files"]
    assert json.loads(own.get(f"/runs/{ids[0]}/evidence/trace.jsonl").text.splitlines()[0])["seq"] == 1
    assert refusal(own.get(f"/runs/{ids[0]}/evidence/..%2F..%2F..%2Fpolicy.yaml")) == (404, "file_not_found")


def test_a_caller_names_a_deployment_and_never_an_address(service, desk, agent):
    def invoke(**body):
        return agent.post(
            f"/capabilities/{BALANCE}/invoke", json={"inputs": {"member_number": "12345"}, **body}
        )

    assert refusal(invoke(base_url=desk.url)) == (422, "input_validation_failed")
    assert refusal(invoke(deployment="slow")) == (422, "deployment_not_found")
    (service.home / "deployments").mkdir(exist_ok=True)
    (service.home / "deployments" / "slow.yaml").write_text(f"base_url: {desk.url}\nrate_per_minute: 1\n")
    assert invoke(deployment="slow").json()["status"] == "success"

    body = {"inputs": {"member_number": "12345"}, "deployment": "slow"}
    held = agent.post(f"/capabilities/{BALANCE}/invoke", json=body, params={"wait": 0}).json()["run_id"]
    assert look_up(agent).json()["status"] == "success"
    assert agent.get(f"/runs/{held}").json()["state"] == "queued"
    assert agent.post(f"/runs/{held}/cancel").json()["result"]["error"]["code"] == "cancelled"


def test_a_running_run_can_be_cancelled(desk, agent):
    desk.switch(delay={"ms": 1500, "path": "/transfer/review", "times": 1})
    before = desk.records()["hits"].get("/transfer/review", 0)
    run_id = transfer(agent, "1.02", wait=0).json()["run_id"]
    until(lambda: desk.records()["hits"].get("/transfer/review", 0) > before)
    assert agent.post(f"/runs/{run_id}/cancel").json()["cancelled_by"] == "agent"
    result = result_of(agent, run_id)
    assert (result["status"], result["error"]["code"], result["effect"]) == ("failed", "cancelled", "none")


def test_the_webhook_is_signed_and_tells_of_waits_and_ends(listener, agent, operator):
    run_id = transfer(agent, "1.03").json()["run_id"]

    def told(kind):
        return [p for p in listener.posts if run_id.encode() in p[2] and json.loads(p[2]).get("type") == kind]

    until(lambda: told("run.waiting"))
    decide(operator, run_id, "decline")
    ((_, headers, body),) = until(lambda: told("run.done"))
    signed = dict(part.split("=") for part in headers["Corebank-Signature"].split(","))
    assert (
        signed["v1"]
        == hmac.new(WEBHOOK_SECRET.encode(), f"{signed['t']}.".encode() + body, "sha256").hexdigest()
    )
    assert json.loads(body)["result"] == result_of(agent, run_id)


def test_metrics_count_runs(agent, operator):
    def successes():
        samples = [
            s
            for family in text_string_to_metric_families(operator.get("/metrics").text)
            for s in family.samples
        ]
        assert [s.value for s in samples if s.name == "corebank_workers"] == [1]
        return sum(
            s.value for s in samples if s.name == "corebank_runs_total" and s.labels["status"] == "success"
        )

    before = successes()
    look_up(agent)
    assert successes() == before + 1


def test_the_openai_example_runs_against_a_scripted_model(service, listener):
    def model(path, body):
        if path == "/hook":
            return 200, {}
        last = body["messages"][-1]
        if last["role"] == "tool":
            message = {"content": json.loads(last["content"])["outputs"]["savings_balance"]}
        else:
            function = {
                "name": body["tools"][0]["function"]["name"],
                "arguments": '{"member_number": "12345"}',
            }
            message = {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
        return 200, {
            "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}]
        }

    listener.reply = model
    environment = os.environ | {
        "OPENAI_API_KEY": "none",
        "OPENAI_BASE_URL": listener.url,
        "COREBANK_URL": service.url,
        "COREBANK_TOKEN": service.tokens.create("assistant", "agent", [BALANCE]),
    }
    command = [sys.executable, ROOT / "examples" / "openai_loop.py", "What is the balance of 12345?"]
    assert subprocess.check_output(command, env=environment, text=True) == "4210.55\n"


def test_a_slip_in_a_request_is_named_and_starts_no_run(agent):
    invoke, inputs = f"/capabilities/{BALANCE}/invoke", {"member_number": "12345"}
    latest = agent.get("/runs", params={"since": "2020-01-01", "limit": 1}).json()["runs"]
    for response, said in (
        (agent.get("/runs", params={"staus": "failed"}), "Did you mean 'status'?"),
        (look_up(agent, dry_run="true"), "'dry_run' is not a query parameter"),
        (agent.post(invoke, json=inputs), "go under `inputs`"),
        (agent.post(invoke, json={"inputs": inputs, "idempotency_key": "k"}), "header Idempotency-Key"),
        (agent.post(invoke, content="{", headers={"Content-Type": "application/json"}), "not valid JSON"),
        (agent.get(invoke), "takes POST, not GET"),
    ):
        assert said in response.json()["error"]["message"]
    assert [run["run_id"] for run in agent.get("/runs", params={"limit": 1}).json()["runs"]] == [
        run["run_id"] for run in latest
    ]


def test_a_tool_s_name_names_its_capability(agent):
    assert agent.get(f"/capabilities/{BALANCE.replace('.', '_')}").json()["id"] == BALANCE
