"""What the console's discovery pages ask for. A discovery lives in the process that started it."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, Response, WebSocket, WebSocketDisconnect
from pydantic import Field, StrictBool
from starlette.requests import HTTPConnection

from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners import default_planner
from corebank_agent.discovery.task import Task, load_task
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.handoff.messages import Message, Wheel
from corebank_agent.replay.result import Result
from corebank_agent.service.api.access import Admin, CurrentNode, Operator, require_operator, still_valid
from corebank_agent.service.api.parameters import WORD, Body, Id, Note
from corebank_agent.service.console.discovery_host import Hosted, Json
from corebank_agent.service.mcp_discovery import MOST_DISCOVERIES
from corebank_agent.service.node import Node

MOST_KEPT = 50
MOST_TASK_CHARACTERS = 100_000
_STOPPING_SECONDS = 30
_Coordinate = Annotated[float, Field(ge=0, le=100_000)]


class Discoveries:
    def __init__(self) -> None:
        self.all: dict[str, Hosted] = {}
        self.takes_more = True
        self._running: set[asyncio.Task[Result]] = set()

    def start(self, hosted: Hosted) -> asyncio.Task[Result]:
        if not self.takes_more:
            message = "This console is for one discovery. Start others under `corebank serve`."
            raise CorebankError("forbidden", message)
        if len(self._running) >= MOST_DISCOVERIES:
            message = f"{MOST_DISCOVERIES} discoveries are running, which is the limit. Stop one first."
            raise CorebankError("bad_request", message)
        for run_id in [run_id for run_id, each in self.all.items() if each.result][:-MOST_KEPT]:
            del self.all[run_id]
        self.all[hosted.run_id] = hosted
        task = asyncio.create_task(hosted.run())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def close(self) -> None:
        for hosted in self.all.values():
            hosted.stop()
        if self._running:
            await asyncio.wait(self._running, timeout=_STOPPING_SECONDS)


async def _discoveries(connection: HTTPConnection) -> Discoveries:
    discoveries: Discoveries = connection.app.state.discoveries
    return discoveries


All = Annotated[Discoveries, Depends(_discoveries)]


async def _hosted(discoveries: All, run_id: Id) -> Hosted:
    if run_id not in discoveries.all:
        message = f"This service holds no discovery {run_id}. See `corebank show {run_id}` for its evidence."
        raise CorebankError("run_not_found", message)
    return discoveries.all[run_id]


One = Annotated[Hosted, Depends(_hosted)]


async def _driven(hosted: One, who: Admin) -> AsyncIterator[Hosted]:
    if who.name != hosted.driver:
        raise CorebankError("forbidden", f"{hosted.driver} shows this task. One person drives at a time.")
    try:
        yield hosted
    except Stop as stop:
        raise CorebankError("bad_request", hosted.discovery.redactor.text(stop.message)) from None


Driven = Annotated[Hosted, Depends(_driven)]


async def _not_stored(response: Response) -> None:
    response.headers["Cache-Control"] = "no-store"


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.discoveries = Discoveries()
    yield
    await app.state.discoveries.close()


router = APIRouter(
    prefix="/console/discoveries",
    include_in_schema=False,
    dependencies=[Depends(require_operator), Depends(_not_stored)],
    lifespan=_lifespan,
)


class Start(Body):
    task: str = Field(max_length=MOST_TASK_CHARACTERS, repr=False)
    planner: Literal["human", "local", "llm"]
    deployment: str | None = Field(default=None, pattern=WORD)


class Pointing(Body):
    at: tuple[_Coordinate, _Coordinate]


class Picking(Body):
    view: int
    node: str = Field(max_length=12)


class Showing(Body):
    view: int
    moves: list[Move] = Field(min_length=1, max_length=2, repr=False)


class Verdict(Body):
    card: int
    approved: StrictBool
    note: Note = ""


class Answer(Body):
    card: int
    text: str | None = Field(default=None, max_length=2000, repr=False)
    hand_over: StrictBool = False


@router.get("")
async def listed(discoveries: All) -> Json:
    summaries = [each.summary() for each in reversed(discoveries.all.values())]
    return {"discoveries": summaries, "takes_more": discoveries.takes_more, "planner": default_planner()}


@router.post("")
async def start(node: CurrentNode, discoveries: All, who: Admin, body: Start) -> Json:
    def prepare() -> Hosted:
        task, where = _task_from(body.task), node.runs.deployment(body.deployment)
        return Hosted(node.settings, task, where, body.planner, who.name)

    hosted = await asyncio.to_thread(prepare)
    discoveries.start(hosted)
    return hosted.summary()


def _task_from(text: str) -> Task:
    with tempfile.TemporaryDirectory(prefix="corebank-task-") as folder:
        path = Path(folder) / "task.yaml"
        path.write_text(text, encoding="utf-8", errors="replace")
        try:
            task = load_task(path)
        except CorebankError as error:
            raise CorebankError("bad_request", error.message.replace(str(path), "The task")) from None
    if any(spec.type == "file" for spec in task.inputs.values()):
        raise CorebankError("bad_request", "A task with a file input must be started at a shell.")
    return task


@router.get("/{run_id}")
async def page(node: CurrentNode, hosted: One) -> Json:
    shown = hosted.page()
    return shown | {"review": await asyncio.to_thread(_review, node, shown["result"])}


def _review(node: Node, result: Result | None) -> Json | None:
    if result is None or result.status != "success":
        return None
    entry = next((each for each in node.runs.catalog.entries() if each.ref == result.capability), None)
    try:
        report = (node.settings.home / str(result.evidence) / "report.md").read_text(encoding="utf-8")
    except OSError:
        report = "The report is no longer in the evidence."
    return {"report": report, "state": entry and entry.state, "approved_by": entry and entry.approved_by}


@router.post("/{run_id}/point")
async def point(hosted: Driven, body: Pointing) -> Json:
    return await hosted.human.point(body.at)


@router.post("/{run_id}/pick")
async def pick(hosted: Driven, body: Picking) -> Json:
    return await hosted.human.pick(body.view, body.node)


@router.post("/{run_id}/move")
async def move(hosted: Driven, body: Showing) -> None:
    await hosted.human.choose(hosted.driver, body.view, body.moves)


@router.post("/{run_id}/scroll")
async def scroll(hosted: Driven, body: Wheel) -> None:
    await hosted.human.scroll(body.at, body.by)


@router.post("/{run_id}/close_popup")
async def close_popup(hosted: Driven) -> None:
    await hosted.human.close_popup()


@router.post("/{run_id}/hand_back")
async def hand_back(hosted: Driven) -> None:
    if hosted.discovery.planner is hosted.human:
        raise CorebankError("bad_request", "There is no other planner to hand back to.")
    await hosted.human.hand_back()


@router.post("/{run_id}/answer")
async def answer(hosted: One, who: Admin, body: Answer) -> None:
    hosted.answer(body.card, who.name, body.text, hand_over=body.hand_over)


@router.post("/{run_id}/write")
async def decide_on_write(hosted: One, who: Operator, body: Verdict) -> None:
    hosted.decide(body.card, who.name, body.approved, body.note)


@router.post("/{run_id}/stop")
async def stop(hosted: One) -> None:
    hosted.stop()


@router.post("/{run_id}/approve")
def approve(node: CurrentNode, hosted: One, who: Admin) -> None:
    if hosted.result is None or hosted.result.status != "success":
        raise CorebankError("bad_request", "This discovery has sealed no capability.")
    node.runs.catalog.approve(hosted.result.capability, who.name)


class _Watching:
    """A link that can only ask for pictures: raw input would change the screen and leave no step."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket

    async def send(self, message: Message) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            await (self._socket.close() if message["type"] == "ended" else self._socket.send_json(message))

    async def receive(self) -> Message | None:
        heard: Any = await self._socket.receive()
        return {"type": "seen"} if heard.get("text") and await still_valid(self._socket) else None


@router.websocket("/{run_id}/live")
async def live(socket: WebSocket, discoveries: All, who: Operator, run_id: str) -> None:
    await socket.accept()
    hosted = discoveries.all.get(run_id)
    with suppress(WebSocketDisconnect, RuntimeError):  # Either side may close it first.
        if hosted and hosted.discovery.stage:
            await hosted.discovery.stage.serve(who.name, _Watching(socket))
        await socket.close()
