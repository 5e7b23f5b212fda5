"""A person's input on a real session, below the console: every kind of it, and what is refused."""

import asyncio
import base64
import io
import threading
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import wraps
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.gates import Deny
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.policy import Policy
from corebank_agent.control.run_context import RunContext
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import Stop
from corebank_agent.evidence.ledger import Ledger, new_run_id
from corebank_agent.evidence.reader import Run
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.handoff import live_session
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import load_settings
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surfaces.browser.chromium import Chromium

PAGES = {
    "/": """<body style="height: 3000px">
        <p><label>Name <input id=name></label> <label>Password <input id=password type=password></label>
        <p><label>Branch <select id=branch><option>North<option disabled>East<option>South</select></label>
        <p><button id=ask onclick="said.textContent = prompt('Why?')">Ask</button>
        <button id=echo onclick="said.textContent = 'You typed ' + password.value">Echo</button>
        <button id=purge onclick="said.textContent = 'purged'">Purge</button>
        <button id=more onclick="window.open('/more', 'more', 'width=400,height=300')">More</button>
        <p id=said>Nothing</p><iframe src=/inner></iframe>
        <button id=far style="position: absolute; top: 1200px">Far</button>""",
    "/inner": "<label>Note <input id=note></label>",
    "/more": """<button id=pick onclick="opener.said.textContent = 'picked'">Pick</button>""",
    "/code": """<style>* { color: red; font-size: 60px }</style>
        <input id=code aria-label=Code size=8>
        <p id=said></p><p id=host></p><div id=mark style="height: 99px"></div>""",
    "/files": """<input type=file id=plain onchange="said.textContent = files[0].name">
        <input type=file id=unseen hidden multiple onchange="said.textContent = files.length + ' files'">
        <button id=attach onclick="unseen.click()">Attach</button>
        <p id=said>Nothing</p>
        <table id=grid><tr><td>Key<td id=key>is hunter-two here<tr><td>Split<td>hun<b>ter-two</b>
        <td hidden>unseen</table><input id=name value="Ada Byron"><input id=pin type=password value=9182>""",
    "/record": "<body style='margin: 0'><div style='height: 100vh; background: red'>A record</div>",
}


@pytest.fixture(scope="module")
def site():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f"<!doctype html>{PAGES.get(self.path, '')}".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def run_async(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


async def until(look):
    async with asyncio.timeout(20):
        while True:
            seen = look()
            if seen := await seen if asyncio.iscoroutine(seen) else seen:
                return seen
            await asyncio.sleep(0.02)


class Person:
    def __init__(self, live, name):
        self.heard = []
        self._said = asyncio.Queue()
        self._attending = asyncio.create_task(live.serve(name, self))

    async def send(self, message):
        self.heard.append(message)
        if message["type"] == "picture":
            self.say("seen")

    async def receive(self):
        return await self._said.get()

    def say(self, kind, **more):
        self._said.put_nowait({"type": kind, **more})

    def leave(self):
        self._said.put_nowait(None)

    async def click(self, frame, name):
        box = await frame.locator(f"#{name}").bounding_box()
        self.say("click", at=[box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    async def hears(self, kind, test=lambda _: True):
        return await until(lambda: next((m for m in self.heard if m["type"] == kind and test(m)), None))


@asynccontextmanager
async def live_session_on(home, url, path="/"):
    settings = load_settings(home=home)
    policy = Policy((("no_purging", lambda event: Deny("Not here.") if event.control == "Purge" else None),))
    async with Chromium(settings) as chromium:
        session = await chromium.open(load_deployment(settings, None, url))
        ledger = Ledger(settings, new_run_id("rep"), Redactor())
        context = RunContext("site.page@1.0.0", "", Bindings({}, {}, "en_US"), policy, Supervisor(), 20)
        guarded = GuardedSession(session, ledger, context)
        await guarded.act(Gesture("go", "enter", text=url + path), guarded.lease.ticket)
        live = live_session.LiveSession(guarded)
        yield live, session.windows[0].page
        await live.close()


def says(page, text):
    async def look():
        return await page.text_content("#said") == text

    return until(look)


@pytest.mark.campaign
@run_async
async def test_an_upload_passes_the_gates_and_a_copy_gives_no_part_of_a_secret(tmp_path, site):
    def file(name, size=3):
        return {"name": name, "content": base64.b64encode(b"x" * size).decode()}

    async def answer(kind, **more):
        ann.heard.clear()
        ann.say(kind, **more)
        said = await until(lambda: [m for m in ann.heard if m["type"] in ("notice", "copied")])
        return said[0]["text"]

    async def open_chooser(control):
        ann.heard.clear()
        await ann.click(page, control)
        return (await ann.hears("chooser"))["multiple"]

    async with live_session_on(tmp_path, site, "/files") as (live, page):
        guarded, ann = live.guarded, Person(live, "ann")
        guarded.ledger.redactor.add("hunter-two", "password")
        assert "Take over first" in await answer("copy")
        ann.say("take")
        assert "has not asked" in await answer("upload", files=[file("a.txt")])
        assert await open_chooser("plain") is False
        assert "limit of 5 MB" in await answer("upload", files=[file("a.txt", 5 * 2**20 + 1)])
        assert "was not sent" in await answer("upload", files=[file("../a.txt")])
        ann.say("upload", files=[file("a.txt")])
        await says(page, "a.txt")
        assert await open_chooser("attach") is True
        ann.say("upload", files=[file("b.txt"), file("c.txt")])
        await says(page, "2 files")

        assert "Nothing is selected" in await answer("copy")
        await page.evaluate("getSelection().selectAllChildren(grid)")
        assert await answer("copy") == "Key\tis [hidden] here\nSplit\t[hidden]"
        await page.evaluate("getSelection().setBaseAndExtent(key.firstChild, 0, key.firstChild, 7)")
        assert await answer("copy") == "is [hidden]"
        await page.locator("#name").select_text()
        assert await answer("copy") == "Ada Byron"
        await page.locator("#pin").select_text()
        assert "holds a secret" in await answer("copy")

        no_files = ("no_files", lambda event: Deny("Not here.") if event.action == "upload" else None)
        guarded.context = replace(guarded.context, policy=Policy((no_files,)))
        await open_chooser("plain")
        assert "no_files" in await answer("upload", files=[file("d.txt")])
        assert await page.text_content("#said") == "2 files"

    guarded.ledger.close({})
    rows = Run(guarded.ledger.folder).rows_of("upload")
    assert [(row["actor"], row["name"]) for row in rows] == [("person:ann", f"{n}.txt") for n in "abc"]


@run_async
async def test_every_kind_of_input_reaches_the_session_through_the_gates(tmp_path, site):
    async with live_session_on(tmp_path, site) as (live, page):
        guarded, late = live.guarded, live.guarded.lease.ticket
        ann, bob = Person(live, "ann"), Person(live, "bob")
        await ann.click(page, "echo")
        await ann.hears("notice", lambda m: "Take over first" in m["text"])
        ann.say("take")
        await bob.hears("state", lambda m: m["person"] == "ann" and not m["mine"])
        bob.say("take")
        await bob.hears("notice", lambda m: "ann has this session" in m["text"])
        with pytest.raises(Stop, match="epoch 3"):
            await guarded.act(Gesture("go", "late", text=f"{site}/more"), late)

        await ann.click(page, "name")
        for key in "Adx":
            ann.say("type", text=key)
        ann.say("press", key="Backspace")
        ann.say("paste", text="é Byron")
        ann.say("press", key="Tab")
        for key in "hunter-two!":
            ann.say("type", text=key)
        ann.say("press", key="Backspace")
        await ann.click(page, "echo")
        await says(page, "You typed hunter-two")
        assert await page.input_value("#name") == "Adé Byron"
        guarded.store(await guarded.look())

        await ann.click(page, "branch")
        assert (await ann.hears("options"))["options"] == ["North", None, "South"]
        ann.say("choose", option=2)
        await ann.click(page.frames[1], "note")
        ann.say("paste", text="in a frame")
        await ann.click(page, "purge")
        await ann.hears("notice", lambda m: "no_purging" in m["text"])
        assert await page.text_content("#said") == "You typed hunter-two"
        assert await page.input_value("#branch") == "South"
        assert await page.frames[1].input_value("#note") == "in a frame"

        await ann.click(page, "ask")
        await ann.hears("state", lambda m: m["dialog"] == {"kind": "prompt", "text": "Why?"})
        ann.say("dialog", text="Because")
        await says(page, "Because")

        await ann.click(page, "more")
        await ann.hears("picture", lambda m: m["popup"])
        await ann.click(guarded.session.windows[-1].page, "pick")
        await says(page, "picked")
        ann.heard.clear()
        ann.say("close_popup")
        await ann.hears("picture", lambda m: not m["popup"])

        ann.say("wheel", at=[600, 400], by=[0, 900])
        await page.wait_for_function("scrollY === 900")
        await ann.click(page, "far")
        await bob.hears("action", lambda m: m["control"] == "Far")
        ann.say("press", key="a")
        await ann.hears("notice", lambda m: "was not sent" in m["text"])
        ann.say("hand_back")
        await until(lambda: guarded.lease.owner == "nobody")
        assert live.handed_back == "ann"

    guarded.ledger.close({})
    run = Run(guarded.ledger.folder)
    done = {(row["action"], row["control"]) for row in run.rows_of("started") if row["actor"] == "person:ann"}
    assert done >= {
        ("type", "Name"),
        ("type", "Password"),
        ("select", "Branch"),
        ("type", "Note"),
        ("click", "Pick"),
    }
    stored = b"".join(path.read_bytes() for path in run.files.values())
    assert b"You typed [redacted password]" in stored
    assert b"hunter" not in stored


@run_async
async def test_the_last_runs_record_is_hidden_and_an_abandoned_lease_is_paused(tmp_path, site, monkeypatch):
    def is_red(picture):
        red, green, _ = Image.open(io.BytesIO(base64.b64decode(picture["jpeg"]))).getpixel((600, 400))
        return red > 200 > green

    monkeypatch.setattr(live_session, "AWAY_SECONDS", 0.2)
    async with live_session_on(tmp_path, site, "/record") as (live, _):
        guarded = live.guarded
        ann = Person(live, "ann")
        await ann.hears("picture", is_red)
        ann.say("take")
        ann.leave()
        await until(lambda: guarded.lease.ticket.epoch == 4)
        assert (guarded.lease.owner, live.handed_back) == ("nobody", None)

        for frame in guarded.session.frames():
            frame.hidden = True
        bob = Person(live, "bob")
        await bob.hears("picture")
        await asyncio.sleep(0.3)
        assert not any(is_red(message) for message in bob.heard if message["type"] == "picture")
    await bob.hears("ended")


@run_async
async def test_no_picture_shows_a_secret_as_it_is_typed_or_where_the_page_repeats_it(tmp_path, site):
    """The page writes in red. A blue mark tells when the pictures have caught up."""

    def has(picture, band):
        bands = Image.open(io.BytesIO(base64.b64decode(picture["jpeg"]))).reduce(2).get_flattened_data()
        return any(pixel[band] > 200 and sum(pixel) < 330 for pixel in bands)

    async with live_session_on(tmp_path, site, "/code") as (live, page):
        guarded, bob = live.guarded, Person(live, "bob")
        await bob.hears("picture")
        guarded.ledger.redactor.add("493817", "code")
        (field,) = (each for each in (await guarded.look()).nodes() if each.role == "textbox")
        await guarded.act(
            Gesture("type", "code", field, "493817", secret=True, by_keys=True), guarded.lease.ticket
        )
        await page.evaluate("""() => {
            said.textContent = code.value;
            host.attachShadow({mode: "closed"}).append(code.value);
            document.body.append(Object.assign(document.createElement("input"), {value: code.value}));
            mark.style.background = "blue";
        }""")
        await until(lambda: has([m for m in bob.heard if m["type"] == "picture"][-1], 2))
        pictures = [each for each in bob.heard if each["type"] == "picture"]
        assert not any(has(each, 0) for each in pictures)

        await page.add_style_tag(content="#said::selection { color: white !important }")
        box = await page.evaluate("""() => {
            getSelection().selectAllChildren(said);
            mark.style.background = "lime";
            return getSelection().getRangeAt(0).getBoundingClientRect();
        }""")
        await until(lambda: has([m for m in bob.heard if m["type"] == "picture"][-1], 1))
        selected = Image.open(io.BytesIO(base64.b64decode([m for m in bob.heard if "jpeg" in m][-1]["jpeg"])))
        inside = (box["left"] + 8, box["top"] + 8, box["right"] - 8, box["bottom"] - 8)
        darkest, lightest = selected.crop(inside).convert("L").getextrema()
        assert lightest - darkest < 20
        await page.evaluate("getSelection().empty(); said.textContent = 'No secret'")
        await until(lambda: has([m for m in bob.heard if m["type"] == "picture"][-1], 0))


@run_async
async def test_a_picture_that_the_browser_never_sent_is_made_up_for(tmp_path, site):
    def pictures():
        return [m["jpeg"] for m in bob.heard if m["type"] == "picture"]

    async with live_session_on(tmp_path, site, "/code") as (live, page):
        bob = Person(live, "bob")
        await bob.hears("picture")
        await live.guarded.session.windows[0].send("Page.stopScreencast")
        await page.evaluate("document.body.style.background = 'blue'")

        def is_blue():
            pixel = Image.open(io.BytesIO(base64.b64decode(pictures()[-1]))).getpixel((600, 400))
            return pixel[2] > 200 and sum(pixel) < 330

        await until(is_blue)
