"""The page script's roles and names, against Chromium's own accessibility tree."""

import pytest

from corebank_agent.screen.snapshot import CHECKED, DISABLED, GUESSED_ROLE, PASSWORD

# The script has one role for each way of acting on a control.
ROLES = {
    "link": "link", "button": "button", "heading": "heading", "checkbox": "checkbox", "radio": "radio",
    "textbox": "textbox", "searchbox": "textbox", "spinbutton": "textbox", "combobox": "combobox",
    "listbox": "combobox", "switch": "checkbox", "tab": "button", "menuitem": "button",
    "DisclosureTriangle": "button",
}  # fmt: skip
PICTURE = (
    'src="data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==" width=30 height=30'
)
PAGES = f"""
<a href=#>Open  <b>an</b>\u00a0account</a> <a name=here>No link</a> <a href=# title=Tip>Text</a>
<a href=#><img {PICTURE} alt=Home></a> <a href=# title=Back><img {PICTURE} alt=""></a>
<a href=#><div>One</div><div>Two</div></a> <a href=#>One<br>Two</a> <a href=#>Un<i>broken</i></a>
<a href=#>Shown<span hidden>Hidden</span><span style="visibility:hidden">Too</span></a>
<a href=#><span aria-hidden=true>&rarr;</span> Next</a> <button><i aria-hidden=true>x</i>Close</button>
<button><svg width=9 height=9><title>Print</title></svg></button> <a href=#><span aria-label=Edit>E</span></a>
<a href=# aria-label="Close it">x</a> <a href=# role=button>Post</a> <a href="javascript:void 0">Run</a>
<input type=submit> <input type=reset> <input type=submit value=Go> <input type=button value=Clear>
<input type=image {PICTURE} alt=Find> <input type=image {PICTURE} title=Seek> <input type=image {PICTURE}>
<button>Save <b>now</b></button> <button title=Help></button> <button disabled>Send</button>
<label for=a>Name</label><input id=a> <label>Town <input></label> <input> <input type=hidden value=1>
<label for=a>First</label><label for=a>Second</label><input id=a>
<label>Kind <select><option>One<option>Two</select></label> <select title=Many multiple></select>
<label>Notes <textarea>Typed</textarea></label> <input placeholder=Search> <input title=Tip placeholder=Hint>
<label for=a>Label</label><input id=a aria-label=Aria> <input type=search title=Find>
<b id=a>Due</b><b id=b hidden>date</b><input aria-labelledby="a b"> <input aria-labelledby=gone title=Left>
<input type=password aria-label=Secret> <input type=email title=Mail> <input type=number title=Count>
<label><input type=checkbox checked> Joint</label> <input type=radio id=a><label for=a>Monthly</label>
<fieldset disabled><legend hidden>Off</legend><input title=Locked><button>Go</button></fieldset>
<div role=checkbox aria-checked=true>Agree</div> <span role=link>More</span> <div role=switch>Alerts</div>
<div role=tablist><div role=tab>Cards</div></div> <div role=menu><div role=menuitem>Quit</div></div>
<span role=button aria-disabled=true>Wait</span> <details><summary>More</summary><a href=#>In</a></details>
<h1>Top</h1><h3>Lower <small>part</small></h3><div role=heading aria-level=2>Made</div>
<button hidden>A</button><button style="visibility:hidden">B</button><dialog><h1>C</h1></dialog><h1>D</h1>
<div><template shadowrootmode=open><button><slot></slot></button></template>Slotted</div>
<table><tr><td>Beside</td><td><input></td><td><a href=#>View</a></td></tr></table>
""".strip().splitlines()


@pytest.mark.parametrize("html", PAGES, ids=range(len(PAGES)))
def test_roles_names_and_states_are_chromiums(tab, see, html):
    ours = [
        (node.role, node.name, node.has(DISABLED), node.has(CHECKED))
        for node in see(html).nodes()
        if node.role in ROLES
    ]
    session = tab.context.new_cdp_session(tab)
    tree = {node["nodeId"]: node for node in session.send("Accessibility.getFullAXTree")["nodes"]}
    session.detach()

    def chromiums(node):
        states = {each["name"]: each["value"].get("value") for each in node.get("properties", [])}
        if not node["ignored"] and node["role"]["value"] in ROLES:
            name = " ".join(node["name"]["value"].split())
            yield (
                ROLES[node["role"]["value"]],
                name,
                bool(states.get("disabled")),
                states.get("checked") == "true",
            )
        for child in node.get("childIds", []):
            yield from chromiums(tree[child]) if child in tree else ()

    assert ours
    assert ours == list(chromiums(next(iter(tree.values())))), html


def test_what_only_a_script_makes_clickable_is_a_guessed_button(see):
    html = '<span onclick="void 0">Open</span><table><tr><td onclick="void 0">Pick</td></tr></table>'
    buttons = [node for node in see(html).nodes() if node.role == "button"]
    assert [(node.name, node.has(GUESSED_ROLE)) for node in buttons] == [("Open", True), ("Pick", True)]


def test_a_password_is_never_observed(see):
    snapshot = see("<input type=password value=hunter2>")
    assert next(snapshot.nodes()).has(PASSWORD)
    assert "hunter2" not in str(snapshot.stored())
