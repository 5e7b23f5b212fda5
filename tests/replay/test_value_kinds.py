"""Currencies, CR and DR, texts that mean a blank, percentages and times, from discovery to replay."""

import pytest

from corebank_agent.capability.deployment import approve_deployment
from tests.replay.bench import ending, opened_bench
from tests.replay.site import edited, form, page, pairs, serve

FIND = page("Find", form("/account", pairs(Number="<input name=n>"), "Show", "get"))
OPEN = [("type", "Number", "{number}"), ("click", "Show")]
NUMBER = {"inputs": {"number": "1001"}, "check_with": [{"number": "1002"}]}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    yield from opened_bench(tmp_path_factory.mktemp("home"))


def test_a_look_up_gives_signs_and_blanks_their_meaning_and_stops_at_another_currency(bench):
    records = {
        "1001": ("$10.50 CR", "4.5%", "02/03/2027 2:30 PM"),
        "1002": ("$7.00 DR", "(no value)", "02/04/2027 9:00 AM"),
        "1003": ("$33.30 CR", "(No Value)", "12/01/2027 12:15 AM"),
        "1004": ("€33.30 CR", "1%", "12/01/2027 12:15 AM"),
    }

    def account(asked):
        balance, rate, seen = records[asked["n"]]
        return page("Account", pairs(Number=asked["n"], Balance=balance, Rate=rate, Seen=seen))

    outputs = {
        "balance": {"type": "money", "negative": "CR"},
        "rate": {"type": "percent", "optional": True, "empty": "(no value)"},
        "seen": "datetime",
    }
    reads = [("read", name.title(), name) for name in outputs]
    with serve({"/": FIND, "/account": account}) as site:
        bench.discover(NUMBER | {"id": "t.kinds", "outputs": outputs}, site.url, OPEN + reads)
        answer = {"balance": "-33.30", "rate": None, "seen": "2027-12-01T00:15:00"}
        assert ending(bench.replay("t.kinds", site.url, {"number": "1003"})) == answer
        error = bench.replay("t.kinds", site.url, {"number": "1004"}).error
        assert error.code == "value_unreadable"
        assert "it is in €, and the capability is for $" in error.message

        (bench.home / "deployments").mkdir()
        (bench.home / "deployments/dublin.yaml").write_text("aliases: {$: €}")
        approve_deployment(bench.settings, "dublin", "tester")
        results = (
            bench.replay("t.kinds", site.url, {"number": n}, deployment="dublin") for n in ("1003", "1004")
        )
        assert [each.status for each in results] == ["needs_human", "success"]


def statement(amounts, total):
    def account(asked):
        rows = [
            f"<tr><td>02/0{n}/2027</td><td>{each}</td></tr>" for n, each in enumerate(amounts[asked["n"]], 1)
        ]
        last = f"<tr><td>Total</td><td>{total[asked['n']]}</td></tr>" if total else ""
        table = f"<table><tr><th>Posted</th><th>Amount</th></tr>{''.join(rows)}{last}</table>"
        return page("Account", pairs(Number=asked["n"]) + table)

    return {"/": FIND, "/account": account}


def read_list(bench, name, site, amount):
    outputs = {"lines": {"columns": {"posted": "date", "amount": {"type": "money"} | amount}}}
    move = ("read", "Posted", "lines", {"arguments": {"posted": "Posted", "amount": "Amount"}})
    found = bench.discover(NUMBER | {"id": name, "outputs": outputs}, site.url, [*OPEN, move])
    result = ending(bench.replay(name, site.url, {"number": "1003"}))
    return found.warnings, result if isinstance(result, str) else [
        r["amount"] for r in result["lines"]["rows"]
    ]


@pytest.mark.parametrize("mark", ["CR", "DR"])
def test_the_total_of_entries_with_cr_or_dr_is_no_record(bench, mark):
    amounts = {"1001": ["5.00", "7.00"], "1002": ["1.00", "8.00"], "1003": ["50.00", f"70.00 {mark}", "4.00"]}
    with serve(statement(amounts, {"1001": "12.00", "1002": "9.00", "1003": f"16.00 {mark}"})) as site:
        assert read_list(bench, f"t.{mark.lower()}", site, {"negative": mark})[1] == [
            "50.00",
            "-70.00",
            "4.00",
        ]


def test_a_list_may_mix_the_currencies_that_discovery_saw_or_any_if_the_task_says_so(bench):
    amounts = {"1001": ["$5.00", "€7.00"], "1002": ["$1.00", "$8.00"], "1003": ["€2.00", "£3.00"]}
    with serve(statement(amounts, None)) as site:
        warnings, result = read_list(bench, "t.mixed", site, {})
        assert result == "value_unreadable"
        assert any("amount is shown in $ and €" in each for each in warnings)
        assert read_list(bench, "t.any", site, {"currency": "any"})[1] == ["2.00", "3.00"]


def test_a_write_carries_its_percentage_and_time_and_is_not_sent_in_another_currency(bench):
    fields = pairs(Amount="<input name=a>", Rate="<input name=r>", Start="<input name=s>")

    def review(asked):
        sent = {"a": asked["a"], "r": float(asked["r"]) / 100, "s": asked["s"]}
        hidden = "".join(f"<input type=hidden name={name} value='{value}'>" for name, value in sent.items())
        shown = pairs(Amount=f"${asked['a']}", Rate=f"{asked['r']}%", Start=asked["s"])
        return page("Review", form("/commit", shown + hidden, "Confirm"))

    pages = {
        "/": page("Deposit", form("/review", fields, "Next")),
        "/review": review,
        "/commit": lambda asked: page("Posted", pairs(Amount=f"${asked['a']}", Receipt="R-17")),
    }
    inputs = {
        "amount": {"type": "money", "example": "25.00"},
        "rate": {"type": "percent", "example": "12.5"},
        "start": {"type": "datetime", "example": "2027-02-03T14:30", "format": "%m/%d/%Y %I:%M %p"},
    }
    other = {"amount": "40.00", "rate": "6.25", "start": "2027-03-04T09:15"}
    task = {"id": "t.deposit", "writes": True, "inputs": inputs, "check_with": [other]}
    moves = [
        *(("type", name.title(), f"{{{name}}}") for name in inputs),
        ("click", "Next"),
        ("click", "Confirm"),
    ]
    given = {"amount": "9.00", "rate": "50%", "start": "2027-05-06T00:45"}
    with serve(pages) as site:
        bench.discover(task, site.url, moves)
        assert bench.replay("t.deposit", site.url, given).effect == "verified"
        assert site.hits("/commit")[-1].form == {"a": "9.00", "r": "0.5", "s": "05/06/2027 12:45 AM"}
        site.asked.clear()
        assert (
            ending(bench.replay("t.deposit", site.url, given | {"amount": "€9"})) == "input_validation_failed"
        )
        for old, new in (("$", "€"), ("AM'", "PM'"), ("'0.5'", "'50'")):
            site.pages["/review"] = edited(review, old, new)
            assert bench.replay("t.deposit", site.url, given).status == "needs_human"
        assert site.hits("/commit") == []
