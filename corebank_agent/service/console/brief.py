"""Runs and cards without what grows with a workflow's rows, for the pages that ask for them every second."""

from __future__ import annotations

from corebank_agent.service.models import Intervention, Json, Run, kind_of


def brief_run(run: Run) -> Run:
    if run.kind != "workflow" or run.result is None:
        return run
    listed = run.result.would_send
    less: Json = {
        "rows": None,
        "writes": [],
        "outputs": None,
        "would_send": listed and listed | {"writes": []},
    }
    return run.model_copy(update={"result": run.result.model_copy(update=less)})


def brief_card(card: Intervention) -> Intervention:
    if kind_of(card.run_id) != "workflow":
        return card
    return card.model_copy(update={"detail": card.detail | {"writes": [], "shown": {}}})
