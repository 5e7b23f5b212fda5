"""Repair, the canary and the audit, on MemberDesk."""

import shutil
from pathlib import Path

import pytest

import mockapp
from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.discovery.planners.local.planner import LocalPlanner
from corebank_agent.discovery.repair.run import Repair
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.reader import load_run
from corebank_agent.replay.example_checks import check_examples
from corebank_agent.replay.open_page import open_page
from corebank_agent.screen.audit import audit
from corebank_agent.surface.gestures import Gesture
from mockapp.testing import serve
from tests.replay import ledgers, site
from tests.replay.bench import ending

COMMITTED = Path(__file__).parents[2] / "capabilities"
BALANCE, TRANSFER = "memberdesk.savings_balance", "memberdesk.transfer"
MEMBER = {"member_number": "67890"}


@pytest.fixture(scope="module")
def running():
    with serve() as desk:
        yield desk


@pytest.fixture
def desk(bench, running, monkeypatch):
    monkeypatch.setenv("COREBANK_SECRET_USERNAME", mockapp.USERNAME)
    monkeypatch.setenv("COREBANK_SECRET_PASSWORD", mockapp.PASSWORD)
    shutil.rmtree(bench.settings.capabilities_dir, ignore_errors=True)
    bench.settings.capabilities_dir.mkdir()
    for name in (BALANCE, TRANSFER):
        shutil.copy(COMMITTED / f"{name}@1.0.0.yaml", bench.settings.capabilities_dir)
    running.reset()
    return running


def repair(bench, result, url, outcome=None):
    """With one example, since each costs a fresh session."""
    run, inputs = load_run(bench.settings, result.run_id), {}
    if not outcome:
        inputs = Catalog(bench.settings).get(result.capability).examples[0]
    work = Repair(
        bench.settings,
        bench.launcher,
        run,
        Deployment(base_url=url),
        LocalPlanner(),
        Supervisor(),
        print,
        inputs,
        outcome,
    )
    return bench.wait(work.make())


def changed(made):
    return [(each.old, each.new) for each in made.diff.changes if not each.path.endswith("fingerprint")]


def test_a_renamed_button_is_mended_with_a_diff_of_that_one_target(bench, desk):
    old = bench.settings.capabilities_dir / f"{BALANCE}@1.0.0.yaml"
    before = old.read_bytes()
    desk.switch(rename={"Search": "Find"})
    stopped = bench.replay(BALANCE, desk.url, MEMBER)
    assert (stopped.status, stopped.error.code, stopped.error.step) == (
        "needs_human",
        "target_not_found",
        "click_search",
    )

    made = repair(bench, stopped, desk.url)

    assert changed(made) == [("Search", "Find")]
    assert made.aliases == {"Search": "Find"}
    assert old.read_bytes() == before
    assert Catalog(bench.settings).state(made.capability) == "draft"
    assert ending(bench.replay(made.capability.ref, desk.url, MEMBER))["savings_balance"] == "18730.00"


def test_a_write_is_mended_without_being_sent(bench, desk):
    desk.switch(rename={"Confirm": "Confirm Transfer"})
    inputs = MEMBER | {"from_account": "Savings", "to_account": "Checking", "amount": "5.00"}
    stopped = bench.replay(TRANSFER, desk.url, inputs)
    made = repair(bench, stopped, desk.url)
    assert changed(made) == [("Confirm", "Confirm Transfer")]
    assert desk.records()["transfers"] == []


def test_a_new_screen_on_the_way_is_rediscovered_and_the_rest_kept(bench, look_up):
    result, _ = look_up({})
    old = Catalog(bench.settings).get(result.capability)
    with site.serve(ledgers.PAGES) as app:
        with pytest.raises(CorebankError, match="nothing was changed"):
            repair(bench, result, app.url)
        between = site.page("Accounts", '<a href="/help">Help</a> <a href="/start">Account search</a>')
        app.pages |= {"/find": between, "/start": ledgers.PAGES["/find"]}
        stopped = bench.replay(old.id, app.url, {"number": "1003"})
        assert stopped.status == "needs_human"
        made = repair(bench, stopped, app.url)
        first, *rest = (step.id for step in old.steps)
        assert [step.id for step in made.capability.steps] == [first, "click_account_search", *rest]
        assert ending(bench.replay(made.capability.ref, app.url, {"number": "1003"})) == result.outputs


class Acknowledges(Supervisor):
    async def stopped(self, guarded, stop, step):
        ticket = guarded.lease.take("pat")
        button = next(
            node
            for node in (await guarded.look()).nodes()
            if node.name == "Acknowledge" and node.role == "button"
        )
        await guarded.act(Gesture("click", "person", button), ticket)
        guarded.lease.release(ticket)
        return True


def test_what_an_operator_did_becomes_a_recovery_rule(bench, desk):
    desk.switch(notice={"path": "/member"})
    helped = bench.replay(BALANCE, desk.url, MEMBER, Acknowledges())
    made = repair(bench, helped, desk.url)

    desk.switch(notice={"path": "/member"})
    alone = bench.replay(made.capability.ref, desk.url, MEMBER)
    assert alone.outputs == helped.outputs
    assert [row["rule"] for row in bench.rows(alone, "recovery")] == ["system_notice"]


def test_an_unknown_screen_becomes_a_named_outcome(bench, desk):
    catalog = Catalog(bench.settings)
    known = catalog.get(BALANCE)
    screens = {name: each for name, each in known.screens.items() if name != "permission_denied"}
    outcomes = {code: each for code, each in known.outcomes.items() if code != "permission_denied"}
    catalog.save(
        known.model_copy(
            update={"version": "2.0.0", "screens": screens, "outcomes": outcomes, "examples": [MEMBER]}
        )
    )
    stopped = bench.replay(BALANCE, desk.url, {"member_number": "55555"})
    assert stopped.error.code == "unexpected_screen"

    made = repair(bench, stopped, desk.url, outcome="not_allowed")
    assert ending(bench.replay(made.capability.ref, desk.url, {"member_number": "55555"})) == "not_allowed"


def test_the_canary_replays_examples_short_of_a_write_and_notices_a_change(bench, desk):
    async def check():
        async with bench.engine() as engine:
            return {
                (each.capability, each.verdict)
                for each in await check_examples(engine, [TRANSFER], desk.url, None, 1)
            }

    assert bench.wait(check()) == {(f"{TRANSFER}@1.0.0", "ok")}
    desk.switch(rename={"Continue": "Onward"})
    assert bench.wait(check()) == {(f"{TRANSFER}@1.0.0", "needs_human")}
    assert desk.records()["transfers"] == []


def test_the_audit_quotes_the_labels_that_it_had_to_infer_in_every_frame(bench, desk):
    snapshot, view = bench.wait(open_page(bench.settings, desk.url, None, bench.launcher))
    inferred = {(each.frame, each.name) for each in audit(snapshot) if each.kind == "inferred_name"}
    assert inferred == {("nav", "Member Number"), ("content", "Operator ID"), ("content", "Password")}
    assert 'textbox "Operator ID"' in view
    assert "<" not in view


@pytest.mark.browser
def test_the_audit_finds_what_has_no_name_no_role_or_a_twin(bench):
    page = '<p><a href="/a">Edit</a></p><p><a href="/b">Edit</a></p>'
    page += '<span onclick="f()">Open</span><hr><p><button></button></p>'
    with site.serve({"/": page + '<label>Fine <input name="q"></label>'}) as app:
        snapshot, _ = bench.wait(open_page(bench.settings, app.url, None, bench.launcher))
    found = {(each.kind, each.severity, each.name) for each in audit(snapshot)}
    assert found == {
        ("duplicate", "problem", "Edit"),
        ("no_role", "warning", "Open"),
        ("no_name", "problem", ""),
    }
