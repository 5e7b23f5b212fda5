"""A count of pages or rows is known by its numbers, in any language, and other numbers are not one."""

import pytest

from corebank_agent.screen.calendars import without_dates
from corebank_agent.screen.counters import ListPosition, counter, starts_later

FIRST = ListPosition(page=1, before=0, rows=10)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Seite 1 von 3", 2),
        ("Page 1 of 1", 0),
        ("1/4", 3),
        ("Страница 1 из 5", 4),
        ("صفحة 1 من 2", 1),
        ("Showing 1 to 10 of 1,234 entries", 1224),
        ("Mostrando 1 a 10 de 56", 46),
        ("Lignes 1-10 sur 10", 0),
        ("10 out of 25", 15),
        ("全56件中 1～10件", 46),
        ("3ページ中1ページ目", 2),
        ("Page 1 of 3 (25 items)", 2),
    ],
)
def test_a_count_says_how_much_is_left(text, left):
    assert counter(text, FIRST, ()).left == left


@pytest.mark.parametrize(
    "text",
    [
        "1/3/2027",
        "01/2027",
        "1-31 March",
        "Fee $1 of $30",
        "1.50 of 20.00",
        "Holder 1 of 20455",
        "Step 2 of 3",
    ],
)
def test_other_numbers_are_no_count(text):
    assert counter(text, FIRST, {"20455"}) is None


def test_a_range_tells_that_the_list_began_earlier():
    assert starts_later("11-20 of 56", rows=10)
    assert not starts_later("1-10 of 56", rows=10)


@pytest.mark.parametrize(
    ("text", "locale", "left"),
    [
        ("As at 1 Dec 2026", "en_US", None),
        ("1 déc. 2026", "fr_FR", None),
        ("1 May 2026", "de_DE", None),
        ("Page 1 of 2026", "en_US", 2025),
        ("1 déc. 2026, page 1 sur 3", "fr_FR", 2),
    ],
)
def test_a_date_with_its_month_in_words_is_no_count(text, locale, left):
    found = counter(without_dates(text, locale), FIRST, ())
    assert (found and found.left) == left
