"""Writes on applications that say nothing, or whose answer is lost. The site's own records are the judge."""

import pytest

from corebank_agent.capability.schema import ReadBack, Screen
from corebank_agent.discovery.task import Task
from tests.replay.bench import ending
from tests.replay.site import Reply, form, page, pairs, serve

DROP = Reply(hang_up=True)
FIND = page("Suche", form("/konto", pairs(Nummer="<input name=n>"), "Zeigen", "get"))
OPEN = [("type", "Nummer", "{number}"), ("click", "Zeigen")]
EXAMPLES = {"number": "1001", "amount": {"example": "25.00", "type": "money"}}


def table(headers, rows):
    lines = ["".join(f"<th>{each}</th>" for each in headers)]
    lines += ["".join(f"<td>{each}</td>" for each in row) for row in rows]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def go(path):
    return Reply("", 303, {"Location": path})


def sealed(bench, name):
    return bench.engine().catalog.get(name)


class Books:
    """Bookings are oldest first, three to a page, behind a link. A link beside it would erase them."""

    def __init__(self):
        self.rows = {"1001": [(f"B-{n}", f"-{n}.10", "Gebucht") for n in range(1, 5)], "1002": []}
        self.rows["1003"] = [
            ("B-7", "-77.25", "Gebucht"),
            ("B-8", "-1.00", "Gebucht"),
            ("B-9", "-2.00", "Gebucht"),
        ]
        self.pages = {"/": FIND, "/konto": self.account, "/liste": self.listed, "/buchen": self.book}

    def account(self, asked):
        links = (
            f"<a href=/leeren?n={asked['n']}>Buchungen leeren</a> <a href=/liste?n={asked['n']}>Buchungen</a>"
        )
        fields = pairs(Nummer=asked["n"], Betrag="<input name=a>")
        return page("Konto", form(f"/buchen?n={asked['n']}", fields, "Buchen") + links)

    def listed(self, asked):
        rows, at = self.rows[asked["n"]], int(asked["p"] or 1)
        shown = (
            table(("Beleg", "Betrag", "Stand"), rows[at * 3 - 3 : at * 3]) if rows else "<p>Noch leer.</p>"
        )
        onward = f"<a href='/liste?n={asked['n']}&p={at + 1}'>Weiter</a>" * (at * 3 < len(rows))
        return page("Buchungen", pairs(Nummer=asked["n"]) + shown + onward)

    def book(self, asked, state="Gebucht"):
        receipt = f"B-{100 + sum(map(len, self.rows.values()))}"
        self.rows[asked["n"]].append((receipt, f"-{asked['a']}", state))
        return page("Beleg", f"<p>Die Zahlung wurde gebucht.</p>{pairs(Beleg=receipt)}")


@pytest.fixture(scope="module")
def booking(bench):
    task = {"id": "books.pay", "writes": True, "inputs": EXAMPLES, "outputs": {"receipt": "string"}}
    task["check_with"] = [{"number": "1002", "amount": "3.00"}]
    moves = [*OPEN, ("type", "Betrag", "{amount}"), ("click", "Buchen"), ("read", "Beleg", "receipt")]
    with serve(Books().pages) as site:
        bench.discover(task, site.url, moves)
        assert not site.hits("/leeren")


@pytest.fixture
def books(bench, booking):
    books = Books()
    with serve(books.pages) as site:
        books.site = site
        books.pay = lambda key, number="1003": bench.replay(
            "books.pay", site.url, {"number": number, "amount": "77.25"}, idempotency_key=key
        )
        yield books


@pytest.mark.parametrize("number", ["1003", "1002"], ids=["on_a_new_page", "in_an_empty_list"])
def test_a_lost_answer_is_read_back_with_its_output(books, number):
    books.site.pages["/buchen"] = lambda asked: books.book(asked) and DROP
    result = books.pay("k", number)
    assert (ending(result), result.verified_by) == ({"receipt": books.rows[number][-1][0]}, "read_back")
    assert [each.effect for each in result.writes] == ["verified"]
    assert (books.pay("k", number), len(books.site.hits("/buchen"))) == (result, 1)


def test_neither_an_old_equal_row_nor_a_later_equal_write_verifies_one_that_was_lost(books):
    books.site.pages["/buchen"] = DROP
    lost = books.pay("first")
    assert lost.effect == "unknown"
    assert any("no new row" in each for each in lost.warnings)
    books.site.pages["/buchen"] = books.book
    assert books.pay("second").effect == "verified"
    assert (books.pay("first").effect, len(books.site.hits("/buchen"))) == ("unknown", 2)


def test_a_row_that_says_something_else_is_no_proof_and_the_application_is_quoted(books):
    books.site.pages["/buchen"] = lambda asked: (
        books.book(asked, "Abgelehnt") and page("Halt", "<p>Gesperrt.</p>")
    )
    result = books.pay("k")
    assert result.effect == "unknown"
    assert any("Gesperrt." in each for each in result.warnings)


def test_a_write_that_arrives_late_is_found_when_its_key_is_called_again(books):
    books.site.pages["/buchen"] = DROP
    first = books.pay("k")
    books.book(books.site.hits("/buchen")[0])
    again = books.pay("k")
    assert (first.effect, again.run_id, ending(again)) == ("unknown", first.run_id, {"receipt": "B-107"})


def test_reconcile_settles_a_write_only_once_it_shows(bench, books):
    books.site.pages["/buchen"] = DROP
    lost = books.pay("k")
    assert bench.wait(bench.reconcile(lost.run_id)).effect == "unknown"
    books.book(books.site.hits("/buchen")[0])
    assert bench.wait(bench.reconcile(lost.run_id)).outputs == {"receipt": "B-107"}
    assert (books.pay("k").outputs, len(books.site.hits("/buchen"))) == ({"receipt": "B-107"}, 1)


def test_a_read_back_that_is_only_a_screen_still_runs(bench):
    cities = {"1001": "Bonn", "1002": "Kiel", "1003": "Ulm"}

    def edit(asked):
        fields = pairs(Nummer=asked["n"], Ort=f"<input name=c value='{cities[asked['n']]}'>")
        return page("Anschrift", form(f"/sichern?n={asked['n']}", fields, "Sichern"))

    pages = {
        "/": FIND,
        "/konto": edit,
        "/sichern": lambda asked: cities.update({asked["n"]: asked["c"]}) or go("/"),
    }
    task = {"id": "towns.move", "writes": True, "inputs": {"number": "1001", "city": "Jena"}}
    with serve(pages) as site:
        moves = [*OPEN, ("type", "Ort", "{city}"), ("click", "Sichern")]
        bench.discover(task | {"check_with": [{"number": "1002", "city": "Gera"}]}, site.url, moves)
        new = sealed(bench, task["id"])
        screen = new.screens[new.read_back.screen]
        released = {
            "version": "1.1.0",
            "steps": [step.model_copy(update={"silent": False, "carries": []}) for step in new.steps],
            "read_back": ReadBack(steps=new.read_back.steps, screen="written"),
            "screens": new.screens | {"written": Screen(shows=screen.shows, record=new.read_back.values)},
        }
        bench.engine().catalog.save(new.model_copy(update=released))

        def move(city):
            return bench.replay("towns.move@1.1.0", site.url, {"number": "1003", "city": city})

        assert move("Hof").verified_by == "read_back"
        site.pages["/sichern"] = go("/")
        assert (move("Aue").effect, cities["1003"]) == ("unknown", "Hof")


def test_a_write_whose_request_cannot_be_read_needs_its_read_back(bench, books):
    plain = sealed(bench, "books.pay")
    steps = [step.model_copy(update={"opaque": step.risk == "irreversible"}) for step in plain.steps]
    bench.engine().catalog.save(plain.model_copy(update={"id": "books.blind", "steps": steps}))

    def pay(amount):
        return bench.replay("books.blind", books.site.url, {"number": "1003", "amount": amount})

    assert pay("5.00").verified_by == "read_back"
    books.site.pages["/buchen"] = lambda asked: books.book({"n": "1003", "a": "600.00"})
    assert pay("6.00").effect == "unknown"


def test_a_confirmed_write_does_not_depend_on_its_read_back(books):
    books.site.pages["/liste"] = page("Wartung")
    result = books.pay("k")
    assert (result.effect, result.verified_by) == ("verified", "confirmation")
    assert any("read-back could not be used" in each for each in result.warnings)


def test_a_saved_comment_does_not_speak_for_a_status_that_was_refused(bench):
    cases = {number: {"state": "offen", "notes": ["Eingang"]} for number in ("1001", "1002", "1003", "1004")}

    def case(asked):
        known = cases[asked["n"]]
        notes = "".join(f"<p>{each}</p>" for each in known["notes"])
        link = f"<a href=/ende?n={asked['n']}>Abschluss</a>"
        return page("Fall", f"{pairs(Nummer=asked['n'], Stand=known['state'])}<div>{notes}</div>{link}")

    def closing(asked):
        choice = "<select name=s><option>offen<option selected>erledigt</select>"
        fields = pairs(Nummer=asked["n"], Stand=choice, Notiz="<input name=t>")
        return page("Abschluss", form(f"/sichern?n={asked['n']}", fields, "Sichern"))

    def save(asked):
        cases[asked["n"]]["notes"].append(asked["t"])
        if asked["n"] != "1004":
            cases[asked["n"]]["state"] = asked["s"]
        return DROP if asked["n"] > "1002" else go("/")

    task = {"id": "cases.close", "writes": True, "inputs": {"number": "1001", "note": "Alles gut"}}
    task["check_with"] = [{"number": "1002", "note": "Fertig"}]
    moves = [*OPEN, ("click", "Abschluss"), ("type", "Notiz", "{note}"), ("click", "Sichern")]
    with serve({"/": FIND, "/konto": case, "/ende": closing, "/sichern": save}) as site:
        assert bench.discover(task, site.url, moves).verified_by == "read_back"
        effects = [
            bench.replay(task["id"], site.url, {"number": number, "note": "Eingang"}).effect
            for number in ("1002", "1003", "1004")
        ]
    assert effects == ["verified", "verified", "unknown"]
    assert cases["1004"] == {"state": "offen", "notes": ["Eingang", "Eingang"]}


@pytest.mark.parametrize("shown", [True, False], ids=["on_the_record", "only_in_the_answer"])
def test_a_history_with_the_comment_does_not_speak_for_a_status_that_no_field_showed(bench, shown):
    cases = {number: {"state": "offen", "notes": ["Eingang"]} for number in ("1001", "1002", "1003")}

    def case(asked, said=""):
        state = {"Stand": cases[asked["n"]]["state"]} if shown else {}
        links = f"<a href=/ende?n={asked['n']}>Abschluss</a> <a href=/verlauf?n={asked['n']}>History</a>"
        return page("Fall", said + pairs(Nummer=asked["n"], **state) + links)

    def history(asked):
        notes = "".join(f"<p>{each}</p>" for each in cases[asked["n"]]["notes"])
        return page("Verlauf", f"{pairs(Nummer=asked['n'])}<div>{notes}</div>")

    def closing(asked):
        fields = pairs(Nummer=asked["n"], Notiz="<input name=t>") + "<input type=hidden name=s value=7>"
        return page("Abschluss", form(f"/sichern?n={asked['n']}", fields, "Sichern"))

    def save(asked):
        cases[asked["n"]]["notes"].append(asked["t"])
        if asked["n"] == "1003":
            return case(asked, "<p>Die Notiz ist gesichert.</p><p>Ein anderer Fall geht vor.</p>")
        cases[asked["n"]]["state"] = "erledigt"
        return case(asked, "<p>Die Notiz ist gesichert.</p><p>Der Fall ist abgeschlossen.</p>")

    task = {"id": "cases.close", "writes": True, "inputs": {"number": "1001", "note": "Alles gut"}}
    task["check_with"] = [{"number": "1002", "note": "Fertig"}]
    moves = [*OPEN, ("click", "Abschluss"), ("type", "Notiz", "{note}"), ("click", "Sichern")]
    with serve({"/": FIND, "/konto": case, "/verlauf": history, "/ende": closing, "/sichern": save}) as site:
        bench.discover(task, site.url, moves)
        effects = [
            bench.replay(task["id"], site.url, {"number": number, "note": "Geprüft"}).effect
            for number in ("1002", "1003")
        ]
    assert effects == ["verified", "unknown"]


@pytest.mark.parametrize("kind", ["listed", "searched"])
def test_a_record_that_is_gone_verifies_its_deletion(bench, kind):
    names = {"1001": "Ada", "1002": "Omar", "1003": "Eva", "1004": "Jan", "1005": "Uwe"}

    def listed(_):
        return page(
            "Konten", table(("Nummer", "Name"), [(f"<a href=/konto?n={n}>{n}</a>", names[n]) for n in names])
        )

    def account(asked):
        if asked["n"] not in names:
            return page("Suche", "<p>Kein solches Konto.</p>")
        return page(
            "Konto", form(f"/weg?n={asked['n']}", pairs(Nummer=asked["n"], Name=names[asked["n"]]), "Weg")
        )

    def delete(asked):
        names.pop(asked["n"] if asked["n"] != "1004" else "1005")
        return go("/")

    task = {
        "id": f"{kind}.delete",
        "writes": True,
        "inputs": {"number": "1001"},
        "check_with": [{"number": "1002"}],
    }
    moves = [
        *([("click", "1001")] if kind == "listed" else OPEN),
        ("click", "Weg", None, {"risk": "irreversible"}),
    ]
    with serve({"/": listed if kind == "listed" else FIND, "/konto": account, "/weg": delete}) as site:
        assert bench.discover(task, site.url, moves).effect == "verified"
        results = [bench.replay(task["id"], site.url, {"number": number}) for number in ("1003", "1004")]
    assert [(each.effect, each.verified_by) for each in results] == [
        ("verified", "read_back"),
        ("unknown", None),
    ]


def test_another_capability_can_be_the_read_back(bench):
    limits = {"1001": "5.00", "1002": "6.00", "1003": "7.00"}
    pages = {
        "/": page(
            "Grenze", form("/setzen", pairs(Nummer="<input name=n>", Betrag="<input name=a>"), "Setzen")
        ),
        "/setzen": lambda asked: limits.update({asked["n"]: asked["a"]}) or go("/"),
        "/suche": FIND,
        "/konto": lambda asked: page("Konto", pairs(Nummer=asked["n"], Grenze=limits[asked["n"]])),
    }
    reader = {
        "id": "other.limit",
        "start": "/suche",
        "inputs": {"account": "1001"},
        "outputs": {"limit": "money"},
    }
    task = {"id": "limits.set", "writes": True, "inputs": EXAMPLES, "check_with": [{"number": "1002"}]}
    moves = [("type", "Nummer", "{number}"), ("type", "Betrag", "{amount}"), ("click", "Setzen")]
    with serve(pages) as site:
        alone = bench.discover(task, site.url, moves)
        assert alone.effect == "unknown"
        assert any("can never be verified" in each for each in alone.warnings)

        reading = [("type", "Nummer", "{account}"), ("click", "Zeigen"), ("read", "Grenze", "limit")]
        bench.discover(reader | {"check_with": [{"account": "1002"}]}, site.url, reading)
        named = {"capability": "other.limit", "inputs": {"account": "number"}}
        bench.discover(task | {"read_back": named}, site.url, moves)
        source = sealed(bench, "limits.set").read_back.taken_from
        assert (source.capability, source.content_hash) == (
            "other.limit@1.0.0",
            sealed(bench, "other.limit").content_hash,
        )

        def set_limit():
            return bench.replay("limits.set", site.url, {"number": "1003", "amount": "9.00"})

        assert (set_limit().verified_by, limits["1003"]) == ("read_back", "9.00")
        already = set_limit()
        assert (already.effect, "there before the write" in already.error.found) == ("unknown", True)
        site.pages["/konto"], sent = page("Wartung"), len(site.hits("/setzen"))
        blind = set_limit()
        assert (ending(blind), blind.effect, len(site.hits("/setzen"))) == (
            "read_back_unavailable",
            "none",
            sent,
        )


def test_a_read_back_can_only_be_given_the_tasks_own_inputs():
    task = {"id": "a.b", "goal": "Pay.", "writes": True, "inputs": {"number": "1"}}
    with pytest.raises(ValueError, match="there is no input 'numbr'"):
        Task.model_validate(task | {"read_back": {"capability": "a.c", "inputs": {"account": "numbr"}}})
