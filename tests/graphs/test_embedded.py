"""The compiled graph inside an app."""

import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt

from keepwell_agent import Context, Limits, Nodes, RefusedError, State, admit
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph
from keepwell_memory import ThreadMemory
from support import Agent, texts


def test_it_remembers_across_threads_and_not_across_users(memory):
    agent = Agent(memory)
    agent.say("I'm allergic to shellfish.")
    agent.say("What am I allergic to?", thread="t2")
    assert "shellfish" in agent.prompt
    agent.say("What am I allergic to?", thread="t3", user="bo")
    assert "shellfish" not in agent.prompt


def test_what_is_in_the_window_is_not_recalled(memory):
    agent = Agent(memory)
    agent.say("I'm allergic to shellfish.")
    agent.say("What am I allergic to?")
    assert agent.prompt.count("shellfish") == 1


def test_checkpoints_hold_no_recalled_text(memory, ana):
    ana.remember("I'm allergic to shellfish.")
    agent = Agent(memory)
    agent.say("What am I allergic to?")
    assert "shellfish" in agent.prompt
    assert "shellfish" not in repr(list(agent.graph.checkpointer.list(None)))


@pytest.mark.parametrize("context", [None, {}, {"user_id": ""}])
def test_a_run_without_a_user_is_refused(memory, context):
    with pytest.raises(RefusedError, match="no user"):
        Agent(memory, checkpointer=None).graph.invoke({"messages": "Hi"}, context=context)


@pytest.mark.parametrize(("text", "cause"), [(" ", "empty"), ("x" * 1_000_001, "limit")], ids=len)
def test_a_bad_message_leaves_the_thread_usable(memory, text, cause):
    agent = Agent(memory)
    with pytest.raises(ValueError, match=cause):
        agent.say(text)
    assert texts(agent.say("Hi")["messages"]) == ["Hi", "Noted."]


def test_anothers_thread_is_refused_before_anything_is_shown(memory):
    agent, shown = Agent(memory), []
    agent.say("My secret")
    intrusion = agent.run({"messages": "Let me in", "owner": "bo"}, user="bo")
    with pytest.raises(RefusedError, match="another user"):
        shown.extend(agent.graph.stream(**intrusion, stream_mode=["values", "updates"]))
    assert shown == memory.user("bo").threads() == []
    assert texts(agent.say("Again")["messages"]) == ["My secret", "Noted.", "Again", "Noted."]


def test_a_first_run_that_fails_still_owns_its_thread(memory, ana, monkeypatch):
    agent = Agent(memory)
    with monkeypatch.context() as patch:
        patch.setattr(ThreadMemory, "choose", lambda *args, **kwargs: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            agent.say("Off the record", remember=False)
    with pytest.raises(RefusedError):
        agent.say("Hello", user="bo")
    agent.say("On the record")
    assert texts(ana.transcript("t1")) == ["On the record", "Noted."]


def test_a_turn_off_the_record_is_never_recorded_later(memory, ana):
    ana.remember("My dog is called Bo")
    agent = Agent(memory, "Bo, of course.", limits=Limits(messages=4))
    agent.say({"messages": [("ai", "Psst."), ("user", "What is my dog called?")]}, remember=False)
    assert "called Bo" in agent.prompt
    for _ in range(3):
        agent.say("Hello")
    assert texts(ana.transcript("t1")) == ["Hello", "Noted."] * 3


def test_a_reused_message_id_loses_nothing(memory, ana):
    agent = Agent(memory)
    for thread, text in [("t1", "One"), ("t2", "Two"), ("t3", "One"), ("t4", "\ud83d")]:
        agent.say({"messages": [HumanMessage(text, id="1")]}, thread=thread)
        agent.say("More", thread=thread)
        assert texts(ana.transcript(thread)) == [text, "Noted.", "More", "Noted."]


def test_an_interrupt_resumes_for_its_owner_alone(memory, ana):
    def book(runtime: ToolRuntime[Context]) -> str:
        """Books a table."""
        return f"Booked for {interrupt('How many?')} in {runtime.context.city}"

    ana.remember("I always book a table by the window")
    agent = Agent(memory, call("book"), tools=[book])
    assert agent.say("Book a table")["__interrupt__"][0].value == "How many?"
    agent.say(Command(resume=2), city="Ghent")
    assert "by the window" in agent.prompt
    assert texts(ana.transcript("t1")) == ["Book a table", "Booked for 2 in Ghent", "Noted."]

    agent = Agent(memory, call("book"), tools=[book])
    agent.say("Book a table")
    with pytest.raises(RefusedError):
        agent.say(Command(resume=99), user="bo", city="Oslo")
    assert "__interrupt__" in agent.say(None, city="Ghent")
    assert "Booked for 2 in Ghent" in texts(agent.say(Command(resume=2), city="Ghent")["messages"])


def test_as_a_subgraph(memory, ana):
    @dataclass
    class AppContext:
        user_id: str

    agent = Agent(memory, checkpointer=None, limits=Limits(messages=10))
    app = StateGraph(MessagesState, AppContext).add_node("chat", agent.graph)
    agent.graph = app.add_edge(START, "chat").compile(InMemorySaver())
    for n in range(8):
        state = agent.say(f"Line {n}")
    assert texts(state["messages"]) == texts(ana.transcript("t1"))
    assert len(agent.summaries.prompts) == 1
    assert "They talked." in agent.prompt
    with pytest.raises(RefusedError):
        agent.say("Let me in", user="bo")
    assert memory.user("bo").threads() == []


def nested(agent, *, guarded):
    app = StateGraph(MessagesState, Context).add_node("chat", agent.graph)
    app.add_conditional_edges(START, admit("chat") if guarded else lambda _: "chat", ["chat"])
    agent.graph = app.compile(InMemorySaver())
    return agent


def test_a_parent_that_admits_keeps_a_failed_turn_its_owners(memory):
    agent = nested(Agent(memory, OSError("down"), checkpointer=None), guarded=True)
    with pytest.raises(OSError, match="down"):
        agent.say("Mine")
    with pytest.raises(RefusedError):
        agent.say("Let me in", user="bo")
    assert texts(agent.say("Again")["messages"]) == ["Mine", "Again", "Noted."]


@pytest.mark.parametrize("stray", [{"content": "PIN 1234", "user": "bo"}, {"content": ""}])
def test_what_a_parent_kept_of_a_refused_run_is_not_remembered(memory, ana, stray):
    agent = nested(Agent(memory, checkpointer=None), guarded=False)
    agent.say("Mine")
    with pytest.raises(ValueError, match=r"another user|empty"):
        agent.say(**stray)
    agent.say("Again")
    assert texts(ana.transcript("t1")) == ["Mine", "Noted.", "Again", "Noted."]


@pytest.mark.parametrize("given", [None, Command(resume="x"), Command(update={"messages": "x"})])
def test_no_kind_of_input_reaches_anothers_thread(memory, given):
    agent, shown = Agent(memory), []
    before = agent.say("My secret")
    with pytest.raises(RefusedError):
        shown.extend(agent.graph.stream(**agent.run(given, user="bo"), stream_mode="debug"))
    assert shown == []
    assert agent.state() == before


def test_a_history_can_be_seeded(memory):
    agent = Agent(memory)
    seed = {"messages": [("user", "Seed"), ("ai", "Sown.")]}
    agent.graph.update_state({"configurable": {"thread_id": "t1"}}, seed, as_node=START)
    agent.say("Hi", user=7)
    assert texts(memory.user("7").transcript("t1")) == ["Seed", "Sown.", "Hi", "Noted."]


def test_resuming_one_call_does_not_run_the_others_again(memory):
    booked = []

    def book() -> None:
        """Books."""
        booked.append(1)

    def pay() -> str:
        """Pays."""
        return interrupt("Sure?")

    both = AIMessage("", tool_calls=call("book").tool_calls + call("pay").tool_calls)
    agent = Agent(memory, both, tools=[book, pay])
    agent.say("Go")
    assert agent.say(Command(resume="Paid"))["messages"][-2].text == "Paid"
    assert booked == [1]


def test_the_nodes_in_a_graph_of_ones_own(memory, ana):
    model = ScriptedModel(then="Noted.")
    nodes = Nodes(memory, model=model)
    steps = [nodes.inject_memory, ("agent", nodes.agent), nodes.remember]
    graph = (
        StateGraph(State, Context).add_sequence(steps).add_edge(START, "inject_memory").compile()
    )
    for text in ("My dog is called Bo", "What is my dog called?"):
        graph.invoke({"messages": text}, context=Context(user_id="ana"))
    assert "called Bo" in model.prompts[-1][-1].text


def test_a_model_that_takes_no_tools_still_answers(memory):
    graph = build_graph(memory, model=FakeListChatModel(responses=["Hello"]))
    assert (
        graph.invoke({"messages": "Hi"}, context={"user_id": "a"})["messages"][-1].text == "Hello"
    )


def test_importing_opens_and_downloads_nothing(tmp_path):
    script = (
        "import keepwell_graphs.cli.commands, keepwell_graphs.server.app, keepwell_agent.testing"
    )
    env = {**os.environ, "HF_HOME": str(tmp_path / "hub"), "XDG_CACHE_HOME": str(tmp_path / "c")}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert list(tmp_path.iterdir()) == []


def test_a_stream_of_messages_has_just_the_reply(memory):
    agent = Agent(memory)
    for text in ("One", "Two"):
        streamed = agent.graph.stream(**agent.run(text), stream_mode="messages")
        assert {message.type for message, _ in streamed} <= {"ai", "AIMessageChunk"}
