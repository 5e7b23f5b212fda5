"""Each kind of gesture, discovered on a page of our own and replayed with another account."""

import pytest

from corebank_agent.capability.deployment import Deployment
from corebank_agent.discovery.planners.llm.planner import LlmPlanner
from tests.discovery.fake_model import fake_model, script, user
from tests.gestures.desk import (
    LIMIT,
    LOOK_UP,
    READ_BALANCE,
    READ_RECEIPT,
    WRITE,
    Lines,
    accounts,
    check_look_up,
    check_write,
    desk,
    discover,
    each_account,
    seal,
)
from tests.replay.bench import ending
from tests.replay.site import edited, serve

pytestmark = pytest.mark.browser
long = pytest.mark.campaign
BOTH = [{"a": "1001"}, {"a": "1003"}]
ROW = "const rowOf = (event) => event.target.closest('tr').cells[0].textContent;"
ICON = "style='display: inline-block; width: 16px; height: 16px; cursor: pointer;"
SHAPE = "<svg class={} width=16 height=16 style='cursor: pointer'><path d='{}'/></svg>"
MENU = """<div id=menu hidden><p onclick="save({a: chosen})">Delete</p>
<p onclick="show(chosen)">View</p></div>"""
TREE = f"""<ul role=tree><li role=treeitem aria-expanded=false onclick="toggle(event)">Savings
<ul role=group hidden>{each_account("<li role=treeitem onclick='show(@A)'>@A")}</ul></ul>"""
TOGGLE = """function toggle({currentTarget: item}) {
  item.ariaExpanded = item.lastElementChild.hidden; item.lastElementChild.hidden ^= true }"""

LOOK_UPS = {
    "double_click": (accounts("onclick='this.bgColor = `silver`' ondblclick='show(@A)'"), ""),
    "delegated": (accounts(), ROW + "document.addEventListener('dblclick', (event) => show(rowOf(event)))"),
    "redrawn": (accounts("onclick='if (event.detail == 1) this.innerHTML += ``' ondblclick='show(@A)'"), ""),
    "context_menu": (
        accounts("oncontextmenu='chosen = @A; menu.hidden = false; return false'") + MENU,
        "",
    ),
    "images": (
        accounts(
            cell="<a href=/save?a=@A><img src=/delete.gif width=16 height=16></a> "
            "<a href=/open?a=@A><img src=/view.gif width=16 height=16></a>"
        ),
        "",
    ),
    "glyphs": (
        "<style>.i-remove::before {content: '\\2716'} .i-view::before {content: '\\25b6'}</style>"
        + accounts(cell=f"<i class=i-remove {ICON}'></i><i class=i-view {ICON}'></i>"),
        ROW + "onclick = (event) => event.target.matches('.i-view') ? show(rowOf(event)) : save({})",
    ),
    "titled": (
        accounts(cell="<a href=/open?a=@A><img src=/view.gif width=9 height=9><i title=@N></i></a>"),
        "",
    ),
    "shapes": (
        accounts(cell=SHAPE.format("remove", "M0 0h9v9z") + SHAPE.format("view", "M0 0v9h9z")),
        ROW + "onclick = (event) => event.target.closest('.view') ? show(rowOf(event)) : save({})",
    ),
    "tree": (TREE, TOGGLE),
    "closed_root": (
        "<div id=host></div>",
        f"host.attachShadow({{mode: 'closed'}}).innerHTML = `{accounts(cell='<a href=/open?a=@A>Open</a>')}`",
    ),
}
QUICK = ("double_click",)


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=() if kind in QUICK else long) for kind in LOOK_UPS]
)
def test_the_local_planner_opens_a_record(bench, kind):
    with serve(desk(*LOOK_UPS[kind])) as site:
        check_look_up(bench, kind, site)
    assert not site.hits("/save")


def sprites(*offsets):
    actions = {16: "show(@A)", 32: "save({a: @A})"}
    icons = (
        f"<span onclick='{actions[n]}' {ICON} background: url(/all.png) -{n}px 0'></span>" for n in offsets
    )
    return desk(accounts(cell="".join(icons)))


def test_an_icon_is_known_by_its_picture_and_not_by_its_place(bench):
    with serve(sprites(16, 32)) as site:
        seal(bench, "sprites", LOOK_UP, site, ['click <button "">', READ_BALANCE])
        endings = []
        for offsets in ((32, 16), (16, 16), (32,)):
            site.pages = sprites(*offsets)
            endings.append(ending(bench.replay("desk.sprites", site.url, {"account": "1003"})))
    assert endings == [{"balance": "33.30"}, "target_ambiguous", "target_not_found"]
    assert not site.hits("/save")


def test_icons_that_differ_only_in_a_number_or_a_class_are_refused(bench):
    twins = "".join(
        f"<button id=tool{n} class={place} onclick='act({n})'><img src=/dot.gif width=9 height=9></button>"
        for n, place in enumerate(["first", "last"])
    )
    planner = Lines(['click <button "">'])
    with serve(desk(twins)) as site:
        discover(bench, "twins", LOOK_UP, site, planner)
    assert "only its position sets it apart" in planner.told


CARDS = each_account("<p draggable=true ondragstart='event.dataTransfer.setData(`text`, @A)'>@A</p>") + (
    "<div style='height: 1500px'></div>"
    "<p ondragover='return false' ondrop='save({a: event.dataTransfer.getData(`text`)})'>On hold</p>"
)
CHOSEN = "tabindex=0 onfocus='chosen = @A'"
WRITES = {
    "double_click": (accounts("ondblclick='save({a: @A})'"), "", ['double_click <"1001"> risk=irreversible']),
    "menu": (*LOOK_UPS["context_menu"], ['right_click <"1001">', 'click <button "Delete">']),
    "menu_entry": (
        LOOK_UPS["context_menu"][0].replace("Delete", "Freeze account"),
        "",
        ['right_click <"1001">', 'click <button "Freeze account">'],
    ),
    "drag": (CARDS, "", ['drag <text "1001"> <text "On hold">']),
    "shortcut": (
        accounts(CHOSEN),
        "onkeydown = ({ctrlKey, key}) => { if (ctrlKey && key === 's') { save({a: chosen}); return false } }",
        ['press <"1001"> Ctrl+S'],
    ),
    "access_key": (
        accounts(CHOSEN) + "<button accesskey=n onclick='save({a: chosen})'>Notify</button>",
        "",
        ['press <"1001"> alt+N'],
    ),
}


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=() if kind == "drag" else long) for kind in WRITES]
)
def test_a_gesture_is_the_write(bench, kind):
    content, code, moves = WRITES[kind]
    with serve(desk(content, code)) as site:
        assert check_write(bench, f"write_{kind}", site, moves) == BOTH


@long
def test_a_double_click_on_a_button_sends_its_write_once(bench):
    send = """fetch('/save', {method: 'post', body: new URLSearchParams({a: @A})})
      .then((reply) => reply.text()).then((text) => out.innerHTML = text)"""
    with serve(desk(accounts(cell=f'<button onclick="{send}">Post</button>') + "<div id=out></div>")) as site:
        discover(bench, "twice", WRITE, site, Lines(['double_click <button "Post">', READ_RECEIPT]))
    assert len(site.hits("/save")) == 1


EDITOR = """let changed = {};
document.ondblclick = ({target: cell}) => {
  if (cell.cellIndex !== 2) return;
  const field = document.createElement('input');
  cell.replaceChildren(field);
  field.onkeydown = ({key}) => {
    if (key !== 'Enter') return;
    changed = {a: cell.parentNode.cells[0].textContent, l: field.value};
    cell.textContent = '$' + field.value; //COMMIT
  };
}"""
GRID = accounts(cell="$@A.00", header="Limit") + "<button onclick='save(changed)'>Save</button>"
SET_THE_LIMIT = 'type <"$1001.00"> {limit}'
LIMITS = [{"a": "1001", "l": "75.00"}, {"a": "1003", "l": "88.00"}]


def test_a_cell_is_set_and_checked_before_it_is_saved(bench):
    with serve(desk(GRID, EDITOR)) as site:
        saved = check_write(
            bench, "cell", site, [SET_THE_LIMIT, 'click <button "Save">'], LIMIT, limit="88.00"
        )
        site.pages["/"] = edited(site.pages["/"], "'$' + field.value", "'$50.00'")
        capped = bench.replay("desk.cell", site.url, {"account": "1003", "limit": "88.00"})
    assert (ending(capped), capped.effect) == ("value_not_kept", "none")
    assert saved == [each.form for each in site.hits("/save")] == LIMITS


@long
def test_a_cell_that_saves_itself_is_the_write(bench):
    with serve(desk(GRID, EDITOR.replace("//COMMIT", "save(changed)"))) as site:
        assert check_write(bench, "cell_saves", site, [SET_THE_LIMIT], LIMIT, limit="88.00") == LIMITS


@long
def test_a_cell_that_saves_itself_before_every_input_is_placed_sends_nothing(bench):
    task = LIMIT | {"inputs": LIMIT["inputs"] | {"note": "Raised"}}
    planner = Lines([SET_THE_LIMIT])
    with serve(desk(GRID, EDITOR.replace("//COMMIT", "save(changed)"))) as site:
        discover(bench, "cell_early", task, site, planner)
    assert "unexpected_request" in planner.told
    assert not site.hits("/save")


@long
def test_a_branch_that_is_open_already_stays_open_and_one_that_will_not_open_is_a_stop(bench):
    with serve(desk(TREE, TOGGLE)) as site:
        check_look_up(bench, "branch", site, ['expand <button "Savings">', 'click <button "1001">'])
        site.pages = desk(TREE.replace("=false", "=true").replace(" hidden", ""), TOGGLE)
        opened = bench.replay("desk.branch", site.url, {"account": "1002"})
        site.pages = desk(TREE, "function toggle() {}")
        stuck = bench.replay("desk.branch", site.url, {"account": "1002"})
    assert (ending(opened), ending(stuck)) == ({"balance": "2200.00"}, "value_not_kept")


@long
def test_a_drop_that_the_page_ignores_stops_before_the_write(bench):
    moves_it = 'held.append(document.querySelector(`[data-a="${event.dataTransfer.getData(`text`)}"]`))'
    cards = each_account(
        "<p data-a=@A draggable=true ondragstart='event.dataTransfer.setData(`text`, @A)'>@A</p>"
    )
    content = f"""{cards}<div id=held ondragover='return false' ondrop='{moves_it}'><h3>On hold</h3></div>
    <button onclick='save({{a: held.lastChild.textContent}})'>Save</button>"""
    moves = ['drag <text "1001"> <heading "On hold">', 'click <button "Save">']
    with serve(desk(content)) as site:
        assert check_write(bench, "ignored", site, moves) == BOTH
        site.pages["/"] = edited(site.pages["/"], "ondrop", "data-ondrop")
        ignored = bench.replay("desk.ignored", site.url, {"account": "1003"})
    assert (ending(ignored), len(site.hits("/save"))) == ("value_not_kept", 2)


def test_a_drawn_grid_is_read_by_where_its_cells_are(bench):
    def cell(role, left, top, text):
        style = f"position: absolute; left: {left}px; top: {top}px; width: 90px"
        return f"<div role={role} style='{style}'>{text}</div>"

    headers = "".join(
        cell("columnheader", 100 * n, 90, text) for n, text in enumerate(["Account", "Owner", "Limit"])
    )
    backwards = [
        (200, 150, "7.00"),
        (0, 150, "1002"),
        (200, 120, "5.00"),
        (100, 120, "Ada"),
        (0, 120, "1001"),
    ]
    cells = "".join(cell("gridcell", *each) for each in backwards)
    with serve(desk(f"<div role=grid style='height: 200px'>{headers}{cells}</div>")) as site:
        task = {
            "goal": "List them.",
            "outputs": {"rows": {"type": "table", "columns": {"account": "string", "limit": "money"}}},
        }
        seal(bench, "drawn", task, site, ["read <table:> rows"])
        rows = ending(bench.replay("desk.drawn", site.url, {}))["rows"]["rows"]
    assert rows == [{"account": "1001", "limit": "5.00"}, {"account": "1002", "limit": "7.00"}]


def test_a_picture_hides_what_is_in_a_closed_root(bench):
    async def pictures(site):
        session = await bench.launcher.open(Deployment(base_url=site.url), ())
        session.go(site.url)
        await session.settle(30)
        taken = [
            await session.picture(hides) for hides in (lambda text: text == "Ada Finch", lambda _: False)
        ]
        await bench.launcher.release(session)
        return taken

    with serve(desk(*LOOK_UPS["closed_root"])) as site:
        masked, plain = bench.wait(pictures(site))
    assert masked != plain


@long
@pytest.mark.parametrize("commit", ["", "save(changed)"])
def test_the_local_planner_sets_a_cell(bench, commit):
    task = LIMIT | {"goal": "Set an account's limit and save it."}
    with serve(desk(GRID, EDITOR.replace("//COMMIT", commit))) as site:
        assert check_write(bench, f"local_cell_{bool(commit):d}", site, None, task, limit="88.00") == LIMITS


@long
def test_the_local_planner_drags_a_record_to_where_the_goal_says(bench):
    with serve(desk(CARDS + "<p ondragover='return false' ondrop='save({})'>Closed</p>")) as site:
        assert (
            check_write(bench, "local_drag", site, None, WRITE | {"goal": "Move an account to On hold."})
            == BOTH
        )


@long
def test_the_local_planner_presses_the_key_that_the_screen_lists(bench):
    content = "<label>Account <input id=a></label><p>F1=Help F2=Search F3=Exit</p>"
    with serve(desk(content, "onkeydown = ({key}) => { if (key === 'F2') show(a.value) }")) as site:
        check_look_up(bench, "legend", site)


@long
def test_a_shortcut_in_a_field_types_nothing(bench):
    content = "<label>Account <input id=a></label><button accesskey=g onclick='show(a.value)'>Go</button>"
    with serve(desk(content)) as site:
        check_look_up(
            bench, "alt", site, ['type <textbox "Account"> {account}', 'press <textbox "Account"> Alt+G']
        )


@long
@pytest.mark.parametrize(
    "box", ["<p>{}{}</p>", "<div style='display: flex'>{}{}</div>", "<table><tr><td>{}<td>{}</table>"]
)
def test_an_icon_beside_a_label_or_a_value_is_part_of_neither(bench, box):
    icon = SHAPE.format("help", "M0 0h9v9z")
    rows = [("Account", "1001"), ("Balance", "$10.50")]
    with serve(
        desk("".join(box.format(f"<b>{label}:</b>", f"<span>{text}</span>") for label, text in rows))
    ) as site:
        name = f"beside_{len(box)}"
        seal(bench, name, {"goal": "Read it.", "outputs": {"balance": "money"}}, site, [READ_BALANCE])
        for end in ("</b>", "</span>"):
            site.pages["/"] = edited(site.pages["/"], end, end + icon)
            assert ending(bench.replay(f"desk.{name}", site.url, {})) == {"balance": "10.50"}


@long
def test_a_model_is_offered_the_gestures_and_told_what_a_row_takes(bench, monkeypatch):
    think = script(
        [("double_click", 'button "1001"')], [("read", '"Balance"', {"output": "balance"}), ("done", None)]
    )
    with serve(desk(*LOOK_UPS["double_click"])) as site, fake_model(monkeypatch, think) as model:
        found = discover(bench, "model", LOOK_UP, site, LlmPlanner(bench.settings))
    assert ending(found) == {"balance": "10.50"}, found.error
    assert "(takes double_click)" in user(model.calls[0])
    assert "double_click" in str(model.calls[0]["response_format"])
