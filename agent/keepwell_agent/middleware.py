"""The same memory for LangChain's `create_agent`, as one middleware. Extra: `langchain`."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import dropwhile
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import RemoveMessage, SystemMessage, ToolMessage
from langgraph.graph import add_messages

from keepwell_agent import marks
from keepwell_agent.errors import RefusedError
from keepwell_agent.nodes import Nodes, Update
from keepwell_agent.tools import memory_tools
from keepwell_agent.window import Limits
from keepwell_memory import Clip, KeepwellError, Memory


class MemoryState(AgentState[Any]):
    recalled: NotRequired[Annotated[list[Clip], PrivateStateAttr]]
    injected: NotRequired[Annotated[bool, PrivateStateAttr]]


class MemoryMiddleware(AgentMiddleware[MemoryState, Any, Any]):
    """Each hook is one of the graph's nodes. `model` writes the summaries."""

    state_schema = MemoryState

    def __init__(
        self, memory: Memory, *, model: BaseChatModel, limits: Limits | None = None
    ) -> None:
        self.tools = memory_tools(memory)
        self._nodes = Nodes(memory, model=model, limits=limits)

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: Any, runtime: Any) -> Update:
        try:
            return self._nodes.claim(state) | {"injected": False, "recalled": []}
        except RefusedError:
            if not any(map(marks.read, state["messages"])):
                raise
        # The input is in the owner's thread by now. It is taken out, and `after_agent` refuses.
        theirs = dropwhile(lambda m: m.type != "human" or marks.read(m), state["messages"])
        return {"messages": [RemoveMessage(str(m.id)) for m in theirs], "jump_to": "end"}

    def before_model(self, state: Any, runtime: Any) -> Update:
        update, state = self._injected(state)
        return update | self._nodes.summarize_and_trim.invoke(state)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        return handler(self._with_memory(request))

    def wrap_tool_call(self, request: Any, handler: Callable[..., Any]) -> Any:
        self._nodes.permit(request.state)
        try:
            return handler(request)
        except KeepwellError as error:
            return _told(request, error)

    def after_agent(self, state: Any, runtime: Any) -> Update:
        return self._nodes.remember(state)

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: Any, runtime: Any) -> Update:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    async def abefore_model(self, state: Any, runtime: Any) -> Update:
        update, state = await asyncio.to_thread(self._injected, state)
        return update | await self._nodes.summarize_and_trim.ainvoke(state)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        return await handler(await asyncio.to_thread(self._with_memory, request))

    async def awrap_tool_call(self, request: Any, handler: Callable[..., Awaitable[Any]]) -> Any:
        await asyncio.to_thread(self._nodes.permit, request.state)
        try:
            return await handler(request)
        except KeepwellError as error:
            return _told(request, error)

    async def aafter_agent(self, state: Any, runtime: Any) -> Update:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _injected(self, state: Any) -> tuple[Update, Any]:
        """In `before_model`, because that is where other middleware redacts a message."""
        update = {} if state.get("injected") else self._nodes.inject_memory(state)
        messages = add_messages(state["messages"], update.get("messages", []))
        return update | {"injected": True}, {**state, **update, "messages": messages}

    def _with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        state: Any = {**request.state, "messages": request.messages}
        given = request.system_message
        (ours, *messages), _ = self._nodes.prompt(state, "" if given else None)
        content: Any = ours.text
        if given:  # Its blocks may carry a provider's cache marks.
            plain = isinstance(given.content, str)
            content = given.text + content if plain else [*given.content, *ours.content_blocks]
        return request.override(system_message=SystemMessage(content), messages=messages)


def _told(request: Any, error: KeepwellError) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(
        f"Error: {error}", tool_call_id=call["id"], name=call["name"], status="error"
    )
