"""What `build_graph` takes, and how the prompt follows the model."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.exceptions import ContextOverflowError
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel

from keepwell_agent import Context, Limits, State
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph, build_upkeep
from keepwell_memory import Memory
from support import Agent, extracted, said, texts

HELLO = {"input": {"messages": [said("Hello")]}, "context": {"user_id": "ana"}}


class Dish(BaseModel):
    name: str


@dataclass
class Drink:
    name: str


def together(*replies):
    return replies[0].model_copy(update={"tool_calls": [r.tool_calls[0] for r in replies]})


def test_a_runs_instructions_override_the_apps(memory):
    agent = Agent(memory, system_prompt="Rhyme.")
    agent.say("Hi")
    assert agent.prompt.startswith("Rhyme.\n")
    agent.say("Hi", system_prompt="Shout.")
    assert agent.prompt.startswith("Shout.\n")


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_today_is_the_users_day(store, zone):
    with Memory.open(store, timezone=zone) as memory:
        (agent := Agent(memory)).say("Hi")
        assert f"Today is {memory.user('ana').now():%A, %Y-%m-%d}." in agent.prompt


@pytest.mark.parametrize(
    ("shape", "replies", "expected"),
    [
        (Dish, [call("Dish", name="Soup")], Dish(name="Soup")),
        (Dish, ["Soup.", call("Dish", name="Soup")], Dish(name="Soup")),
        (Dish, [call("Dish"), call("Dish", name="Soup")], Dish(name="Soup")),
        (ToolStrategy(Drink), ["Tea.", call("Drink", name="Tea")], Drink("Tea")),
        (Dish.model_json_schema(), ['{"name": "Soup"}'], {"name": "Soup"}),
    ],
)
def test_a_structured_response(memory, shape, replies, expected):
    agent = Agent(memory, *replies, then=None, response_format=shape)
    assert agent.say("Dinner?")["structured_response"] == expected
    assert "structured_response" not in agent.state()


def test_tools_see_the_apps_state_and_store(memory):
    class Shop(State):
        basket: str

    def basket(state: Annotated[dict, InjectedState], runtime: ToolRuntime[Context]) -> str:
        """Shows the basket."""
        return f"{state.get('basket')} {runtime.store.get(('prices',), 'figs').value['each']}"

    (store := InMemoryStore()).put(("prices",), "figs", {"each": 3})
    both = together(call("basket"), call("basket"))
    agent = Agent(memory, both, tools=[basket], state_schema=Shop, store=store)
    state = agent.say({"messages": [said("Hi")], "basket": "figs", "owner": "bo"})
    assert texts(state["messages"][2:4]) == ["figs 3", "figs 3"]
    assert (state["basket"], state["owner"]) == ("figs", "ana")


def test_a_failed_tool_is_logged_without_what_was_said(memory, caplog):
    def look_up(word: str) -> str:
        """Looks a word up."""
        return {}[word]

    Agent(memory, call("look_up", word="lupus"), tools=[look_up]).say("I have lupus")
    assert all(part in caplog.text for part in ("Traceback", "in look_up", "KeyError"))
    assert "lupus" not in caplog.text


def test_wrapped_models(memory, ana):
    flaky = ScriptedModel(replies=[TimeoutError(), "Again."])
    retried = flaky.with_retry(wait_exponential_jitter=False)
    assert build_graph(memory, model=retried).invoke(**HELLO)["messages"][-1].text == "Again."
    spare = ScriptedModel(replies=["Spare.", extracted("Hello")], then=extracted())
    model = ScriptedModel(then=TimeoutError()).with_fallbacks([spare])
    assert build_graph(memory, model=model).invoke(**HELLO)["messages"][-1].text == "Spare."
    assert flaky.tools == spare.tools != []
    assert build_upkeep(memory, model=model).invoke({})["problems"] == []


def test_a_large_model_sees_fifteen_pages_whole(memory):
    def fetch(n: int) -> str:
        """Fetches a page."""
        return f"Page {n}. " + "word " * 2_500

    pages = together(*(call("fetch", n=n) for n in range(15)))
    replies = [pages, *(call("search_memory", query="x") for _ in range(8)), "The report."]
    model = ScriptedModel(replies=replies, profile={"max_input_tokens": 400_000})
    graph = build_graph(memory, model=model, tools=[fetch])
    graph.invoke(**HELLO | {"context": {"user_id": "ana", "remember": False}})
    assert {fetch(n) for n in range(15)} <= set(texts(model.prompts[-1]))


def test_an_overflow_that_nothing_cures_teaches_nothing(memory):
    agent, long = Agent(memory, then=ContextOverflowError()), "word " * 3_000
    with pytest.raises(ContextOverflowError):
        asyncio.run(agent.graph.ainvoke(**agent.run(long)))
    assert 1 < len(agent.model.prompts) < 8
    agent.model.then = "Noted."
    agent.say(long, thread="t2")
    assert agent.prompt.endswith(long)


@pytest.mark.parametrize("mode", ["messages", ["messages"]])
def test_thoughts_are_not_shown_summarised_or_remembered(memory, ana, mode):
    model = ScriptedModel(then="<think> A secret plan. </think> Use a <think> tag.")
    graph = build_graph(
        memory, model=model, checkpointer=InMemorySaver(), limits=Limits(messages=2)
    )
    for _ in range(3):
        events = graph.stream(
            **HELLO, config={"configurable": {"thread_id": "t"}}, stream_mode=mode
        )
        chunks = [event[0] if mode == "messages" else event[1][0] for event in events]
        assert "".join(c.text for c in chunks if c.type != "human") == "Use a <think> tag."
    assert "summary of this conversation" in str(model.prompts[-1])
    assert "secret" not in str([model.prompts, list(ana.export())])
