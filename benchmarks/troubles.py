"""An application that can be stopped, and a disk that can be filled, for tests and benchmarks."""

import os
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn

from mockapp.app import create_server
from mockapp.switches import Switches
from mockapp.testing import MemberDesk


class StoppableDesk:
    """A MemberDesk that keeps its books and its port while it is down, and refuses connections then."""

    def __init__(self):
        self._config = create_server(Switches()).config
        self._port = socket.socket()  # It never listens, but keeps the port from other programs.
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._port.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._port.getsockname()[1]}"
        controls = MemberDesk(self.url)
        self.switch, self.records = controls.switch, controls.records

    def __enter__(self):
        self._start()
        return self

    def __exit__(self, *_):
        self._stop()
        self._port.close()

    @contextmanager
    def down(self):
        self._stop()
        try:
            yield
        finally:
            self._start()

    def _start(self):
        self._listener = socket.create_server(self._port.getsockname(), reuse_port=True)
        self._server = uvicorn.Server(self._config)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],), daemon=True)
        self._thread.start()

    def _stop(self):
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()


class CannotMount(Exception):
    pass


@contextmanager
def small_disk(megabytes):
    """A tmpfs of its own, which takes Linux and the right to mount."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "tmpfs", folder]
        try:
            subprocess.run(command, check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            raise CannotMount("Filling a disk needs a tmpfs, which only root on Linux may mount.") from None
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(disk):
    """Take every free byte of a `small_disk`, and any that is freed meanwhile."""
    assert os.path.ismount(disk)
    filler, done = disk / "filler", threading.Event()

    def fill():
        for size in (1 << 20, 4096):
            with suppress(OSError):
                while True:
                    file.write(bytes(size))

    def keep_full():
        while not done.wait(0.1):
            fill()

    with filler.open("wb", buffering=0) as file:
        fill()
        thread = threading.Thread(target=keep_full)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            filler.unlink()
