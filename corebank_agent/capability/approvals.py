"""Signed records that a person reviewed a file. Each sits in `approvals/` beside what it approves."""

from __future__ import annotations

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


def record_review(settings: Settings, reviewed: Path, content_hash: str, by: str) -> Review:
    at = datetime.now(UTC).isoformat(timespec="seconds")
    subject = _subject(reviewed)
    signed = sign(settings, _statement(subject, content_hash, by, at))
    review = Review(subject=subject, content_hash=content_hash, by=by, at=at, signed=signed)
    others = [other for other in _read(reviewed) if other.signed.key != signed.key]
    text = _Reviews(format=1, approvals=[*others, review]).model_dump_json(indent=2)
    write_whole(_record_of(reviewed), text + "\n", replace=True)
    return review


def trusted_reviews(settings: Settings, reviewed: Path) -> dict[str, Review]:
    """The approvals of this file that carry a trusted signature, by the hash that each approved."""
    subject = _subject(reviewed)
    return {
        review.content_hash: review
        for review in _read(reviewed)
        if is_trusted(settings, _statement(subject, review.content_hash, review.by, review.at), review.signed)
    }


def _subject(reviewed: Path) -> str:
    return f"{reviewed.parent.name}/{reviewed.stem}"


def _record_of(reviewed: Path) -> Path:
    return reviewed.parent / "approvals" / f"{reviewed.stem}.json"


def _statement(subject: str, content_hash: str, by: str, at: str) -> bytes:
    return rfc8785.dumps({"approves": subject, "content_hash": content_hash, "by": by, "at": at})


def _read(reviewed: Path) -> list[Review]:
    try:
        text = _record_of(reviewed).read_text(encoding="utf-8-sig")
        return _Reviews.model_validate_json(text).approvals
    except (OSError, UnicodeDecodeError, ValidationError):
        return []
