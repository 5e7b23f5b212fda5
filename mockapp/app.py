"""The application, its control route and its server."""

import asyncio
import socket
from importlib.util import find_spec
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect
from uvicorn.protocols.http.h11_impl import H11Protocol

from mockapp.bank import Refusal
from mockapp.desk import Desk
from mockapp.faults import Faults
from mockapp.pages import approvals, frames, members, postings
from mockapp.screen import Screen
from mockapp.switches import Switches
from mockapp.visit import Detour


def _bind_script() -> Path:
    """An owner would copy this file. MemberDesk serves it from where it lies, importing nothing."""
    spec = find_spec("corebank_agent")
    if spec is None or not spec.submodule_search_locations:
        raise ModuleNotFoundError("corebank-actions.js comes with corebank_agent, which is not installed")
    return Path(next(iter(spec.submodule_search_locations)), "surfaces/browser/bind/corebank-actions.js")


def create_app(switches: Switches) -> FastAPI:
    app = FastAPI(openapi_url=None)
    desk = app.state.desk = Desk(switches)
    app.add_middleware(Faults, desk=desk)
    for pages in (frames, members, postings, approvals):
        app.include_router(pages.router)

    @app.exception_handler(Detour)
    async def detour(_request: Request, error: Detour) -> Response:
        return error.response

    @app.exception_handler(Refusal)
    async def no_member(_request: Request, refusal: Refusal) -> Response:
        return members.search_page(Screen(desk.switches), refusal)

    @app.exception_handler(ClientDisconnect)
    async def caller_left(_request: Request, _error: ClientDisconnect) -> Response:
        return Response(status_code=400)

    @app.get("/_control")
    async def records() -> Response:
        return JSONResponse(desk.records())

    @app.post("/_control")
    async def switch(changes: Switches) -> Response:
        desk.switch(changes)
        return JSONResponse(desk.switches.model_dump())

    @app.post("/_control/reset")
    async def reset() -> Response:
        desk.reset()
        return JSONResponse(desk.switches.model_dump())

    @app.get("/static/corebank-actions.js")
    async def bind_script() -> Response:
        return FileResponse(_bind_script())

    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app


class _Protocol(H11Protocol):
    """ASGI cannot close a connection without replying, so the transport is handed to the application."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = self.app_state | {"transport": transport}
        # asyncio skips this for a listener that it did not create, which costs 40 ms a reply.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def listen(port: int, host: str = "127.0.0.1") -> tuple[socket.socket, str]:
    """A listener and its URL. Port 0 takes a free one."""
    listener = socket.create_server((host, port))
    return listener, f"http://{host}:{listener.getsockname()[1]}"


def create_server(switches: Switches) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(switches),
        http=_Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        headers=[("Server", "MemberDesk")],
        timeout_keep_alive=300,
        timeout_graceful_shutdown=1,
    )
    return uvicorn.Server(config)
