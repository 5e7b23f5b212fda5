"""Always takes the option with the best score, which makes discovery a best-first search."""

from __future__ import annotations

from corebank_agent.discovery.explore.loop import Decision, Loop, Traits

CLEAR_LEAD = 0.15


class LocalPlanner:
    name = "local"
    traits = Traits(timed=True)
    model: str | None = None

    async def decide(self, loop: Loop) -> Decision:
        self.model = loop.ranker.model
        options = loop.options()
        best = options[0]
        lead = best.score - options[1].score if len(options) > 1 else 1.0
        reason = f"{best.suggestion.words}: the best of {len(options)} options, at {best.score:.2f}"
        return Decision(reason, option=best, sure=lead >= CLEAR_LEAD)
