"""Whatever carries a read carries a write, once. The site is the judge."""

import asyncio
import hashlib
import os
import ssl
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from urllib.request import parse_http_list, parse_keqv_list

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from corebank_agent.capability.deployment import Deployment, load_deployment
from corebank_agent.errors import CorebankError
from corebank_agent.surfaces.browser import chromium
from corebank_agent.surfaces.browser.route import Address, Route
from tests.replay.site import PASSWORD, USERNAME, Reply, form, in_turn, page, serve, slow
from tests.replay.wires import echo, proxy, tab

pytestmark = pytest.mark.browser

AUTHORITY = trustme.CA()
CERTIFICATE = AUTHORITY.issue_cert("127.0.0.1", "bank.test", key_type=trustme.KeyType.RSA)
# The browser trusts this one by itself, as it would a public authority's.
PUBLIC = trustme.CA().issue_cert("127.0.0.1", "bank.test", key_type=trustme.KeyType.RSA)
PAGES = {
    "/": page("Pay", form("/commit", "<input name=a value=5>", "Send")),
    "/commit": page("Posted"),
    "/tick": slow("1", 0.05),
}
DROP = Reply(hang_up=True)
CLOSE = {"Connection": "close"}
WARM_UP = "Promise.all([1, 2, 3, 4].map(n => fetch('/tick?' + n).then(r => r.text())))"
POST = "fetch('/commit', {method: 'POST', body: 'a=5'}).then(r => r.text(), () => 'failed')"


@pytest.fixture(scope="module", autouse=True)
def public_authority():
    key = x509.load_pem_x509_certificate(PUBLIC.cert_chain_pems[0].bytes()).public_key()
    pin = b64encode(
        hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    )
    with pytest.MonkeyPatch.context() as patch:
        flag = f"--ignore-certificate-errors-spki-list={pin.decode()}"
        patch.setattr(chromium, "ARGUMENTS", [*chromium.ARGUMENTS, flag])
        for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="module")
def ca_file():
    with AUTHORITY.cert_pem.tempfile() as path:
        yield path


def served(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


@pytest.fixture(params=["plain", "tls", "ca_file"])
def wire(request, ca_file):
    """The site's TLS, and what the deployment says about it."""
    return {
        "plain": (None, {}),
        "tls": (served(PUBLIC), {}),
        "ca_file": (served(CERTIFICATE), {"ca_file": ca_file}),
    }[request.param]


@pytest.fixture
def visit(bench, wire):
    @contextmanager
    def opened(changes=None, **deployment):
        with (
            serve(PAGES | (changes or {}), wire[0]) as site,
            tab(bench, site.url, **wire[1], **deployment) as at,
        ):
            yield site, at

    return opened


plain = pytest.mark.parametrize("wire", ["plain"], indirect=True)
secure = pytest.mark.parametrize("wire", ["tls", "ca_file"], indirect=True)


def posts_once(site, at):
    assert (at.submit(), len(site.hits("/commit")), at.traffic.write_left) == ("Posted", 1, True)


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


@pytest.mark.parametrize("headers", [{}, CLOSE], ids=["kept_alive", "closed"])
def test_a_digest_challenge_to_the_write_is_answered_as_digest(visit, headers):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def commit(asked):
        said = parse_keqv_list(
            parse_http_list(asked.headers.get("Authorization", "").removeprefix("Digest "))
        )
        if said.get("response") == md5(md5(USERNAME, "bank", PASSWORD), "n1", md5("POST", "/commit")):
            return page("Posted")
        return Reply("", 401, {"WWW-Authenticate": 'Digest realm="bank", nonce="n1"'} | headers)

    with visit({"/commit": commit}) as (site, at):
        assert at.submit() == "Posted"
        assert [each.headers.get("Authorization", "")[:6] for each in site.hits("/commit")] == ["", "Digest"]


@secure
def test_older_ciphers_carry_a_write(visit, wire):
    wire[0].maximum_version = ssl.TLSVersion.TLSv1_2
    wire[0].set_ciphers("AES128-SHA")
    with visit() as (site, at):
        posts_once(site, at)


@plain
def test_a_cookie_that_is_not_ascii_survives_a_redirect(visit):
    cookie = "name=Łucja".encode().decode("latin-1")
    moved = Reply("", 303, {"Location": "/receipt", "Set-Cookie": cookie})
    with visit({"/commit": moved, "/receipt": page("Posted")}) as (site, at):
        posts_once(site, at)
        assert site.hits("/receipt")[0].headers["Cookie"] == cookie


@plain
def test_a_malformed_header_is_read_as_a_browser_reads_it(visit):
    with visit({"/commit": Reply(page("Posted"), headers={"Pragma ": "no-cache"})}) as (site, at):
        posts_once(site, at)


def test_a_307_to_the_same_address_is_followed(visit):
    again = Reply("", 307, {"Location": "/commit", "Set-Cookie": "node=2"})
    with visit({"/commit": lambda asked: page("Posted") if asked.headers["Cookie"] else again}) as (site, at):
        assert at.submit() == "Posted"
        assert [(each["a"], each.headers["Cookie"]) for each in site.hits("/commit")] == [
            ("5", None),
            ("5", "node=2"),
        ]


@plain
@pytest.mark.parametrize("target", ["/commit", "/moved"])
def test_a_script_that_sends_twice_is_redirected_to_one_write(visit, target):
    changes = {"/moved": "Posted", "/commit": in_turn(Reply("", 307, {"Location": target}), "Posted")}
    with visit(changes) as (site, at):
        assert at.run(f"Promise.all([{POST}, {POST}])") == ["Posted", "Posted"]
        assert [each.path for each in site.asked if each.method == "POST"] == ["/commit", target]


@secure
def test_partitioned_cookies_go_with_a_write_and_come_back_from_it(visit):
    def setting(body, cookie):
        return Reply(body, headers={"Set-Cookie": f"{cookie}; Secure; SameSite=None; Partitioned"})

    with visit({"/": setting(PAGES["/"], "sid=1"), "/commit": setting("Posted", "sid=2")}) as (site, at):
        posts_once(site, at)
        assert (site.hits("/commit")[0].headers["Cookie"], at.run("document.cookie")) == ("sid=1", "sid=2")


def test_an_event_stream_flows_while_it_is_open(visit):
    stream = Reply("data: hello\n\n", headers={"Content-Type": "text/event-stream", "Content-Length": 9999})
    with visit({"/events": stream}) as (site, at):
        at.wait(at.traffic.hold_everything(True))
        at.rule = lambda _: "write"
        assert (
            at.run("new Promise(got => new EventSource('/events').onmessage = e => got(e.data))") == "hello"
        )
        posts_once(site, at)


@pytest.mark.parametrize(
    ("certificate", "why"),
    [
        (PUBLIC, "issuer"),
        (AUTHORITY.issue_cert("other.test"), "mismatch"),
        (AUTHORITY.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)), "expired"),
    ],
    ids=["other_authority", "other_host", "expired"],
)
def test_ca_file_verifies_the_chain_and_the_host(bench, ca_file, certificate, why):
    with serve(PAGES, served(certificate)) as site, tab(bench, site.url, ca_file=ca_file) as at:
        assert (at.session.current().frames[0].status, site.asked) == (0, [])
        assert why in at.traffic.connection_error(site.url)


def deployed(bench, **settings):
    folder = bench.home / "deployments"
    folder.mkdir(exist_ok=True)
    (folder / "bank.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    return load_deployment(bench.settings, "bank", None)


def test_a_client_certificate_is_shown_to_the_application_only(bench, ca_file, tmp_path):
    tls, clerk = served(CERTIFICATE), AUTHORITY.issue_cert("clerk.test")
    tls.verify_mode = ssl.CERT_REQUIRED
    AUTHORITY.configure_trust(tls)
    files = {"client_certificate": tmp_path / "clerk.pem", "client_key": tmp_path / "clerk.key"}
    clerk.cert_chain_pems[0].write_to_path(files["client_certificate"])
    clerk.private_key_pem.write_to_path(files["client_key"])
    with serve(PAGES, tls) as site, serve(PAGES, tls) as other:
        with tab(bench, site.url, ca_file=ca_file):
            assert not site.asked
        loaded = deployed(bench, base_url=site.url, ca_file=ca_file, **files)
        with tab(bench, site.url, **{key: getattr(loaded, key) for key in ("ca_file", *files)}) as at:
            at.run(f"fetch('{other.url}/', {{mode: 'no-cors'}}).catch(() => 0)")
            posts_once(site, at)
        assert not other.asked


@pytest.mark.parametrize("key", ["ca_file", "client_certificate", "client_key"])
@pytest.mark.parametrize("name", ["bank.yaml", "missing.pem"])
def test_a_file_that_holds_no_certificate_is_refused(bench, key, name):
    with pytest.raises(CorebankError, match=key) as refusal:
        Route(deployed(bench, base_url="https://bank.test", **{key: name}))
    assert refusal.value.code == "deployment_invalid"


@pytest.mark.parametrize("reply", [DROP, Reply("", 408), Reply("", 421)], ids=["dropped", "408", "421"])
def test_a_write_on_a_kept_alive_connection_is_not_repeated(visit, reply):
    with visit({"/commit": reply}) as (site, at):
        at.run(WARM_UP)
        at.submit()
        assert (len(site.hits("/commit")), at.traffic.write_left) == (1, True)
        assert at.wait(at.page.goto(site.url)).ok


@pytest.mark.parametrize("wire", ["tls"], indirect=True)
def test_a_write_is_not_repeated_after_tls_is_closed_in_good_order(visit, wire):
    """The browser then learns of the end before the tunnel does."""
    sockets = []

    def commit(_):
        for each in sockets:
            if each.thread is threading.current_thread():
                with suppress(OSError):
                    each.unwrap()
        return DROP

    class Socket(ssl.SSLSocket):
        thread = None

        def recv_into(self, *given):
            self.thread = threading.current_thread()
            if self not in sockets:
                sockets.append(self)
            return super().recv_into(*given)

    wire[0].sslsocket_class = Socket
    with visit({"/commit": commit}) as (site, at):
        at.run(WARM_UP)
        assert (at.run(POST), len(site.hits("/commit")), len(sockets) > 1) == ("failed", 1, True)


@secure
def test_http_2_is_not_offered(visit, wire):
    wire[0].set_alpn_protocols(["h2", "http/1.1"])
    with visit() as (site, at):
        posts_once(site, at)


def test_a_reply_that_ends_by_closing_is_whole(visit):
    long = page("Posted", f"<!-- {'x' * 3_000_000} --><script src=/more></script>")
    unsized = Reply(long, headers=CLOSE | {"Content-Length": "unknown"})
    with visit({"/commit": unsized, "/more": Reply("document.write('in full')", headers=CLOSE)}) as (
        site,
        at,
    ):
        assert (at.submit().split(), len(site.hits("/commit"))) == (["Posted", "in", "full"], 1)


def test_a_connection_that_ends_beside_a_write_does_not_harm_it(visit):
    with visit({"/commit": slow("Posted", 1.5), "/poll": Reply("1", headers=CLOSE)}) as (site, at):
        poll = "fetch('/poll').then(r => r.text())"
        polls = f"new Promise(go => setTimeout(go, 200)).then(() => {poll}).then(() => {poll})"
        assert at.run(f"Promise.all([{POST}, {polls}])") == ["Posted", "1"]
        assert len(site.hits("/commit")) == 1


def test_a_write_that_its_page_cancels_does_not_hold_up_the_session(visit):
    with visit() as (site, at):
        at.run("fetch('/hang', {method: 'POST', signal: AbortSignal.timeout(700)}).catch(() => 0)")
        assert at.run(WARM_UP) == ["1"] * 4
        assert (len(site.hits("/hang")), at.traffic.write_left) == (1, True)


def test_a_form_that_is_submitted_twice_keeps_its_reply_and_can_be_submitted_later(visit):
    twice = PAGES["/"].replace("type=submit", "type=submit onclick='setTimeout(() => form.submit(), 100)'")
    with visit({"/": twice, "/commit": slow(page("Posted"), 0.5)}) as (site, at):
        at.rule = lambda _: "block"
        assert (at.submit()[:3], site.hits("/commit"), at.traffic.write_left) == ("Pay", [], False)
        at.rule = lambda request: "pass" if request.only_asks else "write"
        posts_once(site, at)


@plain
def test_a_blocked_new_window_does_not_keep_the_session_waiting(visit):
    with visit({"/": PAGES["/"].replace("<form", "<form target=_blank")}) as (site, at):
        at.rule = lambda _: "block"
        assert (at.submit()[:3], site.hits("/commit")) == ("Pay", [])


CLOSING = {"/": Reply(PAGES["/"], headers=CLOSE), "/favicon.ico": Reply("", 404, CLOSE)}


def test_a_write_whose_connection_is_refused_has_not_left(bench, wire):
    serving = serve(PAGES | CLOSING, wire[0])
    with tab(bench, serving.__enter__().url, **wire[1]) as at:
        serving.__exit__(None, None, None)
        at.submit()
        assert (at.held[-1].method, at.traffic.write_left) == ("POST", False)


@pytest.mark.parametrize(("wire", "scheme"), [("plain", "socks5"), ("tls", "http")], indirect=["wire"])
def test_a_write_that_the_proxy_refuses_has_not_left(visit, scheme):
    refusing = threading.Event()
    with proxy(scheme, refusing.is_set) as (url, _), visit(CLOSING, proxy=url) as (site, at):
        refusing.set()
        at.submit()
        assert (at.held[-1].method, site.hits("/commit"), at.traffic.write_left) == ("POST", [], False)


@secure
def test_a_write_whose_handshake_fails_has_not_left(visit, wire):
    wire[0].num_tickets = 0
    with visit(CLOSING) as (site, at):
        trustme.CA().issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(wire[0])
        at.submit()
        assert (at.held[-1].method, site.hits("/commit"), at.traffic.write_left) == ("POST", [], False)


@plain
def test_a_write_that_is_cancelled_while_held_has_not_left_and_may_be_made_again(visit):
    with visit() as (site, at):
        at.rule = lambda _: asyncio.sleep(0.5, "write")
        at.run(
            "fetch('/commit', {method: 'POST', body: 'a=5', signal: AbortSignal.timeout(100)}).catch(() => 0)"
        )
        at.wait(asyncio.sleep(1))
        assert (site.hits("/commit"), at.traffic.write_left) == ([], False)
        assert (at.run(POST), len(site.hits("/commit"))) == (page("Posted"), 1)


UPLOAD = {"/": PAGES["/"].replace("/commit>", "/commit enctype=multipart/form-data><input type=file name=f>")}
FILE = "new File(['line one'], 'a.txt')"


@plain
def test_the_guard_sees_the_body_that_is_sent(visit):
    with visit(UPLOAD) as (site, at):
        at.run(f"const data = new FormData(document.forms[0]); data.set('f', {FILE}); window.data = data")
        for body in ("data", FILE, "'a'.repeat(3e6)"):
            at.run(f"fetch('/commit', {{method: 'POST', body: {body}}}).then(r => r.text())")
        at.run(f"const t = new DataTransfer(); t.items.add({FILE}); document.forms[0].f.files = t.files")
        at.traffic.forget_writes()
        at.submit()
        bodies = [each.body for each in site.hits("/commit")]
        assert [each.body for each in at.held if not each.only_asks] == bodies
        assert [b"line one" in each for each in bodies] == [True, True, False, True]


@plain
@pytest.mark.parametrize("files", [[], [__file__]], ids=["no_file", "file_on_disk"])
def test_only_a_body_with_a_file_from_disk_is_withheld_and_it_is_sent_whole(visit, files):
    with visit(UPLOAD) as (site, at):
        at.wait(at.page.set_input_files("[type=file]", files))
        posts_once(site, at)
        sent = site.hits("/commit")[0].body
        assert [each.body for each in at.held if not each.only_asks] == [None if files else sent]
        assert (b"The site is the judge" in sent) == bool(files)


@plain
def test_a_write_by_get_that_a_script_starts_twice_keeps_its_reply(visit):
    go = "location = `/commit?a=5`"
    twice = page("Pay", f"<input type=submit onclick='{go}; setTimeout(() => {go}, 100)'>")
    with visit({"/": twice, "/commit": slow(page("Posted"), 0.5)}) as (site, at):
        at.rule = lambda _: "write"
        posts_once(site, at)


@plain
def test_images_go_to_the_guard_only_while_everything_is_held(visit):
    load = (
        "new Promise(done => Object.assign(new Image(), {{onerror: done, src: '{}'}})).then(() => 0)".format
    )
    with visit() as (site, at):
        at.rule = lambda _: "block"
        at.wait(at.traffic.hold_everything(True))
        at.run(load("/first"))
        at.wait(at.traffic.hold_everything(False))
        at.run(load("/second"))
        assert [each.kind for each in at.held if each.named == "GET /first"] == ["resource"]
        assert (len(site.hits("/first")), len(site.hits("/second"))) == (0, 1)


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
