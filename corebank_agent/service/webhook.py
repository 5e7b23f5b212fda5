"""Posts to the webhook's address when a run ends or needs a person. Delivery is at least once."""

from __future__ import annotations

import asyncio
import hmac
import json
import logging
import time

import httpx2
import sqlalchemy as sa

from corebank_agent.errors import CorebankError
from corebank_agent.service.results import answer_for
from corebank_agent.service.store import Store
from corebank_agent.service.tables import runs
from corebank_agent.settings import Settings

_log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_RETRY_SECONDS = (6, 30, 120, 600, 3600, 4 * 3600, 12 * 3600)


def signature(secret: str, timestamp: int, body: bytes) -> str:
    digest = hmac.digest(secret.encode(), b"%d.%s" % (timestamp, body), "sha256")
    return f"t={timestamp},v1={digest.hex()}"


class Webhook:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._url, self._secret = settings.webhook_url or "", settings.webhook_secret or ""
        if not (self._url.startswith(("http://", "https://")) and self._secret):
            needs = "an http(s) address in COREBANK_WEBHOOK_URL, and COREBANK_WEBHOOK_SECRET"
            raise CorebankError("settings_invalid", f"A webhook needs {needs}.")
        self._store = store

    async def deliver_due(self) -> None:
        due = sa.select(runs).where(runs.c.announce_at <= time.time()).order_by(runs.c.announce_at).limit(20)
        if rows := await asyncio.to_thread(self._store.rows, due):
            async with httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS) as client:
                await asyncio.gather(*(self._deliver(client, row) for row in rows))

    async def _deliver(self, client: httpx2.AsyncClient, row: sa.RowMapping) -> None:
        run, tries = self._store.view(row), row["announce_tries"]
        retry_at = time.time() + _RETRY_SECONDS[tries] if tries < len(_RETRY_SECONDS) else None
        # The retry is scheduled before sending, so that only one node sends and a crash loses nothing.
        if not await asyncio.to_thread(self._reschedule, run.run_id, row["announce_at"], retry_at, tries + 1):
            return
        if run.state in ("done", "waiting"):
            answer = answer_for(run).model_dump(mode="json")
            body = json.dumps({"type": f"run.{run.state}", "caller": run.caller, "result": answer}).encode()
            headers = {
                "Content-Type": "application/json",
                "Corebank-Signature": signature(self._secret, int(time.time()), body),
            }
            try:
                (await client.post(self._url, content=body, headers=headers)).raise_for_status()
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                # The error's own text quotes the address, which may hold a secret.
                _log.warning("The webhook for %s failed: %s.", run.run_id, type(error).__name__)
                return
        if retry_at is not None:
            await asyncio.to_thread(self._reschedule, run.run_id, retry_at, None, 0)

    def _reschedule(self, run_id: str, was: float, to: float | None, tries: int) -> bool:
        move = runs.update().where(runs.c.run_id == run_id, runs.c.announce_at == was)
        return self._store.change(move.values(announce_at=to, announce_tries=tries))
