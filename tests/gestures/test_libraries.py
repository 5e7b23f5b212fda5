"""The gestures in real widget libraries, as Debian packages them."""

from pathlib import Path

import pytest

from tests.gestures.desk import accounts, check_look_up, check_write, desk, each_account
from tests.replay.site import Reply, serve

pytestmark = [pytest.mark.browser, pytest.mark.campaign]
DEBIAN = Path("/usr/share/javascript")
TYPES = {".js": "text/javascript", ".css": "text/css", ".png": "image/png", ".gif": "image/gif"}
JQUERY_UI = ("jquery/jquery.min.js", "jquery-ui/jquery-ui.min.js", "jquery-ui/themes/base/jquery-ui.css")
JSTREE = ("jquery/jquery.min.js", "jstree/jstree.min.js", "jstree/themes/default/style.css")


def with_library(files, content, script, folder=DEBIAN):
    if missing := [name for name in files if not (folder / name).exists()]:
        pytest.skip(f"{missing[0]} is not installed.")
    images = [each for name in files for each in (folder / name).parent.glob("*.png")]
    served = {
        f"/{path.relative_to(folder)}": Reply(
            path.read_bytes().decode("latin-1"),
            headers={"Content-Type": TYPES[path.suffix] + "; charset=utf-8"},
            encoding="latin-1",
        )
        for path in (*(folder / name for name in files), *images)
    }
    tags = (
        f"<script src=/{n}></script>" if n.endswith("js") else f"<link rel=stylesheet href=/{n}>"
        for n in files
    )
    return serve(desk("".join(tags) + content, script) | served)


TABS = f"""<div id=tabs><ul><li><a href=#news>News</a><li><a href=#list>Account List</a></ul>
<div id=news>Nothing new today.</div>
<div id=list>{accounts(cell="<a href=/open?a=@A>Open</a>")}</div></div>"""
BOX = "style='float: left; width: 200px; min-height: 120px; margin: 9px; padding: 9px; border: 1px solid'"
TREE = """$('#tree').jstree({plugins: PLUGINS, contextmenu: {select_node: false, items: (node) => ({
  print: {label: 'Print'}, open: {label: 'Open account', action: () => show(node.text)}})},
  core: {data: [{text: 'Staff', children: ['Ann']},
                {text: 'Ledgers', children: [{text: 'Savings', children: ['1001', '1002', '1003']}]}]}})"""
TO_THE_LEAVES = ['expand <button "Ledgers">', 'expand <button "Savings">']


def test_jquery_ui_tabs(bench):
    with with_library(JQUERY_UI, TABS, "$('#tabs').tabs()") as site:
        check_look_up(bench, "ui_tabs", site)


def test_jquery_ui_droppable(bench):
    content = (
        f"<div {BOX}>{each_account('<p class=card>@A</p>')}</div><div id=held {BOX}><p>On hold</p></div>"
    )
    script = """$('.card').draggable({revert: 'invalid'});
    $('#held').droppable({drop: (event, ui) => save({a: ui.draggable.text()})})"""
    with with_library(JQUERY_UI, content, script) as site:
        saved = check_write(bench, "ui_drop", site, ['drag <button "1001"> <text "On hold">'])
    assert saved == [{"a": "1001"}, {"a": "1003"}]


def test_jquery_ui_sortable(bench):
    content = f"""<ul {BOX}>{each_account("<li>@A")}</ul><ul id=held {BOX}><li class=title>On hold</ul>
    <p style="clear: both"><button onclick="save({{a: $('#held li:not(.title)').text()}})">Save</button>"""
    with with_library(JQUERY_UI, content, "$('ul').sortable({connectWith: 'ul', cancel: '.title'})") as site:
        moves = ['drag <button "1001"> <button "On hold">', 'click <button "Save">']
        assert check_write(bench, "ui_sort", site, moves) == [{"a": "1001"}, {"a": "1003"}]


@pytest.mark.parametrize("planner", ["agent", "local"])
def test_jstree(bench, planner):
    script = (
        TREE.replace("PLUGINS", "[]")
        + ".on('select_node.jstree', (_, {node}) => +node.text && show(node.text))"
    )
    with with_library(JSTREE, "<div id=tree></div>", script) as site:
        moves = [*TO_THE_LEAVES, 'click <button "1001">'] if planner == "agent" else None
        check_look_up(bench, f"jstree_{planner}", site, moves)


def test_jstree_context_menu(bench):
    with with_library(JSTREE, "<div id=tree></div>", TREE.replace("PLUGINS", "['contextmenu']")) as site:
        moves = [*TO_THE_LEAVES, 'right_click <button "1001">', 'click <link "Open account">']
        check_look_up(bench, "jstree_menu", site, moves)
