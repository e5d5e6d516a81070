"""The graph's nodes and edges. Each is a few lines around a module that owns the job."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.types import Send

from keepwell_agent import marks, ownership, prompts, recalling, recording, repair, window
from keepwell_agent.run import Run
from keepwell_agent.state import State, replace_messages
from keepwell_agent.summary import Summarizer
from keepwell_agent.tools import memory_tools
from keepwell_agent.window import Limits
from keepwell_memory import Memory, context

Tool = BaseTool | Callable[..., Any]
Update = dict[str, Any]


class Nodes:
    """`build_graph` wires these. They also work in a graph of your own whose state is `State`."""

    def __init__(
        self,
        memory: Memory,
        *,
        model: BaseChatModel,
        summary_model: BaseChatModel | None = None,
        filter_model: BaseChatModel | None = None,
        tools: Sequence[Tool] = (),
        limits: Limits | None = None,
        default_user: str | None = None,
    ) -> None:
        profile = model.profile or {}
        self._memory = memory
        self._default_user = default_user
        self._limits = limits or (window.SMALL if window.is_small(model) else Limits())
        self._filter_model = filter_model
        self._summarizer = Summarizer(summary_model or model, self._limits)
        self._tools = ToolNode(
            [*memory_tools(memory, default_user=default_user), *tools], handle_tool_errors=_explain
        )
        self._model: Runnable[LanguageModelInput, AIMessage] = model
        if profile.get("tool_calling", True):
            with suppress(NotImplementedError):  # Recall works without tools.
                self._model = model.bind_tools(list(self._tools.tools_by_name.values()))

        self.admit = ownership.admit("inject_memory", default_user=default_user)
        # These wait on a model or a tool, so they have an async form, which can be cancelled.
        self.summarize_and_trim = RunnableLambda(self._summarize, self._asummarize)
        self.agent = RunnableLambda(self._reply, self._areply)
        self.tools = RunnableLambda(self.permit) | self._tools

    def inject_memory(self, state: State) -> Update:
        run = self._run(state)
        recording.record(run)
        recalled = recalling.choose(run, self._limits, self._filter_model)
        return _saved(state, run) | {"owner": run.user.id, "recalled": recalled, "steps": 0}

    def claim(self, state: State) -> Update:
        """Marks new messages as the user's, where `admit` can't be used."""
        return _saved(state, self._run(state))

    def after_agent(self, state: State) -> str | list[Send]:
        *earlier, last = state["messages"]
        if not isinstance(last, AIMessage):  # Its calls were broken, and it has been told.
            return "summarize_and_trim"
        if len(last.tool_calls) < 2:
            return "tools" if last.tool_calls else "remember"
        # A task a call, or resuming one after an interrupt would run the others again.
        alone = [last.model_copy(update={"tool_calls": [call]}) for call in last.tool_calls]
        return [Send("tools", {**state, "messages": [*earlier, each]}) for each in alone]

    def remember(self, state: State) -> Update:
        run, recalled = self._run(state), state.get("recalled", [])
        if recalled and run.copies.any_forgotten(context.seen(recalled)):
            run.copies.queue(renew=True)  # It went while the model was answering from it.
            run = self._run(state)
        recording.record(run, recalled)
        return _saved(state, run) if run.cleaned else {}

    def _run(self, state: State) -> Run:
        return Run.current(self._memory, state, self._default_user)

    def permit(self, state: State) -> State:
        """Before tools. It checks the owner too, as a run that resumes doesn't pass START."""
        recording.note_quotes(self._run(state), state.get("recalled", []))
        return state

    def _summarize(self, state: State) -> Update:
        run, leaving, update = self._leaving(state)
        return update | _trim(run, leaving, self._summarizer.fold(run.summary, leaving))

    async def _asummarize(self, state: State) -> Update:
        run, leaving, update = await asyncio.to_thread(self._leaving, state)
        return update | _trim(run, leaving, await self._summarizer.afold(run.summary, leaving))

    def _leaving(self, state: State) -> tuple[Run, list[AnyMessage], Update]:
        run = self._run(state)
        # Cutting to half leaves room, so that the next turns need no summary.
        leaving, _ = window.split(run.messages, self._limits, share=0.5)
        if leaving:
            recording.record(run)
        return run, leaving, _saved(state, run) if run.cleaned else {}

    def _reply(self, state: State) -> Update:
        prompt, options = self.prompt(state)
        return self._replied(state, self._model.invoke(prompt, **options))

    async def _areply(self, state: State) -> Update:
        prompt, options = await asyncio.to_thread(self.prompt, state)
        return self._replied(state, await self._model.ainvoke(prompt, **options))

    def prompt(
        self, state: State, instructions: str | None = None
    ) -> tuple[list[AnyMessage], dict[str, Any]]:
        run = self._run(state)
        instructions = run.context.system_prompt if instructions is None else instructions
        # If the summary failed, the thread is still too long; the model sees the part that fits.
        _, seen = window.split(repair.pair_calls(run.messages), self._limits)
        prompt = prompts.for_reply(
            "\n".join([instructions, *(message.text for message in run.system)]),
            run.summary,
            window.shorten(seen, self._limits),
            run.user.render(state.get("recalled", [])).values(),
        )
        if self._must_stop(state):
            prompt.append(HumanMessage(prompts.STOP))
        return prompt, {"model": run.context.model} if run.context.model else {}

    def _must_stop(self, state: State) -> bool:
        failures = repair.failed_rounds(state["messages"])
        return state.get("steps", 0) >= self._limits.steps or failures >= self._limits.failures

    def _replied(self, state: State, reply: AIMessage) -> Update:
        if reply.id in {message.id for message in state["messages"]}:
            reply = reply.model_copy(update={"id": None})  # Or it would replace the earlier one.
        calls = reply.tool_calls or reply.invalid_tool_calls
        if self._must_stop(state) if calls else not reply.text.strip():
            reply = AIMessage(reply.additional_kwargs.get("refusal") or prompts.NO_ANSWER)
        return {"messages": repair.vet(reply), "steps": state.get("steps", 0) + 1}


def _trim(run: Run, leaving: list[AnyMessage], summary: str | None) -> Update:
    if not (leaving and summary):
        return {}
    gone = {message.id for message in leaving}
    first, *rest = (message for message in run.messages if message.id not in gone)
    messages = [*run.system, marks.add(first, summary=summary), *rest]
    return {"messages": replace_messages(messages)}


def _saved(state: State, run: Run) -> Update:
    """The update that makes the state what the run has read it as."""
    old, new = state["messages"], [*run.system, *run.messages]
    if [m.id for m in old] == [m.id for m in new]:  # Then a client's stream gets no removal.
        changes = [message for message, was in zip(new, old, strict=True) if message != was]
    else:
        changes = replace_messages(new)
    update = {"messages": changes} if changes else {}
    if not run.cleaned:
        return update
    run.copies.queue()  # This run has saved the text again, perhaps after a purge.
    return {**update, "recalled": []}


def _explain(error: Exception) -> str:
    return f"Error: {str(error) or type(error).__name__}"
