"""What a reviewer reads before approving a capability."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from corebank_agent.capability.contract import signature
from corebank_agent.capability.schema import Capability, Check, Step
from corebank_agent.capability.words import check_in_words, step_in_words, write_in_words
from corebank_agent.screen.confirmation import weak_confirmation
from corebank_agent.settings import Settings

_MAX_REPORT = 200_000


def describe(capability: Capability, state: str) -> Iterator[str]:
    yield f"{capability.ref}  {state}  {'writes' if capability.writes else 'read-only'}"
    yield capability.description
    yield f"\n{signature(capability)}"
    if capability.secrets:
        yield f"Secrets: {', '.join(capability.secrets)}"
    yield f"Starts at: {capability.entrypoint.url_pattern}"
    yield from _steps("Sign-on", capability.sign_on, capability)
    yield from _steps("Steps", capability.steps, capability)
    if capability.read_back:
        yield from _steps("Read-back", capability.read_back.steps, capability)
    if capability.outcomes:
        yield "\nOutcomes"
    for code, outcome in capability.outcomes.items():
        screen = capability.screens[outcome.screen]
        when = f"after {outcome.after}" if outcome.after else "at the start"
        yield f"  {code}: {when}, {_checks([*screen.shows, *screen.record])}"
    if capability.recovery:
        yield "\nRecovery"
    for rule in capability.recovery:
        yield f"  {rule.id}: on {rule.screen or rule.when}, at most {rule.max_attempts} attempt(s)"
        yield from (f"     {step_in_words(step)}" for step in rule.steps)
    by = capability.provenance.discovered_by
    yield f"\nDiscovered in {by.run_id} by the {by.planner} planner" + (f" ({by.model})" if by.model else "")
    yield str(capability.content_hash)
    yield from warnings(capability)


def warnings(capability: Capability) -> list[str]:
    said = (*capability.provenance.warnings, weak_confirmation(capability))
    return [f"Warning: {warning}" for warning in said if warning]


def discovery_report(settings: Settings, capability: Capability) -> str | None:
    """The report in the discovery's evidence. A capability cannot point this outside the evidence folder."""
    place = settings.home / capability.provenance.transcript_ref
    try:
        report = ((place.parent if place.suffix else place) / "report.md").resolve()
        if not report.is_relative_to(settings.evidence_dir.resolve()):
            return None
        return report.read_text(encoding="utf-8", errors="replace")[:_MAX_REPORT]
    except (OSError, ValueError):
        return None


def _steps(title: str, steps: Sequence[Step], capability: Capability) -> Iterator[str]:
    if steps:
        yield f"\n{title}"
    showing = None
    for number, step in enumerate(steps, 1):
        if step.screen and step.screen != showing and (record := capability.screens[step.screen].record):
            yield f"      Check that {_checks(record)}."
        showing = step.screen
        yield f"  {number:>2}. {step_in_words(step)}"
        yield from (f"      {line}" for line in write_in_words(step))


def _checks(checks: Sequence[Check]) -> str:
    return " and ".join(map(check_in_words, checks))
