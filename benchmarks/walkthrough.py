"""Play the whole story against the running system, asserting each step, and write docs/walkthrough.md."""

import asyncio
import json
import re
import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect, sync_playwright

from benchmarks.cluster import BALANCE, COREBANK, ROOT, Cluster
from benchmarks.rig import memberdesk
from corebank_agent.evidence.reader import load_run
from corebank_agent.surfaces.browser.install import named_browser
from mockapp import PASSWORD, USERNAME

TOOL = "memberdesk_savings_balance"
DOCS = ROOT / "docs"
SHOWN_URL = "http://127.0.0.1:8811"


class Story:
    def __init__(self, cluster, desk, browser):
        self.cluster, self.desk, self.browser = cluster, desk, browser
        self.parts = [
            "# Walkthrough",
            "`make walkthrough` plays this story, checks each step, and writes this page from its output.",
        ]

    def tell(self, title, text):
        print(title, flush=True)
        self.parts += [f"## {title}", text]

    def show(self, text, language="text"):
        self.parts.append(
            f"```{language}\n{text.strip()}\n```".replace(self.desk.url, SHOWN_URL).replace(
                f"{self.cluster.home}/", ""
            )
        )

    def picture(self, page, name, caption):
        page.screenshot(path=DOCS / "images" / f"walkthrough-{name}.png")
        self.parts.append(f"![{caption}](images/walkthrough-{name}.png)")

    def run(self, *arguments, exits=0, says=()):
        environment = self.cluster.environment | {"LOGNAME": "reviewer"}
        done = subprocess.run(
            [COREBANK, *arguments],
            env=environment,
            cwd=self.cluster.home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == exits, done.stdout
        for words in says:
            assert words in done.stdout, f"{words} is not in:\n{done.stdout}"
        self.show(f"$ corebank {shlex.join(arguments)}\n{done.stdout}")
        return done.stdout

    def replay(self, member, **expected):
        said = self.run(
            "replay", BALANCE, "--base-url", self.desk.url, "--input", f"member_number={member}", **expected
        )
        return next(iter(re.findall(r"rep-\w+", said)), None)


def discovery(story):
    story.tell("The locked application", "MemberDesk has frames, layout tables, no ids and no API.")
    page = story.browser.new_page(viewport={"width": 1000, "height": 420})
    page.goto(story.desk.url)
    expect(page.frame("content").get_by_text("Operator Sign On")).to_be_visible()
    story.picture(page, "application", "MemberDesk's sign-on screen")

    story.tell(
        "Discovery", "A planner works the task out once. The compiler proves the steps with other members."
    )
    task = Path(shutil.copy(ROOT / "capabilities/tasks" / f"{BALANCE}.yaml", story.cluster.home))
    story.show(task.read_text(), "yaml")
    story.run(
        "discover", task.name, "--base-url", story.desk.url, "--planner", "local", says=["4210.55", "Sealed"]
    )

    story.tell(
        "What the planner saw",
        "Roles, names and ids. The names of the fields come from the neighbouring cells.",
    )
    story.run("view", story.desk.url, says=['textbox "Operator ID"'])

    story.tell(
        "The sealed capability", "It holds no host, no secret and no record. Its hash covers its meaning."
    )
    story.run("show", BALANCE, says=["sha256:"])
    assert PASSWORD not in (story.cluster.home / f"capabilities/{BALANCE}@1.0.0.yaml").read_text()


def replays(story):
    story.tell("A new input", "No model takes part from here on.")
    story.replay("67890", says=["18730.00"])
    story.tell("Not found", "A declared negative answer is not a failure. It exits 0.")
    story.replay("99999", says=["member_not_found"])
    story.tell("A closed account", "Zero is an answer.")
    story.replay("24680", says=["0.00", "Closed"])
    story.tell("Bad input", "It is refused before a browser starts.")
    story.replay("not-a-member", exits=1, says=["input_validation_failed"])

    story.tell(
        "A fault, recovered", "The application answers 502 twice. The capability declares three attempts."
    )
    story.desk.switch(fail={"path": "/member", "times": 2})
    run = story.replay("12345", says=["4210.55"])
    assert len(load_run(story.cluster.settings, run).rows_of("recovery")) == 2
    story.tell("A fault past its budget", "The 502 stays.")
    story.desk.switch(fail={"path": "/member", "times": None})
    story.replay("12345", exits=2, says=["recovery_exhausted"])
    story.desk.switch(fail=None)

    story.tell(
        "The unknown screen", "A notice comes up that the capability has never seen. Nothing is pressed."
    )
    story.desk.switch(notice={"path": "/member"})
    story.replay("12345", exits=2, says=["unexpected_screen", "System Notice"])


def acknowledge_button(story):
    """Where a person would see the button, as parts of the window."""
    story.desk.switch(notice={"path": "/member"})
    page = story.browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(story.desk.url)
    content = page.frame("content")
    content.fill("[name=opid]", USERNAME)
    content.fill("[name=passwd]", PASSWORD)
    content.get_by_role("button", name="Sign On").click()
    content.fill("[name=memno]", "12345")
    content.get_by_role("button", name="Search").click()
    box = content.get_by_role("button", name="Acknowledge").bounding_box()
    page.close()
    return (box["x"] + box["width"] / 2) / 1280, (box["y"] + box["height"] / 2) / 800


def take_over(story, page, agent):
    story.tell(
        "Take-over and hand-back",
        "Under `corebank serve`, the same stop holds its browser and waits in the console.",
    )
    x, y = acknowledge_button(story)
    story.desk.switch(notice={"path": "/member"})
    run = agent.post(f"/capabilities/{BALANCE}/invoke", json={"inputs": {"member_number": "12345"}}).json()[
        "run_id"
    ]
    page.get_by_role("link", name="Interventions").click()
    expect(page.get_by_role("article")).to_contain_text("System Notice")
    page.get_by_role("article").get_by_role("img").evaluate("image => image.decode()")
    story.picture(page, "stop", "The stop, with what was wanted and a picture of what was there")
    page.get_by_role("link", name="Open the live session").click()
    page.get_by_role("button", name="Take over", exact=True).click()
    expect(page.locator(".heading .chip")).to_contain_text("A person has it")
    expect(page.locator(".screen > img")).to_be_visible()
    story.picture(page, "take-over", "A person has the live session")
    screen = page.get_by_role("textbox", name="The application's screen")
    box = screen.bounding_box()
    screen.click(position={"x": x * box["width"], "y": y * box["height"]})
    page.get_by_role("button", name="Hand back", exact=True).click()
    expect(page.locator(".heading .chip")).to_have_text("Success")
    story.picture(page, "handed-back", "Replay found its place and read the balance")
    turns = [
        (row["epoch"], row["change"], row["actor"])
        for row in load_run(story.cluster.settings, run).rows_of("lease")
    ]
    assert [change for _, change, _ in turns] == ["started", "paused", "taken", "released", "resumed"]
    story.show("\n".join(f"epoch {epoch}  {change:9} {actor}" for epoch, change, actor in turns))
    return run


async def call_over_mcp(url, authorization, arguments):
    http = httpx2.AsyncClient(headers={"Authorization": authorization}, timeout=90, trust_env=False)
    async with http, Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client:
        offered = [tool.name for tool in (await client.list_tools()).tools]
        return offered, (await client.call_tool(TOOL, arguments)).structured_content


def service(story):
    cluster = story.cluster
    cluster.catalog.approve(BALANCE, "reviewer")
    cluster.serve("--base-url", story.desk.url)
    agent, operator = cluster.client("teller-bot"), cluster.client("operator-1", "operator")
    page = story.browser.new_page(viewport={"width": 1360, "height": 860})
    page.goto(f"{cluster.url}/signin#{operator.headers['Authorization'].removeprefix('Bearer ')}")
    run = take_over(story, page, agent)

    story.tell("The evidence", "The trace is hash-chained and signed, and each value leads back to its cell.")
    story.run("verify", run)
    story.run("why", run, "savings_balance", says=["structural_anchor"])

    story.tell(
        "The catalog, with a tampered entry", "Someone has made the transfer's last click `safe` in its file."
    )
    edited = (
        (ROOT / "capabilities/memberdesk.transfer@1.0.0.yaml")
        .read_text()
        .replace("risk: irreversible", "risk: safe")
    )
    (cluster.settings.capabilities_dir / "memberdesk.transfer@1.0.0.yaml").write_text(edited)
    story.run("list", says=["approved", "tampered"])
    page.get_by_role("link", name="Catalog").click()
    expect(page.get_by_role("main")).to_contain_text(re.compile("tampered", re.IGNORECASE))
    story.picture(page, "catalog", "The catalog")

    story.tell(
        "An agent's call by name",
        "Only the approved capability is offered. The result is the same object everywhere.",
    )
    arguments = {"member_number": "67890"}
    with ThreadPoolExecutor(1) as thread:  # Playwright's sync API holds this thread's event loop
        call = call_over_mcp(cluster.url, agent.headers["Authorization"], arguments)
        offered, result = thread.submit(asyncio.run, call).result()
    assert [name for name in offered if name.startswith("memberdesk")] == [TOOL]
    assert result["outputs"]["savings_balance"] == "18730.00"
    story.show(f"MCP tools/call {TOOL} {json.dumps(arguments)}")
    story.show(json.dumps(result, indent=2), "json")


def main():
    expect.set_options(timeout=60_000)
    with (
        tempfile.TemporaryDirectory() as home,
        Cluster(home) as cluster,
        memberdesk() as desk,
        sync_playwright() as playwright,
    ):
        shutil.rmtree(cluster.settings.capabilities_dir)
        story = Story(
            cluster, desk, playwright.chromium.launch(executable_path=named_browser(cluster.settings.browser))
        )
        for chapter in (discovery, replays, service):
            chapter(story)
    (DOCS / "walkthrough.md").write_text("\n\n".join(story.parts) + "\n")
    print("Wrote docs/walkthrough.md")


if __name__ == "__main__":
    main()
