"""Runs attempts in this process, and lets other nodes reach them.

A run comes from the queue (`worker`), or is *pinned*: it belongs to the process that started it, such as a
discovery or `replay --console`, and ends if that process dies.
"""

from __future__ import annotations

import asyncio
import os
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from secrets import token_hex
from typing import Any

import sqlalchemy as sa

from corebank_agent.control.periodic import repeating
from corebank_agent.errors import CorebankError
from corebank_agent.handoff.messages import Link
from corebank_agent.replay.result import Result
from corebank_agent.service import node_link, results
from corebank_agent.service.attempt import Attempt
from corebank_agent.service.models import Json, Run
from corebank_agent.service.store import Store
from corebank_agent.service.tables import NOT_A_WORKER, PINNED, runs
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared

NewAttempt = Callable[[Json], Attempt]
"""Makes an attempt from the run's row."""

SYNC_SECONDS = 0.2
_STOPPING_SECONDS = 30
_WATCHED = sa.select(*runs.c["run_id", "attempt", "state", "worker", "waiting_for", "cancelled_by"])


class Host:
    """Unless it `listens`, its runs cannot be watched, answered or taken over."""

    def __init__(
        self, settings: Settings, store: Store, *, works: bool = False, listens: bool = True
    ) -> None:
        self.id = f"{'' if works else NOT_A_WORKER}{socket.gethostname()}-{os.getpid()}-{token_hex(3)}"
        self.settings = settings
        self.store = store
        self.live: dict[str, Attempt] = {}
        self.pinned: dict[str, asyncio.Task[Result]] = {}
        self.jobs: dict[str, Callable[[str, Json], Awaitable[None]]] = {}
        """What another node may ask of this one in a person's name, for a run that has ended."""
        self.works = works
        self._listens = listens
        self._starting: set[str] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Leaving the block cancels the pinned runs."""
        settings, address = self.settings, None
        async with AsyncExitStack() as stack:
            if self._listens:
                listening = node_link.listen(settings.worker_host, self.store.vault, self._serve)
                address = await stack.enter_async_context(listening)
            stack.push_async_callback(asyncio.to_thread, self.store.forget_worker, self.id)
            store_beat = partial(self.store.beat, self.id, address)
            await asyncio.to_thread(store_beat)
            # A worker whose event loop hangs must fall silent, so that another takes its runs. No other node
            # can take a pinned run, and a discovery may keep the loop busy for long while it compiles.
            beat = partial(asyncio.to_thread, store_beat) if self.works else store_beat
            await stack.enter_async_context(repeating(beat, settings.worker_silence_seconds / 5))
            await stack.enter_async_context(repeating(self._sync, SYNC_SECONDS))
            stack.push_async_callback(self.cancel_pinned)
            yield

    def take(self, run_id: str, attempt: int) -> Json | None:
        """Mark a queued attempt as running here, and return the run's row. This blocks."""
        with self.store.update(run_id, synced=False) as update:
            if update.row["attempt"] != attempt or update.row["state"] != "queued":
                return None
            update.set(worker=self.id)
            update.hand_to("automation", "running")
        return update.row

    async def execute(self, attempt: Attempt) -> Result:
        run_id = attempt.run.run_id
        self.live[run_id] = attempt
        try:
            if machines := shared(self.settings):
                await self.store.retried(machines.definitions.follow, self.settings)
            return await attempt.execute()
        finally:
            if self.live.get(run_id) is attempt:
                del self.live[run_id]

    def conclude(self, attempt: Attempt, result: Result) -> Result | None:
        """Store what came of an attempt, and return the stored result if the run has ended. This blocks."""
        run = attempt.run
        # No other node can redo a pinned run, so its result must survive a power cut. A workflow's call
        # reaches the disk with the next write's intent or the workflow's result, whichever comes first.
        synced = run.run_id in self.pinned and not run.parent
        with attempt.saving(synced=synced) as update:
            attempt.conclude(update, result)
        return update.result

    async def start_pinned(self, row: Json, new_attempt: NewAttempt) -> Run:
        """Store a new run and start it. Its task in `pinned` returns its result."""
        run = await self.pin(row["run_id"], partial(self.add_pinned, row), new_attempt)
        assert run is not None
        return run

    def add_pinned(self, row: Json) -> int | None:
        """Store a run for `pin`, unless another holds its key. This blocks."""
        with self.store.transaction() as connection:
            return 1 if self.store.add_run(connection, row | {"queue": PINNED + self.id}) else None

    async def pin(self, run_id: str, queue: Callable[[], int | None], new_attempt: NewAttempt) -> Run | None:
        """`queue` stores the run as queued on this host, and returns its attempt, or None if it could not."""
        self._starting.add(run_id)
        try:
            if (attempt := await asyncio.to_thread(queue)) is None:
                return None
            taken = await asyncio.to_thread(self.take, run_id, attempt)
            self.pinned[run_id] = asyncio.create_task(self._run_pinned(run_id, taken, new_attempt))
        finally:
            self._starting.discard(run_id)
        self.pinned[run_id].add_done_callback(lambda _: self.pinned.pop(run_id))
        return self.store.view(taken) if taken else self.store.run(run_id)

    def dropped(self, run_id: str) -> bool:
        """Whether nothing here works on a pinned run any more, as after an outage of the database."""
        return run_id not in self._starting and run_id not in self.pinned

    async def _run_pinned(self, run_id: str, taken: Json | None, new_attempt: NewAttempt) -> Result:
        """A run that has waited for approval without its session takes a further attempt."""
        retried = self.store.retried
        while True:
            if taken:
                attempt = new_attempt(taken)
                result = await self.execute(attempt)
                try:
                    if stored := await retried(self.conclude, attempt, result):
                        return stored
                except CorebankError as error:
                    return results.warned(result, error.message)
            else:
                await self.store.changed(run_id)
            run, taken = await retried(self.store.run, run_id), None
            if run.result:
                return run.result
            if run.state == "queued":
                taken = await retried(self.take, run_id, run.attempt)

    async def cancel_pinned(self) -> None:
        """Cancel every pinned run, and wait for them to end."""
        for run_id in tuple(self.pinned):
            with suppress(CorebankError):
                await asyncio.to_thread(results.cancel, self.settings, self.store, run_id, "A shutdown")
        if self.pinned:
            await asyncio.wait(self.pinned.values(), timeout=_STOPPING_SECONDS)

    async def command(self, run_id: str, person: str, message: Json, *, patient: bool = False) -> Any:
        """Send a message to a run's attempt, on whichever node it is, and return the reply."""
        if attempt := self.live.get(run_id):
            return await attempt.command(person, message)
        return await node_link.command(self.store, run_id, person, message, patient=patient)

    async def _serve(self, message: Json, link: Link) -> None:
        """Handle another node's connection, which brings either one command or a viewer."""
        run_id, person = message.pop("run_id"), message.pop("person")
        attempt = self.live.get(run_id)
        if "job" in message:
            await self.jobs[message["job"]](person, message)
            await link.send({})
        elif attempt and message:
            reply = await attempt.command(person, message)
            await link.send({} if reply is None else {"reply": reply})
        elif attempt and attempt.live:
            await link.send({})
            await attempt.live.serve(person, link)
        else:
            raise node_link.no_session(run_id)

    async def _sync(self) -> None:
        now = time.monotonic()
        if due := {run_id: attempt for run_id, attempt in self.live.items() if attempt.sync_from <= now}:
            for row in await asyncio.to_thread(self.store.rows, _WATCHED.where(runs.c.run_id.in_(due))):
                await due[row["run_id"]].sync(row)
