"""Ledgers: three frames, a look-up and a payment. Most cases are changes to these pages."""

from tests.replay.site import ACCOUNTS, PASSWORD, USERNAME, Reply, form, page, pairs

SIGN_ON = page(
    "Sign On", form("/signon", pairs(User="<input name=u>", Password="<input type=password name=p>"), "Go")
)
FRAMES = (
    '<frameset rows="40,*"><frame name=banner src=/banner><frameset cols="150,*">'
    "<frame name=menu src=/menu><frame name=work src=/home></frameset></frameset>"
)


def sign_on(asked):
    if (asked["u"], asked["p"]) != (USERNAME, PASSWORD):
        return SIGN_ON
    return Reply("", 303, {"Location": "/home", "Set-Cookie": "sid=1"})


def hits(asked):
    if asked["n"] == "4030":
        return Reply(page("Forbidden"), 403)
    rows = "".join(
        f"<tr><td>{number}</td><td>{name}</td><td><a href=/account?n={number}>Open</a></td></tr>"
        for number, (name, _) in ACCOUNTS.items()
        if asked["n"] in ACCOUNTS
    )
    return page("Matches", f"<table><tr><th>Number</th><th>Holder</th><th></th></tr>{rows}</table>")


def account(asked):
    name, balance = ACCOUNTS[asked["n"]]
    return page("Account", pairs(Number=asked["n"], Holder=name, Balance=f"<span id=b>{balance}</span>"))


def review(asked):
    hidden = f"<input type=hidden name=n value={asked['n']}><input type=hidden name=a value={asked['a']}>"
    return page(
        "Review", form("/commit", pairs(Number=asked["n"], Amount=f"${asked['a']}") + hidden, "Confirm")
    )


def commit(asked):
    if float(asked["a"]) > 5000:
        return page("Not Posted", "<p>The amount is over the limit.</p>")
    return page("Posted", pairs(Number=asked["n"], Receipt=f"R-{int(asked['n']) + 500}"))


PAGES = {
    "/": FRAMES,
    "/banner": "<html><body><b id=clock>Ledgers</b></body></html>",
    "/menu": "<body><a target=work href=/find>Accounts</a><br><a target=work href=/pay>Payments</a></body>",
    "/home": lambda asked: page("Welcome") if asked.headers["Cookie"] else SIGN_ON,
    "/signon": sign_on,
    "/find": page("Find", form("/hits", pairs(Name="<input name=q>", Number="<input name=n>"), "Search")),
    "/hits": hits,
    "/account": account,
    "/pay": page("Payment", form("/review", pairs(Number="<input name=n>", Amount="<input name=a>"), "Next")),
    "/review": review,
    "/commit": commit,
    "/tick": "1",
}

SIGN_ON_MOVES = [("type", "User", "{username}"), ("type", "Password", "{password}"), ("click", "Go")]
LOOK_UP = {
    "id": "ledgers.look_up",
    "secrets": ["username", "password"],
    "inputs": {"number": "1001"},
    "outputs": {"holder": "string", "balance": "money"},
    "check_with": [{"number": "1002"}],
    "outcomes": {"not_found": {"number": "9999"}, "forbidden": {"number": "4030"}},
    "interstitials": [{"text": "Nightly notice", "press": "Noted"}],
}
LOOK_UP_MOVES = [
    *SIGN_ON_MOVES,
    ("click", "Accounts"),
    ("type", "Number", "1001"),
    ("click", "Search"),
    ("click", "Open"),
    ("read", "Holder", "holder"),
    ("read", "Balance", "balance"),
]
ANSWER = {"holder": "Renée Roy", "balance": "33.30"}

PAY = {
    "id": "ledgers.pay",
    "secrets": ["username", "password"],
    "writes": True,
    "inputs": {"number": "1001", "amount": {"example": "25.00", "type": "money"}},
    "outputs": {"receipt": "string"},
    "check_with": [{"number": "1002", "amount": "40.10"}],
    "outcomes": {"over_limit": {"amount": "9000.00", "after_write": True}},
}
PAY_MOVES = [
    *SIGN_ON_MOVES,
    ("click", "Payments"),
    ("type", "Number", "{number}"),
    ("type", "Amount", "{amount}"),
    ("click", "Next"),
    ("click", "Confirm"),
    ("read", "Receipt", "receipt"),
]
PAYMENT = {"number": "1003", "amount": "77.25"}
RECEIPT = {"receipt": "R-1503"}
