"""Schedules in a store that the release made, and in a backup."""

import gc
import json
import re
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest
import sqlalchemy as sa

from benchmarks.cluster import ROOT, TRANSFER, Cluster, transfer_of
from corebank_agent import cli
from corebank_agent.database import engine_for
from corebank_agent.service import tables
from corebank_agent.settings import load_settings


def create(*more):
    inputs = [f"--input={name}={text}" for name, text in transfer_of("5.00").items()]
    when = ["--cron", "0 2 * * *", "--time-zone", "UTC", "--base-url", "http://127.0.0.1:8749"]
    return cli.run(["schedule", "create", "nightly", TRANSFER, *when, *inputs, *more])


def shown(capsys):
    capsys.readouterr()
    assert cli.run(["schedule", "show", "nightly", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def copy_tables(source, target):
    stored = sa.MetaData()
    stored.reflect(source)
    for table in stored.sorted_tables:
        for column in table.c:
            column.type = column.type.as_generic()
    stored.create_all(target)
    with source.connect() as old, target.begin() as new:
        for table in stored.sorted_tables:
            for row in old.execute(table.select()).mappings():
                new.execute(table.insert().values(**row))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_HOME", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_released_store_gains_schedules_and_loses_nothing(database, home, monkeypatch, request, capsys):
    monkeypatch.setenv("COREBANK_VAULT_KEY", "0" * 64)
    released = engine_for(load_settings())
    with closing(sqlite3.connect(released.url.database)) as file:
        file.executescript((ROOT / "tests/fixtures/service-1.sql").read_text())
    if database == "postgresql":
        server = engine_for(load_settings(database_url=request.getfixturevalue("postgresql")))
        with server.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("CREATE DATABASE released")
        monkeypatch.setenv("COREBANK_DATABASE_URL", str(server.url.set(database="released")))
        copy_tables(released, engine_for(load_settings()))
    assert not sa.inspect(engine_for(load_settings())).has_table(tables.schedules.name)

    with Cluster(home) as cluster:
        assert cluster.store.engine.dialect.name == database
        assert create() == 0
        assert shown(capsys)["inputs"]["amount"] == "5.00"
        (run,) = cluster.store.runs()
        assert (run.state, run.inputs["amount"], len(cluster.tokens.all())) == ("waiting", "9.00", 2)
        stored = sa.inspect(cluster.store.engine)
        for table in tables.metadata.sorted_tables:
            assert {column["name"] for column in stored.get_columns(table.name)} == set(table.c.keys())


def test_a_backup_holds_a_schedule_and_its_standing_approval(home, capsys):
    with Cluster(home):
        create()
        limits = ["--max-writes", "1", "--max-amount", "9", "--until", str(date.today() + timedelta(5))]
        assert cli.run(["schedule", "sign", "nightly", *limits]) == 0
        before = shown(capsys)
        assert before["standing_approval"]["state"] == "valid"
        assert cli.run(["backup", str(home / "backup.zip")]) == 0
        assert cli.run(["schedule", "delete", "nightly"]) == 0
        stored = (home / ".corebank/corebank.db").read_bytes()
        assert not re.search(rb"(?<![0-9a-f])67890(?![0-9a-f])", stored)  # a digest may hold it by chance
    gc.collect()  # Each command's store has connections of its own.
    assert cli.run(["restore", str(home / "backup.zip")]) == 0
    assert shown(capsys) | {"next": None} == before | {"next": None}


def test_a_faulty_schedule_is_refused_with_its_cause_and_replaces_nothing(home, capsys):
    with Cluster(home):
        create()
        before = shown(capsys)["fingerprint"]
        for more, status, cause in (
            ([], 1, "schedule_exists"),
            (["--replace", "--cron", "2 0 * *"], 1, "five fields"),
            (["--replace", "--time-zone", "Chicago"], 1, "America/Chicago"),
            (["--replace", "--input", "memo=x"], 1, "'memo' is not an input"),
            (["--replace", "--late-minutes", "0"], 64, "--late-minutes"),
        ):
            assert create(*more) == status
            assert cause in capsys.readouterr().err
        assert shown(capsys)["fingerprint"] == before
