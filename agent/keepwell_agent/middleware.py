"""The same memory for LangChain's `create_agent`, as one middleware."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from typing import Annotated, Any, NotRequired, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, SystemMessage, ToolMessage
from langgraph.graph import add_messages

from keepwell_agent import marks
from keepwell_agent.errors import RefusedError
from keepwell_agent.judge import Judge
from keepwell_agent.models.dialects import for_provider
from keepwell_agent.models.names import chat_model
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.nodes import Nodes
from keepwell_agent.state import Update
from keepwell_agent.turn.answering import Answerer, Prompter
from keepwell_agent.window import Limits
from keepwell_memory import Clip, KeepwellError, Memory


class MemoryState(AgentState[Any]):
    recalled: NotRequired[Annotated[list[Clip], PrivateStateAttr]]
    owner: NotRequired[Annotated[str, PrivateStateAttr]]
    injected: NotRequired[Annotated[bool, PrivateStateAttr]]


class _Nodes(Nodes):
    def answerer(self) -> Answerer:
        """`create_agent` chooses the model, so a `model` in the context is the app's own affair."""
        return self.default_answerer


class MemoryMiddleware(AgentMiddleware[MemoryState, Any, Any]):
    """Each hook is one of the graph's nodes. The arguments are those of `build_graph`."""

    state_schema = MemoryState

    def __init__(
        self,
        memory: Memory,
        *,
        model: ChatModel | str,
        judge: Judge | None = None,
        limits: Limits | None = None,
        memory_tools: Iterable[str] | None = None,
    ) -> None:
        model = chat_model(model) if isinstance(model, str) else model
        self._nodes = _Nodes(
            memory, model=model, judge=judge, limits=limits, memory_tools=memory_tools
        )
        self.tools = self._nodes.memory_tools

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: Any, runtime: Any) -> Update:
        try:
            return self._nodes.load(state).update(injected=False, recalled=[])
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

        reply = self._nodes.answerer().answer(self._prompter(request), call)
        return replace(responses[-1], result=[reply, *responses[-1].result[1:]])

    def wrap_tool_call(self, request: Any, handler: Callable[..., Any]) -> Any:
        try:
            return self._nodes.call_tool(request, handler)
        except KeepwellError as error:
            return _told(request, error)

    def after_agent(self, state: Any, runtime: Any) -> Update:
        return self._nodes.remember(state)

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

        prompter = await asyncio.to_thread(self._prompter, request)
        reply = await self._nodes.answerer().aanswer(prompter, call)
        return replace(responses[-1], result=[reply, *responses[-1].result[1:]])

    async def awrap_tool_call(self, request: Any, handler: Callable[..., Awaitable[Any]]) -> Any:
        try:
            return await self._nodes.acall_tool(request, handler)
        except KeepwellError as error:
            return _told(request, error)

    async def aafter_agent(self, state: Any, runtime: Any) -> Update:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _injected(self, state: Any) -> tuple[Update, Any]:
        """In `before_model`, because that is where other middleware redacts a message."""
        if state.get("injected"):
            update = self._nodes.load(state).update()
        else:
            update = self._nodes.inject_memory(state)
        messages = add_messages(state["messages"], update.get("messages", []))
        return update | {"injected": True}, {**state, **update, "messages": messages}

    def _prompter(self, request: ModelRequest[Any]) -> Prompter:
        turn = self._nodes.load({**request.state, "messages": request.messages})
        return partial(self._nodes.prompt, turn, "" if request.system_message else None)


def _with_prompt(request: ModelRequest[Any], prompt: list[AnyMessage]) -> ModelRequest[Any]:
    ours, *messages = prompt
    content: Any = ours.text
    if given := request.system_message:  # Its blocks may carry a provider's cache marks.
        plain = isinstance(given.content, str)
        content = given.text + content if plain else [*given.content, *ours.content_blocks]
    system, *messages = for_provider(request.model, [SystemMessage(content), *messages])
    return request.override(system_message=cast(SystemMessage, system), messages=messages)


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
