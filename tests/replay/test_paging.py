"""A table is given whole or not at all, and a row is missing only if no page has it."""

import re

import pytest

from corebank_agent.capability.seal import dump_capability, load_capability, seal
from corebank_agent.replay.request import Request
from tests.replay import lists
from tests.replay.bench import ending
from tests.replay.lists import FIND, entries, link, paged
from tests.replay.site import edited, page, pairs, scripted, serve

COLUMNS = {"beleg": "string", "betrag": "money"}
TABLE = {"inputs": {"n": "1001"}, "check_with": [{"n": "1002"}], "outputs": {"rows": {"columns": COLUMNS}}}
OPEN = [("type", "Konto", "{n}"), ("click", "Suchen")]
READ_TABLE = [*OPEN, ("read", "Beleg", "rows")]
WORDS = paged(lists.words)


def pages_with(listing):
    return {"/": FIND, "/list": listing, "/rows": lists.more_rows}


@pytest.fixture(scope="module")
def site():
    with serve({}) as shared:
        yield shared


@pytest.fixture(scope="module")
def run(bench, site):
    def replay(capability, listing, **inputs):
        site.pages, site.asked = site.pages | pages_with(listing), []
        return bench.warm(Request(capability, inputs, site.url))

    return replay


def discover(bench, site, name, listing, task, moves):
    site.pages, site.asked = site.pages | pages_with(listing), []
    result = bench.discover(task | {"id": name}, site.url, moves)
    assert not site.hits("/export")
    assert not any(each["druck"] for each in site.asked)
    return bench.settings.capabilities_dir / f"{result.capability}.yaml"


@pytest.fixture(scope="module")
def short(bench, site):
    """Discovered with lists of one page. `t.released` is the same, as it was sealed before pages were."""
    capability = load_capability(discover(bench, site, "t.short", WORDS, TABLE, READ_TABLE))
    steps = [step.model_copy(update={"paging": None}) for step in capability.steps]
    released = seal(capability.model_copy(update={"id": "t.released", "steps": steps}))
    (bench.settings.capabilities_dir / f"{released.ref}.yaml").write_text(dump_capability(released))
    return capability


def whole(result):
    assert result.status == "success", result.error
    assert not result.outputs["rows"]["truncated"]
    return [(row["beleg"], row["betrag"]) for row in result.outputs["rows"]["rows"]]


FOLLOWED = {
    "words": WORDS,
    "offsets": paged(lists.words, "von", first=0, stride=3),
    "last_before_next": paged(lists.last_before_next),
    "numbers_with_gaps": paged(lists.numbers),
    "numbers_from_zero": paged(lists.numbers, first=0),
    "pictures": paged(lists.pictures),
    "list_of_pages": paged(lists.choice),
    "count_without_spaces": paged(lists.counted, first=0),
    "load_more": lists.LOAD_MORE,
    "icon_buttons": lists.ICON_BUTTONS,
    "infinite": lists.INFINITE,
    "virtual": lists.virtual(),
}


@pytest.mark.parametrize("listing", FOLLOWED.values(), ids=FOLLOWED)
@pytest.mark.browser("pictures", "list_of_pages", "load_more", "icon_buttons", "infinite", "virtual")
def test_a_pager_that_first_shows_at_replay_is_followed(short, run, site, listing):
    assert whole(run("t.short", listing, n="1003")) == entries("1003")
    assert all(each.method == "GET" and not each["druck"] for each in site.asked)


@pytest.mark.parametrize("name", ["words", "numbers_with_gaps", "load_more", "virtual"])
@pytest.mark.browser("load_more", "virtual")
def test_a_released_capability_follows_it_too(short, run, name):
    listing = FOLLOWED[name]
    assert whole(run("t.released", listing, n="1003")) == entries("1003")
    assert whole(run("t.released", listing, n="1001")) == entries("1001")


@pytest.mark.browser
@pytest.mark.parametrize(("call", "is_read"), [("rows.read", True), ("rows.archive", False)])
def test_scrolling_may_make_only_a_call_that_a_safe_step_makes(bench, short, run, site, call, is_read):
    steps = [short.steps[0].replace(sends=["POST /rows calls rows.read"]), *short.steps[1:]]
    calling = seal(short.replace(id="t.calling", steps=steps))
    (bench.settings.capabilities_dir / f"{calling.ref}.yaml").write_text(dump_capability(calling))
    by_post = f"fetch = ((get) => (url) => get(url, {{method: 'POST', body: 'op={call}'}}))(fetch)"
    result = run("t.calling", scripted(lists.INFINITE, by_post), n="1003")
    if is_read:
        assert whole(result) == entries("1003")
    else:
        assert (ending(result), site.hits("/rows")) == ("table_incomplete", [])


def with_tabs(asked):
    """A client's list: a count of records with the first one selected, and tabs that count their rows."""
    number = asked["n"]
    listed = entries(number)[: int(asked["tab"] or 99)]
    tabs = link(f"/list?n={number}&tab=1", "Entwurf 1") + link(f"/list?n={number}&tab=2", "Gebucht 2")
    rows = "".join(
        f"<tr><td><input type=checkbox{' checked' * (n == 0)}></td><td>{name}</td><td>{amount}</td></tr>"
        for n, (name, amount) in enumerate(listed)
    )
    table = f"<table>{lists.HEAD.replace('<tr>', '<tr><th></th>')}{rows}</table>"
    return lists.screen(number, f"<p>1 / {len(listed)}</p><p>{tabs}</p>{table}")


def test_a_count_of_records_and_tabs_with_counts_are_no_pager(short, run, site):
    assert whole(run("t.short", with_tabs, n="1004")) == entries("1004")
    assert not any(each["tab"] for each in site.asked)


def alike(_):
    return [("B-1", "1.50")] * 9


@pytest.mark.parametrize("listing", [paged(lists.numbers, source=alike), lists.virtual(alike)])
@pytest.mark.browser("answer1")
def test_equal_rows_are_all_kept(short, run, listing):
    assert whole(run("t.short", listing, n="1003")) == alike(None)


def skipping(to, at, last):
    return f"Seite {at} von {last} " + link(to(last) + "&cursor=x", "Weiter", at < last).replace(
        "<a", "<a rel=next"
    )


STOPS = {
    "post": (paged(lists.posted("Tovább")), "table_incomplete"),
    "postback_numbers": (paged(lists.posted_numbers), "table_incomplete"),
    "count_with_no_way_on": (paged(lambda to, at, last: "1-3 / 11"), "table_incomplete"),
    "declared_rows": (
        edited(paged(lambda *_: ""), "<table><tr><th>B", "<table aria-rowcount=12><tr><th>B"),
        "table_incomplete",
    ),
    "page_skipped": (paged(skipping), "table_incomplete"),
    "same_page_again": (
        paged(lambda to, at, last: link(to(at + 1), "Weiter"), source=alike),
        "table_incomplete",
    ),
    "another_record": (
        lambda asked: edited(WORDS, ">1003<", ">1004<") if asked["p"] == "3" else WORDS,
        "wrong_record",
    ),
}


@pytest.mark.parametrize(("listing", "code"), STOPS.values(), ids=STOPS)
@pytest.mark.browser("postback_numbers", "declared_rows")
def test_part_of_a_table_is_never_given_as_the_whole(short, run, site, listing, code):
    assert ending(run("t.short", listing, n="1003")) == code
    assert all(each.method == "GET" for each in site.asked)


def test_a_list_that_opens_on_a_later_page_is_read_from_its_first(short, run):
    def remembers(asked):
        asked.form.setdefault("p", "2")
        return paged(lists.numbers)

    assert whole(run("t.short", remembers, n="1003")) == entries("1003")


LEARNT = {
    "postback_numbers": paged(lists.posted_numbers),
    "post_with_a_count": paged(lists.posted("Tovább", "{at}. oldal, {at} / {last}")),
    "load_more": lists.LOAD_MORE,
}


@pytest.mark.parametrize("name", LEARNT)
@pytest.mark.browser("postback_numbers", "load_more")
def test_a_pager_that_discovery_followed_is_sealed(bench, site, run, name):
    task = TABLE | {"inputs": {"n": "1004"}}
    discover(bench, site, f"t.{name}", LEARNT[name], task, READ_TABLE)
    assert whole(run(f"t.{name}", LEARNT[name], n="1003")) == entries("1003")
    assert whole(run(f"t.{name}", LEARNT[name], n="1001")) == entries("1001")


KEYED = {
    "inputs": {"n": "1001", "key": "B1001-2"},
    "check_with": [{"n": "1002", "key": "B1002-1"}],
    "outputs": {"amount": "money"},
    "outcomes": {"no_such_entry": {"key": "B1001-99"}},
}


@pytest.fixture(scope="module")
def keyed(bench, site):
    discover(bench, site, "t.keyed", WORDS, KEYED, [*OPEN, ("read", "2.50", "amount")])


@pytest.mark.parametrize("name", ["words", "numbers_with_gaps", "list_of_pages", "load_more", "virtual"])
@pytest.mark.browser("list_of_pages", "load_more", "virtual")
def test_a_look_up_searches_a_list_that_has_grown(keyed, run, name):
    for key, expected in (
        ("B1003-2", {"amount": "2.50"}),
        ("B1003-8", {"amount": "8.50"}),
        ("B1003-12", "no_such_entry"),
    ):
        assert ending(run("t.keyed", FOLLOWED[name], n="1003", key=key)) == expected


def test_a_row_is_not_missing_from_pages_that_were_not_seen(keyed, run):
    listing = paged(lists.posted("Tovább"))
    assert ending(run("t.keyed", listing, n="1003", key="B1003-8")) == "table_incomplete"
    assert ending(run("t.keyed", listing, n="1003", key="B1003-2")) == {"amount": "2.50"}


def test_a_key_that_comes_again_on_a_later_page_is_ambiguous(keyed, run):
    listing = edited(WORDS, "B1003-10", "B1003-2")
    assert ending(run("t.keyed", listing, n="1003", key="B1003-2")) == "target_ambiguous"


def test_a_look_up_in_a_list_of_one_page_asks_for_nothing_more(keyed, run, site):
    assert ending(run("t.keyed", WORDS, n="1001", key="B1001-3")) == {"amount": "3.50"}
    assert len(site.hits("/list")) == 1


@pytest.mark.browser
def test_a_rows_menu_stays_open_though_the_list_has_more_pages(bench, site, run):
    def with_menus(asked):
        menu = "<button onclick='nextElementSibling.hidden = false'>Menü</button>"
        cell = rf"\g<0><td>{menu}<a hidden href=/detail?b=\1>Öffnen</a></td>"
        return re.sub(r"<td>(B[^<]*)</td><td>[^<]*</td>", cell, WORDS(asked))

    site.pages["/detail"] = lambda asked: page("Beleg", pairs(Beleg=asked["b"], Text=f"Zu {asked['b']}"))
    first, later = entries("1004")[0][0], entries("1003")[4][0]
    task = {"inputs": {"n": "1004", "b": first}, "outputs": {"text": "string"}}
    moves = [*OPEN, ("click", "Menü"), ("click", "Öffnen"), ("read", "Text", "text")]
    discover(bench, site, "t.menus", with_menus, task, moves)
    assert ending(run("t.menus", with_menus, n="1003", b=later)) == {"text": f"Zu {later}"}


def test_a_page_that_a_planner_turned_by_hand_is_not_a_step(bench, site, run):
    task = KEYED | {
        "inputs": {"n": "1004", "key": "B1004-5"},
        "check_with": [{"n": "1003", "key": "B1003-10"}],
    }
    moves = [*OPEN, ("click", "Következő"), ("read", "5.50", "amount")]
    assert len(load_capability(discover(bench, site, "t.by_hand", WORDS, task, moves)).steps) == 3
    assert ending(run("t.by_hand", WORDS, n="1003", key="B1003-1")) == {"amount": "1.50"}
    assert ending(run("t.by_hand", WORDS, n="1003", key="B1003-12")) == "no_such_entry"


def test_a_total_must_agree_and_says_that_a_list_is_empty(bench, site, run):
    def totalled(shown, total=None):
        def answer(asked):
            listed = entries(asked["n"])[:shown]
            table = f"<table>{lists.HEAD}{lists.rows(listed)}</table>" * bool(listed)
            return lists.screen(asked["n"], f"<p>Összesen {total or len(listed)} tétel</p>{table}")

        return answer

    discover(bench, site, "t.total", totalled(9), TABLE, READ_TABLE)
    assert whole(run("t.total", totalled(7), n="1004")) == entries("1004")
    assert whole(run("t.total", totalled(0), n="1004")) == []
    assert ending(run("t.total", totalled(5, total=7), n="1004")) == "table_incomplete"


def balance(script):
    shown = lambda asked: page("Konto", pairs(Konto=asked["n"], Saldo="<span id=b>0.00</span>"))  # noqa: E731
    return scripted(shown, script)


@pytest.mark.browser
def test_a_value_is_waited_for_and_may_equal_its_placeholder(bench, site, run):
    task = {"inputs": {"n": "1001"}, "check_with": [{"n": "1002"}], "outputs": {"saldo": "money"}}
    soon = balance(
        "setTimeout(() => document.body.innerHTML = document.body.innerHTML.replace('0.00', '7.25'), 99)"
    )
    path = discover(bench, site, "t.late", soon, task, [*OPEN, ("read", "Saldo", "saldo")])
    assert load_capability(path).steps[-1].action.placeholder == "0.00"
    polled = "let n = 0; (function again() { ++n < 5 ? setTimeout(again, 150) : DONE })()"
    for done, expected in (
        ("b.textContent = '31.40'", "31.40"),
        ("b.textContent = '0.00'", "0.00"),
        ("0", "0.00"),
    ):
        assert ending(run("t.late", balance(polled.replace("DONE", done)), n="1003")) == {"saldo": expected}
