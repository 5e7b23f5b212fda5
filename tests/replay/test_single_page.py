"""Discovery and replay on a client that never loads another page."""

from contextlib import contextmanager

import pytest

from corebank_agent.capability.catalog import Catalog
from corebank_agent.discovery.explore import background
from corebank_agent.replay.request import Request
from tests.replay.bench import ending
from tests.replay.client import SAVE, Client
from tests.replay.site import serve

pytestmark = pytest.mark.browser

FIND = [
    ("type", "Password", "{password}"),
    ("click", "Sign On"),
    ("type", "Number", "{number}"),
    ("click", "Search"),
]
READ = [*FIND, ("read", "Holder", "holder")]
WRITE = [*FIND, ("type", "Note", "{note}"), ("click", "Save")]
LOOK_UP = {
    "secrets": ["password"],
    "inputs": {"number": "1001"},
    "outputs": {"holder": "string"},
    "check_with": [{"number": "1002"}],
}
NOTE = {
    "secrets": ["password"],
    "writes": True,
    "inputs": {"number": "1001", "note": "Called back"},
    "check_with": [{"number": "1002", "note": "Sent a letter"}],
}
GIVEN = {"number": "1003", "note": "Moved house"}


@contextmanager
def served(**scripts):
    client = Client(**scripts)
    with serve(client.pages) as client.site:
        yield client


def sealed(bench, name):
    return Catalog(bench.settings).get(name)


@pytest.fixture(scope="module")
def noting(bench):
    with served(listen="post('/bus', {})") as client:
        bench.discover({"id": "spa.note"} | NOTE, client.site.url, WRITE)
        assert client.notes == [("1001", "Called back")]
        assert "layout.keep" not in client.calls
        yield client


def write(bench, client, save=SAVE):
    client.save, client.notes = save, []
    return bench.warm(Request("spa.note", GIVEN, client.site.url))


def test_a_write_is_sealed_by_its_call_and_a_harmless_failure_is_learnt(bench, noting):
    capability = sealed(bench, "spa.note")
    assert capability.steps[1].sends == ["POST /rpc calls account.read", "POST /rpc calls account.search"]
    assert "POST /rpc calls account.write" in capability.steps[-1].sends
    assert capability.may_fail == ["POST /bus"]
    assert not any("write" in each for each in capability.background)


def test_a_warm_session_leaves_its_screen_without_a_prompt_or_a_sign_on(bench, noting):
    write(bench, noting)
    noting.calls.clear()
    result = write(bench, noting)
    assert (result.status, result.effect) == ("success", "verified")
    assert noting.notes == [("1003", "Moved house")]
    assert not {"login", "layout.keep"} & set(noting.calls)


def test_a_session_that_has_expired_is_not_taken_from_storage_again(bench, noting):
    write(bench, noting)
    noting.expired = True
    assert write(bench, noting).effect == "verified"
    assert noting.notes == [("1003", "Moved house")]


@pytest.mark.parametrize(
    "save",
    [SAVE.replace("account.write", "account.close"), SAVE.replace("note.value", "'Something else'")],
    ids=["another_call", "another_value"],
)
def test_a_click_that_makes_another_write_is_stopped(bench, noting, save):
    assert ending(write(bench, noting, save)) == "wrong_request"
    assert noting.notes == []


def test_the_write_does_not_leave_with_a_safe_step_at_the_same_address(bench, noting, monkeypatch):
    monkeypatch.setattr(noting, "listen", "call('account.write', {key: '1001', note: 'Stray'})")
    assert ending(write(bench, noting)) == "unexpected_request"
    assert noting.notes == []


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("listen", "request_name"),
    [("post('/hang', {after: 0})", "POST /hang"), ("call('listen')", "POST /rpc calls listen")],
)
def test_a_long_poll_is_learnt_and_the_calls_beside_it_are_still_awaited(
    bench, monkeypatch, listen, request_name
):
    monkeypatch.setattr(background, "LONG_POLL_SECONDS", 4)
    name = f"spa.holder_{len(listen)}"
    with served(listen=listen) as client:
        bench.discover({"id": name} | LOOK_UP, client.site.url, READ)
        assert sealed(bench, name).unawaited == [request_name]
        assert ending(bench.replay(name, client.site.url, {"number": "1003"})) == {"holder": "Renée Roy"}


@pytest.mark.campaign
def test_a_write_with_the_name_of_a_background_request_is_still_held_as_the_write(bench):
    listen = "call('do')"
    with served(listen=listen, save=SAVE.replace("account.write", "do")) as client:
        result = bench.discover({"id": "spa.shared"} | NOTE, client.site.url, WRITE)
        assert client.notes == [("1001", "Called back")]
        assert result.effect == "verified"
        step = sealed(bench, "spa.shared").steps[-1]
        assert "POST /rpc calls do" in step.sends
        assert {each.input for each in step.carries} == {"number", "note"}


def test_a_click_may_not_send_other_words_under_a_background_name(bench):
    script = "call('do'); onclick = (event) => event.target.id == 'number' && call('do', {what: 'purge'})"
    with served(listen=script) as client:
        bench.refused({"id": "spa.purge"} | LOOK_UP, client.site.url, [*FIND[:2], ("click", "Number")])
        assert not any(b"purge" in each.body for each in client.site.asked)


def test_a_search_may_not_make_a_call_that_is_named_as_a_write(bench):
    with served(listen="search = () => call('account.delete', {text: number.value})") as client:
        told = bench.refused({"id": "spa.careless"} | LOOK_UP, client.site.url, FIND)
        assert "POST /rpc calls account.delete" in told
        assert "account.delete" not in client.calls
