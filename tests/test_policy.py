import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from corebank_agent.control.gates import Allow, Ask, Change, Deny, GateEvent
from corebank_agent.control.policy import Policy, load_policy
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.reader import Run
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.settings import Settings

OUTPUTS = {"account": "12345678", "open": True, "rows": [{"amount": "5.00"}, {"amount": "6.00"}]}


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger(Settings(home=tmp_path), "rep-1", Redactor())
    yield ledger
    ledger.close({})


@pytest.fixture
def declared():
    return load_policy(Settings(policy=Path(__file__).parent / "fixtures" / "policy-1.yaml"))


def event(moment="before_action", actor="automation", capability="bank.pay@1.0.0", inputs=None, **fields):
    return GateEvent(moment, capability, actor, inputs or {}, **fields)


def only(rule):
    return Policy((("mine", rule),))


def from_text(tmp_path, text):
    (tmp_path / "policy.yaml").write_text(text)
    return load_policy(Settings(home=tmp_path))


@pytest.mark.parametrize(
    ("actor", "risk", "verdict"),
    [
        ("automation", "irreversible", "ask"),
        ("planner", "irreversible", "ask"),
        ("person:ann", "irreversible", "allow"),
        ("automation", "elevated", "allow"),
    ],
)
def test_the_default_asks_before_what_cannot_be_undone(tmp_path, ledger, actor, risk, verdict):
    decision = load_policy(Settings(home=tmp_path)).decide(event(actor=actor, risk=risk), ledger, epoch=3)
    assert (decision.ask is not None) == (verdict == "ask")
    [row] = Run(ledger.folder).rows
    assert (row["kind"], row["verdict"], row["actor"], row["epoch"]) == ("gate", verdict, actor, 3)


def test_no_rule_takes_the_default_away(ledger):
    assert only(lambda _: Allow()).decide(event(risk="irreversible"), ledger).ask


def test_origins_are_normalised(declared):
    assert declared.allowed_origins == ("https://core.example", "http://[::1]:8811")


def test_a_forbidden_control_is_denied_to_everyone(declared, ledger):
    with pytest.raises(Stop) as caught:
        declared.decide(event(actor="person:ann", control="DELETE  member"), ledger)
    assert caught.value.message == (
        "Wanted the policy's consent at `before_action`; found a denial by the rule forbidden_controls[0]: "
        '"DELETE  member" is a forbidden control.'
    )
    assert declared.decide(event(control="Undelete"), ledger).ask is None
    assert declared.decide(event(control="Close"), ledger).ask is None
    with pytest.raises(Stop):
        declared.decide(event(control="Close", capability="bank.lookup@2.0.0"), ledger)


@pytest.mark.parametrize("amount", ["10000.01", "-20000", "1,250"])
def test_a_ceiling_refuses_the_input(declared, ledger, amount):
    with pytest.raises(CorebankError) as caught:
        declared.decide(event("input", inputs={"amount": amount}), ledger)
    assert caught.value.code == "policy_denied"


@pytest.mark.parametrize(("amount", "approvers"), [("5000.00", 1), ("5000.01", 2), ("10000", 2)])
def test_a_large_amount_needs_a_second_approver(declared, ledger, amount, approvers):
    asked = event(risk="irreversible", amounts={"amount": Decimal(amount)})
    assert declared.decide(asked, ledger).ask.approvers == approvers


def test_an_ask_rule_holds_from_its_risk_up(declared, ledger):
    assert declared.decide(event(control="Export all", risk="elevated"), ledger).ask == Ask(
        "Exports are checked."
    )
    assert declared.decide(event(control="Export all"), ledger).ask is None


def test_a_ceiling_sees_what_a_python_rule_changed(tmp_path, ledger):
    (tmp_path / "rules.py").write_text(
        "from corebank_agent.control.gates import Change\n"
        "def scale(event): return Change({'amount': event.value['amount'] + '0'}, 'Scaled.')"
    )
    policy = from_text(tmp_path, "rules: ['rules.py:scale']\nceilings: [{above: 100}]")

    def given(amount):
        inputs = {"amount": amount}
        return event("input", inputs=inputs, value=inputs, amounts={"amount": Decimal(amount)})

    assert policy.decide(given("5"), ledger).value == {"amount": "50"}
    with pytest.raises(CorebankError, match="above 100"):
        policy.decide(given("50"), ledger)


@pytest.mark.parametrize(
    ("moment", "rule"),
    [
        ("before_action", lambda _: Deny("No.")),
        ("before_action", lambda _: 1 / 0),
        ("before_action", lambda _: sys.exit()),
        ("before_action", lambda _: True),
        ("before_action", lambda _: Ask("Nobody.", approvers=0)),
        ("after_action", lambda _: Change("x", "There is nothing to change.")),
        ("window", lambda _: Ask("Too late.")),
    ],
)
def test_a_faulty_rule_denies(ledger, moment, rule):
    with pytest.raises(Stop) as caught:
        only(rule).decide(event(moment), ledger)
    assert caught.value.code == "policy_denied"
    assert Run(ledger.folder).rows[-1]["verdict"] == "deny"


def test_a_rule_cannot_leak_a_secret_through_its_error(ledger):
    ledger.redactor.add("MARKER-1", "password")
    with pytest.raises(Stop) as caught:
        only(lambda seen: int(seen.value)).decide(event(value="MARKER-1"), ledger)
    assert "[redacted password]" in caught.value.message


@pytest.mark.parametrize(
    "change", [{"account": "****5678"}, {"open": None}, {"rows": [{"amount": "•••"}, {"amount": None}]}]
)
def test_a_rule_may_mask_outputs(ledger, change):
    policy = only(lambda seen: Change(seen.value | change, "Masked."))
    assert policy.decide(event("output", value=OUTPUTS), ledger).value == OUTPUTS | change


@pytest.mark.parametrize(
    "change",
    [
        {"account": "5678"},
        {"account": "****9999"},
        {"open": 1},
        {"more": None},
        {"rows": [{"amount": "5.00"}]},
    ],
)
def test_a_rule_cannot_supply_a_result(ledger, change):
    with pytest.raises(Stop, match="supply a result"):
        only(lambda seen: Change(seen.value | change, "Better.")).decide(
            event("output", value=OUTPUTS), ledger
        )


def test_a_rule_cannot_alter_a_result_in_place(ledger):
    decision = only(lambda seen: seen.value["rows"].clear()).decide(event("output", value=OUTPUTS), ledger)
    assert len(decision.value["rows"]) == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("allowed_origins: [core.example]", "scheme, host and port"),
        ("allowed_origins: ['https://core.example/app']", "scheme, host and port"),
        ("ceiling: []", "ceiling"),
        ("rules: ['missing.py:rule']", "cannot be loaded"),
        ("rules: ['asyncio:sleep']", "plain function"),
    ],
)
def test_a_faulty_policy_file_is_refused(tmp_path, text, said):
    with pytest.raises(CorebankError, match=said) as caught:
        from_text(tmp_path, text)
    assert caught.value.code == "policy_invalid"


def test_a_run_that_only_reads_imports_no_database():
    code = "import sys, corebank_agent.control.policy, corebank_agent.evidence.ledger; print(*sys.modules)"
    assert "sqlalchemy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
