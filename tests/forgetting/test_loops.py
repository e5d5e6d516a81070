"""Forgetting that meets a loop of tool calls. tests/model plays many more such stories."""

import time

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from keepwell_agent.middleware import MemoryMiddleware
from keepwell_agent.testing import ScriptedModel, call
from keepwell_agent.upkeep.purge import purge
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


class Killed(BaseException):
    pass


def test_the_middleware_restores_no_result_after_a_forgetting(memory, ana):
    def die() -> str:
        """Ends the run, after the other call."""
        time.sleep(0.3)
        raise Killed

    calls = together(call("look", path="zanzibar"), call("die"))
    model, saver = ScriptedModel(replies=["Noted.", calls, "Done."]), InMemorySaver()
    middleware = MemoryMiddleware(memory, model=model)
    agent = create_agent(model, [look, die], middleware=[middleware], checkpointer=saver)
    agent.invoke({"messages": [said("I hide in zanzibar.", id="secret")]}, **RUN)
    with pytest.raises(Killed):
        agent.invoke({"messages": [said("Look around.")]}, **RUN)

    forget(ana, "secret")
    purge(memory, saver)
    agent.invoke({"messages": [said("And?")]}, **RUN)

    assert "zanzibar" not in str([model.prompts[-1], *ana.export()])


def test_editing_a_question_keeps_the_steps_that_were_cut(memory, ana):
    model = ScriptedModel(replies=[call("look", path=f"room {n}") for n in range(9)], then="Done.")
    graph = build_graph(
        memory, model=model, tools=[look], checkpointer=InMemorySaver(), limits={"messages": 8}
    )
    question = graph.invoke({"messages": [said("Look around.")]}, **RUN)["messages"][0]
    before = texts(ana.transcript("t"))

    edited = question.model_copy(update={"content": "Look everywhere."})
    graph.update_state(RUN["config"], {"messages": [edited]})

    assert texts(ana.transcript("t")) == ["Look everywhere.", *before[1:]]
