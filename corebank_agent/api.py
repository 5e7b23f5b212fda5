"""The Python API: list capabilities and call them by name."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from corebank_agent.capability import contract
from corebank_agent.control.supervisor import Preapproved, Supervisor
from corebank_agent.errors import CorebankError
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result
from corebank_agent.settings import load_settings
from corebank_agent.surfaces.launch import new_launcher
from corebank_agent.workflow.catalog import Workflows

if TYPE_CHECKING:
    from corebank_agent.service.local_workflows import LocalWorkflows

T = TypeVar("T")


@dataclass(frozen=True)
class Tool:
    """An approved capability, as a caller needs to know it."""

    name: str
    capability: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]
    outcomes: tuple[str, ...]
    writes: bool


class AsyncCorebank:
    """Keeps up to `sessions` signed-on browsers warm between calls. Close it, or use it with `async with`."""

    def __init__(
        self,
        *,
        base_url: str | None = None,
        deployment: str | None = None,
        home: str | Path | None = None,
        sessions: int = 1,
    ) -> None:
        if sessions < 1:
            raise ValueError("sessions must be at least 1")
        settings = load_settings(**({"home": Path(home)} if home else {}))
        self._launcher = new_launcher(settings)
        self._replayer = Replayer(settings, self._launcher, sessions)
        self._base_url, self._deployment = base_url, deployment
        self._workflows = Workflows(settings)
        self._local: LocalWorkflows | None = None
        self._opening, self._open = asyncio.Lock(), AsyncExitStack()
        self._lanes = asyncio.Semaphore(sessions)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._open.aclose()
        self._local = None
        await self._replayer.end_sessions()
        await self._launcher.close()

    def tools(self) -> list[Tool]:
        """The approved capabilities and workflows."""
        return [
            Tool(
                contract.tool_name(each),
                each.ref,
                contract.tool_description(each),
                contract.input_schema(each),
                contract.output_schema(each),
                tuple(each.outcomes),
                each.writes,
            )
            for each in self._workflows.tools()
        ]

    async def invoke(
        self,
        name: str,
        inputs: Mapping[str, object] | None = None,
        *,
        idempotency_key: str | None = None,
        approved_by: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Run an approved tool by its name, or any capability or workflow by `ID[@VERSION]` or path.

        Every ending is a `Result`. Without `approved_by`, the person who answers for this call's
        irreversible steps, the run stops before them.
        """
        offered = () if "." in name or "@" in name else self._workflows.tools()
        capability = next((each.ref for each in offered if contract.tool_name(each) == name), name)
        request = Request(
            capability,
            inputs or {},
            self._base_url,
            self._deployment,
            idempotency_key,
            dry_run,
            caller="python",
        )
        run = self._run_workflow if self._workflows.has(capability) else self._replayer.run
        # A caller that gives up must not cut a write off in the middle.
        return await asyncio.shield(run(request, Preapproved(approved_by) if approved_by else Supervisor()))

    async def _run_workflow(self, request: Request, supervisor: Supervisor) -> Result:
        from corebank_agent.service.local_workflows import LocalWorkflows, RunOptions  # They load slowly.
        from corebank_agent.service.results import failed

        try:
            program = self._workflows.get(request.capability)
            async with self._opening:
                if self._local is None:
                    settings = self._replayer.settings
                    self._local = await self._open.enter_async_context(LocalWorkflows(settings).running())
        except CorebankError as error:
            return failed(request.capability, "", error.code, error.message)
        async with self._lanes:
            return await self._local.run(program, request, RunOptions(person=supervisor))


class Corebank:
    """The same, for code that is not async. It may be shared between threads."""

    def __init__(
        self,
        *,
        base_url: str | None = None,
        deployment: str | None = None,
        home: str | Path | None = None,
        sessions: int = 1,
    ) -> None:
        self._inner = AsyncCorebank(base_url=base_url, deployment=deployment, home=home, sessions=sessions)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="corebank", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._loop.is_closed():
            self._wait(self._inner.close())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def tools(self) -> list[Tool]:
        """The approved capabilities."""
        return self._inner.tools()

    def invoke(
        self,
        name: str,
        inputs: Mapping[str, object] | None = None,
        *,
        idempotency_key: str | None = None,
        approved_by: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """See `AsyncCorebank.invoke`."""
        return self._wait(
            self._inner.invoke(
                name, inputs, idempotency_key=idempotency_key, approved_by=approved_by, dry_run=dry_run
            )
        )

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
