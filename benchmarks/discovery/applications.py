"""Starts the applications, and asks each one's own database what is true."""

import csv
import io
import socket
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import mockapp
from mockapp.bank import Bank
from mockapp.testing import MemberDesk, serve

SCRIPTS = Path(__file__).parent / "apps"
SQLITE_FILES = {
    "roundup-old": "desk/db/db",
    "roundup-new": "desk/db/db",
    "adminer": "www/bank.db",
    "django-admin": "db.sqlite3",
    "request-tracker": "rt.db",
    "trac": "desk/db/trac.db",
    "postfixadmin": "mail.db",
    "tryton": "cu.sqlite",
}
SIGN_ONS = {
    "memberdesk": (mockapp.USERNAME, mockapp.PASSWORD),
    "request-tracker": ("root", "password"),
    "postfixadmin": ("admin@bank.test", mockapp.PASSWORD),
    "tryton": ("admin", "Back0ffice-pw"),
}
NAMES = ("memberdesk", "sql-ledger", *SQLITE_FILES)
START_SECONDS = 60
Row = dict[str, str]


@dataclass(frozen=True)
class Application:
    name: str
    url: str
    folder: Path

    @property
    def secrets(self) -> dict[str, str]:
        username, password = SIGN_ONS.get(self.name, ("admin", mockapp.PASSWORD))
        return {"COREBANK_SECRET_USERNAME": username, "COREBANK_SECRET_PASSWORD": password}

    def query(self, sql: str) -> list[Row]:
        if self.name == "sql-ledger":
            command = ["psql", "--csv", "-h", str(self.folder / "run"), "-U", "ledger", "-d", "demo"]
            script = f"\\encoding UTF8\n{sql}"
            done = subprocess.run(
                [*command, "-vON_ERROR_STOP=1"], input=script, capture_output=True, text=True, check=True
            )
            return list(csv.DictReader(io.StringIO(done.stdout)))
        with closing(self._sqlite()) as database:
            database.row_factory = sqlite3.Row
            rows = map(dict, database.execute(sql))
            return [
                {name: "" if value is None else str(value) for name, value in row.items()} for row in rows
            ]

    def _sqlite(self) -> sqlite3.Connection:
        if self.name == "memberdesk":
            return _books(MemberDesk(self.url))
        return sqlite3.connect(f"file:{self.folder / SQLITE_FILES[self.name]}?mode=ro", uri=True)


def _books(desk: MemberDesk) -> sqlite3.Connection:
    """MemberDesk has no database, so its records are copied into one. A table with no rows is left out."""
    records = desk.records()
    members = [
        {key: getattr(member, key) for key in ("number", "name", "status", "joined", "as_of")}
        | {account: records["balances"][number].get(account) for account in ("savings", "checking")}
        for number, member in Bank().members.items()
    ]
    tables = {"members": members} | {
        name: records[name] for name in ("transfers", "stop_payments", "approvals")
    }
    database = sqlite3.connect(":memory:")
    for name, rows in tables.items():
        if rows:
            database.execute(f"create table {name} ({', '.join(f'[{key}]' for key in rows[0])})")
            values = [[None if value is None else str(value) for value in row.values()] for row in rows]
            database.executemany(f"insert into {name} values ({', '.join('?' * len(rows[0]))})", values)
    return database


@contextmanager
def started(name: str, folder: Path) -> Iterator[Application]:
    """Installs the application with fresh data, and serves it on a free port."""
    if name == "memberdesk":
        with serve() as desk:
            yield Application(name, desk.url, folder)
        return
    script = SCRIPTS / f"{name}.sh"
    subprocess.run([script, "install", folder], check=True, stdout=subprocess.DEVNULL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = folder / "server.log"
    with (
        log.open("w") as out,
        subprocess.Popen([script, "serve", folder, str(port)], stdout=out, stderr=out) as server,
    ):
        try:
            if not _listens(port, server):
                raise SystemExit(f"{name} did not start. See {log}.")
            yield Application(name, f"http://127.0.0.1:{port}", folder)
        finally:
            server.terminate()


def _listens(port: int, server: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return True
        time.sleep(0.1)
    return False
