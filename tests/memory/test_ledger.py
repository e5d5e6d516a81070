import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, HumanMessage

from keepwell_memory import KeepwellError, Memory, StoreError, checks, migrations
from support import Counting, said, texts


def test_a_transcript_is_in_the_order_said(ana):
    ana.record([said("second", thread="a", at="2024-02-01"), said("elsewhere", thread="b")])
    ana.record(
        [said("first", thread="a", at="2024-01-01"), said("third", thread="a", at="2024-02-01")]
    )
    assert ana.threads() == ["a", "b"]
    assert texts(ana.transcript("a")) == ["first", "second", "third"]


def test_an_id_is_kept_and_recorded_once(ana):
    assert ana.record([said("one", id="m1"), said("again", id="m1")]) == ["m1", "m1"]
    assert ana.record([said("other", id="m1")]) == ["m1"]
    assert texts(ana.transcript("default")) == ["one"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (said(" \n"), "empty"),
        (said("x" * (checks.MAX_TEXT + 1)), "limit is 1,000,000"),
        (said("hi", role="narrator"), "role"),
        (said(7), "must be text"),
        (said("hi", at="last week"), "ISO 8601"),
        (said("hi", at=datetime(2024, 1, 1)), "time zone"),
        ("hi", "dict with role"),
    ],
)
def test_one_bad_message_is_named_and_none_is_stored(ana, bad, cause):
    with pytest.raises(ValueError, match=f"Message 2.*{cause}") as raised:
        ana.record([said("fine"), bad])
    assert isinstance(raised.value, KeepwellError)
    assert ana.threads() == []


@pytest.mark.parametrize(
    "text", ["a\0b", "\ud83d lone", "\ud83d\ude00", "🙂", "\u200b", "x\r\n" * 9000]
)
def test_any_text_comes_back_as_it_was(ana, text):
    ana.record([said(text)])
    assert texts(ana.transcript("default")) == texts(ana.recall(text)) == [text]
    assert ana.context(text).encode().count(b"\n") == 0


def test_only_the_text_of_langchain_messages_is_kept(ana):
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    ana.record(
        [
            HumanMessage([{"type": "text", "text": "My cat"}, image]),
            AIMessage("", tool_calls=[{"name": "look", "args": {}, "id": "1"}]),
            AIMessage([{"type": "reasoning", "reasoning": "hm"}, {"type": "text", "text": "Cute"}]),
        ],
        thread="t",
    )
    kept = [(message.role, message.text) for message in ana.transcript("t")]
    assert kept == [("user", "My cat"), ("assistant", "Cute")]


def test_identical_text_is_embedded_once(store):
    embedder = Counting()
    for _ in range(2):
        with Memory.open(store, embedder=embedder) as memory:
            memory.user("ana").record([said("I like tea"), said("I like tea")])
            memory.user("ana").remember("I like tea")
            memory.user("ana").recall("drinks")
    assert embedder.embedded.count("I like tea") == 1


def test_look_alike_users_share_nothing(memory):
    users = [memory.user(name) for name in ("ann", "anna", "a_n", "ANN", "ann/x")]
    facts = [user.remember(f"I am {user.id}") for user in users]
    for user, others in zip(users, facts[1:] + facts[:1], strict=True):
        assert texts(user.recall("who am I?")) == texts(user.facts()) == [f"I am {user.id}"]
        with pytest.raises(LookupError):
            user.retract(others.id)
        with pytest.raises(LookupError):
            user.revise(others.id, "mine")


def test_threads_share_one_memory(ana):
    def write_then_read(n):
        (id,) = ana.record([said(f"ticket T{n}")])
        return id in [hit.id for hit in ana.recall(f"T{n}")]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(write_then_read, range(80)))


WRITER = """
import sys
from keepwell_memory import Memory
ana = Memory.open(sys.argv[1]).user("ana")
for n in range(5000):
    ids = [f"{sys.argv[2]}{n}", f"{sys.argv[2]}{n}twin"]
    ana.record([{"role": "user", "content": f"note {id}", "id": id} for id in ids])
    print(ids[0], flush=True)
"""


def test_every_write_that_returned_survives_a_kill(store):
    command = [sys.executable, "-c", WRITER, store]
    writers = [subprocess.Popen([*command, n], stdout=subprocess.PIPE, text=True) for n in "ab"]
    with Memory.open(store) as memory:
        ana, returned = memory.user("ana"), []
        for writer in writers * 10:
            returned.append(writer.stdout.readline().strip())
            assert returned[-1] in [hit.id for hit in ana.recall(returned[-1])]
        for writer in writers:
            writer.kill()
            returned += writer.communicate()[0].split()
        stored = {message.id for message in ana.transcript("default")}
    assert set(returned) <= stored
    assert all(f"{id}twin" in stored for id in stored if not id.endswith("twin"))


def test_a_newer_store_is_refused_untouched(store):
    Memory.open(store).close()
    with closing(sqlite3.connect(store / "ledger.db")) as db, db:
        db.execute("UPDATE settings SET value = '99' WHERE name = 'format'")
    before = (store / "ledger.db").read_bytes()
    with pytest.raises(StoreError, match="format 99, from a newer version"):
        Memory.open(store)
    assert (store / "ledger.db").read_bytes() == before


def test_a_migration_runs_once_and_whole(store, monkeypatch):
    def add_table(db):
        db.exec_driver_sql("CREATE TABLE notes (id TEXT)")

    def fail(db):
        db.exec_driver_sql("no such statement")

    Memory.open(store).close()
    released = migrations.MIGRATIONS
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, add_table, fail])
    with pytest.raises(StoreError, match="syntax error"):
        Memory.open(store)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, add_table])
    for _ in range(2):
        Memory.open(store).close()
    with closing(sqlite3.connect(store / "ledger.db")) as db:
        assert db.execute("SELECT * FROM notes").fetchall() == []


def test_the_store_remembers_its_embedder(store):
    Memory.open(store).close()
    with pytest.raises(StoreError, match=r"MiniLM.*DeterministicFakeEmbedding.*keepwell reindex"):
        Memory.open(store, embedder=DeterministicFakeEmbedding(size=384))


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=r"Can't keep a store in .*file"):
        Memory.open(tmp_path / "file" / "store")


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_the_files_are_private(ana, store):
    ana.remember("secret")
    assert {path.stat().st_mode & 0o077 for path in [store, *store.iterdir()]} == {0}
