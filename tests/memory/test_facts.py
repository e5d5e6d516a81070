from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell_memory import Fact
from keepwell_memory.records.timelines import settle
from support import said, texts

pytestmark = pytest.mark.conformance

PORTO, GHENT = ("I live in Porto", "2024-01-10"), ("I've moved to Ghent", "2024-06-10")


@pytest.mark.parametrize("order", [(PORTO, GHENT), (GHENT, PORTO)])
def test_a_key_is_superseded_by_when_it_was_said(ana, order):
    for text, at in order:
        ana.remember(text, key="home", at=at)
    assert texts(ana.facts()) == texts(ana.recall("where do I live?")) == [GHENT[0]]
    (porto,) = ana.facts(as_of="2024-03-01")
    assert porto.text == PORTO[0]
    assert porto.until == datetime(2024, 6, 10, tzinfo=UTC)
    assert texts(ana.recall("where do I live?", as_of="2024-03-01")) == [PORTO[0]]
    assert ana.facts(as_of="2023-01-01") == []


def test_facts_without_a_key_hold_side_by_side(ana):
    for text in ("I like tea", "I like coffee", "I eat fish", "I don't eat fish"):
        ana.remember(text, category="drink" if "like" in text else None)
    assert len(ana.facts()) == 4
    assert texts(ana.facts(category="drink")) == ["I like tea", "I like coffee"]


def test_a_restatement_adds_its_source(ana):
    ids = ana.record([said("I like tea"), said("Tea is my drink")])
    first = ana.remember("I like tea.", sources=ids[:1])
    assert ana.remember("i like  tea", sources=ids[1:]).id == first.id
    assert [fact.sources for fact in ana.facts()] == [tuple(ids)]


def test_revising_and_retracting_keep_history(ana):
    old = ana.remember("My locker is 14", key="locker", category="gym", at="2024-01-01")
    new = ana.revise(old.id, "My locker is 41")
    assert ana.facts(category="gym") == [new]
    with pytest.raises(ValueError, match="no longer holds"):
        ana.revise(old.id, "My locker is 15")
    ana.retract(new.id)
    assert ana.facts() == ana.recall("locker") == []
    assert texts(ana.facts(as_of="2024-02-01")) == ["My locker is 14"]


def test_a_fact_expires(ana):
    ana.remember("I'm in Rome", at="2024-01-01", expires="2024-01-08")
    assert ana.facts() == ana.recall("Rome") == []
    assert texts(ana.facts(as_of="2024-01-07")) == ["I'm in Rome"]


def test_a_finding_never_supersedes_the_user(ana):
    ana.remember("My bank is Alpha", key="bank")
    ana.remember("The user's bank is X", key="bank", finding=True)
    assert [fact.text for fact in ana.facts() if not fact.finding] == ["My bank is Alpha"]


def test_bad_arguments_name_their_cause(ana):
    with pytest.raises(LookupError, match="not a recorded message"):
        ana.remember("x", sources=["nope"])
    with pytest.raises(ValueError, match="Importance"):
        ana.remember("x", importance=7)
    with pytest.raises(ValueError, match="before it began"):
        ana.retract(ana.remember("x").id, at="2001-01-01")


@given(st.dictionaries(st.integers(1, 28), st.sampled_from("abc"), min_size=1), st.randoms())
def test_any_order_of_arrival_gives_the_timeline_as_it_was_said(statements, random):
    def day(n):
        return datetime(2024, 2, n, tzinfo=UTC)

    timeline = []
    for n in random.sample(list(statements), len(statements)):
        timeline, _ = settle(
            timeline, [Fact(text=statements[n], key="k", since=day(n), stated=(day(n),))]
        )
    for n in range(1, 29):
        expected = [statements[said] for said in sorted(statements) if said <= n][-1:]
        assert [fact.text for fact in timeline if fact.holds(day(n))] == expected


def test_a_backdated_retraction_spares_a_later_restatement(ana):
    fact = ana.remember("I live in Porto", at="2024-01-01")
    ana.remember("I live in Porto", at="2024-06-01")
    ana.retract(fact.id, at="2024-03-01")
    assert len(ana.facts(as_of="2024-04-01")) == 0
    assert len(ana.facts()) == 1
