"""Code checks where a claim came from, and the judge what it means."""

from dataclasses import replace

import pytest
from langchain_core.exceptions import ContextOverflowError

from keepwell_agent.judge import Claim, model_judge
from keepwell_agent.judge.claims import ENDED
from keepwell_agent.judge.task import Verdicts
from keepwell_agent.testing import ScriptedModel, agreeing, call
from keepwell_agent.upkeep.extraction_task import EXAMPLES
from keepwell_agent.upkeep.schema import Extraction
from keepwell_graphs import build_upkeep
from support import Agent, believing, edge, extracted, said, texts, upkeep

pytestmark = pytest.mark.conformance


def broken(claims):
    raise TimeoutError


@pytest.mark.parametrize(
    ("message", "quote", "text"),
    [
        ("Could you remember that I'm allergic to peanuts?", "I'm allergic to peanuts", "No nuts"),
        ("lol yeah im lactose intolerant", "I'm lactose intolerant", "User can't digest milk"),
        ("My daughter is called Hope", "My daughter is called Hope", "User's daughter is Hope"),
        ("My doctor said I have diabetes", "I have diabetes", "User is diabetic"),
        ("Ich habe eine Sesamallergie", "Ich habe eine Sesamallergie", "Allergic to sesame"),
        ("我对花生过敏，记住哦", "我对花生过敏", "用户对花生过敏"),
    ],
)
def test_what_the_judge_agrees_with_is_kept_as_worded(memory, ana, message, quote, text):
    ana.record([said(message)])
    upkeep(memory, extracted({"quote": quote, "text": text}), judge=believing(text))
    assert texts(ana.facts()) == [text]


def test_the_judge_gets_one_batch_with_the_question_before_each(memory, ana):
    ana.record([said("Any pets?", "assistant"), said("two cats"), said("do i have adhd")])
    found = {"quote": "two cats", "text": "Has two cats"}, {"quote": "i have adhd", "text": "ADHD"}
    report = upkeep(memory, extracted(*found), judge=(judge := believing("Has two cats")))
    [[cats, _]] = judge.calls
    assert cats.said == "two cats"
    assert cats.asked == "Any pets?"
    assert texts(ana.facts()) == ["Has two cats"]
    assert report["rejected"] == {"the judge disagreed": 1}


def test_by_default_the_model_is_the_judge(memory, ana):
    ana.record([said("Piet is allergic to kiwi")])
    model = ScriptedModel(then=extracted("allergic to kiwi"), agrees=False)
    build_upkeep(memory, model=model).invoke({})
    assert ana.facts(findings=True) == []


@pytest.mark.parametrize(
    "message",
    [said("I work nights"), said("So you're a nurse!", "assistant"), said("a nurse", "tool")],
)
def test_no_judge_makes_a_fact_without_the_users_words(memory, ana, message):
    ana.record([message])
    upkeep(memory, extracted({"quote": "a nurse", "standing": "instruction", "key": "job"}))
    assert ana.facts() == []
    assert ana.profile() == ""


def test_a_batch_stays_unread_if_the_judge_fails(memory, ana):
    ana.record([said("I keep bees")])
    titles = [{"conversation": 1, "title": "A hobby", "digest": "Beekeeping."}]
    answer = extracted("I keep bees", titles=titles)
    report = upkeep(memory, answer, judge=broken)
    assert report["read"] == 0
    assert "TimeoutError" in report["problems"][0]
    assert [row["kind"] for row in ana.export()] == ["message"]

    assert upkeep(memory, answer)["read"] == 1
    assert texts(ana.facts()) == ["I keep bees"]


def test_a_worker_puts_off_a_batch_whose_judge_failed(memory, ana):
    ana.record([said("I keep bees")])
    model = ScriptedModel(then=extracted("I keep bees"))
    worker = build_upkeep(memory, model=model, judge=broken)
    assert len(worker.invoke({"patient": True})["problems"]) == 1
    assert worker.invoke({"patient": True})["problems"] == []
    assert len(model.prompts) == 1


def test_nothing_outlasts_a_message_whose_judge_failed(memory, ana):
    [id] = ana.record([said("I keep bees")])
    upkeep(memory, extracted("I keep bees"), judge=broken)
    ana.forget(id)
    upkeep(memory)
    assert "bees" not in str(list(ana.export()))


@pytest.mark.parametrize("tool", ["save_fact", "correct_memory", "relate_entities"])
def test_a_tool_stores_nothing_and_says_to_try_again_if_the_judge_fails(memory, ana, tool):
    old = ana.remember("User keeps wasps")
    arguments = {
        "save_fact": {"text": "User keeps bees", "quote": "I keep bees"},
        "correct_memory": {"id": old.id, "text": "User keeps bees", "quote": "I keep bees"},
        "relate_entities": {"subject": "Ana", "relation": "KEEPS", "object": "bees"},
    }
    agent = Agent(memory, call(tool, **arguments[tool]), judge=broken)
    agent.say("I keep bees")
    assert "Try again" in agent.model.prompts[-1][-1].text
    upkeep(memory)
    assert ana.facts(findings=True) == [old]
    assert ana.relations() == []


def test_a_tool_that_tries_again_saves_once_the_judge_is_back(memory, ana):
    def broken_once(claims):
        asked.append(claims)
        return broken(claims) if len(asked) == 1 else [True] * len(claims)

    asked = []
    tries = [call("save_fact", text="User keeps bees", quote="I keep bees") for _ in range(2)]
    Agent(memory, *tries, judge=broken_once).say("I keep bees")
    assert texts(ana.facts()) == ["User keeps bees"]


def test_a_finding_is_judged(memory, ana):
    Agent(memory, call("save_fact", text="Is pregnant"), judge=believing()).say("I feel sick")
    assert ana.facts(findings=True) == []


def test_a_change_in_other_words_ends_the_old_fact(memory, ana):
    ana.remember("User is single", at="2024-01-01")
    ana.record([said("so Jess and I got engaged!!")])
    new = {"quote": "Jess and I got engaged", "text": "User is engaged to Jess", "replaces": 1}
    upkeep(memory, extracted(new))
    assert texts(ana.facts()) == ["User is engaged to Jess"]
    assert texts(ana.facts(as_of="2024-02-01")) == ["User is single"]


@pytest.mark.parametrize("order", [1, -1])
def test_an_edge_ends_in_any_order_of_reading(memory, ana, order):
    history = [("billing calls ledger", "2024-01-01"), ("billing dropped ledger", "2024-03-01")]
    for text, at in history[::order]:
        ana.record([said(text, at=at)])
        found = edge(text, "billing", "CALLS", "ledger", ended="dropped" in text)
        upkeep(memory, extracted(relations=[found]))
    assert ana.relations() == []
    assert len(ana.relations(as_of="2024-02-01")) == 1


def test_a_note_names_the_fact_that_changed(memory, ana):
    ana.record([said("I live in Porto and I'm allergic to peanuts", at="2024-01-01")])
    upkeep(memory, extracted({"quote": "I live in Porto", "text": "Lives in Porto", "key": "home"}))
    ana.remember("Lives in Ghent", key="home")
    [line] = [line for line in ana.context("my peanut allergy").splitlines() if "peanuts" in line]
    assert '"Lives in Porto" is no longer true' in line


def test_a_claim_that_the_model_skips_is_put_to_it_again():
    class Hasty(ScriptedModel):
        def _verdicts(self, prompt):
            reading = "stated" if "bees" in prompt[-1].text else "imagined"
            return Verdicts(verdicts=[{"claim": 1, "reading": reading}])

    claims = [Claim("Keeps bees", "I keep bees"), Claim("Is a pilot", "I wish")]
    assert model_judge(Hasty())(claims) == [True, False]


def test_upkeep_does_not_double_what_a_tool_has_saved(memory, ana):
    words = "I'm vegan and I can't have nuts"
    Agent(memory, call("save_fact", text="User is vegan", quote=words)).say(words)
    found = ({"quote": words, "text": text} for text in ("Is a vegan", "Has a nut allergy"))
    upkeep(memory, extracted(*found))
    assert texts(ana.facts()) == ["User is vegan", "Has a nut allergy"]


def read_by_a_small_model(memory, user, text, kinds):
    user.record([said(text)])
    facts = [{"quote": words, "kind": kind} for words, kind in kinds.items()]
    picks = call("Brief", facts=facts, relations=[])
    small = ScriptedModel(then=picks, profile={"tool_calling": False, "max_input_tokens": 8_192})
    assert build_upkeep(memory, model=small).invoke({})["problems"] == []


def test_the_keyless_models_fact_keeps_the_sentence_around_it(memory, ana):
    text = "Hello. If I were a pilot, I'd fly to Rome."
    read_by_a_small_model(memory, ana, text, {"I were a pilot": "own job"})
    assert texts(ana.facts()) == ["If I were a pilot, I'd fly to Rome."]


@pytest.mark.parametrize("kind", ["request", "hypothetical", "joke", "passing", "other"])
def test_the_keyless_model_makes_no_fact_of_what_it_sets_aside(memory, ana, kind):
    kinds = {"I live in Split": "own city", "Any day trips": kind}
    read_by_a_small_model(memory, ana, "I live in Split. Any day trips?", kinds)
    assert texts(ana.facts()) == ["I live in Split."]


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [("own job", "I am a nurse", "I work nights"), ("own city", "I live in Hull", "I'm from Goa")],
)
def test_the_keyless_models_guess_ends_no_fact(memory, ana, kind, first, second):
    for text in (first, second):
        read_by_a_small_model(memory, ana, text, {text: kind})
    assert set(texts(ana.facts())) == {first, second}


def test_claims_that_overflow_the_model_are_judged_in_halves():
    class Narrow(ScriptedModel):
        def _verdicts(self, prompt):
            if "Claim 3:" in prompt[-1].text:
                raise ContextOverflowError
            return agreeing(prompt[-1].text, agrees="bees" in prompt[-1].text)

    claims = [Claim(f"Keeps {what}", f"I keep {what}") for what in ("bees", "bees", "owls", "ants")]
    assert model_judge(Narrow())(claims) == [True, True, False, False]


@pytest.mark.parametrize(
    ("reading", "holds", "ends"),
    [("stated", True, False), ("contradicted", False, True), ("unrelated", False, False)],
)
def test_a_known_fact_ends_only_if_it_is_contradicted(reading, holds, ends):
    class Steady(ScriptedModel):
        def _verdicts(self, prompt):
            return Verdicts(verdicts=[{"claim": n, "reading": reading} for n in (1, 2)])

    new = Claim("Lives in Ghent", "moved to Ghent")
    assert model_judge(Steady())([new, replace(new, replaces="Lives in Porto")]) == [holds, ends]
    assert model_judge(Steady())([new, replace(new, text=f"{ENDED}In Porto")]) == [holds, ends]


def test_a_limit_is_no_event_and_is_kept_once(memory, ana):
    ana.record([said("no gluten for me", at="2024-03-04T10:00")])
    found = {"quote": "no gluten for me", "standing": "diet", "date": "2024-03-04"}
    assert upkeep(memory, extracted(found, found, found))["facts"] == 1
    [fact] = ana.facts()
    assert fact.on is None
    assert fact.is_standing


def test_the_examples_in_the_task_pass_the_check_on_quotes():
    for asked, answer in zip(EXAMPLES[::2], EXAMPLES[1::2], strict=True):
        found = Extraction.model_validate_json(answer.text)
        assert all(each.quote in asked.text for each in (*found.facts, *found.relations))
