"""Seals the currencies that discovery saw, so that an amount in any other stops a replay."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from corebank_agent.capability.currencies import other_currency
from corebank_agent.capability.numbers import Amount, read_amount
from corebank_agent.capability.schema import ColumnSpec, InputSpec, OutputSpec, Read, ReadTable
from corebank_agent.discovery.compile import tables
from corebank_agent.discovery.compile.compiler import Compiler
from corebank_agent.discovery.trail import Taken
from corebank_agent.screen import reading
from corebank_agent.screen.echoes import marks_beside
from corebank_agent.screen.templates import Bindings

_AMOUNTS = ("money", "decimal")


def inputs_with_currencies(compiler: Compiler) -> dict[str, InputSpec]:
    """An input's currencies are those that the screens showed beside it once it was entered."""
    specs = compiler.task.input_specs()
    for name, spec in specs.items():
        if spec.type == "money" and spec.currency is None:
            marks = {
                mark
                for trail, bindings in _walks(compiler)
                for text in _texts_after(name, trail)
                for mark in marks_beside(text, bindings.inputs[name], bindings)
            }
            specs[name] = spec.replace(currency=sorted(marks) or None)
    return specs


def outputs_with_currencies(compiler: Compiler) -> dict[str, OutputSpec]:
    specs = compiler.outputs()
    for index, step in enumerate(compiler.steps):
        action = step.action
        if isinstance(action, Read):
            spec = specs[action.output]
            marks = _marks(compiler, action.output, spec, _texts_read(action.output, compiler))
            specs[action.output] = spec.replace(currency=marks)
        elif isinstance(action, ReadTable):
            rows = [row for each in compiler.samples(index) for row in tables.texts(action, each)]
            columns = {
                name: spec.replace(currency=_marks(compiler, name, spec, (row[name] for row in rows)))
                for name, spec in specs[action.output].columns.items()
            }
            specs[action.output] = specs[action.output].replace(columns=columns)
    return specs


def _walks(compiler: Compiler) -> Iterator[tuple[Sequence[Taken], Bindings]]:
    yield compiler.trail, compiler.bindings
    for each in compiler.rehearsals:
        yield from ((each.trail, sample.bindings) for sample in list(each.samples.values())[:1])


def _texts_after(name: str, trail: Sequence[Taken]) -> set[str]:
    entered = next((n for n, taken in enumerate(trail) if name in taken.planned.inputs), len(trail))
    return {
        text for taken in trail[entered:] for node in taken.after.nodes() for text in (node.name, node.value)
    }


def _texts_read(output: str, compiler: Compiler) -> Iterator[str]:
    for trail, bindings in _walks(compiler):
        for taken in trail:
            if isinstance(action := taken.step.action, Read) and action.output == output and taken.node:
                yield reading.text_at(action.target, taken.node, bindings)


def _marks(compiler: Compiler, name: str, spec: ColumnSpec, texts: Iterable[str]) -> list[str] | None:
    """What the task says, or else the marks that were seen. Bare zeros say nothing of a currency."""
    if spec.type not in _AMOUNTS or spec.currency is not None:
        return spec.currency
    locale, amounts = compiler.bindings.locale, list[Amount]()
    for text in texts:
        with suppress(ValueError):  # a blank
            amounts.append(read_amount(text, locale, negative=spec.negative))
    marks = sorted({mark for each in amounts for mark in each.marks})
    fullest = max((each.marks for each in amounts), key=len, default=())
    if other_currency(marks, fullest, locale):
        compiler.warnings.append(
            f"{name} is shown in {' and '.join(marks)}, and its value does not say which. "
            "Read its currency too, or read it as a string."
        )
    if not any(each.number or each.marks for each in amounts):
        compiler.warnings.append(f"No example has an amount for {name}, so its currency is not checked.")
        return None
    return marks
