from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from keepwell_memory import KeepwellError, Memory, validation
from support import Counting, said, texts

pytestmark = pytest.mark.conformance


def test_a_transcript_is_in_the_order_said(ana):
    ana.record([said("second", thread="a", at="2024-02-01"), said("elsewhere", thread="b")])
    ana.record(
        [said("first", thread="a", at="2024-01-01"), said("third", thread="a", at="2024-02-01")]
    )
    assert ana.threads() == ["a", "b"]
    assert texts(ana.transcript("a")) == ["first", "second", "third"]


def test_an_id_is_kept_and_recorded_once(ana):
    assert ana.record([said("one", id="m1"), said("one", id="m1")]) == ["m1", "m1"]
    assert ana.record([said("one", id="m1")]) == ["m1"]
    assert texts(ana.transcript("default")) == ["one"]


@pytest.mark.parametrize("threads", [("a", "b"), (None, None)])
def test_another_text_under_a_taken_id_is_kept_too(ana, threads):
    both = [said(text, id="1", thread=t) for text, t in zip(("one", "two"), threads, strict=True)]
    ids = ana.record(both[:1]) + ana.record(both[1:])
    assert [ana.get(ids)[id].text for id in ids] == ["one", "two"]
    assert ana.record(both) == ids
    assert sorted(texts(ana.recall("number"))) == ["one", "two"]


def test_the_same_id_again_in_a_thread_is_an_edit(ana):
    original, edit = said("Allergic to peanuts", id="1"), said("Allergic to shellfish", id="1")
    ana.record([original, said("Noted.", "assistant")], thread="t")
    ana.remember("Has a peanut allergy", sources=["1"])
    ana.record([edit], thread="t")
    assert texts(ana.transcript("t")) == ["Allergic to shellfish", "Noted."]
    assert ana.facts() == []
    ana.record([original], thread="t")
    assert texts(ana.transcript("t")) == ["Allergic to peanuts", "Noted."]
    assert texts(ana.facts()) == ["Has a peanut allergy"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (said(" \n"), "empty"),
        (said("x" * (validation.MAX_TEXT + 1)), "limit is 1,000,000"),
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
