"""One discovery, from a task to a sealed capability. It explores until the steps that it found are proven."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.values import validate_inputs
from corebank_agent.control.gates import GateEvent
from corebank_agent.control.journal import Journal
from corebank_agent.control.policy import load_policy
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.discovery import answers, saved_walk
from corebank_agent.discovery.compile.builder import CapabilityBuilder, Sealed
from corebank_agent.discovery.compile.compiler import Unproven
from corebank_agent.discovery.compile.proof import Prover
from corebank_agent.discovery.compile.read_back import routes
from corebank_agent.discovery.compile.walk import Walk
from corebank_agent.discovery.explore import move_steps, site_map
from corebank_agent.discovery.explore.loop import Loop, Planner, Proposer
from corebank_agent.discovery.explore.move_checks import sign_on_refused
from corebank_agent.discovery.explore.recorder import Recorder
from corebank_agent.discovery.planners.assisted import Assisted
from corebank_agent.discovery.planners.local.ranker import LocalRanker
from corebank_agent.discovery.resume import resume_walk, usable_steps
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Trail, has_written, sign_on_length
from corebank_agent.errors import CorebankError, Stop, code_info
from corebank_agent.evidence.ledger import Ledger, new_run_id
from corebank_agent.replay.one_session import SessionHold, sign_off
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Error, Result
from corebank_agent.replay.run import Run
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher

MOST_PROOFS = 4


@dataclass
class Discovery:
    """`say` gets a line of progress at a time."""

    settings: Settings
    launcher: Launcher
    task: Task
    deployment: Deployment
    planner: Planner
    supervisor: Supervisor = field(default_factory=Supervisor)
    say: Callable[[str], None] = lambda _: None
    run_id: str = field(default_factory=lambda: new_run_id("dis"))
    stand_in: Planner | None = None
    """Makes a few moves when the planner is stuck and asks for help."""
    resume: str | None = None
    """The id of a failed discovery, whose saved walk this one continues."""
    screen_error: Callable[[str], str] = lambda text: text
    """Filters the closing error's message, as a policy's `window` rules do for an outside agent."""

    def __post_init__(self) -> None:
        self.state = Run(self.settings, self.run_id, self.task.id, partial(Journal, self.settings))
        self.redactor = self.state.redactor
        self.loop: Loop | None = None
        self._hold = SessionHold(self.settings, self.deployment)

    def bindings(self, inputs: Mapping[str, str]) -> Bindings:
        specs = self.task.input_specs()
        locale = self.deployment.locale or self.task.locale
        bindings = Bindings(validate_inputs(specs, {**self.task.examples(), **inputs}), specs, locale)
        return self.state.redact(bindings, self.deployment, self.task.secrets)

    @property
    def prover(self) -> Prover:
        where = self.deployment
        request = Request(self.task.id, base_url=where.base_url, deployment=where.name, caller=self.run_id)
        return Prover(self.settings, self.launcher, request, self.supervisor, self.say, self._making_way)

    @asynccontextmanager
    async def _making_way(self) -> AsyncIterator[None]:
        """Give up the user's one session for a proof, and take it back if exploring has to go on."""
        if self.deployment.one_session and self.loop:
            await sign_off(self.loop.recorder.guarded.session)
            await self._hold.release()
        try:
            yield
        except Unproven:
            await self._hold.take()
            raise

    async def run(self) -> Result:
        """Raises only for a fault in the request. Any other ending is a result."""
        run, task = self.state, self.task
        self.deployment = await self.deployment.with_secrets()
        self._hold = SessionHold(self.settings, self.deployment)  # It goes by the user's name, a secret.
        for name in task.secrets:
            if not move_steps.is_code(name):
                self.deployment.secret(name)
        for inputs in ({}, *task.check_with, *(each.inputs for each in task.outcomes.values())):
            self.bindings(inputs)
        for example in range(len(task.check_with) + 1):
            for name, answer in task.expected(example).items():
                for text in answers.sensitive_values(answer, task.outputs[name]):
                    self.redactor.add(text, name)
        walk = saved_walk.load(self.settings, self.resume, self.bindings({})) if self.resume else None
        earlier = (walk, usable_steps(walk, task)) if walk else None
        ledger = run.start(
            goal=task.goal, planner=self.planner.name, inputs=task.examples(), resumes=self.resume
        )
        status, parts = "failed", dict[str, Any]()
        try:
            if isinstance(self.planner, Proposer) and not (task.inputs or task.outputs):
                task = self.task = await self._proposed(self.planner, ledger)
            async with self.looping(ledger) as loop:
                sealed = await self._until_proven(loop, earlier)
            status, run.ref = "success", sealed.capability.ref
            parts = {"outputs": sealed.outputs, "warnings": sealed.capability.provenance.warnings}
            run.record |= {"content_hash": sealed.capability.content_hash, "steps": sealed.decisions}
        except (Stop, CorebankError) as cause:
            status = "needs_human" if isinstance(cause, Stop) else "failed"
            message = cause.message.replace(code_info("target_not_found").advice, "")  # nothing to repair yet
            message = message if cause.code == "policy_denied" else self.screen_error(message)
            parts = {"error": Error(code=cause.code, message=self.redactor.text(message))}
        finally:
            result = run.result(status, run.writes.effect if run.writes else "none", **parts)
            run.record |= {"planner": self.planner.name, "model": self.planner.model}
            run.record |= {"deployment": self.deployment.name, "inputs": task.examples()}
            await run.finish("discovery", result)
        return result

    async def _proposed(self, proposer: Proposer, ledger: Ledger) -> Task:
        policy = load_policy(self.settings)

        def shown(text: str) -> str:
            event = GateEvent("window", self.task.id, "planner", {}, self.redactor.text(text))
            return str(policy.decide(event, ledger).value)

        task = await proposer.propose(self.task, ledger, shown)
        self.say(f"The model proposes ({ledger.relative}/task.yaml):")
        for name, given in task.inputs.items():
            self.say(self.redactor.text(f"    input {name} ({given.type}), such as {given.example}"))
        for name, read in task.outputs.items():
            self.say(f"    output {name} ({read.type})")
        return task

    @asynccontextmanager
    async def looping(self, ledger: Ledger) -> AsyncIterator[Loop]:
        """A loop on a new session, which has not loaded anything yet."""
        run, settings, policy = self.state, self.settings, load_policy(self.settings)
        context = run.context(self.deployment, self.bindings({}), policy, self.supervisor, self.run_id)
        context.writes = self.task.writes
        policy.decide(context.event("input", "planner", dict(context.bindings.inputs)), ledger)
        async with self.launcher as launcher, AsyncExitStack() as stack:
            await self._hold.take(self.say)
            stack.push_async_callback(self._hold.release)
            session = await launcher.open(self.deployment, policy.allowed_origins)
            stack.push_async_callback(launcher.release, session)
            if self.deployment.sign_off:
                stack.push_async_callback(sign_off, session)
            recorder = Recorder(session, ledger, context, self.task)
            run.writes = recorder.guarded.writes
            ranker = LocalRanker(settings.embedding_model, self.say)
            self.loop = loop = Loop(recorder, self.task, settings=settings, ranker=ranker, say=self.say)
            await self.supervisor.started(recorder.guarded)
            try:
                yield loop
            finally:
                run.record |= {"decisions": loop.decisions, "moves": loop.moves}
                await self.supervisor.finished()

    async def _until_proven(self, loop: Loop, earlier: tuple[Walk, Trail] | None) -> Sealed:
        # A fault in what the task names must show before anything is written.
        routes.named(self.task, Catalog(self.settings), loop.recorder.bindings)
        await loop.begin()
        if loop.recorder.guarded.session.network.password_refused:
            raise sign_on_refused()
        known = site_map.map_path(self.settings, self.deployment.base_url + self.task.start)
        walk = Walk(self.task.id, self.task.examples(), self.planner.name, self.planner.model)
        found: Trail | None = None
        if earlier:
            self.say(f"Taking up the walk of {self.resume}")
            found = await resume_walk(loop, *earlier)
            walk = earlier[0] if found and has_written(found) else walk
        else:
            await loop.use_site_map(site_map.load_map(known))
        builder = CapabilityBuilder(self.task, loop, self.planner, walk, self.bindings, self.prover)
        try:
            sealed = await self._walk_and_seal(loop, builder, found)
        except (Stop, CorebankError) as cause:
            cause.message += self._keep(walk, loop)
            raise
        site_map.remember(known, sealed.capability)
        if self.resume:
            saved_walk.delete(self.settings, self.resume)
        return sealed

    async def _walk_and_seal(self, loop: Loop, builder: CapabilityBuilder, found: Trail | None) -> Sealed:
        first: Unproven | None = None
        # An outside agent has its own person to ask.
        planner = self.planner if self.planner.name == "agent" else Assisted(self.planner, self.stand_in)
        for _ in range(MOST_PROOFS):
            try:
                found = found or await loop.run(planner)
            except CorebankError as stuck:
                raise (first if first and stuck.code == "discovery_failed" else stuck) from None
            # The failure that is reported is the first, so that is the walk to keep.
            if first is None or has_written(found):
                builder.walk.trail = found
            try:
                return await builder.run(found)
            except Unproven as unproven:
                first = first or unproven
                if has_written(found):
                    raise
                self.say(f"    not proven: {self.redactor.text(unproven.message)}")
                await loop.begin(tuple(taken for taken in found if not taken.planned.output))
                loop.report_unproven(unproven.message)
                found = None
        assert first is not None
        raise first

    def _keep(self, walk: Walk, loop: Loop) -> str:
        """Save the walk and say how to resume it, unless it broke off after a write and may be half done."""
        recorder, wrote = loop.recorder, has_written(walk.trail)
        walk.trail = walk.trail or loop.furthest
        if (recorder.guarded.wrote and not wrote) or len(walk.trail) == sign_on_length(walk.trail):
            return ""
        walk.raised, walk.guesses = loop.raised, loop.guesses
        learnt = recorder.background
        walk.background, walk.unawaited, walk.may_fail = learnt.requests, learnt.unawaited, learnt.may_fail
        walk.usual_errors, walk.usual_remarks = learnt.usual_errors, set(recorder.remarks.templates)
        walk.dismissed, walk.dismissal_sends = recorder.dismissed, recorder.dismissal_sends
        saved_walk.save(self.settings, self.run_id, walk)
        if self.resume and wrote:
            saved_walk.delete(self.settings, self.resume)  # it does not know what this run has sent
        again = ", with no second write" if wrote else ""
        return (
            f"\nThe walk is kept. To go on from it with a corrected task{again}: "
            f"corebank discover TASK.yaml --resume {self.run_id}"
        )
