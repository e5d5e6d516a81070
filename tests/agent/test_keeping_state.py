"""The extractor adds, replaces and ends, in order, as a strong model answers."""

import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.messages import AIMessage

from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_upkeep, start_upkeep
from support import Agent, believing, extracted, said, texts, upkeep

pytestmark = pytest.mark.conformance

SMALL = {"max_input_tokens": 8_000}


def ago(**time):
    return datetime.now(UTC) - timedelta(**time)


def number_of(text, prompt):
    return int(re.search(rf"(?m)^(\d+)\. .*{text}", prompt[-1].text)[1])


def material(prompt):
    return prompt[-1].text.partition("Messages:")[2]


def paid(message, quote, text, value, **more):
    fields = {"topic": "House", "value": value, "unit": "GBP"} | more
    return {"message": message, "quote": quote, "text": text, **fields}


def test_one_batch_adds_corrects_and_ends_in_order(memory, ana):
    words = [
        "rewire was 3,400. must ring the roofer",
        "rewire was 3,650 actually",
        "rang him. 60 back on paint",
    ]
    ids = ana.record(said(text, at=f"2026-0{n}-01", thread=text) for n, text in enumerate(words, 6))
    answer = extracted(
        paid(
            1, "rewire was 3,400", "Paid £3,400 for the rewire", 3400, number=1, date="2026-06-01"
        ),
        {
            "number": 2,
            "message": 1,
            "quote": "ring the roofer",
            "text": "Call the roofer",
            "topic": "To-do",
        },
        paid(2, "rewire was 3,650", "Paid £3,650 for the rewire", 3650, number=3, replaces=1),
        paid(3, "60 back on paint", "Got £60 back for paint", -60, date="2026-08-01"),
        endings=[{"message": 3, "quote": "rang him", "ends": 2}],
    )
    upkeep(memory, answer)
    assert [(row.group, row.total) for row in ana.tally("House", by="month")] == [
        ("2026-06", 3650),
        ("2026-08", -60),
    ]
    assert ana.facts(topic="To-do") == []
    ana.forget_thread(words[2])
    ana.forget(ids[1])
    assert ana.tally("House")[0].total == 3400
    assert texts(ana.facts(topic="To-do")) == ["Call the roofer"]


def test_two_equal_purchases_are_two_and_a_sum_of_the_models_is_none(memory, ana):
    ana.record([said("coffee, 3.55", at=f"2026-06-0{n}") for n in (1, 2)] + [said("2 teas at 4")])
    coffees = (paid(n, "coffee, 3.55", "Paid 3.55 for a coffee", 3.55) for n in (1, 2))
    report = upkeep(memory, extracted(*coffees, paid(3, "2 teas at 4", "Paid for two teas", 8)))
    assert [(row.count, str(row.total)) for row in ana.tally("House")] == [(2, "7.10")]
    assert "amount" in next(iter(report["rejected"]))


@pytest.mark.parametrize("saved", [{"value": 12, "unit": "GBP"}, {}])
def test_an_amount_that_a_tool_has_saved_counts_once(memory, ana, saved):
    saving = call("save_fact", text="Lunch cost £12", quote="lunch was 12", topic="House", **saved)
    Agent(memory, saving).say("note that lunch was 12")
    found = paid(1, "lunch was 12", "Paid £12 for lunch", 12, date=str(ana.now().date()))
    upkeep(memory, extracted(found))
    assert [(row.count, row.total) for row in ana.tally("House")] == [(1, 12)]
    assert len(ana.facts()) == 1


def test_the_judge_sees_what_the_extractor_relied_on(memory, ana):
    ana.remember("Works at Northgate", key="employer", at="2026-01-01")
    ana.remember("Starts at Fernly", on="2026-06-01", at="2026-04-16")
    ana.record([said("first day done!", at="2026-06-01T18:00")])

    def answer(prompt):
        assert '"Starts at Fernly" (on 2026-06-01)' in prompt[-1].text
        uses = [number_of("Fernly", prompt)]
        return extracted(
            {"quote": "first day done", "text": "Works at Fernly", "key": "employer", "uses": uses}
        )

    upkeep(memory, answer, judge=lambda claims: ["Fernly" in str(c.known) for c in claims])
    assert texts(ana.facts()) == ["Starts at Fernly", "Works at Fernly"]


def test_an_ending_stands_when_its_replacement_falls(memory, ana):
    ana.remember("Lives with Tom", at="2026-01-01")
    ana.record([said("tom and i split up")])
    found = {"quote": "tom and i split up", "text": "Lives alone in a flat", "replaces": 1}
    upkeep(memory, extracted(found), judge=believing())
    assert ana.facts() == []


def test_only_the_users_words_and_the_judge_end_a_fact(memory, ana):
    ana.remember("Runs the 10k", at="2026-01-01")
    for role, agrees in (("assistant", True), ("user", False)):
        ana.record([said("the 10k is off", role)])
        ending = extracted(endings=[{"quote": "the 10k is off", "ends": 1}])
        upkeep(memory, ending, judge=lambda claims, agrees=agrees: [agrees] * len(claims))
    assert texts(ana.facts()) == ["Runs the 10k"]


def test_a_restatement_that_says_more_loses_nothing(memory, ana):
    ana.remember("Eats no meat", at="2026-01-01")
    ana.record([said("no meat or fish for me")])
    found = {"quote": "no meat or fish", "text": "Eats no meat or fish", "restates": 1}
    upkeep(memory, extracted(found), judge=lambda claims: ["fish" in c.said for c in claims])
    assert "Eats no meat or fish" in texts(ana.facts())


def test_a_restated_instruction_keeps_its_first_words(memory, ana):
    for day, words, more in ((1, "grams pls", {}), (2, "CUPS again", {"restates": 1})):
        ana.record([said(words, at=f"2026-01-0{day}")])
        upkeep(
            memory,
            extracted(
                {"quote": words, "text": "Wants metric units", "standing": "instruction", **more}
            ),
        )
    assert '(in their words: "grams pls")' in ana.profile()
    assert len(ana.facts()[0].sources) == 2


def test_a_crowd_of_facts_does_not_hide_the_one_that_ends(memory, ana):
    ana.remember("Runs the Sheffield 10k", on=ago(days=-30).date(), topic="Running")
    ana.remember("Return the library book", topic="To-do list")
    for n in range(150):
        ana.remember(f"Paid {n} for petrol at the garage", topic="Car", value=n, on="2025-01-01")
    ana.remember("Owns a lute", topic="Music")
    ana.record([said("pulling out, knee's gone. took that book back at least")])
    model = ScriptedModel(then=extracted(), profile=SMALL)
    build_upkeep(memory, model=model).invoke({})
    shown = model.prompts[0][-1].text
    assert all(words in shown for words in ("10k", "library book", "more not shown", '"Music"'))


def test_an_import_is_read_oldest_first_and_behind_a_live_conversation(memory, ana):
    days = [str(ago(days=n).date()) for n in range(2, 62)]
    ana.record(
        said(f"{role} of {day}", role, at=day, thread=day)
        for day in days
        for role in ("user", "assistant")
    )
    ana.record([said("said just now", thread="live")])
    model = ScriptedModel(then=extracted(), profile=SMALL)
    build_upkeep(memory, model=model).invoke({})
    first, *rest = map(material, model.prompts)
    assert "said just now" in first
    read = re.findall(r'#\d+ \w+: "(\w+) of (.*)"', "".join(rest))
    assert len(rest) > 1
    assert read == [(role, day) for day in days[::-1] for role in ("user", "assistant")]


@pytest.mark.parametrize("how", ["says so", "is unfinished JSON"])
@pytest.mark.parametrize("each", [" ", None])
def test_an_answer_that_is_cut_off_is_asked_for_in_parts(memory, ana, how, each):
    facts = [f"I own a boat called Gull {n}." for n in range(16)]
    ana.record(map(said, [each.join(facts)] if each else facts))

    def short_of_breath(prompt):
        found = [fact for fact in facts if fact in material(prompt)]
        if len(found) <= 5:
            return extracted(*found)
        if how == "says so":
            return extracted(*found[:5]).model_copy(
                update={"response_metadata": {"finish_reason": "length"}}
            )
        return AIMessage('{"facts": [{"quote": "I own a')

    assert upkeep(memory, then=short_of_breath)["problems"] == []
    assert len(ana.facts()) == 16


def test_examples_are_only_for_a_small_model(memory, ana):
    for size, has_them in ((8_000, True), (200_000, False)):
        ana.record([said("hello")])
        model = ScriptedModel(then=extracted(), profile={"max_input_tokens": size})
        build_upkeep(memory, model=model).invoke({})
        assert (len(model.prompts[0]) > 2) == has_them


def test_a_worker_waits_for_a_pause_and_reads_the_rest_at_exit(memory, ana):
    model = ScriptedModel(then=extracted())
    graph = build_upkeep(memory, model=model)
    ana.record(said(f"turn {n}", at=ago(seconds=100 * n)) for n in (3, 2, 1))
    assert graph.invoke({"patient": True, "pause": 60})["read"] == 0
    assert graph.invoke({"patient": True, "pause": 5})["read"] == 3
    with start_upkeep(memory, model=model, interval=0.05):
        ana.record([said("later")])
        while len(model.prompts) < 2:
            time.sleep(0.05)
    with start_upkeep(memory, model=model, interval=600):
        ana.record([said("last")])
    assert "last" in material(model.prompts[2])


# The profile


@pytest.mark.parametrize(
    "dates", [{"date": "2026-02-03", "last_date": "2026-03-14"}, {"expires": "2026-03-15"}]
)
def test_a_limit_with_an_end_lapses(memory, ana, dates):
    ana.record([said("I can't drive from today until 14 March", at="2026-02-03")])
    upkeep(memory, extracted({"quote": "I can't drive", "standing": "mobility", **dates}))
    assert "drive" in ana.profile(as_of="2026-03-14T18:00")
    assert ana.profile(as_of="2026-03-15T09:00") == ""
    assert "drive" in ana.context("could I drive?")


def test_a_passing_state_leaves_the_profile_and_stays_in_recall(memory, ana):
    ana.record([said("got a tooth abscess", at="2026-03-02")])
    found = {"quote": "a tooth abscess", "text": "Has an abscess", "standing": "health"}
    upkeep(memory, extracted(found | {"review": "2026-03-20"}))
    assert "abscess" in ana.profile(as_of="2026-03-10")
    assert ana.profile() == ""
    assert "unconfirmed since 2026-03-02" in ana.context("abscess")


def test_a_review_ends_a_passing_state_or_brings_it_back(memory, ana):
    ana.record([said("an abscess, and my asthma is back", at="2026-03-02")])
    passing = {"standing": "health", "review": "2026-03-20"}
    ana.remember("Likes dahlias")
    decisions = [{"number": 1, "verdict": "over"}, {"number": 2, "verdict": "holds"}]
    found = extracted({"quote": "an abscess", **passing}, {"quote": "my asthma", **passing})
    upkeep(memory, found, call("Review", decisions=decisions))
    assert texts(ana.facts()) == ["my asthma", "Likes dahlias"]
    assert "asthma" in ana.profile()


def test_an_event_that_ends_a_standing_fact_does_not_take_its_place_in_the_profile(memory, ana):
    ana.remember("Lives with Tom", importance=0.9, at="2026-01-01")
    ana.record([said("tom and i split up", at="2026-04-22")])
    upkeep(memory, extracted({"quote": "tom and i split up", "date": "2026-04-22", "replaces": 1}))
    assert texts(ana.facts()) == ["tom and i split up"]
    assert ana.profile() == ""


@pytest.mark.parametrize("end", ["review", "expires"])
def test_a_new_home_does_not_end_with_the_stay_before_it(memory, ana, end):
    ana.record([said("at Priya's for now", at="2026-04-22"), said("moved in!", at="2026-06-13")])
    home = {"key": "home", "standing": "identity"}
    upkeep(
        memory,
        extracted(
            {"quote": "at Priya's", end: "2026-07-22", **home}, {"quote": "moved in", **home}
        ),
    )
    assert "moved in" in ana.profile()


def test_one_call_takes_a_fact_out_of_the_profile(memory, ana):
    ana.remember("Has an abscess", importance=0.9)

    def retracting(prompt):
        id = re.search(r"abscess.*\[id (\w+)\]", prompt[0].text)[1]
        return call("correct_memory", id=id, quote="that cleared up in march")

    Agent(memory, retracting).say("that cleared up in march, fix it")
    assert ana.profile() == ""


def test_no_category_crowds_out_another_and_the_newest_stays(ana):
    for n in range(30):
        ana.remember(
            f"Had ailment number {n}", category="health", importance=0.9, at=ago(days=40 - n)
        )
    for text, category in (
        ("Is Nora", "identity"),
        ("No meat", "diet"),
        ("No emojis", "instruction"),
    ):
        ana.remember(text, category=category, importance=0.9, at=ago(days=99))
    assert all(
        words in ana.profile(budget=200) for words in ("Nora", "meat", "emojis", "number 29")
    )


def test_the_model_decides_what_gives_way_in_a_full_profile(memory, ana):
    ana.remember("Is allergic to penicillin", category="health", importance=0.9, at=ago(days=99))
    assert upkeep(memory)["prompts"] == []
    for n in range(50):
        ana.remember(f"Had a cold, the {n}th of the year", category="health", importance=0.9)

    def choosing(prompt):
        colds = re.findall(r"(?m)^(\d+)\. .*cold", prompt[-1].text)
        return call("Review", decisions=[{"number": n, "verdict": "gives way"} for n in colds])

    assert len(upkeep(memory, choosing)["prompts"]) == 1
    assert len(ana.profile().splitlines()) == 2
    assert "penicillin" in ana.profile()
    assert len(ana.facts()) == 51
    assert upkeep(memory)["prompts"] == []


def test_stale_facts_are_reviewed_together_and_no_message_is_read_again(memory, ana):
    [id] = ana.record([said("three weeks at Fernly already", at=ago(days=3))])
    upkeep(memory)
    ana.remember("Works at Initech", at=ago(days=40))
    ana.remember("Lives in Porto", at=ago(days=40))
    ana.remember("Is three weeks into Fernly", sources=[id], at=ago(days=3))

    def reviewing(prompt):
        assert "already" not in str(prompt)
        old, home, new = (number_of(word, prompt) for word in ("Initech", "Porto", "Fernly"))
        decisions = [(old, new), (new, home), (home, old)]
        return call(
            "Review",
            decisions=[{"number": n, "verdict": "superseded", "by": by} for n, by in decisions],
        )

    report = upkeep(memory, reviewing)
    assert (report["revalidated"], len(report["prompts"])) == (2, 1)
    assert texts(ana.facts()) == ["Lives in Porto", "Is three weeks into Fernly"]
    assert "unconfirmed" in ana.context("Where do I live?")
    assert upkeep(memory)["prompts"] == []
    ana.forget(id)
    assert "Works at Initech" in texts(ana.facts())


def test_a_models_name_for_a_topic_goes_with_its_source_and_is_written_anew(memory, ana):
    words = ["my sarcoidosis is back", "parking was 4", "the taxi was 9"]
    ids = ana.record(
        said(text, at=f"2026-03-0{n}", thread=str(n)) for n, text in enumerate(words, 1)
    )
    found = [
        {"quote": words[0]},
        paid(2, words[1], "Parked for 4", 4),
        paid(3, words[2], "Taxi for 9", 9),
    ]
    upkeep(memory, extracted(*(each | {"topic": "Lung disease"} for each in found)))
    ana.forget(ids[2])
    assert [each.name for each in ana.topics()] == ["Lung disease"]
    ana.forget(ids[0])
    assert "Lung" not in str(list(ana.export()))
    [topic] = ana.topics()
    assert ana.tally(topic.name)[0].total == 4
    upkeep(
        memory, call("Review", decisions=[], topics=[{"old": topic.name, "new": "Travel costs"}])
    )
    assert ana.tally("Travel costs")[0].total == 4
    assert upkeep(memory)["prompts"] == []
