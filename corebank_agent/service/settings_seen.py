"""Puts in the audit log how the settings, the policy and the deployments differ from the last start."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

import sqlalchemy as sa

from corebank_agent.capability.deployment import list_deployments
from corebank_agent.control import audit_log
from corebank_agent.control.journal_schema import INSERTS
from corebank_agent.service.models import Json
from corebank_agent.service.store import Store
from corebank_agent.service.tables import settings_seen
from corebank_agent.settings import Settings

_HIDDEN = "hidden:"
_WITH_A_PASSWORD = re.compile(r"://[^/]*@")


def record_start(settings: Settings, store: Store, command: str) -> None:
    """Each command is compared with its own last start, since a worker need not have a service's settings."""
    now, this = _state(settings, store), settings_seen.c.command == command
    with store.transaction() as connection:
        first = INSERTS[connection.dialect.name](settings_seen).values(command=command, state={})
        connection.execute(first.on_conflict_do_nothing())
        lock = settings_seen.update().where(this).values(command=command).returning(settings_seen.c.state)
        before: Json = connection.execute(lock).scalar_one()
        for action in now:
            old, new = before.get(action, {}), now[action]
            changes = {
                name: {"from": _shown(old.get(name)), "to": _shown(new.get(name))}
                for name in sorted(old.keys() | new.keys())
                if old.get(name) != new.get(name)
            }
            if changes:
                audit_log.record(connection, "settings", action, "", f"corebank {command}", **changes)
        connection.execute(sa.update(settings_seen).where(this).values(state=now))


def _state(settings: Settings, store: Store) -> dict[str, Json]:
    """Settings at their default are left out. Of a secret one, only a keyed hash is kept."""
    values = settings.model_dump(mode="json", exclude_defaults=True, exclude={"home"})
    for name, value in values.items():
        if not Settings.model_fields[name].repr or _WITH_A_PASSWORD.search(str(value)):
            values[name] = _HIDDEN + store.vault.digest(value)
    folder = settings.home / "deployments"
    return {
        "settings_changed": values,
        "policy_changed": {"policy": _hash(settings.policy)} if settings.policy else {},
        "deployment_files_changed": {
            name: _hash(folder / f"{name}.yaml") for name in list_deployments(settings)
        },
    }


def _hash(path: Path) -> str:
    try:
        return f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    except OSError:
        return "unreadable"


def _shown(value: object) -> object:
    return "[hidden]" if str(value).startswith(_HIDDEN) else value
