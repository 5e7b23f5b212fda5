"""Remembers credentials that an application has refused, so that retries do not lock the account."""

from __future__ import annotations

import asyncio
from pathlib import Path

from corebank_agent.errors import CorebankError
from corebank_agent.replay.one_session import Turns
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared


class Account:
    """One set of credentials at one deployment. A password that was refused is not tried again."""

    def __init__(self, settings: Settings, identity: tuple[str, ...]) -> None:
        self._settings, self._identity = settings, list(identity)
        self.accepted = False
        self.trying = asyncio.Lock()
        self.turns = Turns()

    def _marker(self) -> Path:
        from corebank_agent.vault import Vault  # a run starts sooner without cryptography

        return refusals(self._settings) / Vault(self._settings).digest(self._identity).rpartition(":")[2]

    def check(self) -> None:
        if machines := shared(self._settings):
            refused = machines.is_refused(self._marker().name)
        else:
            refused = refusals(self._settings).exists() and self._marker().exists()
        if refused:
            raise self._refusal("refused these credentials before")

    def refused(self) -> CorebankError:
        self.accepted = False
        if machines := shared(self._settings):
            machines.refuse(self._marker().name)
        else:
            refusals(self._settings).mkdir(parents=True, exist_ok=True)
            self._marker().touch()
        return self._refusal("refused the credentials")

    @staticmethod
    def _refusal(what: str) -> CorebankError:
        advice = "Correct the secrets or, if they are right, run `corebank unlock`."
        return CorebankError(
            "sign_on_refused", f"The application {what}. Trying again could lock the account. {advice}"
        )


def refusals(settings: Settings) -> Path:
    return settings.state_dir / "refused"
