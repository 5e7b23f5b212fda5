"""The institution's books: members, accounts, and a record of every posting."""

import random
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal

BUSINESS_DATE = date(2003, 3, 14)
ACCOUNT_SUFFIXES = {"Savings": "S01", "Checking": "D10"}
STOP_REASONS = ("Lost", "Stolen", "Disputed", "Issued in error")
BRANCHES = (
    "Airport", "Downtown", "Eastgate", "Fairview", "Hillcrest", "Lakeside",
    "Midtown", "Northfield", "Old Town", "Parkway", "Southport", "Westwood",
)  # fmt: skip
APPROVAL_LIMIT = Decimal("10000.00")
CREDITS = ("Payroll deposit", "Branch deposit", "Night deposit", "ACH credit")
DEBITS = ("ATM withdrawal", "Branch withdrawal", "ACH debit", "Loan payment")


class Refusal(Exception):
    """The application says no. The text is what the operator reads."""

    def __init__(self, message: str, status: int = 200) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Entry:
    posted: date
    description: str
    account: str
    amount: Decimal
    balance: Decimal


@dataclass
class Member:
    number: str
    name: str
    branch: str
    joined: date
    as_of: date
    balances: dict[str, Decimal]
    status: str = "Active"
    restricted: bool = False
    history: list[Entry] = field(default_factory=list)

    def require(self, *accounts: str) -> None:
        """Refuse unless the member is open for business and holds these accounts."""
        if self.status != "Active":
            raise Refusal("This membership is closed. No postings are allowed.")
        for account in accounts:
            if account not in self.balances:
                raise Refusal(f"This member has no {account.lower()} account.")

    def post(self, account: str, amount: Decimal, description: str) -> None:
        self.balances[account] += amount
        self.as_of = BUSINESS_DATE
        self.history.insert(0, Entry(BUSINESS_DATE, description, account, amount, self.balances[account]))


def _with_history(member: Member, entries: int) -> Member:
    """Work backwards from today's balances, so that the running balance adds up."""
    chance, day, balances = random.Random(member.number), member.as_of, dict(member.balances)
    for _ in range(entries):
        account = chance.choice(sorted(balances))
        amount = Decimal(chance.randrange(1500, 60000)).scaleb(-2)
        if amount > balances[account] or chance.random() < 0.5:
            amount = -amount
        description = chance.choice(CREDITS if amount > 0 else DEBITS)
        member.history.append(Entry(day, description, account, amount, balances[account]))
        balances[account] -= amount
        day -= timedelta(days=chance.randint(1, 5))
    return member


def _balances(**amounts: str) -> dict[str, Decimal]:
    return {account: Decimal(amount) for account, amount in amounts.items()}


def _members() -> dict[str, Member]:
    members = [
        (Member("12345", "Margaret Ellison", "Downtown", date(1994, 6, 21), date(2003, 3, 14),
                _balances(Savings="4210.55", Checking="1325.40")), 27),
        (Member("67890", "Raymond Okafor", "Lakeside", date(1987, 10, 2), date(2003, 3, 13),
                _balances(Savings="18730.00", Checking="2904.17")), 43),
        (Member("24680", "Dolores Whitfield", "Eastgate", date(1991, 2, 11), date(2002, 11, 29),
                _balances(Savings="0.00"), status="Closed"), 6),
        (Member("13579", "Victor Nguyen", "Midtown", date(2001, 8, 30), date(2003, 3, 12),
                _balances(Checking="862.09")), 14),
        (Member("55555", "Helen Strand", "Downtown", date(1979, 4, 16), date(2003, 3, 14),
                _balances(Savings="96114.82"), restricted=True), 9),
    ]  # fmt: skip
    return {member.number: _with_history(member, entries) for member, entries in members}


def _requests() -> dict[str, dict[str, str]]:
    chance, requests = random.Random(2003), {}
    for index in range(240):
        number = str(7001 + index)
        cents = 1_250_000 if number == "7240" else chance.randrange(2500, 480_000)
        requests[number] = {
            "request_number": number,
            "branch": BRANCHES[index % len(BRANCHES)],
            "member_number": chance.choice(("12345", "67890", "13579")),
            "type": chance.choice(("Hold release", "Fee reversal", "Outgoing wire", "Official check")),
            "amount": str(Decimal(cents).scaleb(-2)),
            "status": "Pending",
        }
    return requests


class Bank:
    """Nothing here looks for a duplicate: what is sent twice is posted twice."""

    def __init__(self) -> None:
        self.members = _members()
        self.requests = _requests()
        self.transfers: list[dict[str, str]] = []
        self.stop_payments: list[dict[str, str]] = []
        self.approvals: list[dict[str, str]] = []

    def member(self, number: str) -> Member:
        number = number.strip()
        if not (number.isascii() and number.isdigit()):
            raise Refusal("Enter a member number, using digits only.")
        if number not in self.members:
            raise Refusal("No member matches that number.")
        if self.members[number].restricted:
            raise Refusal("Access denied. You are not authorized to view this member.", status=403)
        return self.members[number]

    def request(self, number: str) -> dict[str, str]:
        if number not in self.requests:
            raise Refusal("No request matches that number.")
        return self.requests[number]

    def transfer(self, member: Member, source: str, target: str, amount: Decimal) -> str:
        if amount > member.balances[source]:
            raise Refusal("Insufficient funds. The transfer was not posted.")
        details = {"from_account": source, "to_account": target, "amount": str(amount)}
        confirmation = _record(self.transfers, "TR", member_number=member.number, **details)
        member.post(source, -amount, f"Transfer to {target} {confirmation}")
        member.post(target, amount, f"Transfer from {source} {confirmation}")
        return confirmation

    def stop_payment(self, member: Member, check: str, reason: str) -> str:
        details = {"check_number": check, "reason": reason}
        return _record(self.stop_payments, "SP", member_number=member.number, **details)

    def decide(self, number: str, decision: str) -> dict[str, str]:
        request = self.request(number)
        if decision == "Approved" and Decimal(request["amount"]) > APPROVAL_LIMIT:
            raise Refusal("The amount is over your approval limit.")
        confirmation = _record(self.approvals, "AP", request_number=number, decision=decision)
        request.update(status=decision, confirmation=confirmation)
        return request


def _record(postings: list[dict[str, str]], prefix: str, **details: str) -> str:
    confirmation = f"{prefix}{100001 + len(postings)}"
    postings.append(details | {"confirmation": confirmation})
    return confirmation
