"""Turning the bytes of a file that a person saved into text."""

from __future__ import annotations

from contextlib import suppress
from json import detect_encoding


def decode(data: bytes, encoding: str | None = None) -> tuple[str, UnicodeDecodeError | None]:
    """Return the text, with "\\n" line ends, and why it is not UTF-8 if it was read as Windows-1252.

    A byte-order mark overrules `encoding`. `detect_encoding` goes only by marks and zero bytes; the
    statistical detectors misread short files, such as a list of one row with a euro sign.
    """
    found: str = detect_encoding(data)
    not_utf8 = None
    if found not in ("utf-8-sig", "utf-16", "utf-32"):
        # A zero byte shows only in a Latin character, which the first need not be.
        head = data[:200].rstrip(b"\0")
        votes = [detect_encoding(data[at : at + 4]) for at in range(0, len(head), 2)]
        found = encoding or (max(votes, key=votes.count) if found == "utf-8" and b"\0" in head else found)
    try:
        text = data.decode(found)
    except UnicodeDecodeError as error:
        not_utf8, text = error, ""
        with suppress(UnicodeDecodeError):
            text = data.decode("cp1252") if found == "utf-8" and not encoding else ""
        if not text:
            raise
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a"), not_utf8
