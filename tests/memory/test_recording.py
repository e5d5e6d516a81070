"""A message is stored once, none is lost to another's id, and the caller can tell."""

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from keepwell_agent.middleware import MemoryMiddleware
from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import build_graph
from support import said, texts

PORTO = said("I live in Porto", at="2024-01-05")


@pytest.mark.parametrize(
    "messages",
    [
        [PORTO],
        [said("我住在波尔图", at="2024-01-05T10:00+08:00"), said("好的", "ai", at="2024-01-06")],
        [said(text, at="2024-01-05") for text in ("yes", "And the second?", "yes")],
    ],
    ids=["one", "turn", "with-a-repeat"],
)
def test_the_same_messages_at_the_same_time_are_stored_once(ana, messages):
    first = ana.record(messages, thread="t1")
    assert ana.record(messages, thread="t1") == first
    assert texts(ana.transcript("t1")) == [message["content"] for message in messages]


def test_the_same_words_at_another_time_or_place_are_another_message(ana):
    others = [{}, {"at": "2024-01-06"}, {"thread": "t2"}, {"role": "assistant"}, {"name": "Jo"}]
    assert len({ana.record([PORTO | other], thread="t1")[0] for other in others}) == 5


def test_a_forgotten_message_with_no_id_does_not_come_back(ana):
    ana.forget(*ana.record([PORTO], thread="t1"))
    assert ana.record([PORTO], thread="t1") == [None]
    assert ana.transcript("t1") == []


@pytest.mark.parametrize(
    "again",
    [said("I like tea", id="m1"), HumanMessage("J'aime le thé", id="m1"), PORTO | {"id": "m1"}],
    ids=["new-text", "langchain", "same-text"],
)
def test_none_stands_for_a_message_whose_id_was_forgotten(ana, again):
    ana.record([PORTO | {"id": "m1"}], thread="t1")
    ana.forget("m1")
    batch = [said("Before", id="m0"), again, said("After", id="m2")]
    assert ana.record(batch, thread="t1") == ["m0", None, "m2"]
    assert texts(ana.transcript("t1")) == ["Before", "After"]


@pytest.mark.parametrize(
    "chats",
    [
        [["Hi", "Noted.", "I'm allergic to sesame"], ["Hi", "Noted.", "I play the oboe"]],
        [["Tenho uma dúvida", "Noted.", "Sou celíaca"], ["Bom dia", "Noted.", "Toco oboé"]],
    ],
    ids=["same-greeting", "same-reply"],
)
@pytest.mark.parametrize("way", ["graph", "middleware"])
def test_conversations_with_no_thread_whose_ids_restart_both_count(memory, ana, way, chats):
    model = ScriptedModel(then="Noted.")
    if way == "graph":
        agent = build_graph(memory, model=model)
    else:
        agent = create_agent(model, middleware=[MemoryMiddleware(memory, model=model)])
    for chat in chats:
        history = [said(line, ("user", "ai")[n % 2], id=str(n)) for n, line in enumerate(chat)]
        for messages in (history[:1], history):
            agent.invoke({"messages": messages}, context={"user_id": "ana"})
    current = [text for thread in ana.threads() for text in texts(ana.transcript(thread))]
    for *_, last in chats:
        assert current.count(last) == 1
        assert last in texts(ana.recall(last))
