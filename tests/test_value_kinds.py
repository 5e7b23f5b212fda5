"""CR and DR, currencies, percentages and times, and amounts in every locale."""

import io
import random
from datetime import datetime, time
from decimal import Decimal

import pytest
from babel import Locale, localedata
from babel.dates import format_datetime, format_time
from babel.numbers import format_currency, format_decimal, format_percent, get_territory_currencies
from openpyxl import Workbook

from corebank_agent.batch.rows import ListSpec, read_rows
from corebank_agent.capability.integrity import spec_faults
from corebank_agent.capability.schema import ColumnSpec, InputSpec
from corebank_agent.capability.values import canonical_input, parse, same_value, to_screen
from corebank_agent.screen import echoes
from corebank_agent.screen.templates import Bindings


def read(text, kind="money", locale="en_US", **spec):
    """The value, or None for a stop."""
    try:
        return parse(text, ColumnSpec(type=kind, **spec), locale)
    except ValueError:
        return None


@pytest.mark.parametrize(
    ("text", "credit_negative", "debit_negative"),
    [
        ("$1,250.75 CR", "-1250.75", "1250.75"),
        ("12.00Dr.", "12.00", "-12.00"),
        ("DB 12.00", "12.00", "-12.00"),
        ("12.00 (CR)", "-12.00", "12.00"),
        ("0.00 CR", "0.00", "0.00"),
        ("12.00", "12.00", "12.00"),
        *((text, None, None) for text in ("-12.00 CR", "(12.00) DR", "(12.00 CR)", "12.00 CR DR")),
    ],
)
def test_cr_and_dr_have_the_sign_that_the_task_gives_them(text, credit_negative, debit_negative):
    assert (read(text, negative="CR"), read(text, negative="DR")) == (credit_negative, debit_negative)


@pytest.mark.parametrize(
    ("sealed", "same", "others"),
    [
        (["$"], ["$5", "(5) $", "5"], ["€5", "C$5", "5 CAD", "$5 CAD", "USD 5"]),
        (["EUR"], ["€5", "5 EUR"], ["$5", "£5"]),
        (["USD"], ["US$5"], ["$5"]),
        ([], ["5"], ["$5", "5 EUR"]),
        (["any"], ["$5", "5 EUR"], []),
        (None, ["$5", "5 EUR"], []),
    ],
)
def test_an_amount_in_another_currency_is_refused(sealed, same, others):
    assert all(read(text, currency=sealed) for text in same)
    assert not any(read(text, currency=sealed) for text in others)


def test_an_input_in_another_currency_is_refused_and_no_echo_of_it():
    spec = InputSpec(type="money", currency=["$"])
    assert canonical_input("25 USD", spec) == "25.00"
    with pytest.raises(ValueError, match=r"it is in €, and the capability is for \$"):
        canonical_input("€25", spec)
    bindings = Bindings({"sum": "25.00"}, {"sum": spec})
    shown = ("$25.00", "Paid USD 25.00 today", "€25.00", "Paid 25.00 EUR.", "(£25.00)")
    assert [echoes.holds("sum", text, bindings) for text in shown] == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("text", "locale", "value"),
    [
        ("CHF 1 234.56", "fr_CH", "1234.56"),
        ("1 234,56", "fr_CH", "1234.56"),
        ("CHF-1\u2019234.56", "de_CH", "-1234.56"),
        ("€ 1.234,56", "de_AT", "1234.56"),
        ("1 234,56 $US", "fr_FR", "1234.56"),
        ("5 M$", "fr_CA", None),
    ],
)
def test_money_has_forms_of_its_own(text, locale, value):
    assert read(text, locale=locale) == value


def test_in_every_locale_an_amount_reads_back_as_itself_or_stops():
    chance, right, tried = random.Random(15), 0, 0
    for name in sorted(each for each in localedata.locale_identifiers() if each.count("_") == 1)[::2]:
        own = get_territory_currencies(Locale.parse(name).territory or "US")[:1]
        for currency in (*own, chance.choice(["USD", "EUR", "CHF", "KWD", "JPY"])):
            for digits in (3, 4, 6, 11):
                amount = Decimal(chance.randint(-(10**digits), 10**digits)).scaleb(-chance.choice([0, 2, 3]))
                exact = {"locale": name, "decimal_quantization": False}
                style = chance.choice(["standard", "accounting"])
                for text, kind in (
                    (format_currency(amount, currency, format_type=style, **exact), "money"),
                    (format_decimal(amount, **exact), "money"),
                    (format_percent(amount / 100, **exact), "percent"),
                ):
                    value = read(text, kind, name)
                    assert value is None or Decimal(value) == amount, (name, text)
                    right, tried = right + (value is not None), tried + 1
    assert right > 0.95 * tried


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("percent", "4.125%", "4.125"),
        ("percent", "(0.50 %)", "-0.50"),
        *(("percent", text, None) for text in ("0.045", "4%%", "$4%", "4%5", "4‰")),
        ("time", "2:30 PM", "14:30:00"),
        ("time", "12:05\u202fa.m.", "00:05:00"),
        ("time", "12:05:09pm", "12:05:09"),
        ("time", "14h30", "14:30:00"),
        ("time", "14:30 UTC", "14:30:00+00:00"),
        *(("time", text, None) for text in ("24:00", "13:30 PM", "2:30 EST", "1430", "2:3", "9:00-17:00")),
        ("datetime", "02/03/2027 2:30 PM", "2027-02-03T14:30:00"),
        ("datetime", "February 3, 2027 at 2:30 PM", "2027-02-03T14:30:00"),
        ("datetime", "Wed Feb 03 14:30:09 2027", "2027-02-03T14:30:09"),
        ("datetime", "2027-02-03T14:30:09.25-05:00", "2027-02-03T14:30:09.250000-05:00"),
        *(("datetime", t, None) for t in ("2027-02-03", "14:30", "Thu Feb 03 14:30 2027", "2/3/27 14:30")),
    ],
)
def test_percentages_and_times_are_read_or_refused(kind, text, value):
    assert read(text, kind) == value


def test_a_time_as_babel_writes_it_reads_back_as_itself_or_stops():
    chance = random.Random(15)
    for name in ("en_US", "en_GB", "de_DE", "fr_CA", "fi_FI", "es_MX", "zh_TW", "ko_KR", "ar_EG", "hi_IN"):
        for _ in range(20):
            at = datetime(2027, *(chance.randint(1, top) for top in (12, 28, 23, 59, 59)))
            assert read(format_time(at, locale=name), "time", name) in (at.time().isoformat(), None)
            assert read(format_datetime(at, locale=name), "datetime", name) in (at.isoformat(), None)


@pytest.mark.parametrize(
    ("kind", "given", "form", "canonical", "typed"),
    [
        ("percent", "4.250%", None, "4.250", "4,250"),
        ("percent", 4.5, None, "4.5", "4,5"),
        ("time", "2:30 pm", None, "14:30:00", "14:30"),
        ("time", time(14, 30, 9), None, "14:30:09", "14:30:09"),
        ("time", "00:05", "%I:%M %p", "00:05:00", "12:05 AM"),
        ("time", "09:05", "%H%M", "09:05:00", "0905"),
        ("datetime", datetime(2027, 2, 3, 14, 30), None, "2027-02-03T14:30:00", "03.02.2027 14:30"),
    ],
)
def test_an_input_is_typed_in_the_applications_form(kind, given, form, canonical, typed):
    spec = InputSpec(type=kind, format=form)
    assert canonical_input(given, spec) == canonical_input(canonical, spec) == canonical
    assert to_screen(canonical, spec, "de_DE") == typed
    assert same_value(typed, canonical, spec, "de_DE")


@pytest.mark.parametrize(
    ("kind", "given", "form"),
    [
        ("time", "14:30:09", "%H:%M"),
        ("datetime", "2027-02-03T14:30Z", None),
        ("datetime", "2/3/2027 9:00", None),
    ],
)
def test_an_input_that_would_be_typed_as_another_time_is_refused(kind, given, form):
    with pytest.raises(ValueError, match=r"no place for|YYYY-MM-DD"):
        canonical_input(given, InputSpec(type=kind, format=form))


def test_a_time_twelve_hours_off_is_no_echo():
    bindings = Bindings({"at": "02:30:00"}, {"at": InputSpec(type="time")})
    assert echoes.holds("at", "Booked for 2:30 AM.", bindings)
    assert echoes.contradicts("at", "02:30:00 PM", bindings)


@pytest.mark.parametrize(
    "spec",
    [
        {"type": "time", "format": "%I:%M"},
        {"type": "datetime", "format": "%d.%m. %H:%M"},
        {"type": "string", "negative": "CR"},
        {"type": "date", "currency": "$"},
    ],
)
def test_a_key_that_cannot_work_is_a_fault(spec):
    assert len(list(spec_faults((), {"x": ColumnSpec(**spec)}))) == 1


def test_lists_give_percentages_and_times():
    specs = {
        "rate": InputSpec(type="percent"),
        "at": InputSpec(type="time"),
        "due": InputSpec(type="datetime"),
    }
    book, saved = Workbook(), io.BytesIO()
    book.active.append(list(specs))
    for rate, style in ((0.045, "0.0%"), (4.5, '0.0"%"'), (4.5, "0.0")):
        book.active.append([rate, time(14, 30), datetime(2027, 2, 3)])
        book.active.cell(book.active.max_row, 1).number_format = style
    book.save(saved)
    wanted = {"rate": "4.5", "at": "14:30:00", "due": "2027-02-03T00:00:00"}
    for data, count in ((saved.getvalue(), 3), (b"rate;at;due\n4,5 %;2:30 PM;2027-02-03 00:00\n", 1)):
        rows = read_rows(io.BytesIO(data), ListSpec(specs, False)).rows
        assert [row.inputs for row in rows] == [wanted] * count
