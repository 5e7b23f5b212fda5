"""What discovery records on a plain application made of tables, and how each target then ends."""

from pathlib import Path

from ruamel.yaml import YAML

from corebank_agent.capability.schema import ColumnSpec, Screen, Target
from corebank_agent.errors import Stop
from corebank_agent.screen import reading
from corebank_agent.screen.conditions import labels_of, mismatch
from corebank_agent.screen.resolver import resolve
from corebank_agent.screen.templates import Bindings

BINDINGS = Bindings({"number": "20455"})
DETAILS = {
    "Loan Number": "20455",
    "Borrower": "Renée Müller",
    "Original Amount": "$25,000.00",
    "Principal Balance": "$9,104.20",
    "Status": "Current",
    "Next Due Date": "02/03/2027",
}
TYPES = {"Borrower": "string", "Principal Balance": "money", "Status": "string", "Next Due Date": "date"}
ANSWER = dict(zip(TYPES, ("Renée Müller", "9104.20", "Current", "2027-02-03"), strict=True))
HEADING = "<h2>Loan Detail</h2>"
SCREEN = Screen(
    shows=[{"text": "Loan Detail"}],
    record=[{"at": {"relation": "row_of", "text": "Loan Number"}, "shows": "{number}"}],
    labels=list(DETAILS),
)
VIEW = Target(
    role="link",
    name={"value": "View"},
    anchor={"relation": "grid", "key": "{number}", "key_column": "Loan Number"},
)


class Stopped(str):
    """The code of a stop, where a value might have been."""


def cases(name):
    return YAML(typ="safe").load(Path(__file__).with_name("cases") / f"{name}.yaml")


def cell(label, container=None):
    return Target(role="cell", anchor={"relation": "row_of", "text": label}, scope={"container": container})


def field(label, role="textbox"):
    return Target(role=role, name={"value": label}, anchor={"relation": "row_of", "text": label})


def read(snapshot, target, kind="string", labels=(), bindings=BINDINGS):
    try:
        text = reading.text_at(target, resolve(target, snapshot, bindings, labels).node, bindings)
        return reading.typed(text, ColumnSpec(type=kind), "en_US", "here")
    except Stop as stop:
        return Stopped(stop.code)


def look_up(snapshot):
    """Each output as a replay reads it, once the screen has shown the right record."""
    if stop := mismatch(SCREEN, snapshot, BINDINGS):
        return dict.fromkeys(TYPES, Stopped(stop.code))
    labels = labels_of(SCREEN, BINDINGS)
    return {label: read(snapshot, cell(label, "Loan Detail"), kind, labels) for label, kind in TYPES.items()}


def which(snapshot, target, bindings=BINDINGS):
    """The name attribute of the field or button that a target finds, or the fragment of its link."""
    try:
        node = resolve(target, snapshot, bindings).node
    except Stop as stop:
        return Stopped(stop.code)
    if "href" in node.extra:
        return node.extra["href"].partition("#")[2]
    return node.extra["css"].split('"')[1] if "css" in node.extra else node.name


def lay_out(layout, pairs):
    """A layout of cases/layouts.yaml, filled with these labels and values."""
    across = layout.get("across", 1)
    rows = []
    for start in range(0, len(pairs), across):
        group = list(enumerate(pairs))[start : start + across]
        for part in (layout["pair"], *filter(None, [layout.get("under")])):
            cells = (
                part.replace("LABEL", k).replace("VALUE", v).replace("ID", f"f{n}") for n, (k, v) in group
            )
            rows.append(layout.get("row", "CELLS").replace("CELLS", "".join(cells)))
    return layout.get("around", "ROWS").replace("ROWS", "".join(rows))


def results(grid, numbers, order=(0, 1, 2), borrower="Ann Lee"):
    """A layout of cases/grids.yaml, with a row for each number."""

    def line(part, texts):
        return "".join(grid[part].replace("TEXT", texts[column]) for column in order)

    rows = "".join(
        grid["row"].replace("CELLS", line("cell", [number, borrower, f'<a href="#{n}">View</a>']))
        for n, number in enumerate(numbers)
    )
    heads = line("head", ["Loan Number", "Borrower", ""])
    return "<h2>Results</h2>" + grid["around"].replace("HEADS", heads).replace("ROWS", rows) + "<p>End</p>"
