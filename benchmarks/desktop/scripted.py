"""Discovers a task with moves that were written down, each naming its node as the view prints it."""

from benchmarks.discovery.agent_moves import with_ids
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.supervisor import Preapproved
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.explore.loop import Decision, Traits
from corebank_agent.discovery.planners.agent_text import parse_move
from corebank_agent.surfaces.launch import new_launcher


class Scripted:
    name, model, traits = "agent", None, Traits()

    def __init__(self, moves):
        self.moves = list(moves)

    async def decide(self, loop):
        view = "\n".join(loop.view.lines())
        if not self.moves or loop.feedback.startswith(("Refused", "Stopped", "That could not")):
            raise loop.stuck(f"{loop.feedback}\n{view}")
        try:
            move = parse_move(with_ids(self.moves.pop(0), view))
        except KeyError as missing:
            raise loop.stuck(f"The view has no {missing}.\n{view}") from None
        return Decision("As written down.", [move], loop.view.snapshot.version)


async def discover(settings, task, deployment, moves, say=lambda _: None):
    where = load_deployment(settings, deployment, None)
    launcher, planner = new_launcher(settings), Scripted(moves)
    return await Discovery(settings, launcher, task, where, planner, Preapproved("script"), say).run()
