"""A turn doesn't wait for a long reply's vectors."""

import pytest

from keepwell_memory import Memory
from keepwell_memory.process import background
from support import Agent, Counting, upkeep

pytestmark = pytest.mark.conformance

REPLY = "A spaniel needs two long walks and a good brush each day, whatever the weather. " * 20


@pytest.fixture
def jobs(monkeypatch):
    """What the background would have run."""
    held = []
    monkeypatch.setattr(background, "later", held.append)
    return held


def run(jobs):
    """Among them may be the last steps of another test's loading."""
    for job in jobs.copy():
        job()


def meaning(user):
    return next(hit for hit in user.recall("dog care") if hit.role == "assistant").why["meaning"]


def test_words_find_it_at_once_and_meaning_follows(store, jobs):
    with (
        Memory.open(store, embedder=(embedder := Counting())) as memory,
        Memory.open(store, embedder=Counting()) as other,
    ):
        Agent(memory, REPLY).say("Any tips?")
        assert embedder.embedded.count("Any tips?") == len(embedder.embedded)
        assert other.user("ana").recall("spaniel")[0].text == REPLY
        before = meaning(other.user("ana"))
        run(jobs)
        assert meaning(other.user("ana")) > before + 0.05


def test_after_a_kill_upkeep_adds_them(memory, ana, jobs):
    Agent(memory, REPLY).say("Any tips?")
    before = meaning(ana)
    upkeep(memory)
    assert meaning(ana) > before + 0.05
    assert [message.role for message in ana.transcript("t1")] == ["user", "assistant"]


def test_what_is_forgotten_meanwhile_stays_forgotten(memory, ana, jobs):
    Agent(memory, REPLY).say("Any tips?")
    ana.forget(ana.transcript("t1")[0].id)
    run(jobs)
    assert ana.recall("spaniel") == []
