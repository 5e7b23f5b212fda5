"""Once for each due time, by a clock that the test sets."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.cluster import TRANSFER, until
from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Principal
from corebank_agent.service.schedules.timing import in_utc
from tests.schedules.conftest import DAY, HOUR

ANN = Principal("ann", "operator")


def news(rig, kind):
    posts = [json.loads(body) for _, _, body in rig.posts]
    return [each for each in posts if each.get("schedule") == rig.name and each["type"] == kind]


def moment(rig, seconds):
    return datetime.fromtimestamp(rig.midnight + seconds, UTC)


def test_servers_that_look_together_start_one_run_for_each_time(rig):
    rig.save()
    assert rig.at(2 * HOUR - 1) == []
    with ThreadPoolExecutor(4) as servers:
        for day in range(3):
            rig.now = rig.midnight + day * DAY + 2 * HOUR
            list(servers.map(lambda _: rig.server().due_times.tick(), range(4)))
            assert rig.settled() == ["success"] * (day + 1)
    assert len(rig.requests) == 3
    dues = {in_utc(rig.midnight + day * DAY + 2 * HOUR) for day in range(3)}
    until(lambda: {each["due"] for each in news(rig, "run.done")} == dues)


def test_a_clock_that_is_set_back_repeats_nothing_even_for_a_new_schedule_of_that_name(rig):
    rig.save()
    rig.at(2 * HOUR)
    for meanwhile in (
        lambda: None,
        lambda: (rig.book.pause(rig.name, "pat"), rig.book.resume(rig.name, "pat")),
        lambda: (rig.book.delete(rig.name, "pat"), rig.save()),
    ):
        rig.at(HOUR)
        meanwhile()
        assert rig.at(2 * HOUR + 5) == ["success"]
    assert (rig.at(DAY + 2 * HOUR), len(rig.requests)) == (["success"] * 2, 2)


def test_a_night_on_which_the_clocks_change_has_one_run(rig):
    for day, cron, due in (
        ("2027-03-14", "30 2 * * *", "2027-03-14T03:00:00-04:00"),
        ("2027-11-07", "30 1 * * *", "2027-11-07T01:30:00-04:00"),
    ):
        rig.now = rig.midnight = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
        rig.name = f"night-{day}"
        rig.save(cron=cron, time_zone="America/New_York")
        for quarter in range(20, 36):  # From before the change until well after it.
            rig.at(quarter * 900)
        assert [(each.due.isoformat(), each.status) for each in rig.shown().times] == [(due, "success")]


def test_only_the_latest_time_runs_late_and_a_missed_one_is_made_up_with_its_own_date(rig):
    rig.now = rig.midnight = datetime(2027, 3, 1, tzinfo=UTC).timestamp()
    rig.save("on_a_day", {"day": "{yesterday}"})
    assert rig.at(3 * DAY + 3 * HOUR) == ["missed", "missed", "missed", "success"]
    (told,) = until(lambda: news(rig, "schedule.missed"))
    assert told["due"] == "2027-03-03T02:00:00Z"
    assert "3 times in a row were missed, from 2027-03-01 02:00 UTC on" in told["message"]
    assert rig.at(4 * DAY + 3 * HOUR + 1)[-1] == "missed"

    rig.book.due_times.ask(rig.name, "ann", moment(rig, DAY + 2 * HOUR))
    assert rig.at(4 * DAY + 4 * HOUR) == ["missed", "success", "missed", "success", "missed"]
    assert rig.store.run(rig.shown().times[3].run_id).inputs == {"day": "2027-03-01"}
    for seconds, refusal in (
        (DAY + 2 * HOUR, "already run"),
        (HOUR, "not a past"),
        (9 * DAY + 2 * HOUR, "not a past"),
    ):
        with pytest.raises(CorebankError, match=refusal):
            rig.book.due_times.ask(rig.name, "ann", moment(rig, seconds))


def test_dates_count_from_the_due_day_in_the_schedules_zone_however_late_the_run(rig):
    rig.now = rig.midnight = datetime(2027, 3, 1, tzinfo=UTC).timestamp()
    rig.save("on_a_day", {"day": "{yesterday}"}, cron="30 23 * * *", time_zone="America/Chicago")
    assert rig.shown().inputs == {"day": "{yesterday}"}
    assert rig.at(6 * HOUR + 900) == ["success"]  # It is 00:15 on 1 March there.
    assert rig.store.run(rig.shown().times[0].run_id).inputs == {"day": "2027-02-27"}


def test_a_time_waits_for_the_last_run_and_is_missed_if_that_takes_too_long(rig):
    rig.save(TRANSFER)
    assert rig.at(2 * HOUR) == ["waiting"]
    assert rig.requests[0].idempotency_key == f"schedule:{rig.name}:{in_utc(rig.midnight + 2 * HOUR)}"
    with pytest.raises(CorebankError, match="waiting for a person"):
        rig.book.due_times.ask(rig.name, "ann")
    assert rig.at(DAY + 2 * HOUR) == ["waiting", "due"]
    assert rig.at(DAY + 3 * HOUR + 1) == ["waiting", "missed"]
    assert "is waiting for a person" in until(lambda: news(rig, "schedule.missed"))[0]["message"]

    assert rig.at(2 * DAY + 2 * HOUR) == ["waiting", "missed", "due"]
    with pytest.raises(CorebankError, match="someone else must approve"):
        rig.node.decisions.approve(Principal("pat", "admin"), rig.card().id)
    rig.node.decisions.approve(ANN, rig.card().id)
    rig.settled()
    assert (rig.at(2 * DAY + 2 * HOUR + 60), rig.writes) == (["success", "missed", "waiting"], ["5.00"])


def test_nothing_starts_while_a_write_is_unsettled(rig):
    rig.save(TRANSFER)
    rig.sign()
    rig.effect = "unknown"
    rig.at(2 * HOUR)
    assert rig.at(DAY + 2 * HOUR) == ["needs_human", "due"]
    assert "unknown effect" in rig.shown().times[0].message
    rig.effect = "verified"
    rig.store.answer(rig.card().id, "ann", "verified")
    assert rig.at(DAY + 2 * HOUR + 1) == ["needs_human", "success"]


def test_a_pause_misses_nothing_and_an_extra_run_leaves_the_next_time_alone(rig):
    rig.save()
    rig.book.pause(rig.name, "ann")
    assert (rig.at(2 * DAY + 2 * HOUR + 5), rig.shown().next) == ([], [])
    rig.book.resume(rig.name, "pat")
    rig.book.due_times.ask(rig.name, "ann")
    assert rig.at(2 * DAY + 2 * HOUR + 6) == ["success"]
    assert rig.shown().next[0] == moment(rig, 2 * HOUR) + timedelta(3)


def test_a_time_that_cannot_start_goes_to_the_webhook_and_holds_up_no_other_schedule(rig):
    rig.save()
    (rig.node.settings.home / "deployments/gone.yaml").write_text("base_url: http://127.0.0.1:8749\n")
    rig.save(name="a-broken-one", deployment="gone")
    (rig.node.settings.home / "deployments/gone.yaml").unlink()
    assert rig.at(2 * HOUR) == ["success"]
    rig.name = "a-broken-one"
    assert "no deployment gone" in rig.shown().fault
    assert "no deployment gone" in until(lambda: news(rig, "schedule.failed"))[0]["message"]


def test_pruning_keeps_the_times_whose_runs_are_kept(rig, monkeypatch):
    rig.save()
    assert rig.at(DAY + 2 * HOUR) == ["missed", "success"]
    rig.book.due_times.prune(rig.now + DAY)
    assert rig.settled() == ["success"]
    monkeypatch.setattr(rig.node.runs, "settings", rig.node.settings.model_copy(update={"retention_days": 1}))
    rig.now += 1
    with pytest.raises(CorebankError, match="retention period"):
        rig.book.due_times.ask(rig.name, "ann", moment(rig, 2 * HOUR))
