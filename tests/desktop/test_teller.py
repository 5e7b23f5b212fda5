"""Discovers and replays tasks on a real Qt program, each session on a display of its own."""

import asyncio
import io
import sys
import time

import psutil
import pytest
from PIL import Image

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.supervisor import Preapproved
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.handoff import messages
from corebank_agent.handoff.person_input import PersonInput
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.settings import load_settings
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surfaces.launch import new_launcher
from tests.desktop.conftest import DEPOSIT, MEMBERS, PASSWORD


def test_a_look_up_gives_each_members_own_answer_and_stops_on_a_crash(teller):
    first, second, missing, crashed = teller.replay(
        "balance",
        {"member": "1002"},
        {"member": "1003"},
        {"member": "77"},
        {"member": "1001", "mood": "crash"},
    )
    assert first.outputs == {"status": "Dormant", "balance": "5.00"}
    assert second.outputs == {"status": "Active", "balance": "620.00"}
    assert missing.outcome.code == "no_member"
    assert crashed.error.code == "program_crashed"
    kept = [path.read_bytes() for path in (teller.home / "evidence").rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in each for each in kept)


@pytest.mark.campaign
def test_a_late_answer_is_never_the_last_runs(teller):
    members = ("77", "1001", "1003", "1002")
    missing, *found = teller.replay("balance", *({"member": each, "mood": "late"} for each in members))
    # A slow machine may stop on a late answer, and must never give another member's.
    assert missing.status != "success"
    wanted = [{"status": MEMBERS[n]["status"], "balance": f"{MEMBERS[n]['entries']}.00"} for n in members[1:]]
    for result, outputs in zip(found, wanted, strict=True):
        assert result.status == "needs_human" or result.outputs == outputs


@pytest.mark.campaign
def test_nothing_is_read_behind_an_unknown_dialog(teller):
    (result,) = teller.replay("balance", {"member": "1001", "mood": "alarm"})
    assert result.error.code == "unexpected_screen"
    assert "The host is down" in result.error.message


@pytest.mark.campaign
def test_a_program_that_hangs_is_a_stop(teller):
    (result,) = teller.replay("balance", {"member": "1001", "mood": "hang"}, step_timeout=3)
    assert result.error.code == "program_crashed"


@pytest.mark.campaign
def test_a_long_table_is_read_whole(teller):
    (result,) = teller.replay("history", {"member": "1003"})
    assert [row["entry"] for row in result.outputs["entries"]["rows"]] == [f"E{n}" for n in range(1, 621)]
    assert not result.outputs["entries"]["truncated"]


@pytest.mark.campaign
def test_a_table_is_not_read_while_the_program_says_that_it_is_at_work(teller):
    (result,) = teller.replay("history", {"member": "1002", "mood": "searching"})
    assert len(result.outputs["entries"]["rows"]) == 5
    (result,) = teller.replay("history", {"member": "1002", "mood": "stuck"}, step_timeout=3)
    assert result.error.code in ("timeout", "program_crashed")  # a slow machine may not answer in that time


@pytest.mark.campaign
def test_a_table_beside_a_message_that_discovery_did_not_see_is_a_stop_unless_that_is_usual(teller):
    (empty,) = teller.replay("history", {"member": "1005"})
    assert empty.outputs["entries"]["rows"] == []
    for member, mood, said in ("1002", "down", "host is down"), ("1004", "in parts, cut off", "line dropped"):
        (result,) = teller.replay("history", {"member": member, "mood": mood}, step_timeout=8)
        assert (result.error.code, said in result.error.message) == ("table_incomplete", True)
    teller.deploy("quiet_seconds: 0.3", "usual_texts: [The host is down.]")
    (usual,) = teller.replay("history", {"member": "1005", "mood": "down"})
    assert usual.outputs["entries"]["rows"] == []


@pytest.mark.campaign
@pytest.mark.parametrize("sign", ["bar", "words", "button", "call", "growing"])
def test_a_table_is_not_read_while_anything_shows_that_more_is_coming(teller, sign):
    teller.know("history")
    teller.deploy("quiet_seconds: 1" if sign == "growing" else "quiet_seconds: 0.3")
    (result,) = teller.replay("history", {"member": "1004", "mood": f"in parts, {sign}"})
    assert len(result.outputs["entries"]["rows"]) == 40


@pytest.mark.campaign
def test_silence_is_not_taken_for_an_empty_table(teller):
    teller.know("history")
    teller.deploy("quiet_seconds: 1")
    (result,) = teller.replay("history", {"member": "1002", "mood": "later"})
    assert len(result.outputs["entries"]["rows"]) == 5


@pytest.mark.campaign
def test_rows_that_are_fetched_at_the_tables_end_are_waited_for(teller):
    teller.know("history")
    teller.deploy("quiet_seconds: 4")
    (result,) = teller.replay("history", {"member": "1004", "mood": "in parts"})
    assert len(result.outputs["entries"]["rows"]) == 40


@pytest.mark.campaign
def test_a_confirmation_that_is_taken_back_verifies_nothing(teller):
    teller.know("deposit")
    teller.deploy("quiet_seconds: 4")
    (result,) = teller.replay("deposit", DEPOSIT | {"mood": "takes it back"})
    assert (result.effect, teller.posted()) == ("unknown", [])
    assert "The host has refused the deposit." in result.error.message


@pytest.mark.campaign
def test_an_error_that_comes_once_the_confirmation_is_closed_verifies_nothing(teller):
    (result,) = teller.replay("deposit", DEPOSIT | {"mood": "fails afterwards"})
    assert (result.effect, teller.posted()) == ("unknown", [])
    assert "The commit has failed." in result.error.message


@pytest.mark.campaign
def test_a_value_of_the_record_that_the_program_opened_on_is_not_the_answer(teller):
    teller.know("balance")
    teller.deploy("quiet_seconds: 1", arguments=["--reopens"])
    (late,) = teller.replay("balance", {"member": "1001", "mood": "late balance"})
    assert late.outputs == {"status": "Active", "balance": "3.00"}
    (failed,) = teller.replay("balance", {"member": "1001", "mood": "no balance"}, step_timeout=12)
    assert (failed.error.code, "ledger did not answer" in failed.error.message) == ("value_pending", True)


@pytest.mark.campaign
def test_a_zero_must_stand_before_it_is_read(teller):
    teller.know("balance")
    teller.deploy("quiet_seconds: 3")
    (result,) = teller.replay("balance", {"member": "1001", "mood": "zero first"})
    assert result.outputs["balance"] == "3.00"


@pytest.mark.campaign
def test_neither_a_value_nor_an_outcome_is_given_beside_an_unknown_message(teller):
    for member in ("1001", "77"):
        (result,) = teller.replay("balance", {"member": member, "mood": "offline"}, step_timeout=8)
        assert (result.status, "Only this branch" in result.error.message) == ("needs_human", True)


@pytest.mark.campaign
def test_a_write_is_not_made_with_a_box_ticked_that_discovery_left_clear(teller):
    (result,) = teller.replay("deposit", DEPOSIT | {"mood": "ticked"})
    assert (result.error.code, result.effect, teller.posted()) == ("value_not_kept", "none", [])


@pytest.mark.campaign
def test_the_rest_of_a_record_is_no_sign_that_its_table_is_empty(teller):
    teller.know("history")
    teller.deploy("quiet_seconds: 1")
    (result,) = teller.replay("history", {"member": "1002", "mood": "late rows"})
    assert len(result.outputs["entries"]["rows"]) == 5


@pytest.mark.campaign
def test_a_message_that_fades_with_no_more_rows_coming_is_a_stop_unless_that_is_usual(teller):
    cut_short = {"member": "1004", "mood": "in parts, fading"}
    (result,) = teller.replay("history", cut_short)
    assert (result.error.code, "archive did not answer" in result.error.message) == ("table_incomplete", True)
    teller.deploy("quiet_seconds: 0.3", "usual_texts: [The * did not answer]")
    (result,) = teller.replay("history", cut_short)
    assert len(result.outputs["entries"]["rows"]) == 30


@pytest.mark.campaign
def test_discovery_gives_a_click_the_whole_time_to_be_answered(teller):
    teller.deploy("quiet_seconds: 7", arguments=["--signed-on"])
    (teller.home / "mood").write_text("later")

    async def find_nobody():
        async with new_launcher(teller.settings) as launcher:
            session = await launcher.open(load_deployment(teller.settings, "desk", None))
            (await session.aim(Gesture("go", "enter"))).send()
            find = next(node for node in (await session.settle(90)).nodes() if node.name == "Find")
            (await session.aim(Gesture("click", "find", find))).send()
            await session.settle(90)
            await session.outwait(briefly=True)
            return [node.name for node in session.current().nodes()]

    assert "There is no such member." in asyncio.run(find_nobody())


@pytest.mark.campaign
def test_a_write_is_made_once_even_if_the_program_then_crashes(teller):
    crashing = DEPOSIT | {"key": "b", "memo": "Rent"}
    made, lost, again = teller.replay(
        "deposit", DEPOSIT, crashing | {"mood": "crash after posting"}, crashing
    )
    assert (made.effect, made.verified_by, made.outputs) == ("verified", "confirmation", {"receipt": "D0001"})
    assert (lost.effect, again.effect) == ("unknown", "unknown")
    assert teller.posted() == [DEPOSIT | {"amount": 1234.5}, DEPOSIT | {"amount": 1234.5, "memo": "Rent"}]


class Person(Preapproved):
    """Takes over at the write, which is not approved, and clicks its button in the live view."""

    async def approve(self, approval):
        raise Stop("unexpected_screen", "a person", "none")

    async def stopped(self, guarded, stop, step):
        if hasattr(self, "pictures"):
            return False
        self.pictures, view = [], guarded.session.live_view()
        await view.stream(self.pictures.append, lambda: not self.pictures, guarded.ledger.redactor)
        button = next(each for each in guarded.session.observer.widgets() if each.name == "Post")
        person = PersonInput(guarded, view, guarded.lease.take("pat"), lambda _: None, lambda: None)
        person.put(messages.Click(type="click", at=button.box.middle))
        await person.finish()
        guarded.lease.release(person.ticket)
        return True


@pytest.mark.campaign
def test_a_write_that_a_person_makes_by_hand_is_not_made_again(teller):
    (result,) = teller.replay("deposit", DEPOSIT, supervisor=(person := Person("test")))
    assert len(teller.posted()) == 1
    assert [(each.by, each.effect) for each in result.writes] == [("person:pat", "verified")]
    assert person.pictures[0].popup


class Onlooker(Preapproved):
    async def started(self, guarded):
        await guarded.go("enter", guarded.session.deployment.base_url)
        picture = Image.open(io.BytesIO(await guarded.picture()))
        fields = {each.role: each.box for each in guarded.session.observer.widgets()}
        self.colours = {role: picture.getpixel(fields[role].middle) for role in ("field", "password")}
        self.program = psutil.Process(*guarded.session.observer.program.names.values()).environ()


@pytest.mark.campaign
def test_a_password_field_is_covered_and_the_program_is_not_given_the_secrets(teller):
    teller.replay("balance", {"member": "1001"}, supervisor=(onlooker := Onlooker("test")))
    assert onlooker.colours == {"field": (255, 255, 255), "password": (17, 17, 17)}
    assert PASSWORD not in onlooker.program.values()


@pytest.mark.campaign
def test_nothing_outlives_a_killed_run(teller, monkeypatch):
    teller.know("balance")
    monkeypatch.setenv("COREBANK_HOME", str(teller.home))
    (teller.home / "mood").write_text("hang")
    command = ["replay", "teller.balance", "--deployment", "desk", "--input", "member=1001"]
    run = psutil.Popen(
        [sys.executable, "-c", "from corebank_agent.cli import main; main()", *command], cwd=teller.home
    )
    while len(teller.running()) < 2 and run.poll() is None:
        time.sleep(0.05)
    started = run.children(recursive=True)
    run.kill()
    run.wait()
    deadline = time.monotonic() + 120
    while (alive := [*filter(_is_alive, started)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(started) > 5
    assert not alive


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_policy_that_cannot_be_enforced_refuses_the_run(teller):
    (policy := teller.home / "policy.yaml").write_text("allowed_origins:\n- https://core.example\n")
    (result,) = teller.replay("balance", {"member": "1001"}, policy=policy)
    assert result.error.code == "policy_denied"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("surface: desktop\ncommand: teller --test", "no shell runs it, so give a list"),
        ("command: [teller]", "`command` needs `surface: desktop`"),
        ("surface: desktop\ncommand: [teller]\nattach: teller", "one of `command` and `attach`"),
        ("surface: desktop\nattach: teller\nproxy: http://127.0.0.1:1", "`proxy` is for a browser"),
    ],
)
def test_a_deployment_that_mixes_its_surfaces_is_refused(tmp_path, text, message):
    (tmp_path / "deployments").mkdir()
    (tmp_path / "deployments/desk.yaml").write_text(text)
    with pytest.raises(CorebankError, match=message):
        load_deployment(load_settings(home=tmp_path), "desk", None)


@pytest.mark.campaign
def test_a_running_program_can_be_attached_to(teller, monkeypatch):
    teller.know("balance")
    (teller.home / "deployments/own.yaml").write_text("surface: desktop\nattach: teller\n")

    async def beside_a_user():
        async with new_launcher(teller.settings) as users, Replayer(teller.settings, users) as replayer:
            user = await users.open(load_deployment(teller.settings, "desk", None))
            (await user.aim(Gesture("go", "enter"))).send()
            await user.settle(90)
            for name in ("DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"):
                monkeypatch.setenv(name, user.desk.environment[name])
            request = Request("teller.balance", {"member": "1002"}, deployment="own")
            result = await replayer.run(request, Preapproved("test"))
            user.observer.distrust()
            return result, [node.name for node in (await user.settle(90)).nodes()]

    result, on_the_users_screen = asyncio.run(beside_a_user())
    assert result.outputs == {"status": "Dormant", "balance": "5.00"}
    assert "Bo Li" in on_the_users_screen


def test_a_commands_arguments_may_hold_colons_without_quotes(tmp_path):
    (tmp_path / "deployments").mkdir()
    text = "surface: desktop\ncommand: [java, -cp, /a:/b, Teller, http://127.0.0.1:80]"
    (tmp_path / "deployments/desk.yaml").write_text(text)
    command = load_deployment(load_settings(home=tmp_path), "desk", None).command
    assert list(command) == ["java", "-cp", "/a:/b", "Teller", "http://127.0.0.1:80"]
