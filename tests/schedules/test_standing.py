"""What a standing approval lets through, judged by the writes that were made."""

import shutil

import pytest

from benchmarks.cluster import BALANCE, ROOT, TRANSFER, transfer_of, until
from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Principal
from corebank_agent.service.schedules import standing
from corebank_agent.service.schedules.models import Limits
from tests.schedules.conftest import DAY, HOUR, SWEEP


def sweep(rig, *amounts):
    rig.save(SWEEP, {"members": [{"number": f"1000{n}", "amount": each} for n, each in enumerate(amounts)]})


def waits(rig, why, seconds=2 * HOUR):
    assert (rig.at(seconds)[-1], rig.writes) == ("waiting", [])
    assert why in rig.card().detail["reason"]


def test_each_night_has_its_own_allowance_up_to_the_very_limits(rig):
    sweep(rig, "10.00", "20.00")
    rig.sign(max_writes=2, max_amount="20", max_total="30")
    rig.at(2 * HOUR)
    assert (rig.at(DAY + 2 * HOUR), rig.writes) == (["success"] * 2, ["10.00", "20.00"] * 2)
    assert len({each.idempotency_key for each in rig.requests} - {None}) == 4


@pytest.mark.parametrize(
    ("limits", "why"),
    [
        ({"max_writes": 1}, "writes of a run is 1"),
        ({"max_amount": "19.99"}, "one write is 19.99"),
        ({"max_total": "29.99"}, "total of a run is 29.99"),
    ],
)
def test_a_run_over_a_limit_goes_to_a_person_whole(rig, limits, why):
    sweep(rig, "10.00", "-20.00")
    rig.sign(**limits)
    waits(rig, why)
    rig.node.decisions.approve(Principal("ann", "operator"), rig.card().id)
    assert (rig.settled(), rig.writes) == (["success"], ["10.00", "-20.00"])


def test_the_limits_hold_for_writes_that_the_list_did_not_foresee(rig, monkeypatch):
    monkeypatch.setattr(standing.Standing, "check_list", lambda *_: None)
    sweep(rig, "10.00", "20.00", "5.00")
    rig.sign(max_total="15")
    assert (rig.at(2 * HOUR), rig.writes) == (["waiting"], ["10.00", "5.00"])


def test_a_capability_is_held_to_the_amount(rig):
    rig.save(TRANSFER)
    rig.sign(max_amount="4.99")
    waits(rig, "one write is 4.99")


def test_a_withdrawal_stops_a_run_that_is_under_way(rig):
    sweep(rig, "10.00", "20.00")
    rig.sign()
    rig.before_write = lambda: rig.writes and rig.book.standing.withdraw(rig.name, "pat")
    assert (rig.at(2 * HOUR), rig.writes) == (["waiting"], ["10.00"])


def test_it_never_stands_in_for_either_of_two_approvers(rig):
    rig.save(TRANSFER, transfer_of("1000.01"))
    rig.sign()
    waits(rig, "several people")
    assert (rig.card().needed, rig.card().answers) == (2, [])


def test_it_ends_with_its_last_day(rig):
    rig.save(TRANSFER)
    rig.now -= 3 * DAY
    rig.sign(days=1)
    waits(rig, "ended on")
    assert rig.shown().standing_approval.state == "expired"


def test_it_covers_no_extra_run(rig):
    rig.save(TRANSFER)
    rig.sign()
    rig.book.due_times.ask(rig.name, "ann")
    waits(rig, "only the times that fall due", 1)


def test_it_covers_no_time_before_it_was_signed(rig):
    rig.save(TRANSFER)
    rig.now += 2 * HOUR + 1
    rig.sign()
    waits(rig, "only the times that fall due", 2 * HOUR + 2)


def edit_the_deployment(rig):
    with (rig.node.settings.home / "deployments/desk.yaml").open("a") as file:
        file.write("secrets: {username: COREBANK_SECRET_PASSWORD}\n")


def approve_a_newer_version(rig):
    shutil.copy(ROOT / f"capabilities/{TRANSFER}@1.1.0.yaml", rig.node.settings.capabilities_dir)
    rig.node.runs.catalog.approve(f"{TRANSFER}@1.1.0", "reviewer")


@pytest.mark.parametrize(
    "change",
    [lambda rig: rig.save(TRANSFER, transfer_of("6.00")), edit_the_deployment, approve_a_newer_version],
)
def test_any_change_voids_it_and_cannot_be_signed_unseen(rig, change):
    rig.save(TRANSFER)
    rig.sign()
    seen = rig.shown()
    change(rig)
    assert rig.shown().standing_approval.state == "void"
    waits(rig, "another version, deployment or schedule")
    limits = Limits(max_writes=1, max_amount=9, until=seen.standing_approval.until)
    with pytest.raises(CorebankError, match="changed since you saw it"):
        rig.book.standing.sign(rig.name, "root", limits, seen.fingerprint)


def test_a_key_that_looks_like_a_schedules_gets_no_approval(rig):
    rig.save(TRANSFER)
    rig.sign()
    key = f"schedule:{rig.name}:2027-01-01T02:00:00Z"
    run = rig.node.runs.start(Principal("pat", "admin"), TRANSFER, transfer_of("5.00"), "desk", key)
    until(lambda: rig.store.run(run.run_id).state == "waiting")
    assert rig.writes == []


@pytest.mark.parametrize(
    ("capability", "limits", "refusal"),
    [
        (BALANCE, {}, "only reads"),
        (TRANSFER, {"max_amount": None}, "moves money"),
        (TRANSFER, {"days": -1}, "last day"),
        (TRANSFER, {"days": 367}, "last day"),
    ],
)
def test_what_cannot_be_signed(rig, capability, limits, refusal):
    rig.save(capability)
    with pytest.raises(CorebankError, match=refusal):
        rig.sign(**limits)
