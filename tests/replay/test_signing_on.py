"""Applications that refuse a used code, allow one session, or have users sign on at another site."""

import asyncio
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pyotp
import pytest

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.holds import Holds
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.task import Task
from corebank_agent.replay import pool
from corebank_agent.replay.request import Request
from corebank_agent.settings import Settings
from tests.replay.bench import YES, Script, ending, opened_bench
from tests.replay.ledgers import SIGN_ON, SIGN_ON_MOVES, account
from tests.replay.site import PASSWORD, Reply, form, page, pairs, serve

TASK = {
    "goal": "Read the balance of an account.",
    "secrets": ["username", "password"],
    "inputs": {"number": "1001"},
    "check_with": [{"number": "1002"}],
    "outputs": {"balance": "money"},
}
MOVES = [("type", "Number", "{number}"), ("click", "Show"), ("read", "Balance", "balance")]
FIND = page("Find", form("/account", pairs(Number="<input name=n>"), "Show", "get"))
ASKED, ANSWER = {"number": "1003"}, {"balance": "33.30"}


def to(address, session=None):
    return Reply("", 303, {"Location": address} | ({"Set-Cookie": session} if session else {}))


class Application:
    """`second` is what a second sign-on does: `joins` the first, `ends` it, or is `refused`."""

    def __init__(self, second="joins", codes=None):
        self.second, self.codes, self.live, self.used, self.refusals = second, codes, set(), set(), 0
        self.outside = SIGN_ON
        self.pages = {
            "/": self.inside(FIND),
            "/account": self.inside(account),
            "/signon": self.sign_on,
            "/verify": self.verify,
            "/logout": lambda asked: self.live.discard(asked.headers["Cookie"]) or to("/"),
        }

    def inside(self, source):
        return lambda asked: source if asked.headers["Cookie"] in self.live else self.outside

    def refuse(self):
        self.refusals += 1
        return SIGN_ON

    def sign_on(self, asked):
        if asked["p"] != PASSWORD:
            return self.refuse()
        verify = page("Verify", form("/verify", pairs(Code="<input name=c>"), "Check"))
        return verify if self.codes else self.admit()

    def verify(self, asked):
        if asked["c"] in self.used or not self.codes.verify(asked["c"], valid_window=60):
            return self.refuse()
        self.used.add(asked["c"])
        return self.admit()

    def admit(self):
        if self.live and self.second == "refused":
            return self.refuse()
        session = f"sid={secrets.token_hex(8)}"
        self.live = {session, *(self.live if self.second == "joins" else ())}
        return to("/", session)


def provider_for(application, url):
    """The pages of an identity provider, to which the application then sends whoever is not signed on."""
    login = SIGN_ON.replace("/signon", "signon")
    application.pages["/back"] = lambda asked: application.admit() if asked["t"] == "7" else Reply("", 403)
    return {
        "/login": login,
        "/signon": lambda asked: to(f"{url()}/back?t=7") if asked["p"] == PASSWORD else login,
    }


@pytest.fixture
def bench(tmp_path):
    yield from opened_bench(tmp_path)


def deploy(bench, text):
    (bench.home / "deployments").mkdir(exist_ok=True)
    (bench.home / "deployments/north.yaml").write_text(text)


def discover(bench, moves=(*SIGN_ON_MOVES, *MOVES), **task):
    where, task = load_deployment(bench.settings, "north", None), Task(id="t.balance", **TASK | task)
    return bench.wait(Discovery(bench.settings, bench.launcher, task, where, Script(moves), YES).run())


def at_once(bench, engines, sessions, runs):
    """Each engine stands for a process, since they share nothing but the database."""

    async def process():
        async with bench.engine(sessions) as engine:
            request = Request("t.balance", ASKED, deployment="north")
            return await asyncio.gather(*(engine.run(request) for _ in range(runs)))

    async def everything():
        return await asyncio.gather(*(process() for _ in range(engines)))

    return [ending(result) for results in bench.wait(everything()) for result in results]


CODE_MOVES = [*SIGN_ON_MOVES, ("type", "Code", "{totp}"), ("click", "Check"), *MOVES]


def test_no_code_is_used_twice_by_a_discovery_its_proof_or_other_sessions(bench, monkeypatch):
    application = Application(codes=pyotp.TOTP("JBSWY3DPEHPK3PXP" * 2, interval=1))
    monkeypatch.setenv("COREBANK_SECRET_TOTP", application.codes.provisioning_uri("clerk"))
    with serve(application.pages) as site:
        deploy(bench, f"base_url: {site.url}")
        assert discover(bench, CODE_MOVES, secrets=["username", "password", "totp"]).error is None
        assert at_once(bench, engines=2, sessions=1, runs=2) == [ANSWER] * 4
        assert (len(application.used), application.refusals) == (4, 0)

        monkeypatch.delenv("COREBANK_SECRET_TOTP")
        first, second = (application.codes.at(int(time.time()) + later) for later in (20, 21))
        given, asked = [first, first, second], []

        class Person(Supervisor):
            async def ask(self, question):
                asked.append(question)
                return given.pop(0)

        for _ in range(2):
            assert ending(bench.replay("t.balance", site.url, ASKED, Person())) == ANSWER
        assert ["used before" in str(each) for each in asked] == [False, False, True]


@pytest.mark.parametrize("shared", [False, True], ids=["sqlite", "postgresql"])
def test_one_of_many_takers_gets_a_name_until_it_lapses(tmp_path, request, shared):
    url = request.getfixturevalue("postgresql") if shared else None
    holds, now = Holds(Settings(home=tmp_path, database_url=url)), time.time()
    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(lambda n: holds.take("code", str(n), now, now + 30), range(16))) == 1
    assert not holds.take("code", "late", now - 30, now)
    assert holds.take("code", "next", now + 30, now + 60)


@pytest.mark.parametrize("second", ["ends", "refused"])
def test_processes_take_turns_on_a_users_one_session(bench, monkeypatch, second):
    monkeypatch.setattr(pool, "LINGER_SECONDS", 0.1)
    application = Application(second)
    with serve(application.pages) as site:
        deploy(bench, f"base_url: {site.url}\none_session: true\nsign_off: /logout")
        assert discover(bench).error is None
        assert at_once(bench, engines=2, sessions=2, runs=3) == [ANSWER] * 6
        assert (application.live, application.refusals) == (set(), 0)


def test_runs_that_end_each_others_sessions_start_taking_turns(bench):
    with serve(Application("ends").pages) as site:
        deploy(bench, f"base_url: {site.url}")
        assert discover(bench).error is None
        site.asked.clear()
        assert at_once(bench, engines=1, sessions=3, runs=15) == [ANSWER] * 15
        assert len(site.hits("/signon")) < 10


def test_a_proof_that_is_refused_a_second_session_says_what_to_set(bench):
    with serve(Application("refused").pages) as site:
        deploy(bench, f"base_url: {site.url}")
        error = discover(bench).error
        assert error.code == "sign_on_refused"
        assert "`one_session`" in error.message
        assert len(site.hits("/signon")) == 2


def test_secrets_go_to_the_identity_provider_that_the_deployment_names_and_no_host_is_sealed(bench):
    application = Application()
    pages = provider_for(application, lambda: site.url)
    with serve(application.pages) as site, serve(pages) as north, serve(pages) as south:
        application.outside = to(f"{north.url}/login")
        deploy(bench, f"base_url: {site.url}\nidentity_provider: {north.url}")
        assert discover(bench).error is None
        sealed = (bench.home / "capabilities/t.balance@1.0.0.yaml").read_text()
        assert "POST @identity_provider/signon" in sealed
        assert "127.0.0.1" not in sealed

        application.outside = to(f"{south.url}/login")
        assert at_once(bench, 1, 1, 1) == ["origin_not_allowed"]
        assert south.asked == []
        deploy(bench, f"base_url: {site.url}\nidentity_provider: {south.url}")
        assert at_once(bench, 1, 1, 2) == [ANSWER] * 2


@pytest.mark.parametrize(
    "answer", [SIGN_ON, page("Verify", form("/verify", pairs(Code="<input name=c>"), "Check"))]
)
def test_a_refused_code_ends_a_discovery(bench, monkeypatch, answer):
    application = Application(codes=pyotp.TOTP("JBSWY3DPEHPK3PXP" * 2, interval=1))
    monkeypatch.setenv("COREBANK_SECRET_TOTP", application.codes.provisioning_uri("clerk"))
    with serve(application.pages | {"/verify": answer}) as site:
        deploy(bench, f"base_url: {site.url}")
        assert (
            discover(bench, CODE_MOVES, secrets=["username", "password", "totp"]).error.code
            == "sign_on_refused"
        )
        assert len(site.hits("/verify")) == 1


def test_a_code_that_is_refused_at_replay_is_not_followed_by_others(bench, monkeypatch):
    application = Application(codes=pyotp.TOTP("JBSWY3DPEHPK3PXP" * 2, interval=1))
    monkeypatch.setenv("COREBANK_SECRET_TOTP", application.codes.provisioning_uri("clerk"))
    with serve(application.pages) as site:
        deploy(bench, f"base_url: {site.url}")
        assert discover(bench, CODE_MOVES, secrets=["username", "password", "totp"]).error is None
        site.pages["/verify"] = page("Verify", form("/verify", pairs(Code="<input name=c>"), "Check"))
        site.asked = []
        assert [ending(bench.replay("t.balance", site.url, ASKED)) for _ in range(2)] == [
            "sign_on_refused"
        ] * 2
        assert len(site.hits("/verify")) == 1


@pytest.mark.browser
def test_a_session_that_the_provider_would_renew_unasked_has_expired(bench):
    application = Application()

    def posted_back(_):
        fields = f"<form method=post action={site.url}/back><input type=hidden name=t value=7></form>"
        return page("Returning", f"{fields}<script>document.forms[0].submit()</script>")

    def login(asked):
        return posted_back if "known=1" in (asked.headers["Cookie"] or "") else SIGN_ON

    provider_for(application, lambda: site.url)
    pages = {"/login": login, "/signon": lambda _: to("/login", "known=1")}
    with serve(application.pages) as site, serve(pages) as provider:
        address = provider.url.replace("127.0.0.1", "localhost")  # cookies do not tell ports apart
        application.outside = to(f"{address}/login")
        deploy(bench, f"base_url: {site.url}\nidentity_provider: {address}")
        assert discover(bench).error is None
        for _ in range(2):
            assert ending(bench.warm(Request("t.balance", ASKED, deployment="north"))) == ANSWER
            application.live.clear()
