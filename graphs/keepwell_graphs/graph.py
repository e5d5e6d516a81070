"""The agent's wiring."""

from collections.abc import Sequence

from langchain_core.language_models import BaseChatModel
from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer

from keepwell_agent import Context, InputState, Judge, Limits, Nodes, State
from keepwell_agent.nodes import Tool
from keepwell_graphs.guarded import Graph, guard
from keepwell_memory import Memory


def build_graph(
    memory: Memory,
    *,
    model: BaseChatModel,
    summary_model: BaseChatModel | None = None,
    filter_model: BaseChatModel | None = None,
    judge: Judge | None = None,
    tools: Sequence[Tool] = (),
    checkpointer: Checkpointer = None,
    shared: Sequence[str] = (),
    limits: Limits | None = None,
    default_user: str | None = None,
) -> Graph:
    """The compiled agent.

    Args:
        memory: The store.
        model: The chat model that answers.
        summary_model: A cheaper one for summaries. By default, the same.
        filter_model: One that is asked which of the recalled items matter. By default, none is.
        judge: Says whether the user's words bear out what a tool saves. By default, the model.
        tools: Yours, besides the memory tools.
        checkpointer: Where threads are kept. Leave it unset in a subgraph, or on a server.
        shared: Users whose memory every run may read.
        limits: How large the parts of a prompt may be. By default, they suit the model.
        default_user: For a run that names none. Only where one person has it all to themselves.
    """
    nodes = Nodes(
        memory.sharing(shared),
        model=model,
        summary_model=summary_model,
        filter_model=filter_model,
        judge=judge,
        tools=tools,
        limits=limits,
        default_user=default_user,
    )
    graph = StateGraph(State, Context, input_schema=InputState, output_schema=State)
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
    return guard(graph.compile(checkpointer, name="keepwell"), default_user, memory=memory)
