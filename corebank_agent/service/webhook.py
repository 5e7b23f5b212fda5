"""Posts to the webhook when a run ends, needs a person or misses its time. Delivery is at least once."""

from __future__ import annotations

import asyncio
import hmac
import json
import logging
import time
from collections.abc import Callable

import httpx2
import sqlalchemy as sa

from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Json
from corebank_agent.service.results import answer_for
from corebank_agent.service.schedules.timing import in_utc
from corebank_agent.service.store import Store
from corebank_agent.service.tables import runs, schedule_times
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
        await self._deliver_all(runs.c.run_id, self._about_a_run)
        await self._deliver_all(schedule_times.c.key, _about_a_due_time)

    async def _deliver_all(self, key: sa.Column[str], about: Callable[[sa.RowMapping], Json | None]) -> None:
        """`key` is the primary key of a table with the columns `announce_at` and `announce_tries`."""
        at = key.table.c.announce_at
        due = sa.select(key.table).where(at <= time.time()).order_by(at).limit(20)
        if rows := await asyncio.to_thread(self._store.rows, due):
            async with httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS) as client:
                await asyncio.gather(*(self._deliver(client, key, row, about(row)) for row in rows))

    def _about_a_run(self, row: sa.RowMapping) -> Json | None:
        run = self._store.view(row)
        if run.state not in ("done", "waiting"):
            return None
        answer = answer_for(run).model_dump(mode="json")
        news = {"type": f"run.{run.state}", "caller": run.caller, "result": answer}
        ticket = self._store.vault.open(row["call"]).get("schedule")
        return news | ({"schedule": ticket["name"], "due": in_utc(ticket["due"])} if ticket else {})

    async def _deliver(
        self, client: httpx2.AsyncClient, key: sa.Column[str], row: sa.RowMapping, news: Json | None
    ) -> None:
        def reschedule(was: float, to: float | None, tries: int) -> bool:
            move = key.table.update().where(key == row[key.name], key.table.c.announce_at == was)
            return self._store.change(move.values(announce_at=to, announce_tries=tries))

        tries = row["announce_tries"]
        retry_at = time.time() + _RETRY_SECONDS[tries] if tries < len(_RETRY_SECONDS) else None
        # The retry is scheduled before sending, so that only one node sends and a crash loses nothing.
        if not await asyncio.to_thread(reschedule, row["announce_at"], retry_at, tries + 1):
            return
        if news:
            body = json.dumps(news).encode()
            headers = {
                "Content-Type": "application/json",
                "Corebank-Signature": signature(self._secret, int(time.time()), body),
            }
            try:
                (await client.post(self._url, content=body, headers=headers)).raise_for_status()
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                # The error's own text quotes the address, which may hold a secret.
                _log.warning("The webhook for %s failed: %s.", row[key.name], type(error).__name__)
                return
        if retry_at is not None:
            await asyncio.to_thread(reschedule, retry_at, None, 0)


def _about_a_due_time(row: sa.RowMapping) -> Json:
    about = {"schedule": row["schedule"], "due": in_utc(row["due_at"]), "message": row["message"]}
    return {"type": f"schedule.{row['state']}", **about}
