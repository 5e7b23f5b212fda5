"""Signed records that a person reviewed a file. Each sits in `approvals/` beside what it approves."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import rfc8785
from pydantic import ValidationError

from corebank_agent.capability.keys import Signature, is_trusted, sign
from corebank_agent.capability.schema import Model
from corebank_agent.files import write_whole
from corebank_agent.settings import Settings


class Review(Model):
    subject: str
    content_hash: str
    by: str
    at: str
    signed: Signature


class _Reviews(Model):
    format: Literal[1]
    approvals: list[Review]


class Withdrawal(Model):
    """Kept in `approvals/withdrawn/`, since earlier releases refuse an approval record with a new key."""

    approval: Review
    by: str
    at: str
    reason: str
    signed: Signature


def record_review(settings: Settings, reviewed: Path, content_hash: str, by: str) -> Review:
    at = datetime.now(UTC).isoformat(timespec="seconds")
    subject = _subject(reviewed)
    signed = sign(settings, _statement(subject, content_hash, by, at))
    review = Review(subject=subject, content_hash=content_hash, by=by, at=at, signed=signed)
    others = [other for other in _read(reviewed) if other.signed.key != signed.key]
    _write(reviewed, [*others, review])
    return review


def withdraw_reviews(settings: Settings, reviewed: Path, by: str, reason: str) -> None:
    """Take back every approval of this file that this home trusts, and record who did."""
    at, reviews = datetime.now(UTC).isoformat(timespec="microseconds"), _read(reviewed)
    trusted = [review for review in reviews if _holds(settings, reviewed, review)]
    for review in trusted:
        signed = sign(settings, _retraction(review, by, at, reason))
        record = Withdrawal(approval=review, by=by, at=at, reason=reason, signed=signed)
        path = _withdrawn(reviewed) / f"{signed.signature[:16]}.json"
        write_whole(path, record.model_dump_json(indent=2) + "\n")
    if trusted:
        _write(reviewed, [review for review in reviews if review not in trusted])


def withdrawals(settings: Settings, reviewed: Path) -> list[Withdrawal]:
    """The withdrawals of this file's approvals that carry a trusted signature, oldest first."""
    found = []
    for path in _withdrawn(reviewed).glob("*.json"):
        with suppress(OSError, ValidationError):
            each = Withdrawal.model_validate_json(path.read_bytes())
            said = _retraction(each.approval, each.by, each.at, each.reason)
            if each.approval.subject == _subject(reviewed) and is_trusted(settings, said, each.signed):
                found.append(each)
    return sorted(found, key=lambda each: each.at)


def trusted_reviews(settings: Settings, reviewed: Path) -> dict[str, Review]:
    """The approvals of this file that carry a trusted signature, by the hash that each approved."""
    return {review.content_hash: review for review in _read(reviewed) if _holds(settings, reviewed, review)}


def _holds(settings: Settings, reviewed: Path, review: Review) -> bool:
    said = _statement(_subject(reviewed), review.content_hash, review.by, review.at)
    return is_trusted(settings, said, review.signed)


def _subject(reviewed: Path) -> str:
    return f"{reviewed.parent.name}/{reviewed.stem}"


def _record_of(reviewed: Path) -> Path:
    return reviewed.parent / "approvals" / f"{reviewed.stem}.json"


def _withdrawn(reviewed: Path) -> Path:
    return reviewed.parent / "approvals" / "withdrawn" / reviewed.stem


def _retraction(review: Review, by: str, at: str, reason: str) -> bytes:
    return rfc8785.dumps({"withdraws": review.model_dump(), "by": by, "at": at, "reason": reason})


def _statement(subject: str, content_hash: str, by: str, at: str) -> bytes:
    return rfc8785.dumps({"approves": subject, "content_hash": content_hash, "by": by, "at": at})


def _write(reviewed: Path, reviews: list[Review]) -> None:
    text = _Reviews(format=1, approvals=reviews).model_dump_json(indent=2)
    write_whole(_record_of(reviewed), text + "\n", replace=True)


def _read(reviewed: Path) -> list[Review]:
    try:
        text = _record_of(reviewed).read_text(encoding="utf-8-sig")
        return _Reviews.model_validate_json(text).approvals
    except (OSError, UnicodeDecodeError, ValidationError):
        return []
