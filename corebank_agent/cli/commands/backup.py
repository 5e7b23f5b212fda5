"""`corebank backup`, `restore` and `accept-journal`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from corebank_agent.cli.options import Json
from corebank_agent.cli.shell import whoami
from corebank_agent.cli.terminal import say, say_json, say_table
from corebank_agent.control.audit_log import AuditLog
from corebank_agent.control.backup import back_up
from corebank_agent.control.backup import restore as restore_backup
from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError
from corebank_agent.settings import load_settings
from corebank_agent.vault import key_in_environment

_MOST_LISTED = 20
_TOKENS = (
    "Tokens that were revoked in this home are revoked again when the service starts. "
    "If evidence/ is an older copy too, check `corebank token list`."
)


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, or a folder to make one in.")],
    as_json: Json = False,
) -> None:
    made = back_up(load_settings(), file)
    if as_json:
        say_json({"backup": str(made.path), "files": made.files, "writes": made.writes})
    else:
        say(f"Backed up {', '.join(made.files)} to {made.path}. Writes in the journal: {made.writes}.")
        say("Keep it as you would a password: whoever has it can read the journal and sign as this home.")
    if key_in_environment():
        say("Warning: COREBANK_VAULT_KEY is not in the backup, which cannot be read without it.", err=True)


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `corebank backup` made.")],
    force: Annotated[bool, typer.Option("--force", help="Replace a journal that is newer.")] = False,
    as_json: Json = False,
) -> None:
    settings = load_settings()
    done = restore_backup(settings, file, force=force)
    AuditLog(settings).record("settings", "backup_restored", whoami(), str(file))
    missing = [write.run_id for write in Journal(settings).check.missing()]
    if as_json:
        replaced = done.replaced and str(done.replaced)
        say_json({"files": done.files, "writes": done.writes, "replaced": replaced, "missing": missing})
        return
    say(f"Restored {', '.join(done.files)}. Writes in the journal: {done.writes}.")
    if done.replaced:
        say(f"What was there before is in {done.replaced}.")
    say(_TOKENS)
    if missing:
        say(
            f"Warning: the backup lacks {len(missing)} of the writes that the evidence shows. No write is "
            "sent until you restore a newer one or run `corebank accept-journal`.",
            err=True,
        )


def accept_journal(
    reason: Annotated[
        str | None, typer.Option(help="Why no newer journal can be restored. Without it, nothing changes.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Used keys stay blocked."""
    settings = load_settings()
    check = Journal(settings).check
    if reason is None and (lost := check.missing()):
        listed = [f"{write.run_id}  {write.capability}  {write.effect}" for write in lost[-_MOST_LISTED:]]
        lines = [f"The journal lacks {len(lost)} of the writes that the evidence shows. The latest:", *listed]
        advice = "If no newer journal can be restored, run this again with --reason."
        raise CorebankError("journal_behind", "\n".join([*lines, advice]))
    recovered = [] if reason is None else check.accept(whoami(), reason)
    if recovered:
        AuditLog(settings).record("settings", "journal_accepted", whoami(), writes=len(recovered))
    if as_json:
        say_json({"recovered": [asdict(write) for write in recovered]})
        return
    if not recovered:
        say("The journal has every write that the evidence shows. There is nothing to accept.")
        return
    rows = [(w.run_id, w.capability, w.effect, "held" if w.key_held else "NOT HELD") for w in recovered]
    say_table([("RUN", "CAPABILITY", "EFFECT", "KEY"), *rows])
    say(f"Accepted by {whoami()}. New writes are allowed again.")
    say(_TOKENS)
    if any(write.effect == "unknown" for write in recovered):
        say("Settle each unknown effect with `corebank reconcile RUN --effect EFFECT --reason REASON`.")
    if not all(write.key_held for write in recovered):
        say("Warning: a key that is not held will post again if a caller repeats it.", err=True)
