import pytest

from keepwell_agent import Limits
from keepwell_agent.testing import ScriptedModel
from support import Agent, said


def test_a_follow_up_is_searched_with_the_turn_before(memory, ana):
    ana.record([said("Marta starts at the observatory in March", at="2020-01-01")])
    others = ["My sister lost her passport", "Mum sold her piano", "Ines broke her wrist skiing"]
    others += ["Grandma misses her garden", "Lucy adores her puppy", "Zoe passed her driving test"]
    ana.record(said(text, thread=text) for text in others)
    agent = Agent(memory, limits=Limits(recall=120))
    agent.say("and what about her?", thread="alone")
    assert "observatory" not in agent.prompt
    agent.say("I had lunch with Marta")
    agent.say("and what about her?")
    assert "observatory" in agent.prompt


def test_a_new_question_that_sounds_like_a_follow_up_gets_its_own_notes(memory, ana):
    ana.record([said(f"I finished book number {n}", thread=str(n)) for n in range(150)])
    ana.record([said("The new roof cost 9,000 euros")])
    agent = Agent(memory)
    agent.say("how many books have I read?")
    agent.say("and what did i spend on the house?")
    assert "roof" in agent.prompt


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
