"""A program's calls to its servers, as far as the system's count of each TCP connection shows them."""

from __future__ import annotations

import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

_ESTABLISHED, _CONNECTING = 1, 2
_WITH_COUNTS = 1 << 1


def unanswered_calls(pids: Iterable[int], seconds: float) -> int:
    """On how many connections these processes have had the last word, within the last `seconds`. Blocks."""
    # The library takes a third of a second to import, which only a read of a list should cost.
    from pyroute2.netlink.diag import DiagSocket

    own = {each for pid in pids for each in _open_in(pid)}
    with DiagSocket() as system:
        system.bind()
        states = 1 << _ESTABLISHED | 1 << _CONNECTING
        connections = [
            each
            for family in (socket.AF_INET, socket.AF_INET6)
            for each in system.get_sock_stats(family=family, states=states, extensions=_WITH_COUNTS)
            if f"socket:[{each['idiag_inode']}]" in own
        ]
    return sum(_waits(each, seconds) for each in connections)


def _waits(connection: Any, seconds: float) -> bool:
    if connection["idiag_state"] == _CONNECTING:
        return True
    counts = connection.get_attr("INET_DIAG_INFO")
    sent, received = counts["tcpi_last_data_sent"], counts["tcpi_last_data_recv"]  # milliseconds ago
    spoke_last = sent < received or not counts["tcpi_data_segs_in"]
    return bool(counts["tcpi_data_segs_out"] and spoke_last and sent < 1000 * seconds)


def _open_in(pid: int) -> list[str]:
    found = []
    with suppress(OSError):
        for each in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                found.append(str(each.readlink()))
    return found
