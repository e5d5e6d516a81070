"""Makes the stores of format 1 that tests/test_formats.py opens.

They are worth something only as 0.1.0 wrote them. So run this in a checkout of commit c72bb0d, and
never with later code:

    uv run python path/to/make.py

It writes plain.zip and encrypted.zip beside itself. Each has the store's folder, the two exports,
and made.json, which has the ids and the transcripts as 0.1.0 gave them.
"""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from langgraph.checkpoint.sqlite import SqliteSaver

from keepwell_agent import Limits
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph
from keepwell_graphs.threads import serializer
from keepwell_memory import Memory

KEYS = {"plain": None, "encrypted": "a key for tests"}


def weather(city: str) -> str:
    """Tells the weather in a city."""
    return f"Fog and 11 degrees in {city}"


def talk(memory, saver):
    def say(user, thread, text, *replies, id=None, remember=True):
        graph = build_graph(
            memory,
            model=ScriptedModel(replies=replies),
            summary_model=ScriptedModel(then="Ana is planning a walk along the coast."),
            tools=[weather],
            checkpointer=saver,
            limits=Limits(messages=8),
        )
        graph.invoke(
            {"messages": [{"role": "user", "content": text, "id": id}]},
            {"configurable": {"thread_id": thread}},
            context={"user_id": user, "remember": remember},
        )

    asks = call("weather", city="Porto")
    say("ana", "tool", "What is the weather in Porto?", asks, "Take a coat.", id="reused")
    for day in range(1, 7):
        say("ana", "long", f"Plan day {day} of my walk.", f"Stage {day} is {10 + day} km.")
    say("ana", "private", "I play the oboe.", "A fine instrument.")
    say("ana", "private", "I am buying Rui a telescope.", "He will love it.", remember=False)
    say("ana", "reuse", "My bicycle is green.", "Easy to spot.", id="reused")
    # 0.1.0 masks the first of these in the ledger, and not the second. The checkpoint has both.
    say("ana", "code", "Why does password = form['password'] fail?", "The field is missing.")
    say("ana", "code", "I set TOKEN=" + "9f86d081884c7d65" * 2, "Then restart it.")
    say("ana", "queued", "Which tea suits the evening?", "Rooibos.")
    say("ana", "queued", "My diagnosis is lupus.", "I am sorry to hear of the lupus.", id="secret")
    say("ben", "bens", "I keep bees on the roof.", "How many hives?", id="reused")


def write(memory):
    ana, ben = memory.user("ana"), memory.user("ben")
    notes = [
        {"id": "lisbon", "content": "I live in Lisbon.", "at": "2023-01-10T09:00:00+00:00"},
        {"id": "porto", "content": "I moved to Porto.", "at": "2024-03-01T09:00:00+00:00"},
    ]
    ana.record([{"role": "user", "name": "Ana", **note} for note in notes], thread="notes")
    for note, text in zip(notes, ["Ana lives in Lisbon", "Ana lives in Porto"], strict=True):
        ana.remember(text, key="home", category="place", sources=[note["id"]], at=note["at"])
    ana.remember("Ana is allergic to shellfish", importance=0.9, tags=["health"], at="2023-02-01")
    ana.remember("Ana has a parking permit", at="2023-03-01", expires="2023-09-01")
    ana.remember("The ferry leaves at noon", finding=True, at="2024-04-01")
    ben.remember("Ben has three hives", at="2024-01-01")

    old = ana.relate("billing", "CALLS", "mailer", at="2024-01-01")
    ana.retract(old.id, at="2024-06-01")
    ana.relate("billing", "READS_FROM", "primary", at="2024-01-01")
    ana.relate("reports", "READS_FROM", "pg-main", at="2024-02-01", confidence=0.8)
    ana.describe("pg-main", type="database", properties={"version": "16"})
    ana.merge("primary", "pg-main")
    ben.relate("hive-monitor", "CALLS", "scales", at="2024-01-01")

    Path("runbook.md").write_text("# Failover\n\nPromote the replica, then rotate the pager.\n")
    ana.ingest("runbook.md", origin="runbooks", at="2024-05-01")


def make(target, key, add):
    with Memory.open("store", key=key) as memory:
        write(memory)
        with closing(sqlite3.connect("store/threads.db", check_same_thread=False)) as db:
            saver = SqliteSaver(db, serde=serializer(memory))
            talk(memory, saver)
            added = add(memory, saver)
        receipt = memory.user("ana").forget("secret")
        transcripts = {
            user.id: {
                thread: [{"id": m.id, "role": m.role, "text": m.text} for m in messages]
                for thread in user.threads()
                if (messages := user.transcript(thread))
            }
            for user in map(memory.user, memory.users())
        }
    made = {"forgotten": list(receipt.ids), "transcripts": transcripts, **added}
    Path("made.json").write_text(json.dumps(made, indent=1))

    keepwell = Path(sys.executable).with_name("keepwell")
    env = os.environ | {"KEEPWELL_URL": "store", "KEEPWELL_KEY": key or ""}
    for file, options in {"ana.jsonl": ["--user", "ana"], "all.jsonl": ["--all"]}.items():
        Path(file).write_bytes(subprocess.check_output([keepwell, "export", *options], env=env))

    with ZipFile(target, "w", ZIP_DEFLATED) as archive:
        for file in "store/ledger.db", "store/threads.db", "ana.jsonl", "all.jsonl", "made.json":
            for path in Path.cwd(), Path(sys.prefix):
                assert bytes(path) not in Path(file).read_bytes(), f"{file} names a local path."
            archive.write(file)


def main(script, add=lambda memory, saver: {}):
    """A later format's script passes `add`, which writes more and returns more for made.json."""
    for name, key in KEYS.items():
        with TemporaryDirectory() as folder, chdir(folder):
            make(Path(script).with_name(f"{name}.zip"), key, add)


if __name__ == "__main__":
    main(__file__)
