"""The frameset, its menu, and signing on and off."""

from fastapi import APIRouter, Response

from mockapp.bank import Refusal
from mockapp.desk import COOKIE
from mockapp.screen import Html, Screen, message, tag, textbox
from mockapp.visit import Anyone, redirect

router = APIRouter()
MENU = {
    "Member Search": "/search",
    "Stop Payment": "/stop",
    "Transfer Funds": "/transfer",
    "Approval Queue": "/approvals",
    "Sign Off": "/signoff",
}


@router.get("/")
async def frameset(visit: Anyone) -> Response:
    frames = '<frame name="nav" src="/nav" noresize><frame name="content" src="/search">'
    body = Html(f'<frameset cols="210,*" border="0">{frames}</frameset>')
    return visit.screen.document(f"MemberDesk - {visit.screen.skin.institution}", body)


@router.get("/nav")
async def nav(visit: Anyone) -> Response:
    screen = visit.screen
    links = [tag("tr", tag("td", screen.link(text, path, target="content"))) for text, path in MENU.items()]
    lookup = tag(
        "table",
        tag("tr", tag("td", screen.label("Member Number")), tag("td", textbox("memno", size=6))),
        tag("tr", tag("td", screen.button("Search"), colspan=2, align="right")),
        width="100%",
    )
    body = tag(
        "body",
        tag("div", "MemberDesk", class_="logo"),
        tag("table", *links, class_="menu", width="100%", cellspacing=0),
        tag("form", screen.section("Quick Search"), lookup, action="/member", target="content"),
        class_="nav",
    )
    return screen.document("MemberDesk - Menu", body)


def _sign_on_page(screen: Screen, problem: str) -> Response:
    fields = {"Operator ID": textbox("opid"), "Password": textbox("passwd", kind="password")}
    warning = message("For authorized personnel only. All activity is recorded.", "hint")
    return screen.page(
        "Operator Sign On", message(problem), screen.form("/signon", "Sign On", fields), warning
    )


@router.get("/signon")
async def sign_on_form(visit: Anyone) -> Response:
    problem = "Your session has expired. Please sign on again." if visit["expired"] else ""
    return _sign_on_page(visit.screen, problem)


@router.post("/signon")
async def sign_on(visit: Anyone) -> Response:
    try:
        token = visit.desk.sign_on(visit["opid"], visit["passwd"])
    except Refusal as refusal:
        return _sign_on_page(visit.screen, str(refusal))
    response = redirect("/verify" if visit.desk.sessions[token].needs_code else "/search")
    response.set_cookie(COOKIE, token, httponly=True)
    return response


def _code_page(screen: Screen, problem: str = "") -> Response:
    form = screen.form("/verify", "Verify", {"One-Time Code": textbox("otp", size=8)})
    hint = message("Enter the six digits shown on your security token.", "hint")
    return screen.page("Security Check", message(problem), form, hint)


@router.get("/verify")
async def code_form(visit: Anyone) -> Response:
    return _code_page(visit.screen) if visit.desk.session(visit.token) else redirect("/signon")


@router.post("/verify")
async def verify_code(visit: Anyone) -> Response:
    session = visit.desk.session(visit.token)
    if session is None:
        return redirect("/signon?expired=1")
    try:
        visit.desk.verify_code(session, visit["otp"])
    except Refusal as refusal:
        return _code_page(visit.screen, str(refusal))
    return redirect("/search")


@router.get("/signoff")
async def sign_off(visit: Anyone) -> Response:
    visit.desk.sessions.pop(visit.token, None)
    response = redirect("/signon")
    response.delete_cookie(COOKIE)
    return response
