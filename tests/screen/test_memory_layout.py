"""The in-memory surface lays a plain page out exactly as the page script does."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from corebank_agent.surfaces.memory.layout import Layout
from tests.replay.site import form, pairs

OPTIONS = "<select name=s><option value=1>One<option value=2 selected>Two</select>"
PAGES = [
    "<h2>Account</h2>" + pairs(Number="1001", Balance="<span>$3.00</span>", Note=""),
    form(
        "/pay", pairs(User="<input name=u value=ann>", Password="<input type=password name=p value=x>"), "Go"
    ),
    form(
        "/pay", f"Kind {OPTIONS}<br><label><input type=checkbox name=c checked> Urgent</label>", "Go", "get"
    ),
    form(
        "/pay", "<textarea name=t readonly>Hi</textarea><input type=hidden name=h><button>No</button>", "Go"
    ),
    "<p>Payment <b>48213</b> has been posted.</p><p>Total: $5.00</p><p><b>Due:</b> today</p><p></p>",
    "<div>Page <b>1</b> <a href=http://app.test/2>2</a></div><p hidden>Secret</p>",
    "<table><thead><tr><th>A<th>B<tbody><tr><td colspan=2>wide<tr><td><a href=http://app.test/>x</a><td>y"
    "<tfoot><tr><td><b>Sum</b><td>3</table>",
]


@pytest.mark.parametrize("html", PAGES, ids=range(len(PAGES)))
def test_the_nodes_are_the_browsers(see, html):
    def plain(nodes):
        """The page that `see` uses has no declared character set."""
        return [[*node[:10], {k: v for k, v in (node[10] or {}).items() if k != "charset"}] for node in nodes]

    ours = Layout(LexborHTMLParser(f"<body>{html}").body, "http://app.test/")
    assert plain(ours.nodes) == plain(see(html).frames[0].data)
