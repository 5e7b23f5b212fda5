"""The atomic writer and the background repeater."""

import asyncio
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from corebank_agent.control.periodic import repeating
from corebank_agent.errors import CorebankError
from corebank_agent.files import write_atomically


def test_of_writers_that_race_one_wins_and_no_draft_is_left(tmp_path):
    path = tmp_path / "new" / "key"
    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(lambda n: write_atomically(path, b"%d" % n, replace=False, mode=0o600), range(8)))
    assert won.count(True) == 1
    assert path.read_bytes() == b"%d" % won.index(True)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert write_atomically(path, b"replaced") and path.read_bytes() == b"replaced"
    assert list(path.parent.iterdir()) == [path]


def test_a_write_that_fails_leaves_no_draft(tmp_path):
    (folder := tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError):
        write_atomically(folder, b"data")
    assert list(tmp_path.iterdir()) == [folder]


def test_an_async_task_repeats_on_its_own_loop_and_a_repeated_fault_is_logged_once(caplog):
    async def main():
        threads, enough = [], asyncio.Event()

        async def task():
            threads.append(threading.get_ident())
            if len(threads) == 3:
                enough.set()
            raise CorebankError("store_unavailable", "It is down.")

        async with repeating(task, 0.001):
            await asyncio.wait_for(enough.wait(), 60)
        assert set(threads) == {threading.get_ident()}

    with ThreadPoolExecutor(1) as pool:  # Other tests' browser fixtures may leave a loop in this thread.
        pool.submit(asyncio.run, main()).result()
    assert caplog.messages == ["It is down."]
