"""What machines with separate homes share, when `storage_url` is set.

The service's definitions are one bundle of files, and each run's evidence and downloads are another. A bundle
is written to the database, and every other home keeps a copy of it. An ended run's bundle then moves on to
the storage, so no run waits for the storage or fails with it.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from corebank_agent.settings import Settings

if TYPE_CHECKING:
    from corebank_agent.sharing.access import Shared


def shared(settings: Settings) -> Shared | None:
    """One for each home in a process. Without storage, none of this package's libraries is imported."""
    if not settings.storage_url:
        return None
    from corebank_agent.sharing.access import Shared

    with _lock:
        key = (settings.home, settings.database_url, settings.storage_url)
        if key not in _made:
            _made[key] = Shared(settings)
        return _made[key]


_lock = threading.Lock()
_made: dict[object, Shared] = {}
