import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from corebank_agent.discovery.task import Task, load_task
from corebank_agent.errors import CorebankError

ROOT = Path(__file__).parent.parent
HEAD = "id: bank.find\ngoal: Find it.\n"
FULL = """\
id: bank.pay
goal: Pay the café’s bill.
start: menu
writes: yes
locale: de-DE
hints: Payments > New
notes:
inputs:
  account: 007
  rate: 1.10
  urgent: no
  day: 2027-01-02
  amount: {example: 25, type: money}
  memo: {optional: true}
outputs:
  receipt: string
  lines: {type: table, columns: {posted: date, amount: {type: money, optional: true}}}
  others: table
check_with:
  - amount: 40.1
outcomes:
  not_found: {account: 000, description: No such account.}
  too_much: {amount: 9999, after_write: true}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content):
        Path("t.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_task("t.yaml")

    return load


def test_short_forms_are_filled_out_and_scalars_stay_as_typed(load):
    task = load(FULL)
    examples = {"account": "007", "rate": "1.10", "urgent": "no", "day": "2027-01-02", "amount": "25.00"}
    assert task.examples() == examples
    assert task.check_with == [examples | {"amount": "40.10"}]
    assert task.outcomes["not_found"].inputs == {"account": "000"}
    assert task.outcomes["not_found"].description == "No such account."
    assert task.outcomes["too_much"].after_write
    assert task.outputs["lines"].columns["posted"].type == "date"
    assert (task.start, task.locale, task.hints, task.writes) == ("/menu", "de_DE", ["Payments > New"], True)
    assert Task.model_validate(task.model_dump()).model_dump() == task.model_dump()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load(FULL.replace("\n", "\r\n").encode(encoding)) == load(FULL)


def test_a_file_pasted_from_a_chat_reads_the_same(load):
    pasted = FULL.replace("\n  ", "\n\xa0\xa0").replace("goal: ", "goal:\xa0")
    assert load(f"```yaml\n{pasted}```\n") == load(FULL)


def test_an_example_file_is_found_beside_the_task(tmp_path):
    (tmp_path / "rows.csv").write_text("x")
    (tmp_path / "t.yaml").write_text(HEAD + "inputs: {rows: {type: file, example: rows.csv}}")
    assert load_task(tmp_path / "t.yaml").examples() == {"rows": str(tmp_path / "rows.csv")}


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("input: {a: 1}", "line 3: input: unknown key. Did you mean 'inputs'?"),
        ("inputs:\n  a:\n    exmaple: 1", "line 5: inputs.a.exmaple: unknown key. Did you mean 'example'?"),
        ("inputs:\n  a:", "line 4: inputs.a: it needs an `example`: a real value that discovery can try."),
        (
            "inputs:\n  No 1: 1",
            "line 4: inputs.No 1: a name takes lower-case letters, digits and _, and starts with a letter.",
        ),
        (
            "outputs:\n  a: cash",
            "line 4: outputs.a: expected 'string', 'integer', 'decimal', 'money', 'percent', 'date', "
            "'time', 'datetime', 'boolean', 'enum', "
            "'table' or 'file'.",
        ),
        ("outputs:\n  a: enum", "line 4: outputs.a: `type: enum` and a list of `values` go together."),
        (
            "outputs:\n  a: {type: date, format: dd/mm/yyyy}",
            "line 4: outputs.a.format: a date format needs a day, a month and a year, such as '%d/%m/%Y'.",
        ),
        (
            "inputs: {account: 1}\noutcomes:\n  gone:\n    acount: 2",
            "line 6: outcomes.gone.acount: there is no such input. Did you mean 'account'?",
        ),
        (
            "inputs: {a: {example: 1, pattern: '[0-9]', sensitive: true}}\ncheck_with:\n- a: xyz",
            "line 5: check_with[0].a: the value does not match the pattern [0-9].",
        ),
        ("writes: maybe", "line 3: writes: expected true or false."),
        ("locale: english", "line 3: locale: 'english' is not a locale. Write one such as en_US or de_DE."),
        (
            "start: http://bank.test/",
            "line 3: start: give a path, such as /login. The host comes from --base-url or the deployment.",
        ),
        ("goal: Again.", "line 3: 'goal' is already given on line 2. Keep one."),
        ("---\nid: b", "line 4: a second document. Keep one to a file."),
        ("hints: " + "[" * 100_000, "line 3: nested deeper than the limit of 32."),
        (
            "hints: !!python/name:os.system",
            "line 3: YAML tags are not allowed. Quote text that starts with !.",
        ),
        (
            "hints: &a [*a]",
            "line 3: YAML anchors and aliases are not allowed. "
            "Write the value out, and quote text that starts with & or *.",
        ),
    ],
    ids=lambda text: text[:24],
)
def test_a_fault_names_its_line_and_the_fix(load, rest, message):
    with pytest.raises(CorebankError) as refusal:
        load(HEAD + rest)
    assert (refusal.value.code, refusal.value.message) == ("task_invalid", f"t.yaml, {message}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", r"line 1: 'goal' is missing\. Add it\."),
        ("- a", "line 1: expected a mapping"),
        (HEAD + "inputs:\n\ta: 1", "line 4: not valid YAML .* Indent with spaces, not tabs"),
        (HEAD + "hints: [a, b\nwrites: true\n", "line 3: not valid YAML"),
        (HEAD + "#" * 1_000_000, "over the limit of 1 MB"),
        (b"PK\x03\x04\x81", "is not text"),
        (HEAD + 'hints: ["\\ud800"]', "line 3"),
        ("%YAML 9.9\n---\n" + HEAD, "line 1"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_task_is_refused(load, content, message):
    with pytest.raises(CorebankError, match=message):
        load(content)


@pytest.mark.parametrize("path", sorted(ROOT.glob("capabilities/tasks/*.yaml")), ids=lambda path: path.stem)
def test_the_committed_tasks_fit_the_published_schema(path):
    schema = json.loads((ROOT / "docs/schema/task.schema.json").read_text())
    jsonschema.Draft202012Validator(schema).validate(YAML(typ="safe").load(path))
    assert load_task(path).id == path.stem
