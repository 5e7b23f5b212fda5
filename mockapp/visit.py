"""One request as the pages see it, and the checks that stand before every signed-on page."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse

from mockapp.desk import COOKIE, Desk
from mockapp.screen import Screen, hidden, message, tag

NOTICE = "End-of-day processing begins at 6:00 PM. Postings made after that time carry the next business day."


class Detour(Exception):
    """Another page is shown in place of the one that was asked for."""

    def __init__(self, response: Response) -> None:
        self.response = response


@dataclass(frozen=True)
class Visit:
    desk: Desk
    screen: Screen
    token: str
    fields: dict[str, str]

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303)


async def _visit(request: Request) -> Visit:
    desk: Desk = request.app.state.desk
    sent = await request.form() if request.method == "POST" else request.query_params
    fields = {name: value for name, value in sent.items() if isinstance(value, str)}
    return Visit(desk, Screen(desk.switches), request.cookies.get(COOKIE, ""), fields)


Anyone = Annotated[Visit, Depends(_visit)]


async def _signed_on(request: Request, visit: Anyone) -> Visit:
    desk, path = visit.desk, request.url.path
    session = desk.session(visit.token)
    if session and desk.switches.expire and desk.switches.expire.take(path):
        del desk.sessions[visit.token]
        session = None
    if session is None:
        raise Detour(redirect("/signon?expired=1" if visit.token else "/signon"))
    if session.needs_code:
        raise Detour(redirect("/verify"))
    return visit


SignedOn = Annotated[Visit, Depends(_signed_on)]


async def _past_notice(request: Request, visit: SignedOn) -> Visit:
    notice, path = visit.desk.switches.notice, request.url.path
    if notice and notice.take(path):
        button = visit.screen.button("Acknowledge")
        resume = tag("form", hidden(visit.fields), button, method=request.method, action=path)
        raise Detour(visit.screen.page("System Notice", message(NOTICE, "note"), resume))
    return visit


Operator = Annotated[Visit, Depends(_past_notice)]
