"""Homes that share a PostgreSQL database and a folder, and nothing else."""

import os
import shutil
from secrets import token_hex

import psycopg
import pytest

from benchmarks.cluster import BALANCE, ROOT, SECRETS, TRANSFER
from corebank_agent.capability.catalog import Catalog
from corebank_agent.database import engine_for
from corebank_agent.service.machines import lead
from corebank_agent.settings import load_settings
from mockapp.testing import serve


@pytest.fixture(scope="module")
def desk():
    with serve() as memberdesk:
        yield memberdesk


@pytest.fixture
def database(postgresql, monkeypatch):
    for name in [name for name in os.environ if name.startswith("COREBANK_") and name != "COREBANK_BROWSER"]:
        monkeypatch.delenv(name)
    for name, value in (SECRETS | {"COREBANK_VAULT_KEY": token_hex(32)}).items():
        monkeypatch.setenv(name, value)
    name = f"machines_{token_hex(4)}"
    with psycopg.connect(postgresql, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
    return postgresql.removesuffix("postgres") + name


@pytest.fixture
def storage(tmp_path):
    (tmp_path / "storage").mkdir()
    return tmp_path / "storage"


@pytest.fixture
def machine(tmp_path, database, storage):
    """Gives the settings of the machine with that name."""

    def settings_of(name, **changes):
        given = {"database_url": database, "storage_url": str(storage)} | changes
        return load_settings(home=tmp_path / name, **given)

    yield settings_of
    engine_for(settings_of("any")).dispose()


@pytest.fixture
def service(machine):
    settings = machine("service")
    settings.capabilities_dir.mkdir(parents=True)
    for name in (BALANCE, TRANSFER):
        shutil.copy(ROOT / "capabilities" / f"{name}@1.0.0.yaml", settings.capabilities_dir)
        Catalog(settings).approve(name, "reviewer")
    lead(settings, take_over=False)
    return settings
