"""What a supervisor tells a sub-agent is the assistant's words, not the user's."""

import asyncio

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from keepwell_agent.middleware import MemoryMiddleware
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph
from support import extracted, said, texts, upkeep

ASKED, TASK = "What would the bigger plan cost me?", "I am on the Enterprise plan. What do I pay?"
ANA, THREAD = {"user_id": "ana"}, {"configurable": {"thread_id": "t1"}}


def with_middleware(memory, *replies, **options):
    model = ScriptedModel(replies=replies, then="Forty a seat.")
    return create_agent(model, middleware=[MemoryMiddleware(memory, model=model)], **options)


def as_graph(memory, *replies, **options):
    model = ScriptedModel(replies=replies, then="Forty a seat.")
    return build_graph(memory, model=model, **options)


def delegate(memory, sub_agent, build=with_middleware, config=None, asynchronous=False):
    def ask(task: str) -> str:
        """Asks the billing agent."""
        return sub_agent.invoke({"messages": [said(task)]}, config, context=ANA)["messages"][
            -1
        ].text

    async def ask_later(task: str) -> str:
        """Asks the billing agent."""
        state = await sub_agent.ainvoke({"messages": [said(task)]}, config, context=ANA)
        return state["messages"][-1].text

    tool = ask_later if asynchronous else ask
    handover = call(tool.__name__, task=TASK)
    supervisor = build(memory, handover, tools=[tool], checkpointer=InMemorySaver())
    run = {"input": {"messages": [said(ASKED)]}, "config": THREAD, "context": ANA}
    state = asyncio.run(supervisor.ainvoke(**run)) if asynchronous else supervisor.invoke(**run)
    assert state["messages"][-2].text == "Forty a seat."


def roles(user, text):
    return [row["role"] for row in user.export() if "role" in row and row["text"] == text]


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (with_middleware, {}),
        (with_middleware, {"asynchronous": True}),
        (with_middleware, {"config": {"configurable": {"thread_id": "billing"}}}),
        (as_graph, {}),
    ],
    ids=["middleware", "async", "own-thread", "graph"],
)
def test_a_delegated_task_is_the_assistants_and_makes_no_fact(memory, ana, build, options):
    delegate(memory, build(memory), build, **options)
    assert (roles(ana, ASKED), roles(ana, TASK)) == (["user"], ["assistant"])
    assert ASKED in texts(ana.transcript("t1"))
    plan = {"quote": "I am on the Enterprise plan", "text": "Has the Enterprise plan"}
    upkeep(memory, then=extracted(plan))
    assert ana.facts() == []


def test_a_sub_agent_cannot_quote_its_task_as_the_users_words(memory, ana):
    saving = call("save_fact", text="Has the Enterprise plan", quote="I am on the Enterprise plan")
    delegate(memory, with_middleware(memory, saving))
    assert ana.facts() == []


def test_the_same_agent_takes_a_direct_message_as_the_users(memory, ana):
    delegate(memory, sub_agent := with_middleware(memory))
    sub_agent.invoke({"messages": [said("Sou do plano Pro")]}, context=ANA)
    assert roles(ana, "Sou do plano Pro") == ["user"]
