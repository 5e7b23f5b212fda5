import json
import random
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from corebank_agent.capability.contract import input_schema, output_schema, signature
from corebank_agent.capability.diff import diff
from corebank_agent.capability.schema import Capability
from corebank_agent.capability.seal import content_hash, dump_capability, load_capability, load_unsealed, seal
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import BusinessOutcome, Error, Result

FIXTURE = Path(__file__).parent / "fixtures/capability-format-1.yaml"
TEXT = FIXTURE.read_text()
DATA = YAML(typ="safe").load(TEXT)
SAMPLE = load_capability(FIXTURE)


@pytest.fixture
def edited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def edited(old, new):
        assert old in TEXT
        Path("c.yaml").write_text(TEXT.replace(old, new, 1))
        return "c.yaml"

    return edited


def shuffled(value, chance):
    if isinstance(value, dict):
        return {key: shuffled(value[key], chance) for key in chance.sample(list(value), len(value))}
    return [shuffled(item, chance) for item in value] if isinstance(value, list) else value


def mutations(value):
    """Each copy of `value` with one leaf changed, one entry gone, or one list reversed."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: changed} for changed in mutations(item))
    elif isinstance(value, list):
        yield value[::-1]
        for index, item in enumerate(value):
            yield from ([*value[:index], changed, *value[index + 1 :]] for changed in mutations(item))
    else:
        yield not value if isinstance(value, bool) else value + type(value)(1)


def test_the_format_1_sample_is_written_back_with_the_same_keys_and_values(tmp_path):
    text = dump_capability(SAMPLE)
    assert json.dumps(YAML(typ="safe").load(text)) == json.dumps(DATA)
    assert text.count("\n") < TEXT.count("\n")
    (tmp_path / "c.yaml").write_text(text)
    assert load_capability(tmp_path / "c.yaml") == SAMPLE


def test_the_transfer_is_short_and_is_written_back_unchanged():
    path = Path(__file__).parents[1] / "capabilities/memberdesk.transfer@1.1.0.yaml"
    transfer = load_capability(path)
    assert dump_capability(transfer) == path.read_text()
    assert path.read_text().count("\n") < 200
    assert not [name for name in transfer.screens if name.endswith("_2")]


@pytest.mark.parametrize("seed", range(4))
def test_layout_does_not_change_the_hash(tmp_path, seed):
    text = "# Reviewed.\n" + json.dumps(shuffled(DATA, random.Random(seed)), indent=seed + 1)
    (tmp_path / "c.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_capability(tmp_path / "c.yaml") == SAMPLE


def test_quoting_and_stated_defaults_do_not_change_the_hash(edited):
    assert load_capability(edited("'007'", "007")) == SAMPLE
    assert load_capability(edited("additionalProperties: false", "additionalProperties: False")) == SAMPLE
    assert load_capability(edited("  risk: safe\n", "  conditional: false\n")) == SAMPLE


def test_any_change_of_meaning_changes_the_hash():
    changed = 0
    for data in random.Random(0).sample(list(mutations(DATA | {"content_hash": SAMPLE.content_hash})), 250):
        try:
            capability = Capability.model_validate(data)
        except ValueError:
            continue
        differs = capability.model_dump(exclude={"content_hash"}) != SAMPLE.model_dump(
            exclude={"content_hash"}
        )
        assert (content_hash(capability) != SAMPLE.content_hash) == differs
        changed += differs
    assert changed > 50


@settings(derandomize=True, database=None, deadline=None, max_examples=8)
@given(st.lists(st.text() | st.text(" :#-?,[]{}'\"\\\n\t\x85\u2028\xa0\ufeff~a0", max_size=6), min_size=20))
def test_any_text_survives_the_file(tmp_path_factory, texts):
    texts = [*texts, "null", "~", "", "1e3", "true", "a - b", "- a", "x" * 300]
    step = {"type": "tool", "name": "t", "input_schema": {"enum": [*texts, 1, 2.5, 1e-7, None, True, 2**63]}}
    step["input_schema"] |= dict.fromkeys(texts, "x")
    base = {key: DATA[key] for key in ("format", "id", "version", "description", "entrypoint", "provenance")}
    capability = seal(Capability(**base, background=texts, steps=[{"id": "a", "action": step}]))
    path = tmp_path_factory.getbasetemp() / "any-text.yaml"
    path.write_bytes(dump_capability(capability).encode())
    assert load_capability(path) == capability


@pytest.mark.parametrize(
    ("old", "new"), [("irreversible", "safe"), ("'007'", "7"), ("default: '1'", "default: 1")]
)
def test_an_edit_is_refused(edited, old, new):
    with pytest.raises(CorebankError) as refusal:
        load_capability(edited(old, new))
    assert refusal.value.code == "capability_tampered"
    assert refusal.value.message == (
        "c.yaml has changed since it was sealed. Restore it, or make it a new draft version with: "
        "corebank seal c.yaml"
    )


def test_a_newer_format_is_refused(edited):
    with pytest.raises(CorebankError) as refusal:
        load_capability(edited("format: 1\n", "format: 2\nnovelty: x\n"))
    assert (
        refusal.value.message
        == "c.yaml has format 2, and this release reads format 1. Upgrade corebank-agent."
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "id: agree",
            "id: open_menu",
            "steps[4].id: another step is already called 'open_menu'. Rename one.",
        ),
        ("expect: paid", "expect: payd", "steps[7].expect: there is no screen 'payd'. Did you mean 'paid'?"),
        ("$input: speed", "$input: sped", "value.$input: there is no input 'sped'. Did you mean 'speed'?"),
        ("$totp: otp", "$totp: key", "value.$totp: there is no secret 'key'. Choose from: password, otp."),
        (
            "from {account}",
            "from {acount}",
            "name.value: there is no input 'acount'. Did you mean 'account'?",
        ),
        ("after: quote", "after: quot", "after: there is no step 'quot'. Did you mean 'quote'?"),
        (
            "  receipt: {}",
            "  fee: {}\n  receipt: {}",
            "fee: no step reads it. Add one, or remove the output.",
        ),
        (
            "risk: safe",
            "risk: irreversible",
            "sign_on may be repeated, so it cannot hold an irreversible step.",
        ),
        ("hints: {css", "hint: {css", "steps[1].action.target.hint: unknown key. Did you mean 'hints'?"),
        (
            "{$input: account}",
            "[a]",
            "steps[1].action.value: expected a mapping with one of the keys input, secret, totp, text.",
        ),
    ],
)
def test_a_broken_reference_names_its_line(edited, old, new, message):
    line = TEXT[: TEXT.index(old)].count("\n") + 1
    with pytest.raises(CorebankError) as refusal:
        load_unsealed(edited(old, new))
    assert refusal.value.message.startswith(f"c.yaml, line {line}: ")
    assert refusal.value.message.endswith(message)


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("value: Branch", "value: Office", []),
        ("inputs:\n", "inputs:\n  memo: {optional: true}\n", []),
        ("inputs:\n", "inputs:\n  memo: {}\n", ["input memo is now required"]),
        ("[Standard, Same day]", "[Standard]", ["input speed may refuse values that it took"]),
        ("receipt: {}", "receipt: {optional: true}", ["output receipt can now be null"]),
        ("posted: {type: date}", "posted: {}", ["output history.posted was date and is now string"]),
    ],
)
def test_diff_finds_the_one_change_and_whether_callers_break(edited, old, new, breaks):
    found = diff(SAMPLE, load_unsealed(edited(old, new)))
    assert (len(found.changes), found.breaks, found.contract_broken) == (1, breaks, bool(breaks))


def test_diff_reports_steps_that_changed_places():
    swapped = SAMPLE.model_copy(update={"sign_on": SAMPLE.sign_on[::-1]})
    assert [(change.kind, change.path) for change in diff(SAMPLE, swapped).changes] == [
        ("reordered", "sign_on")
    ]


def test_the_signature():
    assert signature(SAMPLE) == (
        "bank.pay_bill(account: string, amount: money, due?: date, speed: enum[Standard, Same day], "
        "invoice?: file) -> {receipt: string, balance: money, history: table[posted: date, amount?: money], "
        "advice: file} | account_not_found"
    )


def test_the_input_schema_matches_a_pattern_as_a_whole():
    validator = jsonschema.Draft202012Validator(input_schema(SAMPLE))
    arguments = {"account": "007", "amount": "1.50", "speed": "Standard"}
    assert validator.is_valid(arguments)
    for wrong in ({"account": "x7"}, {"speed": "Slow"}, {"amount": "$1"}, {"other": "x"}):
        assert not validator.is_valid(arguments | wrong)


def test_the_output_schema_fits_every_status_and_refuses_wrong_types():
    schema = output_schema(SAMPLE)
    assert schema["properties"].keys() == Result.model_fields.keys() - {"rows", "runs"}  # a workflow's own

    def fits(status, **parts):
        result = Result(status=status, capability=SAMPLE.ref, run_id="rep-1", **parts)
        return jsonschema.Draft202012Validator(schema).is_valid(result.model_dump(mode="json"))

    outputs = {
        "receipt": "R1",
        "balance": "-1.00",
        "history": {"rows": [{"posted": "2027-02-03", "amount": None}], "truncated": False, "pages": 1},
        "advice": {"name": "a.pdf", "size": 1, "sha256": "0" * 64, "path": "a.pdf"},
    }
    assert fits("success", outputs=outputs)
    assert fits("business_outcome", outcome=BusinessOutcome(code="account_not_found", data={}))
    assert fits("failed", error=Error(code="c", message="m"))
    assert fits("needs_human", error=Error(code="c", message="m", step="pay"), effect="unknown")
    assert not fits("success", outputs=outputs | {"balance": 1.0})
    assert not fits("business_outcome", outcome=BusinessOutcome(code="undeclared", data={}))
