"""A write goes once over TLS, with private authorities and client certificates too."""

import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import trustme

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.errors import CorebankError
from corebank_agent.surfaces.browser.route import Route
from tests.replay.site import serve
from tests.replay.transport.pages import (
    AUTHORITY,
    CERTIFICATE,
    CLOSING,
    DROP,
    PAGES,
    POST,
    PUBLIC,
    WARM_UP,
    posts_once,
    secure,
    served,
)
from tests.replay.wires import tab

pytestmark = pytest.mark.browser


@secure
def test_older_ciphers_carry_a_write(visit, wire):
    wire[0].maximum_version = ssl.TLSVersion.TLSv1_2
    wire[0].set_ciphers("AES128-SHA")
    with visit() as (site, at):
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


@secure
def test_a_write_whose_handshake_fails_has_not_left(visit, wire):
    wire[0].num_tickets = 0
    with visit(CLOSING) as (site, at):
        trustme.CA().issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(wire[0])
        at.submit()
        assert (at.held[-1].method, site.hits("/commit"), at.traffic.write_left) == ("POST", [], False)
