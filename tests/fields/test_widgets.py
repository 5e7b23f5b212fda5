"""One form with a widget of each kind, made in ways that the libraries' tests do not cover."""

import pytest

from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.schema import Target, TargetName
from corebank_agent.screen.resolver import resolve
from corebank_agent.screen.snapshot import CONTROLS
from corebank_agent.screen.templates import Bindings
from tests.fields.forms import form_page, served
from tests.replay.site import serve

pytestmark = pytest.mark.browser

ROWS = {
    "Payee": "<input id=payee><div id=found></div><input type=hidden id=pid name=pid value=P9>",
    "Due": "<input id=due name=due readonly value=01.03.2027><div id=calendar></div>",
    "Branch": "<div id=branch role=combobox>Central</div><input type=hidden id=bid name=bid value=0>",
    "Tags": "<select name=tags multiple><option value=1 selected>Late<option value=2>Fee"
    "<option>A, B</select>",
    "Phone": "<input id=phone name=phone>",
    "Memo": "<input name=memo oninput='echo.textContent = this.value.slice(0, 5)'><p id=echo></p>",
    "Note": "<div id=note contenteditable>An old <b>note</b></div><input type=hidden id=html name=html>",
    "Letter": "<input type=file id=letter name=letter hidden><label for=letter>Choose</label>",
    "Scan": "<button type=button id=browse>Browse</button>",
}
SCRIPT = """
const PAYEES = {P1: 'Alder Gas', P2: 'Birch Water Works', P3: 'Birch Water',
  P4: 'Twin', P5: 'Twin', P6: 'Dud'};
let timer;
payee.onkeyup = () => { clearTimeout(timer); timer = setTimeout(() => {
  const like = Object.entries(PAYEES).filter(([, name]) => name.startsWith(payee.value));
  found.innerHTML = like.map(([key, name]) => `<div><b>${name}</b> (${key})</div>`).join('');
}, 30) };
payee.onblur = () => found.innerHTML = '';
found.onmousedown = (event) => {
  const [, name, key] = /(.*) \\((.*)\\)/.exec(event.target.closest('div').textContent);
  payee.value = name;
  if (name != 'Dud') pid.value = key;
};

let shown;
function draw(months) {
  shown = new Date(shown.getFullYear(), shown.getMonth() + months);
  const first = 1 - (shown.getDay() + 6) % 7;
  const days = Array.from({length: 42}, (_, n) => new Date(shown.getFullYear(), shown.getMonth(), first + n));
  const turn = (by, sign) => `<button type=button onclick=draw(${by})>${sign}</button>`;
  const title = shown.toLocaleDateString('fi', {month: 'long', year: 'numeric'});
  const text = (day) => day.toLocaleDateString('de', {dateStyle: 'medium'});
  calendar.innerHTML = `${turn(-12, '«') + turn(-1, '‹')} ${title} ${turn(1, '›') + turn(12, '»')}<br>`
    + days.map(
    (day) => `<span onclick="due.value = '${text(day)}'; calendar.innerHTML = ''">${day.getDate()}</span> `
  ).join('');
}
due.onfocus = () => { shown = new Date(2027, 2); draw(0) };

branch.onclick = () => {
  const list = document.body.appendChild(document.createElement('div'));
  list.innerHTML = ['Central', 'Lakeview East', 'Lakeview', 'Closed']
    .map((name) => `<p role=option>${name}`).join('');
  list.onclick = ({target}) => {
    if (target.textContent != 'Closed')
      [branch.textContent, bid.value] = [target.textContent, target.textContent.length];
    list.remove();
  };
};
phone.oninput = () => phone.value = phone.value.replace(/\\D/g, '').slice(0, 7).replace(/^(...)(.)/, '$1-$2');
document.forms[0].onsubmit = () => { html.value = note.innerHTML };
browse.onclick = () => {
  const input = Object.assign(document.createElement('input'), {type: 'file', name: 'scan', hidden: true});
  input.onchange = ({target}) => document.forms[0].append(target);
  input.click();
  // Nothing holds the field now, and this much garbage has the browser collect it.
  setTimeout(() => { for (let n = 0; n < 40; n++) new ArrayBuffer(2 ** 25) });
};
"""
MOVES = [
    ("type", "Payee", "{payee}"),
    ("type", "Due", "{due}"),
    ("select", "Branch", "{branch}"),
    ("select", "Tags", "{tags}"),
    ("type", "Phone", "{phone}"),
    ("type", "Memo", "{memo}"),
    ("type", "Note", "{note}"),
    ("upload", "Choose", "{letter}"),
    ("upload", "Browse", "{scan}"),
]
ANOTHER = {
    "payee": "Birch Water",
    "due": "2027-03-31",
    "branch": "Lakeview",
    "tags": "Fee",
    "phone": "5550199",
}


@pytest.fixture(scope="module")
def save(bench):
    files = {name: bench.home / f"{name}.txt" for name in ("first", "second", "letter", "scan")}
    for name, path in files.items():
        path.write_text(f"the {name}")
    examples = {
        "payee": "Alder Gas",
        "due": {"type": "date", "example": "2027-03-12", "format": "%d.%m.%Y"},
        "branch": "Lakeview East",
        "tags": "Late",
        "phone": "5550123",
        "memo": "Rent",  # the page repeats this one in full, but that is no suggestion
        "note": "Called",
        "letter": {"type": "file", "example": str(files["first"])},
        "scan": {"type": "file", "example": str(files["second"])},
    }
    usual = ANOTHER | {
        "memo": "Insurance",
        "note": "Rang",
        "letter": str(files["letter"]),
        "scan": str(files["scan"]),
    }
    with served(bench, "widgets", form_page(ROWS, SCRIPT, more="enctype=multipart/form-data")) as form:
        form.discover(examples, *MOVES)
        yield lambda **changes: form.save(**usual | changes)


def test_every_widget_takes_a_new_value(save):
    assert save(due="2024-12-01", tags="A, B\nFee", phone="555 0199", note="1 < 2\r\n\r\nEnd") == {
        "pid": "P3",
        "due": "01.12.2024",
        "bid": "8",
        "tags": "2|A, B",
        "phone": "555-0199",
        "memo": "Insurance",
        "html": "1 &lt; 2<br><br>End",
        "letter": "the letter",
        "scan": "the scan",
        "account": "1003",
    }


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"payee": "Birch"}, "option_not_found"),
        ({"payee": "Twin"}, "target_ambiguous"),
        ({"payee": "Dud"}, "wrong_request"),  # picking it leaves the last payee's id in the form
        ({"payee": "Birch\nWater"}, "value_not_kept"),
        ({"branch": "Lake"}, "option_not_found"),
        ({"branch": "Closed"}, "value_not_kept"),
        ({"tags": "Fee, Fine"}, "option_not_found"),
        ({"phone": "55501234"}, "value_not_kept"),
    ],
)
def test_a_value_that_a_widget_does_not_take_is_not_sent(save, changes, code):
    assert save(**changes) == code


def test_a_drawn_box_can_still_be_clicked_as_a_button(bench):
    """Capabilities that were sealed before it counted as a field do so."""
    with serve({"/": form_page({"Branch": ROWS["Branch"]}, "branch.onclick = () => {}")}) as site:
        snapshot = bench.wait(screen_at(bench, site.url))
    target = Target(role="button", name=TargetName(value="Central"))
    assert resolve(target, snapshot, Bindings()).node.role == "combobox"


@pytest.mark.parametrize(
    ("markup", "nodes"),
    [
        ("<div id=it><div>Alder</div><div>Birch</div></div>", ["button Alder", "button Birch"]),
        ("<div id=it><ul><li>Alder<li>Birch</ul></div>", ["button Alder", "button Birch"]),
        ("<div id=it style=cursor:pointer><div>Loan</div><div>Open</div></div>", ["button Loan Open"]),
        (
            "<textarea hidden></textarea><div id=it><p contenteditable>Hi</p>"
            "<button type=button>Post</button></div>",
            ["textbox Hi", "button Post"],
        ),
        ("<select hidden><option>All</select><div><a href=/ id=it>Branches</a></div>", ["link Branches"]),
        ("<select style=opacity:0 id=it><option>All</select>", ["combobox All"]),
    ],
    ids=["items", "wrapped list", "card", "composer", "hidden select", "transparent select"],
)
def test_what_counts_as_one_control(bench, markup, nodes):
    with serve({"/": f"{markup}<script>it.addEventListener('click', () => {{}})</script>"}) as site:
        snapshot = bench.wait(screen_at(bench, site.url))
    assert [
        f"{each.role} {each.name or each.value}" for each in snapshot.nodes() if each.role in CONTROLS
    ] == nodes


async def screen_at(bench, url):
    session = await bench.chromium.open(Deployment(base_url=url))
    session.go(url)
    snapshot = await session.settle(60)
    await bench.chromium.release(session)
    return snapshot
