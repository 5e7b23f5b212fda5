"""A task and a deployment in format 1 open whole. Each other format's sample is read beside its own tests."""

import shutil
from pathlib import Path

from corebank_agent.capability.deployment import Deployment, load_deployment
from corebank_agent.discovery.task import load_task
from corebank_agent.settings import Settings

FIXTURES = Path(__file__).with_name("fixtures")


def test_a_task():
    task = load_task(FIXTURES / "task-1.yaml")
    assert (task.writes, task.examples()["amount"], task.check_with[0]["amount"]) == (
        True,
        "25.00",
        "1040.10",
    )
    assert {code: each.after_write for code, each in task.outcomes.items()} == {
        "member_not_found": False,
        "insufficient_funds": True,
    }


def test_a_deployment(tmp_path):
    (tmp_path / "deployments").mkdir()
    shutil.copy(FIXTURES / "deployment-1.yaml", tmp_path / "deployments/bank.yaml")
    assert load_deployment(Settings(home=tmp_path), "bank", None) == Deployment(
        name="bank",
        base_url="https://core.example:8443/desk",
        locale="de_DE",
        proxy="socks5://127.0.0.1:1080",
        secret_variables={"password": "RIVERBEND_PASSWORD"},
        trust_page_hints=True,
        concurrency=2,
        rate_per_minute=30,
    )
