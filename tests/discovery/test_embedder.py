"""The runtime of the `local` planner's model reports to its maker unless it is told not to."""

import subprocess
import sys

LOAD = """
import sys
from corebank_agent.discovery.planners.local.ranker import LocalRanker
LocalRanker(sys.argv[1], print).model
assert "onnxruntime" in sys.modules
"""


def test_the_runtime_keeps_no_identifier_and_no_events_to_send(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CACHE_HOME", "ORT_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    subprocess.run([sys.executable, "-c", LOAD, str(tmp_path)], check=True)
    assert list(tmp_path.rglob("*")) == []
