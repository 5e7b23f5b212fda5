"""Finding a member and reading the record."""

import csv
import io
from math import ceil

from fastapi import APIRouter, Response

from mockapp.bank import ACCOUNT_SUFFIXES, Member, Refusal
from mockapp.screen import Html, Screen, join, message, show, tag, textbox
from mockapp.visit import Operator

router = APIRouter()
PAGE_SIZE = 10
COLUMNS = ("Date", "Description", "Account", "Amount", "Balance")


def search_page(screen: Screen, refusal: Refusal | None = None) -> Response:
    form = screen.form("/member", "Search", {"Member Number": textbox("memno")}, method="get")
    problem, status = (str(refusal), refusal.status) if refusal else ("", 200)
    return screen.page("Member Search", message(problem), form, status=status)


def _identity(screen: Screen, member: Member) -> Html:
    return screen.pairs({"Member Number": member.number, "Name": member.name})


def _links(*links: Html) -> Html:
    return tag("p", *links, class_="links")


@router.get("/search")
async def search(visit: Operator) -> Response:
    return search_page(visit.screen)


@router.get("/member")
async def detail(visit: Operator) -> Response:
    screen, member = visit.screen, visit.desk.bank.member(visit["memno"])
    accounts = [
        (screen.label(account), f"{member.number}-{ACCOUNT_SUFFIXES[account]}", balance)
        for account, balance in member.balances.items()
    ]
    summary = message("This member has no savings account.", "note")
    if "Savings" in member.balances:
        summary = screen.pairs({"Savings Balance": member.balances["Savings"], "As Of": member.as_of})
    return screen.page(
        "Member Detail",
        screen.pairs(
            {"Member Number": member.number, "Name": member.name},
            {"Status": member.status, "Member Since": member.joined},
        ),
        screen.section("Accounts Overview"),
        screen.grid(("Account", "Number", "Balance"), accounts),
        screen.section("Summary"),
        summary,
        _links(
            screen.link("Transaction History", f"/history?memno={member.number}"),
            screen.link("Download Statement", f"/statement?memno={member.number}"),
            screen.link("Stopped Checks", f"/stops?memno={member.number}"),
        ),
    )


@router.get("/history")
async def history(visit: Operator) -> Response:
    screen, member = visit.screen, visit.desk.bank.member(visit["memno"])
    pages = range(1, ceil(len(member.history) / PAGE_SIZE) + 1)
    page = next((each for each in pages if str(each) == visit["page"]), 1)
    entries = member.history[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    turns = [
        screen.link(text, f"/history?memno={member.number}&page={other}")
        for text, other in (("Previous", page - 1), ("Next", page + 1))
        if other in pages
    ]
    return screen.page(
        "Transaction History",
        _identity(screen, member),
        screen.grid(COLUMNS, [(e.posted, e.description, e.account, e.amount, e.balance) for e in entries]),
        _links(tag("span", f"Page {page} of {len(pages)}"), join(*turns)),
        _links(screen.link("Back to Member", f"/member?memno={member.number}")),
    )


@router.get("/statement")
async def statement(visit: Operator) -> Response:
    member = visit.desk.bank.member(visit["memno"])
    text = io.StringIO()
    rows = [(show(e.posted), e.description, e.account, e.amount, e.balance) for e in member.history]
    csv.writer(text).writerows([COLUMNS, *rows])
    disposition = f'attachment; filename="statement-{member.number}.csv"'
    return Response(text.getvalue(), media_type="text/csv", headers={"Content-Disposition": disposition})


@router.get("/stops")
async def stopped_checks(visit: Operator) -> Response:
    screen, member = visit.screen, visit.desk.bank.member(visit["memno"])
    rows = [
        (stop["check_number"], stop["reason"], stop["confirmation"])
        for stop in visit.desk.bank.stop_payments
        if stop["member_number"] == member.number
    ]
    return screen.page(
        "Stopped Checks",
        _identity(screen, member),
        screen.grid(("Check Number", "Reason", "Confirmation Number"), rows),
        _links(screen.link("Back to Member", f"/member?memno={member.number}")),
    )
