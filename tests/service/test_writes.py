"""Approvals, idempotency keys and unknown effects."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.cluster import TRANSFER, transfer_of
from tests.service.steps import card_for, decide, posted, refusal, result_of, transfer


def test_one_key_is_one_run_and_a_declined_key_is_free_again(service, desk, agent, operator):
    keyless = agent.post(f"/capabilities/{TRANSFER}/invoke", json={"inputs": transfer_of("2.01")})
    assert refusal(keyless) == (422, "idempotency_key_required")
    with ThreadPoolExecutor(6) as pool:
        (run_id,) = set(pool.map(lambda _: transfer(agent, "2.01").json()["run_id"], range(6)))
    assert refusal(transfer(agent, "2.02", key="key-2.01")) == (409, "idempotency_key_reused")
    assert refusal(transfer(service.client("stranger"), "2.01")) == (409, "idempotency_key_reused")

    card = decide(operator, run_id, "decline", note="Wrong account").json()
    result = result_of(agent, run_id)
    assert (result["error"]["code"], result["effect"]) == ("approval_declined", "none")
    assert "Wrong account" in result["error"]["message"]
    assert refusal(operator.post(f"/interventions/{card['id']}/approve")) == (409, "intervention_closed")
    evidence = agent.get(f"/runs/{run_id}/evidence").json()
    assert evidence["intact"]
    assert evidence["record"]["result"]["error"]["code"] == "approval_declined"

    again = transfer(agent, "2.01").json()["run_id"]
    assert again != run_id
    card = card_for(operator, again)
    assert agent.post(f"/runs/{again}/cancel").json()["result"]["error"]["code"] == "cancelled"
    assert operator.get(f"/interventions/{card['id']}").json()["state"] == "withdrawn"
    assert posted(desk, "2.01") == 0


def test_the_asker_never_approves_and_a_large_amount_takes_two_others(service, desk, operator, admin):
    third = service.client("third", "operator")
    run_id = transfer(operator, "1500.00", reason="Member's letter of 3 March").json()["run_id"]
    card = card_for(operator, run_id)
    assert (card["needed"], card["caller"]) == (2, "operator")
    assert card["detail"]["caller_reason"] == "Member's letter of 3 March"
    assert "$1,500.00" in card["detail"]["shown"].values()
    assert operator.get(f"/interventions/{card['id']}/picture").headers["Content-Type"].startswith("image/")
    run = operator.get(f"/runs/{run_id}").json()
    assert (run["state"], run["owner"], run["worker"]) == ("waiting", "nobody", None)

    assert refusal(decide(operator, run_id)) == (403, "own_request")
    assert decide(admin, run_id).json()["state"] == "open"
    assert refusal(decide(admin, run_id)) == (409, "second_approver_needed")
    assert posted(desk, "1500.00") == 0
    assert decide(third, run_id).json()["state"] == "answered"
    assert result_of(operator, run_id)["effect"] == "verified"
    assert posted(desk, "1500.00") == 1
    assert operator.get(f"/runs/{run_id}/evidence").json()["intact"]


def test_edited_inputs_are_checked_and_asked_about_again(desk, agent, operator):
    run_id = transfer(agent, "2.03").json()["run_id"]
    assert refusal(decide(operator, run_id, "edit", inputs={"amount": "lots"})) == (
        422,
        "input_validation_failed",
    )
    decide(operator, run_id, "edit", inputs={"amount": "2.04"})
    assert "$2.04" in card_for(operator, run_id)["detail"]["shown"].values()
    assert posted(desk, "2.04") == 0
    decide(operator, run_id)
    assert "operator edited amount." in result_of(agent, run_id)["warnings"]
    assert transfer(agent, "2.03").json()["run_id"] == run_id
    assert (posted(desk, "2.03"), posted(desk, "2.04")) == (0, 1)


def test_an_unknown_effect_waits_until_a_person_settles_it(desk, agent, operator):
    run_id = transfer(agent, "2.05").json()["run_id"]
    desk.switch(drop={"path": "/transfer/confirm", "when": "after"})
    decide(operator, run_id)
    assert result_of(agent, run_id)["effect"] == "unknown"
    assert transfer(agent, "2.05").json()["effect"] == "unknown"
    assert card_for(operator, run_id)["kind"] == "unknown_effect"
    assert refusal(decide(operator, run_id)) == (409, "intervention_mismatch")
    assert refusal(decide(operator, run_id, "settle", effect="verified", reason=" ")) == (
        422,
        "settlement_invalid",
    )

    assert (
        decide(operator, run_id, "settle", effect="verified", reason="In the history").json()["state"]
        == "answered"
    )
    settled = transfer(agent, "2.05").json()
    assert (settled["status"], settled["effect"], settled["run_id"]) == ("success", "verified", run_id)
    assert posted(desk, "2.05") == 1
    assert agent.get(f"/runs/{run_id}/evidence").json()["intact"]


def test_a_dry_run_needs_no_key_and_sends_nothing(desk, agent):
    answer = agent.post(
        f"/capabilities/{TRANSFER}/invoke", json={"inputs": transfer_of("2.06"), "dry_run": True}
    )
    assert (answer.status_code, answer.json()["effect"], posted(desk, "2.06")) == (200, "none", 0)
