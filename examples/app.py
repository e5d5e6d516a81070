"""The agent inside FastAPI, with streaming and upkeep. It reads the same settings as `keepwell`.

uv run uvicorn --app-dir examples app:app --workers 4
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated
from uuid import NAMESPACE_URL, uuid5

from fastapi import Depends, FastAPI, Header, HTTPException, Path, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from langgraph.types import Command
from pydantic import BaseModel, Field

from keepwell_graphs import build_graph, models, start_upkeep, threads
from keepwell_graphs.identity import identify, require_keys
from keepwell_graphs.settings import Settings
from keepwell_memory.credentials import mask

settings = Settings.read()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    require_keys(settings)
    chat = models.chat_models(settings)
    with models.open_memory(settings) as memory, threads.open_sync(memory, settings) as purged:
        async with threads.open_async(memory, settings) as saver:
            app.state.graph = build_graph(memory, **chat, checkpointer=saver)
            with start_upkeep(memory, model=chat["model"], checkpointer=purged):
                yield


app = FastAPI(lifespan=lifespan)


class Turn(BaseModel):
    message: str = Field(pattern=r"\S", max_length=100_000)


@app.exception_handler(RequestValidationError)
def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own echoes the input, and logs it if it can't be encoded."""
    return JSONResponse({"detail": error.errors()[0]["msg"]}, 422)


def signed_in(authorization: Annotated[str | None, Header()] = None) -> str:
    if not (caller := identify(authorization, settings)):
        raise HTTPException(401, "A valid bearer token is required.")
    return caller.user


@app.post("/threads/{thread}")
async def chat(
    request: Request,
    thread: Annotated[str, Path(pattern=r"^[\w-]{1,64}$")],
    turn: Turn,
    user: Annotated[str, Depends(signed_in)],
) -> StreamingResponse:
    """Streams the reply as plain text. If it asks whether to forget, the next message answers."""
    graph, text = request.app.state.graph, mask(turn.message)
    own = uuid5(NAMESPACE_URL, f"{user}/{thread}")  # So no one can name another's.
    config = {"configurable": {"thread_id": str(own)}}
    waiting = (await graph.aget_state(config)).interrupts
    given = Command(resume={waiting[0].id: text}) if waiting else {"messages": [("user", text)]}
    events = graph.astream(given, config, context={"user_id": user}, stream_mode="messages")
    words = (message.text async for message, by in events if by["langgraph_node"] == "agent")
    first = await anext(words, "")  # Up to here, a failure is still an error status.

    async def reply() -> AsyncIterator[str]:
        yield first
        async for word in words:
            yield word
        for asked in (await graph.aget_state(config)).interrupts[:1]:
            yield "\n".join(
                [
                    *asked.value["items"],
                    *asked.value["suspects"],
                    f"{asked.value['question']} (yes or no)",
                ]
            )

    return StreamingResponse(reply(), media_type="text/plain")
