"""What a caller asks of a replay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    capability: str
    inputs: Mapping[str, object] = field(default_factory=dict)
    base_url: str | None = None
    deployment: str | None = None
    idempotency_key: str | None = None
    dry_run: bool = False
    screenshots: bool = False
    caller: str = "local"
    run_id: str | None = None
    parent: str | None = None
    """The workflow's run that makes this call."""
    sensitive: Sequence[str] = ()
    """Inputs to keep out of the evidence, although the capability does not mark them."""
