"""Members: a small application in one frame, whose screens repeat the record's name."""

from tests.replay.site import PASSWORD, USERNAME, Reply, form, page, pairs

NAMES = {"m1001": "Ann Alder", "m1002": "Ben Birch", "m1003": "Cara Cole", "m1004": "Dan Dale"}
LOANS = {
    "m1001": [("L1", "$5.00"), ("L2", "$6.00")],
    "m1002": [("L3", "$7.00"), ("L4", "$8.00")],
    "m1005": [("L5", "$9.00")],
}
MENU = "<p><a href=/members>Members</a> <a href=/archive>Archive</a> <a href=/find>Loans</a></p>"
SIGN_ON = [("type", "User", "{username}"), ("type", "Password", "{password}"), ("click", "Go")]


def screen(title, content=""):
    return page(title, content).replace("<body>", f"<body>{MENU}")


def table(headers, rows):
    lines = ["".join(f"<th>{each}</th>" for each in headers)]
    lines += ["".join(f"<td>{each}</td>" for each in row) for row in rows]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def pages(left_out=False):
    """With `left_out`, a list of no loans has no table."""
    active = dict(NAMES)

    def sign_on(asked):
        assert (asked["u"], asked["p"]) == (USERNAME, PASSWORD)
        return Reply("", 303, {"Location": "/", "Set-Cookie": "sid=1"})

    def home(asked):
        fields = pairs(User="<input name=u>", Password="<input type=password name=p>")
        return (
            screen("Welcome") if asked.headers["Cookie"] else page("Sign On", form("/signon", fields, "Go"))
        )

    def links(path):
        return "".join(f"<p><a href={path}?id={id}>{id} ({name})</a></p>" for id, name in active.items())

    def member(asked):
        id, name = asked["id"], NAMES[asked["id"]]
        retire = form("/retire", f"<input type=hidden name=id value={id}>", "Retire")
        retire = retire.replace("<form", f"<form onsubmit=\"return confirm('Retire {name}?')\"")
        return screen(name, f"<p>Card of {name}, number {id}</p>" + pairs(Due=f"${id[-1]}.00") + retire)

    def retire(asked):
        if asked["id"] == "m1004":
            return screen("Hinweis", "<p>Mitglied hat offene Posten</p>")
        return screen("Members", f"<p>{active.pop(asked['id'])} has been retired.</p>" + links("/member"))

    def loans(asked):
        if asked["id"] not in NAMES | LOANS:
            return screen("Loans", "<p>Mitglied unbekannt</p>")
        rows = [(asked["id"], *loan) for loan in LOANS.get(asked["id"], ())]
        listed = table(("Member", "Loan", "Owed"), rows) if rows or not left_out else ""
        title = f"Found {len(rows)} {'entry' if len(rows) == 1 else 'entries'}"
        return screen(title, listed) if left_out else screen("Loans", f"<p>{len(rows)} Treffer</p>{listed}")

    return {
        "/": home,
        "/signon": sign_on,
        "/members": lambda _: screen("Members", links("/member")),
        "/member": member,
        "/retire": retire,
        "/archive": lambda _: screen("Archive", links("/archived")),
        "/archived": lambda asked: screen("Archived", pairs(Number=asked["id"], Due="$0.00")),
        "/find": screen("Find loans", form("/loans", pairs(Member="<input name=id>"), "Search", "get")),
        "/loans": loans,
    }
