import pytest

from corebank_agent.capability.carried import Carried
from corebank_agent.capability.schema import InputSpec
from corebank_agent.replay.request import Request
from corebank_agent.screen.carried import Entered, RequestInputs
from corebank_agent.screen.held_text import is_masked
from corebank_agent.screen.payload import Payload
from corebank_agent.screen.templates import Bindings
from tests.fields.forms import form_page, served
from tests.replay.site import page, pairs

ROWS = {"Subject": "<input name=subject>", "Note": "<textarea name=note></textarea>"}


@pytest.fixture(scope="module")
def form(bench):
    with served(bench, "note", form_page(ROWS)) as form:
        moves = ("type", "Subject", "{subject}"), ("type", "Note", "{note}")
        form.discover({"subject": "Lost card", "note": "Called"}, *moves)
        yield form


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_text_area_takes_lines_however_they_end(form, end):
    sent = form.save(subject="Fee", note=f"One{end}{end}Two{end}")
    assert sent["note"].splitlines() == ["One", "", "Two"]


REPEATS = {
    "cell": lambda lines: pairs(Note="<br>".join(lines)),
    "paragraphs_in_a_cell": lambda lines: pairs(Note="".join(f"<p>{line}</p>" for line in lines)),
    "sentence": lambda lines: f"<p>You wrote this note: {'<br>'.join(lines)}</p>",
    "paragraphs": lambda lines: "".join(f"<p>{line}</p>" for line in ["The note has been saved.", *lines]),
}


@pytest.mark.parametrize("layout", REPEATS)
@pytest.mark.parametrize("example", ["Called", "Called\nNo answer"], ids=["one_line", "two_lines"])
def test_a_confirmation_may_repeat_the_lines_but_not_others(bench, layout, example):
    last = []

    def receipt(asked):
        lines = asked["note"].splitlines()
        repeated = REPEATS[layout]([*lines[:-1], *(last or lines[-1:])])
        return page("Receipt", repeated + pairs(Receipt_Number="R-7001"))

    note = "Rang the member.\nReason: card lost\n\nA new one is on its way."
    with served(bench, f"{layout}_{len(example)}", form_page(ROWS), {"/save": receipt}) as form:
        form.discover({"note": example}, ("type", "Note", "{note}"))
        assert form.save(note=note)["note"].splitlines() == note.splitlines()
        last.append("The rest could not be saved.")
        assert (
            bench.warm(Request(form.id, {"note": note, "account": "1003"}, form.site.url)).effect == "unknown"
        )


def test_a_box_of_one_line_refuses_them(form):
    assert form.save(subject="Fee\nwaived", note="Called") == "value_not_kept"
    assert form.last.error.message == (
        'Wanted one line of text for "Subject", which takes no line breaks; found 2 lines. '
        "Give the value on one line."
    )


@pytest.mark.parametrize(
    ("sent", "rich", "holds"),
    [
        ("a < b\r\nc", False, True),
        ("a < b c", False, False),
        ("a &lt; b<br>c", False, False),
        ("a < b\nc", True, True),
        ("<p>a &lt; b<br />\r\nc</p>\r\n<p>&nbsp;</p>", True, True),
        ("<div>a&nbsp;&lt; b</div><div>c</div>", True, True),
        ("<p>a &lt; b\nc</p>", True, False),
        ("<p>a &lt; b</p>", True, False),
        ("<p>Old</p><p>a &lt; b<br>c</p>", True, False),
    ],
)
def test_a_request_must_carry_every_line(sent, rich, holds):
    given = RequestInputs(Bindings({"note": "a < b\nc"}, {"note": InputSpec()}), {"note": Entered(rich=rich)})
    assert given.holds(Carried(field="body", input="note"), Payload({"body": [sent]})) == holds


@pytest.mark.parametrize(
    ("shown", "typed", "same"),
    [
        ("(555) 010-4477", "5550104477", True),
        ("DE89 3704 0044", "de8937040044", True),
        ("(555) 010-447_", "555010447", False),
        ("555-0104", "55501044", False),
        ("12.50", "1250", False),
        ("1250", "12.50", False),
        ("40", "-40", False),
        ("OBrien", "O'Brien", False),
    ],
)
def test_a_mask_may_move_separators_and_nothing_else(shown, typed, same):
    assert is_masked(shown, typed) == same
