"""How a locale writes numbers and dates. The default locale is known without loading Babel."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

ENGLISH_MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip


@dataclass(frozen=True)
class Conventions:
    name: str = "en_US"
    decimal: str = "."
    group: str = ","
    group_sizes: tuple[int, int] = (3, 3)
    money_decimal: str = "."
    money_group: str = ","
    money_group_sizes: tuple[int, int] = (3, 3)
    date_format: str = "%m/%d/%Y"
    months: tuple[str, ...] = ENGLISH_MONTHS
    short_months: tuple[str, ...] = tuple(month[:3] for month in ENGLISH_MONTHS)
    currency_symbols: tuple[str, ...] = ("$",)


@cache
def conventions(locale: str) -> Conventions:
    """Raises ValueError for a locale that does not exist."""
    return Conventions() if locale == "en_US" else from_babel(locale)


def from_babel(name: str) -> Conventions:
    from babel import Locale, UnknownLocaleError, numbers

    try:
        locale = Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise ValueError(f"'{name}' is not a locale. Write one such as en_US or de_DE") from None
    short = locale.date_formats["short"].pattern
    fields = {"d": "%d", "M": "%m", "y": "%Y"}
    order = sorted(fields, key=short.index)
    separator = re.search(r"[/.-]", short)
    currencies = numbers.get_territory_currencies(locale.territory) if locale.territory else []
    months = locale.months["format"]
    symbols = locale.number_symbols["latn"]
    return Conventions(
        name=str(locale),
        decimal=numbers.get_decimal_symbol(locale),
        group=numbers.get_group_symbol(locale),
        group_sizes=locale.decimal_formats[None].grouping,
        money_decimal=symbols.get("currencyDecimal") or symbols["decimal"],
        money_group=symbols.get("currencyGroup") or symbols["group"],
        money_group_sizes=locale.currency_formats["standard"].grouping,
        date_format=(separator[0] if separator else "/").join(fields[letter] for letter in order),
        months=tuple(months["wide"][number] for number in range(1, 13)),
        short_months=tuple(months["abbreviated"][number] for number in range(1, 13)),
        currency_symbols=tuple(numbers.get_currency_symbol(code, locale) for code in currencies),
    )


def check_locale(locale: str) -> str:
    """The locale's name in its standard spelling."""
    return conventions(locale).name
