"""A batch that runs a workflow for each row of its list."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from corebank_agent.batch.job import BatchJob, Runner
from corebank_agent.batch.rows import Row
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.replay.result import Result
from corebank_agent.service.local_workflows import LocalWorkflows, RunOptions
from corebank_agent.surface.protocol import Launcher
from corebank_agent.workflow.catalog import Workflows
from corebank_agent.workflow.program import Program


class WorkflowBatch(BatchJob):
    def _find(self, ref: str) -> Program:
        self._program = Workflows(self._settings).get(ref)
        return self._program

    @asynccontextmanager
    async def _runner(self, launcher: Launcher, supervisor: Supervisor) -> AsyncIterator[Runner]:
        options = RunOptions(person=supervisor)
        local = LocalWorkflows(self._settings, launcher=launcher)
        async with local.on_dbos(), local.running():
            yield Runner(lambda request: local.run(self._program, request, options))

    def _recall(self) -> Callable[[Row], Result | None]:
        """A workflow's run finds its own earlier calls."""
        return lambda _: None
