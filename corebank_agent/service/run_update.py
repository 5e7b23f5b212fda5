"""One transaction on one locked run. Each change of state is stored together with an event about it."""

from __future__ import annotations

import base64
import json
import secrets
import time
from typing import Any

import sqlalchemy as sa

from corebank_agent.control import audit_log
from corebank_agent.control.identity import identity
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.service.models import Kind, Owner, State, kind_of
from corebank_agent.service.tables import events, interventions, runs
from corebank_agent.vault import Vault

_SAVE = runs.update().where(runs.c.run_id == sa.bindparam("id"))
# RETURNING makes this one statement. Otherwise the driver pipelines one a row, and PostgreSQL never times out
# a worker that stalls in a pipeline: it would keep its run locked.
_ADD_EVENTS = events.insert().returning(events.c.seq)


class RunUpdate:
    def __init__(self, connection: sa.Connection, vault: Vault, row: dict[str, Any]) -> None:
        self.connection = connection
        self.vault = vault
        self.row = row
        self.run_id: str = row["run_id"]
        self.result: Result | None = None
        """The result, if this transaction has stored one."""
        self._values: dict[str, Any] = {}
        self._events: list[dict[str, Any]] = []

    def set(self, **values: Any) -> None:
        self._values |= {name: value for name, value in values.items() if self.row[name] != value}
        self.row.update(values)

    def event(self, type_: str, /, **data: Any) -> None:
        """Events are stored in the clear, so `data` holds no input, output or note."""
        self.set(last_event=self.row["last_event"] + 1)
        about = {"run_id": self.run_id, "seq": self.row["last_event"], "at": time.time(), "type": type_}
        self._events.append(about | {"data": json.dumps(data, default=str)})

    def save(self) -> None:
        if self._values:
            self.connection.execute(_SAVE, {"id": self.run_id, **self._values})
        self.save_events()

    def save_events(self) -> None:
        if self._events:
            self.connection.execute(_ADD_EVENTS, self._events)

    def hand_to(
        self, owner: Owner, state: State, epoch: int | None = None, person: str | None = None
    ) -> None:
        if epoch is None:
            epoch = self.row["epoch"] + (owner != self.row["owner"] and state != "done")
        self.set(owner=owner, state=state, epoch=epoch, person=person)
        self.event("state", state=state, owner=owner, epoch=epoch, person=person, worker=self.row["worker"])

    def queue_again(self) -> None:
        self.release()
        self.set(attempt=self.row["attempt"] + 1)
        self.hand_to("automation", "queued", epoch=1)

    def release(self) -> None:
        """End the attempt: no worker holds the run, and its open interventions are withdrawn."""
        self.set(worker=None)
        if self.row["waiting_for"] is not None:
            mine = (interventions.c.run_id == self.run_id) & (interventions.c.state == "open")
            withdraw = interventions.update().where(mine).values(state="withdrawn", closed_at=time.time())
            for withdrawn in self.connection.scalars(withdraw.returning(interventions.c.id)).all():
                self.event("intervention_withdrawn", id=withdrawn)
            self.set(waiting_for=None)

    def finish(self, result: Result) -> None:
        self.release()
        self.set_result(result)
        self.set(finished_at=time.time())
        # An unknown write of a workflow is settled in the call that made it.
        if result.effect == "unknown" and kind_of(self.run_id) != "workflow":
            error = result.error.model_dump() if result.error else {}
            self.open_intervention("unknown_effect", error, step=error.get("step"))
        self.hand_to("nobody", "done")

    def set_result(self, result: Result) -> None:
        result = self.result = self._with_what_people_did(result)
        self.set(
            result=self.vault.seal(result.model_dump(mode="json")),
            status=result.status,
            effect=result.effect,
            drift=result.drift.score,
            duration_ms=result.duration_ms,
        )
        if result.effect == "none" and result.error is not None:
            self.set(claim=None)  # Nothing was sent, so its key may run again.
        self.event(
            "result", status=result.status, effect=result.effect, code=result.error and result.error.code
        )
        self.announce()

    def _with_what_people_did(self, result: Result) -> Result:
        """Every ending passes here, so none can leave out an edit, or who stopped the run."""
        call, notes = self.vault.open(self.row["call"]), []
        for edit in call.get("edits", ()):
            notes.append(f"{edit['by']} edited {', '.join(edit['inputs'])}.")
            notes += [f"{name} was {old}, and became {new}." for name, old, new in edit.get("changes", ())]
        if by := self.row["cancelled_by"]:
            notes.append(f"{by} asked for the run to stop.")
        warnings = [*result.warnings, *(each for each in notes if each not in result.warnings)]
        return result.model_copy(update={"inputs": result.inputs or call["shown"], "warnings": warnings})

    def announce(self) -> None:
        """Make the webhook due."""
        if self.row["announces"]:
            self.set(announce_at=time.time(), announce_tries=0)

    def open_intervention(
        self,
        kind: Kind,
        detail: dict[str, Any],
        *,
        step: str | None = None,
        picture: bytes | None = None,
        needed: int = 1,
    ) -> str:
        intervention_id = f"int-{secrets.token_hex(6)}"
        self.connection.execute(
            interventions.insert().values(
                id=intervention_id,
                run_id=self.run_id,
                kind=kind,
                state="open",
                step=step,
                needed=needed,
                detail=self.vault.seal(detail),
                answers=self.vault.seal([]),
                picture=self.vault.seal(base64.b64encode(picture).decode()) if picture else None,
                created_at=time.time(),
            )
        )
        self.set(waiting_for=kind)
        self.event("intervention_opened", id=intervention_id, kind=kind, step=step)
        self.announce()
        return intervention_id

    def answer(self, intervention_id: str, by: str, answer: str, note: str = "") -> bool:
        """Record an answer, and return whether that closes it. Only an approval can need several people."""
        this = interventions.c.id == intervention_id
        row = self.connection.execute(sa.select(interventions).where(this)).one()
        if row.state != "open":
            raise CorebankError("intervention_closed", f"{intervention_id} has already been {row.state}.")
        answers = self.vault.open(row.answers)
        if answer == "approved" and any(identity(earlier["by"]) == identity(by) for earlier in answers):
            raise CorebankError(
                "second_approver_needed", f"{by} has already approved this. It needs a different approver."
            )
        answers.append({"by": by, "answer": answer, "note": note, "at": time.time()})
        closed = answer != "approved" or len(answers) >= row.needed
        values: dict[str, Any] = {"answers": self.vault.seal(answers)}
        if closed:
            values |= {"state": "answered", "closed_at": time.time()}
            self.set(waiting_for=None)
        self.connection.execute(interventions.update().where(this).values(values))
        if row.kind == "approval":
            about = {"card": intervention_id, "needed": row.needed}
            about |= {name: self.row[name] for name in ("capability", "deployment", "caller")}
            audit_log.record(self.connection, "approval", f"request_{answer}", by, self.run_id, **about)
        said = None if row.kind == "question" else answer
        self.event(
            "intervention_answered", id=intervention_id, kind=row.kind, by=by, answer=said, closed=closed
        )
        return closed
