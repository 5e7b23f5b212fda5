"""A table in the console: a person shows where its rows go, and then gives new ones in a grid."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks.cluster import Cluster
from tests.console.steps import inspect, press
from tests.replay import bills
from tests.replay.site import serve


@pytest.fixture(scope="module")
def app():
    app = bills.RoundTrip()
    with serve(app.pages) as site:
        app.url = site.url
        yield app


@pytest.fixture(scope="module")
def service(tmp_path_factory, app):
    with Cluster(tmp_path_factory.mktemp("lines"), step_timeout=60) as cluster:
        cluster.serve("--base-url", app.url)
        cluster.operator = cluster.client("ann", "admin")
        yield cluster


@pytest.mark.campaign
def test_a_person_shows_the_list_and_fills_in_the_grid(page, service, app):
    page.set_default_timeout(90_000)
    page.goto("/#/discoveries")
    page.get_by_label("Give the task as").select_option("yaml")
    page.get_by_label("Planner").select_option("human")
    task = bills.task("shown") | {"only_reads": ["Update"], "outputs": {}}
    page.get_by_label("Task file").fill(json.dumps(task))
    press(page, "Start discovery")

    def choose(node):
        listed = page.get_by_label("On this screen")
        listed.locator("option", has_text=node).first.wait_for(state="attached")
        listed.select_option(label=node)
        press(page, "Choose a move")

    page.get_by_text("Without a pointer").click()
    choose("Account Number (textbox)")
    press(page, "Fill in and press Enter")
    choose("Item (textbox)")
    expect(page.get_by_label("The column amount")).to_have_value("Amount")
    page.get_by_label("A line is added by").select_option(label="Update (button)")
    inspect(page, "discovery-rows")
    press(page, "Enter the rows of lines")
    expect(page.get_by_text("Used", exact=True)).to_have_count(2, timeout=90_000)
    choose("Save (button)")
    press(page, "Click")
    expect(page.get_by_text("item Ink, amount 3.00")).to_be_visible()
    inspect(page, "discovery-rows-approval")
    press(page, "Approve the write")
    page.get_by_label("On this screen").locator("option", has_text="R-7001").first.wait_for(state="attached")
    press(page, "Done: prove it")
    press(page, "Approve the capability")
    page.locator("footer").get_by_text("Approved by ann").wait_for()
    assert app.stored == [[("Fuel", "25.00"), ("Ink", "3.00")]]

    page.goto("/#/catalog/bills.shown@1.0.0")
    page.get_by_label("Account number").fill("1004")
    for number, (item, amount) in enumerate([("Mistake", "1"), ("Tape", "2.10"), ("Glue", "x")], 1):
        page.get_by_label(f"Item, row {number}").fill(item)
        page.get_by_label(f"Amount, row {number}").fill(amount)
        press(page, "Add a row")
    press(page, "Remove row 1")
    page.get_by_label("Dry run").check()
    press(page, "Start run")
    expect(page.get_by_text("Row 2, column amount")).to_be_visible()
    inspect(page, "catalog-rows")
    page.get_by_label("Amount, row 2").fill("4")
    press(page, "Start run")
    page.wait_for_url("**/runs/*")
    (run,) = service.store.runs(kind="replay")
    assert json.loads(run.inputs["lines"]) == [
        {"item": "Tape", "amount": "2.10"},
        {"item": "Glue", "amount": "4.00"},
    ]
