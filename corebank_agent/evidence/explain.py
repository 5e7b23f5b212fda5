"""A run's evidence in words: what happened, where a value came from, and why a run stopped."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any, NamedTuple

from corebank_agent.capability.seal import load_capability
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.reader import Run, load_run
from corebank_agent.evidence.snapshots import NAME, VALUE
from corebank_agent.settings import Settings

Row = dict[str, Any]

_CHAIN_FIELDS = frozenset({"format", "seq", "time", "kind", "actor", "epoch", "prev", "hash"})
_SHOWN_WITH_A_STOP = ("recovery", "approval", "intent", "lease", "resumed")


class Section(NamedTuple):
    title: str
    facts: list[tuple[str, str]]


def summary(run: Run) -> Section:
    about, result = _about(run), run.result
    error = result.get("error") or {}
    return _section(
        f"{_ending(run)}  {run.run_id}",
        capability=about.get("capability"),
        hash=about.get("content_hash"),
        deployment=about.get("deployment"),
        planner=about.get("planner"),
        caller=about.get("caller"),
        workflow=about.get("parent"),
        started=about.get("started_at") or about.get("time"),
        took=result.get("duration_ms") and f"{result['duration_ms']} ms",
        inputs=pairs(about.get("inputs") or {}),
        outputs=pairs(result.get("outputs") or {}),
        outcome=(result.get("outcome") or {}).get("code"),
        error=error and f"{error.get('code')}: {error.get('message')}",
        effect=result.get("effect"),
        warnings="\n".join(result.get("warnings") or ()),
        folder=run.folder,
    )


def details(row: Row) -> str:
    """A row's own fields, without those that every row has."""
    return pairs({key: value for key, value in row.items() if key not in _CHAIN_FIELDS})


def pairs(values: dict[str, Any]) -> str:
    return "  ".join(
        f"{key}={_short(value)}" for key, value in values.items() if value not in (None, "", [], {})
    )


def why(settings: Settings, run: Run, output: str | None) -> list[Section]:
    """Explain one output, or else the run's ending."""
    reads = {row.get("output"): row for row in run.rows_of("read")}
    discovery = _discovery_behind(settings, run)
    if output is not None and output not in reads:
        known = f"It read {', '.join(map(str, reads))}." if reads else "It read nothing."
        raise CorebankError(
            "output_not_found", f"{run.run_id} did not read an output named {output}. {known}"
        )
    sections = []
    if output is None and not (run.result.get("status") == "success" and reads):
        section, step = _why_it_ended(run)
        return [section, *_decision(discovery, step, with_prompt=False)]
    for name in [output] if output else reads:
        sections.append(_why_value(run, reads[name]))
        sections += _decision(discovery, reads[name].get("step"), with_prompt=output is not None)
    return sections


def _discovery_behind(settings: Settings, run: Run) -> Run | None:
    """The discovery of the capability that `run` replayed, if the capability is unchanged."""
    about = _about(run)
    with suppress(CorebankError):
        if run.run_id.startswith("dis-"):
            return load_run(settings, run.run_id)
        for path in settings.capabilities_dir.glob("*.yaml"):
            capability = load_capability(path) if path.stem == about.get("capability") else None
            if capability and capability.content_hash == about.get("content_hash"):
                return load_run(settings, capability.provenance.discovered_by.run_id)
    return None


def _why_value(run: Run, read: Row) -> Section:
    about, step = _about(run), read.get("step")
    found = _last(run, "resolved", step)
    rung, recorded = read.get("rung") or found.get("rung"), found.get("recorded")
    changes = [
        row for row in run.rows_of("gate") if (row.get("moment"), row.get("verdict")) == ("output", "change")
    ]
    return _section(
        f"{read.get('output')} = {_short(read.get('value'))}",
        shown=_short(read["text"]) if read.get("text") is not None else None,
        node=_node(run, read),
        snapshot=_snapshot(run, read),
        step=_step(run, step),
        rung=rung and (rung if recorded in (None, rung) else f"{rung}, recorded as {recorded}"),
        policy="\n".join(f"{row.get('rule')} masked outputs: {row.get('reason')}" for row in changes),
        capability=about.get("capability"),
        hash=about.get("content_hash"),
        row=read.get("seq"),
    )


def _why_it_ended(run: Run) -> tuple[Section, str | None]:
    about, result, error = _about(run), run.result, run.result.get("error") or {}
    # A run that went on after a stop was not ended by it.
    stop = _last(run, "stop") if error or not result else {}
    if error and stop.get("code") != error.get("code"):
        stop = {}
    cause = {key: value for key, value in (stop | error).items() if value is not None}
    step = cause.get("step") or _last(run, "step").get("step")
    code = cause.get("code") or (result.get("outcome") or {}).get("code")
    shown = stop if stop.get("snapshot") else next((r for r in reversed(run.rows) if r.get("snapshot")), {})
    gates = [row for row in run.rows_of("gate") if row.get("verdict") in ("deny", "ask")]
    told = sorted([*gates, *run.rows_of(*_SHOWN_WITH_A_STOP)], key=lambda row: row.get("seq", 0))
    said = f"Wanted {cause.get('wanted')}; found {cause.get('found')}."
    section = _section(
        _ending(run) + (f"  {code}" if code else "") + (f" at step {step}" if step else ""),
        wanted=cause.get("wanted"),
        found=cause.get("found"),
        message=str(cause.get("message", "")).removeprefix(said).strip(),
        step=_step(run, step),
        snapshot=_snapshot(run, shown),
        screenshot=stop.get("screenshot") and run.folder / stop["screenshot"],
        before="\n".join(f"row {row.get('seq')}: {row['kind']}  {details(row)}" for row in told),
        effect=result.get("effect") or ("unknown" if run.rows_of("intent") else None),
        capability=about.get("capability"),
        hash=about.get("content_hash"),
    )
    return section, step


def _decision(discovery: Run | None, step: str | None, *, with_prompt: bool) -> list[Section]:
    number = (discovery.record.get("steps") or {}).get(step) if discovery else None
    if discovery is None or number is None:
        return []
    sections = []
    for row in (row for row in discovery.rows_of("decision") if row.get("n") == number):
        prompt = discovery.files.get(str(row.get("prompt") or row.get("prompt_file")))
        sections.append(
            _section(
                f"Step {step} was chosen at decision {number} of {discovery.run_id}",
                planner=row.get("planner"),
                reason=row.get("reason"),
                sure=None if row.get("sure") is None else _short(row["sure"]),
                moves=_lines(row.get("moves")),
                notes=_lines(row.get("notes")),
                prompt=prompt,
                asked=prompt.read_text("utf-8", errors="replace").strip() if prompt and with_prompt else None,
            )
        )
    return sections


def _about(run: Run) -> Row:
    return _last(run, "run_started") | run.record


def _ending(run: Run) -> str:
    status = run.result.get("status") or ("ended" if run.record else "not finished")
    return str(status).replace("_", " ").upper()


def _last(run: Run, kind: str, step: str | None = None) -> Row:
    return next((row for row in reversed(run.rows_of(kind)) if step in (None, row.get("step"))), {})


def _step(run: Run, step: str | None) -> str | None:
    words = step and _last(run, "step", step).get("words")
    return f"{step}: {words}" if words else step


def _node(run: Run, row: Row) -> str | None:
    if found := run.node(str(row.get("snapshot")), str(row.get("node"))):
        frame, node = found
        holds = f" holding {_short(node[VALUE])}" if node[VALUE] else ""
        return f'{row["node"]}: {node[0]} {_short(node[NAME])}{holds} in frame "{frame.get("name")}"'
    return row.get("node")


def _snapshot(run: Run, row: Row) -> str | None:
    if not (ref := row.get("snapshot")):
        return None
    if ref not in run.snapshots:
        return f"{ref}, which is not in the folder"
    found = run.node(ref, str(row.get("node")))
    frames = [found[0]] if found else run.snapshots[ref]["frames"]
    return "\n".join(
        f"{ref}, frame {frame.get('name')}: {_short(frame.get('title') or '')} at {frame.get('url')}"
        for frame in frames
    )


def _section(title: str, **facts: object) -> Section:
    return Section(title, [(name, str(fact)) for name, fact in facts.items() if fact])


def _lines(value: Any) -> str | None:
    if not isinstance(value, list):
        return None if value is None else str(value)
    return "\n".join(pairs(item) if isinstance(item, dict) else str(item) for item in value)


def _short(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}… ({len(text)} characters)"
