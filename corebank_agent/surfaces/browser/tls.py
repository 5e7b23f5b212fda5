"""TLS for a deployment with its own authority or a client certificate, which Chromium cannot be handed.

The tunnel then makes each TLS connection to the application and verifies it. Towards the browser it shows a
key that lives as long as this process, and to which that browser is pinned.
"""

from __future__ import annotations

import hashlib
import secrets
import ssl
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import CorebankError

# What Chromium itself accepts. Python's own list leaves out RSA key exchange and SHA-1 in CBC suites.
CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:kRSA+AES:!AESCCM:@SECLEVEL=1"
LEGACY_SERVER_CONNECT = 0x4  # `ssl` names this option from Python 3.12 on


def trust(deployment: Deployment, identified: bool = False) -> ssl.SSLContext:
    """Verifies the chain and the host name. If `identified`, it also shows the client certificate."""
    context = ssl.create_default_context()
    context.set_ciphers(CIPHERS)
    context.options |= LEGACY_SERVER_CONNECT
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if deployment.ca_file:
            context.load_verify_locations(deployment.ca_file)
    except OSError:
        message = f"ca_file: {deployment.ca_file} could not be read as a PEM file of certificates."
        raise CorebankError("deployment_invalid", message) from None
    try:
        if identified and deployment.client_certificate:
            context.load_cert_chain(
                deployment.client_certificate,
                deployment.client_key,
                lambda: deployment.secret("client_key_password"),
            )
    except OSError:
        message = f"client_certificate: {deployment.client_certificate} could not be loaded with its key."
        advice = "Both must be PEM, they must belong together, and the key's password must be right."
        raise CorebankError("deployment_invalid", f"{message} {advice}") from None
    return context


@cache
def _identity() -> tuple[ssl.SSLContext, str]:
    from cryptography import x509  # most runs start sooner without it
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as keys
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=corebank tunnel")
    certificate = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now, now + timedelta(days=365)
    ).sign(key, hashes.SHA256())
    password = secrets.token_hex().encode()
    locked = key.private_bytes(
        keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.BestAvailableEncryption(password)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with TemporaryDirectory() as folder:  # `ssl` loads a key only from a file
        path = Path(folder, "tunnel.pem")
        path.write_bytes(certificate.public_bytes(keys.Encoding.PEM) + locked)
        context.load_cert_chain(path, password=password)
    public = key.public_key().public_bytes(keys.Encoding.DER, keys.PublicFormat.SubjectPublicKeyInfo)
    return context, b64encode(hashlib.sha256(public).digest()).decode()


def pin() -> str:
    """The hash of the tunnel's public key, as Chromium takes it."""
    return _identity()[1]


class BrowserSide:
    """The TLS session between the browser and the tunnel."""

    def __init__(self) -> None:
        self._in, self._out = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = _identity()[0].wrap_bio(self._in, self._out, server_side=True)

    def decrypt(self, data: bytes) -> bytes:
        self._in.write(data)
        parts = []
        with suppress(ssl.SSLWantReadError):
            while part := self._session.read(1 << 16):
                parts.append(part)
        return b"".join(parts)

    def encrypt(self, data: bytes) -> bytes:
        """What to send the browser: `data`, after whatever the handshake has to say."""
        if data:
            self._session.write(data)
        return self._out.read()
