"""The graph's nodes and edges, in the order in which a turn meets them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Send

from keepwell_agent import prompts, window
from keepwell_agent.errors import RefusedError
from keepwell_agent.judge import Judge, model_judge
from keepwell_agent.state import State, Update
from keepwell_agent.tools import set_up
from keepwell_agent.turn import ownership, repair
from keepwell_agent.turn.summary import Summarizer
from keepwell_agent.turn.turn import Turn
from keepwell_agent.window import Limits
from keepwell_memory import Memory

Tool = BaseTool | Callable[..., Any]


class Nodes:
    """`build_graph` wires these, and has the same arguments. They also work in a graph of your own.

    The nodes that wait on a model or a tool have an async form as well, which can be cancelled.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        model: BaseChatModel,
        summary_model: BaseChatModel | None = None,
        filter_model: BaseChatModel | None = None,
        judge: Judge | None = None,
        tools: Sequence[Tool] = (),
        limits: Limits | None = None,
        default_user: str | None = None,
    ) -> None:
        is_small = window.is_small(model)
        self.limits = limits or (window.SMALL if is_small else Limits())
        self.setup, self.memory_tools = set_up(
            memory,
            default_user=default_user,
            limits=self.limits,
            filter_model=filter_model,
            judge=judge or model_judge(model),
            review_model=None if is_small else model,
        )
        self._default_instructions = prompts.SMALL_SYSTEM if is_small else prompts.SYSTEM
        self.load = self.setup.load
        self._summarizer = Summarizer(summary_model or model, self.limits)

        self.admit = ownership.admit("inject_memory", default_user=default_user)
        self.summarize_and_trim = RunnableLambda(self._summarize, self._asummarize)
        self.agent = RunnableLambda(self._answer, self._aanswer)
        self.tools = ToolNode(
            [*self.memory_tools, *tools],
            handle_tool_errors=_explain,
            wrap_tool_call=self.call_tool,
            awrap_tool_call=self.acall_tool,
        )
        self._model = _with_tools(model, list(self.tools.tools_by_name.values()))

    # 1. inject_memory

    def inject_memory(self, state: State) -> Update:
        """Records the user's message, and chooses what to recall for it."""
        turn = self.load(state)  # Checks the owner, and blanks what was forgotten.
        turn.record_new_messages()
        return turn.update(recalled=turn.recall(), owner=turn.user.id, steps=0)

    # 2. summarize_and_trim

    def _summarize(self, state: State) -> Update:
        """Folds the oldest part of a full window into the summary."""
        turn = self.load(state, check=False)
        if leaving := turn.overflow():
            turn.trim(leaving, self._summarizer.fold(turn.summary, leaving))
        return turn.update()

    async def _asummarize(self, state: State) -> Update:
        turn = await asyncio.to_thread(self.load, state, check=False)
        if leaving := await asyncio.to_thread(turn.overflow):
            summary = await self._summarizer.afold(turn.summary, leaving)
            await asyncio.to_thread(turn.trim, leaving, summary)
        return await asyncio.to_thread(turn.update)

    # 3. agent

    def _answer(self, state: State) -> Update:
        """Calls the model."""
        turn = self.load(state)
        reply = self._model.invoke(self.prompt(turn), **turn.model_options)
        return turn.update(self._checked(turn, reply), steps=turn.steps + 1)

    async def _aanswer(self, state: State) -> Update:
        turn = await asyncio.to_thread(self.load, state)
        prompt = await asyncio.to_thread(self.prompt, turn)
        reply = await self._model.ainvoke(prompt, **turn.model_options)
        return await asyncio.to_thread(
            turn.update, self._checked(turn, reply), steps=turn.steps + 1
        )

    def prompt(self, turn: Turn, instructions: str | None = None) -> list[AnyMessage]:
        """All that the model is sent. `instructions` are the context's, unless you give others."""
        instructions = turn.context.system_prompt if instructions is None else instructions
        instructions = (
            self._default_instructions if instructions == prompts.SYSTEM else instructions
        )
        profile, notes = turn.notes()
        # If the summary failed, the thread is still too long; the model sees the part that fits.
        _, visible = window.split(repair.pair_calls(turn.messages), self.limits)
        prompt = prompts.for_reply(
            "\n".join([instructions, *(message.text for message in turn.system)]),
            profile,
            turn.summary,
            window.shorten(visible, self.limits),
            notes,
        )
        return [*prompt, HumanMessage(prompts.STOP)] if self._must_stop(turn) else prompt

    def _must_stop(self, turn: Turn) -> bool:
        keeps_failing = repair.failed_rounds(turn.messages) >= self.limits.failures
        return keeps_failing or turn.steps >= self.limits.steps

    def _checked(self, turn: Turn, reply: AIMessage) -> list[AnyMessage]:
        """The reply, or an apology if there is none. Broken tool calls get their error at once."""
        wants_tools = bool(reply.tool_calls or reply.invalid_tool_calls)
        is_empty = not wants_tools and not reply.text.strip()
        will_not_stop = wants_tools and self._must_stop(turn)
        if is_empty or will_not_stop:
            return [AIMessage(reply.additional_kwargs.get("refusal") or prompts.NO_ANSWER)]
        return repair.check_tool_calls(repair.with_own_id(reply, turn.all_messages))

    def after_agent(self, state: State) -> str | list[Send]:
        """Where the turn goes next."""
        last = state["messages"][-1]
        if not isinstance(last, AIMessage):  # Its calls were broken, and it has been told.
            return "summarize_and_trim"
        if len(last.tool_calls) > 1:
            # A task a call, or resuming one after an interrupt would run the others again.
            return [Send("tools", [call]) for call in last.tool_calls]
        return "tools" if last.tool_calls else "remember"

    # 4. tools, and then back to 2

    def call_tool(self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Any]) -> Any:
        """Runs any tool, an app's too. What it reads of memory is noted, for forgetting."""
        turn = self.load(request.state)  # A run that resumes here hasn't passed `admit`.
        with turn.noting_reads():
            return run(request)

    async def acall_tool(
        self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        turn = await asyncio.to_thread(self.load, request.state)
        async with turn.anoting_reads():
            return await run(request)

    # 5. remember

    def remember(self, state: State) -> Update:
        """Records the reply, and the results of the app's tools."""
        turn = self.load(state, check=False)  # Recording checks, as it writes.
        turn.record_reply()
        return turn.update(recalled=[])


def _with_tools(
    model: BaseChatModel, tools: list[BaseTool]
) -> Runnable[LanguageModelInput, AIMessage]:
    """Recall works without tools, so a model that can't take them goes without."""
    if (model.profile or {}).get("tool_calling", True):
        with suppress(NotImplementedError):
            return model.bind_tools(tools)
    return model


def _explain(error: Exception) -> str:
    """What the model is told of a tool that failed."""
    if isinstance(error, RefusedError):
        raise error
    return f"Error: {str(error) or type(error).__name__}"
