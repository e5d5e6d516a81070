import asyncio

import pytest
from langchain_core.messages import AIMessage

from keepwell_agent import Limits, prompts
from keepwell_agent.testing import call
from support import Agent, assert_acceptable, texts


def test_a_thread_goes_on_after_a_cancelled_call(memory, ana):
    started = asyncio.Event()

    async def wait() -> str:
        """Never returns."""
        started.set()
        return await asyncio.Future()

    async def cancel():
        task = asyncio.create_task(agent.graph.ainvoke(**agent.run("Wait for it")))
        await started.wait()
        task.cancel()
        await asyncio.wait([task])

    agent = Agent(memory, call("wait"), tools=[wait])
    asyncio.run(cancel())
    agent.say("Never mind")
    assert_acceptable(agent.model.prompts[-1])
    assert texts(ana.transcript("t1")) == ["Wait for it", "Never mind", "Noted."]


BROKEN = AIMessage("", invalid_tool_calls=[{"name": "pay", "args": "{oops", "id": None}])
CUT_OFF = call("pay", amount=1).model_copy(
    update={"response_metadata": {"stop_reason": "max_tokens"}}
)


@pytest.mark.parametrize("bad", [BROKEN, CUT_OFF, call("pay"), call("no_such_tool")])
def test_a_bad_call_is_not_run_and_can_be_tried_again(memory, bad):
    paid = []

    def pay(amount: int) -> None:
        """Pays."""
        paid.append(amount)

    agent = Agent(memory, bad, call("pay", amount=100), tools=[pay])
    assert agent.say("Pay")["messages"][-1].text == "Noted."
    assert paid == [100]
    assert agent.model.prompts[1][-1].status == "error"
    assert_acceptable(agent.model.prompts[-1])


def test_failures_are_bounded(memory):
    def flaky() -> None:
        """Fails."""
        raise OSError("disk on fire")

    agent = Agent(memory, then=lambda _: call("flaky"), tools=[flaky])
    result = agent.say("Go")
    assert (result["messages"][-1].text, result["stop_reason"]) == (prompts.STOPPED, "failures")
    assert len(agent.model.prompts) == 11
    assert agent.model.prompts[7][-1].text.endswith(prompts.FAILURES_LEFT.format(count=3))
    assert agent.prompt.endswith(f"disk on fire\n{prompts.STOP}")


def test_a_looping_model_is_stopped_each_turn(memory):
    agent = Agent(memory, then=lambda _: call("search_memory", query="x"), limits=Limits(steps=5))
    for turn in (1, 2):
        assert agent.say("Go")["messages"][-1].text == prompts.STOPPED
        assert len(agent.model.prompts) == 6 * turn


def test_the_user_never_gets_an_empty_reply(memory):
    assert Agent(memory, "").say("Hi")["messages"][-1].text == prompts.NO_ANSWER
