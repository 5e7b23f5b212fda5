"""Gets a one-time code that no session has used, since a server must refuse any other (RFC 6238, 5.2)."""

from __future__ import annotations

import asyncio
import hmac
import secrets
import time

import pyotp

from corebank_agent.control.approver import Question
from corebank_agent.control.guarded_session import GuardedSession, JustApproved
from corebank_agent.errors import CorebankError, Stop

# A code is not taken so late in its period that it could expire on its way.
LAST_SECONDS = 4.0
MOST_PERIODS = 40
# A person's code has no known period. Servers accept one for up to about this long.
PERSONS_CODE_SECONDS = 600
_ASK = "The application asks for a one-time code."
_ASK_AGAIN = "That one-time code was used before. Wait for the next one, and give that."


async def one_time_code(name: str, guarded: GuardedSession, step: str) -> str:
    """After a wait this raises `JustApproved`. The caller then looks again, and is given the code."""
    if guarded.untyped_code is None:
        started, deployment = time.monotonic(), guarded.session.deployment
        if deployment.has_secret(name):
            code = await _unused(_generator(name, deployment.secret(name)), guarded, step)
        else:
            code = await _from_a_person(name, guarded, step)
        guarded.ledger.redactor.add(code, "code")
        guarded.untyped_code = code
        if time.monotonic() - started > 1:
            raise JustApproved(step)
    return guarded.untyped_code


async def ask_for_another(name: str, guarded: GuardedSession, step: str, complaint: str) -> None:
    """A person's code was not accepted. The next gesture is given their new one."""
    said = f' It said: "{complaint}"' if complaint else ""
    asking = f"The application did not accept that one-time code.{said} Give another."
    guarded.untyped_code = await _from_a_person(name, guarded, step, asking)
    guarded.ledger.redactor.add(guarded.untyped_code, "code")


def _generator(name: str, secret: str) -> pyotp.TOTP:
    secret = secret.replace(" ", "")
    try:
        source = pyotp.parse_uri(secret) if secret.startswith("otpauth:") else pyotp.TOTP(secret)
        if isinstance(source, pyotp.TOTP) and source.interval > 0 and source.byte_secret():
            return source
    except ValueError:
        pass
    raise Stop("code_required", f"the secret `{name}` as a time-based key in base32", "something else")


async def _unused(source: pyotp.TOTP, guarded: GuardedSession, step: str) -> str:
    """Take the present period for this key, or else wait for one that no other session takes first."""
    from corebank_agent.control.holds import Holds  # a run with no code starts sooner without the database

    holds, period = await asyncio.to_thread(Holds, guarded.ledger.settings), source.interval
    key = hmac.new(source.byte_secret(), b"used one-time codes", "sha256").hexdigest()
    for _ in range(MOST_PERIODS):
        now = time.time()
        count = int(now // period)
        start, end = count * period, (count + 1) * period
        in_time = end - now > min(LAST_SECONDS, period / 2)
        if in_time and await asyncio.to_thread(holds.take, key, secrets.token_hex(8), start, end):
            return source.generate_otp(count)
        guarded.row("wait", step=step, reason="for the next one-time code", seconds=round(end - now, 1))
        while (left := end - time.time()) > 0:
            if guarded.cancelled and not guarded.wrote:
                raise CorebankError("cancelled", "The run was cancelled.")
            await asyncio.sleep(min(left, 0.5))
    advice = "Check this machine's clock, or run fewer sessions with this secret."
    raise Stop("code_required", "an unused one-time code", f"{MOST_PERIODS} in a row that were taken", advice)


async def _from_a_person(name: str, guarded: GuardedSession, step: str, asking: str = _ASK) -> str:
    from corebank_agent.control.holds import Holds  # as in `_unused`
    from corebank_agent.vault import Vault

    settings = guarded.ledger.settings
    for text in (asking, _ASK_AGAIN, _ASK_AGAIN):
        if not (code := await guarded.context.supervisor.ask(Question(step, text, secret=True))):
            advice = (
                f"Set COREBANK_SECRET_{name.upper()} to its TOTP secret, or run where a person can answer."
            )
            raise Stop("code_required", "a one-time code", "nobody to ask", advice)
        key, now = (
            Vault(settings).digest([guarded.session.deployment.origin, "".join(code.split())]),
            time.time(),
        )
        holds = await asyncio.to_thread(Holds, settings)
        if await asyncio.to_thread(holds.take, key, secrets.token_hex(8), now, now + PERSONS_CODE_SECONDS):
            return code
    raise Stop("code_required", "an unused one-time code", "only codes that were used before")
