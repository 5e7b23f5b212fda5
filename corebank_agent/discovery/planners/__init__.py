"""The planners, which choose the moves. All of them go through the same loop, gates, compiler and proof."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from corebank_agent.errors import CorebankError

if TYPE_CHECKING:
    from corebank_agent.discovery.explore.loop import Planner
    from corebank_agent.settings import Settings


def default_planner() -> str:
    return "llm" if os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL") else "local"


def make_planner(name: str, settings: Settings) -> Planner:
    """Make a planner that needs no person or agent. Each is imported late, to keep start-up quick."""
    if name == "local":
        from corebank_agent.discovery.planners.local.planner import LocalPlanner

        return LocalPlanner()
    if name == "llm":
        from corebank_agent.discovery.planners.llm.planner import LlmPlanner

        return LlmPlanner(settings)
    raise CorebankError("planner_unavailable", f"The planner {name} cannot be used here. Use llm or local.")
