"""A reply that reports an error with HTTP 200, on a page that does not look."""

import json

import pytest

from corebank_agent.capability.catalog import Catalog
from corebank_agent.replay.request import Request
from tests.replay.bench import ending
from tests.replay.site import ACCOUNTS, page, serve

pytestmark = pytest.mark.browser

DESK = page(
    "Desk",
    """<p><label>Number <input id=number></label><button onclick=search()>Search</button></p>
    <table><tr><th>Account</th><td id=key></td></tr>
    <tr><th>Holder</th><td id=holder>Last Caller</td></tr></table>
    <p><label>Note <input id=note></label><button onclick=save()>Save</button></p><p id=said></p>
    <script>
    fetch('/mail');
    function search() {
      key.textContent = number.value;
      fetch('/read?key=' + number.value).then(r => r.json())
        .then(r => holder.textContent = r.result.holder || holder.textContent);
    }
    function save() {
      const request = new XMLHttpRequest();
      request.open('POST', '/save');
      request.onload = () => said.textContent = 'The note has been saved.';
      request.send(JSON.stringify({key: number.value, note: note.value}));
    }
    </script>""",
)
FIND = [("type", "Number", "{number}"), ("click", "Search")]
ERRORS = [
    '{"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": "Gesperrt"}}',
    '{"result": {"success": false}}',
    '{"Status": "ERROR"}',
    '[{"data": null, "errors": [{"message": "Locked"}]}]',
    "<s:Envelope><s:Body><s:Fault>Locked</s:Fault></s:Body></s:Envelope>",
]
NO_ERRORS = ['{"error": null, "errors": [], "ok": 1}', '{"result": [{"status": "error"}]}', "Saved"]


@pytest.fixture(scope="module")
def site(bench):
    def read(asked):
        return json.dumps({"result": {"holder": ACCOUNTS[asked["key"]][0]}})

    pages = {"/": DESK, "/read": read, "/save": '{"ok": true}', "/mail": '{"error": "No mailbox"}'}
    with serve(pages) as site:
        look_up = {"id": "careless.holder", "inputs": {"number": "1001"}, "outputs": {"holder": "string"}}
        moves = [*FIND, ("read", "Holder", "holder")]
        bench.discover(look_up | {"check_with": [{"number": "1002"}]}, site.url, moves)
        note = {"id": "careless.note", "writes": True, "inputs": {"number": "1001", "note": "Called"}}
        note["check_with"] = [{"number": "1002", "note": "Wrote"}]
        bench.discover(note, site.url, [*FIND, ("type", "Note", "{note}"), ("click", "Save")])
        yield site


def test_an_error_that_discovery_saw_is_sealed_and_is_no_stop(bench, site):
    assert Catalog(bench.settings).get("careless.holder").usual_errors == ["GET /mail"]
    assert ending(bench.warm(Request("careless.holder", {"number": "1003"}, site.url))) == {
        "holder": "Renée Roy"
    }


def test_a_value_that_a_failed_call_left_on_the_screen_is_not_read(bench, site, monkeypatch):
    monkeypatch.setitem(site.pages, "/read", ERRORS[0])
    result = bench.warm(Request("careless.holder", {"number": "1003"}, site.url))
    assert ending(result) == "request_failed"
    assert "GET /read" in result.error.message


@pytest.mark.parametrize("reply", [*NO_ERRORS, *ERRORS])
def test_a_confirmation_does_not_verify_a_write_whose_reply_is_an_error(bench, site, monkeypatch, reply):
    monkeypatch.setitem(site.pages, "/save", reply)
    result = bench.warm(Request("careless.note", {"number": "1003", "note": "Moved"}, site.url))
    assert result.effect == ("unknown" if reply in ERRORS else "verified")


def test_a_capability_sealed_without_the_key_runs_as_it_did(bench, site):
    catalog = Catalog(bench.settings)
    catalog.save(catalog.get("careless.holder").replace(id="careless.older", usual_errors=None))
    assert bench.warm(Request("careless.older", {"number": "1003"}, site.url)).status == "success"
