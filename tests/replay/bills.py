"""Bills whose lines are entered in many ways, and a list of invoices to tick. Each keeps what it is sent."""

import json
from html import escape
from urllib.parse import parse_qsl

from tests.replay.site import form, page, pairs

LINES = [{"item": "Fuel", "amount": "25.00"}, {"item": "Ink", "amount": "3.00"}]
SAVED = {"1003": [("Power", "1250.75")]}
SEARCH = page("Account Search", form("/show", pairs(Account_Number="<input name=account>"), "Search", "get"))


def task(name, goal="Open the bill of an account and add each line to it.", **table):
    lines = {"type": "table", "columns": {"item": "string", "amount": "money"}, "example": LINES} | table
    return {
        "id": f"bills.{name}",
        "goal": goal,
        "writes": True,
        "inputs": {"account_number": "1001", "lines": lines},
        "outputs": {"receipt_number": "string"},
        "check_with": [{"account_number": "1002"}],
    }


def lines(count):
    return [{"item": f"Part {n}", "amount": f"{n}.50"} for n in range(1, count + 1)]


def row(*cells, tag="td"):
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"


def box(name, value="", more=""):
    return f'<input name="{name}" value="{escape(value)}" {more}>'


class Bill:
    """Four lines, numbered in their fields' names."""

    room, script, buttons = 4, "", ""

    def __init__(self):
        self.stored = []
        self.pages = {"/": SEARCH, "/show": self.show, "/save": self.save}

    def line(self, n, item="", amount=""):
        return row(box(f"item_{n}", item), box(f"amount_{n}", amount))

    def listed(self, held):
        rows = "".join(self.line(n, *each) for n, each in enumerate(held, 1))
        return f"<table id=list>{row('Item', 'Amount', tag='th')}{rows}</table>"

    def start(self, saved):
        return [*saved, *[()] * (self.room - len(saved))]

    def show(self, asked, held=None):
        account = asked["account"]
        content = self.listed(held or self.start(SAVED.get(account, [])))
        content += f"<input type=hidden name=account value={account}>{self.buttons}"
        bill = pairs(Account_Number=account) + form("/save", content, "Save")
        return page("Bill", bill + f"<script>{self.script}</script>" * bool(self.script))

    def sent(self, asked):
        fields = parse_qsl(asked.body.decode(), keep_blank_values=True)
        columns = ([text for name, text in fields if word in name] for word in ("item", "amount"))
        return [each for each in zip(*columns, strict=True) if any(each)]

    def save(self, asked):
        self.stored.append(self.sent(asked))
        said = f"<p>{len(self.stored[-1])} lines have been saved.</p>"
        return page("Receipt", said + pairs(Receipt_Number=f"R-{7000 + len(self.stored)}"))


class OneName(Bill):
    """The fields of a column share a name, and saved lines are text."""

    def line(self, n, item="", amount=""):
        if item:
            return row(
                item + box("item[]", item, "type=hidden"), amount + box("amount[]", amount, "type=hidden")
            )
        return row(box("item[]"), box("amount[]"))


class RoundTrip(Bill):
    """The server adds a line, once the last one is filled."""

    buttons = "<input type=submit name=do value=Update>"

    def start(self, saved):
        return [*saved, ()]

    def save(self, asked):
        return self.show(asked, [*self.sent(asked), ()]) if asked["do"] else super().save(asked)


class SavesEachLine(RoundTrip):
    def __init__(self):
        super().__init__()
        self.kept = []

    def start(self, saved):
        return [*self.kept, ()]

    def save(self, asked):
        self.kept = self.sent(asked)
        return super().save(asked)


class AddButton(Bill):
    """A script adds a line with a random id and a quantity. There is none at first."""

    buttons = "<button type=button onclick=add()>Add line</button>"
    script = """function add() {
      const id = Math.random().toString(36).slice(2), cell = (name, value = "") =>
        `<td><input name="lines[${id}][${name}]" value="${value}">`;
      list.insertRow().innerHTML = cell("item") + cell("amount") + cell("count", 1);
    }"""

    def start(self, saved):
        return saved

    def line(self, n, item, amount):
        cells = {"item": item, "amount": amount, "count": "1"}
        return row(*(box(f"lines[{n}][{name}]", text) for name, text in cells.items()))

    def listed(self, held):
        return super().listed(held).replace("Amount</th>", "Amount</th><th>Quantity</th>")


class Grows(Bill):
    """A line appears when the last one is typed in. The lines are blocks, and the page sends them as JSON."""

    script = """
      const last = () => list.lastElementChild;
      list.onchange = (event) => {
        if (!last().contains(event.target)) return;
        list.append(last().cloneNode(true));
        for (const each of last().children) each.value = "";
      };
      document.forms[0].onsubmit = async (event) => {
        event.preventDefault();
        const rows = [...list.children].map((line) => [...line.children].map((each) => each.value));
        const lines = rows.filter(([item]) => item).map(([item, amount]) => ({item, cents: amount * 100}));
        const body = JSON.stringify({account: event.target.account.value, lines});
        document.body.innerHTML = await (await fetch("/save", {method: "POST", body})).text();
      };"""

    def start(self, saved):
        return [*saved, ("", "")]

    def listed(self, held):
        line = '<div><input placeholder=Item value="{}"> <input placeholder=Amount value="{}"></div>'
        return f"<div id=list>{''.join(line.format(*each) for each in held)}</div>"

    def sent(self, asked):
        return [(each["item"], f"{each['cents'] / 100:.2f}") for each in json.loads(asked.body)["lines"]]


class Blocks(Bill):
    """Each line is a block of labelled fields. The bill has an amount of its own above them."""

    def listed(self, held):
        line = "<fieldset><p><label>Item {0} {1}</label><p><label>Amount {0} {2}</label></fieldset>"
        cells = ((n, *(each or ("", ""))) for n, each in enumerate(held, 1))
        blocks = (line.format(n, box(f"item_{n}", item), box(f"amount_{n}", cost)) for n, item, cost in cells)
        return f"<p><label>Amount {box('paid')}</label></p>{''.join(blocks)}"


class Suggests(Bill):
    """An item counts only if it is picked from what its field suggests."""

    script = """list.oninput = ({target}) => {
      if (!target.name.startsWith("item")) return;
      document.querySelector("ul")?.remove();
      const offered = document.body.appendChild(document.createElement("ul"));
      offered.innerHTML = ["", "s"].map((end) => `<li role=option>${target.value}${end} (in stock)`).join("");
      offered.role = "listbox";
      offered.onclick = (event) => { target.value = event.target.textContent; offered.remove() };
    }"""

    def sent(self, asked):
        picked = ((item.removesuffix(" (in stock)"), cost) for item, cost in super().sent(asked))
        return [
            each
            for each, raw in zip(picked, super().sent(asked), strict=True)
            if each != raw or "Power" in raw
        ]


class EntryLine(Bill):
    """One line to type in. Its button moves what it holds into a list above it."""

    buttons = "<button type=button onclick=add()>Add</button>"
    script = """function add() {
      list.insertRow().innerHTML = [["item", what], ["amount", cost]].map(([name, box]) =>
        `<td>${box.value}<input type=hidden name=${name} value="${box.value}">`).join("");
      what.value = cost.value = "";
    }"""
    line = OneName.line

    def start(self, saved):
        return saved

    def listed(self, held):
        return super().listed(held) + pairs(Item="<input id=what>", Amount="<input id=cost>")


class Review(RoundTrip):
    """The lines are sent to a review screen, and its button sends only a token."""

    room, buttons, start = 4, "", Bill.start

    def show(self, asked):
        return super().show(asked).replace('value="Save"', 'value="Continue"')

    def save(self, asked):
        if asked["draft"]:
            asked.body = self.draft
            return Bill.save(self, asked)
        self.draft = asked.body
        listed = row("Item", "Amount", tag="th") + "".join(row(*each) for each in self.sent(asked))
        content = pairs(Account_Number=asked["account"]) + f"<table>{listed}</table>"
        return page("Review", content + form("/save", "<input type=hidden name=draft value=d1>", "Confirm"))


class Invoices(Bill):
    """Open invoices, each with a checkbox that sends its id."""

    numbers = ("INV-1", "INV-10", "INV-2", "INV-3", "INV-4")
    ticked = ()

    def tick(self, n):
        return (
            f"<input type=checkbox name=pay value={900 + n} {'checked' * (self.numbers[n] in self.ticked)}>"
        )

    def listed(self, held):
        rows = (row(self.tick(n), number, f"{n + 1}0.00") for n, number in enumerate(self.numbers))
        return f"<table>{row('<input type=checkbox>', 'Invoice', 'Due', tag='th')}{''.join(rows)}</table>"

    def sent(self, asked):
        return [
            self.numbers[int(text) - 900] for name, text in parse_qsl(asked.body.decode()) if name == "pay"
        ]


class Labelled(Invoices):
    """The same without a table."""

    def listed(self, held):
        return "".join(
            f"<p><label>{self.tick(n)} {each} (open)</label>" for n, each in enumerate(self.numbers)
        )


class PartPayments(Invoices):
    """Each row has fields of its own: a checkbox, an amount and a choice."""

    def listed(self, held):
        ways = "<option value=''>Choose<option value=7>ACH - next day<option value=8>Wire - same day"
        rows = (
            row(
                f"<input type=checkbox name=on_{n}>",
                each,
                box(f"pay_{n}"),
                f"<select name=by_{n}>{ways}</select>",
            )
            for n, each in enumerate(self.numbers)
        )
        return f"<table>{row('Select', 'Invoice', 'Amount', 'Method', tag='th')}{''.join(rows)}</table>"

    def sent(self, asked):
        numbered = enumerate(self.numbers)
        return [(each, asked[f"pay_{n}"], asked[f"by_{n}"]) for n, each in numbered if asked[f"on_{n}"]]
