"""Three accounts, the pages that every gesture leads to, and a planner that writes moves as an agent does."""

from benchmarks.discovery.agent_moves import with_ids
from corebank_agent.capability.deployment import Deployment
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.explore.loop import Decision, Traits
from corebank_agent.discovery.planners.agent_text import parse_move
from corebank_agent.discovery.planners.local.planner import LocalPlanner
from corebank_agent.discovery.task import Task
from tests.replay.bench import YES, ending
from tests.replay.site import ACCOUNTS, page, pairs

LOOK_UP = {
    "goal": "Open an account and read its balance.",
    "inputs": {"account": "1001"},
    "check_with": [{"account": "1002"}],
    "outputs": {"balance": "money"},
}
WRITE = LOOK_UP | {"goal": "Change an account.", "writes": True, "outputs": {"receipt": "string"}}
LIMIT = WRITE | {"inputs": {"account": "1001", "limit": {"example": "75.00", "type": "money"}}}
READ_BALANCE, READ_RECEIPT = 'read <"Balance":> balance', 'read <"Receipt":> receipt'
PAGES = {
    "/open": lambda asked: page("Account Detail", pairs(Account=asked["a"], Balance=ACCOUNTS[asked["a"]][1])),
    "/save": lambda asked: page("Saved", pairs(Account=asked["a"], Receipt=f"R-7{asked['a']}")),
}
SCRIPT = """<script>
const show = (a) => { location = '/open?a=' + a; };
function save(fields) {
  const form = Object.assign(document.createElement('form'), {method: 'post', action: '/save'});
  for (const [name, value] of Object.entries(fields)) {
    form.append(Object.assign(document.createElement('input'), {type: 'hidden', name, value}));
  }
  document.body.appendChild(form).submit();
}
</script>"""


def desk(content, script=""):
    return PAGES | {"/": "<!doctype html>" + page("Accounts", f"{SCRIPT}{content}<script>{script}</script>")}


def each_account(template):
    return "".join(template.replace("@A", a).replace("@N", name) for a, (name, _) in ACCOUNTS.items())


def accounts(row="", cell=None, header=""):
    """A list. `row` is each row's attributes, and `cell` what its last cell holds."""
    head, last = ("", "") if cell is None else (f"<th>{header}", f"<td>{cell}")
    return f"<table><tr><th>Account<th>Owner{head}{each_account(f'<tr {row}><td>@A<td>@N{last}')}</table>"


class Lines:
    """Gives up at the loop's first complaint, and keeps that with the view."""

    name, model, traits = "agent", None, Traits()

    def __init__(self, lines):
        self.lines, self.told, self.shown = [*lines, "done"], "", ""

    async def decide(self, loop):
        self.shown = "\n".join(loop.view.lines())
        self.told = "" if loop.feedback == "The screen did not change." else loop.feedback
        try:
            line = "give_up" if self.told else with_ids(self.lines.pop(0), self.shown)
        except KeyError as missing:
            line, self.told = "give_up", f"The view lacks {missing}."
        return Decision("As a clerk would.", [parse_move(line)], loop.view.snapshot.version)


def discover(bench, name, task, site, planner):
    task = Task.model_validate({"id": f"desk.{name}"} | task)
    where = Deployment(base_url=site.url)
    return bench.wait(Discovery(bench.settings, bench.launcher, task, where, planner, YES).run())


def seal(bench, name, task, site, lines=None):
    """With no `lines`, the local planner finds the way."""
    planner = Lines(lines) if lines else LocalPlanner()
    result = discover(bench, name, task, site, planner)
    assert result.status == "success", "\n".join(
        [result.error.message, *([planner.told, planner.shown] if lines else [])]
    )


def check_look_up(bench, name, site, lines=None):
    seal(bench, name, LOOK_UP, site, lines and [*lines, READ_BALANCE])
    assert ending(bench.replay(f"desk.{name}", site.url, {"account": "1003"})) == {"balance": "33.30"}


def check_write(bench, name, site, lines, task=WRITE, **inputs):
    """Returns the forms of the discovery's one write and the replay's."""
    seal(bench, name, task, site, lines and [*lines, READ_RECEIPT])
    result = bench.replay(f"desk.{name}", site.url, {"account": "1003", **inputs})
    assert (ending(result), result.effect) == ({"receipt": "R-71003"}, "verified"), result.error
    return [each.form for each in site.hits("/save")]
