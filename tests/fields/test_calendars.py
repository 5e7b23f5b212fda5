from datetime import date

import pytest

from corebank_agent.screen.calendars import calendar_in, month_number
from corebank_agent.screen.snapshot import Frame

MARCH = date(2027, 3, 30)


def calendar(*names, locale="en_US"):
    """A number is a day, a name in angle brackets is a button, and anything else is text."""
    roles = ["link" if isinstance(each, int) else "button" if each[0] == "<" else "text" for each in names]
    data = [
        (role, str(name).strip("<>"), "", 0, -1, 0, n, 1, 1, 0, 0)
        for n, (role, name) in enumerate(zip(roles, names, strict=True))
    ]
    return calendar_in(Frame("top", data=data).nodes, locale)


@pytest.mark.parametrize(
    "heading",
    [
        ["March 2027"],
        ["Mar", "2027"],
        ["2027", "März"],
        ["Март 2027"],
        ["marzo de 2027", "Lun", "Mar"],
        ["2027年 3月"],
        ["2027 三月"],
        ["Tháng 3, 2027"],
        ["03/2027"],
        ["<Go to February 2027>", "March 2027", "<Go to April 2027>"],
    ],
    ids=" ".join,
)
def test_a_month_is_read_in_any_language(heading):
    assert calendar(*heading, *range(1, 32)).months[0].number == month_number(MARCH)


def test_a_name_that_two_languages_share_goes_by_the_locale():
    months = [calendar("listopad 2027", *range(1, 31), locale=each).months[0] for each in ("pl_PL", "hr_HR")]
    assert [each.number % 12 + 1 for each in months] == [11, 10]


def test_the_days_of_other_months_are_passed_over():
    shown = calendar("March 2027", 29, 30, 31, *range(1, 32), 1, 2, "April 2027", 30, 31, *range(1, 31))
    assert shown.day(MARCH).index == 33
    assert shown.day(date(2027, 4, 1)).index == 40
    assert shown.day(date(2027, 5, 1)) is None


def test_a_pager_is_no_calendar():
    assert calendar("March 2027", *range(1, 11)) is None
