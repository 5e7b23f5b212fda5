"""Takes a capability's steps on the application as it is now, and changes only those that fail."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from corebank_agent.capability.schema import RUNGS, Capability, LabelAnchor, Step, Target
from corebank_agent.discovery import risk
from corebank_agent.discovery.compile import screens
from corebank_agent.discovery.compile.compiler import Compiler, Unproven
from corebank_agent.discovery.compile.record_checks import record_checks
from corebank_agent.discovery.explore.loop import Decision, Loop, Planner
from corebank_agent.discovery.explore.move_steps import as_planned
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.discovery.trail import Planned, Trail, outputs_read, placed
from corebank_agent.errors import Stop
from corebank_agent.replay.step_inputs import lacks_an_input
from corebank_agent.screen import describe, layout
from corebank_agent.screen.conditions import inputs_of, labels_of, mismatch
from corebank_agent.screen.places import places
from corebank_agent.screen.resolver import Resolved, resolve
from corebank_agent.screen.snapshot import DISABLED, Node, Snapshot
from corebank_agent.screen.templates import normalize

MAX_REPLACEMENTS = 4
# No later screen can show that the wrong label was read, so a new label must resemble the old one.
MIN_SIMILARITY = 0.45


def _target_of(step: Step) -> Target | None:
    return getattr(step.action, "target", None)


def _label_of(target: Target) -> str:
    if target.name:
        return target.name.value
    return target.anchor.text if isinstance(target.anchor, LabelAnchor) else ""


class StepRepairer:
    """`steps` and `screens` start as the capability's, sign-on first, and end as the repaired ones."""

    def __init__(self, capability: Capability, loop: Loop, planner: Planner) -> None:
        self.steps = [*capability.sign_on, *capability.steps]
        self.screens = dict(capability.screens)
        self.renamed: dict[str, str] = {}
        self._old_ids = {step.id for step in capability.every_step()}
        self._outer, self._loop = loop, replace(loop, is_done=self._lacks)
        self._planner, self._recorder = planner, loop.recorder
        self._trail: Trail = ()
        self._index = 0

    async def repair(self) -> None:
        """Go as far as the first irreversible step, which is repaired but not taken."""
        await self._recorder.start()
        while (index := self._index) < len(self.steps):
            step, snapshot = self.steps[index], await self._recorder.look()
            left_out = lacks_an_input(step, self._recorder.bindings)
            if left_out or (step.conditional and self._mismatch(step.screen, snapshot)):
                self._index += 1
                continue
            target, found = _target_of(step), self._find(step, snapshot)
            if target and found is None and not await self._replace_target(target, snapshot):
                await self._rediscover()
                continue
            if found and target and RUNGS.index(found.rung) > RUNGS.index(target.recorded_strategy):
                self.steps[index] = self._retargeted(step, found.node, snapshot) or step
            self._repair_screen(self.steps[index], await self._recorder.look())
            if step.risk == "irreversible":
                return
            taken = await self._recorder.take(as_planned(self.steps[index]), self._trail)
            self._trail = (*self._trail, taken)
            seen = {"sends": taken.step.sends, "dialogs": taken.step.dialogs or self.steps[index].dialogs}
            self.steps[index] = self.steps[index].model_copy(update=seen)
            self._index += 1

    def _mismatch(self, screen: str | None, snapshot: Snapshot) -> Stop | None:
        return mismatch(self.screens[screen], snapshot, self._recorder.bindings) if screen else None

    def _find(self, step: Step, snapshot: Snapshot) -> Resolved | None:
        target, bindings = _target_of(step), self._recorder.bindings
        if target is None:
            return None
        try:
            screen = self.screens.get(step.screen or "")
            return resolve(target, snapshot, bindings, labels_of(screen, bindings))
        except Stop:
            return None

    def _retargeted(self, step: Step, node: Node, snapshot: Snapshot) -> Step | None:
        describing = describe.value_targets if step.action.type == "read" else describe.control_targets
        targets = describing(node, snapshot, self._recorder.bindings)
        # A target that depended on an input, such as its row, must still depend on it.
        tied = [each for each in targets if Planned(step, (each,)).inputs >= as_planned(step).inputs]
        return as_planned(step).aimed(tied[0]) if tied else None

    def _repair_screen(self, step: Step, snapshot: Snapshot) -> None:
        """The step's target is here, so this is its screen. Checks that now fail are derived again."""
        if step.screen is None:
            return
        old, frame = self.screens[step.screen], as_planned(step).frame
        seen = [ScreenSample(snapshot, self._recorder.bindings, self._trail)]
        hides = self._recorder.guarded.ledger.redactor.hides
        shows, record = old.shows, old.record
        if not all(map(seen[0].passes, shows)):
            shows = screens.markers(frame, seen, hides)
        if not all(map(seen[0].passes, record)):
            record = record_checks(seen, hides)
            if lost := inputs_of(*old.record) - inputs_of(*record):
                raise Unproven(
                    f"The screen {step.screen} no longer shows {', '.join(sorted(lost))}, "
                    "so replay could not check that it is the right record. Discover the task again."
                )
        self.screens[step.screen] = old.model_copy(update={"shows": shows, "record": record})

    def _may_try(self, node: Node, step: Step) -> bool:
        writes = step.risk != "irreversible" and risk.looks_like_write(node, self._loop.task)
        return not (writes or node.has(DISABLED) or risk.signs_off(node))

    def _replacements(self, step: Step, target: Target, snapshot: Snapshot) -> Iterator[tuple[Node, str]]:
        """Nodes of the same role that no other step uses, the most similar first."""
        frames, _ = snapshot.scope(target.scope.frame)
        claimed = {found.node for other in self.steps if (found := self._find(other, snapshot))}
        if target.role == "cell":
            known = {normalize(label) for label in self.screens[step.screen].labels} if step.screen else set()
            labelled = ((place.slot, place.label_text) for frame in frames for place in places(frame))
            named = [(slot, label) for slot, label in labelled if normalize(label) not in known]
        else:
            nodes = (node for frame in frames for node in frame.nodes if node.role == target.role)
            named = [(node, layout.name_of(node)) for node in nodes if self._may_try(node, step)]
        ranker, old = self._loop.ranker, _label_of(target)
        scores = {
            node: ranker.similarity(old, name)
            + (0.5 if target.hints.css and node.extra.get("css") == target.hints.css else 0)
            for node, name in named
        }
        # The next screen shows whether a click was right, so there any name may be tried.
        verifiable = step.action.type == "click" and step.risk != "irreversible"
        for node, name in sorted(named, key=lambda each: -scores[each[0]]):
            if node not in claimed and (verifiable or scores[node] >= MIN_SIMILARITY):
                yield node, name

    async def _replace_target(self, old: Target, snapshot: Snapshot) -> bool:
        """Try other nodes in place of the missing target, and leave the session just before the step."""
        step = self.steps[self._index]
        if self._mismatch(step.screen, snapshot) and step.action.type == "click":
            return False
        options = [
            (repaired, name)
            for node, name in self._replacements(step, old, snapshot)
            if (repaired := self._retargeted(step, node, snapshot))
        ]
        for repaired, name in options[:MAX_REPLACEMENTS]:
            self._loop.say(f'    {step.id}: trying "{name}" for "{_label_of(old)}"')
            if step.risk == "irreversible" or await self._works(repaired):
                self.steps[self._index], self.renamed[_label_of(old)] = repaired, name.strip(" :*")
                return True
        return False

    async def _works(self, repaired: Step) -> bool:
        try:
            after = (await self._recorder.take(as_planned(repaired), self._trail)).after
        except Stop:
            after = None
        if repaired.action.type not in ("click", "double_click", "drag", "press"):
            return after is not None
        following = self.steps[self._index + 1 :][:1]
        good = after is not None and (
            (bool(repaired.expect) and not self._mismatch(repaired.expect, after))
            or any(self._find(each, after) for each in following)
        )
        self._trail = await self._recorder.again(self._trail)
        return good

    def _rejoins(self, trail: Trail) -> int | None:
        """The index of the old step that can go on from the end of the planner's trail."""
        snapshot, moved = self._loop.view.snapshot, len(trail) > len(self._trail)
        for later, step in enumerate(self.steps[self._index :], self._index):
            if moved and self._find(step, snapshot) and not self._mismatch(step.screen, snapshot):
                return later
            old = as_planned(step)
            undone = old.inputs - placed(trail) or (old.output and old.output not in outputs_read(trail))
            if undone or step.risk == "irreversible":
                return None
        return len(self.steps) if moved else None

    def _lacks(self, trail: Trail) -> str | None:
        return "no old step can go on from this screen yet." if self._rejoins(trail) is None else None

    async def _rediscover(self) -> None:
        """Have the planner find a way from here to a later step, and put that in place of what is skipped."""
        loop, index, start = self._loop, self._index, len(self._trail)
        loop.say(f"    {self.steps[index].id}: asking the {self._planner.name} planner for a new way")
        try:
            await loop.begin(self._trail)
            trail = await loop.run(_Rejoining(self._planner))
        finally:  # the run's record takes its counts from the loop that it made
            self._outer.decisions, self._outer.moves = loop.decisions, loop.moves
        later, self._trail = self._rejoins(trail), trail
        compiler = Compiler(
            loop.task,
            self._recorder.bindings,
            self._trail,
            [taken.planned for taken in self._trail],
            [],
            self._recorder.guarded.ledger.redactor.hides,
            self._recorder.guarded.session.guarantees,
            self.screens,
        )
        compiler.compile_steps()
        assert later is not None
        new = [
            step.model_copy(update={"id": f"{step.id}_new"} if step.id in self._old_ids else {})
            for step in compiler.steps[start:]
        ]
        if new and later > index:
            # Outcomes are declared after a step, so the one that arrives where the old one did keeps its id.
            last = self.steps[later - 1]
            new[-1] = new[-1].model_copy(update={"id": last.id, "expect": last.expect or new[-1].expect})
        if index:
            arrival = compiler.steps[start - 1].expect
            self.steps[index - 1] = self.steps[index - 1].model_copy(update={"expect": arrival})
        self.steps[index:later] = new
        self._index += len(new)


class _Rejoining:
    """Ends a planner's turn as soon as the old steps can take over."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self.name, self.model, self.traits = planner.name, planner.model, planner.traits

    async def decide(self, loop: Loop) -> Decision:
        if loop.is_done and loop.is_done(loop.trail) is None:
            return Decision("The old steps work from here.", [Move(do="done")], loop.view.snapshot.version)
        return await self._planner.decide(loop)
