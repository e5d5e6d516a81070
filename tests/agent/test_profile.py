"""What is in every prompt, and what is found by its date."""

import pytest

from keepwell_agent.testing import call
from keepwell_memory.text import count_tokens
from support import Agent, extracted, said, texts, upkeep

pytestmark = pytest.mark.conformance


def tell(memory, user, words, at=None, **fields):
    user.record([said(words, at=at)])
    upkeep(memory, extracted({"quote": words, **fields}))


def test_a_constraint_is_in_every_prompt_in_the_same_place(memory, ana):
    tell(memory, ana, "been on warfarin since the clot", standing="health")
    agent = Agent(memory)
    agent.say("what can I take for a headache?")
    agent.say("What is 17 times 3?", thread="t2")
    first, second = (prompt[0].text for prompt in agent.model.prompts)
    assert "warfarin" in first
    assert first == second


def test_an_instruction_is_followed_after_the_apps_and_can_be_withdrawn(memory, ana):
    tell(memory, ana, "always answer in bullet points", standing="instruction")
    [rule] = ana.facts()
    withdrawing = call("correct_memory", id=rule.id, quote="no more bullets")
    agent = Agent(memory, "Hello.", withdrawing)
    agent.say("Hi", system_prompt="You are Pip.")
    system = agent.model.prompts[0][0].text
    assert system.index("Pip") < system.index("standing instructions") < system.index("bullet")
    agent.say("no more bullets")
    assert ana.profile() == ""


def test_health_is_the_last_to_give_way_and_the_rest_is_counted(memory, ana):
    tell(memory, ana, "I'm allergic to sesame", standing="health")
    for n in range(60):
        ana.remember(f"Can't use tool number {n} at the office", importance=0.95)
    for shown in (ana.profile(), ana.context("What's the time?")):
        assert "sesame" in shown
        assert "more left out" in shown


def test_the_events_of_a_week_are_all_found(memory, ana):
    tell(memory, ana, "Flug nach Wien am 10.11.", "2026-10-01", date="2026-11-10")
    tell(memory, ana, "Mum was born on 11 November", "2026-02-01", date="1961-11-11", yearly=True)
    tell(memory, ana, "The boiler man comes next week", "2026-05-04", date="2026-05-12")
    shown = ana.context("what's on next week?", as_of="2026-11-05")
    assert "Wien" in shown
    assert "Mum" in shown
    hits = texts(ana.recall("what's on next week?", as_of="2026-11-05"))
    assert not any("boiler" in text for text in hits[:2])


def test_each_visit_is_an_event_of_its_own(memory, ana):
    days = [f"2026-0{month}-03" for month in range(1, 8)]
    for day in days:
        tell(memory, ana, f"Saw the dentist, {day}", day, text="User saw the dentist", date=day)
    assert len(ana.facts()) == len(days)
    shown = ana.context("how often did I see the dentist this year?", as_of="2026-11-05")
    assert shown.count("User saw the dentist") == len(days)


def test_the_extraction_titles_a_thread_and_forgetting_takes_the_title(memory, ana):
    [id] = ana.record([said("Help me plan a week in Crete", thread="t")])
    upkeep(memory, extracted(titles=[{"conversation": 1, "title": "A trip to Crete"}]))
    assert [each.title for each in ana.conversations()] == ["A trip to Crete"]
    ana.forget(id)
    assert "Crete" not in str(list(ana.export()))


def test_restating_a_fact_takes_linear_room(memory, ana):
    for n in range(200):
        ana.remember("User keeps bees", at=f"2024-01-01T00:{n // 60:02}:{n % 60:02}")
    assert texts(ana.facts()) == ["User keeps bees"]
    assert len(str(list(ana.export()))) < 200 * 100


@pytest.mark.parametrize("budget", [0, 1, 10, 25, 60])
def test_a_tiny_budget_is_kept(ana, budget):
    ana.remember("Takes warfarin", importance=0.9)
    ana.record([said("The warfarin dose was changed again this week. " * 30)])
    assert count_tokens(ana.context("warfarin", budget=budget)) <= budget
