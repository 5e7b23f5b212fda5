"""Sign-in through a real provider, the sessions that it starts, and who counts as the same person."""

import re
import shutil
import socket
from urllib.parse import parse_qs, urlsplit

import pytest

from benchmarks.cluster import TRANSFER, transfer_of
from corebank_agent.control.identity import identity, person_name
from corebank_agent.errors import CorebankError
from corebank_agent.service.oidc import SignInFailed, provider_for
from corebank_agent.service.sessions import Sessions
from corebank_agent.service.tables import sessions
from corebank_agent.settings import load_settings
from tests.security.conftest import GROUPS, ask_for_approval, logged
from tests.service.steps import refusal
from tests.service.test_mcp import run

at_the_provider = pytest.mark.skipif(not shutil.which("glewlwyd"), reason="Glewlwyd is not installed")


@pytest.fixture
def sign_in(visitor, provider):
    def sign_in(login, *name_and_groups, asking=lambda address: address, answering=lambda address: address):
        provider.save_person(login, *name_and_groups)
        client = visitor()
        client.asked = client.get("/signin/provider", params={"page": "runs"}).headers["Location"]
        client.answer = answering(provider.answer(login, asking(client.asked)))
        client.landed = client.get(client.answer).headers["Location"]
        client.me = client.get("/console/pulse").json().get("me")
        return client

    return sign_in


def changing(name):
    return lambda address: re.sub(rf"([?&]{name}=)[^&]+", r"\g<1>" + "A" * 43, address)


@at_the_provider
def test_groups_give_the_highest_role_and_none_gives_no_entry(service, sign_in):
    teller = sign_in("teller", "Zoë Teller", "cn=tellers,ou=groups", "Internal Audit", "Choir")
    assert (teller.landed, teller.me["role"]) == ("/#/runs", "operator")
    assert re.fullmatch(r"Zoë Teller \(sso:\w{12}\)", teller.me["name"])
    asked = parse_qs(urlsplit(teller.asked).query)
    assert (asked["response_type"], asked["code_challenge_method"]) == (["code"], ["S256"])
    assert refusal(teller.get("/v1/tokens")) == (403, "forbidden")
    entry = logged(service, kind="sign_in")[0]
    assert (entry["action"], entry["actor"], entry["source"]) == ("signed_in", teller.me["name"], "127.0.0.1")

    for groups in (["Choir", "back office"], []):
        outsider = sign_in("outsider", "An Outsider", *groups)
        assert (outsider.landed, outsider.me) == ("/?failed=no_role", None)
        entry = logged(service, kind="sign_in")[0]
        assert (entry["action"], entry["actor"][:11]) == ("sign_in_failed", "An Outsider")


@at_the_provider
@pytest.mark.parametrize(
    ("change", "cause", "why"),
    [
        ({"answering": changing("state")}, "stale", "another sign-in"),
        ({"asking": changing("nonce")}, "invalid", "nonce"),
        ({"asking": changing("code_challenge")}, "invalid", "invalid_code"),
    ],
)
def test_an_answer_to_another_request_signs_nobody_in(service, sign_in, change, cause, why):
    client = sign_in("teller", "A Teller", "Back Office", **change)
    assert (client.landed, client.me) == (f"/?failed={cause}", None)
    assert why in logged(service, kind="sign_in")[0]["detail"]["why"]


@at_the_provider
def test_an_answer_works_only_in_the_browser_that_asked(provider, visitor):
    provider.save_person("teller", "A Teller", "Back Office")
    mine, other = visitor(), visitor()
    answer = provider.answer("teller", mine.get("/signin/provider").headers["Location"])
    assert other.get(answer).headers["Location"] == "/?failed=stale"
    assert mine.get(answer).headers["Location"] == "/#/"
    assert mine.get(answer).headers["Location"] == "/?failed=stale"


@at_the_provider
def test_a_session_ends_on_the_server(service, sign_in, visitor):
    def lapse(client):
        assert refusal(client.get("/console/pulse")) == (401, "unauthenticated")
        return client.get("/signin/lapsed").json()["why"]

    leaving, copy = sign_in("leaver", "A Leaver", "Internal Audit"), visitor()
    copy.cookies = leaving.cookies
    key = leaving.cookies["corebank_token"]
    assert refusal(visitor().get("/v1/runs", headers={"Authorization": f"Bearer {key}"}))[0] == 401
    for changed in ({"oidc_viewer_groups": ["Others"]}, {"oidc_issuer": "https://elsewhere.test"}, {}):
        known = Sessions(service.settings.model_copy(update=changed), service.store, service.tokens)
        assert bool(known.holder(key)) == (not changed)
    assert leaving.post("/console/signout").status_code == 204
    assert lapse(copy) == "ended"

    dismissed = sign_in("leaver", "A Leaver", "Internal Audit")
    mark = identity(dismissed.me["name"])
    service.admin.post(f"{service.url}/console/sessions/end", json={"name": mark}).raise_for_status()
    assert lapse(dismissed) == "ended"

    late = sign_in("leaver", "A Leaver", "Internal Audit")
    theirs = sessions.update().where(sessions.c.name == late.me["name"])
    service.store.change(theirs.values(expires_at=sessions.c.expires_at - 12 * 3600))
    assert lapse(late) == "expired"


@at_the_provider
def test_approvals_go_by_who_a_person_is_and_not_by_what_they_are_called(service, sign_in):
    def approve(client):
        return client.post(f"{service.url}/v1/interventions/{card}/approve")

    caller = sign_in("caller", "Sam Doe", "Back Office")
    call = {"json": {"inputs": transfer_of("2000.00")}, "headers": {"Idempotency-Key": "by-a-person"}}
    run_id = caller.post(f"/v1/capabilities/{TRANSFER}/invoke", **call).json()["run_id"]
    card = ask_for_approval(service, run_id, needed=2)
    listed = caller.get("/v1/runs", params={"caller": caller.me["name"]}).json()["runs"]
    assert [run["run_id"] for run in listed] == [run_id]

    namesake = sign_in("namesake", "Sam Doe", "Back Office")
    assert refusal(approve(sign_in("caller", namesake.me["name"], "Back Office")))[1] == "own_request"
    assert refusal(approve(service.admin)) == (403, "forbidden")
    assert approve(namesake).json()["state"] == "open"
    assert refusal(approve(sign_in("namesake", "Sam Roe", "Back Office")))[1] == "second_approver_needed"
    second = sign_in("second", "A Supervisor", "Corebank Admins")
    answered, names = approve(second).json(), [namesake.me["name"], second.me["name"]]
    assert (answered["state"], [each["by"] for each in answered["answers"]]) == ("answered", names)
    entries = logged(service, kind="approval", limit=2)[::-1]
    assert [(e["action"], e["actor"], e["subject"]) for e in entries] == [
        ("request_approved", name, run_id) for name in names
    ]


@at_the_provider
def test_a_provider_that_is_down_or_goes_by_another_name_is_not_used(service, provider):
    def failure(issuer):
        known = provider_for(service.settings.model_copy(update={"oidc_issuer": issuer}), service.store.vault)
        with pytest.raises(SignInFailed) as caught:
            run(known.begin(f"{service.url}/signin/callback", "", ask_again=False))
        return caught.value

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert failure(f"http://127.0.0.1:{deaf.getsockname()[1]}").cause == "unreachable"
    assert "does not match" in failure(provider.issuer.replace("localhost", "127.0.0.1")).why


def test_no_name_can_hold_another_persons_mark(service):
    theirs = person_name("https://provider.test", "1", "Sam Doe")
    for called in (theirs, f"{theirs}\n", "x" * 500 + theirs, "\u202e\x00", ""):
        name = person_name("https://provider.test", "2", called)
        assert name.isprintable() and name.count("(") == 1 and identity(name) != identity(theirs)
    for name in (theirs, identity(theirs)):
        with pytest.raises(CorebankError, match="A token's name"):
            service.tokens.create(name, "operator")


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"oidc_issuer": "https://provider.test"}, "also needs COREBANK_OIDC_CLIENT_ID and"),
        (GROUPS | {"oidc_issuer": "http://provider.test", "oidc_client_id": "c"}, "must start with https://"),
    ],
)
def test_unsafe_or_partial_settings_stop_the_start(service, tmp_path, given, fault):
    with pytest.raises(CorebankError, match=fault):
        provider_for(load_settings(home=tmp_path, **given), service.store.vault)
