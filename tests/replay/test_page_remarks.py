"""A sentence that discovery did not see stops an answer that rests on absence, and nothing else."""

import pytest

from tests.replay.bench import ending
from tests.replay.site import form, page, pairs, serve

NONE = "<p>Keine Treffer gefunden.</p>"
DOWN = "<p>Der Server antwortet nicht.</p>"
RED = "<p style='color: #c00'>Der Server antwortet nicht.</p>"
BANNER = "<div>Am Sonntag ist das System nicht erreichbar.</div>"
FIND = page("Suche", form("/show", pairs(Konto="<input name=n>"), "Suchen", "get"))
OPEN = [("type", "Konto", "{number}"), ("click", "Suchen")]
TASK = {"inputs": {"number": "1001"}, "check_with": [{"number": "1002"}]}


def grid(count, last="", first=1):
    rows = "".join(f"<tr><td>B-{n}</td><td>{n}.50</td></tr>" for n in range(first, first + count))
    return f"<table><tr><th>Beleg</th><th>Betrag</th></tr>{rows}{last}</table>"


def spanning(text):
    return f"<tr><td colspan=2>{text}</td></tr>"


def site_with(shown, banner=""):
    def show(asked):
        content = shown[asked["n"]]
        content = content[int(asked["p"] or 1) - 1] if isinstance(content, list) else content
        return banner + page("Konto", pairs(Konto=asked["n"]) * (NONE not in content) + content)

    return serve({"/": banner + FIND, "/show": show})


@pytest.fixture(scope="module")
def rows_of(bench):
    """Discovers a list with these examples, and gives the number of rows or the error for account 1003."""
    known = {}

    def run(content, second=None, banner=""):
        note = "<p>Entries of {} since Monday 3 March 2031.</p>".format
        shown = {"1001": note("Ada") + grid(4), "1002": second or note("Omar") + grid(3), "1003": content}
        with site_with(shown) as site:
            if (key := (second, bench.launcher)) not in known:
                known[key] = f"remarks.list{len(known)}"
                outputs = {"rows": {"type": "table", "columns": {"beleg": "string", "betrag": "money"}}}
                moves = [*OPEN, ("read", "Beleg", "rows")]
                bench.discover(TASK | {"id": known[key], "outputs": outputs}, site.url, moves)
        with site_with(shown, banner) as site:
            end = ending(bench.replay(known[key], site.url, {"number": "1003"}))
        return end if isinstance(end, str) else len(end["rows"]["rows"])

    return run


WHOLE = {
    "anothers_name": ("<p>Entries of Renée since Friday 9 May 2031.</p>" + grid(9), 9),
    "shorter_than_a_whole_list": (grid(2) + "<p>Das Konto ruht seit Mai.</p>", 2),
    "a_count_at_its_end": (grid(9) + "<p>Zeige 1 bis 9 von 9 Buchungen.</p>", 9),
    "a_label": (grid(9) + "<p>Hinweis: bitte vor zwölf anrufen.</p>", 9),
    "a_sentence_in_a_row": (grid(9).replace("B-1", "Miete für den Monat Mai."), 9),
    "a_companys_name": ("<address>ACME Tooling & Sons, Inc.</address>" + grid(9), 9),
    "under_another_title": (grid(9) + "<h3>Notizen</h3><p>Kunde ruft morgen an.</p>", 9),
    "empty_in_its_own_words": (grid(0, spanning("Es gibt keine Buchungen.")), 0),
}


@pytest.mark.parametrize(("content", "count"), WHOLE.values(), ids=WHOLE)
def test_a_harmless_sentence_stops_nothing(rows_of, content, count):
    assert rows_of(content) == count


def test_a_banner_that_showed_before_the_search_is_not_about_the_list(rows_of):
    assert rows_of(grid(9), banner=BANNER) == 9


CUT = {
    "below": grid(7) + "<p>Es werden nur die ersten 7 Treffer angezeigt.</p>",
    "above": "<p>結果が多すぎます。</p>" + grid(7),
    "no_full_stop": grid(7) + "<p>Only the newest entries are shown</p>",
    "in_a_layout_table": f"<table><tr><td><a href=/>Suche</a></td><td>{grid(7)}{DOWN}</td></tr></table>",
    "trails_off": grid(7) + "<p>More...</p>",
    "error_in_the_table": grid(2, spanning("Provider error 80040e31: timeout expired")),
    "red_and_short": RED + grid(2),
    "red_and_empty": RED + grid(0),
    "styled_as_a_warning": "<div class='alert alert-warning'>Einige Buchungen fehlen.</div>" + grid(2),
    "struck_out": grid(2).replace("<tr><td>B-2", "<tr style='text-decoration: line-through'><td>B-2"),
}


@pytest.mark.browser("red_and_short", "red_and_empty", "styled_as_a_warning", "struck_out")
@pytest.mark.parametrize("content", CUT.values(), ids=CUT)
def test_a_list_beside_a_new_sentence_is_not_whole(rows_of, content):
    assert rows_of(content) == "table_incomplete"


def test_an_empty_example_shows_how_the_application_says_so(rows_of):
    empty = grid(0, spanning("Es gibt keine Buchungen."))
    assert rows_of(empty, empty) == 0
    assert rows_of(grid(0, spanning("Der Server antwortet nicht.")), empty) == "table_incomplete"


def link(text, to="&p=2"):
    return f"<p><a href='/show?n=1003{to}'>{text}</a></p>"


PAGED = {
    "arrow_above": ([link("Weiter »") + grid(5), grid(2, first=6)], 7),
    "past_a_title": ([grid(5) + "<h4>Optionen</h4>" + link("Weiter"), grid(2, first=6)], 7),
    "word_above": ([link("Ältere") + grid(5), grid(2, first=6)], "table_incomplete"),
    "show_all_above": (link("Alle", "&alle=j") + grid(5), "table_incomplete"),
    "page_of_an_outage": ([grid(5) + link("Weiter"), grid(0) + DOWN], "table_incomplete"),
    "row_pushed_on": ([grid(5) + link("Weiter"), grid(3, first=5)], "table_incomplete"),
}


@pytest.mark.browser
@pytest.mark.parametrize(("content", "end"), PAGED.values(), ids=PAGED)
def test_pages_that_first_show_at_replay(rows_of, content, end):
    assert rows_of(content) == end


@pytest.mark.browser
def test_not_found_and_a_zero_beside_an_error(bench):
    def balance(amount):
        return pairs(Saldo=amount)

    shown = {"1001": balance("10.50"), "1002": balance("7.00"), "9999": NONE}
    cases = {
        "1": (NONE, "not_found"),
        "2": (DOWN + NONE, "unexpected_screen"),
        "3": (RED + pairs(A="b", C="d") + NONE, "unexpected_screen"),
        "4": (pairs(Konto="4") + balance("5.00") + "<h3>Sperren</h3>" + NONE, "outcome_ambiguous"),
        "5": (RED + balance("0.00"), "value_pending"),
        "6": (RED + balance("5.00"), {"balance": "5.00"}),
        "7": ("<p>Das Konto ist ausgeglichen.</p>" + balance("0.00"), {"balance": "0.00"}),
    }
    task = TASK | {"id": "remarks.value", "outputs": {"balance": "money"}}
    with site_with(shown | {number: content for number, (content, _) in cases.items()}) as site:
        outcomes = {"outcomes": {"not_found": {"number": "9999"}}}
        bench.discover(task | outcomes, site.url, [*OPEN, ("read", "Saldo", "balance")])
        ends = {
            number: ending(bench.replay("remarks.value", site.url, {"number": number})) for number in cases
        }
        assert ends == {number: end for number, (_, end) in cases.items()}
        (warning,) = bench.replay("remarks.value", site.url, {"number": "6"}).warnings
        assert "Der Server antwortet nicht." in warning
        (bench.home / "deployments").mkdir(exist_ok=True)
        (bench.home / "deployments/calm.yaml").write_text(
            f"base_url: {site.url}\nusual_texts: [Der Server *]"
        )
        assert ending(bench.replay("remarks.value", None, {"number": "2"}, deployment="calm")) == "not_found"


@pytest.mark.browser
def test_a_live_search_says_not_found_and_a_sentence_gives_its_value(bench):
    names = {"1001": "Ada Finch", "1002": "Omar Reyes", "1003": "Renée Roy"}

    def found(asked):
        n = asked["n"]
        return f"<a href=/show?n={n}>{n}</a>" if n in names else NONE

    def show(asked):
        n = asked["n"]
        mail = f"<span title=mail{n}@example.org>mail{n}@ex...</span>"
        return page(
            "Konto", pairs(Konto=n, Mail=mail) + f"<p>{names[n]} hat ein Guthaben von {n[-1]}.50 bei uns.</p>"
        )

    box = "<input oninput=\"fetch('/find?n=' + value).then(r => r.text()).then(t => hits.innerHTML = t)\">"
    pages = {"/": page("Suche", pairs(Konto=box) + "<div id=hits></div>"), "/find": found, "/show": show}
    task = TASK | {"id": "remarks.live", "outputs": {"balance": "money", "mail": "string"}}
    sentence = ("read", "Ada Finch hat ein Guthaben von 1.50 bei uns.", "balance", {"value": "1.50"})
    with serve(pages) as site:
        moves = [OPEN[0], ("click", "1001"), sentence, ("read", "Mail", "mail")]
        bench.discover(task | {"outcomes": {"not_found": {"number": "9999"}}}, site.url, moves)
        ends = [ending(bench.replay("remarks.live", site.url, {"number": n})) for n in ("1003", "8888")]
        assert ends == [{"balance": "3.50", "mail": "mail1003@example.org"}, "not_found"]
