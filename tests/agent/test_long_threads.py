"""The window and its summary, through the whole graph."""

import asyncio

import pytest
from langchain_core.messages import AIMessage

from keepwell_agent import Limits
from keepwell_agent.testing import ScriptedModel, call
from keepwell_agent.window import size
from support import Agent, assert_acceptable, said, texts

SHORT = Limits(messages=6)


def look(n: int) -> str:
    """Looks in a drawer."""
    return "The third drawer holds a brass sextant." if n == 3 else f"Drawer {n}: " + "dust " * 300


def test_nothing_is_summarised_until_the_window_passes_thirty(memory, ana):
    agent = Agent(memory)
    for n in range(15):
        agent.say(f"Line {n}")
    assert agent.summaries.prompts == []
    assert len(agent.say("Line 15")["messages"]) == 16
    assert "They talked." in agent.prompt
    assert texts(ana.transcript("t1")) == [t for n in range(16) for t in (f"Line {n}", "Noted.")]


def test_forty_tool_calls(memory, ana):
    agent = Agent(memory, *(call("look", n=n) for n in range(1, 41)), tools=[look])
    assert agent.say("What is in the drawers?")["messages"][-1].text == "Noted."
    assert len(agent.model.prompts) == 41
    for prompt in agent.model.prompts:
        assert_acceptable(prompt)
        assert "What is in the drawers?" in texts(prompt)
        assert len(prompt) <= 32
        assert sum(map(size, prompt)) <= Limits().tokens + 200
    assert "sextant" in ana.recall("brass sextant")[0].text
    assert len(ana.transcript("t1")) == 42


def test_a_message_is_in_the_ledger_before_it_leaves(memory, ana):
    calls = [call("look", n=n) for n in range(3, 9)]
    agent = Agent(memory, *calls, then=RuntimeError("down"), tools=[look], limits=SHORT)
    with pytest.raises(RuntimeError):
        agent.say("Look")
    assert look(3) not in texts(agent.state()["messages"])
    assert look(3) in texts(ana.transcript("t1"))


@pytest.mark.parametrize("failure", [TimeoutError(), " "])
def test_a_failed_summary_removes_nothing(memory, failure):
    agent = Agent(memory, summaries=ScriptedModel(then=failure), limits=SHORT)
    for n in range(8):
        state = agent.say(f"Line {n}")
    assert len(state["messages"]) == 16
    *earlier, question = texts(agent.model.prompts[-1][1:])
    assert earlier == ["Line 5", "Noted.", "Line 6", "Noted."]
    assert question.endswith("\nLine 7")


def test_each_summary_builds_on_the_last(memory):
    summaries = ScriptedModel(replies=["First.", "Second.", "Third."])
    agent, asked = Agent(memory, summaries=summaries, limits=SHORT), []
    while len(summaries.prompts) < 3:
        asked.append(f"Line {len(asked)}.")
        state = asyncio.run(agent.graph.ainvoke(**agent.run(asked[-1])))
    assert agent.summary == "Third."
    assert "Second." in summaries.prompts[2][-1].text
    folded = "".join(prompt[-1].text for prompt in summaries.prompts)
    kept = "".join(texts(state["messages"]))
    assert all((folded + kept).count(line) == 1 for line in asked)


def test_a_huge_result_is_an_excerpt(memory, ana):
    def dump() -> str:
        """Dumps the log."""
        return "all is well " * 170_000 + "except the gearbox"

    agent = Agent(memory, call("dump"), tools=[dump])
    assert agent.say("Dump it")["messages"][-1].text == "Noted."
    seen = agent.model.prompts[-1][-1]
    assert "excerpt" in seen.text
    assert size(seen) <= Limits().result + 4
    assert "except the gearbox" in ana.context("gearbox")


def test_a_client_sees_none_of_the_summary(memory):
    agent, streamed = Agent(memory, then="All right.", limits=SHORT), []
    for n in range(5):
        events = agent.graph.stream(**agent.run(f"Line {n}"), stream_mode="messages")
        streamed += [chunk.text for chunk, _ in events if chunk.text]
    assert agent.summaries.prompts
    assert streamed == ["All ", "right."] * 5


def test_content_blocks(memory, ana):
    image = {"type": "image", "base64": "QUJD" * 200_000, "mime_type": "image/png"}
    thought = {"type": "thinking", "thinking": "A cat.", "signature": "s1"}
    agent = Agent(memory, AIMessage([thought, {"type": "text", "text": "Cute."}]))
    agent.say([{"type": "text", "text": "My cat Miso"}, image])
    agent.say([image])
    assert agent.summaries.prompts == []
    _, picture, reply, _ = agent.model.prompts[-1]
    assert picture.content[1] == image
    assert reply.content == "Cute."  # An earlier turn's thinking isn't sent again.
    assert agent.state()["messages"][1].content[0] == thought
    assert texts(ana.transcript("t1")) == ["My cat Miso", "Cute.", "Noted."]


def test_the_budget_holds_in_japanese(memory):
    agent = Agent(memory, then="かしこまりました。" * 80)
    for n in range(10):
        agent.say(f"{n}番目の話です。" + "京都のお寺を巡る旅を計画しています。" * 50)
        assert len(agent.prompt) <= Limits().tokens


def test_the_prompt_begins_the_same_whatever_is_recalled(memory, ana):
    ana.record([said("My dog is called Bo"), said("My car is a green Volvo")])
    agent = Agent(memory)
    for question in ("Hello", "What is my dog called?", "What colour is my car?"):
        agent.say(question)
    _, dog, car = map(texts, agent.model.prompts)
    assert dog[:3] == car[:3]
    assert "Bo" in dog[-1]
    assert "Volvo" in car[-1]


def test_an_apps_system_message_joins_the_instructions(memory, ana):
    agent = Agent(memory)
    for _ in range(2):
        agent.say({"messages": [("system", "Rhyme."), ("user", "Hi")]}, system_prompt="Be {kind}.")
    assert_acceptable(agent.model.prompts[-1])
    assert agent.prompt.startswith("Be {kind}.\nYou have a long-term memory")
    assert "\nRhyme.\nToday" in agent.prompt
    assert "Rhyme." not in texts(ana.transcript("t1"))


def test_huge_arguments_are_an_excerpt_too(memory):
    agent, question = Agent(memory, call("search_memory", query="word " * 12_000)), "Why? " * 99
    agent.say(question)
    assert question in texts(agent.model.prompts[-1])
    assert sum(map(size, agent.model.prompts[-1])) <= Limits().tokens
