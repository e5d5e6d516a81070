"""The agent's wiring."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer
from pydantic import BaseModel

from keepwell_agent import Context, Judge, Limits, Nodes, State
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.nodes import Tool
from keepwell_agent.state import input_of
from keepwell_graphs.guarded import Graph, guard
from keepwell_graphs.models import resolved
from keepwell_memory import Memory


def build_graph(
    memory: Memory,
    *,
    model: ChatModel | str,
    summary_model: ChatModel | str | None = None,
    filter_model: ChatModel | str | None = None,
    judge: Judge | None = None,
    tools: Sequence[Tool] = (),
    checkpointer: Checkpointer = None,
    shared: Sequence[str] | Callable[[str], Iterable[str]] = (),
    limits: Limits | Mapping[str, int] | None = None,
    default_user: str | None = None,
    system_prompt: str | None = None,
    response_format: Any = None,
    state_schema: type[State] = State,
    store: BaseStore | None = None,
    memory_tools: Iterable[str] | None = None,
    schema: type[BaseModel] | None = None,
) -> Graph:
    """The compiled agent.

    Args:
        memory: The store.
        model: The chat model that answers, which may be wrapped, or a name: "ollama:qwen3".
        summary_model: A cheaper one for summaries. By default, the same.
        filter_model: One that is asked which of the recalled items matter. By default, none is.
        judge: Says whether the user's words bear out what a tool saves. By default, the model.
        tools: Yours, besides the memory tools.
        checkpointer: Where threads are kept. Leave it unset in a subgraph, or on a server.
        shared: Users whose memory every run may read, or a function from its user to those.
        limits: Such as `{"steps": 500}`. Those of `Limits` that you leave out suit the model.
        default_user: For a run that names none. Only where one person has it all to themselves.
        system_prompt: Your instructions, or else a run's own. The advice on memory follows them.
        response_format: A schema. The result then has the answer in it as `structured_response`.
        state_schema: A subclass of `State`, with keys for your tools.
        store: A LangGraph store, for your tools.
        memory_tools: The names of those that the model gets. By default, all.
        schema: The typed profile that upkeep is given. What a tool saves must then fit it too.
    """
    nodes = Nodes(
        memory if callable(shared) else memory.sharing(shared),
        shared_with=shared if callable(shared) else lambda user: (),
        model=resolved(model),
        summary_model=resolved(summary_model) if summary_model else None,
        filter_model=resolved(filter_model) if filter_model else None,
        judge=judge,
        tools=tools,
        limits=limits,
        default_user=default_user,
        system_prompt=system_prompt,
        response_format=response_format,
        memory_tools=memory_tools,
        schema=schema,
    )
    graph = StateGraph(state_schema, Context, input_schema=input_of(state_schema))
    graph.add_node("inject_memory", nodes.inject_memory)
    graph.add_node("summarize_and_trim", nodes.summarize_and_trim)
    graph.add_node("agent", nodes.agent)
    graph.add_node("tools", nodes.tools)
    graph.add_node("remember", nodes.remember)

    graph.add_conditional_edges(START, nodes.admit, ["inject_memory"])
    graph.add_edge("inject_memory", "summarize_and_trim")
    graph.add_edge("summarize_and_trim", "agent")
    graph.add_conditional_edges(
        "agent", nodes.after_agent, ["tools", "summarize_and_trim", "remember"]
    )
    graph.add_edge("tools", "summarize_and_trim")
    graph.add_edge("remember", END)
    compiled = graph.compile(checkpointer, store=store, name="keepwell")
    return guard(compiled, default_user, memory=memory)
