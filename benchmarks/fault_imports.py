"""All that a caller would load before its first run, for the server that callers are forked from."""

import importlib

from benchmarks.rig import CAPABILITIES
from corebank_agent.capability.seal import load_capability

for module in (
    "corebank_agent.replay.replayer",
    "corebank_agent.replay.capability_runner",
    "corebank_agent.surfaces.launch",
    "corebank_agent.control.journal",
    "corebank_agent.settings",
    "sqlalchemy.dialects.sqlite.pysqlite",
):
    importlib.import_module(module)
for path in CAPABILITIES.glob("memberdesk.transfer@*.yaml"):
    load_capability(path)  # The schema's validators are built when they are first used.
