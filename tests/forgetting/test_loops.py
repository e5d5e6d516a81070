"""Forgetting that meets a loop of tool calls. tests/model plays many more such stories."""

import time

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph
from keepwell_memory import Checklist
from support import said, texts

RUN = {"config": {"configurable": {"thread_id": "t"}}, "context": {"user_id": "ana"}}


def look(path: str) -> str:
    """Looks at a path."""
    return f"{path} is there."


def together(*replies):
    return AIMessage("", tool_calls=[reply.tool_calls[0] for reply in replies])


def forget(user, id):
    Checklist.of(user, [id]).confirm(user)


def test_parallel_calls_made_before_a_forgetting_and_run_after_it(memory, ana):
    calls = together(call("look", path="zanzibar"), call("look", path="home"))
    model = ScriptedModel(replies=["Noted.", calls, "Done."])
    graph = build_graph(memory, model=model, tools=[look], checkpointer=InMemorySaver())
    graph.invoke({"messages": [said("I hide in zanzibar.", id="secret")]}, **RUN)
    graph.invoke({"messages": [said("Look around.")]}, interrupt_before=["tools"], **RUN)

    forget(ana, "secret")
    graph.invoke(None, **RUN)

    assert "zanzibar" not in str([model.prompts[-1], *ana.export()])


def test_a_question_takes_results_that_arrived_out_of_order(memory, ana):
    def wait(path: str) -> str:
        """Ends once the other call's result is recorded."""
        deadline = time.monotonic() + 30
        while len(ana.transcript("t")) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return "At last."

    calls = together(call("wait", path="attic"), call("look", path="cellar"))
    model = ScriptedModel(replies=[calls, call("look", path="shed"), "Done."])
    graph = build_graph(memory, model=model, tools=[look, wait], checkpointer=InMemorySaver())
    graph.invoke({"messages": [said("Where is my will?", id="question")]}, **RUN)
    assert texts(ana.transcript("t"))[1:3] == ["cellar is there.", "At last."]

    forget(ana, "question")

    assert not texts(ana.transcript("t"))
