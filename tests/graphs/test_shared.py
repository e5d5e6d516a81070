import pytest

from keepwell_agent import RefusedError
from keepwell_agent.testing import call
from support import Agent, said


@pytest.fixture
def edge(memory):
    infra = memory.user("infra")
    infra.record([said("Drain the queue before you restart billing-service", id="m1")])
    return infra.relate("billing-service", "CONSUMES", "orders.created")


def test_a_run_reads_a_shared_scope_together_with_its_own(memory, ana, edge):
    ana.relate("my-report", "CALLS", "BillingService")
    ana.record([said("I restart billing-service on Mondays", id="m1", thread="old")])
    agent = Agent(memory, shared=["infra"])
    agent.say("What breaks without orders.created? How do I restart billing-service?")
    assert (
        "my-report CALLS billing-service; billing-service CONSUMES orders.created" in agent.prompt
    )
    assert 'shared memory "infra" and not from this user: "Drain the queue' in agent.prompt
    assert "on Mondays" in agent.prompt
    agent.say("What breaks without orders.created?", thread="t2", user="ben")
    assert "billing-service" in agent.prompt
    assert "my-report" not in agent.prompt


def test_no_run_writes_to_a_shared_scope(memory, edge):
    calls = (
        call("correct_memory", id=edge.id),
        call("relate_entities", subject="a", relation="CALLS", object="billing-service"),
    )
    agent = Agent(memory, *calls, shared=["infra"])
    agent.say("Change the graph")
    with pytest.raises(RefusedError, match="shared scope"):
        agent.say("Hello", thread="t2", user="infra")
    infra = memory.user("infra")
    assert infra.relations() == [edge]
    assert infra.threads() == ["default"]


def test_a_client_cannot_choose_the_scopes(memory, edge):
    agent = Agent(memory)
    agent.say("What breaks without orders.created?", shared=["infra"])
    assert "billing-service" not in agent.prompt
