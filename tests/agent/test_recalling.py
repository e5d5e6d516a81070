import pytest

from keepwell_agent.testing import ScriptedModel
from support import Agent, said


def test_a_follow_up_is_searched_with_the_turn_before(memory, ana):
    ana.record([said("Marta starts at the observatory in March")])
    agent = Agent(memory)
    agent.say("and what about her?", thread="alone")
    assert "observatory" not in agent.prompt
    agent.say("I had lunch with Marta")
    agent.say("and what about her?")
    assert "observatory" in agent.prompt


@pytest.mark.parametrize(
    ("answer", "kept"), [("2", 1), ("none", 0), ("1, 2", 2), ("9", 2), ("Hm", 2), (OSError(), 2)]
)
def test_a_filter_narrows_unless_it_fails(memory, ana, answer, kept):
    ana.record([said("My dog is called Bo"), said("My dog is a spaniel")])
    agent = Agent(memory, filter_model=ScriptedModel(then=answer))
    events = agent.graph.stream(**agent.run("What breed is my dog?"), stream_mode="messages")
    assert "".join(chunk.text for chunk, _ in events) == "Noted."
    assert agent.prompt.count("My dog") == kept


def test_a_reply_notes_what_it_was_shown(memory, ana):
    ids = ana.record([said("My dog is called Bo")])
    Agent(memory).say("What is my dog called?")
    assert [message.recalled for message in ana.transcript("t1")] == [(), tuple(ids)]
