"""A form around some widgets, whose task is to fill it in and save it."""

from collections import defaultdict
from contextlib import contextmanager
from email import message_from_bytes
from urllib.parse import parse_qs

from corebank_agent.replay.request import Request
from tests.replay.bench import ending
from tests.replay.site import page, pairs, serve


class Form:
    """The account's number comes last, where a list that was left open would cover it."""

    def __init__(self, bench, site, name):
        self.bench, self.site, self.id = bench, site, f"fields.{name}"

    def task(self, inputs):
        return {
            "id": self.id,
            "goal": "Save the entry of an account and read the receipt number.",
            "writes": True,
            "inputs": inputs | {"account": "1001"},
            "outputs": {"receipt_number": "string"},
            "check_with": [{"account": "1002"}],
        }

    def discover(self, inputs, *moves):
        last = [
            ("type", "Account", "{account}"),
            ("click", "Save"),
            ("read", "Receipt Number", "receipt_number"),
        ]
        self.bench.discover(self.task(inputs), self.site.url, [*moves, *last])

    def save(self, **inputs):
        """The fields that the application was sent or, if it was sent nothing, the code of the stop."""
        self.site.asked = []
        self.last = self.bench.warm(Request(self.id, inputs | {"account": "1003"}, self.site.url))
        saves = self.site.hits("/save")
        assert len(saves) == (self.last.effect == "verified") == (self.last.status == "success"), self.last
        return fields_of(saves[0]) if saves else ending(self.last)


def fields_of(asked):
    """The values of a field that is sent several times are joined by a bar."""
    kind, fields = asked.headers["Content-Type"], defaultdict(list)
    if kind.startswith("multipart/"):
        for part in message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + asked.body).get_payload():
            fields[part.get_param("name", header="content-disposition")].append(part.get_payload())
    else:
        fields = parse_qs(asked.body.decode())
    return {name: "|".join(values) for name, values in fields.items()}


def form_page(rows, script="", head="", more=""):
    fields = pairs(**rows, Account="<input name=account>")
    form = f"<form method=post action=/save {more}>{fields}<input type=submit value=Save></form>"
    return "<!doctype html>" + page("Entry", head + form + (script and f"<script>{script}</script>"))


@contextmanager
def served(bench, name, html, pages=None):
    receipt = page("Receipt", pairs(Receipt_Number="R-7001"))
    with serve({"/": html, "/save": receipt} | (pages or {})) as site:
        yield Form(bench, site, name)
