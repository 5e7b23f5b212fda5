"""The state of one running MemberDesk: books, sessions, switches and counters."""

import random
import secrets
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyotp

from mockapp import PASSWORD, TOTP_SECRET, USERNAME
from mockapp.bank import Bank, Refusal
from mockapp.switches import Switches

COOKIE = "MDSESSION"
LOCK_AFTER = 3


@dataclass
class Session:
    needs_code: bool
    last_used: float = field(default_factory=time.monotonic)


class Desk:
    def __init__(self, switches: Switches) -> None:
        self._initial = switches
        self.reset()

    def reset(self) -> None:
        self.switches = self._initial.model_copy(deep=True)
        self.bank = Bank()
        self.sessions: dict[str, Session] = {}
        self.hits: Counter[str] = Counter()
        self.sign_ons: list[dict[str, str]] = []
        self.bad_passwords = 0
        self.codes_used_until = 0
        self.chance = random.Random(0)

    def switch(self, changes: Switches) -> None:
        for name in changes.model_fields_set:
            setattr(self.switches, name, getattr(changes, name))
        if changes.expire_sessions:
            self.sessions.clear()

    @property
    def locked(self) -> bool:
        return self.bad_passwords >= LOCK_AFTER

    def sign_on(self, operator: str, password: str) -> str:
        """Start a session and return its token."""
        known = operator == USERNAME
        if known and not self.locked:
            self.bad_passwords = 0 if password == PASSWORD else self.bad_passwords + 1
        result = "accepted" if known and password == PASSWORD else "refused"
        if known and self.locked:
            result = "locked"
        self.sign_ons.append({"operator": operator, "result": result})
        if result == "locked":
            raise Refusal("This operator ID is locked. Call the help desk.")
        if result == "refused":
            raise Refusal("Invalid operator ID or password.")
        token = secrets.token_hex(16)
        self.sessions[token] = Session(needs_code=self.switches.totp)
        return token

    def verify_code(self, session: Session, code: str) -> None:
        """A code is accepted once, and no earlier one after it (RFC 6238, 5.2)."""
        period = self.switches.totp_seconds
        codes, now = pyotp.TOTP(TOTP_SECRET, interval=period), int(time.time() // period)
        for count in (now - 1, now, now + 1):
            if count * period >= self.codes_used_until and codes.generate_otp(count) == code.strip():
                session.needs_code, self.codes_used_until = False, (count + 1) * period
        result = "code_refused" if session.needs_code else "code_accepted"
        self.sign_ons.append({"operator": USERNAME, "result": result})
        if session.needs_code:
            raise Refusal("That one-time code is not valid.")

    def session(self, token: str) -> Session | None:
        session, now = self.sessions.get(token), time.monotonic()
        if session is None or now - session.last_used > self.switches.session_seconds:
            self.sessions.pop(token, None)
            return None
        session.last_used = now
        return session

    def records(self) -> dict[str, Any]:
        return {
            "transfers": self.bank.transfers,
            "stop_payments": self.bank.stop_payments,
            "approvals": self.bank.approvals,
            "requests": self.bank.requests,
            "balances": {
                number: {account.lower(): str(amount) for account, amount in member.balances.items()}
                for number, member in self.bank.members.items()
            },
            "hits": self.hits,
            "sign_ons": self.sign_ons,
            "locked": self.locked,
            "switches": self.switches.model_dump(),
        }
