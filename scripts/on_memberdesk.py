"""Run a corebank command against MemberDesk: the one that `make app` serves, or else a private one."""

import os
import subprocess
import sys
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPException

from mockapp import DEFAULT_PORT, PASSWORD, USERNAME
from mockapp.testing import serve


def is_running() -> bool:
    connection = HTTPConnection("127.0.0.1", DEFAULT_PORT, timeout=2)
    try:
        connection.request("GET", "/_control")
        return connection.getresponse().getheader("Server") == "MemberDesk"
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def main() -> int:
    secrets = {"COREBANK_SECRET_USERNAME": USERNAME, "COREBANK_SECRET_PASSWORD": PASSWORD}
    with ExitStack() as stack:
        url = f"http://127.0.0.1:{DEFAULT_PORT}" if is_running() else stack.enter_context(serve()).url
        return subprocess.call([*sys.argv[1:], "--base-url", url], env=secrets | dict(os.environ))


if __name__ == "__main__":
    raise SystemExit(main())
