"""The planner's moves are right. The compiler and the proof must not lose them, nor seal a wrong answer."""

import pytest

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.explore.loop import Decision
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from tests.replay import members
from tests.replay.bench import YES, Script, ending
from tests.replay.members import SIGN_ON
from tests.replay.site import PASSWORD, USERNAME, Reply, form, serve

TASK = {"goal": "A task under test.", "secrets": ["username", "password"], "inputs": {"id": "m1001"}}
DUE = TASK | {"id": "members.due", "outputs": {"due": "money"}}
OPEN = [("click", "Members"), ("click", "m1001 (Ann Alder)")]
READ = ("read", "Due", "due")
LOANS = TASK | {"outputs": {"loans": {"columns": {"loan": "string", "owed": "money"}}}}
LOANS_MOVES = [
    *SIGN_ON,
    ("click", "Loans"),
    ("type", "Member", "{id}"),
    ("click", "Search"),
    ("read", "Loan", "loans"),
]


class Once(Script):
    """Makes its moves, and gives up if they are not proven."""

    async def decide(self, loop):
        self.told = [] if "could not be proven" in loop.feedback else None
        if self.moves[:1] == [("back",)]:
            return Decision("Scripted.", [Move(do=self.moves.pop(0)[0])], loop.view.snapshot.version)
        return await super().decide(loop)


def discover(bench, task, site, moves=(), resume=None):
    where, planner = Deployment(base_url=site.url), Once(moves)
    discovery = Discovery(
        bench.settings, bench.launcher, Task.model_validate(task), where, planner, YES, resume=resume
    )
    return bench.wait(discovery.run())


def sealed(bench, result):
    assert result.status == "success", result.error
    capability = Catalog(bench.settings).get(result.capability)
    return capability, capability.model_dump_json().casefold()


def test_one_example_leaves_neither_its_name_nor_a_dead_route_in_the_capability(bench):
    moves = [*SIGN_ON, ("click", "Archive"), ("click", "m1001 (Ann Alder)"), *OPEN, READ]
    with serve(members.pages()) as site:
        capability, text = sealed(bench, discover(bench, DUE, site, moves))
        assert "alder" not in text
        assert [step.id for step in capability.steps] == ["click_members", "click_id", "read_due"]
        assert ending(bench.replay(DUE["id"], site.url, {"id": "m1003"})) == {"due": "3.00"}


def test_an_answer_that_the_task_contradicts_is_not_sealed_and_the_walk_serves_a_mended_task(bench):
    def task(due):
        return DUE | {"id": "members.checked", "check_with": [{"id": "m1002", "expect": {"due": due}}]}

    with serve(members.pages()) as site:
        failed = discover(bench, task("9"), site, [*SIGN_ON, *OPEN, READ])
        assert failed.error.code == "proof_failed"
        assert 'due is "9.00", but "2.00" was read' in failed.error.message
        assert not list(bench.settings.capabilities_dir.glob("members.checked*"))
        mended = discover(bench, task("2"), site, resume=failed.run_id)
        assert mended.outputs == {"due": "1.00"}
        with pytest.raises(CorebankError, match="No walk of"):
            discover(bench, task("2"), site, resume=failed.run_id)


def test_a_write_that_removes_its_own_link_is_sealed_from_the_kept_walk_with_no_second_write(bench):
    task = TASK | {
        "id": "members.retire",
        "writes": True,
        "outcomes": {"has_debts": {"id": "m1004", "after_write": True}},
    }
    with serve(members.pages()) as site:
        failed = discover(bench, task, site, [*SIGN_ON, *OPEN, ("click", "Retire")])
        assert failed.error.code == "proof_failed"
        assert "`check_with` example of another record" in failed.error.message
        assert (
            f"no second write: corebank discover TASK.yaml --resume {failed.run_id}" in failed.error.message
        )
        stored = (bench.settings.state_dir / "walks" / failed.run_id).read_text()
        assert not any(text in stored for text in (USERNAME, PASSWORD, "Alder"))

        with pytest.raises(CorebankError, match="That walk has written"):
            discover(bench, task | {"inputs": {"id": "m1002"}}, site, resume=failed.run_id)
        mended = discover(bench, task | {"check_with": [{"id": "m1002"}]}, site, resume=failed.run_id)
        _, text = sealed(bench, mended)
        assert mended.effect == "none"
        assert [each["id"] for each in site.hits("/retire")] == ["m1001", "m1004"]
        assert not any(name in text for name in ("alder", "birch", "dale"))

        replayed = bench.replay(task["id"], site.url, {"id": "m1003"})
        assert (replayed.status, replayed.effect) == ("success", "verified"), replayed.error
        assert ending(bench.replay(task["id"], site.url, {"id": "m1004"})) == "has_debts"


def test_a_read_back_does_not_want_the_page_title_of_its_example(bench):
    phones = dict.fromkeys(members.NAMES, "555-0100")

    def member(asked):
        phones[asked["id"]] = asked["phone"] or phones[asked["id"]]
        shown = members.pairs(Number=asked["id"], Phone=phones[asked["id"]])
        fields = f"<input type=hidden name=id value={asked['id']}>" + members.pairs(New="<input name=phone>")
        return members.screen(members.NAMES[asked["id"]], shown + form("/member", fields, "Save"))

    task = TASK | {"id": "members.phone", "writes": True, "inputs": {"id": "m1001", "phone": "555-0177"}}
    moves = [*SIGN_ON, *OPEN, ("type", "New", "{phone}"), ("click", "Save")]
    with serve(members.pages() | {"/member": member}) as site:
        capability, text = sealed(bench, discover(bench, task, site, moves))
        assert capability.read_back
        assert "alder" not in text
        result = bench.replay(task["id"], site.url, {"id": "m1002", "phone": "555-0188"})
    assert (result.status, result.effect, phones["m1002"]) == ("success", "verified", "555-0188"), (
        result.error
    )


def test_tables_are_told_apart_by_their_rows_and_an_empty_one_is_an_answer(bench):
    task = LOANS | {
        "id": "members.loans",
        "check_with": [{"id": "m1002"}],
        "outcomes": {"not_found": {"id": "m9"}},
    }
    with serve(members.pages()) as site:
        sealed(bench, discover(bench, task, site, LOANS_MOVES))
        assert ending(bench.replay(task["id"], site.url, {"id": "m1003"}))["loans"]["rows"] == []
        assert ending(bench.replay(task["id"], site.url, {"id": "m8"})) == "not_found"
        site.pages["/loans"] = members.screen(
            "Loans", members.table(("Member", "Loan", "Owed"), [("m1002", "L3", "$7.00")] * 2)
        )
        assert ending(bench.replay(task["id"], site.url, {"id": "m1003"})) == "wrong_record"


def test_a_table_that_is_left_out_is_empty_only_where_the_screen_says_what_it_said_then(bench):
    task = LOANS | {"id": "members.few", "check_with": [{"id": "m1003", "expect": {"loans": []}}]}
    with serve(members.pages(left_out=True)) as site:
        capability, _ = sealed(bench, discover(bench, task, site, LOANS_MOVES))
        assert capability.steps[-1].action.absent == "Found 0 entries"
        # The rows still tie the answer to the input, though one example had none.
        assert capability.screens[capability.steps[-1].screen].record
        one = ending(bench.replay(task["id"], site.url, {"id": "m1005"}))
        assert one["loans"]["rows"] == [{"loan": "L5", "owed": "9.00"}]
        assert ending(bench.replay(task["id"], site.url, {"id": "m1004"}))["loans"]["rows"] == []
        assert bench.replay(task["id"], site.url, {"id": "m9"}).status == "needs_human"


def test_an_empty_table_proves_nothing(bench):
    with serve(members.pages()) as site:
        task = LOANS | {"id": "members.none", "inputs": {"id": "m1003"}}
        assert "has no rows with any example" in discover(bench, task, site, LOANS_MOVES).error.message


def test_an_outcome_is_learnt_where_its_row_is_missing_though_the_next_link_is_there(bench):
    def hits(asked):
        link = f"<a href=/pick?id={asked['id']}>{asked['id']}</a>"
        found = link if asked["id"] in members.NAMES else "Keine Einträge vorhanden"
        return members.screen("Hits", f"<p>{found}</p><p><a href=/statement>Statement</a></p>")

    def statement(_):
        picked = site.hits("/pick")[-1]["id"]
        return members.screen("Statement", members.pairs(Number=picked, Due=f"${picked[-1]}.00"))

    changes = {
        "/find": members.screen(
            "Find", form("/hits", members.pairs(Member="<input name=id>"), "Search", "get")
        ),
        "/hits": hits,
        "/pick": lambda asked: members.screen("Picked", "<p><a href=/statement>Statement</a></p>"),
        "/statement": statement,
    }
    task = DUE | {"id": "members.statement", "outcomes": {"not_found": {"id": "m9"}}}
    moves = [*LOANS_MOVES[:-1], ("click", "m1001"), ("click", "Statement"), READ]
    with serve(members.pages() | changes) as site:
        capability, _ = sealed(bench, discover(bench, task, site, moves))
    outcome = capability.outcomes["not_found"]
    assert outcome.after == "click_search"
    assert [check.text for check in capability.screens[outcome.screen].shows] == ["Keine Einträge vorhanden"]


def test_going_back_signs_on_afresh_if_the_session_remembers_the_open_tab(bench):
    pages = members.pages()

    def tabs(asked):
        chosen = "tab=1" in asked.headers["Cookie"]
        return members.screen("Tabs", "Active" if chosen else "<a href=/tab>Active</a>")

    pages |= {
        "/archive": tabs,
        "/tab": lambda _: Reply("", 303, {"Location": "/members", "Set-Cookie": "tab=1"}),
    }
    back = [("click", "Archive"), ("click", "Active"), ("click", "Loans"), ("back",)]
    with serve(pages) as site:
        result = discover(bench, DUE | {"id": "members.tab"}, site, [*SIGN_ON, *back, OPEN[1], READ])
        assert result.status == "success", result.error
        assert result.outputs == {"due": "1.00"}
