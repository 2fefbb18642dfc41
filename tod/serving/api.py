"""The JSON API."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Literal

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, ConfigDict, Field

from tod.agent import Conversation
from tod.agent.agent import MAX_CHARACTERS
from tod.agent.report import booking_json, reply_json
from tod.corpus import Row, State
from tod.serving.guard import Guard
from tod.serving.service import Service

_SWEEP_SECONDS = 60


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")
    text: str = Field(max_length=MAX_CHARACTERS, examples=["我想找一家餐厅"])


class Booking(BaseModel):
    domain: str
    entity: Row | None
    details: dict[str, str]
    status: Literal["booked", "refused", "unknown"]
    receipts: dict[str, str]
    reason: str


class Reply(BaseModel):
    text: str
    state: State
    domain: str = Field(description="under discussion; empty before there is one")
    matches: int | None = Field(description="rows of its table that fit the state; null without a table")
    rows: list[Row] = Field(description="the first of those")
    entity: Row | None = Field(description="under discussion")
    acts: list[tuple[str, str, str]] = Field(description="domain, intent, slot")
    booking: Booking | None = Field(description="if the booking callback was called in this turn")
    fallback: bool = Field(description="the text is a fixed sentence, not the model's")


class Transcript(BaseModel):
    id: str
    history: list[str] = Field(description="alternates, from the user")
    state: State
    bookings: list[Booking]


class Problem(BaseModel):
    detail: str


def create_app(service: Service, token: str = "", page: bool = True) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(_sweep(service))
        yield
        sweeper.cancel()

    app = FastAPIOffline(
        title="todtune",
        version="1",
        redoc_url=None,
        lifespan=lifespan,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        responses={"4XX": {"model": Problem}},
        # This only puts the token in the OpenAPI description. The guard is what checks it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
    )
    app.add_middleware(Guard, token=token)
    app.exception_handler(RequestValidationError)(_invalid)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/v1/conversations", status_code=201)
    async def start_conversation() -> Transcript:
        """429 while the limit of open conversations is reached."""
        return _transcript(service.open())

    @app.post("/v1/conversations/{id}/turns")
    async def take_turn(id: str, message: Message) -> Reply:
        """404 once the conversation has expired; 409 while its last turn is unanswered, or it is full."""
        return Reply(**reply_json(await service.say(id, message.text)))

    @app.get("/v1/conversations/{id}")
    async def read_conversation(id: str) -> Transcript:
        return _transcript(service.find(id))

    @app.delete("/v1/conversations/{id}", status_code=204)
    async def end_conversation(id: str) -> None:
        service.close(service.find(id).id)

    if page:
        from tod.serving.page import mount_page

        mount_page(app, service)
    return app


def _transcript(conversation: Conversation) -> Transcript:
    bookings = [Booking(**booking_json(booking)) for booking in conversation.bookings]
    return Transcript(
        id=conversation.id, history=conversation.history, state=conversation.state, bookings=bookings
    )


async def _invalid(_: Request, error: Any) -> JSONResponse:
    """One sentence, which does not echo the input."""
    problem = error.errors()[0]
    place = ".".join(map(ascii, problem["loc"])).replace("'", "")
    return JSONResponse({"detail": f'{place}: {problem["msg"]}; send JSON like {{"text": "..."}}'}, 422)


async def _sweep(service: Service) -> None:
    """So that what users said is forgotten on time, even when no request comes."""
    while True:
        await asyncio.sleep(min(_SWEEP_SECONDS, service.options.expire_seconds))
        service.expire()
