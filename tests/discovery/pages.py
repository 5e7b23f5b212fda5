"""Builds search states and trails from small pages."""

from dataclasses import replace
from functools import partial

from corebank_agent.discovery.explore.move_steps import plan
from corebank_agent.discovery.explore.site_map import SiteMap
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local import clicks as suggest_clicks
from corebank_agent.discovery.planners.local import forms as suggest_forms
from corebank_agent.discovery.planners.local import reads as suggest_reads
from corebank_agent.discovery.planners.local.ranker import route_bonus
from corebank_agent.discovery.planners.local.similarity import Similarity
from corebank_agent.discovery.planners.local.state import SearchState
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Taken
from corebank_agent.screen import layout
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.view import View

TASK = {
    "id": "shop.look",
    "goal": "Read an order's weight.",
    "inputs": {"order": "K-17"},
    "outputs": {"weight": "string"},
}


SEARCH = "<form>Order Number: <input name=n> <button>Find</button></form>"


def state_of(snapshot, trail=(), site_map=None, **said):
    task = Task.model_validate(TASK | said)
    bindings = Bindings(task.examples(), task.input_specs())
    return SearchState(
        task,
        View(snapshot),
        trail,
        bindings,
        Similarity(),
        partial(route_bonus, site_map or SiteMap()),
    )


def ranked(at):
    found = [*suggest_reads.reads(at), *suggest_forms.forms(at), *suggest_clicks.clicks(at)]
    return [each.words for each in sorted(found, key=lambda each: -each.score)]


def named(snapshot, name, nth=0):
    return [node for node in snapshot.nodes() if node.role != "text" and layout.name_of(node) == name][nth]


def taken(before, after, do, name, value=None):
    at = state_of(before)
    move = Move(do=do, node=at.view.id_of(named(before, name)), value=value)
    planned, node = plan(move, at.view, at.task, at.bindings)
    return Taken(planned, before, after, node)


def searched(see, html):
    """The screen that a search leads to, and the trail."""
    form, found = see(SEARCH), see(html)
    return found, (taken(form, form, "type", "Order Number:", "{order}"), taken(form, found, "click", "Find"))


def pairs(**values):
    return (
        "<table>" + "".join(f"<tr><th>{k.replace('_', ' ')}<td>{v}" for k, v in values.items()) + "</table>"
    )


PAYING = {
    "goal": "Refund a fee on an order.",
    "writes": True,
    "inputs": {"order": "K-17", "amount": {"example": "5.00", "type": "money"}},
    "outputs": {},
}


def submitted(before, after, name, sends):
    step = taken(before, after, "click", name)
    update = {"risk": "irreversible", "sends": [sends]}
    return replace(step, planned=replace(step.planned, step=step.step.model_copy(update=update)))


def loading(step):
    """The step, as one that loaded a new page."""
    return replace(step, planned=replace(step.planned, step=step.step.model_copy(update={"loads": ["top"]})))
