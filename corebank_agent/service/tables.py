"""The service's tables. A change to them is a new entry at the end of `MIGRATIONS`."""

from __future__ import annotations

import sqlalchemy as sa

from corebank_agent.control import audit_log

PINNED = "node "
"""With a node's id after it, the `queue` of a run that only that node may execute."""
NOT_A_WORKER = "host:"
"""Starts the id of a node that takes no runs from the queues. No machine's name can start like this."""

metadata = sa.MetaData()

runs = sa.Table(
    "service_runs",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("capability_id", sa.Text, nullable=False),
    sa.Column("capability", sa.Text, nullable=False),
    sa.Column("deployment", sa.Text, nullable=False),
    sa.Column("queue", sa.Text, nullable=False),
    sa.Column("caller", sa.Text, nullable=False),
    sa.Column(
        "claim", sa.Text, unique=True, comment="A digest of the idempotency key, while the run holds it"
    ),
    sa.Column("call_digest", sa.Text, nullable=False),
    sa.Column("call", sa.Text, nullable=False, comment="Sealed"),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("person", sa.Text),
    sa.Column("epoch", sa.Integer, nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("losses", sa.Integer, nullable=False, default=0),
    sa.Column("worker", sa.Text),
    sa.Column("waiting_for", sa.Text),
    sa.Column("background", sa.Boolean, nullable=False, default=False),
    sa.Column("cancelled_by", sa.Text),
    sa.Column("last_event", sa.Integer, nullable=False, default=0),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
    sa.Column("result", sa.Text, comment="Sealed"),
    sa.Column("status", sa.Text),
    sa.Column("effect", sa.Text),
    sa.Column("drift", sa.Double),
    sa.Column("duration_ms", sa.Integer),
    sa.Column("announces", sa.Boolean, nullable=False, default=False),
    sa.Column("announce_at", sa.Double, comment="When the webhook is next due"),
    sa.Column("announce_tries", sa.Integer, nullable=False, default=0),
    sa.Column("parent", sa.Text, comment="The workflow's run that has made this call"),
    sa.Column("place", sa.Text, comment="A digest of its step and row key, until a later call replaces it"),
    sa.Column("reach", sa.Text, comment="Of a workflow's run: the deployments of all its steps"),
    sa.Index("service_runs_by_time", "created_at", "run_id"),
    sa.Index("service_runs_by_caller", "caller", "created_at"),
    sa.Index("service_runs_by_state", "state"),
    sa.Index("service_runs_to_announce", "announce_at"),
)

_BY_PLACE = sa.Index("service_runs_by_place", runs.c.parent, runs.c.place, unique=True)

UNFINISHED = runs.c.state.in_(("queued", "running", "waiting"))
ENDED_REPLAY = (runs.c.state == "done") & runs.c.run_id.startswith("rep")
"""The runs that statistics count. A discovery is slow and often fails, and would distort them."""

events = sa.Table(
    "service_events",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("at", sa.Double, nullable=False, index=True),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("data", sa.Text, nullable=False),
)

interventions = sa.Table(
    "service_interventions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("step", sa.Text),
    sa.Column("needed", sa.Integer, nullable=False),
    sa.Column("detail", sa.Text, nullable=False, comment="Sealed"),
    sa.Column("answers", sa.Text, nullable=False, comment="Sealed"),
    sa.Column("picture", sa.Text, comment="Sealed"),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("closed_at", sa.Double),
)

workers = sa.Table(
    "service_workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("address", sa.Text),
    sa.Column("seen_at", sa.Double, nullable=False),
)

tokens = sa.Table(
    "service_tokens",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("capabilities", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
    sa.Column("deployments", sa.JSON),
    sa.Column("expires_at", sa.Double),
)

sessions = sa.Table(
    "service_sessions",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("proof", sa.JSON, nullable=False, comment="A token's digest, or an issuer and groups"),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False, index=True),
    sa.Column("ended_by", sa.Text),
)

settings_seen = sa.Table(
    "service_settings_seen",
    metadata,
    sa.Column("command", sa.Text, primary_key=True),
    sa.Column("state", sa.JSON, nullable=False),
)


workflow_rows = sa.Table(
    "service_workflow_rows",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("row", sa.Integer, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("effect", sa.Text),
    sa.Column("ending", sa.Text, nullable=False, comment="Sealed"),
)
"""For showing progress only. A run that carries on goes by its calls."""

schedules = sa.Table(
    "service_schedules",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("definition", sa.Text, nullable=False, comment="Sealed"),
    sa.Column("standing", sa.Text, comment="Sealed"),
    sa.Column("paused_by", sa.Text),
    sa.Column("next_at", sa.Double, comment="The first due time that is not on record. Null while paused"),
)

schedule_times = sa.Table(
    "service_schedule_times",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("schedule", sa.Text, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Column("extra", sa.Boolean, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("message", sa.Text, nullable=False, default=""),
    sa.Column("asked_by", sa.Text),
    sa.Column("start_by", sa.Double),
    sa.Column("run_id", sa.Text, index=True),
    sa.Column("announce_at", sa.Double, index=True),
    sa.Column("announce_tries", sa.Integer, nullable=False, default=0),
    sa.Index("service_schedule_times_by_time", "schedule", "due_at"),
)

standing_writes = sa.Table(
    "service_standing_writes",
    metadata,
    sa.Column("time", sa.Text, primary_key=True, comment="The key of a due time"),
    sa.Column("write", sa.Text, primary_key=True, comment="A digest of the write's idempotency key"),
    sa.Column("amount", sa.Text, nullable=False, comment="Sealed"),
)
"""The writes that standing approvals have let through."""

run_terms = sa.Table(
    "service_run_terms",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True, comment="A keyed hash of the caller or an input's value"),
    sa.Column("run_id", sa.Text, primary_key=True, index=True),
)
NOT_INDEXED = ""
"""The `digest` of a run that is older than the table, until a node has added its terms."""

outages = sa.Table(
    "service_outages",
    metadata,
    sa.Column("queue", sa.Text, primary_key=True),
    sa.Column("deployment", sa.Text, nullable=False),
    sa.Column("since", sa.Double, nullable=False),
    sa.Column("cause", sa.Text, nullable=False),
    sa.Column("trial_at", sa.Double, nullable=False, comment="When one run may next try the application"),
)

disks = sa.Table(
    "service_disks",
    metadata,
    sa.Column("node", sa.Text, primary_key=True),
    sa.Column("free_bytes", sa.BigInteger, nullable=False, comment="Where that node writes its evidence"),
    sa.Column("usable", sa.Boolean, nullable=False),
    sa.Column("checked_at", sa.Double, nullable=False),
)


def _create(connection: sa.Connection) -> None:
    metadata.create_all(connection, tables=[runs, events, interventions, workers, tokens])


def _add_workflows(connection: sa.Connection) -> None:
    """A new database already has the columns, from `_create`."""
    if "parent" not in {column["name"] for column in sa.inspect(connection).get_columns(runs.name)}:
        for name in ("parent", "place"):
            connection.exec_driver_sql(f"ALTER TABLE {runs.name} ADD COLUMN {name} TEXT")
        _BY_PLACE.create(connection)
    workflow_rows.create(connection)


def _add_schedules(connection: sa.Connection) -> None:
    metadata.create_all(connection, tables=[schedules, schedule_times, standing_writes])


def _add_search(connection: sa.Connection) -> None:
    run_terms.create(connection)
    older = sa.select(sa.literal(NOT_INDEXED), runs.c.run_id)
    connection.execute(run_terms.insert().from_select(["digest", "run_id"], older))


def _add_outages(connection: sa.Connection) -> None:
    outages.create(connection)


def _add_disks(connection: sa.Connection) -> None:
    disks.create(connection)


def _add_access(connection: sa.Connection) -> None:
    for column in (runs.c.reach, tokens.c.deployments, tokens.c.expires_at):
        table = column.table.name
        if column.name not in {each["name"] for each in sa.inspect(connection).get_columns(table)}:
            kind = column.type.compile(connection.dialect)
            connection.exec_driver_sql(f"ALTER TABLE {table} ADD COLUMN {column.name} {kind}")
    metadata.create_all(connection, tables=[sessions, settings_seen])
    audit_log.create(connection)


MIGRATIONS = (_create, _add_workflows, _add_schedules, _add_search, _add_outages, _add_disks, _add_access)
