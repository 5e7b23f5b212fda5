"""A form sets three things, and the application saves only some of them. No such write may be verified."""

import pytest

from tests.replay.site import Reply, form, page, pairs, serve

TASK = {
    "writes": True,
    "inputs": {"number": "1001", "limit": {"example": "250.00", "type": "money"}, "note": "Geprüft"},
    "check_with": [{"number": "1002", "limit": "40.10", "note": "Erhöht"}],
}
MOVES = [
    ("type", "Konto", "{number}"),
    ("click", "Suchen"),
    ("click", "Bearbeiten"),
    ("type", "Limit", "{limit}"),
    ("select", "Status", "Gesperrt"),
    ("type", "Notiz", "{note}"),
    ("click", "Speichern"),
]
# How the application answers, given the fields that it saved and those that it refused.
ANSWERS = {
    "a_line_for_each_change": lambda saved, refused: "".join(
        f"<p>{each} wurde geändert.</p>" for each in saved
    ),
    "a_count": lambda saved, refused: f"<p>{len(saved)} Felder wurden gespeichert.</p>",
    "a_second_message": lambda saved, refused: (
        "<p>Daten gespeichert.</p>" + "<p>Teilweise ignoriert.</p>" * len(refused)
    ),
    "the_usual_message": lambda saved, refused: "<p>Daten gespeichert.</p>",
    "no_message": lambda saved, refused: "",
}


class Accounts:
    """With `in_boxes`, a save leads back to the form. Otherwise it leads to the record's page."""

    def __init__(self, answer, in_boxes):
        self.records = {
            n: {"Limit": "10.00", "Status": "Aktiv", "Notiz": "Neu"} for n in map(str, range(1001, 1009))
        }
        self.refuses, self.message, self.answer, self.after = [], "", answer, "/edit" if in_boxes else "/show"
        find = page("Suche", form("/show", pairs(Konto="<input name=n>"), "Suchen", "get"))
        self.pages = {"/": find, "/show": self.show, "/edit": self.edit, "/save": self.save}

    def screen(self, title, content):
        message, self.message = self.message, ""
        return page(title, f"{message}{content}")

    def show(self, asked):
        link = f"<p><a href=/edit?n={asked['n']}>Bearbeiten</a></p>"
        return self.screen("Kontoblatt", pairs(Konto=asked["n"], **self.records[asked["n"]]) + link)

    def edit(self, asked):
        record = self.records[asked["n"]]
        options = "".join(
            f"<option{' selected' * (each == record['Status'])}>{each}" for each in ("Aktiv", "Gesperrt")
        )
        boxes = {name: f"<input name={name} value='{value}'>" for name, value in record.items()}
        boxes["Status"] = f"<select name=Status>{options}</select>"
        hidden = f"<input type=hidden name=n value={asked['n']}>"
        return self.screen(
            "Konto ändern", form("/save", pairs(Konto=asked["n"], **boxes) + hidden, "Speichern")
        )

    def save(self, asked):
        saved = {name: asked[name] for name in self.records[asked["n"]] if name not in self.refuses}
        self.records[asked["n"]] |= saved
        self.message = self.answer(saved, self.refuses)
        return Reply("", 303, {"Location": f"{self.after}?n={asked['n']}"})


@pytest.mark.parametrize("in_boxes", [False, True], ids=["record", "form"])
@pytest.mark.parametrize("answer", ANSWERS)
def test_only_a_write_that_is_saved_whole_is_verified(bench, answer, in_boxes):
    accounts, name = Accounts(ANSWERS[answer], in_boxes), f"konten.{answer}_{in_boxes:d}"
    effects = {}
    with serve(accounts.pages) as site:
        bench.discover(TASK | {"id": name}, site.url, MOVES)
        for number, refused in enumerate(["nothing", "Limit", "Status", "Notiz"], 1003):
            accounts.refuses = [refused] * (refused != "nothing")
            inputs = {"number": str(number), "limit": "77.25", "note": "Angerufen"}
            effects[refused] = bench.replay(name, site.url, inputs).effect
    assert effects == {"nothing": "verified", "Limit": "unknown", "Status": "unknown", "Notiz": "unknown"}


def test_a_number_that_has_gained_words_confirms_nothing(bench):
    suffix = {"3": "", "4": "", "5": "", "6": " RÜCKSTAND", "7": " (abgelehnt)"}

    def issue(asked):
        shown = pairs(Teil=asked["t"], Menge=f"{asked['m']} St{suffix[asked['m']]}")
        return page("Entnahme", f"<p>Die Entnahme wurde gebucht.</p>{shown}")

    start = page("Lager", form("/issue", pairs(Teil="<input name=t>", Menge="<input name=m>"), "Buchen"))
    inputs = {"part": "T-100", "count": {"example": "3", "type": "integer"}}
    task = {
        "id": "lager.issue",
        "writes": True,
        "inputs": inputs,
        "check_with": [{"part": "T-200", "count": "4"}],
    }
    with serve({"/": start, "/issue": issue}) as site:
        bench.discover(
            task, site.url, [("type", "Teil", "{part}"), ("type", "Menge", "{count}"), ("click", "Buchen")]
        )
        effects = [bench.replay(task["id"], site.url, {"part": "T-300", "count": n}).effect for n in "567"]
    assert effects == ["verified", "unknown", "unknown"]
