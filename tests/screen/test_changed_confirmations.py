"""No confirmation with a word added, dropped or swapped verifies, in any of three languages."""

import random

import pytest

from corebank_agent.capability.confirmation import Confirmation
from corebank_agent.capability.schema import InputSpec
from corebank_agent.discovery.compile.confirmation import ConfirmationLearner
from corebank_agent.screen.confirmation import unconfirmed
from corebank_agent.screen.sentences import RunHistory
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.screen.templates import Bindings

SPECS = {"payee": InputSpec(), "amount": InputSpec(type="money")}
MESSAGES = {
    "en_US": [
        "Payment {number} has been posted.",
        "Sent ${amount} to {payee} on {date} as {reference}",
        "Status of {owner} changed from '{status}' to 'resolved'",
    ],
    "de_DE": [
        "Zahlung {number} wurde gebucht.",
        "{amount} € an {payee} am {date} unter {reference} überwiesen",
        "Vorgang von {owner} von „{status}“ auf „erledigt“ gesetzt",
    ],
    "fr_FR": [
        "Le paiement {number} a été enregistré.",
        "Virement {reference} de {amount} € à {payee} effectué le {date}",
        "Dossier de {owner} passé de « {status} » à « résolu »",
    ],
}
WORDS = {
    "en_US": "not never no un partly failed May pending",
    "de_DE": "nicht kein nie un teilweise abgelehnt Mai ohne",
    "fr_FR": "ne pas non n' jamais refusé mai aucun",
}
DATES = {
    "en_US": ("Dec 26, 2026", "Mar 3, 2027"),
    "de_DE": ("26. Dezember 2026", "3. März 2027"),
    "fr_FR": ("26 décembre 2026", "3 mars 2027"),
}


def page(heading, *lines):
    nodes = [("heading", heading, "", 0, -1, 0, 0, 1, 1, 1, {"level": 2})]
    for row, line in enumerate(lines, 1):
        nodes += [("text", text, "", 0, -1, row, col, 1, 1, 2 + col, 0) for col, text in enumerate(line)]
    return Snapshot(1, (Frame("top", data=nodes),))


def run(locale, nth):
    """The inputs, the screen before the write, and what the message's blanks hold."""
    payee, amount, owner, status = [
        ("Alder Gas", "25.00", "Ina Voss", "new"),
        ("Birch Water", "940.10", "Mira van der Dale", "on hold"),
    ][nth]
    data = {
        "payee": payee,
        "amount": amount if locale == "en_US" else amount.replace(".", ","),
        "owner": owner,
        "status": status,
        "number": 48213 + nth,
        "reference": f"R-{7001 + nth}",
        "date": DATES[locale][nth],
    }
    before = page("Form", ("Owner:", owner), ("Status:", status))
    return Bindings({"payee": payee, "amount": amount}, SPECS, locale), before, data


def changed(text, vocabulary, chance):
    words = text.split()
    # A date or an amount that has lost a part is still one, and says nothing else of the write.
    plain = [n for n, word in enumerate(words) if any(map(str.isalpha, word)) and not is_month(word)]
    at, word = chance.choice(plain), chance.choice(vocabulary)
    match chance.choice(("add", "join", "drop", "swap", "transpose")):
        case "add":
            words.insert(chance.randint(0, len(words)), word)
        case "join":
            words[at] = word + words[at]
        case "drop":
            del words[at]
        case "swap":
            words[chance.choice([n for n, each in enumerate(words) if not is_month(each)])] = word
        case "transpose":
            other = chance.choice(plain)
            words[at], words[other] = words[other], words[at]
    return " ".join(words)


def is_month(word):
    return word in ("Mar", "März", "mars")


@pytest.mark.parametrize(("locale", "message"), [(key, each) for key in MESSAGES for each in MESSAGES[key]])
def test_no_changed_confirmation_verifies(locale, message):
    bindings, before, data = run(locale, 0)
    seen = ConfirmationLearner(
        RunHistory(bindings, [before]), page("Result", [message.format(**data)]), lambda _: False
    )
    confirmation = Confirmation(**dict(seen.wording()))
    bindings, before, data = run(locale, 1)
    true = message.format(**data)

    def verifies(text):
        return unconfirmed(confirmation, [before], page("Result", [text]), bindings) is None

    assert verifies(true)
    chance = random.Random(f"12 {message}")
    texts = {changed(true, WORDS[locale].split(), chance) for _ in range(300)} - {true}
    assert len(texts) > 80
    assert [text for text in texts if verifies(text)] == []
