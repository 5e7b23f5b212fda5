"""One event loop and one home, in which a module discovers its capabilities and replays them."""

import asyncio
import json

import pytest

from corebank_agent.capability.deployment import Deployment
from corebank_agent.control.supervisor import Preapproved
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.explore.loop import Decision, Traits
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.task import Task
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.screen import layout
from corebank_agent.screen.places import places
from corebank_agent.screen.snapshot import CONTROLS
from corebank_agent.settings import Settings
from corebank_agent.surfaces.browser.chromium import Chromium
from corebank_agent.surfaces.memory.session import MemoryLauncher
from tests import surface
from tests.replay.site import PASSWORD, USERNAME

YES = Preapproved("tester")


class Impatient(Preapproved):
    """Shortens the deadline once a page of this title shows, so that a slow machine gets that far."""

    def __init__(self, title):
        super().__init__("tester")
        self.title = title

    async def started(self, guarded):
        store = guarded.store

        def shorten(snapshot):
            if any(frame.title == self.title for frame in snapshot.frames):
                guarded.context.timeout = 3
            return store(snapshot)

        guarded.store = shorten


class Script:
    """A planner that follows (verb, name on the screen, value or output, more fields of the move)."""

    name, model = "agent", None
    traits = Traits()

    def __init__(self, moves, told=None):
        """With a list for `told`, it gives up at the loop's first complaint, and leaves that there."""
        self.moves, self.told = list(moves), told

    async def decide(self, loop):
        view = loop.view
        shown = "\n".join(view.lines())
        complains = loop.feedback not in ("", "The screen did not change.")
        if self.told is not None and (complains or not self.moves):
            self.told.append(loop.feedback)
            return Decision("That is all.", [Move(do="give_up")], view.snapshot.version)
        assert not complains, f"{loop.feedback}\n{shown}"
        if not self.moves:
            return Decision("All is done.", [Move(do="done")], view.snapshot.version)
        verb, name, said, more = (*self.moves.pop(0), None, None)[:4]
        if verb == "read":
            found = [each for frame in view.snapshot.frames for each in places(frame)]
            nodes = [each.slot for each in found if each.label_text == name]
            nodes = nodes or [node for node in view.snapshot.nodes() if node.name == name]
        else:
            nodes = [each for each in view.snapshot.nodes() if each.role in CONTROLS]
            nodes = [node for node in nodes if layout.name_of(node) == name]
        assert nodes, f"{name} is not in\n{shown}"
        fields = {"output" if verb == "read" else "value": said} | (more or {})
        return Decision(
            "Scripted.", [Move(do=verb, node=view.id_of(nodes[0]), **fields)], view.snapshot.version
        )


class Bench:
    def __init__(self, home):
        self.home = home
        self.settings = Settings(home=home)
        self._runner = asyncio.Runner()
        self.wait = self._runner.run
        self.chromium = self.wait(Chromium(self.settings).__aenter__())
        self._warm = {}
        self.memory = self.wait(MemoryLauncher().__aenter__())

    @property
    def launcher(self):
        return self.chromium if surface.in_browser else self.memory

    def close(self):
        self.wait(self.chromium.close())
        self.wait(self.memory.close())
        self._runner.close()

    def _discovery(self, task, url, planner):
        task = Task.model_validate({"goal": "A task under test."} | task)
        discovery = Discovery(self.settings, self.launcher, task, Deployment(base_url=url), planner, YES)
        self.last = self.wait(discovery.run())
        return self.last

    def discover(self, task, url, moves):
        result = self._discovery(task, url, Script(moves))
        assert result.status == "success", result.error
        return result

    def refused(self, task, url, moves):
        """What the loop tells a planner whose last move it does not let through."""
        told = []
        result = self._discovery(task, url, Script(moves, told))
        assert (result.status, result.effect) == ("failed", "none")
        return told[0]

    def engine(self, sessions=1, **settings):
        return Replayer(self.settings.model_copy(update=settings), self.launcher, sessions)

    def warm(self, request, supervisor=YES):
        """Runs on the session that the last such request left."""
        engine = self._warm.get(self.launcher) or self._warm.setdefault(self.launcher, self.engine())
        return self.wait(engine.run(request, supervisor))

    def replay(self, capability, url, inputs, supervisor=YES, settings=None, **request):
        async def run():
            async with self.engine(**settings or {}) as engine:
                return await engine.run(Request(capability, inputs, url, **request), supervisor)

        return self.wait(run())

    async def reconcile(self, run_id):
        async with self.engine() as engine:
            return await engine.reconcile(run_id)

    def evidence(self, result):
        return "".join(path.read_text() for path in (self.home / result.evidence).glob("*.json*"))

    def rows(self, result, kind):
        lines = (self.home / result.evidence / "trace.jsonl").read_text().splitlines()
        return [row for row in map(json.loads, lines) if row["kind"] == kind]


def opened_bench(home):
    """The body of a `bench` fixture."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COREBANK_SECRET_USERNAME", USERNAME)
        patch.setenv("COREBANK_SECRET_PASSWORD", PASSWORD)
        made = Bench(home)
        yield made
        made.close()


def ending(result):
    """The outputs, or the code of the outcome or error."""
    return result.outputs if result.status == "success" else (result.outcome or result.error).code
