"""The tables of what machines share. A change to them is a new entry at the end of `MIGRATIONS`."""

from __future__ import annotations

import sqlalchemy as sa

metadata = sa.MetaData()

service = sa.Table(
    "shared_service",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("home", sa.Text, nullable=False, comment="The id of the home that holds the definitions"),
    sa.Column("place", sa.Text, nullable=False, comment="Its machine and folder, for messages"),
    sa.Column("vault", sa.Text, nullable=False, comment="Names the vault key"),
    sa.Column("storage_marked", sa.Boolean, nullable=False),
)

bundles = sa.Table(
    "shared_bundles",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("listing", sa.Text, nullable=False, comment="Sealed"),
    sa.Column("changed_at", sa.Double, nullable=False, index=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("sealed", sa.Boolean, nullable=False, comment="The run's evidence has been closed"),
    sa.Column("moved", sa.Boolean, nullable=False, index=True, comment="The storage has this version"),
)

parts = sa.Table(
    "shared_parts",
    metadata,
    sa.Column("bundle", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False, comment="Sealed"),
)

refusals = sa.Table("shared_refusals", metadata, sa.Column("digest", sa.Text, primary_key=True))
"""Credentials that an application has refused. If each machine tried them once, the account would lock."""

DEFINITIONS = "definitions"
"""The name of the one bundle that is not a run's."""


def _create(connection: sa.Connection) -> None:
    metadata.create_all(connection, tables=[service, bundles, parts, refusals])


MIGRATIONS = (_create,)
