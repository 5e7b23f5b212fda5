"""What the overview and the catalog show."""

from __future__ import annotations

import time

import sqlalchemy as sa

from corebank_agent.capability import contract
from corebank_agent.capability.catalog import Entry
from corebank_agent.capability.diff_words import rule_in_words
from corebank_agent.capability.schema import Capability, Step
from corebank_agent.capability.words import check_in_words, step_in_words, write_in_words
from corebank_agent.service.models import Json
from corebank_agent.service.store import Store
from corebank_agent.service.tables import ENDED_REPLAY, runs

DAYS = 14
_DAY = 86_400


def history(store: Store, east_minutes: int, *conditions: sa.ColumnElement[bool]) -> list[Json]:
    """Each of the last days, in the viewer's time zone: how its runs ended, and their mean drift."""
    east = east_minutes * 60
    first = (time.time() + east) // _DAY * _DAY - east - (DAYS - 1) * _DAY
    starts = [first + number * _DAY for number in range(DAYS)]
    day = sa.case(*((runs.c.created_at < start + _DAY, n) for n, start in enumerate(starts)), else_=DAYS - 1)
    ended = (
        sa.select(day.label("day"), runs.c.status, runs.c.drift)
        .where(runs.c.created_at >= first, ENDED_REPLAY, *conditions)
        .subquery()
    )
    totals = sa.func.count().label("runs"), sa.func.sum(ended.c.drift).label("drift")
    days: list[Json] = [{"start": start, "statuses": {}, "drift": 0.0} for start in starts]
    by = ended.c["day", "status"]
    for row in store.rows(sa.select(*by, *totals).group_by(*by)):
        days[row["day"]]["statuses"][row["status"]] = row["runs"]
        days[row["day"]]["drift"] += row["drift"] or 0
    return [day | {"drift": day["drift"] / max(1, sum(day["statuses"].values()))} for day in days]


def catalog_entry(entry: Entry) -> Json:
    about = {
        name: getattr(entry, name) for name in ("ref", "id", "version", "state", "problem", "approved_by")
    }
    return about | (_described(entry.capability) if entry.capability else {})


def _described(capability: Capability) -> Json:
    return {
        "description": capability.description,
        "signature": contract.signature(capability),
        "writes": capability.writes,
        "content_hash": capability.content_hash,
        "provenance": capability.provenance.model_dump(),
        **terms(capability),
        "plain_outputs": [name for name, spec in capability.outputs.items() if not spec.sensitive],
        "sign_on": [*map(_step, capability.sign_on)],
        "steps": [*map(_step, capability.steps)],
        "rules": [*map(rule_in_words, capability.recovery)],
        "answers": {code: _signs(capability, code) for code in capability.outcomes},
        "secrets": capability.secrets,
    }


def terms(capability: contract.Contract) -> Json:
    """What a page needs to write values and outcomes as people do."""
    return {
        "inputs": {name: spec.model_dump() for name, spec in capability.inputs.items()},
        "outputs": {name: spec.model_dump() for name, spec in capability.outputs.items()},
        "outcomes": {code: outcome.description for code, outcome in capability.outcomes.items()},
    }


def _signs(capability: Capability, code: str) -> str:
    """What a run must see before it gives this outcome."""
    outcome = capability.outcomes[code]
    screen = capability.screens[outcome.screen]
    when = "Once the write is sent" if outcome.after_write else f"After the step {outcome.after}"
    return f"{when}, {' and '.join(map(check_in_words, (*screen.shows, *screen.record)))}."


def _step(step: Step) -> Json:
    return {"id": step.id, "words": step_in_words(step), "risk": step.risk, "checks": write_in_words(step)}
