"""MemberDesk is the yardstick of other tests, so its screens, records and switches are checked here."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import httpx2 as httpx
import pyotp
import pytest

from mockapp import PASSWORD, TOTP_SECRET, USERNAME
from mockapp.testing import MemberDesk, serve

TRANSFER = {"memno": "12345", "fromacct": "Savings", "toacct": "Checking", "amt": "1,000.5"}


@pytest.fixture(scope="module")
def running():
    with serve() as desk, httpx.Client(base_url=desk.url, follow_redirects=True, trust_env=False) as client:
        yield desk, client


@pytest.fixture
def desk(running):
    running[0].reset()
    return running[0]


@pytest.fixture
def stranger(running, desk):
    running[1].cookies.clear()
    return running[1]


@pytest.fixture
def teller(stranger):
    sign_on(stranger)
    return stranger


def sign_on(client, password=PASSWORD):
    return text(client.post("/signon", data={"opid": USERNAME, "passwd": password}))


def text(response):
    return " ".join(re.sub("<[^>]+>", " ", response.text).split())


def press_only_button(client, response):
    method, action = re.search(r'<form method="(\w+)" action="([^"]+)"', response.text).groups()
    fields = dict(re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', response.text))
    return client.get(action, params=fields) if method == "GET" else client.post(action, data=fields)


@pytest.mark.parametrize(
    ("number", "status", "expected"),
    [
        ("12345", 200, "12345-S01 $4,210.55 .* Savings Balance $4,210.55 As Of 03/14/2003"),
        ("67890", 200, "Status Active .* Savings Balance $18,730.00 As Of 03/13/2003"),
        ("24680", 200, "Status Closed .* Savings Balance $0.00"),
        ("13579", 200, "This member has no savings account"),
        ("55555", 403, "not authorized"),
        ("99999", 200, "No member matches"),
        ("abc", 200, "digits only"),
    ],
)
def test_search(teller, number, status, expected):
    response = teller.get("/member", params={"memno": number})
    assert response.status_code == status
    assert re.search(expected.replace("$", r"\$"), text(response))
    assert " id=" not in response.text


@pytest.mark.parametrize("path", ["/history", "/statement", "/stops"])
def test_a_restricted_member_is_closed_on_every_page(teller, path):
    assert teller.get(path, params={"memno": "55555"}).status_code == 403


@pytest.mark.parametrize(("number", "pages", "rows"), [("12345", 3, 27), ("67890", 5, 43), ("24680", 1, 6)])
def test_history_pages_hold_the_rows_of_the_statement(teller, number, pages, rows):
    seen = [teller.get("/history", params={"memno": number}).text]
    while link := re.search(r'href="([^"]+)">Next<', seen[-1]):
        seen.append(teller.get(link[1].replace("&amp;", "&")).text)
    dates = re.findall(r'<td align="left">(\d\d/\d\d/\d{4})', "".join(seen))
    statement = teller.get("/statement", params={"memno": number})
    assert (len(seen), len(dates)) == (pages, rows)
    assert dates == [line.split(",")[0] for line in statement.text.splitlines()[1:]]
    assert statement.headers["content-disposition"] == f'attachment; filename="statement-{number}.csv"'


def test_three_bad_passwords_lock_the_operator(stranger, desk):
    assert "Operator Sign On" in text(stranger.get("/member?memno=12345"))
    assert "Invalid operator" in sign_on(stranger, "wrong")
    assert "Member Search" in sign_on(stranger)
    for _ in range(3):
        sign_on(stranger, "wrong")
    assert "locked" in sign_on(stranger)
    results = [attempt["result"] for attempt in desk.records()["sign_ons"]]
    assert results == ["refused", "accepted", "refused", "refused", "locked", "locked"]


def test_one_time_code(stranger, desk):
    desk.switch(totp=True)
    assert "One-Time Code" in sign_on(stranger)
    assert "One-Time Code" in text(stranger.get("/member?memno=12345"))
    assert "not valid" in text(stranger.post("/verify", data={"otp": "12"}))
    code = {"otp": pyotp.TOTP(TOTP_SECRET).now()}
    assert "Member Search" in text(stranger.post("/verify", data=code))
    stranger.cookies.clear()
    assert "One-Time Code" in sign_on(stranger)
    assert "not valid" in text(stranger.post("/verify", data=code))


@pytest.mark.parametrize(
    "switch", [{"expire_sessions": True}, {"expire": {"path": "/member"}}, {"session_seconds": 1e-9}]
)
def test_sessions_expire(teller, desk, switch):
    desk.switch(**switch)
    assert "session has expired" in text(teller.get("/member?memno=12345"))


def test_a_transfer_posts_at_confirm_as_often_as_it_is_sent(teller, desk):
    review = teller.post("/transfer/review", data=TRANSFER)
    assert "Amount $1,000.50" in text(review)
    assert desk.records()["transfers"] == []
    for confirmation in ("TR100001", "TR100002"):
        assert f"Confirmation Number {confirmation}" in text(press_only_button(teller, review))
    assert [each["amount"] for each in desk.records()["transfers"]] == ["1000.50", "1000.50"]
    assert desk.records()["balances"]["12345"] == {"savings": "2209.55", "checking": "3326.40"}
    assert "TR100002 Savings ($1,000.50) $2,209.55" in text(teller.get("/history?memno=12345"))


def test_insufficient_funds_shows_only_after_confirm(teller, desk):
    review = teller.post("/transfer/review", data=TRANSFER | {"amt": "4210.56"})
    assert "Review Transfer" in text(review)
    assert "Insufficient funds" in text(press_only_button(teller, review))
    assert desk.records()["transfers"] == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        *(({"amt": amount}, "Enter an amount") for amount in ("0", "-5", "NaN", "1.234", '"><b>')),
        ({"toacct": "Savings"}, "two different accounts"),
        ({"memno": "24680"}, "closed"),
        ({"memno": "13579"}, "no savings account"),
    ],
)
def test_a_bad_transfer_is_refused_at_both_steps(teller, desk, change, expected):
    for step in ("review", "confirm"):
        response = teller.post(f"/transfer/{step}", data=TRANSFER | change)
        assert expected in text(response)
        assert "<b>" not in response.text
    assert desk.records()["transfers"] == []


def test_stop_payment(teller, desk):
    review = teller.post("/stop/review", data={"memno": "67890", "chkno": "0042", "reason": "Lost"})
    assert "Confirmation Number SP100001" in text(press_only_button(teller, review))
    assert desk.records()["stop_payments"] == [
        {"member_number": "67890", "check_number": "0042", "reason": "Lost", "confirmation": "SP100001"}
    ]
    assert "0042 Lost SP100001" in text(teller.get("/stops?memno=67890"))


@pytest.mark.parametrize(("times", "statuses"), [(2, [502, 502, 200]), (None, [502, 502, 502])])
def test_bad_gateway_counts_down_or_holds(teller, desk, times, statuses):
    desk.switch(fail={"path": "/member", "times": times})
    assert teller.get("/search").status_code == 200
    assert [teller.get("/member?memno=12345").status_code for _ in statuses] == statuses
    desk.switch(fail=None)
    assert teller.get("/member?memno=12345").status_code == 200
    assert desk.records()["hits"]["/member"] == 4


@pytest.mark.parametrize(("when", "posted"), [("before", 0), ("after", 1)])
def test_a_fault_falls_before_or_after_the_work(teller, desk, when, posted):
    desk.switch(fail={"path": "/transfer/confirm", "when": when})
    assert teller.post("/transfer/confirm", data=TRANSFER).status_code == 502
    assert len(desk.records()["transfers"]) == posted
    desk.switch(drop={"path": "/transfer/confirm", "when": when})
    with pytest.raises(httpx.TransportError):
        teller.post("/transfer/confirm", data=TRANSFER)
    assert len(desk.records()["transfers"]) == 2 * posted


def test_a_slow_page_blocks_no_other(teller, desk):
    desk.switch(delay={"path": "/member", "ms": 700})
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(teller.get, "/member?memno=12345")
        while "/member" not in desk.records()["hits"]:
            assert not slow.done()
        assert teller.get("/search").status_code == 200
        assert not slow.done()
        assert slow.result().status_code == 200


def test_a_notice_continues_to_the_page_that_was_asked_for(teller, desk):
    desk.switch(notice={"times": 2})
    first = teller.get("/member?memno=67890")
    second = press_only_button(teller, first)
    assert "System Notice" in text(first)
    assert "System Notice" in text(second)
    assert "$18,730.00" in text(press_only_button(teller, second))
    desk.switch(notice={"path": "/transfer/review"})
    notice = teller.post("/transfer/review", data=TRANSFER)
    assert "Amount $1,000.50" in text(press_only_button(teller, notice))


def test_labels_follow_the_tenant_and_renames_in_both_frames(teller, desk):
    desk.switch(tenant="summit", rename={"Search": "Find"})
    for path in ("/nav", "/search"):
        assert 'value="Find"' in teller.get(path).text
        assert "Member ID" in text(teller.get(path))
    assert "Share Balance $4,210.55" in text(teller.get("/member?memno=12345"))


def test_one_request_is_over_the_approval_limit(desk):
    requests = desk.records()["requests"]
    assert [number for number, each in requests.items() if Decimal(each["amount"]) > 10_000] == ["7240"]


def test_a_misspelt_switch_is_an_error(desk):
    with pytest.raises(ValueError, match="fial"):
        desk.switch(fial={"path": "/member"})


def test_the_command_prints_its_address_and_takes_switches():
    command = [sys.executable, "-m", "mockapp", "--port", "0", "--fail", "/member", "--times", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            switches = MemberDesk(process.stdout.readline().split()[-1]).records()["switches"]
        finally:
            process.terminate()
    assert switches["fail"] == {"path": "/member", "times": None, "when": "before"}
