"""A write is sent at most once, with consent, and its effect is told truly. The site is the judge."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from corebank_agent.control.approver import Consent
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger
from tests.replay.bench import Impatient, ending
from tests.replay.ledgers import ANSWER, PAGES, PAY, PAY_MOVES, PAYMENT, RECEIPT
from tests.replay.site import Reply, edited, form, in_turn, page, pairs, scripted, serve, slow

DROP = Reply(hang_up=True)
AS_GET = edited(PAGES["/review"], "method=post", "method=get")


def on_submit(script):
    send = (
        "const send = (more = '', how = 'POST') => fetch('/commit?n=1003&a=77.25' + more, {method: how})"
        ".then(r => r.ok ? r.text() : Promise.reject()).then(t => document.body.innerHTML = t);"
    )
    return scripted(
        PAGES["/review"], f"{send} document.forms[0].onsubmit = () => {{ {script}; return false }}"
    )


TWICE = "onclick='setTimeout(() => this.form.submit(), 100)' name=go type=submit"
SENT_ONCE = {
    "unchanged": ({}, "verified"),
    "connection_drops": ({"/commit": DROP}, "unknown"),
    "bad_gateway": ({"/commit": Reply("", 502)}, "unknown"),
    "double_submit": (
        {"/review": edited(PAGES["/review"], "type=submit", TWICE), "/commit": slow(PAGES["/commit"], 1)},
        "verified",
    ),
    "by_get_and_connection_drops": ({"/review": AS_GET, "/commit": DROP}, "unknown"),
    "by_script_twice": ({"/review": on_submit("send(); send()")}, "verified"),
    "by_script_and_connection_drops": ({"/review": on_submit("send()"), "/commit": DROP}, "unknown"),
    "by_script_that_retries": (
        {"/review": on_submit("send().catch(() => send('&try=2'))"), "/commit": Reply("", 503)},
        "unknown",
    ),
    "by_script_twice_with_a_nonce": (
        {"/review": on_submit("for (const _ of 'ab') send('&id=' + crypto.randomUUID())")},
        "unknown",
    ),
    "by_script_get_after_another_request": (
        {
            "/review": on_submit("fetch('/tick').then(() => send('', 'GET').catch(() => send('', 'GET')))"),
            "/commit": DROP,
        },
        "unknown",
    ),
    "by_get_and_the_receipt_reloads": (
        {
            "/review": AS_GET,
            "/commit": in_turn(scripted(PAGES["/commit"], "setTimeout(() => location.reload(), 800)")),
        },
        None,
    ),
    "session_ends_with_it": ({"/commit": PAGES["/signon"]}, "unknown"),
}


@pytest.mark.parametrize(("changes", "effect"), SENT_ONCE.values(), ids=SENT_ONCE)
@pytest.mark.browser
def test_a_write_is_sent_once(pay, changes, effect):
    result, site = pay(changes)
    assert [(each["n"], each["a"]) for each in site.hits("/commit")] == [("1003", "77.25")]
    assert result.effect in ([effect] if effect else ["verified", "unknown"]), result.error
    assert result.outputs == (RECEIPT if result.effect == "verified" else None)


def test_a_write_keeps_the_cookies_and_redirects_of_the_browser(pay):
    moved = Reply("", 303, {"Location": "/receipt?n=1003&a=1", "Set-Cookie": "posted=1"})
    result, site = pay({"/commit": moved, "/receipt": PAGES["/commit"]})
    assert ending(result) == RECEIPT
    assert site.hits("/commit")[0].headers["Cookie"] == "sid=1"
    assert site.hits("/receipt")[0].headers["Cookie"] == "sid=1; posted=1"


def test_a_review_step_that_now_makes_the_write_is_not_run_again(pay):
    for _ in range(2):
        result, site = pay({"/review": PAGES["/commit"]}, idempotency_key="early")
        assert (result.status, result.effect) == ("needs_human", "unknown")
    assert not site.hits("/review")


@pytest.mark.browser
def test_a_click_whose_wait_times_out_is_not_made_again(pay):
    result, site = pay({"/commit": slow(PAGES["/commit"], 30)}, supervisor=Impatient("Review"))
    assert (ending(result), result.effect, len(site.hits("/commit"))) == ("timeout", "unknown", 1)


@pytest.mark.parametrize(
    "find",
    [
        edited(PAGES["/find"], "action=/hits", "action=/purge"),
        scripted(PAGES["/find"], "document.forms[0].onsubmit = () => { fetch('/purge', {method: 'PUT'}) }"),
    ],
    ids=["form", "script"],
)
@pytest.mark.browser("script")
def test_an_unseen_post_of_a_safe_step_is_stopped_before_it_leaves(look_up, find):
    result, site = look_up({"/find": find})
    assert (ending(result), site.hits("/purge")) == ("unexpected_request", [])


LEAVING = {
    "redirect": lambda url: {"/hits": Reply("", 302, {"Location": url})},
    "form": lambda url: {"/find": edited(PAGES["/find"], "action=/hits", f"action={url}")},
    "pop_up": lambda url: {"/hits": scripted(PAGES["/hits"], f"open('{url}')")},
}


@pytest.mark.parametrize("change", LEAVING.values(), ids=LEAVING)
@pytest.mark.browser
def test_nothing_leads_away_from_the_application(look_up, change):
    with serve({"/": page("Elsewhere")}) as other:
        assert ending(look_up(change(other.url + "/"))[0]) == "origin_not_allowed"
        assert not other.asked


@pytest.mark.browser
def test_a_foreign_frame_is_shown_unless_the_policy_lists_origins(look_up, tmp_path):
    policy = tmp_path / "policy.yaml"
    with serve({}) as listed, serve({"/": page("Elsewhere")}) as other:
        policy.write_text(f"allowed_origins: ['{listed.url}']\n")
        changes = {"/find": edited(PAGES["/find"], "</body>", f"<iframe src='{other.url}/'></iframe>")}
        assert ending(look_up(changes, settings={"policy": policy})[0]) == "origin_not_allowed"
        assert not other.asked
        assert ending(look_up(changes)[0]) == ANSWER
        assert other.hits("/")


def in_a_process(bench, *arguments):
    command = [Path(sys.executable).with_name("corebank"), *arguments, "--json"]
    environment = os.environ | {"COREBANK_HOME": str(bench.home)}
    return subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)


def answer(process):
    return json.loads(process.communicate(timeout=200)[0])


@pytest.mark.campaign
def test_one_key_is_one_write_across_processes_and_refuses_other_inputs(bench, pay):
    with serve(PAGES | {"/commit": slow(PAGES["/commit"], 1)}) as site:
        inputs = [f"--input={name}={value}" for name, value in PAYMENT.items()]
        call = ["replay", PAY["id"], "--base-url", site.url, *inputs, "--idempotency-key", "k", "--yes"]
        results = [answer(each) for each in [in_a_process(bench, *call) for _ in range(3)]]
        assert [each["outputs"] for each in results] == [RECEIPT] * 3
        assert len({each["run_id"] for each in results}) == 1
        other = bench.replay(PAY["id"], site.url, PAYMENT | {"amount": "1.00"}, idempotency_key="k")
        assert (other.status, other.effect, len(site.hits("/commit"))) == ("failed", "none", 1)


def test_a_key_that_stopped_before_its_write_runs_again(bench, pay):
    with serve(PAGES) as site:
        first = bench.replay(PAY["id"], site.url, PAYMENT, Supervisor(), idempotency_key="again")
        assert (ending(first), first.effect, site.hits("/commit")) == ("approval_required", "none", [])
        assert ending(bench.replay(PAY["id"], site.url, PAYMENT, idempotency_key="again")) == RECEIPT


class Approver(Supervisor):
    """While the first approval is awaited, `script` runs in the frame that shows the review."""

    def __init__(self, script):
        self.script, self.asked = script, []

    async def started(self, guarded):
        self.page = guarded.session.windows[0].page

    async def approve(self, approval):
        self.asked.append(approval.shown)
        if len(self.asked) > 1:
            return Consent("declined")
        await self.page.frame("work").evaluate(self.script)
        return Consent("approved", ("ann",))


ADD = "document.querySelector('{}').insertAdjacentHTML('beforeend', '{}')".format


@pytest.fixture(scope="module")
def pay_by_get(bench, replay):
    """A write that is known by no request of its own, and so is approved before its click."""
    task = PAY | {"id": "ledgers.pay_by_get", "outcomes": {}}
    with serve(PAGES | {"/review": AS_GET}) as site:
        bench.discover(task, site.url, PAY_MOVES)
    return partial(replay, task, PAYMENT, {"/review": AS_GET})


@pytest.mark.parametrize(
    ("script", "asked", "end"),
    [
        (ADD("tbody", "<tr><th>Fee</th><td>$30.00</td></tr>"), 2, "approval_declined"),
        (ADD("body", "<p>A fee of $30.00 applies.</p>"), 2, "approval_declined"),
        ("document.querySelector('td').innerText = '1001'", 1, "wrong_record"),
        ("document.body.className = 'dim'", 1, RECEIPT),
    ],
    ids=["new_value", "new_message", "other_record", "restyled"],
)
@pytest.mark.browser
def test_an_approval_is_bound_to_its_screen(pay_by_get, script, asked, end):
    approver = Approver(script)
    result, site = pay_by_get(supervisor=approver)
    assert approver.asked[0] == {"Number": "1003", "Amount": "$77.25"}
    assert (len(approver.asked), ending(result)) == (asked, end)
    assert len(site.hits("/commit")) == (end == RECEIPT)


def test_a_dry_run_shows_the_write_and_sends_nothing(pay):
    result, site = pay({}, dry_run=True)
    assert result.would_send["requests"] == ["POST /commit"]
    assert result.would_send["sent"] == {"n": "1003", "a": "77.25"}
    assert (result.would_send["shown"]["Amount"], result.effect, site.hits("/commit")) == (
        "$77.25",
        "none",
        [],
    )


def test_a_declared_refusal_is_an_outcome_with_the_effect_refused(pay):
    result, _ = pay({"/commit": page("Not Posted", "<p>The amount is over the limit.</p>")})
    assert (result.status, ending(result), result.effect) == ("business_outcome", "over_limit", "refused")


def test_a_run_that_cannot_write_its_evidence_does_not_act(bench, pay, monkeypatch, tmp_path):
    def full(_):
        raise CorebankError("evidence_unwritable", "The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "sync", full)
        result, site = pay({})
    assert (ending(result), result.effect, site.hits("/commit")) == ("evidence_unwritable", "none", [])

    (tmp_path / "capabilities").symlink_to(bench.settings.capabilities_dir)
    (tmp_path / "evidence").write_text("A file is in the way.")
    result, site = pay({}, settings={"home": tmp_path})
    assert (ending(result), site.asked) == ("evidence_unwritable", [])


def test_a_write_with_no_message_is_read_back_and_can_be_reconciled(bench, corebank):
    cities = {"1001": "Leeds", "1002": "York", "1003": "Bath"}

    def edit(asked):
        fields = pairs(Number=asked["n"], City=f"<input name=c value='{cities[asked['n']]}'>")
        return page("Address", form(f"/save?n={asked['n']}", fields, "Save"))

    def save(asked, reply=None):
        cities[asked["n"]] = asked["c"]
        return reply or Reply("", 303, {"Location": "/"})

    find = page("Find", form("/edit", pairs(Number="<input name=n>"), "Show", "get"))
    task = {"id": "address.change", "writes": True, "inputs": {"number": "1001", "city": "Derby"}}
    task["check_with"] = [{"number": "1002", "city": "Ely"}]
    moves = [("type", "Number", "{number}"), ("click", "Show"), ("type", "City", "{city}"), ("click", "Save")]
    with serve({"/": find, "/edit": edit, "/save": save}) as site:
        bench.discover(task, site.url, moves)

        def change(city):
            return bench.replay(task["id"], site.url, {"number": "1003", "city": city}, idempotency_key=city)

        assert (change("Hull").effect, cities["1003"]) == ("verified", "Hull")
        site.pages["/save"] = Reply("", 303, {"Location": "/"})
        lost = change("Wells")
        assert (lost.status, lost.effect) == ("needs_human", "unknown")
        assert bench.wait(bench.reconcile(lost.run_id)).effect == "unknown"

        site.pages["/save"] = lambda asked: save(asked, DROP)
        unseen = change("Ripon")
        assert (unseen.effect, unseen.verified_by) == ("verified", "read_back")
        assert change("Ripon").effect == "verified"
        assert [each["c"] for each in site.hits("/save")] == ["Derby", "Hull", "Wells", "Ripon"]

        cities["1003"] = "Wells"
        assert json.loads(corebank("reconcile", lost.run_id, "--json"))["effect"] == "verified"
