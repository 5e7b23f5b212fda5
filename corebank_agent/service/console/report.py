"""A run's page of the console as one HTML file, which needs no server and loads nothing."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import re
from pathlib import Path

from corebank_agent.evidence.reader import Run
from corebank_agent.service.console.story import story
from corebank_agent.settings import Settings

ASSETS = Path(__file__).with_name("assets")
_MODULES = ("dom", "words", "snapshot", "story", "report")


def report(settings: Settings, run: Run) -> str:
    pictures = {
        name: f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
        for name, path in run.files.items()
        if name.endswith(".png")
    }
    data = json.dumps({"story": story(settings, run), "snapshots": run.snapshots, "pictures": pictures})
    data = data.replace("<", "\\u003c")
    # A single file cannot import modules, so they are joined into one scope.
    source = "\n".join((ASSETS / f"{name}.js").read_text("utf-8") for name in _MODULES)
    script = re.sub(r"^import .*\n|^export ", "", source, flags=re.MULTILINE)
    style = "".join((ASSETS / f"{name}.css").read_text("utf-8") for name in ("base", "parts"))
    policy = f"default-src 'none'; img-src data:; script-src {_hash(script)}; style-src {_hash(style)}"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>Run {html.escape(run.run_id)}</title>
<style>{style}</style>
<main id="main" class="report"><noscript>This report needs JavaScript.</noscript></main>
<script type="application/json" id="data">{data}</script>
<script type="module">{script}</script>
</html>
"""


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
