"""A form that the application fills in differently for one record, or warns on, is not sent."""

import pytest

from tests.replay.bench import ending
from tests.replay.site import form, page, pairs, serve

TASK = {
    "id": "presets.pay",
    "writes": True,
    "inputs": {"number": "1001", "amount": {"example": "25.00", "type": "money"}},
    "check_with": [{"number": "1002"}],
}
MOVES = [
    ("type", "Konto", "{number}"),
    ("click", "Suchen"),
    ("type", "Betrag", "{amount}"),
    ("click", "Next"),
    ("click", "Buchen"),
]
# The session holds the account, so the request for the review is the same for each.
ENDINGS = {
    "1003": {},
    "yen": "value_not_kept",
    "monthly": "value_not_kept",
    "warned": "unexpected_screen",
    "branch": {},
}


@pytest.fixture(scope="module")
def site():
    session = {}

    def account(asked):
        n = session["n"] = asked["n"]
        fields = pairs(
            Konto=n,
            Betrag="<input name=a>",
            Währung=f"<select name=c><option>EUR<option {'selected' * (n == 'yen')}>JPY</select>",
            Filiale=f"<select name=f><option>Nord<option {'selected' * (n == 'branch')}>Süd</select>",
            Monatlich=f"<input type=checkbox name=m {'checked' * (n == 'monthly')}>",
            Brief=f"<input type=checkbox name=b {'checked' * (n in ('1002', '1003'))}>",
        )
        return page("Zahlung", form("/review", fields, "Next"))

    def review(asked):
        warning = "<p><font color=red>Heute schon gebucht.</font></p>" * (session["n"] == "warned")
        return page("Prüfen", warning + form("/save", pairs(Konto=session["n"], Betrag=asked["a"]), "Buchen"))

    done = "<div><button type=button style='float: right'>x</button>Zahlung gebucht</div>"
    find = page("Suche", form("/account", pairs(Konto="<input name=n>"), "Suchen", "get"))
    pages = {"/": find, "/account": account, "/review": review, "/save": done + find}
    with serve(pages) as served:
        yield served


@pytest.mark.browser
def test_only_what_differs_from_every_example_stops_the_write(bench, site):
    assert bench.discover(TASK, site.url, MOVES).verified_by == "confirmation"
    for number, end in ENDINGS.items():
        before = len(site.hits("/save"))
        result = bench.replay("presets.pay", site.url, {"number": number, "amount": "40.10"})
        sent = len(site.hits("/save")) - before
        assert (ending(result) or {}, sent) == (end, int(end == {})), number
