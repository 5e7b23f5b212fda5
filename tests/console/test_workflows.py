"""Workflows, lists and outputs in the console."""

import base64
import csv
import io
import json
import re
import shutil
import subprocess

import openpyxl
import pytest
import yaml
from playwright.sync_api import expect

from benchmarks.cluster import BALANCE, COREBANK, ROOT, TRANSFER, until
from corebank_agent.capability.schema import Capability
from corebank_agent.workflow.catalog import Workflows
from tests.console.steps import inspect, press, turn_is
from tests.service.steps import card_for, refusal

pytestmark = pytest.mark.campaign
SWEEP = "memberdesk.sweep"
TOP_UP = "memberdesk.top_up"
HEADER = "member_number,from_account,to_account,amount,idempotency_key"


@pytest.fixture(scope="module")
def people(service):
    (service.home / "workflows").mkdir(exist_ok=True)
    shutil.copy(ROOT / "workflows" / f"{SWEEP}.yaml", service.home / "workflows")
    return {name: service.client(name, role) for name, role in [("ada", "admin"), ("vic", "viewer")]}


def become(page, client, path):
    page.goto("about:blank")
    page.goto(f"/signin#{client.headers['Authorization'].removeprefix('Bearer ')}/{path}")


def offer(service, document):
    (service.home / "workflows" / f"{document['id']}.yaml").write_text(yaml.safe_dump(document))
    Workflows(service.settings).approve(document["id"], "reviewer")


def upload(page, tool, name, content):
    page.goto("/#/")
    page.goto(f"/#/lists?for={tool}")
    data = content.encode() if isinstance(content, str) else content
    page.get_by_label("The list", exact=True).set_input_files({"name": name, "mimeType": "", "buffer": data})


def start(page, button):
    press(page, button)
    page.wait_for_url(re.compile("#/runs/wor"))
    return page.url.rpartition("/")[2]


def console(service, client, path, **body):
    url = f"{service.url}/console{path}"
    return client.post(url, json=body) if body else client.get(url)


def run_list(service, tool, text, key):
    content = base64.b64encode(text.encode()).decode()
    answer = console(
        service, service.operator, "/lists", capability=tool, content=content, name="a.csv", key=key
    )
    return answer.json()["run_id"]


def approve(people, run_id):
    card = card_for(people["ada"], run_id)
    assert people["ada"].post(f"/interventions/{card['id']}/approve", json={}).status_code == 200
    return card["detail"]["count"], card["detail"]["total"]


def ended(service, run_id):
    return service.operator.get(f"/runs/{run_id}?wait=100").json()["result"]


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_bytes()


def table_in(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def amounts(desk):
    return [each["amount"] for each in desk.records()["transfers"]]


def rows(page):
    return page.get_by_role("group", name="Rows", exact=True).locator("tbody tr")


def test_a_workflow_is_drawn_approved_run_on_a_list_and_tried_again(page, service, desk, people):
    become(page, people["ada"], "catalog")
    page.get_by_role("link", name=SWEEP).click()
    drawn = page.get_by_role("list", name=f"The steps of {SWEEP}")
    expect(drawn).to_contain_text(
        re.compile('Start.*for each row.*member.*If member.status is "Active".*Writes.*End')
    )
    inspect(page, "workflow-draft")
    press(page, "Approve as ada")
    expect(page.get_by_role("heading", name=f"{SWEEP}@1.0.0")).to_be_visible()
    expect(page.get_by_text("Approved by ada")).to_be_visible()
    expect(page.get_by_role("button", name="Start run")).to_be_visible()
    source = service.home / "workflows" / f"{SWEEP}.yaml"
    source.write_text(source.read_text().replace("equals: Active", "not_equals: Closed"))
    page.goto(f"/#/catalog/{SWEEP}@draft?workflow")
    expect(page.get_by_role("group", name="Changes")).to_contain_text('Only if member.status is not "Closed"')
    page.set_viewport_size({"width": 375, "height": 800})
    inspect(page, "workflow-narrow")
    page.set_viewport_size({"width": 1440, "height": 1000})

    become(page, service.operator, "lists")
    upload(page, SWEEP, "march.csv", "number,amount\n12345,1.25\n12345,2.00\n")
    expect(page.get_by_role("list", name="Faulty rows")).to_have_text("Row 3: row 2 has the same number.")
    expect(page.get_by_role("button", name=re.compile("^Run"))).to_have_count(0)
    before = amounts(desk)
    upload(page, SWEEP, "march.csv", "number,amount\n12345,1.25\n99999,9.00\n67890,2.50\n")
    run_id = start(page, "Run 3 rows")
    card = page.get_by_role("article")
    expect(card.get_by_role("heading", level=2)).to_contain_text("2 writes with a total of 3.75")
    expect(card.get_by_role("button", name="Approve")).to_be_disabled()

    become(page, people["ada"], "interventions")
    expect(card.get_by_role("group", name="Writes").locator("tbody tr")).to_have_count(2)
    inspect(page, "list-approval")
    desk.switch(rename={"Confirm": "Something else"})
    press(page, "Approve")
    page.goto(f"/#/runs/{run_id}")
    for number in (0, 1):
        stops = page.locator("article.stop:not(.closed)")
        expect(stops).to_have_count(1)
        held = service.operator.get(f"/runs?parent={run_id}&state=waiting").json()["runs"][0]["run_id"]
        expect(stops).to_contain_text(("12345", "67890")[number])
        service.operator.post(f"/runs/{held}/cancel")
        ended(service, held)
        expect(page.locator("article.stop.closed")).to_have_count(number + 1)
    turn_is(page, "Needs human")
    press(page, "Stopped 2")
    expect(rows(page)).to_have_count(2)
    inspect(page, "workflow-rows")
    assert amounts(desk) == before

    desk.switch(rename={})
    page.get_by_label("Try row 3 again").check()
    press(page, "Try these again (1)")
    expect(page.get_by_role("button", name="Stopped 1")).to_be_visible()
    press(page, "Try all stopped rows again")
    turn_is(page, "Success")
    assert amounts(desk) == [*before, "2.50", "1.25"]
    results = table_in(downloaded(page, page.get_by_role("link", name="Download the results")))
    assert [(each["key"], each["effect"]) for each in results] == [
        ("12345", "verified"), ("99999", "none"), ("67890", "verified")
    ]  # fmt: skip

    press(page, "All 3")
    rows(page).first.get_by_role("link", name="Transfer").click()
    page.get_by_role("link", name="Open the run that made this call").click()
    page.get_by_role("link", name="Its calls").click()
    listed = page.get_by_role("group", name="Runs")
    expect(listed.get_by_role("link", name=f"{BALANCE}@1.0.0").first).to_be_visible()
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(listed.locator("tbody tr")).to_have_count(1)

    become(page, service.operator, "lists")
    upload(page, SWEEP, "changed.csv", "number,amount\n12345,1.25\n67890,2.75\n")
    expect(page.get_by_text("1 row of this list was also in an earlier run")).to_be_visible()
    upload(page, SWEEP, "same.csv", "Amount;Number\n2,50;67890\n1,25;12345\n9,00;99999\n")
    assert start(page, "Run 3 rows") == run_id


def test_a_list_of_writes_shares_its_keys_with_batch(page, service, desk, people, tmp_path):
    first = "67890,Savings,Checking,3.01,inv-1"
    (tmp_path / "one.csv").write_text(f"{HEADER}\n{first}\n")

    def batch(name, tool=TRANSFER):
        command = [COREBANK, "batch", tool, tmp_path / name, "--base-url", desk.url, "--yes"]
        subprocess.run([*command, "--out", tmp_path / "out.csv"], env=service.environment, check=True)

    before = amounts(desk)
    batch("one.csv")
    upload(
        page, TRANSFER, "keyless.csv", "member_number,from_account,to_account,amount\n1,Savings,Checking,1\n"
    )
    expect(page.get_by_role("alert").filter(has_text="A write needs a key for each row")).to_be_visible()

    good = ["67890,Savings,Checking,3.02,inv-2,=1+1", "67890,Savings,Checking,3.03,inv-3,Zoë"]
    book, data = openpyxl.Workbook(), io.BytesIO()
    for line in [f"{HEADER},note", first, good[0], "67890,Savings,Checking,lots,inv-9", good[1]]:
        book.active.append(line.split(","))
    book.active["F3"].data_type = "s"
    book.save(data)
    upload(page, TRANSFER, "march.xlsx", data.getvalue())
    expect(page.get_by_role("list", name="Faulty rows")).to_contain_text('Row 4, column "amount"')
    expect(page.get_by_text("1 row, which will not be sent again")).to_be_visible()
    inspect(page, "list-checked")
    run_id = start(page, "Run 3 rows")
    expect(page.get_by_role("article")).to_be_visible()
    assert approve(people, run_id) == (2, "6.05")
    turn_is(page, "Success")
    expect(rows(page).first).to_contain_text("in an earlier run")
    press(page, "Clear answered")
    inspect(page, "list-run")
    results = table_in(downloaded(page, page.get_by_role("link", name="Download the results")))
    assert [(each["note"], each["status"], each["effect"]) for each in results] == [
        ("", "success", "verified"),
        ("'=1+1", "success", "verified"),
        ("", "failed", "none"),
        ("Zoë", "success", "verified"),
    ]
    assert len({each["confirmation_number"] for each in results}) == 4

    upload(page, TRANSFER, "again.csv", "\n".join([f"{HEADER},note", *good, first.replace("3.01", "4.00")]))
    expect(page.get_by_role("list", name="Faulty rows")).to_contain_text("with other values")
    start(page, "Run 2 rows")
    turn_is(page, "Success")
    (tmp_path / "all.csv").write_text("\n".join([f"{HEADER},note", *good]))
    batch("all.csv")
    assert amounts(desk) == [*before, "3.01", "3.02", "3.03"]

    shutil.copy(ROOT / "workflows" / f"{TOP_UP}.yaml", service.home / "workflows")
    Workflows(service.settings).approve(TOP_UP, "reviewer")
    (tmp_path / "top.csv").write_text("member_number,amount,idempotency_key\n67890,3.04,top-1\n")
    batch("top.csv", TOP_UP)
    again = ended(service, run_list(service, TOP_UP, (tmp_path / "top.csv").read_text(), "top"))
    assert (again["effect"], again["rows"][0]["effect"]) == ("none", "verified")
    assert amounts(desk)[-2:] == ["3.03", "3.04"]

    become(page, people["vic"], f"runs/{run_id}")
    expect(rows(page)).to_have_count(3)
    page.goto("/#/lists")
    expect(page.get_by_text("who can change nothing")).to_be_visible()
    expect(page.locator("input[type=file]")).to_have_count(0)


def test_a_dry_run_lists_its_writes_and_an_unknown_row_is_not_sent_again(page, service, desk, people):
    offer(service, yaml.safe_load((ROOT / "workflows" / f"{TOP_UP}.yaml").read_text()) | {"id": "refill"})
    before = amounts(desk)
    page.goto("/#/catalog/refill@1.0.0?workflow")
    page.get_by_label("Member number").fill("67890")
    page.get_by_label("Amount").fill("5.01")
    page.get_by_label("Dry run").check()
    start(page, "Start run")
    expect(page.get_by_text("1 write with a total of 5.01")).to_be_visible()
    expect(page.get_by_role("group", name="Writes")).to_contain_text("Member number: 67890")

    desk.switch(drop={"path": "/transfer/confirm", "when": "after"})
    text = f"{HEADER}\n67890,Savings,Checking,5.02,lost-1\n"
    for key in ("lost", "lost-again"):
        run_id = run_list(service, TRANSFER, text, key)
        approve(people, run_id)
        assert ended(service, run_id)["effect"] == "unknown"
        desk.switch(drop=None)
    page.goto(f"/#/runs/{run_id}")
    press(page, "Unknown effect 1")
    expect(rows(page)).to_contain_text(["it may have been written"])
    expect(page.locator("article.unknown_effect")).to_be_visible()
    inspect(page, "list-unknown")
    (row,) = table_in(console(service, service.operator, f"/runs/{run_id}/results").content)
    assert (row["status"], row["effect"]) == ("needs_human", "unknown")

    card = service.operator.get("/interventions?state=open").json()["interventions"][0]
    service.operator.post(
        f"/interventions/{card['id']}/settle", json={"effect": "verified", "reason": "Seen"}
    )
    press(page, "Try all stopped rows again")
    turn_is(page, "Success")
    assert amounts(desk) == [*before, "5.02"]


def test_a_row_that_has_written_takes_no_other_branch_in_a_second_list(service, desk, people):
    def move(name, test, source, target):
        inputs = {"member_number": "12345", "from_account": source, "to_account": target}
        when = {"value": {"$output": "look.savings_balance"}, test: {"$input": "level"}}
        return {"id": name, "when": when, "call": TRANSFER, "inputs": inputs | {"amount": "2.00"}}

    look = {"id": "look", "call": BALANCE, "inputs": {"member_number": "12345"}}
    steps = [look, move("down", "above", "Savings", "Checking"), move("up", "below", "Checking", "Savings")]
    offer(service, {"id": "level", "inputs": {"level": {"type": "money"}}, "steps": steps})
    asked = service.operator.post(f"/capabilities/{BALANCE}/invoke?wait=100", json={"inputs": look["inputs"]})
    text = f"level,idempotency_key\n{float(asked.json()['outputs']['savings_balance']) - 1:.2f},k-1\n"
    before = amounts(desk)
    run_id = run_list(service, "level", text, "first")
    approve(people, run_id)
    assert ended(service, run_id)["status"] == "success"
    (row,) = ended(service, run_list(service, "level", text, "second"))["rows"]
    assert (row["error"]["code"], row["error"]["step"]) == ("row_begun_elsewhere", "up")
    assert amounts(desk) == [*before, "2.00"]


def test_ten_thousand_rows_can_be_paged_and_searched_and_more_are_refused(page, service, people):
    skipped = {"id": "look", "when": {"value": {"$input": "number"}, "equals": "12345"}, "call": BALANCE}
    skipped["inputs"] = {"member_number": {"$input": "number"}}
    outputs = {"balance": {"$output": "look.savings_balance"}}
    offer(service, {"id": "sift", "inputs": {"number": {}}, "steps": [skipped], "outputs": outputs})
    numbers = [str(n) for n in range(2346, 12346)]
    upload(page, "sift", "long.csv", "\n".join(["number", "1", *numbers]))
    expect(page.get_by_text("The list has over 10,000 rows")).to_be_visible()
    upload(page, "sift", "big.csv", b"x" * (5 * 2**20 + 1))
    expect(page.get_by_text("big.csv is over 5 MB")).to_be_visible()
    too_big = base64.b64encode(b"x" * (5 * 2**20 + 1)).decode()
    answer = console(service, service.operator, "/lists/check", capability="sift", content=too_big)
    assert refusal(answer)[1] == "list_too_large"

    upload(page, "sift", "long.csv", "\n".join(["number,note", *(f"{n},{'x' * 120}" for n in numbers)]))
    run_id = start(page, "Run 10,000 rows")
    assert ended(service, run_id)["status"] == "success"
    expect(page.get_by_text("10,000 of 10,000 rows ended")).to_be_visible()
    press(page, "Next")
    expect(page.get_by_text("51 to 100 of 10,000")).to_be_visible()
    page.get_by_label("Find in the rows").fill("12345")
    expect(rows(page)).to_have_text([re.compile("10001.*Balance: ")])
    for path in ("/runs", f"/runs/{run_id}/progress", f"/runs/{run_id}/rows", "/pulse"):
        assert len(console(service, service.operator, path).content) < 100_000, path
    assert len(table_in(console(service, service.operator, f"/runs/{run_id}/results").content)) == 10_000

    writes = (f"67890,Savings,Checking,1.50,many-{n}" for n in range(1000))
    run_id = run_list(service, TRANSFER, "\n".join([HEADER, *writes]), "many")
    until(lambda: console(service, service.operator, "/pulse").json()["cards"], 300)
    become(page, people["ada"], "interventions")
    expect(page.get_by_text("Make 1,000 writes with a total of 1,500.00.")).to_be_visible()
    assert len(console(service, service.operator, "/pulse").content) < 100_000
    place = page.get_by_role("button", name="Decline").bounding_box()
    page.get_by_label("Find in the writes").fill("many-999")
    expect(page.get_by_text("1 to 1 of 1", exact=True)).to_be_visible()
    assert page.get_by_role("button", name="Decline").bounding_box() == place
    press(page, "Decline")
    assert ended(service, run_id)["effect"] == "none"
    results = table_in(console(service, service.operator, f"/runs/{run_id}/results").content)
    assert {each["error_code"] for each in results} == {"not_run"}


def test_files_and_tables_are_saved_and_only_the_asker_reveals(page, service, people):
    def run(name, **inputs):
        answer = service.operator.post(
            f"/capabilities/{name}/invoke?wait=100", json={"inputs": inputs}
        ).json()
        assert answer["status"] == "success", answer
        page.goto(f"/#/runs/{answer['run_id']}")
        return answer["run_id"], answer["outputs"]

    service.offer("memberdesk.statement")
    (file,) = run("memberdesk.statement", member_number="12345")[1].values()
    saved = downloaded(page, page.get_by_role("link", name=f"Download {file['name']}"))
    assert saved == (service.home / file["path"]).read_bytes()

    service.offer("memberdesk.transaction_history")
    document = service.catalog.get("memberdesk.transaction_history").model_dump(
        by_alias=True, exclude_none=True
    )
    ((name, spec),) = document["outputs"].items()
    spec["columns"]["description"]["sensitive"] = True
    service.catalog.save(Capability.model_validate(document | {"id": "private.history"}))
    service.catalog.approve("private.history", "reviewer")
    run_id, outputs = run("private.history", member_number="12345")
    true = outputs[name]["rows"]
    exported = table_in(downloaded(page, page.get_by_role("link", name=re.compile("^Export"))))
    assert [(each["date"], each["description"]) for each in exported] == [
        (e["date"], "[hidden]") for e in true
    ]
    assert true[0]["description"] not in json.dumps(
        console(service, service.operator, f"/runs/{run_id}").json()
    )

    press(page, "Reveal sensitive outputs")
    whole = table_in(downloaded(page, page.get_by_role("button", name=re.compile("^Save"))))
    assert [each["description"] for each in whole] == [each["description"] for each in true]
    inspect(page, "reveal")
    press(page, "Close")
    expect(page.get_by_role("list", name="Activity")).to_contain_text(f"annRevealed {name}")
    assert service.operator.get(f"/runs/{run_id}/evidence").json()["intact"]
    assert refusal(people["ada"].post(f"{service.url}/console/runs/{run_id}/reveal")) == (403, "forbidden")
    become(page, people["ada"], f"runs/{run_id}")
    expect(page.get_by_text("Only ann, who asked for this run")).to_be_visible()
    expect(page.get_by_text("ann has revealed them 1 time")).to_be_visible()

    listed = run_list(service, "private.history", "member_number\n12345\n", "private-list")
    ended(service, listed)
    for path in (f"/runs/{run_id}", f"/runs/{listed}", f"/runs/{listed}/rows", f"/runs/{listed}/events"):
        assert true[0]["description"] in service.operator.get(path).text, path
        seen = people["vic"].get(path).text
        assert (true[0]["date"] in seen, true[0]["description"] in seen) == (True, False), path
