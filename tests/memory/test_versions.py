"""What holds follows from the statements that are left, and what a new version keeps."""

from datetime import date, timedelta
from itertools import permutations

import pytest

from keepwell_agent.testing import call
from support import Agent, extracted, said, texts, upkeep

MOVES = [
    ("I live in Porto", "Lives in Porto", "2024-01-05"),
    ("I've moved to Ghent", "Lives in Ghent", "2024-04-05"),
    ("I'm back in Porto for good", "Lives in Porto", "2024-08-05"),
]
SOON = date.today() + timedelta(30)


def day(later=0):
    return str(SOON + timedelta(later))


def undo_the_last_move(ana, how):
    if how == "forget":
        ana.forget("m2")
    else:
        ana.record([said("Never mind", id="m2", at=MOVES[2][2])], thread="t2")


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
@pytest.mark.parametrize("how", ["forget", "edit"])
def test_without_the_move_back_the_home_before_it_holds(ana, order, how):
    for n in order:
        words, fact, at = MOVES[n]
        ana.record([said(words, id=f"m{n}", at=at)], thread=f"t{n}")
        ana.remember(fact, key="home", sources=[f"m{n}"], quote=words, at=at)
    assert texts(ana.facts()) == ["Lives in Porto"]
    undo_the_last_move(ana, how)
    assert texts(ana.facts()) == ["Lives in Ghent"]
    assert texts(ana.facts(as_of="2024-02-01")) == ["Lives in Porto"]


@pytest.mark.parametrize("how", ["forget", "edit"])
def test_likewise_if_upkeep_took_the_move_back_for_a_restatement(memory, ana, how):
    for n, link in [(0, {}), (2, {"restates": 1}), (1, {"replaces": 1})]:
        words, fact, at = MOVES[n]
        ana.record([said(words, id=f"m{n}", at=at)], thread=f"t{n}")
        upkeep(memory, extracted({"quote": words, "text": fact, "key": "home", **link}))
    assert texts(ana.facts()) == ["Lives in Porto"]
    undo_the_last_move(ana, how)
    assert texts(ana.facts()) == ["Lives in Ghent"]


@pytest.mark.parametrize("how", ["upkeep", "tool", "library"])
def test_what_a_forgotten_message_had_ended_holds_again(memory, ana, how):
    allergy = ana.remember("Allergic to sesame", category="health", importance=0.9, at="2024-01-01")
    denial = "I am not allergic to anything"
    ending = [call("correct_memory", id=allergy.id, quote=denial)] * (how == "tool")
    Agent(memory, *ending).say({"messages": [said(denial, id="m1")]})
    if how == "upkeep":
        upkeep(memory, extracted({"quote": denial, "text": "Has no allergies", "replaces": 1}))
    elif how == "library":
        ana.retract(allergy.id, source="m1")
    listed = ana.forget("m1", dry_run=True)
    assert "sesame" not in ana.profile()
    receipt = ana.forget("m1")
    assert texts(ana.facts()) == ["Allergic to sesame"]
    assert "sesame" in ana.profile()
    assert listed.restored == receipt.restored == [allergy.id]


def test_an_edge_that_a_forgotten_conversation_had_ended_holds_again(ana):
    edge = ana.relate("web", "CALLS", "auth", at="2024-01-01")
    ana.record([said("web ruft auth nicht mehr auf", id="m1")], thread="a")
    ana.retract(edge.id, source="m1")
    receipt = ana.forget_thread("a")
    assert [each.id for each in ana.relations()] == [edge.id]
    assert receipt.restored == [edge.id]


def kept(fact):
    return fact.key, fact.importance, fact.on, fact.through, fact.yearly, fact.expires


@pytest.mark.parametrize(
    ("old", "new", "when"),
    [
        ("Dentist at 3pm", "Dentist at 4pm", {"on": day(), "expires": day(1)}),
        ("Congreso en Vigo", "Congreso en Lugo", {"on": day(), "through": day(2)}),
        ("Aoife's birthday", "Niamh's birthday", {"on": "1990-05-08", "yearly": True}),
    ],
    ids=["expiring", "several-days", "yearly"],
)
@pytest.mark.parametrize("how", ["tool", "library"])
def test_a_correction_keeps_all_but_the_words(memory, ana, old, new, when, how):
    fact = ana.remember(old, key="event", importance=0.8, metadata={"plan": "pro"}, **when)
    if how == "tool":
        correcting = call("correct_memory", id=fact.id, text=new, quote=new.split()[-1])
        Agent(memory, correcting).say(f"Sorry, I meant: {new}")
    else:
        ana.revise(fact.id, new)
    [now] = ana.facts()
    assert (now.text, kept(now), now.metadata) == (new, kept(fact), {"plan": "pro"})


@pytest.mark.parametrize("metadata", [{}, {"via": "web"}], ids=["none", "its-own"])
@pytest.mark.parametrize("link", [{"replaces": 1}, {"key": "employer"}], ids=["replaces", "key"])
def test_upkeeps_version_stays_in_the_profile_with_its_own_metadata(memory, ana, metadata, link):
    old = {"key": "employer", "importance": 0.9, "metadata": {"plan": "pro"}, "at": "2024-01-01"}
    ana.remember("Works at Initech", **old)
    ana.record([said("I've joined Globex", metadata=metadata)])
    upkeep(memory, extracted({"quote": "I've joined Globex", "text": "Works at Globex", **link}))
    [now] = ana.facts()
    assert "Works at Globex" in ana.profile()
    assert (now.key, now.importance, now.metadata) == ("employer", 0.9, metadata)


@pytest.mark.parametrize(
    ("stated", "on", "expires"),
    [({}, day(), day(1)), ({"date": day(7)}, day(7), "None")],
    ids=["kept", "stated"],
)
def test_upkeeps_version_keeps_the_dates_that_it_does_not_state(memory, ana, stated, on, expires):
    ana.remember("Dentist at 3pm", on=day(), expires=day(1), at="2024-01-01")
    ana.record([said(words := f"The dentist moved me to 4pm {stated.get('date', '')}".strip())])
    upkeep(memory, extracted({"quote": words, "text": "Dentist at 4pm", "replaces": 1, **stated}))
    [now] = ana.facts()
    assert (now.text, str(now.on), str(now.expires)[:10]) == ("Dentist at 4pm", on, expires)


def test_what_was_once_corrected_may_hold_beside_its_correction(ana):
    ana.revise(ana.remember("Allergic to peanuts").id, "Allergic to cashews")
    ana.remember("Allergic to peanuts")
    assert texts(ana.facts()) == ["Allergic to cashews", "Allergic to peanuts"]


def test_updated_metadata_outlasts_the_first_source(ana):
    first, second = ana.record([said("I keep bees"), said("Yes, I keep bees")])
    fact = ana.remember("I keep bees", sources=[first])
    ana.update(fact.id, metadata={"pinned": True})
    ana.remember("I keep bees", sources=[second])
    ana.forget(first)
    assert [each.metadata for each in ana.facts()] == [{"pinned": True}]


def test_a_tool_and_upkeep_that_both_correct_a_fact_make_one(memory, ana):
    old, words = ana.remember("Lessons begin at 3pm", at="2024-01-01"), "it's 4pm now"

    def meanwhile(prompt):
        upkeep(memory, extracted({"quote": words, "text": "Has lessons at 4pm", "replaces": 1}))
        return call("correct_memory", id=old.id, text="Lessons begin at 4pm", quote=words)

    Agent(memory, meanwhile).say(f"Sorry, {words}")
    assert texts(ana.facts()) == ["Has lessons at 4pm"]
