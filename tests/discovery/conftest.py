import json

import pytest
from selectolax.lexbor import LexborHTMLParser

from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.surfaces.memory.layout import Layout
from tests import surface
from tests.screen.conftest import OBSERVE, tab  # noqa: F401


@pytest.fixture
def see(request):
    """The snapshot of a document with this body, laid out on the surface that the test runs on."""

    def snapshot(html):
        if surface.in_browser:
            nodes = json.loads(request.getfixturevalue("tab").evaluate(OBSERVE, html))["nodes"]
        else:
            nodes = Layout(LexborHTMLParser(html).body, "").nodes
        return Snapshot(1, (Frame("top", data=nodes),))

    return snapshot
