"""The two flows that write. Each is a form, a review page and a receipt."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from fastapi import APIRouter, Response

from mockapp.bank import ACCOUNT_SUFFIXES, STOP_REASONS, Member, Refusal
from mockapp.screen import Html, Value, hidden, message, select, tag, textbox
from mockapp.visit import Operator, Visit

router = APIRouter()
AMOUNT = re.compile(r"\$?([0-9]{1,9}|[0-9]{1,3}(,[0-9]{3}){1,2})(\.[0-9]{1,2})?")


@dataclass(frozen=True)
class Order:
    """A form that has passed its checks: what to show of it, and how to post it."""

    details: dict[str, Value]
    post: Callable[[], str]


def _transfer_fields(visit: Visit) -> dict[str, Html]:
    return {
        "From Account": select("fromacct", ACCOUNT_SUFFIXES, visit["fromacct"]),
        "To Account": select("toacct", ACCOUNT_SUFFIXES, visit["toacct"]),
        "Amount": textbox("amt", visit["amt"]),
    }


def _transfer(visit: Visit, member: Member) -> Order:
    source, target, typed = visit["fromacct"], visit["toacct"], visit["amt"].strip()
    if source == target or not {source, target} <= ACCOUNT_SUFFIXES.keys():
        raise Refusal("Choose two different accounts.")
    member.require(source, target)
    amount = Decimal(re.sub("[$,]", "", typed) if AMOUNT.fullmatch(typed) else 0).quantize(Decimal("0.01"))
    if not amount:
        raise Refusal("Enter an amount greater than zero, such as 25.00.")
    return Order(
        {"From Account": source, "To Account": target, "Amount": amount},
        lambda: visit.desk.bank.transfer(member, source, target, amount),
    )


def _stop_fields(visit: Visit) -> dict[str, Html]:
    return {
        "Check Number": textbox("chkno", visit["chkno"]),
        "Reason": select("reason", STOP_REASONS, visit["reason"]),
    }


def _stop(visit: Visit, member: Member) -> Order:
    check, reason = visit["chkno"].strip(), visit["reason"]
    member.require("Checking")
    if not re.fullmatch("[0-9]{1,8}", check):
        raise Refusal("Enter a check number of up to eight digits.")
    if reason not in STOP_REASONS:
        raise Refusal("Choose a reason.")
    return Order(
        {"Check Number": check, "Reason": reason},
        lambda: visit.desk.bank.stop_payment(member, check, reason),
    )


@dataclass(frozen=True)
class Flow:
    path: str
    title: str
    noun: str
    fields: Callable[[Visit], dict[str, Html]]
    check: Callable[[Visit, Member], Order]

    def _form(self, visit: Visit, problem: str = "", status: int = 200) -> Response:
        fields = {"Member Number": textbox("memno", visit["memno"])} | self.fields(visit)
        form = visit.screen.form(f"{self.path}/review", "Continue", fields)
        return visit.screen.page(self.title, message(problem), form, status=status)

    def _order(self, visit: Visit) -> tuple[Order, list[dict[str, Value]]]:
        member = visit.desk.bank.member(visit["memno"])
        order = self.check(visit, member)
        shown: dict[str, Value] = {"Member Number": member.number, "Name": member.name, **order.details}
        return order, [{label: value} for label, value in shown.items()]

    async def start(self, visit: Operator) -> Response:
        return self._form(visit)

    async def review(self, visit: Operator) -> Response:
        screen = visit.screen
        try:
            _, rows = self._order(visit)
        except Refusal as refusal:
            return self._form(visit, str(refusal), refusal.status)
        buttons = tag("p", screen.button("Confirm"), screen.link("Cancel", self.path), class_="links")
        return screen.page(
            f"Review {self.noun}",
            message("Check the details below. Nothing has been posted yet.", "hint"),
            screen.pairs(*rows),
            tag("form", hidden(visit.fields), buttons, method="post", action=f"{self.path}/confirm"),
        )

    async def confirm(self, visit: Operator) -> Response:
        screen = visit.screen
        try:
            order, rows = self._order(visit)
            confirmation = order.post()
        except Refusal as refusal:
            return screen.page(f"{self.noun} Refused", message(str(refusal)), status=refusal.status)
        return screen.page(
            f"{self.noun} Receipt",
            message(f"The {self.noun.lower()} has been posted.", "done"),
            screen.pairs({"Confirmation Number": confirmation}, *rows),
        )


for flow in (
    Flow("/transfer", "Transfer Funds", "Transfer", _transfer_fields, _transfer),
    Flow("/stop", "Stop Payment", "Stop Payment", _stop_fields, _stop),
):
    router.get(flow.path)(flow.start)
    router.post(f"{flow.path}/review")(flow.review)
    router.post(f"{flow.path}/confirm")(flow.confirm)
