"""No text can hang a match. Without its bound, each of these cases would take from hours to for ever."""

import re
import subprocess
import sys
import warnings
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corebank_agent.capability import matching
from corebank_agent.capability.confirmation import parts
from corebank_agent.capability.schema import InputRef, InputSpec
from corebank_agent.capability.values import InvalidInputs, validate_inputs
from corebank_agent.control.policy_file import _matches
from corebank_agent.discovery.explore.move_steps import _NAMES, option_value
from corebank_agent.discovery.explore.row_moves import template_for
from corebank_agent.errors import CorebankError
from corebank_agent.replay.request_patterns import matcher
from corebank_agent.screen import carried, layout
from corebank_agent.screen.templates import Bindings
from corebank_agent.service.run_search import normalised
from corebank_agent.surface.calls import with_calls
from tests.test_batch_reading import read, refusal

WORDS = "^([A-Za-z0-9]+ ?)+$"
COMPANY = "Northwestern Mutual Life Insurance Company, Inc."
SLOW, SLOW_VALUE = InputSpec(pattern="(a|aa)+"), "a" * 90 + "b"


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(matching, "INPUT_SECONDS", 0.02)
    monkeypatch.setattr(matching, "PAGE_SECONDS", 0.02)


def fault(spec, value):
    with pytest.raises(InvalidInputs) as caught:
        validate_inputs({"name": spec}, {"name": value})
    return caught.value.message


def test_a_repeat_inside_a_repeat_still_takes_and_refuses():
    spec = InputSpec(pattern=WORDS)
    assert validate_inputs({"name": spec}, {"name": "Northwestern Mutual"})
    assert WORDS in fault(spec, COMPANY)


def test_validate_ends_on_such_an_example(tmp_path):
    task = tmp_path / "task.yaml"
    task.write_text(f"id: a.b\ngoal: Pay.\ninputs:\n  payee: {{example: '{COMPANY}', pattern: '{WORDS}'}}\n")
    command = [sys.executable, "-c", "from corebank_agent.cli import main; main()", "validate", task]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 1
    assert WORDS in ended.stdout + ended.stderr


def test_a_value_that_runs_out_of_time_is_refused_and_the_pattern_is_blamed(brief):
    assert fault(SLOW, SLOW_VALUE).startswith("name: the pattern (a|aa)+ took over 0.02 s on this value")


def test_a_table_is_given_up_at_its_first_slow_cell(brief):
    said = fault(InputSpec(type="table", columns={"item": SLOW}), [{"item": SLOW_VALUE}] * 20)
    assert said.startswith("name: row 1, column item: the pattern")
    assert "row 2" not in said


def test_a_slow_row_fails_alone_and_many_fail_the_list(brief):
    found = read(f"name\n{SLOW_VALUE}\naa", {"name": SLOW}).rows
    assert [row.inputs for row in found] == [{}, {"name": "aa"}]
    said = refusal("name\n" + f"{SLOW_VALUE}\n" * 100_000, inputs={"name": SLOW})
    assert said.startswith("10 rows could not be checked, so none was run. Row 11, input name: the pattern")


def test_a_pattern_that_would_fill_the_memory_is_refused():
    assert matching.pattern_fault("((a{999}){999}){999}").startswith("its repeats ask for over")
    assert matching.pattern_fault(r"(\d{4}-){3}\d{4}.{0,2000}") is None
    assert matching.pattern_fault(r"\p{L}").startswith("not a regular expression")


PARTS = re.split(
    " ",
    r"\w \W \d \s \b \B . a é \[ ] [\w-] [^\W\d_] [^\w] [\W] [[:alpha:]] [][] [a&&b] [\b] \\w "
    r"{e} {d<=1} {2} {,2} {} { + *? ++ | ^ $ (a|é) \1 (?=\w) (?<!a) (?a:\w) (?i:É) (?#[) (?P<n>.)",
)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(
    st.sampled_from(["", "(?i)", "(?a)", "(?x)"]), st.lists(st.sampled_from(PARTS), min_size=1, max_size=3)
)
def test_a_pattern_means_what_it_does_to_pythons_re(flag, parts):
    pattern = flag + "".join(parts)
    with warnings.catch_warnings(action="ignore"):
        try:
            compiled = re.compile(pattern)
        except re.error:
            return
    assert matching.pattern_fault(pattern) is None
    letters = [*"aéÉ1²_-[]:{& \u0301\u203f\u093e", "{e}", "{d<=1}"]
    for text in (*letters, *(one + other for one in letters for other in letters)):
        assert matching.fits(pattern, text) == bool(compiled.fullmatch(text)), text


def test_a_template_is_matched_on_a_long_text_or_the_run_ends(monkeypatch):
    bindings = Bindings({"n": "7"})
    assert bindings.capture("* Loan {n} is {value}", "x² " * 500 + "loan 7 is late") == "late"
    monkeypatch.setattr(matching, "PAGE_SECONDS", 0.02)
    with pytest.raises(CorebankError) as caught:
        bindings.names_another("{n}:{n}:{n}:{n}", "1:" * 5000 + "1 1")
    assert caught.value.code == "text_too_long"


def test_wildcards_in_a_policy_or_a_request_do_not_go_back_over_the_text():
    assert not _matches("*a*a*a*a*a*b", "a" * 5000)
    assert _matches("Pay [1]? *", "pay [1]?  now") and not _matches("Pay [1]?", "pay 1x")
    allows = matcher(["POST /*-*-*-*-*-*.do/*"])
    assert allows("POST /a-b-c-d-e-f-g.do.do/7")
    assert not allows("POST /a-b-c-d-e/-f.do/7")
    assert not allows("POST /" + "-" * 5000)


def test_a_long_text_does_not_hang_the_fixed_patterns():
    many = 500_000
    assert with_calls("POST /", "", b"<Body>" + b"<!---->" * 60 + b"text", True) == "POST /"
    assert with_calls("POST /", "", b"<Body><!-- a --> <!-- b --><s:Pay/>", True) == "POST / calls Pay"
    assert with_calls("POST /", "", b'{"query": "{%s}"}' % (b" " * many), True) == "POST /"
    assert normalised("1." + "0" * many + "x").endswith("x")
    assert normalised("$1,250.500") == "1250.5"
    assert carried._without_markup("<p " * many).startswith("<p <p")
    assert not layout._LEADER.search("." * many)


def test_a_text_of_signs_that_never_close_is_read_in_one_pass():
    """Each of these takes many minutes if the rest of the text is searched again from every sign."""
    many = 100_000
    assert parts("{a}" + "{" * many)[:2] == (("a", ""), ("", "{"))
    assert parts("{a|" * many)[-1] == ("", "a|")
    assert _NAMES.sub("*", "«Ann»" + "«" * many) == "«*»" + "«" * many

    bindings, option = Bindings({"code": "A1"}, {"code": InputSpec(type="string")}), "A1 " + "}" * many
    template = bindings.template_of(option)
    chooser = SimpleNamespace(extra={"options": [option]})
    assert option_value(InputRef.model_validate({"$input": "code"}), chooser, bindings) == template
    assert template_for("code", [option, "A1"], [bindings]) == "{code}"
