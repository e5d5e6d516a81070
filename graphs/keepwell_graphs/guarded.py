"""A compiled graph that checks a thread's owner before a run touches the thread.

The edge from START isn't enough: a `Command` doesn't pass it, and its resume value would be saved.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

from langgraph.graph.state import CompiledStateGraph

from keepwell_agent import InputState, State, ownership


class Graph(CompiledStateGraph[State, Any, InputState, State]):
    default_user: str | None = None

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        if self._has_thread(config):
            ownership.check(self._user(config, options), self.get_state(_latest(config)).values)
        yield from super().stream(input, config, **options)

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        if self._has_thread(config):
            state = await self.aget_state(_latest(config))
            ownership.check(self._user(config, options), state.values)
        async with aclosing(super().astream(input, config, **options)) as events:  # type: ignore[type-var]
            async for event in events:
                yield event

    def _has_thread(self, config: Any) -> bool:
        """A subgraph has none of its own."""
        given = (config or {}).get("configurable", {})
        saves = self.checkpointer or given.get("__pregel_checkpointer")
        return bool(saves and given.get("thread_id") and not given.get("checkpoint_ns"))

    def _user(self, config: Any, options: dict[str, Any]) -> str:
        signed_in = config["configurable"].get("langgraph_auth_user")
        return ownership.user_of(options.get("context"), signed_in, self.default_user)


def guard(
    compiled: CompiledStateGraph[Any, Any, Any, Any], default_user: str | None = None
) -> Graph:
    # `compile` takes no class to build, and a copy of a graph keeps only its class.
    compiled.__class__ = type(Graph.__name__, (Graph,), {"default_user": default_user})
    assert isinstance(compiled, Graph)
    return compiled


def _latest(config: Any) -> Any:
    return {**config, "configurable": {**config["configurable"], "checkpoint_id": None}}
