"""Lays out made-up trees, and compares them with made-up windows."""

import pytest

from corebank_agent.screen.places import grids
from corebank_agent.screen.snapshot import Frame
from corebank_agent.surfaces.desktop.display import Window
from corebank_agent.surfaces.desktop.geometry import Box
from corebank_agent.surfaces.desktop.layout import Layout
from corebank_agent.surfaces.desktop.widgets import Widget
from corebank_agent.surfaces.desktop.windows import misplaced


def widget(role, name, x=0, y=0, *children):
    made = Widget((role, f"{name} {x} {y}"), role, name=name, box=Box(x, y, 80, 20), children=[*children])
    for child in children:
        child.parent = made
    return made


def line(y, *parts):
    return [widget(role, name, 100 * n, y) for n, (role, name) in enumerate(parts)]


def frame_of(*children):
    return Frame("top", "desktop://desk/", data=Layout(widget("frame", "Desk", 0, 0, *children)).nodes)


def test_a_menu_bar_is_not_the_header_of_the_line_below_it():
    menus = widget(
        "menu bar", "", 0, 0, *line(0, *(("menu item", name) for name in ("File", "Loan", "View")))
    )
    assert not grids(frame_of(menus, *line(30, ("label", "Loan"), ("field", "Loan"), ("button", "Find"))))


@pytest.mark.parametrize("part", [("ornament", ""), ("label", "Branch 4"), ("label", "Not saved")])
def test_a_status_bars_message_is_read_once_whatever_the_bar_holds(part):
    frame = frame_of(widget("status bar", "Not saved", 0, 0, widget(*part)))
    assert [node.name for node in frame.nodes if node.name] == [
        *dict.fromkeys(filter(None, ["Not saved", part[1]]))
    ]


@pytest.mark.parametrize(("name", "forms"), [("Find", [1, 1, 0, 0]), ("Today", [0, 0, 0, 0])])
def test_a_search_above_a_form_is_a_form_of_its_own(name, forms):
    frame = frame_of(
        *line(0, ("field", "Loan"), ("button", name)), *line(30, ("field", "Phone"), ("button", "Save"))
    )
    assert [node.extra["form"] for node in frame.nodes] == forms


@pytest.mark.parametrize(("says", "is_lost"), [((200, 200), False), ((210, 230), False), ((0, 0), True)])
def test_a_window_whose_parts_are_said_to_lie_outside_it_is_misplaced(says, is_lost):
    box = Box(200, 200, 300, 100)
    drawn = [Window(1, "Sign on", box, box, None, popup=False, tip=False, modal=False)]
    assert misplaced(widget("frame", "Sign on", -1, -1, widget("box", "", *says)), drawn) == drawn * is_lost
