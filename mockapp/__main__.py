"""Serve MemberDesk on loopback."""

import argparse
import os
from contextlib import suppress
from typing import Any, get_args

from pydantic import ValidationError

from mockapp import DEFAULT_PORT, PASSWORD, TOTP_SECRET, USERNAME
from mockapp.app import create_server, listen
from mockapp.switches import Switches, Tenant


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m mockapp", description=__doc__)
    option = parser.add_argument
    option("--port", type=int, default=DEFAULT_PORT, help="default %(default)s; 0 takes a free one")
    option("--host", default="127.0.0.1", help="the address to listen on; default %(default)s")
    option("--tenant", choices=get_args(Tenant), default="riverbend", help="whose skin and labels")
    option("--totp", action="store_true", help="ask for a one-time code after the password")
    option("--rename", action="append", default=[], metavar="OLD=NEW", help="rename a label or button")
    option("--delay", type=int, metavar="MS", help="slow every page")
    option("--fail", metavar="PATH", help="answer PATH with a 502")
    option("--drop", metavar="PATH", help="close the connection on PATH")
    option("--notice", metavar="PATH", help="show a System Notice before PATH")
    option("--times", type=int, default=1, help="how often to fail, drop or show the notice; 0 holds it on")
    option(
        "--when", choices=["before", "after"], default="before", help="fail or drop before or after the work"
    )
    return parser


def _switches(args: argparse.Namespace) -> Switches:
    values: dict[str, Any] = {"tenant": args.tenant, "totp": args.totp}
    values["rename"] = dict(pair.split("=", 1) for pair in args.rename)
    if args.delay is not None:
        values["delay"] = {"ms": args.delay}
    for name, extra in (("fail", {"when": args.when}), ("drop", {"when": args.when}), ("notice", {})):
        if path := getattr(args, name):
            values[name] = {"path": path, "times": args.times or None, **extra}
    return Switches(**values)


def main() -> None:
    parser = _parser()
    args = parser.parse_args()
    if not all("=" in pair for pair in args.rename):
        parser.error("--rename takes OLD=NEW, such as Search=Find")
    if not 0 <= args.port <= 65535:
        parser.error("--port takes a number from 0 to 65535")
    try:
        server = create_server(_switches(args))
        listener, url = listen(args.port, args.host)
    except ValidationError as error:
        parser.error(
            "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        )
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise SystemExit(
            f"Cannot listen on port {args.port}: {reason}. Choose another with --port."
        ) from None
    code = f" (TOTP secret {TOTP_SECRET})" if args.totp else ""
    print(f"MemberDesk is at {url}\nSign on as {USERNAME} with {PASSWORD}{code}", flush=True)
    with suppress(KeyboardInterrupt):
        server.run([listener])


if __name__ == "__main__":
    main()
