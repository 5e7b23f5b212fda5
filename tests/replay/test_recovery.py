"""Outcomes, recovery, warm sessions and deployments."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from corebank_agent.capability.deployment import Deployment, approve_deployment
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.replay.request import Request
from corebank_agent.surface.protocol import MOST_RUNS
from tests.replay.bench import ending
from tests.replay.ledgers import ANSWER, LOOK_UP, LOOK_UP_MOVES, PAGES, PAY, PAYMENT, RECEIPT, SIGN_ON
from tests.replay.site import Reply, edited, in_turn, page, scripted, serve


def notice(asked):
    return page("Notice", "<p>Nightly notice</p><button onclick=\"location = '/find'\">Noted</button>")


@pytest.mark.parametrize(("number", "code"), [("7777", "not_found"), ("4030", "forbidden")])
def test_an_outcome_may_be_a_header_row_or_a_status(look_up, number, code):
    result, _ = look_up({"/banner": Reply("", 502)}, number)
    assert (result.status, ending(result)) == ("business_outcome", code)


@pytest.mark.browser
def test_an_empty_list_whose_rows_failed_to_come_is_no_outcome(look_up):
    result, _ = look_up({"/hits": scripted(PAGES["/hits"], "fetch('/rows')")}, "7777")
    assert ending(result) == "request_failed"


RECOVERED = {
    "transient_load": {"/account": in_turn(Reply("", 503), Reply("", 504), PAGES["/account"])},
    "session_expired": {"/account": in_turn(SIGN_ON, PAGES["/account"])},
    "nightly_notice": {"/find": in_turn(notice, PAGES["/find"])},
}


@pytest.mark.parametrize(("rule", "changes"), RECOVERED.items(), ids=RECOVERED)
@pytest.mark.browser("nightly_notice")
def test_a_declared_trouble_is_recovered(bench, look_up, rule, changes):
    result, _ = look_up(changes)
    assert ending(result) == ANSWER
    assert {row["rule"] for row in bench.rows(result, "recovery")} == {rule}


@pytest.mark.parametrize(
    ("rule", "find", "attempts"),
    [("transient_load", Reply("", 502), 3), ("session_expired", SIGN_ON, 2), ("nightly_notice", notice, 3)],
)
@pytest.mark.browser("nightly_notice-notice-3")
def test_a_spent_budget_names_its_rule_and_count(look_up, rule, find, attempts):
    result, site = look_up({"/find": find})
    assert (result.status, ending(result), len(site.hits("/find"))) == (
        "needs_human",
        "recovery_exhausted",
        attempts + 1,
    )
    assert rule in result.error.message
    assert f"{attempts} of {attempts}" in result.error.message


BY_SCRIPT = "document.forms[0].onsubmit = () => { fetch('/signon', {method: 'POST'}); return false }"
REFUSALS = {
    "form_again": {"/signon": SIGN_ON},
    "message": {"/signon": page("Sorry", "<p>Invalid password.</p>")},
    "alert": {"/signon": scripted(SIGN_ON, "alert('Wrong password')")},
    "status_of_a_script": {"/home": scripted(SIGN_ON, BY_SCRIPT), "/signon": Reply("", 401)},
}


@pytest.mark.parametrize("changes", REFUSALS.values(), ids=REFUSALS)
@pytest.mark.browser("alert", "status_of_a_script")
def test_a_refused_password_is_tried_once_by_all_sessions_and_later_runs(bench, look_up, changes):
    async def two_at_once(url):
        async with bench.engine(sessions=2) as engine:
            request = Request(LOOK_UP["id"], {"number": "1003"}, url)
            return await asyncio.gather(engine.run(request), engine.run(request))

    with serve(PAGES | changes) as site:
        results = [
            *bench.wait(two_at_once(site.url)),
            bench.replay(LOOK_UP["id"], site.url, {"number": "1003"}),
        ]
    for marker in (bench.settings.state_dir / "refused").glob("*"):
        marker.unlink()  # another case may be given the same port
    assert [ending(each) for each in results] == ["sign_on_refused"] * 3
    assert len(site.hits("/signon")) == 1


def test_a_warm_session_signs_on_once_and_never_shows_the_last_record(bench, look_up):
    async def runs(site):
        async with bench.engine() as engine:
            first = await engine.run(Request(LOOK_UP["id"], {"number": "1002"}, site.url))
            second = await engine.run(Request(LOOK_UP["id"], {"number": "1001"}, site.url))
            site.pages["/find"] = Reply("", 204)  # the menu's link now leaves the frame as it is
            return first, second, await engine.run(Request(LOOK_UP["id"], {"number": "1003"}, site.url))

    with serve(PAGES) as site:
        first, second, third = bench.wait(runs(site))
    assert (first.outputs["balance"], second.outputs["balance"], third.status) == (
        "2200.00",
        "10.50",
        "needs_human",
    )
    assert len(site.hits("/signon")) == 1
    assert "2,200.00" in bench.evidence(first)
    assert "2,200.00" not in bench.evidence(second)
    assert "10.50" not in bench.evidence(third) + third.error.message


@pytest.mark.browser
def test_a_crashed_browser_is_replaced(bench, look_up):
    async def runs(site):
        class Closing(Supervisor):
            async def started(self, guarded):
                await guarded.session.browser.close()

        async with bench.engine() as engine:
            request = Request(LOOK_UP["id"], {"number": "1003"}, site.url)
            return [await engine.run(request, each) for each in (Closing(), None)]

    with serve(PAGES) as site:
        assert [ending(each) for each in bench.wait(runs(site))] == ["browser_crashed", ANSWER]


def test_a_browser_outlasts_its_session_but_not_its_cookies_and_is_replaced_when_worn(bench):
    async def sessions(url):
        first = await bench.chromium.open(Deployment(base_url=url))
        await first.context.add_cookies([{"name": "session", "value": "1", "url": url}])
        await bench.chromium.release(first, runs=0)
        second = await bench.chromium.open(Deployment(base_url=url))
        assert second.browser is first.browser
        assert await second.context.cookies() == []
        await bench.chromium.release(second, runs=MOST_RUNS)
        assert not first.browser.is_connected()

    with serve(PAGES) as site:
        bench.wait(sessions(site.url))


@pytest.mark.browser
@pytest.mark.campaign
def test_a_page_of_over_200000_nodes_is_refused(look_up):
    huge = "<table style='table-layout:fixed;width:9px'>" + ("<tr>" + "<td>" * 100) * 2001
    result, _ = look_up({"/hits": huge}, settings={"step_timeout": 200})
    assert ending(result) == "page_too_large"


def deploy(bench, name, **settings):
    (bench.home / "deployments").mkdir(exist_ok=True)
    (bench.home / "deployments" / f"{name}.yaml").write_text(
        "".join(f"{k}: {v}\n" for k, v in settings.items())
    )
    approve_deployment(bench.settings, name, "tester")


def test_a_deployment_binds_aliases_and_a_locale(bench, look_up):
    deploy(bench, "north", locale="de_DE", aliases="{Search: Suchen, Balance: Saldo, $: EUR}")
    changes = {
        "/find": edited(PAGES["/find"], "Search", "Suchen"),
        "/account": edited(edited(PAGES["/account"], "Balance", "Saldo"), "$33.30", "1.033,30 €"),
    }
    result, _ = look_up(changes, deployment="north")
    assert ending(result) == ANSWER | {"balance": "1033.30"}
    assert result.drift.strategies["alias"] == 2
    assert ending(look_up(changes)[0]) == "target_not_found"


@pytest.mark.browser
def test_a_proxy_carries_every_request_and_the_write(bench, pay):
    with serve({}) as behind, serve(PAGES) as proxy:
        deploy(bench, "proxied", base_url=behind.url, proxy=proxy.url)
        assert ending(bench.replay(PAY["id"], None, PAYMENT, deployment="proxied")) == RECEIPT
    assert not behind.asked
    assert [each.headers["Host"] for each in proxy.hits("/commit")] == [behind.url.removeprefix("http://")]


def certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Ledgers")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return path


@pytest.mark.browser
def test_a_private_authority_is_trusted_only_where_it_is_named(bench, pay, tmp_path):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate(tmp_path / "own.pem"))
    with serve(PAGES, tls) as site:
        deploy(bench, "other", base_url=site.url, ca_file=certificate(tmp_path / "other.pem"))
        for where in ({"url": site.url}, {"url": None, "deployment": "other"}):
            assert bench.replay(PAY["id"], inputs=PAYMENT, **where).status == "needs_human"
        assert not site.asked
        deploy(bench, "own", base_url=site.url, ca_file=tmp_path / "own.pem")
        assert ending(bench.replay(PAY["id"], None, PAYMENT, deployment="own")) == RECEIPT


def test_a_list_that_gives_way_to_a_count_of_none_is_an_outcome(bench):
    def counted(asked):
        listed = edited(PAGES["/hits"], "</table>", "</table><p>10 accounts</p>")
        return page("Matches", "<p>0 accounts</p>") if asked["n"] in ("9999", "8888") else listed

    task = LOOK_UP | {"id": "ledgers.counted", "outcomes": {"not_found": {"number": "9999"}}}
    with serve(PAGES | {"/hits": counted}) as site:
        bench.discover(task, site.url, LOOK_UP_MOVES)
        endings = [ending(bench.replay(task["id"], site.url, {"number": each})) for each in ("8888", "1003")]
    assert endings == ["not_found", ANSWER]
