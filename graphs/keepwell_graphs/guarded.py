"""A compiled graph that checks a thread's owner before a run touches the thread.

The edge from START isn't enough: a `Command` doesn't pass it, and its resume value would be saved.
Nor does `update_state`, through which a message can be edited without any run.
It also keeps reasoning in <think> tags out of the tokens that it streams.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any, cast

from langchain_core.messages import AnyMessage, BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from keepwell_agent import Context, InputState, RefusedError, State, marks
from keepwell_agent.models.thinking import StreamFilter
from keepwell_agent.tools import set_up
from keepwell_agent.turn import ownership
from keepwell_agent.turn.edits import follow_edit
from keepwell_agent.turn.recalling import UNHEARD
from keepwell_agent.turn.turn import Setup
from keepwell_memory import Memory, ThreadMemory
from keepwell_memory.records import new_id


class Graph(CompiledStateGraph[State, Any, InputState, State]):
    default_user: str | None = None
    setup: Setup | None = None

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        reserved = None
        try:
            if self._has_thread(config):
                user, input = self._admitted(input, config, options)
                state = self.get_state(_latest(config)).values
                if not ownership.owner(state) and (reserved := self._reserve(user, config)):
                    state = self.get_state(_latest(config)).values  # Another may just have ended.
                ownership.check(user, state)
            with closing(super().stream(input, self._told(config, options), **options)) as events:  # type: ignore[type-var]
                yield from map(StreamFilter(), events)
        finally:
            if reserved:
                reserved.release()

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        reserved = None
        try:
            if self._has_thread(config):
                user, input = self._admitted(input, config, options)
                state = (await self.aget_state(_latest(config))).values
                if not ownership.owner(state):
                    reserved = await asyncio.to_thread(self._reserve, user, config)
                    state = (await self.aget_state(_latest(config))).values
                ownership.check(user, state)
            shown = StreamFilter()
            async with aclosing(
                super().astream(input, self._told(config, options), **options)
            ) as events:  # type: ignore[type-var]
                async for event in events:
                    yield shown(event)
        finally:
            if reserved:
                await asyncio.to_thread(reserved.release)

    def bulk_update_state(self, config: Any, supersteps: Any) -> RunnableConfig:
        """`update_state` calls this."""
        supersteps = _all_given(supersteps)
        if not (self.setup and self._has_thread(config)):
            return super().bulk_update_state(config, supersteps)
        before = self.get_state(_latest(config)).values
        saved = super().bulk_update_state(config, supersteps)
        follow_edit(self.setup, config, before, self.get_state(_latest(config)).values)
        return saved

    async def abulk_update_state(self, config: Any, supersteps: Any) -> RunnableConfig:
        supersteps = _all_given(supersteps)
        if not (self.setup and self._has_thread(config)):
            return await super().abulk_update_state(config, supersteps)
        before = (await self.aget_state(_latest(config))).values
        saved = await super().abulk_update_state(config, supersteps)
        after = (await self.aget_state(_latest(config))).values
        await asyncio.to_thread(follow_edit, self.setup, config, before, after)
        return saved

    def _told(self, config: Any, options: dict[str, Any]) -> Any:
        """With whether anyone listens for what was recalled. A parent graph may."""
        modes = [options.get("stream_mode") or self.stream_mode, options.get("print_mode")]
        given = ensure_config(config)["configurable"]
        is_heard = "custom" in str(modes) or given.get("checkpoint_ns")
        own = (config or {}).get("configurable")
        # A config with no fields of its own takes its parent's, so it is left as it is.
        return config if is_heard or not own else {**config, "configurable": {**own, UNHEARD: True}}

    def _has_thread(self, config: Any) -> bool:
        """A subgraph has none of its own."""
        given = (config or {}).get("configurable", {})
        saves = self.checkpointer or given.get("__pregel_checkpointer")
        return bool(saves and given.get("thread_id") and not given.get("checkpoint_ns"))

    def _admitted(self, input: Any, config: Any, options: dict[str, Any]) -> tuple[str, Any]:
        """The run's user, and the input marked as theirs, so that its first checkpoint says so."""
        context = Context.of(options.get("context"))
        signed_in = config["configurable"].get("langgraph_auth_user")
        user = ownership.user_of(context, signed_in, self.default_user)
        if isinstance(input, Command):
            return user, replace(input, update=_given(input.update))
        if not (messages := _messages_in(input)):
            return user, input
        # An id is in every checkpoint, and a model may have to copy it, so a UUID is too long.
        messages = [m if m.id else m.model_copy(update={"id": new_id()}) for m in messages]
        # A tool that calls a graph with a thread of its own is known only by the run around it.
        delegated = context.delegated or ownership.is_in_a_tool()
        said = cast(list[AnyMessage], messages)
        marked = [ownership.marked(m, user, context.remember, delegated) for m in said]
        return user, {**input, "messages": marked}

    def _reserve(self, user: str, config: Any) -> ThreadMemory | None:
        """Of two users who begin one thread at once, the ledger lets one have it."""
        if not self.setup:
            return None
        thread = self.setup.memory.user(user).thread(config["configurable"]["thread_id"])
        if not thread.reserve():
            raise RefusedError(ownership.TAKEN)
        return thread


def guard(
    compiled: CompiledStateGraph[Any, Any, Any, Any],
    default_user: str | None = None,
    *,
    memory: Memory | None = None,
) -> Graph:
    """Makes a graph refuse another user's run before it streams or saves anything.

    Args:
        compiled: A graph with Keepwell's nodes or its middleware.
        default_user: For a run that names none.
        memory: With it, two users can't begin one thread at once, and memory follows an edit
            by `update_state` without waiting for the thread's next run.
    """
    attributes = {"default_user": default_user, "setup": memory and set_up(memory)[0]}
    # `compile` takes no class to build, and a copy of a graph keeps only its class.
    compiled.__class__ = type(Graph.__name__, (Graph,), attributes)
    assert isinstance(compiled, Graph)
    return compiled


def _messages_in(values: Any) -> list[BaseMessage]:
    """The messages of an input or an update, in whichever shape they were given."""
    if not (isinstance(values, Mapping) and (given := values.get("messages"))):
        return []
    return convert_to_messages(given if isinstance(given, list) else [given])


def _given(values: Any) -> Any:
    """A caller's update, with its messages marked as input, though a run may be under way."""
    if not (messages := _messages_in(values)):
        return values
    marked = [marks.add(m, given=True) if m.type == "human" else m for m in messages]
    return {**values, "messages": marked}


def _all_given(supersteps: Any) -> Any:
    return [[each._replace(values=_given(each.values)) for each in step] for step in supersteps]


def _latest(config: Any) -> Any:
    return {**config, "configurable": {**config["configurable"], "checkpoint_id": None}}
