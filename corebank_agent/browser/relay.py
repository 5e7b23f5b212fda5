"""Sends one of the browser's requests for it, through the deployment's proxy and certificate authority."""

from __future__ import annotations

import ssl
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import httpx2

from corebank_agent.capability.deployment import Deployment

# The body is handed over whole and decoded, so these no longer describe it.
HOP_HEADERS = ("content-encoding", "content-length", "transfer-encoding", "connection")


@dataclass(frozen=True)
class Relayed:
    status: int
    phrase: str
    headers: list[tuple[str, str]]
    body: bytes


@cache
def _trust(ca_file: Path | None, secure: bool) -> ssl.SSLContext:
    if not secure:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the system's authorities is slow
    context = ssl.create_default_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    return context


async def send_once(
    request: dict[str, Any],
    body: bytes,
    deployment: Deployment,
    basic: tuple[str, str] | None,
    seconds: float,
) -> Relayed | None:
    headers = [(name.encode(), value.encode()) for name, value in request["headers"].items()]
    trust = _trust(deployment.ca_file, request["url"].startswith("https"))
    try:
        async with httpx2.AsyncClient(
            verify=trust, proxy=deployment.proxy, trust_env=False, timeout=seconds
        ) as client:
            reply = await client.request(
                request["method"], request["url"], headers=headers, content=body, auth=basic
            )
    except httpx2.HTTPError:
        return None
    kept = [(name, value) for name, value in reply.headers.multi_items() if name not in HOP_HEADERS]
    return Relayed(reply.status_code, reply.reason_phrase, kept, reply.content)
