"""Moves as an agent writes them, and the names that count as writes."""

import pytest

from corebank_agent.discovery.moves import IllegalMove
from corebank_agent.discovery.planners.agent_text import parse_move
from corebank_agent.discovery.risk import suggests_write
from corebank_agent.evidence.redaction import Redactor


@pytest.mark.parametrize(
    ("line", "move"),
    [
        ("back", {"do": "back"}),
        ("type n4 O'Brien  and a=b", {"do": "type", "node": "n4", "value": "O'Brien and a=b"}),
        ('type n4 "risk=none  \\"x\\""', {"do": "type", "node": "n4", "value": 'risk=none  "x"'}),
        ('type n4 ""', {"do": "type", "node": "n4", "value": ""}),
        ("click n9 risk=irreversible", {"do": "click", "node": "n9", "risk": "irreversible"}),
        ("read n3 case 17", {"do": "read", "node": "n3", "output": "case", "value": "17"}),
        (
            'read n3 rows day="Posted on" next=n8',
            {"do": "read", "node": "n3", "output": "rows", "next": "n8", "arguments": {"day": "Posted on"}},
        ),
    ],
)
def test_a_move_on_one_line(line, move):
    assert parse_move(line).model_dump(exclude_defaults=True) == move


@pytest.mark.parametrize(
    ("line", "cause"),
    [("", "one of: click"), ("tap n1", "one of: click"), ("click", "no node"), ("click n1 risk=low", "risk")],
)
def test_a_faulty_move_names_its_cause(line, cause):
    with pytest.raises(IllegalMove, match=cause):
        parse_move(line)


@pytest.mark.parametrize(
    ("name", "writes"),
    [("Show issue:", False), ("Find transfer", False), ("Find and delete", True), ("Issue card", True)],
)
def test_a_noun_after_a_verb_that_only_looks_is_no_write(name, writes):
    assert suggests_write(name) == writes


def test_a_sealed_file_is_not_taken_for_an_address():
    said = Redactor().text("Sealed site.pay@1.0.0.yaml for ann@1.0.0.example.org")
    assert said == "Sealed site.pay@1.0.0.yaml for [redacted e-mail]"
