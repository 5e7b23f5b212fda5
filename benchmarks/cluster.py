"""The service as plain processes on loopback, for tests and benchmarks: `serve`, workers and PostgreSQL."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import httpx2
import psutil

from corebank_agent.capability.catalog import Catalog
from corebank_agent.control.journal import Journal
from corebank_agent.service.store import Store
from corebank_agent.service.tokens import Tokens
from corebank_agent.settings import load_settings

ROOT = Path(__file__).parent.parent
COREBANK = str(Path(sys.executable).with_name("corebank"))
BALANCE = "memberdesk.savings_balance"
TRANSFER = "memberdesk.transfer"
SECRETS = {"COREBANK_SECRET_USERNAME": "teller1", "COREBANK_SECRET_PASSWORD": "demo-pass-1"}


def transfer_of(amount):
    return {"member_number": "67890", "from_account": "Savings", "to_account": "Checking", "amount": amount}


def until(look, seconds=90):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting for {look.__qualname__} after {seconds} s")
        time.sleep(0.05)
    return seen


class Process:
    """One `corebank` command, with its output in a file."""

    def __init__(self, arguments, environment, log, ready, program=(COREBANK,)):
        self.log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [*program, *arguments], env=environment, stdout=output, stderr=output
            )
        self._ready = ready

    @cached_property
    def name(self):
        """A server's URL or a worker's id, once it is ready."""

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(self._ready, self.log.read_text())

        return until(announced, 300)[1]

    def signal_all(self, number):
        """Signal it together with its browser, as when a whole machine dies or stalls."""
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(self.process.pid)
            for each in [root, *root.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.send_signal(number)

    def kill(self):
        if self.process.poll() is None:
            self.signal_all(signal.SIGKILL)
        self.process.wait()

    def terminate(self):
        self.process.terminate()
        return self.process.wait(90)


class Cluster(ExitStack):
    """A home with MemberDesk's capabilities approved, and whatever is started on it."""

    def __init__(self, home, program=(COREBANK,), **settings):
        super().__init__()
        self.program = program
        self.home = Path(home)
        self.settings = load_settings(home=self.home, **settings)
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("COREBANK_")
        }
        self.environment |= SECRETS | {
            f"COREBANK_{name.upper()}": str(value) for name, value in settings.items()
        }
        self.environment["COREBANK_HOME"] = str(self.home)
        if self.settings.browser:
            self.environment["COREBANK_BROWSER"] = str(self.settings.browser)
        self.settings.capabilities_dir.mkdir(parents=True, exist_ok=True)
        self.catalog = Catalog(self.settings)
        for name in (BALANCE, TRANSFER):
            self.offer(name)
        self.store = Store(self.settings)
        self.callback(self.store.engine.dispose)
        self.tokens = Tokens(self.store)
        self.journal = Journal(self.settings)
        self.url = None
        self._started = 0

    def offer(self, name):
        shutil.copy(ROOT / "capabilities" / f"{name}@1.0.0.yaml", self.settings.capabilities_dir)
        self.catalog.approve(name, "reviewer")

    def serve(self, *arguments):
        server = self._start(["serve", "--port", "0", *arguments], r"Serving on (\S+)\n")
        self.url = server.name
        return server

    def worker(self):
        return self._start(["worker"], r"Worker (\S+) is ready")

    def client(self, name, role="agent", capabilities=()):
        """An HTTP client with a new token."""
        headers = {"Authorization": f"Bearer {self.tokens.create(name, role, capabilities)}"}
        return self.enter_context(
            httpx2.Client(base_url=f"{self.url}/v1", headers=headers, timeout=120, trust_env=False)
        )

    def _start(self, arguments, ready):
        self._started += 1
        log = self.home / f"{arguments[0]}-{self._started}.log"
        process = Process(arguments, self.environment, log, ready, self.program)
        self.callback(process.kill)
        return process


class Postgres(ExitStack):
    """A private PostgreSQL, from the binaries on the PATH or where Debian puts them."""

    def __init__(self, disk=None):
        super().__init__()
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if found is None:
            raise FileNotFoundError("PostgreSQL is not installed: initdb was not found.")
        self._programs = Path(found).resolve().parent
        self._owner = {"user": "postgres"} if os.getuid() == 0 else {}  # It refuses to run as root.
        self._disk = disk
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"postgresql://corebank@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        self._data = self.enter_context(tempfile.TemporaryDirectory(dir=self._disk))
        self._log = self.enter_context(tempfile.TemporaryDirectory())
        for folder in (self._data, self._log) if self._owner else ():
            shutil.chown(folder, "postgres")
        options = ["--username", "corebank", "--auth", "trust", "--encoding", "UTF8", "--no-sync"]
        # With short segments, the write-ahead log soon needs new space too.
        self._run("initdb", *options, *(["--wal-segsize=1"] if self._disk else [])).check_returncode()
        self.callback(self.stop, "immediate")
        assert self.start(), Path(self._log, "log").read_text()
        return self

    def start(self):
        options = f"-c port={self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        return not self._run(
            "pg_ctl", "start", "--wait", "--log", f"{self._log}/log", "-o", options
        ).returncode

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--mode", mode)

    def is_running(self):
        return not self._run("pg_ctl", "status").returncode

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self._data, *arguments]
        return subprocess.run(command, check=False, stdout=subprocess.DEVNULL, cwd=self._data, **self._owner)


@contextmanager
def postgres():
    """Yields the URL of a private PostgreSQL."""
    with Postgres() as server:
        yield server.url
