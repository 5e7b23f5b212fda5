"""A proxy that carries a read also carries a write, once."""

import threading

import pytest

from corebank_agent.capability.deployment import Deployment
from corebank_agent.surfaces.browser.route import Address, Route
from tests.replay.site import in_turn, serve
from tests.replay.transport.pages import CLOSING, DROP, PAGES, POST, WARM_UP, posts_once
from tests.replay.wires import proxy, tab

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("scheme", ["socks5", "http"])
def test_a_proxy_carries_the_write_and_a_drop_behind_it_is_not_repeated(visit, scheme):
    with proxy(scheme) as (url, asked), visit({"/commit": in_turn("Posted", DROP)}, proxy=url) as (site, at):
        assert at.run(POST) == "Posted"
        at.traffic.forget_writes()
        at.run(WARM_UP)
        assert (at.run(POST), len(site.hits("/commit"))) == ("failed", 2)
    is_forwarded = scheme == "http" and site.url.startswith("http:")
    assert asked
    assert (f"GET {site.url}/" in asked) == is_forwarded


def test_the_proxy_of_the_environment_is_used_but_not_for_loopback(bench, wire, monkeypatch):
    with proxy("http") as (url, asked), serve(PAGES, wire[0]) as site:
        monkeypatch.setenv("https_proxy" if wire[0] else "http_proxy", url)
        with tab(bench, site.url, **wire[1]) as at:
            assert (at.settle()[:3], asked) == ("Pay", [])
        with tab(bench, site.url.replace("127.0.0.1", "bank.test"), **wire[1]) as at:
            posts_once(site, at)
        assert "bank.test" in asked[0]


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        (".bank.test", "core.bank.test", True),
        ("other, *.bank.test", "core.bank.test", True),
        ("bank.test:443", "bank.test", True),
        ("bank.test", "notbank.test", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("", "::1", True),
        ("*", "bank.test", True),
    ],
)
def test_no_proxy_exempts_hosts(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("all_proxy", "socks5://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (Route(Deployment(base_url="https://bank.test")).proxy(Address(host, 443), True) is None) == direct


@pytest.mark.parametrize(("wire", "scheme"), [("plain", "socks5"), ("tls", "http")], indirect=["wire"])
def test_a_write_that_the_proxy_refuses_has_not_left(visit, scheme):
    refusing = threading.Event()
    with proxy(scheme, refusing.is_set) as (url, _), visit(CLOSING, proxy=url) as (site, at):
        refusing.set()
        at.submit()
        assert (at.held[-1].method, site.hits("/commit"), at.traffic.write_left) == ("POST", [], False)
