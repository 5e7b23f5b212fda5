import hashlib
import os
from base64 import b64encode
from contextlib import contextmanager

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from corebank_agent.surfaces.browser import chromium
from tests.replay.bench import opened_bench
from tests.replay.site import serve
from tests.replay.transport.pages import AUTHORITY, CERTIFICATE, PAGES, PUBLIC, served
from tests.replay.wires import tab


@pytest.fixture(scope="package")
def bench(tmp_path_factory):
    """These tests keep nothing in the home, so they share one set of browsers."""
    yield from opened_bench(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="package", autouse=True)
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


@pytest.fixture(scope="package")
def ca_file():
    with AUTHORITY.cert_pem.tempfile() as path:
        yield path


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
