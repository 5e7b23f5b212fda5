"""The `corebank` command. It runs one of `commands.COMMANDS`, and turns its ending into an exit code."""

from __future__ import annotations

import gc
import io
import os
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from corebank_agent.cli.commands import COMMANDS
from corebank_agent.cli.terminal import say, say_json
from corebank_agent.errors import CorebankError, Stop

USAGE_ERROR = 64
INTERRUPTED = 130


def build_app(argv: Sequence[str] = ()) -> typer.Typer:
    """The command that `argv` names is loaded. The others are there only to be listed and suggested."""
    # Plain help, because rich takes longer to import than the rest of the command takes to run.
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    invoked = next((word for word in argv if not word.startswith("-")), None)
    for name, (target, summary) in COMMANDS.items():
        command = pkgutil.resolve_name(f"{__name__}.commands.{target}") if name == invoked else lambda: None
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary)
        else:
            app.command(name, help=f"{summary}\n\n{command.__doc__ or ''}")(command)
    return app


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"corebank {version('corebank-agent')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turn a task on a legacy web application into a typed function that replays with no model."""


def main(argv: Sequence[str] | None = None) -> NoReturn:
    # Start-up makes many objects and little garbage, so the default threshold only rescans them. A
    # much higher one would let the screens of a hundred ended runs pile up.
    gc.set_threshold(5_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    exit_code = run(sys.argv[1:] if argv is None else argv)
    # Otherwise the interpreter searches every module for cycles on its way out.
    gc.freeze()
    sys.exit(exit_code)


def run(argv: Sequence[str]) -> int:
    """Run one command and give its exit code."""
    as_json = "--json" in argv
    try:
        command = typer.main.get_command(build_app(argv))
        with command.make_context("corebank", list(argv) or ["--help"]) as context:
            command.invoke(context)
    except typer.Exit as ending:
        return ending.exit_code if argv else USAGE_ERROR
    except CorebankError as error:
        return _ended(as_json, 1, error.code, error.message)
    except Stop as stop:
        return _ended(as_json, 2, stop.code, stop.message)
    except (KeyboardInterrupt, EOFError, typer.Abort):
        return _ended(as_json, INTERRUPTED, "interrupted", "The command was interrupted.", effect="unknown")
    except typer.TyperException as error:
        return _ended(as_json, USAGE_ERROR, "usage_error", _usage(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:  # noqa: BLE001 - the edge of the program
        _print_traceback()
        message = f"A bug in corebank-agent ({type(error).__name__}). The traceback is on standard error."
        return _ended(as_json, 1, "internal_error", message, effect="unknown")
    return 0


def _usage(error: Exception) -> str:
    message = getattr(error, "format_message", error.__str__)()
    context = getattr(error, "ctx", None)
    return f"{message}\nSee: {context.command_path if context else 'corebank'} --help"


def _print_traceback() -> None:
    text = traceback.format_exc()
    for name, value in os.environ.items():
        if value and name.startswith(("COREBANK_SECRET_", "OPENAI_API_KEY")):
            text = text.replace(value, "[secret]")
    say(text, err=True)


def _ended(as_json: bool, exit_code: int, code: str, message: str, effect: str = "none") -> int:
    status = "needs_human" if exit_code == 2 else "failed"
    if as_json:
        from corebank_agent.replay.result import Result

        error = {"code": code, "message": message}
        ending = {"status": status, "capability": "", "run_id": "", "error": error, "effect": effect}
        say_json(Result.model_validate(ending).model_dump(mode="json"))
    else:
        say(f"{status.replace('_', ' ').upper()}  {code}\n  " + message.replace("\n", "\n  "), err=True)
    return exit_code
