"""Keepwell's memory for LangChain's `create_agent`, as one middleware."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from typing import Annotated, Any, NotRequired, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, hook_config
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    RemoveMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
)
from langgraph.graph import add_messages
from pydantic import BaseModel

from keepwell_agent import marks, window
from keepwell_agent.errors import RefusedError
from keepwell_agent.judge import Judge
from keepwell_agent.models.dialects import for_provider
from keepwell_agent.models.mark_limit import within_mark_limit
from keepwell_agent.models.names import chat_model
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.nodes import Nodes
from keepwell_agent.state import StopReason, Update
from keepwell_agent.turn import bounds
from keepwell_agent.turn.answering import Answerer, Prompter
from keepwell_agent.turn.turn import Turn
from keepwell_agent.window import GivenLimits
from keepwell_memory import Clip, KeepwellError, Memory

MOST_WAITING = 200
"""Results of rounds with several calls that are kept, in case their round never ends."""


class MemoryState(AgentState[Any]):
    recalled: NotRequired[Annotated[list[Clip], PrivateStateAttr]]
    owner: NotRequired[Annotated[str, PrivateStateAttr]]
    injected: NotRequired[Annotated[bool, PrivateStateAttr]]
    input_ids: NotRequired[Annotated[list[str], PrivateStateAttr]]
    steps: NotRequired[Annotated[int, PrivateStateAttr]]
    stop_reason: NotRequired[Annotated[StopReason | None, OmitFromInput]]


class _Nodes(Nodes):
    def __init__(self, memory: Memory, **options: Any) -> None:
        super().__init__(memory, **options)
        self._finished: deque[tuple[tuple[str, ...], ToolMessage]] = deque(maxlen=MOST_WAITING)

    def keep(self, turn: Turn, result: ToolMessage) -> None:
        """Keeps a result in this process only, since other middleware may yet redact it."""
        reply = turn.messages[window.reply_at(turn.messages) or 0]
        self._finished.append((_key(turn, reply, result.tool_call_id), result))

    def finished(self, turn: Turn, reply: AnyMessage, call: ToolCall) -> ToolMessage | None:
        return dict(self._finished.copy()).get(_key(turn, reply, str(call["id"])))

    def answerer(self) -> Answerer:
        """`create_agent` chooses the model, so a `model` in the context is the app's own affair."""
        return self.default_answerer


def _key(turn: Turn, reply: AnyMessage, call: str) -> tuple[str, ...]:
    """A kept result's key. With the stamp in it, any forgetting in the thread voids the result."""
    return turn.user.id, turn.thread.id, str(turn.thread.stamp), str(reply.id), call


class MemoryMiddleware(AgentMiddleware[MemoryState, Any, Any]):
    """Each hook is one of the graph's nodes. The arguments are those of `build_graph`."""

    state_schema = MemoryState

    def __init__(
        self,
        memory: Memory,
        *,
        model: ChatModel | str,
        judge: Judge | None = None,
        limits: GivenLimits | None = None,
        memory_tools: Iterable[str] | None = None,
        schema: type[BaseModel] | None = None,
    ) -> None:
        model = chat_model(model) if isinstance(model, str) else model
        self._nodes = _Nodes(
            memory,
            model=model,
            judge=judge,
            limits=limits,
            memory_tools=memory_tools,
            schema=schema,
        )
        self.tools = self._nodes.memory_tools

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: Any, runtime: Any) -> Update:
        try:
            turn = self._nodes.load(state, is_start=True)
            turn.restore_results(partial(self._nodes.finished, turn))
            return turn.update(injected=False, recalled=[], input_ids=turn.input_ids)
        except RefusedError:
            if not any(map(marks.read, state["messages"])):
                raise
        # The input is in the owner's thread by now. It is taken out, and `after_agent` refuses.
        theirs = dropwhile(lambda m: m.type != "human" or marks.read(m), state["messages"])
        return {"messages": [RemoveMessage(str(m.id)) for m in theirs], "jump_to": "end"}

    def before_model(self, state: Any, runtime: Any) -> Update:
        update, state = self._injected(state)
        return _joined(update, self._nodes.summarize_and_trim.invoke(state))

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        responses = []

        def call(prompt: list[AnyMessage]) -> AIMessage:
            responses.append(handler(_with_prompt(request, prompt)))
            return cast(AIMessage, responses[-1].result[0])

        turn = self._turn(request)
        reply = self._nodes.answerer().answer(self._prompter(turn, request), call)
        return _with_reply(responses[-1], reply, turn)

    def wrap_tool_call(self, request: Any, handler: Callable[..., Any]) -> Any:
        try:
            return self._nodes.call_tool(request, handler)
        except KeepwellError as error:
            return _told(request, error)

    def after_agent(self, state: Any, runtime: Any) -> Update:
        return self._nodes.remember(cast(Any, {**state, "steps": state.get("steps", 0) + 1}))

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: Any, runtime: Any) -> Update:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    async def abefore_model(self, state: Any, runtime: Any) -> Update:
        update, state = await asyncio.to_thread(self._injected, state)
        return _joined(update, await self._nodes.summarize_and_trim.ainvoke(state))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        responses = []

        async def call(prompt: list[AnyMessage]) -> AIMessage:
            responses.append(await handler(_with_prompt(request, prompt)))
            return cast(AIMessage, responses[-1].result[0])

        turn = await asyncio.to_thread(self._turn, request)
        reply = await self._nodes.answerer().aanswer(self._prompter(turn, request), call)
        return _with_reply(responses[-1], reply, turn)

    async def awrap_tool_call(self, request: Any, handler: Callable[..., Awaitable[Any]]) -> Any:
        try:
            return await self._nodes.acall_tool(request, handler)
        except KeepwellError as error:
            return _told(request, error)

    async def aafter_agent(self, state: Any, runtime: Any) -> Update:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _injected(self, state: Any) -> tuple[Update, Any]:
        """In `before_model`, because that is where other middleware redacts a message."""
        turn = self._nodes.load(state)
        if state.get("injected"):
            update = turn.update(steps=turn.steps + 1)
        else:
            update = self._nodes.begin(turn)
        messages = add_messages(state["messages"], update.get("messages", []))
        return update | {"injected": True}, {**state, **update, "messages": messages}

    def _turn(self, request: ModelRequest[Any]) -> Turn:
        return self._nodes.load({**request.state, "messages": request.messages})

    def _prompter(self, turn: Turn, request: ModelRequest[Any]) -> Prompter:
        return partial(self._nodes.prompt, turn, "" if request.system_message else None)


def _with_reply(response: Any, reply: AIMessage, turn: Turn) -> Any:
    if reply.tool_calls and turn.bound_reached and response.structured_response is None:
        return replace(response, result=[bounds.stopped(reply)])
    return replace(response, result=[reply, *response.result[1:]])


def _with_prompt(request: ModelRequest[Any], prompt: list[AnyMessage]) -> ModelRequest[Any]:
    ours, *messages = prompt
    content: Any = ours.text
    if given := request.system_message:  # Its blocks may carry a provider's cache marks.
        plain = isinstance(given.content, str)
        content = f"{given.text}\n{content}" if plain else [*given.content, *ours.content_blocks]
    system, *messages = for_provider(request.model, [SystemMessage(content), *messages])
    return request.override(
        model=within_mark_limit(request.model),
        system_message=cast(SystemMessage, system),
        messages=messages,
    )


def _joined(first: Update, second: Update) -> Update:
    messages = [*first.get("messages", []), *second.get("messages", [])]
    return first | second | ({"messages": messages} if messages else {})


def _told(request: Any, error: KeepwellError) -> ToolMessage:
    if isinstance(error, RefusedError):
        raise error
    call = request.tool_call
    return ToolMessage(
        f"Error: {error}", tool_call_id=call["id"], name=call["name"], status="error"
    )
