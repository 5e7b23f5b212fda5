"""Everything an operator does, each discovered with one set of inputs and replayed with another."""

import base64
import hashlib
from pathlib import Path

import pyotp
import pytest

from corebank_agent.control.supervisor import Supervisor
from tests.replay.bench import ending
from tests.replay.site import (
    ACCOUNTS,
    PASSWORD,
    USERNAME,
    Reply,
    edited,
    form,
    page,
    pairs,
    scripted,
    serve,
    slow,
)

pytestmark = pytest.mark.browser

NUMBER = {"inputs": {"number": "1001"}, "check_with": [{"number": "1002"}]}
LOOK_UP = NUMBER | {"outputs": {"balance": "money"}}
TYPE, READ = ("type", "Number", "{number}"), ("read", "Balance", "balance")
FIND = page("Find", form("/account", pairs(Number="<input name=n id=n>"), "Show", "get"))
ANSWER = {"balance": "33.30"}
PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="


def account(asked, more=""):
    name, balance = ACCOUNTS[asked["n"]]
    return page("Account", pairs(Number=asked["n"], Holder=name, Balance=balance) + more)


def test_menus_cells_images_script_links_keys_and_shadow_roots(bench):
    menu = (
        "<style>ul {display: none} #m:hover ul {display: block}</style>"
        "<div id=m><a href=#>Service</a><ul><li><a href='/cells'>Inquiries</a></ul></div>"
    )
    shadow = (
        "<div id=host></div><script>"
        "host.attachShadow({mode: 'open'}).innerHTML = '<label>Number <input></label>';"
        "host.shadowRoot.querySelector('input').onkeydown = (e) => {"
        " if (e.key == 'F8') location = '/again?n=' + e.target.value }</script>"
    )
    pages = {
        "/": page("Start", menu),
        "/cells": page("Desk", "<table><tr><td onclick=\"location='/image'\">By account</td></tr></table>"),
        "/image": page(
            "Terms",
            f"<form action=/link><input type=image alt=Proceed width=40 height=20 src='{PIXEL}'></form>",
        ),
        "/link": page("Kind", "<a href=\"javascript:void(location='/shadow')\">Savings</a>"),
        "/shadow": page("Find", shadow),
        "/again": page("Repeat", f"<form action=/account>{pairs(Number='<input name=n>')}</form>"),
        "/account": account,
    }
    moves = [("hover", "Service"), ("click", "Inquiries"), ("click", "By account"), ("click", "Proceed")]
    moves += [("click", "Savings"), TYPE, ("press", "Number", "F8"), TYPE, ("press", "Number", "Enter"), READ]
    with serve(pages) as site:
        bench.discover(LOOK_UP | {"id": "t.controls"}, site.url, moves)
        assert ending(bench.replay("t.controls", site.url, {"number": "1003"})) == ANSWER
        assert site.hits("/again")[-1]["n"] == "1003"


RELOAD = "setTimeout(() => location = '/?b=' + this.value, 150)"


def order(asked):
    options = "".join(
        f"<option {'selected' * (asked['b'] == each)}>{each}</option>" for each in ("", "East", "West")
    )
    fields = pairs(
        Branch=f'<select name=b id=b onchange="{RELOAD}">{options}</select>',
        Holder="<input name=h>",
        Remark="<textarea name=r></textarea>",
        Urgent="<input type=checkbox name=u>",
        Kind="<label><input type=radio name=k value=loan>Loan</label> "
        "<label><input type=radio name=k value=card>Card</label>",
    )
    return Reply(page("Café Orders", form("/quote", fields, "Quote")), encoding="windows-1252")


def quote(asked):
    sent = dict(pair.split("=") for pair in asked.body.decode().split("&"))
    holder = (
        bytes.fromhex(sent["h"].replace("%", "")).decode("windows-1252") if "%" in sent["h"] else sent["h"]
    )
    summary = "/".join([asked["b"], asked["k"], asked["u"] or "off", asked["r"] or "none"])
    return Reply(
        page("Quote", pairs(Branch=asked["b"], Holder=holder, Summary=f"€{summary}")), encoding="windows-1252"
    )


ORDER = {"branch": "West", "holder": "éü", "urgent": "true", "kind": "Card"}


@pytest.fixture(scope="module")
def ordering(bench):
    inputs = {
        "branch": "East",
        "holder": "Ada",
        "kind": "Loan",
        "urgent": {"example": "true", "type": "boolean"},
    }
    task = {"id": "t.form", "inputs": inputs | {"remark": {"example": "soon", "optional": True}}}
    task |= {"outputs": {"summary": "string"}}
    task |= {
        "check_with": [
            {"branch": "West", "holder": "Omar", "kind": "Card", "urgent": "false", "remark": "late"}
        ]
    }
    moves = [("select", "Branch", "{branch}"), ("type", "Holder", "{holder}"), ("type", "Remark", "{remark}")]
    moves += [
        ("check", "Urgent", "{urgent}"),
        ("check", "Loan"),
        ("click", "Quote"),
        ("read", "Summary", "summary"),
    ]
    with serve({"/": order, "/quote": quote}) as site:
        bench.discover(task, site.url, moves)

    def run(source, inputs=ORDER):
        with serve({"/": source, "/quote": quote}) as site:
            return ending(bench.replay("t.form", site.url, inputs)), site

    return run


def test_a_reload_after_a_choice_does_not_wipe_the_fields_that_follow(ordering):
    assert ordering(order, ORDER | {"remark": "now"})[0] == {"summary": "€West/card/on/now"}


def test_an_optional_input_may_be_left_out(ordering):
    assert ordering(order, ORDER | {"urgent": "false"})[0] == {"summary": "€West/card/off/none"}


@pytest.mark.parametrize(
    "script",
    [
        "document.forms[0].h.onchange = () => b.selectedIndex = 1",
        "document.forms[0].u.onclick = () => setTimeout(() => document.forms[0].h.value = '', 100)",
    ],
    ids=["selection", "text"],
)
def test_a_value_that_a_script_reverts_is_not_sent(ordering, script):
    end, site = ordering(scripted(order, script))
    assert (end, site.hits("/quote")) == ("value_not_kept", [])


def test_declared_dialogs_are_answered_and_any_other_stops_the_run(bench):
    ask = "alert('Recorded'); if (confirm('Go on?')) location = '/account?n=' + prompt('Account?')"
    start = page("Start", f'<button onclick="{ask}">Inquire</button>')
    with serve({"/": start, "/account": account}) as site:
        bench.discover(LOOK_UP | {"id": "t.dialogs"}, site.url, [("click", "Inquire", "{number}"), READ])
        assert ending(bench.replay("t.dialogs", site.url, {"number": "1003"})) == ANSWER
        site.pages["/"], site.asked = start.replace("Go on?", "Charge a fee?"), []
        assert ending(bench.replay("t.dialogs", site.url, {"number": "1003"})) == "unexpected_dialog"
        assert not site.hits("/account")


def test_the_flow_goes_on_in_a_new_window_and_a_link_gives_a_file(bench):
    def statement(asked):
        return Reply(
            f"rows of {asked['n']}", headers={"Content-Disposition": f"attachment; filename={asked['n']}.csv"}
        )

    pages = {
        "/": page(
            "Start", "<button onclick=\"window.open('/find', 'w', 'width=600,height=400')\">Inquire</button>"
        ),
        "/find": FIND,
        "/account": lambda asked: account(asked, f"<a href=/statement?n={asked['n']}>Statement</a>"),
        "/statement": statement,
    }
    task = NUMBER | {"id": "t.window", "outputs": {"balance": "money", "statement": "file"}}
    moves = [
        ("click", "Inquire"),
        TYPE,
        ("click", "Show"),
        READ,
        ("click", "Statement", None, {"output": "statement"}),
    ]
    with serve(pages) as site:
        bench.discover(task, site.url, moves)
        for link in ("<a", "<a target=_blank"):
            site.pages["/account"] = edited(pages["/account"], "<a", link)
            result = bench.replay("t.window", site.url, {"number": "1003"})
            assert result.status == "success", result.error
            file = result.outputs["statement"]
            assert (result.outputs["balance"], file["name"], file["size"]) == ("33.30", "1003.csv", 12)
            assert Path(file["path"]).read_bytes() == b"rows of 1003"
            assert file["sha256"] == hashlib.sha256(b"rows of 1003").hexdigest()


def test_a_file_is_uploaded_once(bench, tmp_path):
    files = {name: tmp_path / f"{name}.bin" for name in ("first", "second", "third")}
    for name, path in files.items():
        path.write_bytes(name.encode() + bytes(range(256)) * 400)
    start = page(
        "Batch", form("/take enctype=multipart/form-data", pairs(File="<input type=file name=f>"), "Upload")
    )
    task = {
        "id": "t.upload",
        "writes": True,
        "inputs": {"batch": {"example": str(files["first"]), "type": "file"}},
    }
    task["check_with"] = [{"batch": str(files["second"])}]
    with serve({"/": start, "/take": page("Received", "<p>The file was accepted.</p>")}) as site:
        bench.discover(task, site.url, [("upload", "File", "{batch}"), ("click", "Upload")])
        result = bench.replay("t.upload", site.url, {"batch": str(files["third"])})
        assert result.effect == "verified", result.error
        _, sent = site.hits("/take")
        assert files["third"].read_bytes() in sent.body


def test_http_basic_and_a_frame_of_another_origin_whose_address_varies(bench, monkeypatch):
    expected = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()

    def start(asked):
        if asked.headers["Authorization"] != expected:
            return Reply("Who are you?", 401, {"WWW-Authenticate": 'Basic realm="desk"'})
        return page(
            "Portal", f"<iframe width=600 height=400 src='{inner.url}/find?visit={len(site.asked)}'></iframe>"
        )

    with serve({"/find": FIND, "/account": account}) as inner, serve({"/": start}) as site:
        task = LOOK_UP | {"id": "t.portal", "secrets": ["username", "password"]}
        bench.discover(task, site.url, [TYPE, ("click", "Show"), READ])
        assert ending(bench.replay("t.portal", site.url, {"number": "1003"})) == ANSWER
        assert not any(each.headers["Authorization"] for each in inner.asked)

        monkeypatch.setenv("COREBANK_SECRET_PASSWORD", "a-wrong-one")
        site.asked.clear()
        for _ in range(2):
            assert ending(bench.replay("t.portal", site.url, {"number": "1003"})) == "sign_on_refused"
        assert sum(bool(each.headers["Authorization"]) for each in site.hits("/")) == 1


def test_a_one_time_code_comes_from_its_secret_or_from_a_person(bench, monkeypatch):
    totp = pyotp.TOTP("JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP", interval=2)

    class Person(Supervisor):
        async def ask(self, question):
            return totp.now()

    pages = {
        "/": page("Sign On", form("/code", pairs(Password="<input type=password name=p>"), "Go")),
        "/code": page("Verify", form("/find", pairs(Code="<input name=c>"), "Check")),
        "/find": lambda asked: FIND if totp.verify(asked["c"], valid_window=30) else page("Refused"),
        "/account": account,
    }
    moves = [
        ("type", "Password", "{password}"),
        ("click", "Go"),
        ("type", "Code", "{totp}"),
        ("click", "Check"),
    ]
    with serve(pages) as site:
        monkeypatch.setenv("COREBANK_SECRET_TOTP", totp.provisioning_uri("clerk"))
        task = LOOK_UP | {"id": "t.code", "secrets": ["password", "totp"]}
        bench.discover(task, site.url, [*moves, TYPE, ("click", "Show"), READ])
        monkeypatch.delenv("COREBANK_SECRET_TOTP")
        assert ending(bench.replay("t.code", site.url, {"number": "1003"})) == "code_required"
        result = bench.replay("t.code", site.url, {"number": "1003"}, Person())
        assert ending(result) == ANSWER
        assert f'"{site.hits("/find")[-1]["c"]}"' not in bench.evidence(result)


def test_a_table_is_read_across_pages_and_a_step_may_be_conditional(bench):
    lengths = {"1001": 2, "1002": 1, "1003": 3, "1004": 5}

    def history(asked):
        number, at = asked["n"], int(asked["p"] or 0)
        if number in ("1001", "1004") and not asked["p"]:
            return page(
                "Flagged",
                f"<p>This holder is a member of staff.</p><a href=/account?n={number}&p=0>Proceed</a>",
            )
        rows = "".join(f"<tr><td>03/0{at + 1}/2024</td><td>${at}.{n}0</td></tr>" for n in (1, 2))
        onward = f"<a href=/account?n={number}&p={at + 1}>Next</a>" * (at + 1 < lengths[number])
        return page(
            f"History of {number}", f"<table><tr><th>Date</th><th>Amount</th></tr>{rows}</table>{onward}"
        )

    table = {"columns": {"date": "date", "amount": "money"}, "max_pages": 3}
    moves = [
        TYPE,
        ("click", "Show"),
        ("click", "Proceed", None, {"conditional": True}),
        ("read", "Date", "rows"),
    ]
    with serve({"/": FIND, "/account": history}) as site:
        bench.discover(NUMBER | {"id": "t.table", "outputs": {"rows": table}}, site.url, moves)
        for number, cut in (("1003", False), ("1004", True)):
            result = bench.replay("t.table", site.url, {"number": number})
            assert result.status == "success", result.error
            read = result.outputs["rows"]
            assert (len(read["rows"]), read["truncated"], bool(result.warnings)) == (6, cut, cut)
            assert read["rows"][-1] == {"date": "2024-03-03", "amount": "2.20"}


def test_a_page_that_asks_one_address_for_everything_and_says_no_by_status(bench):
    script = (
        "const call = (body) => fetch('/api', {method: 'POST', body}); call('hello=1');"
        "setInterval(() => call('ping=1'), 150); setTimeout(() => {}, 200);"  # it polls before it is ready
        "go.onclick = async () => { out.innerHTML = `ROWS`; await call('note=1');"
        " const reply = await fetch('/record?n=' + n.value);"
        " if (!reply.ok) out.innerHTML = '<p>No such account.</p>';"
        " else b.innerText = await (await call('n=' + n.value)).text() }"
    ).replace("ROWS", pairs(Account="${n.value}", Balance="<span id=b>$0.00</span>"))
    pages = {
        "/": scripted(
            page("Find", pairs(Number="<input id=n>") + "<button id=go>Show</button><div id=out></div>"),
            script,
        ),
        "/record": lambda asked: Reply("", 200 if asked["n"] in ACCOUNTS else 404),
        "/api": lambda asked: slow(ACCOUNTS[asked["n"]][1], 0.2)(asked) if asked["n"] else "",
    }
    task = LOOK_UP | {"id": "t.single", "outcomes": {"unknown": {"number": "9999"}}}
    with serve(pages) as site:
        bench.discover(task, site.url, [TYPE, ("click", "Show"), READ])
        assert ending(bench.replay("t.single", site.url, {"number": "1003"})) == ANSWER
        assert ending(bench.replay("t.single", site.url, {"number": "7777"})) == "unknown"
