import asyncio
import sqlite3
import time
from contextlib import closing
from itertools import count

import pytest
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from keepwell_agent import Limits, RefusedError, prompts
from keepwell_agent.testing import ScriptedModel, call
from keepwell_agent.upkeep.purge import purge
from keepwell_graphs import start_upkeep
from support import Agent, assert_acceptable, extracted, on_disk, said, texts, upkeep

SECRET = "My diagnosis is lupus"
YES = ["yes", "Yes.", True, {"decisions": [{"type": "approve"}]}]


@pytest.fixture
def saver(memory, store):
    with closing(sqlite3.connect(store / "app.db", check_same_thread=False)) as connection:
        connection.execute("PRAGMA secure_delete = OFF")
        yield SqliteSaver(connection)


def test_a_secret_ends_up_in_no_file_and_no_prompt(memory, ana, store, saver):
    def parrot(prompt):
        return "They have lupus." if "lupus" in prompt[-1].text else "They talked."

    replies = [
        call("save_fact", text="Diagnosis is lupus", quote=SECRET),
        "I'm sorry about the lupus.",
        call("search_memory", query="diagnosis"),
        "Given your lupus, stay out of the sun.",
    ]
    summaries = ScriptedModel(then=parrot)
    agent = Agent(
        memory, *replies, summaries=summaries, checkpointer=saver, limits=Limits(messages=6)
    )
    agent.say(SECRET)
    agent.say("Any tips for my holiday?", thread="t2")
    agent.say("Hello", thread="untouched")
    for n in range(5):  # The first cut makes a log, and the second a summary.
        agent.say(f"Item {n} is a kettle")
    assert "lupus" in agent.summary
    upkeep(memory, then=extracted(SECRET), checkpointer=saver)

    assert ana.forget(ana.facts()[0].id).pending == ["t1", "t2"]
    del agent.model.prompts[4:], summaries.prompts[:]
    agent.say("And now?", thread="t2")
    assert upkeep(memory, then=extracted(SECRET), checkpointer=saver)["purged"] == 2
    assert on_disk(store, "lupus") == []

    for thread in ("t1", "t2"):
        assert agent.say("What is my diagnosis?", thread=thread)["messages"][-1].text == "Noted."
        assert_acceptable(agent.model.prompts[-1])
    assert "lupus" not in str(agent.model.prompts[4:] + summaries.prompts)
    assert "Item 2 is a kettle" in texts(ana.transcript("t1"))
    assert ana.facts() == []
    assert on_disk(store, "lupus") == []
    assert len(list(saver.list({"configurable": {"thread_id": "untouched"}}))) > 1
    with pytest.raises(RefusedError):
        agent.say("Mine now", user="bo")


@pytest.mark.parametrize("answer", [*YES, "no", {"decisions": [{"type": "reject"}]}])
def test_the_tool_shows_what_would_go_and_waits_for_a_yes(memory, ana, store, saver, answer):
    ana.record([said(SECRET, id="m1")])
    calls = call("search_memory", query="lupus"), call("forget_memory", ids=["m1"])
    agent = Agent(memory, *calls, "Done.", checkpointer=saver)
    (asked,) = agent.say("Forget that I have lupus")["__interrupt__"]
    assert SECRET in str(asked.value)
    assert ana.get(["m1"])
    assert agent.say(Command(resume=answer))["messages"][-1].text == "Done."
    assert_acceptable(agent.model.prompts[-1])
    upkeep(memory, checkpointer=saver)
    agreed = answer in YES
    assert ("lupus" not in agent.prompt) == agreed
    assert (on_disk(store, "lupus") == []) == agreed


@pytest.mark.parametrize("purged", [False, True])
def test_an_erased_users_thread_goes_on_empty(memory, ana, purged):
    agent = Agent(memory, "Lupus is treatable.", checkpointer=(saver := InMemorySaver()))
    agent.say(SECRET)
    ana.erase()
    if purged:
        upkeep(memory, checkpointer=saver)
        assert "upus" not in str([saver.storage, saver.blobs, saver.writes])
    agent.say("Hello again")
    assert "upus" not in agent.prompt
    assert texts(ana.transcript("t1")) == ["Hello again", "Noted."]


def test_a_reply_that_was_on_its_way_is_not_kept(memory, ana, store, saver):
    ana.record([said(SECRET, id="m1")])
    agent = Agent(memory, lambda prompt: ana.forget("m1") and "It's lupus.", checkpointer=saver)
    agent.say("What is my diagnosis?")
    upkeep(memory, checkpointer=saver)
    assert on_disk(store, "lupus") == []


def test_a_running_thread_is_purged_once_it_ends(memory, ana, store, saver):
    def meanwhile(prompt):
        ana.forget(ana.transcript("t1")[0].id)
        assert upkeep(memory, checkpointer=saver)["purged"] == 0
        return "Lupus, I see."

    agent = Agent(memory, meanwhile, checkpointer=saver)
    agent.graph.invoke(**agent.run(SECRET), durability="sync")
    assert upkeep(memory, checkpointer=saver)["purged"] == 1
    assert on_disk(store, "upus") == []


def test_a_turn_that_was_not_remembered_is_purged_too(memory, ana, store, saver):
    ana.record([said(SECRET, id="m1")])
    Agent(memory, "It's lupus.", checkpointer=saver).say("What is my diagnosis?", remember=False)
    ana.forget("m1")
    upkeep(memory, checkpointer=saver)
    assert on_disk(store, "lupus") == []


def test_nobody_can_purge_anothers_thread(memory, saver):
    (agent := Agent(memory, checkpointer=saver)).say("Hello")
    memory.user("bo").record([said("x")], thread="t1")
    memory.user("bo").erase()
    assert upkeep(memory, checkpointer=saver)["purged"] == 0
    assert texts(agent.state()["messages"]) == ["Hello", "Noted."]


def test_a_parent_graphs_thread_is_purged(memory, ana, store, saver):
    agent = Agent(memory, checkpointer=None, limits=Limits(messages=4))
    parent = StateGraph(MessagesState).add_node("chat", agent.graph).add_edge(START, "chat")
    agent.graph = parent.compile(saver)
    for text in (SECRET, "Two", "Three", "Four"):
        agent.say(text)
    ana.forget(ana.transcript("t1")[0].id)
    upkeep(memory, checkpointer=saver)
    assert on_disk(store, "lupus") == []
    assert "Two" in texts(agent.say("Five")["messages"])


def test_one_line_keeps_an_async_app_purged(memory, ana, store):
    async def app():
        async with AsyncSqliteSaver.from_conn_string(str(store / "app.db")) as saver:
            agent, model = Agent(memory, checkpointer=saver), ScriptedModel(then=extracted())
            with start_upkeep(memory, model=model, checkpointer=saver, interval=0.05):
                await agent.graph.ainvoke(**agent.run(SECRET))
                await asyncio.to_thread(ana.erase)
                deadline = time.time() + 60
                while await asyncio.to_thread(on_disk, store, "lupus"):
                    assert time.time() < deadline
                    await asyncio.sleep(0.05)

    asyncio.run(app())


def test_a_secret_in_a_tools_arguments_is_purged(memory, ana, store, saver):
    def book(note: str):
        """Books an appointment."""
        return "Nine o'clock."

    fact = ana.remember("Diagnosis is lupus", importance=1)
    Agent(memory, call("book", note="has lupus"), tools=[book], checkpointer=saver).say("Book one")
    assert ana.forget(fact.id).pending == ["t1"]
    upkeep(memory, checkpointer=saver)
    assert on_disk(store, "lupus") == []


def test_an_earlier_request_to_forget_goes_too(memory, ana):
    ana.record([said(SECRET, id="m1")])
    agent = Agent(memory, "Which item?", call("forget_memory", ids=["m1"]))
    for turn in ("Forget that I have lupus", "The first one", Command(resume="yes")):
        agent.say(turn)
    assert "lupus" not in agent.prompt + str(list(ana.export()))


def test_a_damaged_thread_holds_up_no_other(memory, ana, saver):
    agent = Agent(memory, checkpointer=saver)
    agent.say("Hello", user="bo", thread="bad")
    agent.say(SECRET)
    saver.conn.execute("UPDATE checkpoints SET type = 'damaged' WHERE thread_id = 'bad'")
    memory.user("bo").erase()
    ana.erase()
    report = upkeep(memory, checkpointer=saver)
    assert report["purged"] == 1
    assert ["stay queued" in problem for problem in report["problems"]] == [True]


@pytest.mark.parametrize("failing", [0, 1])
def test_a_purge_that_fails_halfway_loses_no_state(memory, ana, saver, monkeypatch, failing):
    agent, put, calls = Agent(memory, checkpointer=saver), saver.put, count()
    agent.say(SECRET)
    agent.say("I like tea")
    ana.forget(ana.transcript("t1")[0].id)
    monkeypatch.setattr(saver, "put", lambda *args: 1 / 0 if next(calls) == failing else put(*args))
    assert purge(memory, saver).problems
    assert purge(memory, saver).threads == 1
    assert texts(agent.state()["messages"])[2:] == ["I like tea", "Noted."]
    assert {each.config["configurable"]["thread_id"] for each in saver.list(None)} == {"t1"}


def test_replaying_a_checkpoint_brings_back_nothing_erased(memory, ana):
    (agent := Agent(memory)).say(SECRET)
    history = list(agent.graph.get_state_history(agent.run("")["config"]))
    ana.erase()
    for checkpoint in history:
        agent.graph.invoke(None, checkpoint.config, context={"user_id": "ana"})
        assert "lupus" not in str(list(ana.export()))


@pytest.mark.parametrize("remember", [True, False])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_what_an_apps_tool_read_is_followed(memory, ana, store, saver, remember, asynchronous):
    def my_facts() -> str:
        """Lists the user's facts."""
        return "\n".join(texts(memory.user("ana").facts()))

    fact, _ = ana.remember(SECRET), ana.remember("Likes tea")
    saver = InMemorySaver() if asynchronous else saver
    agent = Agent(memory, call("my_facts"), tools=[my_facts], checkpointer=saver)
    run = agent.run("Go", remember=remember)
    asyncio.run(agent.graph.ainvoke(**run)) if asynchronous else agent.graph.invoke(**run)
    ana.forget(fact.id)
    assert upkeep(memory, checkpointer=saver)["purged"] == 1
    agent.say("Again")
    assert "lupus" not in agent.prompt
    assert "Go" in texts(agent.model.prompts[-1])
    assert on_disk(store, "lupus") == []


def test_a_cut_shows_in_the_window_and_a_forgotten_thread_is_blank(memory, ana):
    agent = Agent(memory, "Oh no.", "Given your lupus, find shade. Lisbon has trams.")
    agent.say(SECRET)
    agent.say("Tips?")
    agent.say("Off the record", remember=False)
    ana.forget(ana.transcript("t1")[0].id)
    agent.say("More")
    assert {"[forgotten] Lisbon has trams.", "Off the record"} < {*texts(agent.model.prompts[-1])}
    assert texts(ana.transcript("t1")) == [
        "Tips?",
        "[forgotten] Lisbon has trams.",
        "More",
        "Noted.",
    ]
    ana.forget_thread("t1")
    assert set(texts(agent.say("Anew")["messages"])[:-2]) == {prompts.FORGOTTEN}
    assert texts(ana.transcript("t1")) == ["Anew", "Noted."]


@pytest.fixture
def asking(memory, ana):
    """An agent that is about to ask whether to forget m1, which has a reply and a suspect."""
    ana.record([said(SECRET, id="m1"), said("Oh no.", "assistant", id="r1"), said("Tips?")])
    ana.record([said("With your autoimmune illness, find shade.", "assistant", id="r2")])
    return Agent(memory, call("forget_memory", ids=["m1"]))


def left(user):
    return set(user.get(["m1", "r1", "r2"]))


@pytest.mark.parametrize(
    ("answers", "stay"),
    [
        (["yes"], {"r2"}),
        (["hm, what?", {"anything": "else"}, "yes but not the second", "yes"], {"r2"}),
        (["2, 3", "y"], {"r1"}),
        ([{"add": ["r2"], "keep": ["r1"]}], {"r1"}),
        ([{"type": "edit", "edited_action": {"args": {"ids": '["m1", "r2"]'}}}], {"r1"}),
    ],
)
@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_user_ticks_and_is_asked_until_it_is_clear(asking, ana, answers, stay, asynchronous):
    def say(given):
        run, graph = asking.run(given), asking.graph
        return asyncio.run(graph.ainvoke(**run)) if asynchronous else graph.invoke(**run)

    state = say("Forget the first thing")
    for answer in answers:
        (asked,) = state["__interrupt__"]
        assert asked.value["action_requests"][0]["name"] == "forget_memory"
        assert "approve" in asked.value["review_configs"][0]["allowed_decisions"]
        assert left(ana) == {"m1", "r1", "r2"}
        state = say(Command(resume=answer))
    assert left(ana) == stay


def test_the_model_ticks_in_advance_and_only_what_was_listed_goes(asking, ana):
    asking.model.ticks = [1]
    (asked,) = asking.say("Forget the first thing")["__interrupt__"]
    assert "autoimmune" in asked.value["items"][-1]
    asking.model.ticks = []
    ana.record([said("Your diagnosis is lupus.", "assistant", id="late")])
    asking.say(Command(resume="yes"))
    assert left(ana) == set()
    assert ana.get(["late"])["late"].text == "Your diagnosis is lupus."


def test_a_result_that_a_client_made_up_never_reads_as_done(asking, ana):
    (made,) = asking.say("Forget the first thing")["messages"][-1].tool_calls
    handled = ToolMessage("Successfully handled tool call.", tool_call_id=made["id"])
    asking.say({"messages": [handled, said("yes")]})
    assert "Successfully" not in asking.prompt
    assert prompts.NOT_RUN in asking.prompt
    assert left(ana) == {"m1", "r1", "r2"}
