"""The table of error codes agrees with the source and the manual. Run this module to rewrite the manual."""

import ast
import gc
import re
from functools import cache
from pathlib import Path
from typing import get_args, get_origin, get_type_hints

from corebank_agent.errors import ErrorCode, Stop, code_info, error_codes

ROOT = Path(__file__).parent.parent
MANUAL = ROOT / "docs" / "results.md"
GENERATED = re.compile(r"(?<=<!-- Generated from error_codes.toml -->\n).*(?=<!-- End -->)", re.DOTALL)
HEADINGS = {"needs_human": "Status `needs_human`", "either": "Either status", "failed": "Status `failed`"}


def tables() -> str:
    lines = []
    for status, heading in HEADINGS.items():
        lines += [
            "",
            f"### {heading}",
            "",
            "| Code | Meaning | Advice | Retry | Held | HTTP |",
            "|---" * 6 + "|",
        ]
        for code, row in error_codes().items():
            if row.status == status:
                http = "" if status == "needs_human" else str(row.http)
                cells = [
                    f"`{code}`",
                    row.meaning,
                    row.advice,
                    row.retry or "no",
                    "yes" if row.may_hold else "no",
                ]
                lines.append(f"| {' | '.join([*cells, http])} |")
    return "\n".join([*lines, "", ""])


@cache
def source() -> list[ast.AST]:
    files = (ROOT / "corebank_agent").rglob("*.py")
    gc.disable()  # Python 3.11's parser fails if a finalizer that runs meanwhile formats a traceback.
    try:
        trees = [ast.parse(path.read_text("utf-8")) for path in files]
    finally:
        gc.enable()
    nodes = (node for tree in trees for node in ast.walk(tree))
    return [node for node in nodes if not isinstance(node, ast.Name | ast.Attribute | ast.expr_context)]


def strings(node: ast.AST | None) -> set[str]:
    if isinstance(node, ast.IfExp):
        return strings(node.body) | strings(node.orelse)
    return {node.value} if isinstance(node, ast.Constant) and isinstance(node.value, str) else set()


@cache
def raised() -> dict[str, set[str]]:
    """The literals that are passed to a parameter called `code`, or assigned to that name, by callee."""
    places = {"Stop": 0, "CorebankError": 0, "__init__": 0}
    for node in source():
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name != "__init__":
            names = [each.arg for each in node.args.args if each.arg != "self"]
            if "code" in names:
                places[node.name] = names.index("code")
    found: dict[str, set[str]] = {}
    for node in source():
        by, values = "", []
        if isinstance(node, ast.Call):
            by = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
            values = [each.value for each in node.keywords if each.arg == "code"]
            values += node.args[places[by] :][:1] if by in places else []
        elif isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "code":
            values = [node.value]
        elif isinstance(node, ast.Dict):
            values = [
                value for key, value in zip(node.keys, node.values, strict=True) if "code" in strings(key)
            ]
        elif isinstance(node, ast.Tuple) and len(node.elts) == 2:  # (code, message)
            is_message = any(re.fullmatch(r"[A-Z].* .*\.", text) for text in strings(node.elts[1]))
            values = node.elts[:1] if is_message and "_" in ast.unparse(node.elts[0]) else []
        for value in values:
            found.setdefault(by, set()).update(filter(re.compile("[a-z_]+").fullmatch, strings(value)))
    return found


def test_every_code_that_is_raised_is_in_the_table():
    assert set().union(*raised().values()) - set(error_codes()) == set()


def test_every_code_in_the_table_is_raised():
    compared = {id(part) for node in source() if isinstance(node, ast.Compare) for part in ast.walk(node)}
    # Some codes reach their exception through a variable, so any use but a comparison counts.
    used = {text for node in source() if id(node) not in compared for text in strings(node)}
    assert set(error_codes()) - used == set()


def test_each_code_is_raised_with_its_status():
    assert [code for code in raised()["Stop"] if code_info(code).status == "failed"] == []
    assert [code for code in raised()["CorebankError"] if code_info(code).status == "needs_human"] == []


def test_each_row_is_complete_and_well_typed():
    types = get_type_hints(ErrorCode)
    for code, row in error_codes().items():
        assert row.meaning.endswith(".") and row.advice.endswith("."), code
        assert row.status in get_args(types["status"]), code
        for name in ("retry", "batch"):
            choices = next(each for each in get_args(types[name]) if get_origin(each))
            assert getattr(row, name) in (None, *get_args(choices)), code


def test_the_manual_shows_the_table():
    assert GENERATED.findall(MANUAL.read_text("utf-8")) == [tables()], (
        "Run `python -m tests.test_error_codes`."
    )


def test_a_stop_takes_its_codes_advice_unless_it_is_given_other_advice():
    assert (
        Stop("recovery_exhausted", "a page", "none").message == "Wanted a page; found none. Try again later."
    )
    assert Stop("recovery_exhausted", "a page", "none", "Call.").message == "Wanted a page; found none. Call."
    assert Stop("recovery_exhausted", "a page", "none", "").message == "Wanted a page; found none."


if __name__ == "__main__":
    MANUAL.write_text(GENERATED.sub(lambda _: tables(), MANUAL.read_text("utf-8")), "utf-8")
