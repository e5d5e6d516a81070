"""The graph's nodes and edges, in the order in which a turn meets them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime
from langgraph.types import Send

from keepwell_agent import local, prompts, window
from keepwell_agent.context import Context
from keepwell_agent.judge import Judge, model_judge
from keepwell_agent.models import capacity, names
from keepwell_agent.models.thinking import without_thoughts
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.state import State, Update
from keepwell_agent.tools import set_up
from keepwell_agent.turn import failures, ownership, repair
from keepwell_agent.turn.answering import Answerer
from keepwell_agent.turn.responding import Responder
from keepwell_agent.turn.summary import Summarizer
from keepwell_agent.turn.turn import Turn
from keepwell_agent.window import Limits
from keepwell_memory import Memory
from keepwell_memory.text import excerpt, listing

Tool = BaseTool | Callable[..., Any]


class Nodes:
    """`build_graph` wires these, and has the same arguments. They also work in a graph of your own.

    The nodes that wait on a model or a tool have an async form as well, which can be cancelled.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        model: ChatModel,
        summary_model: ChatModel | None = None,
        filter_model: ChatModel | None = None,
        judge: Judge | None = None,
        tools: Sequence[Tool] = (),
        limits: Limits | None = None,
        default_user: str | None = None,
        system_prompt: str | None = None,
        response_format: Any = None,
        shared_with: Callable[[str], Iterable[str]] = lambda user: (),
        memory_tools: Iterable[str] | None = None,
    ) -> None:
        is_small = capacity.is_small(model)
        self.setup, self.memory_tools = set_up(
            memory,
            memory_tools,
            default_user=default_user,
            limits=limits or window.limits_for(capacity.context_tokens(model)),  # For the tools.
            filter_model=filter_model and filter_model | without_thoughts,
            judge=judge or model_judge(model),
            review_model=None if is_small else model,
            cites=not is_small and memory_tools != [],
            shared_with=shared_with,
        )
        usual = local.SYSTEM if is_small else prompts.instructions(self.setup.memory_tools)
        self._instructions = system_prompt or usual
        self._summarizer = Summarizer(summary_model or model)
        self._responder = Responder(model, response_format) if response_format else None

        self.admit = ownership.admit("inject_memory", default_user=default_user)
        self.summarize_and_trim = RunnableLambda(self._summarize, self._asummarize)
        self.agent = RunnableLambda(self._answer, self._aanswer)
        self.tools = ToolNode(
            [*self.memory_tools, *tools],
            handle_tool_errors=failures.explain,
            wrap_tool_call=self.call_tool,
            awrap_tool_call=self.acall_tool,
        )

        offered: list[Any] = [*self.tools.tools_by_name.values()]
        offered += [self._responder.tool] if self._responder else []
        self.default_answerer = Answerer(model, offered, limits)
        self._named = lru_cache(32)(
            lambda name: Answerer(names.for_run(name, model), offered, limits)
        )

    def answerer(self) -> Answerer:
        """The run's model: the one that its context names, or else the app's."""
        name = Context.of(get_runtime().context).model
        return self._named(name) if name else self.default_answerer

    def load(self, state: Mapping[str, Any], *, check: bool = True) -> Turn:
        """The turn in progress, with the limits of the run's model."""
        return replace(self.setup, limits=self.answerer().limits).load(state, check=check)

    # 1. inject_memory

    def inject_memory(self, state: State) -> Update:
        """Records the user's message, and chooses what to recall for it."""
        turn = self.load(state)  # Checks the owner, and blanks what was forgotten.
        turn.begin()
        turn.record_new_messages()
        return turn.update(recalled=turn.recall(), owner=turn.user.id, steps=0)

    # 2. summarize_and_trim

    def _summarize(self, state: State) -> Update:
        """Folds the oldest part of a full window into the summary."""
        turn = self.load(state, check=False)
        if leaving := turn.overflow():
            turn.trim(leaving, self._summarizer.fold(turn.summary, leaving, turn.setup.limits))
        return turn.update()

    async def _asummarize(self, state: State) -> Update:
        turn = await asyncio.to_thread(self.load, state, check=False)
        if leaving := await asyncio.to_thread(turn.overflow):
            summary = await self._summarizer.afold(turn.summary, leaving, turn.setup.limits)
            await asyncio.to_thread(turn.trim, leaving, summary)
        return await asyncio.to_thread(turn.update)

    # 3. agent

    def _answer(self, state: State) -> Update:
        """Calls the model."""
        turn = self.load(state)
        reply = self.answerer().answer(partial(self.prompt, turn, None))
        return turn.update(self._checked(turn, reply), steps=turn.steps + 1)

    async def _aanswer(self, state: State) -> Update:
        turn = await asyncio.to_thread(self.load, state)
        reply = await self.answerer().aanswer(partial(self.prompt, turn, None))
        return await asyncio.to_thread(
            turn.update, self._checked(turn, reply), steps=turn.steps + 1
        )

    def prompt(
        self, turn: Turn, instructions: str | None = None, limits: Limits | None = None
    ) -> list[AnyMessage]:
        """All that the model is sent. `instructions` are the context's, unless you give others."""
        limits = limits or turn.setup.limits
        if instructions is None:
            is_set = turn.context.system_prompt != prompts.SYSTEM
            instructions = turn.context.system_prompt if is_set else self._instructions
        instructions = "\n".join([instructions, *(message.text for message in turn.system)])
        profile, lines = turn.notes()
        notes, summary = "\n".join(lines), excerpt(turn.summary, limits.summary)
        if limits != turn.setup.limits:  # They were chosen before the model refused a prompt.
            profile = listing(profile.splitlines(), limits.profile)
            notes = listing(lines, limits.recall)
        # If the summary failed, the thread is still too long; the model sees the part that fits.
        _, visible = window.split(repair.pair_calls(turn.messages), limits)
        return prompts.for_reply(
            prompts.system(instructions, profile, turn.user.now()),
            summary,
            window.shorten(visible, limits),
            notes,
            stop=self._must_stop(turn),
        )

    def _must_stop(self, turn: Turn) -> bool:
        keeps_failing = repair.failed_rounds(turn.messages) >= turn.setup.limits.failures
        return keeps_failing or turn.steps >= turn.setup.limits.steps

    def _checked(self, turn: Turn, reply: AIMessage) -> list[AnyMessage]:
        """The reply, or an apology if there is none. Broken tool calls get their error at once."""
        reply = self._responder.as_reply(reply) if self._responder else reply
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
        """Runs an app's tool so that its reads of memory are filtered, and noted for forgetting."""
        if any(
            request.tool is tool for tool in self.memory_tools
        ):  # It does the same by itself, as in any graph.
            return run(request)
        turn = self.load(request.state)  # A run that resumes here hasn't passed `admit`.
        with turn.running_a_tool():
            return run(request)

    async def acall_tool(
        self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if any(request.tool is tool for tool in self.memory_tools):
            return await run(request)
        turn = await asyncio.to_thread(self.load, request.state)
        async with turn.arunning_a_tool():
            return await run(request)

    # 5. remember

    def remember(self, state: State) -> Update:
        """Records the reply, and the results of the app's tools."""
        turn = self.load(state, check=False)  # Recording checks, as it writes.
        turn.record_reply()
        if not self._responder:
            return turn.update(recalled=[])
        response = self._responder.response(
            turn.messages[-1], lambda: prompts.for_response(self.prompt(turn))
        )
        return turn.update(recalled=[], structured_response=response)
