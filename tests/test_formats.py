"""Stores and exports of format 1 open whole. formats/1/make.py says what is in them.

Only documented names are used here, so that these tests outlast any change to the internals.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from keepwell_agent import Limits
from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import build_graph, build_upkeep
from keepwell_graphs.threads import serializer
from keepwell_memory import Memory
from support import extracted, names, on_disk, said, texts

KEYS = {"plain": None, "encrypted": "a key for tests"}
SUMMARY = "Ana is planning a walk along the coast."
TOKEN = "9f86d081884c7d65" * 2
THREADS = {
    "tool": "ana",
    "long": "ana",
    "private": "ana",
    "reuse": "ana",
    "code": "ana",
    "queued": "ana",
    "bens": "ben",
}


@pytest.fixture(params=KEYS)
def kind(request):
    return request.param


@pytest.fixture
def old(kind, tmp_path):
    with ZipFile(Path(__file__).parent / "formats" / "1" / f"{kind}.zip") as archive:
        archive.extractall(tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def made(old):
    return json.loads((old / "made.json").read_text())


@pytest.fixture
def memory(old, kind):
    with Memory.open(old / "store", key=KEYS[kind]) as opened:
        yield opened


@pytest.fixture
def empty(tmp_path, kind):
    with Memory.open(tmp_path / "new", key=KEYS[kind]) as opened:
        yield opened


@pytest.fixture
def saver(old, memory):
    with closing(sqlite3.connect(old / "store" / "threads.db", check_same_thread=False)) as db:
        yield SqliteSaver(db, serde=serializer(memory))


def transcript(user, thread):
    return [{"id": m.id, "role": m.role, "text": m.text} for m in user.transcript(thread)]


def go_on(memory, saver, thread, text="And then?", **options):
    """Takes one more turn, and returns the prompt that the model was sent."""
    model, summaries = ScriptedModel(replies=["That is all."]), ScriptedModel(then="They talked.")
    graph = build_graph(memory, model=model, summary_model=summaries, checkpointer=saver, **options)
    config = {"configurable": {"thread_id": thread}}
    graph.invoke({"messages": [said(text)]}, config, context={"user_id": THREADS[thread]})
    return "\n".join(texts(model.prompts[-1]))


def purge(memory, saver):
    upkeep = build_upkeep(memory, model=ScriptedModel(then=extracted()), checkpointer=saver)
    return upkeep.invoke({})["purged"]


def checkpoints(saver, thread):
    return str(list(saver.list({"configurable": {"thread_id": thread}})))


def test_every_transcript_is_whole_and_in_order(memory, made):
    assert sorted(memory.users()) == ["ana", "ben"]
    for user, threads in made["transcripts"].items():
        assert memory.user(user).threads() == list(threads)
        for thread, messages in threads.items():
            assert transcript(memory.user(user), thread) == messages


def test_facts_keep_their_history_and_sources(ana):
    allergy, permit = "Ana is allergic to shellfish", "Ana has a parking permit"
    assert texts(ana.facts()) == [allergy, "Ana lives in Porto"]
    assert texts(ana.facts(as_of="2023-06-01")) == ["Ana lives in Lisbon", allergy, permit]
    assert [fact.text for fact in ana.facts(findings=True) if fact.finding] == [
        "The ferry leaves at noon"
    ]
    [home] = ana.facts(category="place")
    assert texts(ana.get(home.sources).values()) == ["I moved to Porto."]


def test_a_new_fact_supersedes_an_old_one(ana):
    ana.remember("Ana lives in Braga", key="home", category="place")
    assert texts(ana.facts(category="place")) == ["Ana lives in Braga"]


def test_edges_keep_their_retraction_and_merge(memory, ana):
    assert names(ana.impact("mailer")) == set()
    assert names(ana.impact("mailer", as_of="2024-05-01")) == {"billing"}
    assert names(ana.impact("pg-main")) == {"billing", "reports"}
    assert ana.entity("primary").properties == {"version": "16"}
    assert [edge.subject for edge in memory.user("ben").relations()] == ["hive-monitor"]

    ana.unmerge("primary")
    assert names(ana.impact("pg-main")) == {"reports"}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("Which woodwind can I perform on?", "I play the oboe."),
        ("shellfish", "Ana is allergic to shellfish"),
        ("How do we fail over?", "Failover\nPromote the replica, then rotate the pager."),
    ],
)
def test_recall_finds_a_users_own_items(memory, ana, query, found):
    assert found in texts(ana.recall(query, limit=3))
    assert found not in texts(memory.user("ben").recall(query))


def test_ingesting_an_origin_again_retires_its_old_passage(ana, tmp_path):
    (tmp_path / "runbook.md").write_text("# Failover\n\nIt is automatic now.\n")
    ana.ingest(tmp_path / "runbook.md", origin="runbooks")
    assert "Promote the replica" not in str(texts(ana.recall("failover replica")))


@pytest.mark.parametrize("thread", THREADS)
@pytest.mark.parametrize("limits", [Limits(), Limits(messages=4)], ids=["roomy", "cut"])
def test_a_thread_goes_on_with_nothing_lost_or_recorded_twice(memory, saver, made, thread, limits):
    user = memory.user(THREADS[thread])
    before = made["transcripts"][user.id][thread]
    go_on(memory, saver, thread, limits=limits)
    after = transcript(user, thread)
    assert after[: len(before)] == before
    assert [message["text"] for message in after[len(before) :]] == ["And then?", "That is all."]


@pytest.mark.parametrize(
    ("thread", "kept"),
    [
        ("long", SUMMARY),
        ("long", "Stage 6 is 16 km."),
        ("tool", "Fog and 11 degrees in Porto"),
        ("private", "I am buying Rui a telescope."),
        ("reuse", "My bicycle is green."),
        ("queued", "Which tea suits the evening?"),
    ],
)
def test_the_model_still_sees_the_summary_and_the_window(memory, saver, thread, kept):
    assert kept in go_on(memory, saver, thread)


def test_a_thread_that_awaits_its_purge_shows_nothing_forgotten(memory, saver):
    assert "lupus" not in go_on(memory, saver, "queued")


def test_the_queued_purge_completes(old, memory, saver):
    assert "lupus" in checkpoints(saver, "queued")
    assert purge(memory, saver) == 1
    assert "lupus" not in checkpoints(saver, "queued")
    assert on_disk(old / "store", "lupus") == []
    assert purge(memory, saver) == 0
    assert "Rooibos." in go_on(memory, saver, "queued")


def test_forgetting_finds_the_thread_that_was_shown_a_fact(memory, ana, saver):
    [home] = ana.facts(category="place")
    ana.forget(home.id)
    purge(memory, saver)
    history = saver.list({"configurable": {"thread_id": "tool"}})
    assert len(list(history)) == 1


def test_forgetting_finds_a_message_whose_id_was_reused(memory, ana, saver):
    ana.forget(ana.transcript("reuse")[0].id)
    assert "bicycle" not in go_on(memory, saver, "reuse")
    assert "bicycle" not in str(texts(ana.transcript("reuse")))


def assert_stays_forgotten(user, ids):
    user.record([said("My diagnosis is lupus.", id=id) for id in ids], thread="queued")
    assert user.get(ids) == {}
    assert "lupus" not in str(texts(user.recall("lupus")))


def test_a_forgotten_id_stays_forgotten(ana, made):
    assert_stays_forgotten(ana, made["forgotten"])


def rows_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def assert_kept(old_rows, new_rows):
    """Every field of every row has its value. A later format may add rows and fields."""

    def identity(row):
        return row.get("user"), row["kind"], row.get("id")

    exported = {identity(row): row for row in json.loads(json.dumps(list(new_rows)))}
    for row in old_rows:
        expected = {field: value for field, value in row.items() if field != "format"}
        assert {field: exported[identity(row)][field] for field in expected} == expected


def as_restored(rows):
    """Restoring masks the one credential that 0.1.0 let through."""
    return json.loads(json.dumps(rows).replace(TOKEN, "[credential removed]"))


def test_the_store_exports_what_it_did(old, memory):
    assert_kept(rows_of(old / "all.jsonl"), memory.export())


def test_a_users_export_restores(old, empty):
    rows, ana = rows_of(old / "ana.jsonl"), empty.user("ana")
    assert ana.restore(rows) == len(rows)
    assert_kept(as_restored(rows), ana.export())
    assert ana.restore(rows) == 0


def test_the_whole_stores_export_restores(old, empty, made):
    rows = rows_of(old / "all.jsonl")
    empty.restore(rows)
    assert_kept(as_restored(rows), empty.export())
    assert_stays_forgotten(empty.user("ana"), made["forgotten"])
