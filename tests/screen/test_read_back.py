"""What two looks at a list prove, whatever has moved between them."""

import pytest

from corebank_agent.capability.schema import Cell, InputSpec, ListChange, OutputSpec, ReadBack
from corebank_agent.screen.read_back import Seen, compare
from corebank_agent.screen.templates import Bindings

BINDINGS = Bindings({"amount": "20.00"}, {"amount": InputSpec(type="money")})
LEG = [
    Cell(column="Text", shows="Paid {value}", output="receipt"),
    Cell(column="Sum", shows="{amount}", negated=True),
]


def row(receipt, amount="($20.00)", text="Paid"):
    return {"Text": f"{text} {receipt}", "Sum": amount}


def look(*pages, whole=True):
    return Seen(pages=[list(page) for page in pages], whole=whole)


def finding(before, after, newest_first=True, **more):
    change = ListChange(gains=[LEG], newest_first=newest_first)
    read_back = ReadBack(steps=[], screen="list", rows=change)
    return compare(read_back, {"receipt": OutputSpec()}, before, after, BINDINGS, **more)


A, B, C, D = (row(f"R{n}", f"$1{n}.00") for n in range(4))
OLD, NEW, OTHER = row("R8"), row("R9"), row("R10")
PROVEN = {
    "at_the_head": (look([A, OLD, B]), look([NEW, A, OLD, B]), True),
    "pushes_one_off_the_page": (look([A, B, C, OLD], whole=False), look([NEW, A, B, C], whole=False), True),
    "among_others": (look([A, B, C], whole=False), look([D, NEW, A], [B, C, OLD], whole=False), True),
    "on_the_last_page": (look([A, OLD], [B]), look([A, OLD], [B, NEW]), False),
    "first_of_its_list": (Seen(there=False), look([NEW]), False),
}
UNPROVEN = {
    "an_old_equal_row": (look([OLD, A]), look([OLD, A]), True),
    "moved_up_from_the_next_page": (look([A, B, C], whole=False), look([B, C, OLD], whole=False), True),
    "moved_up_with_no_known_pager": (look([A, B, C]), look([B, C, OLD]), False),
    "on_a_page_not_read_before": (look([A, B, C], whole=False), look([A, B, C], [OLD]), True),
    "seen_twice_as_the_list_grew": (look([A, OLD], [B]), look([A, OLD], [OLD, B]), False),
    "two_new_equal_rows": (look([A]), look([OTHER, NEW, A]), True),
    "the_other_sign": (look([A]), look([row("R9", "$20.00"), A]), True),
    "another_amount": (look([A]), look([row("R9", "($200.00)"), A]), True),
    "other_wording": (look([A]), look([row("R9", text="Rejected"), A]), True),
    "a_remark_after_the_number": (look([A]), look([row("R9 reversed"), A]), True),
    "the_list_is_gone": (look([A]), Seen(there=False), True),
}


@pytest.mark.parametrize("looks", PROVEN.values(), ids=PROVEN)
def test_one_new_row_verifies_and_gives_its_output(looks):
    found = finding(*looks)
    assert (found.verified, found.outputs) == (True, {"receipt": "R9"})


@pytest.mark.parametrize("looks", UNPROVEN.values(), ids=UNPROVEN)
def test_nothing_else_does(looks):
    assert not finding(*looks).verified


def test_one_row_is_not_given_to_two_writes():
    before, one, two = look([A]), look([NEW, A]), look([OTHER, NEW, A])
    assert not finding(before, one, rivals=[{"receipt": "R9"}]).verified
    assert not finding(before, one, rivals=[{}]).verified
    assert not finding(before, one, rivals=[None]).verified
    assert not finding(before, one, known={"receipt": "R7"}).verified
    assert finding(before, two, rivals=[{"receipt": "R10"}]).outputs == {"receipt": "R9"}
