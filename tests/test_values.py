from datetime import date, datetime
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from corebank_agent.capability.locales import conventions, from_babel
from corebank_agent.capability.schema import ColumnSpec, InputSpec
from corebank_agent.capability.values import date_format, parse, same_value, to_screen, validate_inputs
from corebank_agent.errors import CorebankError

MONEY, DATE = ColumnSpec(type="money"), ColumnSpec(type="date")
LOCALES = st.sampled_from(["en_US", "en_GB", "de_DE", "fr_FR", "de_CH", "en_IN", "pt_BR", "sv_SE", "es_ES"])
AMOUNTS = st.integers(-(10**14), 10**14).map(lambda cents: Decimal(cents).scaleb(-2))
DAYS = st.dates(date(1900, 1, 1), date(2200, 1, 1))
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)


@pytest.mark.parametrize(
    ("text", "locale", "value"),
    [
        ("$4,210.55", "en_US", "4210.55"),
        ("($1,250.75)", "en_US", "-1250.75"),
        ("$(12)", "en_US", "-12.00"),
        ("12.5-", "en_US", "-12.50"),
        ("\u221212.50 USD", "en_US", "-12.50"),
        ("-$0.00", "en_US", "0.00"),
        ("$.50", "en_US", "0.50"),
        ("KWD 1.255", "en_US", "1.255"),
        ("1.250,75\xa0€", "de_DE", "1250.75"),
        ("1 250,75 €", "fr_FR", "1250.75"),
        ("₹12,34,567.00", "en_IN", "1234567.00"),
        ("1234567890123456789012345678901.23-", "en_US", "-1234567890123456789012345678901.23"),
    ],
)
def test_money_is_read(text, locale, value):
    assert parse(text, MONEY, locale) == value


@pytest.mark.parametrize(
    "text",
    [
        *("", "NaN", "Infinity", "1e3", "1,25.00", "1.250,75", "12,50", "0,125", "1 250", "1.2.3", "5.", "-"),
        *("(5", "(-5)", "--5", "-5-", "5 CR", "5DR", "5 MIO", "5%", "50¢", "$5 $6", "5k", "Rs.50", "1_000"),
    ],
)
def test_doubtful_money_is_refused(text):
    with pytest.raises(ValueError, match=r"not an amount of money|blank"):
        parse(text, MONEY, "en_US")


def test_a_refusal_gives_its_cause_and_keeps_a_sensitive_value_out():
    with pytest.raises(ValueError) as refusal:
        parse("12.00 CR", ColumnSpec(type="money", sensitive=True), "en_US")
    assert str(refusal.value) == (
        "the value is not an amount of money: "
        "the sign that CR or DR stands for depends on the account. "
        "Say which is negative, with `negative: CR` or `negative: DR`"
    )


@pytest.mark.parametrize(
    ("text", "locale", "form"),
    [
        ("02/03/2027", "en_US", "%m/%d/%Y"),
        ("2-3-2027", "en_US", "%m-%d-%Y"),
        ("03.02.2027", "de_DE", "%d.%m.%Y"),
        ("2027/02/03", "en_GB", "%Y/%m/%d"),
        ("03-FEB-2027", "en_US", "%d-%b-%Y"),
        ("February 3, 2027", "en_GB", "%b %d, %Y"),
        ("3 févr. 2027", "fr_FR", "%d %b %Y"),
    ],
)
def test_a_date_is_read_with_or_without_its_format(text, locale, form):
    assert date_format(text, locale) == form
    assert (
        parse(text, DATE, locale) == parse(text, ColumnSpec(type="date", format=form), locale) == "2027-02-03"
    )


@pytest.mark.parametrize(
    "text", ["25/12/2027", "02/30/2027", "02/03/27", "02/03-2027", "Feb 2027", "20270203"]
)
def test_a_doubtful_date_is_refused(text):
    assert date_format(text, "en_US") is None
    with pytest.raises(ValueError, match="is not a date"):
        parse(text, DATE, "en_US")


def test_digits_that_run_together_need_their_full_width():
    spec = ColumnSpec(type="date", format="%Y%m%d")
    assert parse("20270111", spec, "en_US") == "2027-01-11"
    with pytest.raises(ValueError, match="not a real date"):
        parse("2027111", spec, "en_US")


def test_a_format_learnt_in_may_reads_short_and_long_months():
    spec = ColumnSpec(type="date", format=date_format("May 3, 2027", "en_US"))
    assert parse("June 3, 2027", spec, "en_US") == parse("Jun 3, 2027", spec, "en_US") == "2027-06-03"


def test_the_built_in_locale_agrees_with_babel():
    assert conventions("en_US") == from_babel("en_US")


@seeded
@given(AMOUNTS, LOCALES)
def test_an_amount_is_read_as_babel_writes_it_and_as_it_is_typed(amount, locale):
    canonical = f"{amount:.2f}"
    for text in (
        format_decimal(amount, locale=locale),
        format_currency(amount, "EUR", locale=locale, format_type="accounting"),
        to_screen(canonical, MONEY, locale),
    ):
        assert parse(text, MONEY, locale) == canonical
        assert not same_value(text, str(amount + Decimal("0.01")), MONEY, locale)


@seeded
@given(DAYS, LOCALES)
def test_a_date_is_read_as_babel_writes_it_and_as_it_is_typed(day, locale):
    for text in (format_date(day, "long", locale), to_screen(day.isoformat(), DATE, locale)):
        assert parse(text, DATE, locale) == day.isoformat()


@seeded
@given(st.text("0123456789.,-() $", max_size=9), st.sampled_from(["money", "decimal", "integer", "date"]))
def test_a_canonical_input_is_its_own_canonical_form(text, kind):
    specs = {"x": InputSpec(type=kind)}
    try:
        once = validate_inputs(specs, {"x": text})
    except CorebankError as error:
        assert error.code == "input_validation_failed"
    else:
        assert validate_inputs(specs, once) == once


@pytest.mark.parametrize(
    ("kind", "value", "canonical"),
    [
        ("string", " 00123 ", "00123"),
        ("string", 12345, "12345"),
        ("money", "$1,250.75", "1250.75"),
        ("money", 25.1, "25.10"),
        ("money", Decimal("1.250"), "1.25"),
        ("money", 25, "25.00"),
        ("decimal", "4.250", "4.250"),
        ("integer", 7.0, "7"),
        ("boolean", "Yes", "true"),
        ("boolean", False, "false"),
        ("date", datetime(2027, 2, 3), "2027-02-03"),
        ("date", "3 Feb 2027", "2027-02-03"),
    ],
)
def test_an_input_becomes_canonical(kind, value, canonical):
    assert validate_inputs({"x": InputSpec(type=kind)}, {"x": value}) == {"x": canonical}


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *(("money", value) for value in ("1,250", "1.000", "12,50", 0.1 + 0.2, float("nan"), True, "1e3")),
        *(("string", value) for value in ("a\tb", "a\x1b", "a\u202eb", "x" * 2001, 1.5, ["a"], None, " ")),
        ("integer", "1.5"),
        ("date", "02/03/2027"),
        ("date", datetime(2027, 2, 3, 12)),
        ("file", "no/such/file"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_input_is_refused(kind, value):
    with pytest.raises(CorebankError, match=r"^x: "):
        validate_inputs({"x": InputSpec(type=kind)}, {"x": value})


def test_every_fault_is_named_and_no_sensitive_value():
    specs = {
        "account": InputSpec(),
        "amount": InputSpec(type="money"),
        "pin": InputSpec(pattern="[0-9]{4}", sensitive=True),
        "memo": InputSpec(optional=True),
    }
    with pytest.raises(CorebankError) as refusal:
        validate_inputs(specs, {"acount": "1", "amount": "1,250", "pin": "12345", "memo": ""})
    assert refusal.value.message == (
        "'acount' is not an input. Did you mean 'account'? account: a value is required. "
        "amount: '1,250' is ambiguous. Write it without grouping, such as 1250.00 or 1.25. "
        "pin: the value does not match the pattern [0-9]{4}."
    )


def test_a_blank_optional_input_is_left_out_and_a_file_is_its_path(tmp_path):
    (file := tmp_path / "a.csv").write_text("x")
    specs = {"memo": InputSpec(optional=True), "list": InputSpec(type="file")}
    assert validate_inputs(specs, {"memo": " ", "list": file}) == {"list": str(file)}


def test_values_are_compared_by_type():
    assert same_value("$1,250.75", "1250.75", MONEY, "en_US")
    assert same_value(" ada\xa0 LOVELACE", "Ada Lovelace", InputSpec(), "en_US")
    assert same_value("Feb 3, 2027", "2027-02-03", InputSpec(type="date", format="%d%m%Y"), "en_US")
    assert not same_value("007", "7", InputSpec(), "en_US")
    assert not same_value("(5.00)", "5.00", MONEY, "en_US")
    assert not same_value("02/03/2027", "2027-02-03", InputSpec(type="date", format="%d/%m/%Y"), "en_US")
