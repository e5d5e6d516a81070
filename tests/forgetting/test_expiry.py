"""`keep_days` removes old text and its copies, and disturbs nothing else."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from keepwell_agent import Limits
from keepwell_agent.testing import ScriptedModel, call
from keepwell_memory import Memory
from support import Agent, on_disk, said, texts, upkeep

pytestmark = pytest.mark.conformance


def ago(days):
    return datetime.now(UTC) - timedelta(days)


def later(days):
    return time_machine.travel(ago(-days))


def checkpoints(saver):
    return str([saver.storage, saver.blobs, saver.writes])


@pytest.fixture
def memory(store):
    with Memory.open(store, keep_days=90) as opened:
        yield opened


@pytest.fixture
def saver():
    return InMemorySaver()


def test_a_correction_has_its_own_age(memory, ana, store):
    [source] = ana.record([said("My number is 0161 496 0001", at=ago(89))])
    old = ana.remember("Phone: 0161 496 0001", key="phone", sources=[source], at=ago(89))
    ana.revise(old.id, "Phone: 0161 496 0777")
    with later(2):
        memory.expire()
        assert texts(ana.facts()) == ["Phone: 0161 496 0777"]
        assert on_disk(store, "496 0001") == []
    with later(91):
        memory.expire()
        assert list(ana.export()) == []


def test_what_an_expired_message_or_fact_had_ended_stays_ended(memory, ana):
    [passage] = ana.add_document("Billing calls mailer. We are on the pro plan.", id="notes")
    edge = ana.relate("billing", "CALLS", "mailer", sources=[passage])
    ana.remember("On the pro plan", key="plan", sources=[passage])
    [denial] = ana.record([said("Billing no longer calls mailer")])
    ana.retract(edge.id, source=denial)
    ana.remember("On the free plan", key="plan")
    with later(91):
        assert len(memory.expire()["ana"].ids) == 2
        assert ana.relations() == ana.facts() == []


@pytest.mark.parametrize("own", [False, True], ids=["recalled", "in its window"])
def test_a_run_that_waits_for_approval_goes_on(memory, ana, saver, own):
    paid = []

    def pay(amount: int) -> str:
        """Pays the plumber."""
        if interrupt("Pay?") == "yes":
            paid.append(amount)
        return "Paid."

    agent = Agent(memory, "I see.", call("pay", amount=120), tools=[pay], checkpointer=saver)
    agent.say("The plumber is Quentin Oakes", thread="t1" if own else "t0")
    with later(89):
        agent.say("Pay the plumber")
        assert "Quentin" in agent.prompt
    with later(91):
        assert upkeep(memory, checkpointer=saver)["expired"] == 2
        assert agent.graph.get_state({"configurable": {"thread_id": "t1"}}).interrupts
        agent.say(Command(resume="yes"))
        assert paid == [120]
        upkeep(memory, checkpointer=saver)
        assert "Quentin" not in checkpoints(saver)
        assert texts(agent.state()["messages"]) == ["Pay the plumber", "", "Paid.", "Noted."]
        assert agent.state()["messages"][1].tool_calls[0]["args"] == {"amount": 120}
        assert memory.purges() == []


def test_a_run_that_nobody_answers_goes_when_it_is_too_old(memory, saver):
    def pay() -> str:
        """Pays."""
        return interrupt("Pay?")

    Agent(memory, call("pay"), tools=[pay], checkpointer=saver).say("Pay Quentin")
    with later(91):
        upkeep(memory, checkpointer=saver)
    assert "Quentin" not in checkpoints(saver)


def test_an_expired_id_may_be_used_again(memory, ana):
    ana.record([said("Old news", id="1", at=ago(91))], thread="t1")
    memory.expire()
    assert ana.record([said("Fresh news", id="1")], thread="t1") == ["1"]
    assert texts(ana.recall("news")) == ["Fresh news"]


def test_a_new_question_under_an_expired_id_is_answered_and_kept(memory, ana, saver):
    agent = Agent(memory, checkpointer=saver)
    agent.say({"messages": [said("Old news", id="1")]})
    with later(91):
        upkeep(memory, checkpointer=saver)
        agent.say({"messages": [said("Fresh news", id="1")]})
        agent.say("And now?")
        assert "Fresh news" in agent.prompt
        assert texts(ana.transcript("t1"))[0] == "Fresh news"


def test_a_private_thread_expires_turn_by_turn(memory, saver):
    agent = Agent(memory, checkpointer=saver)
    agent.say("Rui gets a telescope", remember=False)
    with later(60):
        agent.say("Eva gets a kite", remember=False)
        assert upkeep(memory, checkpointer=saver)["purged"] == 0
    with later(91):
        upkeep(memory, checkpointer=saver)
        assert "telescope" not in checkpoints(saver)
        assert texts(agent.state()["messages"]) == ["Eva gets a kite", "Noted."]
        assert upkeep(memory, checkpointer=saver)["purged"] == 0
    with later(151):
        upkeep(memory, checkpointer=saver)
        assert "kite" not in checkpoints(saver)
        assert memory.purges() == []


def test_a_turn_leaves_out_what_has_expired_before_any_purge(memory, ana, saver):
    summaries = ScriptedModel(then="They spoke of quokkas.")
    agent = Agent(memory, summaries=summaries, checkpointer=saver, limits=Limits(messages=4))
    agent.say("I keep quokkas")
    with later(60):
        agent.say("I have a kite")
        agent.say("It is red")
        assert "quokkas" in agent.summary
    with later(91):
        memory.expire()
        summaries.then = "They spoke of kites."
        agent.say("What colour?")
        assert "quokkas" not in agent.prompt
        assert "It is red" in agent.prompt
