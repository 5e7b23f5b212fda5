"""Splits a name into stemmed words, with one word for each set of synonyms, so that names can be compared."""

from __future__ import annotations

import re
from functools import lru_cache

_FILLER = frozenset(
    re.findall(
        r"\w+", "a an the of to for by its it and or in on at with from this that is are his her their s"
    )
)
# Each line is one meaning, and its first word stands for the rest.
_SYNONYMS = """
number no num nr nbr id identifier
account acct acc
amount amt
balance bal
reference ref
description desc descr
quantity qty
customer cust client
vendor supplier
transaction txn trans
payment pmt
department dept
address addr
available avail
owner assignee assigned responsible handler
creator author reporter
status stage
phone telephone tel
email mail
zip postcode postal
city town
username login
organization organisation company org
title subject
issue case ticket
birth dob born
expiry expires expiration
"""
_MEANING = {word: line.split()[0] for line in _SYNONYMS.splitlines() for word in line.split()}
_ENDING = re.compile(r"(?<=\w{4})(?:ity|ion|ing|ed|e)$")


def _stem(word: str) -> str:
    if word not in _MEANING and len(word) > 3 and not word.endswith(("ss", "us")):
        word = re.sub(r"(?<=\w\w)ies$", "y", word).removesuffix("s")
    return _ENDING.sub("", _MEANING.get(word, word))


@lru_cache(maxsize=20_000)
def words_in_order(text: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).replace("#", " number ").casefold()
    found = re.findall(r"[^\W_]+", re.sub(r"\be-mail", "email", spaced))
    return tuple(map(_stem, [word for word in found if word not in _FILLER] or found))


@lru_cache(maxsize=20_000)
def words(text: str) -> frozenset[str]:
    return frozenset(words_in_order(text))
