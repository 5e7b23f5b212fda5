"""corebank-actions.js in a real browser: on MemberDesk's approval queue, and on a small page of its own."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from corebank_agent.settings import load_settings
from corebank_agent.surfaces.browser.install import named_browser
from mockapp import PASSWORD, USERNAME
from mockapp.testing import serve

SCRIPT = Path(__file__).parents[1] / "corebank_agent/surfaces/browser/bind/corebank-actions.js"
PLAIN_HTTP = "http://plain.test/"
CALL = """([name, args, options]) => {
  const version = corebankActions.offers(options).find((offer) => offer.name === name)?.version;
  return corebankActions.invoke(name, args, { version, ...options });
}"""
SMALL_PAGE = """
<main><fieldset><button>Save</button></fieldset></main><dialog>Wait</dialog><p>0</p>
<script>
  const { define, bind, Refusal } = corebankActions;
  const $ = (selector) => document.querySelector(selector);
  const properties = { copies: { type: "integer", minimum: 1 }, pin: { type: "string", writeOnly: true } };
  let runs = 0, allowed = true, draft = "a", binding;
  const rebind = (options) => (binding = bind("save", {
    element: $("button"), when: () => allowed, state: () => draft, run: () => ++runs, verify: () => true,
    ...options,
  }));
  define({ name: "save", description: "Save.", consequence: "change",
           inputSchema: { type: "object", properties } });
  rebind();
</script>"""


@pytest.fixture(scope="module")
def desk():
    with serve(late_ms=(0, 40)) as running:
        yield running


@pytest.fixture(scope="module")
def tab(desk):
    """Module-scoped, because no other test can start an event loop while the sync API is open."""
    flags = ["--enable-features=WebMCP"]
    small = f"<script>{SCRIPT.read_text()}</script>{SMALL_PAGE}"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=named_browser(load_settings().browser), args=flags
        )
        page = browser.new_page()
        page.set_default_timeout(10_000)
        page.route(f"{PLAIN_HTTP}**", lambda route: route.fulfill(body=small, content_type="text/html"))
        yield page


@pytest.fixture
def queue(tab, desk):
    desk.reset()
    tab.request.post(f"{desk.url}/signon", form={"opid": USERNAME, "passwd": PASSWORD})
    tab.goto(f"{desk.url}/approvals")
    tab.wait_for_function("corebankActions.offers().length")
    return tab


@pytest.fixture
def small(tab):
    tab.goto(PLAIN_HTTP)
    return tab


def call(page, name, args=None, **options):
    return page.evaluate(CALL, [name, args, options])


def offers(page):
    return {offer["name"]: offer["version"] for offer in page.evaluate("corebankActions.offers()")}


def ending(outcome):
    return outcome["invocation"], outcome["effect"], (outcome["reason"] or "").split(":")[0]


def activity(page):
    return [
        (row["actor"], row["action"], row["phase"]) for row in page.evaluate("corebankActions.activity()")
    ]


def open_request(page, branch, number):
    assert call(page, "filter_requests", {"branch": branch})["result"]["count"] == 20
    assert call(page, "select_request", {"request_number": number})["effect"] == "verified"


def test_an_agent_filters_selects_and_approves(queue, desk):
    assert list(offers(queue)) == ["filter_requests"]
    open_request(queue, "Downtown", "7002")
    assert list(offers(queue)) == ["filter_requests", "select_request", "approve_request"]
    assert ending(call(queue, "decline_request", {"request_number": "7002"}))[2] == "not_allowed"
    outcome = call(queue, "approve_request", {"request_number": "7002"})
    assert ending(outcome) == ("performed", "verified", "")
    assert queue.locator("td:text-is('Confirmation Number') + td").inner_text() == "AP100001"
    assert outcome["result"]["confirmation"] == "AP100001"
    assert ending(call(queue, "approve_request", {"request_number": "7002"}))[0] == "refused"
    assert [each["request_number"] for each in desk.records()["approvals"]] == ["7002"]


def test_ticks_leave_an_offer_fresh_and_a_persons_choice_makes_it_stale(queue, desk):
    open_request(queue, "Downtown", "7002")
    before, ticker = offers(queue), queue.locator("[data-ui=ticker]")
    expect(ticker).not_to_have_text(ticker.inner_text())
    assert offers(queue) == before
    queue.locator("tr:has(> td:text-is('7014')) input").click()
    queue.wait_for_function("corebankActions.offers().length === 3")
    outcome = call(queue, "approve_request", {"request_number": "7014"}, version=before["approve_request"])
    assert ending(outcome) == ("refused", None, "stale_offer")
    assert desk.records()["approvals"] == []
    assert activity(queue)[3:] == [
        *(
            (actor, "select_request", p)
            for actor in ("agent", "person")
            for p in ("started", "changed", "done")
        ),
        ("agent", "approve_request", "done"),
    ]


def test_the_effect_is_reported_apart_from_the_invocation(queue, desk):
    open_request(queue, "Westwood", "7240")
    outcome = call(queue, "approve_request", {"request_number": "7240"})
    assert ending(outcome) == ("performed", "refused", "The amount is over your approval limit.")
    open_request(queue, "Airport", "7001")
    assert call(queue, "approve_request", {"request_number": "7013"})["effect"] == "refused"
    desk.switch(fail={"path": "/approvals/approve", "when": "after"})
    outcome = call(queue, "approve_request", {"request_number": "7001"})
    assert ending(outcome) == ("failed", "abandoned", "error")
    assert [each["request_number"] for each in desk.records()["approvals"]] == ["7001"]


def test_webmcp_tools_follow_the_offers(queue):
    if not queue.evaluate("Boolean(document.modelContext)"):
        pytest.skip("this browser has no WebMCP")
    answer, before, after = queue.evaluate("""async () => {
      const context = document.modelContext, before = await context.getTools();
      const answer = await context.executeTool(before[0], { branch: "Airport" });
      return [answer, ...[before, await context.getTools()].map((tools) => tools.map((tool) => tool.name))];
    }""")
    assert ending(json.loads(answer)) == ("performed", "verified", "")
    assert (before, sorted(after)) == (["filter_requests"], ["filter_requests", "select_request"])


def test_it_works_on_plain_http_and_keeps_secrets_out_of_the_log(small):
    assert small.evaluate("[isSecureContext, document.modelContext]") == [False, None]
    assert call(small, "save", {"pin": "4321"})["result"] == 1
    assert small.evaluate("corebankActions.activity()[0].args") == {"pin": "[redacted]"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("$('main').remove()", "not_on_screen"),
        ("$('main').hidden = true", "not_on_screen"),
        ("$('fieldset').disabled = true", "not_available"),
        ("$('main').inert = true", "not_available"),
        ("$('dialog').showModal()", "not_available"),
        ("$('p').style = 'position: fixed; inset: 0; margin: 0'", "not_available"),
        ("allowed = false", "not_available"),
        ("binding.unbind()", "not_bound"),
        ("rebind({ run: () => new Promise(() => {}) }).perform()", "busy"),
        ("draft = 'b'", "stale_offer"),
        ("rebind()", "stale_offer"),
    ],
)
def test_an_offer_ends_when_the_screen_moves_on(small, change, reason):
    version = offers(small)["save"]
    small.evaluate(f"() => {{ {change} }}")
    assert ("save" in offers(small)) == (reason == "stale_offer")
    assert ending(call(small, "save", version=version)) == ("refused", None, reason)
    assert small.evaluate("runs") == 0


def test_an_offer_is_good_once_and_only_with_valid_input(small):
    version = offers(small)["save"]
    for args in ({"copies": 0}, {"copies": "1"}, {"other": 1}, []):
        assert ending(call(small, "save", args)) == ("refused", None, "invalid_input")
    assert ending(call(small, "save", version=None))[2] == "stale_offer"
    assert [ending(call(small, "save", version=version))[2] for _ in range(2)] == ["", "stale_offer"]
    assert small.evaluate("runs") == 1


def test_only_a_bound_action_and_an_allowed_principal_get_through(small):
    small.evaluate(
        "define({ name: 'peek', description: 'Peek.', consequence: 'read', principals: ['audit'] })"
    )
    assert ending(call(small, "other"))[2] == "not_defined"
    assert ending(call(small, "peek", principal="audit"))[2] == "not_bound"
    small.evaluate("void bind('peek', { element: $('button'), run: () => 'seen' })")
    assert "peek" not in offers(small)
    assert ending(call(small, "peek"))[2] == "not_allowed"
    assert call(small, "peek", principal="audit")["result"] == "seen"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("run: () => void setTimeout(() => ($('p').textContent = '1'), 30)", ("performed", "verified", "")),
        ("timeoutMs: 30", ("performed", "abandoned", "timeout")),
        ("run: () => binding.unbind()", ("performed", "abandoned", "screen_left")),
        ("run: () => { throw new Refusal('No') }", ("performed", "refused", "No")),
        ("run: () => { throw new Error('Broken') }", ("failed", "abandoned", "error")),
    ],
)
def test_done_waits_for_the_effect(small, options, expected):
    small.evaluate(f"void rebind({{ verify: () => $('p').textContent === '1', {options} }})")
    assert ending(call(small, "save")) == expected
    assert [phase for *_, phase in activity(small)].count("done") == 1


def test_the_change_event_fires_for_offers_and_log_rows_only(small):
    counts = small.evaluate("""async () => {
      let events = 0;
      addEventListener("corebank-actions-change", () => events++);
      const counts = [];
      const tick = () => $("p").append("1"), hide = () => ($("main").hidden = true);
      for (const step of [tick, hide, () => corebankActions.invoke("x")]) {
        step();
        await new Promise((resolve) => setTimeout(resolve));
        counts.push(events);
      }
      return counts;
    }""")
    assert counts == [0, 1, 2]


def test_mistakes_in_a_declaration_are_named(small):
    declare = "(changes) => define({ name: 'x', description: 'X.', consequence: 'read', ...changes })"
    with pytest.raises(Error, match="consequence must be one of read, change, irreversible"):
        small.evaluate(declare, {"consequence": "safe"})
    with pytest.raises(Error, match='the keyword "oneOf" is not supported'):
        small.evaluate(declare, {"inputSchema": {"type": "object", "oneOf": []}})
    with pytest.raises(Error, match="needs a verify function"):
        small.evaluate("rebind({ verify: undefined })")
