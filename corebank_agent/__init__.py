"""Call a legacy web application as a typed function, with no model.

with Corebank(base_url="https://core.example") as bank:
    result = bank.invoke("core.balance", {"account": "12345"})
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corebank_agent.api import AsyncCorebank, Corebank, Tool
    from corebank_agent.errors import CorebankError
    from corebank_agent.replay.result import Result

__all__ = ["AsyncCorebank", "Corebank", "CorebankError", "Result", "Tool"]
_HOMES = {"CorebankError": "errors", "Result": "replay.result"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
