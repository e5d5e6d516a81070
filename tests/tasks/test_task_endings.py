"""How a run ends, and what is kept if it ends early."""

import asyncio

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from keepwell_agent import Context
from keepwell_agent.testing import call
from support import assert_acceptable, texts

from .work import Worker, both, code, shown

RECEIPT = "Paid 120 EUR, receipt R-5521."


@tool
def pay() -> str:
    """Pays the invoice."""
    return RECEIPT


@tool
def check() -> str:
    """Runs the tests."""
    raise RuntimeError("1 failed: test_refund_rounding")


def together(*names):
    return AIMessage("", tool_calls=[call(name).tool_calls[0] for name in names])


def test_three_failed_tries_at_a_fix_do_not_end_the_run(memory):
    worker = Worker(memory, "graph", tools=[check])
    tries = [(call("write", path="a.py", content=code(n, 200)), call("check")) for n in range(4)]
    result = worker.do("Fix the test.", *(step for pair in tries for step in pair), "Fixed.")
    assert (result["stop_reason"], result["messages"][-1].text) == ("answered", "Fixed.")


def test_three_failures_in_a_row_do_not_end_the_run(memory):
    worker = Worker(memory, "graph", tools=[check])
    result = worker.do("Fix it.", *(call("check") for _ in range(3)), *worker.chores(1), "Fixed.")
    assert (result["stop_reason"], result["messages"][-1].text) == ("answered", "Fixed.")


@pytest.mark.parametrize("sync", [True, False])
def test_the_model_is_warned_of_the_step_limit_and_the_caller_is_told(memory, sync):
    worker = Worker(memory, "graph", limits={"steps": 12}, sync=sync)
    result = worker.do("Tidy every module.", *worker.chores(12, size=200), "I did twelve.")
    assert (result["stop_reason"], result["messages"][-1].text) == ("steps", "I did twelve.")
    plain = [prompt[-1].text in worker.files.values() for prompt in worker.model.prompts[1:]]
    assert all(plain[:5])
    assert not all(plain[5:-1]), "The warning comes while there are steps left."
    assert worker.breaks == []
    assert worker.do("continue", *worker.chores(3, seed=20))["stop_reason"] == "answered"
    assert "Tidy every module." in worker.prompt


def test_the_prompt_still_only_grows_in_the_turn_after_a_warning(memory):
    worker = Worker(memory, "graph", limits={"steps": 12})
    worker.do("Tidy every module.", *worker.chores(12, size=200), "I did twelve.")
    worker.do("continue")
    assert worker.breaks == []


def test_a_model_that_ignores_the_limit_is_stopped_and_can_continue(memory):
    worker = Worker(memory, "graph", limits={"steps": 4})
    result = worker.do("Tidy every module.", *worker.chores(9, size=200))
    assert result["stop_reason"] == "steps"
    assert result["messages"][-1].text
    assert worker.do("continue", *worker.chores(2, seed=20))["stop_reason"] == "answered"
    assert_acceptable(worker.model.prompts[-1])


def test_endless_failures_are_given_as_the_reason(memory):
    worker = Worker(memory, "graph", tools=[check])
    assert worker.do("Test.", *(call("check") for _ in range(40)))["stop_reason"] == "failures"
    assert worker.do("Never mind.")["stop_reason"] == "answered"


@both
def test_a_round_is_recorded_before_the_model_fails(memory, ana, kind):
    worker = Worker(memory, kind, tools=[pay])
    source = code(1, 4_000) + "LAST_LINE = 77"
    with pytest.raises(ConnectionError):
        worker.do("Go.", call("write", path="a", content=source), call("pay"), ConnectionError())
    kept = "\n".join(texts(ana.transcript("t1")))
    assert RECEIPT in kept
    assert "LAST_LINE = 77" in kept


@both
def test_a_finished_call_is_kept_when_the_run_is_cancelled(memory, ana, kind):
    started = asyncio.Event()

    @tool
    async def ship() -> str:
        """Books the courier."""
        await asyncio.sleep(0.5)
        started.set()
        await asyncio.sleep(60)

    async def cancel():
        run = asyncio.create_task(worker.graph.ainvoke(**worker.run("Pay and ship.")))
        await asyncio.wait_for(started.wait(), 20)
        run.cancel()
        await asyncio.wait([run])

    worker = Worker(memory, kind, tools=[pay, ship], sync=False)
    worker.script = [together("pay", "ship")]
    asyncio.run(cancel())
    worker.do("Did it go through?")
    assert_acceptable(worker.model.prompts[-1])
    assert RECEIPT in shown(m for m in worker.model.prompts[-1] if m.type == "tool")
    assert texts(ana.transcript("t1")).count(RECEIPT) == 1


@both
@pytest.mark.parametrize("sync", [True, False])
def test_a_call_beside_a_handoff_keeps_its_result(memory, ana, kind, sync):
    @tool
    def transfer() -> Command:
        """Hands over to shipping."""
        done = ToolMessage("Handed over.", tool_call_id=step.tool_calls[1]["id"])
        return Command(goto="shipping", graph=Command.PARENT, update={"messages": [step, done]})

    step = together("pay", "transfer")
    step.id = "step"
    worker = Worker(memory, kind, tools=[pay, transfer], sync=sync, checkpointer=None)
    parent = StateGraph(MessagesState, Context).add_node("billing", worker.graph)
    parent.add_node("shipping", lambda state: {"messages": [AIMessage("It ships today.")]})
    worker.graph = parent.add_edge(START, "billing").compile(checkpointer=InMemorySaver())
    assert worker.do("Pay and ship.", step)["messages"][-1].text == "It ships today."
    worker.do("Did it go through?")
    assert_acceptable(worker.model.prompts[-1])
    assert RECEIPT in shown(m for m in worker.model.prompts[-1] if m.type == "tool")
    assert texts(ana.transcript("t1")).count(RECEIPT) == 1
