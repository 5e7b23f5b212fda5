"""Right answers, questions, waiting and messages, through a whole discovery."""

from urllib.parse import parse_qs, urlsplit

import pytest

from corebank_agent.capability.deployment import Deployment
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.planners.llm.planner import LlmPlanner
from corebank_agent.discovery.planners.local.planner import LocalPlanner
from corebank_agent.discovery.task import Task
from tests.discovery.fake_model import fake_model, script, serving, system, user
from tests.replay.bench import YES, Bench, ending

MENU = "".join(f'<a href="/m{n}">Section {name}</a><br>' for n, name in enumerate("ABCDEFGHIJ"))
FORM = '<form action="/find"><label>Account <input name="a"></label><button>Search</button></form>'
TASK = {"id": "site.status", "goal": "Read an account's status.", "inputs": {"account": "4471"}}
SEARCH = [("type", 'textbox "Account"', {"value": "{account}"}), ("click", 'button "Search"')]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("home"))
    yield bench
    bench.close()


def discover(bench, task, url, planner, supervisor=YES):
    task, where = Task.model_validate(TASK | task), Deployment(base_url=url)
    return bench.wait(Discovery(bench.settings, bench.launcher, task, where, planner, supervisor).run())


def record(path, _):
    number = parse_qs(urlsplit(path).query).get("a", [""])[0].removeprefix("no=")
    page = f"""<h1>Account Detail</h1><table><tr><th>Account<td>{number}<tr><th>Status Flag<td>Open{number}
        <tr><th>Status Information<td>By post</table>
        <div><input id=r readonly value="R{number}"><label for=r>Routing</label></div>"""
    return 200, MENU + (page if number else FORM)


def test_a_doubt_is_a_question_or_a_stop(bench):
    class Person(Supervisor):
        async def ask(self, question):
            return next(each for each in question.choices if "Flag" in each)

    task = {"id": "site.doubt", "outputs": {"status": "string"}}
    with serving(record) as site:
        alone = discover(bench, task, site.url, LocalPlanner(), Supervisor())
        helped = discover(bench, task, site.url, LocalPlanner(), Person())
    assert '"Status Flag" (Open4471) or "Status Information" (By post)' in alone.error.message
    assert ending(helped) == {"status": "Open4471"}


def test_a_model_is_told_the_answer_and_held_to_it(bench, monkeypatch):
    outputs = {"status": {"example": "Open4471"}, "routing": {"example": "R4471", "sensitive": True}}
    think = script(
        [("type", 'textbox "Account"', {"value": "no={account}"}), SEARCH[1]],
        [("read", '"Status Information"', {"output": "status"})],
        [("look", None)],
        [
            ("read", '"Status Flag"', {"output": "status"}),
            ("read", 'textbox "Routing"', {"output": "routing"}),
            ("done", None),
        ],
    )
    with serving(record) as site, fake_model(monkeypatch, think) as model:
        found = discover(bench, {"outputs": outputs}, site.url, LlmPlanner(bench.settings))
        assert found.status == "success", found.error
        again = bench.replay("site.status", site.url, {"account": "5582"})
    assert ending(again) == {"status": "Open5582", "routing": "R5582"}
    assert 'status must come out as "Open4471"' in system(model.calls[0])
    assert 'The task says that status is "Open4471", but "By post" was read.' in user(model.calls[2])
    assert ["Section B" in user(call) for call in model.calls] == [True, False, False, True]
    assert "R4471" not in str(model.calls) + bench.evidence(found)
    assert "Open4471" not in next(bench.home.glob("capabilities/site.status*.yaml")).read_text()


@pytest.mark.browser
@pytest.mark.campaign
def test_a_model_waits_for_a_slow_screen(bench, monkeypatch):
    def slow(path, body):
        if path.startswith("/find"):
            later = path.replace("/find", "/ready")
            return 200, f"<p>Please wait.</p><script>setTimeout(() => location = '{later}', 3000)</script>"
        return record(path, body)

    think = script(
        SEARCH, [("wait", None)], [("read", '"Status Flag"', {"output": "status"}), ("done", None)]
    )
    task = {"id": "site.slow", "outputs": {"status": "string"}, "check_with": [{"account": "5582"}]}
    with serving(slow) as site, fake_model(monkeypatch, think):
        assert ending(discover(bench, task, site.url, LlmPlanner(bench.settings))) == {"status": "Open4471"}


def test_failed_proofs_do_not_put_a_model_on_the_menu(bench, monkeypatch):
    def changing(path, body):
        status, page = record(path, body)
        return status, page if "4471" in path else page.replace("Status Information", "Remark")

    wrong, right = (
        [("read", label, {"output": "status"}), ("done", None)]
        for label in ('"Status Information"', '"Status Flag"')
    )
    task = {"id": "site.again", "outputs": {"status": "string"}, "check_with": [{"account": "5582"}]}
    with (
        serving(changing) as site,
        fake_model(monkeypatch, script(SEARCH, wrong, wrong, wrong, right)) as model,
    ):
        assert ending(discover(bench, task, site.url, LlmPlanner(bench.settings))) == {"status": "Open4471"}
    assert "could not be proven" in user(model.calls[4])
    assert "corebank repair" not in str(model.calls)


def test_a_writes_message_is_an_output_and_its_text_carries_the_input(bench, monkeypatch):
    def notes(_, body):
        if number := parse_qs(body).get("n", [""])[0].removeprefix("Call about "):
            return 200, f"<h1>Notes</h1><p>The note on account {number} was saved.</p>"
        return (
            200,
            "<h1>Note</h1><form method=post><label>Note <input name=n></label><button>Save</button></form>",
        )

    think = script(
        [
            ("type", 'textbox "Note"', {"value": "Call about {account}"}),
            ("click", 'button "Save"', {"mark": "irreversible"}),
        ],
        [("read", 'text "The note', {"output": "message"}), ("done", None)],
    )
    task = {"id": "site.note", "goal": "Save a note.", "writes": True, "outputs": {"message": "string"}}
    with serving(notes) as site, fake_model(monkeypatch, think):
        found = discover(bench, task, site.url, LlmPlanner(bench.settings))
        assert found.status == "success", found.error
        again = bench.replay("site.note", site.url, {"account": "5582"})
    assert (again.effect, ending(again)) == ("verified", {"message": "The note on account 5582 was saved."})
    assert "before: 'ut '" in next(bench.home.glob("capabilities/site.note*.yaml")).read_text()


def test_a_small_context_gets_smaller_pages(bench, monkeypatch):
    filler = "".join(f"<p>Bulletin {n} of the week is about nothing at all.</p>" for n in range(60))
    turns = script(SEARCH, [("read", '"Status Flag"', {"output": "status"}), ("done", None)])

    def think(request):
        return turns(request) if len(user(request)) < 2000 else (400, "It exceeds the available context size")

    with serving(lambda *asked: (200, record(*asked)[1] + filler)) as site, fake_model(monkeypatch, think):
        task = {"id": "site.small", "outputs": {"status": "string"}}
        assert ending(discover(bench, task, site.url, LlmPlanner(bench.settings))) == {"status": "Open4471"}


@pytest.mark.browser
def test_a_tool_that_the_page_calls_consequential_is_a_write(bench, monkeypatch):
    page = """<h1>Desk</h1><script>document.modelContext.registerTool({name: "look_at", description: "Look.",
        annotations: {consequentialHint: true}, execute: () => fetch("/ran")})</script>"""
    call = {"reason": "", "sure": True, "moves": [{"do": "call", "node": "look_at"}]}
    with serving(lambda *_: (200, page)) as site, fake_model(monkeypatch, script(call)) as model:
        discover(bench, {"outputs": {"status": "string"}}, site.url, LlmPlanner(bench.settings))
    assert "That looks like a write" in user(model.calls[1])
    assert "/ran" not in dict(site.requests)


def test_a_table_is_held_to_its_answer(bench, monkeypatch):
    page = "<h1>Bills</h1><table><tr><th>Payee<th>Due<th>Paid<tr><td>Ink<td>3.00<td>1.00"
    page += "<tr><td>Gas<td>4.00<td>0.50</table>"
    bills = {
        "columns": {"payee": {"sensitive": True}, "amount": "money"},
        "example": [{"amount": "4"}, {"amount": "3", "payee": "Ink"}],
    }
    paid, due = (
        [
            ("read", "table:", {"output": "bills", "arguments": [{"name": "amount", "value": header}]}),
            ("done", None),
        ]
        for header in ("Paid", "Due")
    )
    task = {"id": "site.bills", "inputs": {}, "outputs": {"bills": bills}}
    with serving(lambda *_: (200, page)) as site, fake_model(monkeypatch, script(paid, due)) as model:
        found = discover(bench, task, site.url, LlmPlanner(bench.settings))
    assert 'has the row {amount: "4.00"}, which was not read' in user(model.calls[1])
    assert found.status == "success", found.error
