import pytest

from corebank_agent.capability.pattern_words import pattern_in_words
from corebank_agent.capability.schema import InputSpec
from corebank_agent.capability.values import InvalidInputs, validate_inputs


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("^[0-9]+$", "one or more digits"),
        (r"\d{5}", "5 digits"),
        (r"AC-\d{4,6}", '"AC-", then 4 to 6 digits'),
        (r"[A-Z]\d{3,}[a-z]?", "1 capital letter, then 3 or more digits, then optionally 1 small letter"),
        ("[A-Za-z0-9.]*", 'any number of letters or digits or "."'),
        (r"^(\d{5}|X[1-4])$", '5 digits; or "X", then 1 digit (1 to 4)'),
        (r"[^0-9]+", None),
        (r"(ab)+\d", None),
        (r"[a|b]", None),
        (r"\w+", None),
        (r"(?i)abc", None),
    ],
)
def test_a_pattern_is_put_into_words_or_not_at_all(pattern, words):
    assert pattern_in_words(pattern) == words


def test_each_bad_input_has_its_fault_in_words():
    specs = {
        "pin": InputSpec(pattern="[0-9]{4}", sensitive=True),
        "code": InputSpec(pattern="(ab)+"),
        "lines": InputSpec(type="table", columns={"item": {"pattern": "[A-Z]+"}}),
        "note": InputSpec(),
    }
    with pytest.raises(InvalidInputs) as refused:
        validate_inputs(specs, {"pin": "12", "code": "x", "lines": [{"item": "7"}], "note": "fine"})
    fields = refused.value.fields
    assert fields.pop("lines").endswith("'7' does not fit. This takes one or more capital letters.")
    assert fields == {
        "pin": "The value does not fit. This takes 4 digits.",
        "code": "'x' is not in the form that this takes.",
    }
