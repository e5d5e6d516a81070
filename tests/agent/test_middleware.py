import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from keepwell_agent import Limits, RefusedError, prompts
from keepwell_agent.middleware import MemoryMiddleware
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs.guarded import guard
from support import Agent, assert_acceptable, said, texts, upkeep


def created(memory, *replies, **options):
    agent = Agent(memory, *replies)
    middleware = MemoryMiddleware(memory, model=ScriptedModel(then="They talked."), **options)
    agent.graph = create_agent(
        agent.model, system_prompt="Rhyme.", middleware=[middleware], checkpointer=InMemorySaver()
    )
    return agent


@pytest.mark.parametrize("asynchronous", [False, True])
def test_it_remembers_recalls_and_summarises(memory, ana, asynchronous):
    def say(*args, **kwargs):
        run = agent.run(*args, **kwargs)
        return (
            asyncio.run(agent.graph.ainvoke(**run)) if asynchronous else agent.graph.invoke(**run)
        )

    calls = call("find_dependants", name="nothing"), call("save_fact", text="Allergic to shellfish")
    agent = created(memory, *calls, limits=Limits(messages=8))
    assert "No entity is named" in say("I'm allergic to shellfish.")["messages"][2].text
    for n in range(6):
        say(f"What am I allergic to? ({n})", thread="t2")
        assert_acceptable(agent.model.prompts[-1])
    assert agent.prompt.startswith(f"Rhyme.\n{prompts.MEMORY}")
    assert all(part in agent.prompt for part in ('"Allergic to shellfish"', "They talked."))
    assert len(ana.transcript("t2")) == 12
    assert texts(ana.facts()) == ["Allergic to shellfish"]


def test_anothers_run_is_refused_and_leaves_nothing(memory):
    (agent := created(memory)).say("Mine")
    for user in ("bo", None):
        with pytest.raises(RefusedError):
            agent.say("Let me in", user=user)
    assert texts(agent.say("Still mine")["messages"]) == ["Mine", "Noted.", "Still mine", "Noted."]
    with pytest.raises(RefusedError):
        next(guard(agent.graph).stream(**agent.run("Show me", user="bo"), stream_mode="values"))


def test_it_forgets_and_is_purged(memory, ana):
    ana.record([said("I have lupus", id="m1")])
    agent = created(memory, call("forget_memory", ids=["m1"]))
    assert agent.say("Forget my lupus")["__interrupt__"]
    agent.say(Command(resume="yes"))
    saver = agent.graph.checkpointer
    assert upkeep(memory, checkpointer=saver)["purged"] == 1
    agent.say("Hello")
    assert "lupus" not in str([agent.prompt, saver.storage, saver.blobs, saver.writes])


def test_what_earlier_middleware_redacts_is_not_remembered(memory, ana):
    agent = Agent(memory)
    both = [PIIMiddleware("email"), MemoryMiddleware(memory, model=agent.model)]
    agent.graph = create_agent(agent.model, middleware=both, checkpointer=InMemorySaver())
    agent.say("My email is jo@example.org")
    agent.say("What is my email?", thread="t2")
    assert "My email is [REDACTED_EMAIL]" in agent.prompt
    assert "jo@" not in str(list(ana.export()))
