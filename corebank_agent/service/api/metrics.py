"""Prometheus metrics. They are read from the store, so any node reports for all."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

import sqlalchemy as sa
from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from corebank_agent.replay.result import Status
from corebank_agent.service import readiness
from corebank_agent.service.api.access import CurrentNode, require_viewer
from corebank_agent.service.models import Kind
from corebank_agent.service.node import Node
from corebank_agent.service.outages import Outages
from corebank_agent.service.store import Store
from corebank_agent.service.tables import ENDED_REPLAY, UNFINISHED, interventions, runs

router = APIRouter(tags=["service"], dependencies=[Depends(require_viewer)])

_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_ACTIVE = ("queued", "running", "waiting")
_COUNT = sa.func.count().label("n")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(node: CurrentNode) -> PlainTextResponse:
    return PlainTextResponse(generate_latest(_Collector(node, node.store)), media_type=CONTENT_TYPE_LATEST)


def _labelled(name: str, text: str, label: str, values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(name, text, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], float(value))
    return gauge


@dataclass
class _Collector:
    node: Node
    store: Store

    def collect(self) -> Iterator[Metric]:
        yield from self._ended()
        yield self._gauge(
            "corebank_runs_active", "Runs that have not ended", runs.c.state, UNFINISHED, _ACTIVE
        )
        kind, is_open = interventions.c.kind, interventions.c.state == "open"
        yield self._gauge(
            "corebank_interventions_open", "What waits for a person", kind, is_open, get_args(Kind)
        )
        oldest = sa.func.min(runs.c.created_at).filter(runs.c.state == "queued", runs.c.attempt == 1)
        (row,) = self.store.rows(sa.select(sa.func.sum(runs.c.losses).label("lost"), oldest.label("oldest")))
        losses, since = row["lost"], row["oldest"]
        yield CounterMetricFamily("corebank_attempts_lost", "Attempts cut off with their worker", losses or 0)
        age = time.time() - since if since else 0
        yield GaugeMetricFamily("corebank_queue_age_seconds", "How long the oldest new run has waited", age)
        yield GaugeMetricFamily("corebank_workers", "Workers that are alive", len(self.store.workers()))
        yield from self._troubles()
        if (backlog := self.node.machines.backlog()) is not None:
            yield GaugeMetricFamily("corebank_storage_backlog", "Ended runs that the storage lacks", backlog)

    def _troubles(self) -> Iterator[Metric]:
        node, now = self.node, time.time()
        reasons = node.readiness.reasons(draining=node.draining)
        holding = {each: each in reasons for each in readiness.MESSAGES}
        yield _labelled("corebank_not_ready", "Why a call could not run", "reason", holding)
        paused = {each.deployment: now - each.since for each in Outages(self.store).all()}
        yield _labelled(
            "corebank_deployment_paused_seconds", "How long a queue has been paused", "deployment", paused
        )
        free = {row["node"]: row["free_bytes"] for row in self.store.rows(readiness.LIVE_DISKS)}
        yield _labelled("corebank_evidence_free_bytes", "The room on a node's disk", "node", free)
        total, held = readiness.sessions(node.settings, self.store)
        yield GaugeMetricFamily("corebank_sessions", "Sessions that the workers may open", total)
        yield GaugeMetricFamily("corebank_sessions_held", "Sessions that are held for a person", held)
        kind = interventions.c.kind
        oldest = sa.select(kind, sa.func.min(interventions.c.created_at).label("at")).group_by(kind)
        ages = dict.fromkeys(get_args(Kind), 0.0)
        ages |= {
            row["kind"]: now - row["at"]
            for row in self.store.rows(oldest.where(interventions.c.state == "open"))
        }
        yield _labelled("corebank_intervention_age_seconds", "How long the oldest has waited", "kind", ages)

    def _gauge(self, name: str, text: str, by: sa.Column[str], test: Any, values: tuple[str, ...]) -> Metric:
        counts = {
            row[by]: row["n"] for row in self.store.rows(sa.select(by, _COUNT).where(test).group_by(by))
        }
        return _labelled(name, text, by.name, {value: counts.get(value, 0) for value in values})

    def _ended(self) -> list[Metric]:
        labels = ["capability", "deployment"]
        endings = CounterMetricFamily("corebank_runs", "Runs that have ended", labels=[*labels, "status"])
        times = HistogramMetricFamily("corebank_run_duration_seconds", "A run's last attempt", labels=labels)
        drift = CounterMetricFamily("corebank_runs_drifted", "Runs that needed a lower rung", labels=labels)
        tests = {status: runs.c.status == status for status in get_args(Status)} | {
            "drifted": runs.c.drift > 0
        }
        tests |= {f"le{s}": runs.c.duration_ms <= s * 1000 for s in _BUCKETS}
        counts = (sa.func.count().filter(test).label(name) for name, test in tests.items())
        by = runs.c["capability_id", "deployment"]
        query = sa.select(*by, *counts, _COUNT, sa.func.sum(runs.c.duration_ms).label("ms"))
        for row in self.store.rows(query.where(ENDED_REPLAY).group_by(*by)):
            values = [row["capability_id"], row["deployment"]]
            for status in filter(row.get, get_args(Status)):
                endings.add_metric([*values, status], row[status])
            buckets = [*((str(s), row[f"le{s}"]) for s in _BUCKETS), ("+Inf", row["n"])]
            times.add_metric(values, buckets, row["ms"] / 1000)
            drift.add_metric(values, row["drifted"])
        return [endings, times, drift]
