"""A node's part in sharing with other machines: joining them, and keeping storage and homes current."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

import sqlalchemy as sa

from corebank_agent.control.journal import Journal
from corebank_agent.control.periodic import repeating
from corebank_agent.database import engine_for, translated_errors
from corebank_agent.errors import CorebankError
from corebank_agent.service.store import Store
from corebank_agent.service.tables import UNFINISHED, runs
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared
from corebank_agent.sharing.tables import DEFINITIONS, bundles, service

if TYPE_CHECKING:
    from corebank_agent.sharing.access import Shared

_log = logging.getLogger(__name__)

_MOVED_AT_ONCE = 20
# A run at a shell that has no seal and has been still for this long is taken to have died.
_STILL_SECONDS = 600
_MAY_GO_ON = (
    UNFINISHED
    | (runs.c.effect == "unknown")
    | (runs.c.run_id.startswith("wor") & (runs.c.status != "success"))
)


def lead(settings: Settings, *, take_over: bool) -> None:
    """Call before the service's node is made."""
    if (ours := shared(settings)) is None:
        if take_over:
            raise CorebankError("storage_invalid", "--take-over needs COREBANK_STORAGE_URL.")
        return
    Journal(settings)  # It refuses another vault key than the one that an earlier release used.
    ours.definitions.claim(settings, take_over=take_over)
    for row in Store(settings).rows(sa.select(runs.c.run_id).where(_MAY_GO_ON)):
        ours.runs.adopt(row["run_id"])
    ours.definitions.publish(settings)


def wait_for_service(settings: Settings, waiting: Callable[[], None]) -> None:
    """Call before a worker's node is made, since a worker must not be the first to name the vault key."""
    if (ours := shared(settings)) is None:
        return
    if not ours.definitions.exist():
        waiting()
    while not ours.definitions.exist():
        time.sleep(0.5)
    ours.check_key()
    if ours.definitions.are_kept_here():  # A copy of the service's home would never be brought up to date.
        raise CorebankError(
            "home_conflict",
            f"{settings.home} is the service's home, or a copy of it. With storage, a worker keeps its own: "
            "set COREBANK_HOME to an empty folder.",
        )


class Machines:
    """Without storage, a node shares its whole home or nothing, and this has nothing to do."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._shared = shared(settings)
        self.is_service = bool(self._shared and self._shared.definitions.published_here)
        self.follows = bool(self._shared and not self._shared.definitions.are_kept_here())
        if self._shared is None:
            refuse_a_shared_database(settings)
            return
        self.follow()
        try:
            self._shared.check_storage()
        except CorebankError as error:
            if error.code != "storage_unavailable":
                raise
            _log.warning("%s Evidence stays in the database until it is back.", error.message)

    def follow(self) -> None:
        if self._shared:
            self._shared.definitions.follow(self._settings)

    def publish(self) -> None:
        if self._shared and self.is_service:
            self._shared.definitions.publish(self._settings)

    def backlog(self) -> int | None:
        """How many ended runs are still to be moved to the storage."""
        count = sa.select(sa.func.count()).select_from(_due().subquery())
        return int(self._shared.bundles.rows(count)[0][0]) if self._shared else None

    async def start(self, stack: AsyncExitStack, journal: Journal) -> None:
        if (ours := self._shared) is None:
            return
        stack.callback(_send_last, ours)
        await stack.enter_async_context(repeating(ours.runs.send_leftovers, 1))
        await stack.enter_async_context(repeating(lambda: ours.runs.tidy(drop_copies=self.follows), 60))
        if self.is_service:
            await stack.enter_async_context(repeating(self.publish, 0.5))
            await stack.enter_async_context(repeating(lambda: move_ended_runs(ours, journal), 0.5))
        else:
            await stack.enter_async_context(repeating(self.follow, 2))


def move_ended_runs(ours: Shared, journal: Journal) -> None:
    """A run of unknown effect stays in the database too, so that it can be settled during an outage."""
    if rows := ours.bundles.rows(_due().order_by(bundles.c.changed_at).limit(_MOVED_AT_ONCE)):
        ours.check_storage()
    for run_id, effect in rows:
        # In this order, since whoever settles a write then adds to its evidence, which makes it due again.
        bundle, entry = ours.bundles.get(run_id), journal.entry(run_id)
        if bundle and not (entry and entry.running):
            if write := journal.check.write_of(run_id):
                ours.writes.add(vars(write))
            ours.bundles.move(bundle, keep="unknown" in (effect, entry and entry.effect))


def _due() -> sa.Select[str, str | None]:
    return (
        sa.select(bundles.c.name, runs.c.effect)
        .select_from(bundles.outerjoin(runs, runs.c.run_id == bundles.c.name))
        .where(~bundles.c.moved, bundles.c.name != DEFINITIONS, runs.c.state.is_(None) | ~UNFINISHED)
        .where(bundles.c.sealed | (bundles.c.changed_at < time.time() - _STILL_SECONDS))
    )


def _send_last(ours: Shared) -> None:
    with suppress(CorebankError):
        ours.runs.send_leftovers()


def refuse_a_shared_database(settings: Settings) -> None:
    """A node that did not follow the service's home would run under another policy, or none."""
    if not (settings.database_url or "").startswith("postgres"):
        return
    with translated_errors(), engine_for(settings).connect() as connection:
        if sa.inspect(connection).has_table(service.name) and connection.scalar(sa.select(service.c.id)):
            message = "This database's service uses storage. Give this node the same COREBANK_STORAGE_URL."
            raise CorebankError("storage_invalid", message)
