"""The graph's nodes and edges, in the order in which a turn meets them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime
from langgraph.types import Send
from pydantic import BaseModel

from keepwell_agent import local, prompts, window
from keepwell_agent.context import Context
from keepwell_agent.judge import Judge, model_judge
from keepwell_agent.models import capacity, names
from keepwell_agent.models.thinking import without_thoughts
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.state import State, Update
from keepwell_agent.tools import set_up
from keepwell_agent.turn import (
    arrivals,
    bounds,
    failures,
    ownership,
    recalling,
    repair,
    showing,
    trimming,
)
from keepwell_agent.turn.answering import Answerer
from keepwell_agent.turn.responding import Responder
from keepwell_agent.turn.summary import Summarizer
from keepwell_agent.turn.turn import Turn
from keepwell_agent.window import Cut, GivenLimits, Limits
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
        model: ChatModel,
        summary_model: ChatModel | None = None,
        filter_model: ChatModel | None = None,
        judge: Judge | None = None,
        tools: Sequence[Tool] = (),
        limits: GivenLimits | None = None,
        default_user: str | None = None,
        system_prompt: str | None = None,
        response_format: Any = None,
        shared_with: Callable[[str], Iterable[str]] = lambda user: (),
        memory_tools: Iterable[str] | None = None,
        schema: type[BaseModel] | None = None,
    ) -> None:
        is_small = capacity.is_small(model)
        self.setup, self.memory_tools = set_up(
            memory,
            memory_tools,
            default_user=default_user,
            limits=window.limits_for(capacity.context_tokens(model)).overridden(limits),
            filter_model=filter_model and filter_model | without_thoughts,
            judge=judge or model_judge(model),
            review_model=None if is_small else model,
            cites=not is_small and memory_tools != [],
            shared_with=shared_with,
            schema=schema,
        )
        self._is_small = is_small
        self._role = system_prompt or (local.SYSTEM if is_small else prompts.ROLE)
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

    def load(self, state: Mapping[str, Any], *, check: bool = True, is_start: bool = False) -> Turn:
        """The turn in progress, with the limits of the run's model."""
        setup = replace(self.setup, limits=self.answerer().limits)
        return setup.load(state, check=check, is_start=is_start)

    # 1. inject_memory

    def inject_memory(self, state: State) -> Update:
        """Records the user's message, and chooses what to recall for it."""
        turn = self.load(state, is_start=True)  # Checks the owner, and blanks what was forgotten.
        return self.begin(turn) | {"input_ids": turn.input_ids}

    def begin(self, turn: Turn) -> Update:
        """What `inject_memory` does, once it is known which messages are the run's input."""
        turn.begin()
        turn.record_new_messages()
        recalled = recalling.for_question(turn)
        return turn.update(recalled=recalled, owner=turn.user.id, steps=0, stop_reason=None)

    # 2. summarize_and_trim

    def _summarize(self, state: State) -> Update:
        """Records the last round and, if the window is full, cuts it as `window.cut` says."""
        turn, cut = self._before_the_cut(state)
        if cut:
            limits, summary = turn.setup.limits, None
            if cut.needs_summary(limits):
                summary = self._summarizer.fold(turn.earlier, cut, limits)
            trimming.trim(turn, cut, summary)
        return turn.update()

    async def _asummarize(self, state: State) -> Update:
        turn, cut = await asyncio.to_thread(self._before_the_cut, state)
        if cut:
            limits, summary = turn.setup.limits, None
            if cut.needs_summary(limits):
                summary = await self._summarizer.afold(turn.earlier, cut, limits)
            await asyncio.to_thread(trimming.trim, turn, cut, summary)
        return await asyncio.to_thread(turn.update)

    def _before_the_cut(self, state: State) -> tuple[Turn, Cut | None]:
        turn = self.load(state, check=False)  # Recording checks, as it writes.
        if turn.messages[-1] is not turn.question:
            turn.record_new_messages()
            showing.settle_round(turn)
        return turn, trimming.needed_cut(turn)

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
        self, turn: Turn, role: str | None = None, limits: Limits | None = None
    ) -> list[AnyMessage]:
        """All that the model is sent. Its `role` is the context's or the app's, unless given."""
        if role is None:
            is_set = turn.context.system_prompt != prompts.SYSTEM
            role = turn.context.system_prompt if is_set else self._role
        if not self._is_small:
            role = prompts.instructions(self.setup.memory_tools, role)
        return showing.prompt(turn, role, limits or turn.setup.limits)

    def _checked(self, turn: Turn, reply: AIMessage) -> list[AnyMessage]:
        """The reply, or an apology if there is none. Broken tool calls get their error at once."""
        reply = self._responder.as_reply(reply) if self._responder else reply
        wants_tools = bool(reply.tool_calls or reply.invalid_tool_calls)
        if wants_tools and turn.bound_reached:
            return [bounds.stopped(reply)]
        if not wants_tools and not reply.text.strip():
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
        if self._is_ours(request):
            return run(request)
        turn = self.load(request.state)  # A run that resumes here hasn't passed `admit`.
        with turn.running_a_tool():
            outcome = run(request)
        if result := arrivals.at_risk(outcome, request.tool_call, turn.messages):
            self.keep(turn, result)
        return outcome

    async def acall_tool(
        self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if self._is_ours(request):
            return await run(request)
        turn = await asyncio.to_thread(self.load, request.state)
        async with turn.arunning_a_tool():
            outcome = await run(request)
            if result := arrivals.at_risk(outcome, request.tool_call, turn.messages):
                await asyncio.to_thread(self.keep, turn, result)
        return outcome

    def keep(self, turn: Turn, result: ToolMessage) -> None:
        """Keeps a finished result for the next run, in case its round doesn't end."""
        turn.record_result(result)

    def _is_ours(self, request: ToolCallRequest) -> bool:
        """Whether a call is to a memory tool, which looks after its own reads, in any graph."""
        return any(request.tool is tool for tool in self.memory_tools)

    # 5. remember

    def remember(self, state: State) -> Update:
        """Records the reply, and says why the turn has ended."""
        turn = self.load(state, check=False)  # Recording checks, as it writes.
        turn.record_reply()
        before = turn.messages[: window.reply_at(turn.messages)]
        bound = bounds.reached(before, turn.steps - 1, turn.setup.limits)
        values: Update = {"recalled": [], "stop_reason": bound or "answered"}
        if self._responder:
            values["structured_response"] = self._responder.response(
                turn.messages[-1], lambda: prompts.for_response(self.prompt(turn))
            )
        return turn.update(**values)
