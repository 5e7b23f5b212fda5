"""The `corebank` command, with the in-memory surface in place of Chromium."""

from corebank_agent.cli import main
from corebank_agent.handoff.supervisor import HandoffSupervisor
from corebank_agent.surfaces import launch
from corebank_agent.surfaces.memory.session import MemoryLauncher

if __name__ == "__main__":
    launch.new_launcher = lambda _: MemoryLauncher()  # A command's module is imported only when it is run.
    HandoffSupervisor.viewable = False  # Pages in memory are not drawn.
    main()
