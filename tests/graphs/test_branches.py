"""Edits and regenerated replies: only a thread's current branch counts."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from keepwell_agent import Limits, RefusedError
from keepwell_agent.testing import call
from keepwell_memory import Checklist
from support import Agent, extracted, said, texts, upkeep

THREAD = {"configurable": {"thread_id": "t1"}}
PEANUTS, SHELLFISH = "I'm allergic to peanuts", "I'm allergic to shellfish"


def latest(agent):
    return agent.graph.get_state(THREAD).config


def before(agent, text):
    """The last checkpoint that lacks a message, which is where a client forks to edit it."""
    history = agent.graph.get_state_history(THREAD)
    return next(s.config for s in history if text not in texts(s.values.get("messages", [])))


def run(agent, config, *messages):
    given = {"messages": list(messages)} if messages else None
    return agent.graph.invoke(given, config, context={"user_id": "ana"})


@pytest.mark.parametrize("earlier", [[], ["Hello"]], ids=["first", "second"])
def test_an_edit_by_forking_sets_aside_and_going_back_restores(memory, ana, earlier):
    agent = Agent(memory)
    for text in (*earlier, PEANUTS, "Thanks"):
        agent.say(text)
    upkeep(memory, extracted(PEANUTS))
    old, start = latest(agent), [t for text in earlier for t in (text, "Noted.")]

    run(agent, before(agent, PEANUTS), said(SHELLFISH))
    assert "peanuts" not in agent.prompt
    assert texts(ana.transcript("t1")) == [*start, SHELLFISH, "Noted."]
    assert "peanuts" not in str(texts(ana.recall("allergy")) + texts(ana.facts()))

    run(agent, old, said("Back again"))
    assert texts(ana.transcript("t1"))[len(start) :: 2] == [PEANUTS, "Thanks", "Back again"]
    assert texts(ana.facts()) == [PEANUTS]
    assert "shellfish" not in str(upkeep(memory)["prompts"])


@pytest.mark.parametrize("how", ["input", "update_state"])
def test_an_edit_under_the_same_id(memory, ana, how):
    agent = Agent(memory)
    agent.say({"messages": [HumanMessage(PEANUTS, id="1")]})
    edit = {"messages": [HumanMessage(SHELLFISH, id="1")]}
    agent.say(edit) if how == "input" else agent.graph.update_state(THREAD, edit)
    assert texts(ana.transcript("t1"))[:2] == [SHELLFISH, "Noted."]
    agent.say("What am I allergic to?", thread="t2")
    assert "shellfish" in agent.prompt
    assert "peanuts" not in agent.prompt


@pytest.mark.parametrize("how", ["replay", "replace", "remove"])
def test_a_regenerated_reply(memory, ana, how):
    agent = Agent(memory, "Take 800 mg.", "Take 80 mg.")
    reply = agent.say("How much?")["messages"][-1]
    if how == "replay":
        run(agent, before(agent, "Take 800 mg."))
    elif how == "replace":
        agent.graph.update_state(THREAD, {"messages": [AIMessage("Take 80 mg.", id=reply.id)]})
    else:
        agent.graph.update_state(
            THREAD, {"messages": [RemoveMessage(reply.id), ("ai", "Take 80 mg.")]}
        )
    assert texts(ana.transcript("t1")) == ["How much?", "Take 80 mg."]
    assert ana.get([reply.id])[reply.id].text == "Take 800 mg."
    assert len(ana.forget(ana.transcript("t1")[0].id).ids) == 3


def test_what_a_discarded_message_had_ended_holds_again(memory, ana):
    ana.remember("Lives in Porto", key="home", at="2024-01-01")
    locker = ana.remember("My locker is 14", at="2024-01-01")
    moved = call("save_fact", text="I live in Ghent", quote="I live in Ghent", key="home")
    agent = Agent(memory, "Hi.", moved, call("correct_memory", id=locker.id, quote="no locker"))
    agent.say("Hello")
    agent.say(change := "I live in Ghent. I have no locker.")
    assert texts(ana.facts()) == ["I live in Ghent"]
    old = latest(agent)
    run(agent, before(agent, change), said("Never mind"))
    assert sorted(texts(ana.facts())) == ["Lives in Porto", "My locker is 14"]
    run(agent, old, said("Back again"))
    assert texts(ana.facts()) == ["I live in Ghent"]


def test_trimming_and_clearing_the_window_discard_nothing(memory, ana):
    agent, lines = Agent(memory, limits=Limits(messages=4)), [f"Line {n}" for n in range(7)]
    for line in lines[:5]:
        run(agent, latest(agent), said(line))
    ana.record([said(lines[5]), said("Noted.", "assistant")], thread="t1")
    agent.graph.update_state(THREAD, {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]})
    run(agent, latest(agent), said(lines[6]))
    assert texts(ana.transcript("t1"))[::2] == lines


def test_a_long_branch_comes_back_with_what_had_left_its_window(memory, ana):
    agent, lines = Agent(memory, limits=Limits(messages=4)), [f"Line {n}" for n in range(6)]
    agent.say(lines[0])
    early = latest(agent)
    for line in lines[1:5]:
        agent.say(line)
    old = latest(agent)
    run(agent, early, said("Another way"))
    assert texts(ana.transcript("t1"))[::2] == ["Line 0", "Another way"]
    run(agent, old, said(lines[5]))
    assert texts(ana.transcript("t1"))[::2] == lines


@pytest.mark.parametrize("kept", [100, 4], ids=["whole", "sliding"])
def test_a_history_that_is_resent_without_ids_is_stored_once(memory, ana, kept):
    agent, history = Agent(memory, checkpointer=None), []
    for n in range(20):
        history.append(said(f"Line {n % 7}"))
        history.append(
            said(agent.say({"messages": history[-kept - 1 :]})["messages"][-1].text, "ai")
        )
    assert texts(ana.transcript("t1")) == [message["content"] for message in history]
    ana.forget(*(m.id for m in ana.transcript("t1") if m.text == "Line 5"))
    agent.say({"messages": [*history, said("More")]})
    assert "Line 5" not in texts(ana.transcript("t1"))


def test_of_two_users_who_begin_a_thread_at_once_one_is_refused(memory, monkeypatch):
    agent, together = Agent(memory), threading.Barrier(2)
    saver, first_looks = agent.graph.checkpointer, iter([together.wait] * 2)
    look = saver.get_tuple

    def look_together(config):
        found = look(config)
        next(first_looks, lambda: None)()
        return found

    monkeypatch.setattr(saver, "get_tuple", look_together)
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(agent.say, f"I am {user}", user=user) for user in ("ana", "bo")]
    errors = [type(each.exception()) for each in runs if each.exception()]
    assert errors == [RefusedError]
    assert len(agent.state()["messages"]) == 2


def test_an_edit_counts_while_the_thread_awaits_its_purge(memory, ana):
    agent = Agent(memory, "Oh no.", "Take 800 mg.")
    agent.say("I have lupus")
    reply = agent.say("How much?")["messages"][-1]
    ana.forget(ana.transcript("t1")[0].id)
    agent.graph.update_state(THREAD, {"messages": [AIMessage("Take 80 mg.", id=reply.id)]})
    agent.say("Thanks")
    assert texts(ana.transcript("t1"))[:2] == ["How much?", "Take 80 mg."]
    assert "Take 80 mg." in agent.prompt


def test_a_fork_is_followed_after_a_private_turn_has_filled_the_window(memory, ana):
    agent = Agent(memory, limits=Limits(messages=4))
    agent.say("Line 0")
    early = latest(agent)
    agent.say("Line 1")
    for _ in range(3):
        agent.say("Off the record", remember=False)
    agent.say("Line 2")
    run(agent, early, said("Another way"))
    assert texts(ana.transcript("t1"))[::2] == ["Line 0", "Another way"]


def test_a_fork_is_followed_in_a_thread_that_began_with_a_private_turn(memory, ana):
    agent = Agent(memory)
    agent.say("Off the record", remember=False)
    early = latest(agent)
    agent.say("One way")
    run(agent, early, said("Another way"))
    assert texts(ana.transcript("t1"))[::2] == ["Another way"]


def test_a_fork_sets_aside_what_follows_a_forgotten_question_whose_reply_was_spared(memory, ana):
    agent = Agent(memory, "First reply", "Spared reply", "Third reply", "New reply")
    agent.say("Line 0")
    early = latest(agent)
    agent.say("I have lupus")
    agent.say("Line 2")
    lupus = ana.transcript("t1")[2].id
    Checklist.of(ana, [lupus]).with_ticks([lupus]).confirm(ana)
    assert texts(ana.transcript("t1"))[2:] == ["Spared reply", "Line 2", "Third reply"]
    run(agent, early, said("Another way"))
    assert texts(ana.transcript("t1")) == ["Line 0", "First reply", "Another way", "New reply"]


def test_a_fork_keeps_all_the_spared_steps_of_a_forgotten_question(memory, ana):
    def look(page: int) -> str:
        """Reads a page."""
        return f"Page {page}"

    steps = [call("look", page=1), call("look", page=2), "Read both"]
    agent = Agent(memory, *steps, "Second reply", "Third reply", "New reply", tools=[look])
    agent.say("I have lupus")
    agent.say("Line 1")
    trimmed = [RemoveMessage(message.id) for message in agent.state()["messages"][:-2]]
    agent.graph.update_state(THREAD, {"messages": trimmed})
    lupus = ana.transcript("t1")[0].id
    Checklist.of(ana, [lupus]).with_ticks([lupus]).confirm(ana)
    early = latest(agent)
    agent.say("Line 2")
    run(agent, early, said("Another way"))
    assert texts(ana.transcript("t1")) == [
        *("Page 1", "Page 2", "Read both"),
        *("Line 1", "Second reply", "Another way", "New reply"),
    ]
