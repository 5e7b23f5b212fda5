"""Who a name stands for. Rules about people compare this, since a person can change what they are called."""

from __future__ import annotations

import hashlib
import json
import re

_MARK = re.compile(r" \((sso:[0-9a-f]{12})\)\Z")
_LONGEST_NAME = 80


def person_name(issuer: str, subject: str, called: str) -> str:
    """Such as `Maria Lopez (sso:3fa9c1d2e4b7)`. The mark comes from the provider's id for the person.

    A token's name has no spaces or brackets, and `called` loses its brackets, so neither can hold a mark.
    """
    plain = "".join(each if each.isprintable() and each not in "()" else " " for each in called)
    mark = hashlib.sha256(json.dumps([issuer, subject]).encode()).hexdigest()[:12]
    return f"{' '.join(plain.split())[:_LONGEST_NAME].strip() or 'Unnamed'} (sso:{mark})"


def identity(name: str) -> str:
    """The mark of a person who signed in through the provider. Any other name stands for itself."""
    return marked[1] if (marked := _MARK.search(name)) else name
