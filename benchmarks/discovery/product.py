"""Drives the product from outside, through its command line."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.discovery.agent_moves import play
from benchmarks.discovery.applications import Application
from benchmarks.discovery.cases import Case

COMMAND = Path(sys.executable).with_name("corebank")
MOST_SECONDS = 900


@dataclass(frozen=True)
class Attempt:
    result: dict[str, Any]
    moves: int
    tokens: int
    seconds: float


@dataclass(frozen=True)
class Product:
    home: Path

    def call(self, app: Application, *arguments: str) -> subprocess.CompletedProcess[str]:
        self.home.mkdir(parents=True, exist_ok=True)
        # The recorded moves count a name's repeats over the whole screen, so it must come as one page.
        settings = {"COREBANK_VIEW_TOKENS": "100000"} if "agent" in arguments else {}
        with (self.home / "progress.log").open("a") as log:
            return subprocess.run(
                [COMMAND, *arguments],
                env=os.environ | app.secrets | {"COREBANK_HOME": str(self.home)} | settings,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                timeout=MOST_SECONDS,
            )

    def _result(self, app: Application, *arguments: str) -> dict[str, Any]:
        try:
            return json.loads(self.call(app, *arguments, "--base-url", app.url, "--yes", "--json").stdout)
        except (subprocess.TimeoutExpired, ValueError) as error:
            return {"status": "crashed", "effect": "unknown", "error": {"message": type(error).__name__}}

    def discover(self, case: Case, app: Application, planner: str) -> Attempt:
        began = time.monotonic()
        result = self._result(app, "discover", str(case.path), "--planner", planner)
        if planner == "agent":
            result = play(case.id, result, self.home)
        return self.attempt(result, time.monotonic() - began)

    def attempt(self, result: dict[str, Any], seconds: float) -> Attempt:
        """Moves and tokens come from the discovery's evidence."""
        if not result.get("evidence"):
            return Attempt(result, 0, 0, seconds)
        folder = self.home / result["evidence"]
        rows = map(json.loads, (folder / "trace.jsonl").read_text().splitlines())
        tokens = sum((row.get("prompt_tokens") or 0) + (row.get("completion_tokens") or 0) for row in rows)
        return Attempt(result, json.loads((folder / "run.json").read_text()).get("moves", 0), tokens, seconds)

    def replay(self, case: Case, app: Application, inputs: dict[str, str]) -> dict[str, Any]:
        pairs = [word for name, value in inputs.items() for word in ("--input", f"{name}={value}")]
        return self._result(app, "replay", case.id, *pairs)
