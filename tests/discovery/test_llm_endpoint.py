"""One call to an endpoint: what is sent, what is recorded, and every way in which it fails."""

import socket
import threading

import pytest

from corebank_agent.discovery.planners.llm.endpoint import Endpoint, Question, strict_object
from corebank_agent.discovery.planners.llm.prompt import Choice
from corebank_agent.discovery.planners.llm.propose import propose
from corebank_agent.discovery.task import Task, load_task
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger, new_run_id
from corebank_agent.evidence.reader import Run
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.settings import load_settings
from tests.discovery.fake_model import fake_model, run, script, serving, user

QUESTION = Question("Reply in JSON.", "Pick.", strict_object(choice={"type": "integer"}), Choice)


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger(load_settings(home=tmp_path), new_run_id("dis"), Redactor())
    yield ledger
    ledger.close({})


def ask(ledger, times=1, **settings):
    endpoint = Endpoint(load_settings(home=ledger.folder, **settings))
    return [run(endpoint.ask(QUESTION, ledger, str))[0].choice for _ in range(times)]


def failure(ledger, **settings):
    with pytest.raises(CorebankError) as raised:
        ask(ledger, **settings)
    return raised.value


def test_a_call_is_strict_and_recorded_with_its_prompt(ledger, monkeypatch):
    with fake_model(monkeypatch, script({"choice": 2})) as model:
        assert ask(ledger, llm_model="some-model") == [2]
    assert model.calls[0]["model"] == "some-model"
    assert model.calls[0]["response_format"]["json_schema"]["strict"] is True
    (row,) = Run(ledger.folder).rows_of("model_call")
    assert (row["model"], row["request_id"], row["prompt_tokens"]) == ("fake-model", "chatcmpl-1", 100)
    assert (ledger.folder / row["prompt"]).read_text() == "[system]\nReply in JSON.\n\n[user]\nPick.\n"


@pytest.mark.parametrize(
    ("reply", "code", "advice"),
    [
        ((401, "Incorrect API key provided: sk-mark***6789"), "llm_key_refused", "OPENAI_API_KEY"),
        ((429, "You exceeded your quota"), "llm_rate_limited", "exceeded your quota"),
        ((404, "The model `gpt-4.1` does not exist"), "llm_model_unknown", "COREBANK_LLM_MODEL"),
        ((404, "The model has been deprecated"), "llm_model_unknown", "has been deprecated"),
        ((403, "Region not supported for sk-marker-key-0123456789"), "llm_key_refused", "Region not"),
        ((400, "Unsupported value: reasoning_effort"), "llm_failed", "Unsupported value"),
        ({"message": {"refusal": "I cannot help."}}, "llm_refused", "I cannot help."),
        ({"message": {}, "finish_reason": "content_filter"}, "llm_refused", "content filter"),
        ({"message": {}, "finish_reason": "length"}, "llm_reply_cut_off", "COREBANK_LLM_REPLY_TOKENS"),
        ({"message": {"content": '{"cho'}, "finish_reason": "length"}, "llm_malformed_reply", "cut off"),
        ((404, "File Not Found"), "llm_unreachable", "ends in /v1"),
        ((400, "The context is too long"), "llm_failed", "HTTP 400: The context is too long"),
        ((500, "Out of memory"), "llm_failed", "HTTP 500: Out of memory"),
        ("I would click Search.", "llm_malformed_reply", "Invalid JSON"),
        ({"choice": "the first"}, "llm_malformed_reply", "choice: Input should be a valid integer"),
    ],
)
def test_a_failure_names_its_cause_after_few_tries(ledger, monkeypatch, reply, code, advice):
    with fake_model(monkeypatch, lambda _: reply) as model:
        error = failure(ledger)
    assert (error.code, advice in error.message, "sk-" in error.message) == (code, True, False)
    assert len(model.calls) <= 3


def test_what_is_no_endpoint_is_said_to_be_none(ledger, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert failure(ledger).code == "llm_not_configured"
    monkeypatch.setenv("OPENAI_BASE_URL", "127.0.0.1/v1")
    assert failure(ledger).code == "llm_not_configured"
    with serving(lambda *_: (200, "<p>Welcome</p>")) as site:
        monkeypatch.setenv("OPENAI_BASE_URL", site.url)
        assert "does not answer as a chat completions endpoint" in failure(ledger).message
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        assert "cannot be reached" in failure(ledger).message


def test_time_and_tokens_are_bounded(ledger, monkeypatch):
    released = threading.Event()
    with fake_model(monkeypatch, lambda _: released.wait() and {"choice": 1}) as model:
        assert failure(ledger, llm_timeout=0.2).code == "llm_timeout"
        released.set()
    with fake_model(monkeypatch, lambda _: {"choice": 1}) as model:
        assert failure(ledger, times=9, discovery_max_tokens=200).code == "llm_budget_spent"
    assert len(model.calls) == 2
    assert model.calls[1]["max_completion_tokens"] <= 90


def test_what_an_endpoint_lacks_is_given_up_once(ledger, monkeypatch):
    def think(request):
        lacking = [
            key for key in ("response_format", "temperature", "max_completion_tokens") if key in request
        ]
        wrapped = '<think>Is it {1}?</think>Sure:\n```json\n{"choice": 3}\n```'
        return (400, f"Unsupported parameter: {lacking[0]}") if lacking else wrapped

    with fake_model(monkeypatch, think) as model:
        assert ask(ledger, times=2, llm_model="other") == [3, 3]
    formats = [call.get("response_format", {}).get("type") for call in model.calls]
    assert formats == ["json_schema", "json_object", None, None, None, None]
    assert "max_tokens" in model.calls[-1]


def test_a_reasoning_model_gets_its_effort_and_no_temperature(ledger, monkeypatch):
    with fake_model(monkeypatch, lambda _: {"choice": 1}) as model:
        ask(ledger)
        ask(ledger, llm_model="other", llm_reasoning_effort="low", llm_reply_tokens=900)
        ask(ledger, llm_model="other", llm_context_tokens=2048)
    default, reasoning, small = model.calls
    assert default.keys() == {"model", "messages", "max_completion_tokens", "response_format"}
    assert (reasoning["reasoning_effort"], reasoning["max_completion_tokens"]) == ("low", 900)
    assert "temperature" not in reasoning and small["temperature"] == 0
    assert 2000 < small["max_completion_tokens"] < 2048


def test_the_reply_cap_shrinks_to_fit_a_small_context(ledger, monkeypatch):
    def think(request):
        fits = request["max_completion_tokens"] < 4096
        return {"choice": 1} if fits else (400, "This model's maximum context length is 4096 tokens.")

    with fake_model(monkeypatch, think) as model:
        assert ask(ledger, times=2) == [1, 1]
    assert [call["max_completion_tokens"] for call in model.calls] == [16384, 4096, 1024, 1024]


def proposal(*examples, name="account"):
    return {
        "inputs": [{"name": name, "type": "string", "examples": list(examples)}],
        "outputs": [{"name": "balance", "type": "money"}],
    }


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (proposal("99999"), "must be words of the goal"),
        (proposal("071"), "must be words of the goal"),
        (proposal(""), "must be words of the goal"),
        (proposal("00712", name="Account No"), "should match pattern"),
        (proposal("00712") | {"outputs": []}, "needs an output"),
    ],
)
def test_a_proposal_takes_its_examples_from_the_goal(ledger, monkeypatch, first, told):
    bare = Task(id="a.b", goal="Read the balance of account 00712, or else 00845.", secrets=["password"])
    with fake_model(monkeypatch, script(first, proposal("00712", "00845"))) as model:
        task = run(propose(bare, Endpoint(load_settings(home=ledger.folder)), ledger, str))
    assert told in user(model.calls[1])
    assert (task.examples(), task.check_with) == ({"account": "00712"}, [{"account": "00845"}])
    assert (task.outputs["balance"].type, task.secrets, task.writes) == ("money", ["password"], False)
    assert load_task(ledger.folder / "task.yaml") == task
