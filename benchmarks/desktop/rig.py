"""A home with HomeBank's example file as its deployment `homebank`."""

import asyncio
import os
import shutil
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.desktop.scripted import discover
from corebank_agent.discovery.task import load_task
from corebank_agent.settings import load_settings

HERE = Path(__file__).parent
EXAMPLE = Path("/usr/share/homebank/datas/example.xhb")


def prepare(home: Path, *tasks: str):
    """Discovers those of the tasks that the home lacks, and returns its settings."""
    (home / "deployments").mkdir(parents=True, exist_ok=True)
    (home / "deployments/homebank.yaml").write_text(
        f"surface: desktop\ncommand: [homebank, {home}/book.xhb]\n"
    )
    shutil.copy(EXAMPLE, home / "book.xhb")
    os.environ.update(
        COREBANK_HOME=str(home), XDG_CONFIG_HOME=str(home / "config"), XDG_DATA_HOME=str(home / "data")
    )
    settings = load_settings()
    for name in tasks:
        if not any(home.glob(f"capabilities/{name}@*")):
            moves = YAML(typ="base").load(HERE / f"moves/{name}.yaml")
            result = asyncio.run(
                discover(settings, load_task(HERE / f"tasks/{name}.yaml"), "homebank", moves)
            )
            assert result.status == "success", result.error
    return settings
