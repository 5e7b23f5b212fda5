"""Prometheus metrics. They are read from the store, so any node reports for all."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import get_args

import sqlalchemy as sa
from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from corebank_agent.service.api.access import CurrentNode, require_operator
from corebank_agent.service.models import Kind
from corebank_agent.service.store import Store
from corebank_agent.service.tables import ENDED_REPLAY, interventions, runs

router = APIRouter(tags=["service"], dependencies=[Depends(require_operator)])

_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_COUNT = sa.func.count().label("n")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(node: CurrentNode) -> PlainTextResponse:
    return PlainTextResponse(generate_latest(_Collector(node.store)), media_type=CONTENT_TYPE_LATEST)


class _Collector:
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        yield from self._ended()
        yield self._gauge(
            "corebank_runs_active", "Runs that have not ended", runs.c.state, ("queued", "running", "waiting")
        )
        is_open = interventions.c.state == "open"
        yield self._gauge(
            "corebank_interventions_open",
            "What waits for a person",
            interventions.c.kind,
            get_args(Kind),
            is_open,
        )
        totals = sa.select(
            sa.func.sum(runs.c.losses).label("losses"),
            sa.func.min(runs.c.created_at)
            .filter(runs.c.state == "queued", runs.c.attempt == 1)
            .label("oldest"),
        )
        row = self._store.rows(totals)[0]
        yield CounterMetricFamily(
            "corebank_attempts_lost", "Attempts cut off with their worker", row["losses"] or 0
        )
        age = time.time() - row["oldest"] if row["oldest"] else 0
        yield GaugeMetricFamily("corebank_queue_age_seconds", "How long the oldest new run has waited", age)
        yield GaugeMetricFamily("corebank_workers", "Workers that are alive", len(self._store.workers()))

    def _gauge(
        self,
        name: str,
        text: str,
        column: sa.Column[str],
        values: tuple[str, ...],
        *tests: sa.ColumnElement[bool],
    ) -> Metric:
        query = sa.select(column, _COUNT).where(column.in_(values), *tests).group_by(column)
        counts = {row[column.name]: row["n"] for row in self._store.rows(query)}
        gauge = GaugeMetricFamily(name, text, labels=[column.name])
        for value in values:
            gauge.add_metric([value], counts.get(value, 0))
        return gauge

    def _ended(self) -> Iterator[Metric]:
        labels = ["capability", "deployment"]
        by = (runs.c.capability_id, runs.c.deployment)
        endings = CounterMetricFamily("corebank_runs", "Runs that have ended", labels=[*labels, "status"])
        for row in self._store.rows(
            sa.select(*by, runs.c.status, _COUNT).where(ENDED_REPLAY).group_by(*by, runs.c.status)
        ):
            endings.add_metric([row["capability_id"], row["deployment"], row["status"]], row["n"])
        durations = HistogramMetricFamily(
            "corebank_run_duration_seconds", "A run's last attempt", labels=labels
        )
        drift = CounterMetricFamily("corebank_runs_drifted", "Runs that needed a lower rung", labels=labels)
        query = sa.select(
            *by,
            _COUNT,
            sa.func.sum(runs.c.duration_ms).label("ms"),
            sa.func.count().filter(runs.c.drift > 0).label("drifted"),
            *(sa.func.count().filter(runs.c.duration_ms <= s * 1000).label(f"le{s}") for s in _BUCKETS),
        )
        for row in self._store.rows(query.where(ENDED_REPLAY).group_by(*by)):
            values = [row["capability_id"], row["deployment"]]
            buckets = [*((str(s), row[f"le{s}"]) for s in _BUCKETS), ("+Inf", row["n"])]
            durations.add_metric(values, buckets, row["ms"] / 1000)
            drift.add_metric(values, row["drifted"])
        yield from (endings, durations, drift)
