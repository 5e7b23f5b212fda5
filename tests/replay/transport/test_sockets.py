"""WebSocket messages pass the same guard as requests."""

import pytest

from tests.replay.transport.pages import plain
from tests.replay.wires import echo

pytestmark = pytest.mark.browser


def talk(url, *messages):
    sends = "".join(f"s.send({each});" for each in (*messages, "'end'"))
    return (
        f"new Promise(done => {{ const s = new WebSocket('{url}'); s.onopen = () => {{ {sends} }};"
        "s.onmessage = e => e.data === 'end' && done('answered'); s.onclose = () => done('closed') })"
    )


def test_socket_messages_pass_the_guard_in_order_and_a_write_goes_once(visit, wire):
    rulings = {"zahlé".encode(): "write", b"purge": "block"}
    with visit() as (_, at), echo(wire[0]) as (url, got):
        at.rule = lambda request: rulings.get(request.body, "pass")
        script = talk(url, "'zahlé'", "'purge'", "new Uint8Array([0, 255])", "'zahlé'")
        assert (at.run(script), got) == ("answered", ["opened", "zahlé", b"\x00\xff", "end"])
        assert {(each.method, each.kind) for each in at.held if each.url == url} == {("WS", "socket")}
        assert ([each.why for each in at.traffic.blocked], at.traffic.write_left) == (
            ["unexpected_request"],
            True,
        )


@plain
def test_a_socket_to_an_origin_that_is_not_listed_is_refused(visit):
    with echo() as (listed, _), echo() as (other, got):
        origin = listed.replace("ws", "http", 1).removesuffix("/live")
        with visit(origins=(origin,)) as (_, at):
            at.rule = lambda _: "pass"
            assert (at.run(talk(listed)), at.run(talk(other))) == ("answered", "closed")
            at.settle()
            assert (got, [each.why for each in at.traffic.blocked]) == ([], ["origin"])


@plain
def test_the_answer_to_a_socket_message_is_waited_for(visit):
    with visit() as (_, at), echo() as (url, _):
        at.run(f"new Promise(open => (window.s = new WebSocket('{url}')).onopen = () => open())")
        at.run("s.onmessage = e => document.body.innerText = e.data; s.send('slowly')")
        assert at.settle() == "slowly"
