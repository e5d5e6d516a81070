"""What a turn costs, in counts that don't depend on the machine."""

import sqlite3
import zlib

from sqlalchemy import Engine, event

from keepwell_graphs import threads
from keepwell_graphs.settings import Settings
from keepwell_graphs.threads.serde import KNOWN
from support import Agent, said, texts


def test_a_warm_turn_runs_at_most_fourteen_statements(memory, ana):
    def trace(connection, *_):
        sqlite3.Connection.set_trace_callback(connection.connection.dbapi_connection, ran.append)

    ana.record([said("My dog is called Bo")])
    agent, ran = Agent(memory, "Hello.", "Bo, of course."), []
    agent.say("Hi")
    event.listen(Engine, "engine_connect", trace)
    try:
        agent.say("What is my dog called?")
    finally:
        event.remove(Engine, "engine_connect", trace)
    assert "called Bo" in agent.prompt
    assert 0 < len(ran) <= 14, ran  # BEGIN and COMMIT are among them.


def test_a_turn_adds_under_25_kb_of_checkpoints_and_can_still_be_edited(memory, ana, store):
    turns, words = 60, "The plan for week {} needs a ladder, two lamps and some paint. " * 2
    with threads.open_sync(memory, Settings(url=str(store))) as saver:
        agent = Agent(memory, then=lambda p: words.format(len(p), id(p)), checkpointer=saver)
        for n in range(turns):
            agent.say(words.format(n, n * 7))
        *_, earlier = agent.graph.get_state_history(agent.run("")["config"], limit=7)
        agent.graph.invoke({"messages": "Edited"}, earlier.config, context={"user_id": "ana"})
    assert (store / "threads.db").stat().st_size < 25_000 * turns
    assert texts(ana.transcript("t1"))[2 * turns - 2] == "Edited"


def test_what_stored_checkpoints_are_compressed_against_never_changes():
    assert zlib.adler32(KNOWN) == 1124459829  # Each of them names it so, in its header.
