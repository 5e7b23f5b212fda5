"""What the service's tests do again and again. A transfer is known by its amount."""

from benchmarks.cluster import BALANCE, TRANSFER, transfer_of, until

WEBHOOK_SECRET = "a-secret-for-the-webhook"
POLICY = "second_approver:\n- {above: 1000}\n"


def look_up(client, member="12345", **params):
    return client.post(
        f"/capabilities/{BALANCE}/invoke", json={"inputs": {"member_number": member}}, params=params
    )


def transfer(client, amount, key=None, wait=None, **body):
    return client.post(
        f"/capabilities/{TRANSFER}/invoke",
        json={"inputs": transfer_of(amount), **body},
        headers={"Idempotency-Key": key or f"key-{amount}"},
        params={} if wait is None else {"wait": wait},
    )


def card_for(operator, run_id):
    def cards():
        return operator.get("/interventions", params={"run_id": run_id}).json()["interventions"]

    (card,) = until(cards)
    return card


def decide(operator, run_id, verb="approve", **body):
    return operator.post(f"/interventions/{card_for(operator, run_id)['id']}/{verb}", json=body)


def result_of(client, run_id):
    run = client.get(f"/runs/{run_id}", params={"wait": 60}).json()
    assert run["state"] == "done", run
    return run["result"]


def posted(desk, amount):
    return sum(each["amount"] == amount for each in desk.records()["transfers"])


def refusal(response):
    return response.status_code, response.json()["error"]["code"]
