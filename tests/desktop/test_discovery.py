"""Discovers tasks in a window that has a search above its tabs, and fills them in place."""

import asyncio

import pytest

from benchmarks.desktop.scripted import discover
from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.supervisor import Preapproved
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.planners import make_planner
from corebank_agent.discovery.task import Task
from corebank_agent.errors import Stop
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.surfaces.launch import new_launcher
from tests.desktop.conftest import DEPOSIT, FIND, TASKS

pytestmark = pytest.mark.campaign
PHONE = Task.model_validate(
    {"id": "teller.phone", "goal": "Change the phone of a member's contact.", "writes": True}
    | {"inputs": {"member": "1001", "phone": "555-0101"}}
)


def replay(teller, capability, inputs, supervisor):
    async def once():
        async with Replayer(teller.settings, new_launcher(teller.settings)) as replayer:
            return await replayer.run(Request(capability, inputs, deployment="desk"), supervisor)

    return asyncio.run(once())


@pytest.fixture
def desk(teller):
    teller.deploy("quiet_seconds: 0.3", arguments=["--signed-on", "--contact"])
    (teller.home / "phones.txt").touch()
    return teller


def test_the_local_planner_searches_first_and_presses_nothing_after_its_write(desk):
    settings = desk.settings.model_copy(update={"embedding_model": str(desk.home)})
    where, planner = load_deployment(settings, "desk", None), make_planner("local", settings)
    discovery = Discovery(settings, new_launcher(settings), PHONE, where, planner, Preapproved("test"))
    result = asyncio.run(discovery.run())
    assert (result.status, result.effect) == ("success", "verified"), result.error
    assert (desk.home / "phones.txt").read_text() == "1001 555-0101\n"
    (entry,) = Catalog(settings).entries()
    steps = ["enter_member", "click_find", "click_contact", "enter_phone", "click_save"]
    assert [step.id for step in entry.capability.steps] == steps


def test_a_confirmed_write_that_a_fresh_start_does_not_show_is_not_verified(desk):
    moves = [*FIND, 'click <button "Contact">', 'type <textbox "Phone"> {phone}', 'click <button "Save">']
    assert asyncio.run(discover(desk.settings, PHONE, "desk", [*moves, "done"])).status == "success"
    change = {"member": "1002", "phone": "555-0102"}
    (desk.home / "mood").write_text("forgets")
    assert replay(desk, PHONE.id, change, Preapproved("test")).effect == "unknown"
    (desk.home / "mood").write_text("")
    assert replay(desk, PHONE.id, change | {"member": "1003"}, Preapproved("test")).effect == "verified"


def test_a_write_is_not_made_while_its_record_is_only_typed_into_the_search(desk):
    moves = [FIND[0], 'click <button "Contact">', 'type <textbox "Phone"> {phone}', 'click <button "Save">']
    result = asyncio.run(discover(desk.settings, PHONE, "desk", [*moves, "done"]))
    assert "the search has not been made" in result.error.message
    assert (desk.home / "phones.txt").read_text() == ""


def test_an_outcome_is_not_known_by_what_the_window_said_before_it_was_asked(desk):
    task = {"id": "teller.status", "goal": "Read a member's status.", "inputs": {"member": "1001"}}
    task |= {"outputs": {"status": "string"}, "outcomes": {"no_member": {"member": "9999"}}}
    moves = [*FIND, 'read <"Status":> status', "done"]
    assert asyncio.run(discover(desk.settings, Task.model_validate(task), "desk", moves)).status == "success"
    (entry,) = Catalog(desk.settings).entries()
    screen = entry.capability.screens[entry.capability.outcomes["no_member"].screen]
    assert [each.text for each in (*screen.shows, *screen.record)] == ["Member {member} was not found."]


class OnlyTheFirst(Preapproved):
    async def approve(self, approval):
        if approval.step != "click_post":
            raise Stop("unexpected_screen", "a person", "none")
        return await super().approve(approval)


def test_a_question_does_not_verify_the_click_that_led_to_it(teller):
    teller.deploy("quiet_seconds: 0.3", arguments=["--signed-on", "--asks"])
    said, (*filling, read) = TASKS["deposit"]
    task = Task.model_validate({"id": "teller.asked", "goal": "Deposit."} | said)
    moves = [*FIND, *filling, 'click <button "Yes">', read, "done"]
    assert asyncio.run(discover(teller.settings, task, "desk", moves)).effect == "verified"
    result = replay(teller, "teller.asked", DEPOSIT, OnlyTheFirst("test"))
    assert (result.effect, len(teller.posted())) == ("unknown", 1)
