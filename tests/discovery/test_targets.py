"""Targets that discovery makes on one page, and what they find on another."""

import pytest

from corebank_agent.capability.schema import ColumnSpec
from corebank_agent.screen import describe, pagers, reading
from corebank_agent.screen.grids import grids_in
from corebank_agent.screen.resolver import resolve
from corebank_agent.screen.templates import Bindings
from tests.discovery.pages import named


@pytest.mark.browser
def test_a_repeated_menu_entry_is_found_under_its_parent(see):
    def menu(*tops):
        inner = '<div onclick="0" style="color:red">Reports</div>'
        return see("".join(f'<div onclick="0">{top}</div>{inner}' for top in tops))

    snapshot, turned = menu("Orders", "Stock"), menu("Stock", "Orders")
    target = describe.control_targets(named(snapshot, "Reports"), snapshot, Bindings())[0]
    assert resolve(target, turned, Bindings()).node is named(turned, "Reports", 1)


def test_a_list_with_nothing_chosen_is_a_blank_for_an_optional_output():
    assert reading.typed("- no selection -", ColumnSpec(optional=True), "en_US", "here") is None
    assert reading.typed("-5-", ColumnSpec(optional=True), "en_US", "here") == "-5-"


def test_a_keyed_row_is_found_whatever_its_words_and_its_group(see):
    grid = (
        "<table><tr><th>Note<th>Weight<tr><th colspan=2>{}<tr><td>{}<td>{}<tr><td>Spare K-1<td>1 kg</table>"
    )
    first = see(grid.format("Late", "Two boxes for K-17 by rail", "9 kg"))
    [slot] = [node for node in first.nodes() if node.name == "9 kg"]
    target = describe.value_targets(slot, first, Bindings({"order": "K-17"}))[0]
    other = see(grid.format("On time", "Crate K-18", "4 kg"))
    assert resolve(target, other, Bindings({"order": "K-18"})).node.name == "4 kg"


@pytest.mark.parametrize(
    ("between", "counts"),
    [
        ("<tr><th>Alias<th>Target<th>Active", False),
        ("<tr><th>Item<th>Weight<th>Active", True),
    ],
)
def test_a_count_beyond_another_empty_list_is_not_this_lists(see, between, counts):
    own = "<tr><th colspan=3>Items<tr><th>Item<th>Weight<th>Active<tr><td>A-1<td>3<td>y<tr><td>A-2<td>4<td>n"
    frame = see(f"<p>Used 2 / 40</p><table>{between}</table><p>Add one</p><table>{own}</table>").frames[0]
    grid = [grid for node in frame.nodes for grid in grids_in(node)][-1]
    above, _ = pagers.nodes_around([grid], ())
    assert any("2 / 40" in node.name for node in above) == counts
