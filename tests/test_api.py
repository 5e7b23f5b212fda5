import inspect
import shutil
from pathlib import Path

import corebank_agent
import mockapp
from corebank_agent import AsyncCorebank, Corebank, Result, cli
from mockapp.testing import serve

COMMITTED = Path(__file__).parents[1] / "capabilities"


def test_the_public_names_are_these():
    assert corebank_agent.__all__ == ["AsyncCorebank", "Corebank", "CorebankError", "Result", "Tool"]
    assert all(hasattr(corebank_agent, name) for name in corebank_agent.__all__)
    for client in (Corebank, AsyncCorebank):
        assert sorted(name for name in vars(client) if name[0] != "_") == ["close", "invoke", "tools"]
        assert list(inspect.signature(client).parameters) == ["base_url", "deployment", "home", "sessions"]
        assert list(inspect.signature(client.invoke).parameters)[1:] == [
            "name",
            "inputs",
            "idempotency_key",
            "approved_by",
            "dry_run",
        ]
    fields = (
        "status capability run_id outputs outcome error effect drift duration_ms evidence warnings would_send"
    )
    assert list(Result.model_fields) == [*fields.split(), "verified_by", "writes", "inputs", "rows", "runs"]


def at_home(tmp_path, monkeypatch):
    shutil.copytree(COMMITTED, tmp_path / "capabilities")
    monkeypatch.setenv("COREBANK_HOME", str(tmp_path))
    monkeypatch.setenv("COREBANK_SECRET_USERNAME", mockapp.USERNAME)
    monkeypatch.setenv("COREBANK_SECRET_PASSWORD", mockapp.PASSWORD)


def test_the_committed_capabilities_are_listed_and_called_by_name(tmp_path, monkeypatch):
    at_home(tmp_path, monkeypatch)
    member = {"member_number": "67890"}
    with serve() as desk, Corebank(base_url=desk.url) as bank:
        assert bank.tools() == []
        assert cli.run(["approve", "memberdesk.savings_balance"]) == 0
        (tool,) = bank.tools()
        assert (tool.name, tool.writes) == ("memberdesk_savings_balance", False)

        assert bank.invoke(tool.name, member).outputs == {
            "savings_balance": "18730.00",
            "status": "Active",
            "as_of": "2003-03-13",
        }
        for number, code in (
            ("99999", "member_not_found"),
            ("13579", "no_savings_account"),
            ("55555", "permission_denied"),
        ):
            assert bank.invoke(tool.name, {"member_number": number}).outcome.code == code
        assert bank.invoke(tool.name, {"member_number": "x"}).error.code == "input_validation_failed"

        history = bank.invoke("memberdesk.transaction_history", member).outputs["transactions"]
        assert (len(history["rows"]), history["pages"], history["truncated"]) == (43, 5, False)
        statement = bank.invoke("memberdesk.statement", member).outputs["statement"]
        assert len(Path(statement["path"]).read_bytes()) == statement["size"] > 0

        transfer = member | {"from_account": "Savings", "to_account": "Checking", "amount": "12.50"}
        assert bank.invoke("memberdesk.transfer", transfer).error.code == "approval_required"
        first, again = (
            bank.invoke("memberdesk.transfer", transfer, idempotency_key="k", approved_by="pat")
            for _ in range(2)
        )
        assert (first.effect, again) == ("verified", first)
        assert len(desk.records()["transfers"]) == 1


def test_the_second_tenant_needs_aliases_alone(tmp_path, monkeypatch):
    at_home(tmp_path, monkeypatch)
    (tmp_path / "deployments").mkdir()
    with serve(tenant="summit") as desk:
        aliases = "{Member Number: [Member ID], Search: [Look Up], Savings Balance: [Share Balance]}"
        (tmp_path / "deployments/summit.yaml").write_text(f"base_url: {desk.url}\naliases: {aliases}\n")
        assert cli.run(["approve", "--deployment", "summit"]) == 0
        with Corebank(deployment="summit") as bank:
            result = bank.invoke("memberdesk.savings_balance", {"member_number": "67890"})
    assert result.outputs["savings_balance"] == "18730.00"
    assert result.drift.strategies["alias"] == 3
    assert result.drift.score > 0
