"""Amounts as people say them, through upkeep and the tools. Each entry counts once."""

import json
from decimal import Decimal
from typing import Literal

import pytest
from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, Field

from keepwell_agent import client_tools
from keepwell_agent.testing import ScriptedModel, call
from keepwell_agent.upkeep.schema import Extraction
from keepwell_graphs import build_upkeep
from keepwell_memory.text import leaves
from support import Agent, believing, said, texts, upkeep


def fact(quote, text, more=None, **own):
    more = [{"field": field, "value": value} for field, value in (more or {}).items()]
    return {"quote": quote, "text": text, "topic": "Costs", "more": more, **own}


def amount(quote, text, value, more=None, **own):
    return fact(quote, text, more, value=value, unit="GBP", tag="", **own)


def answer(**lists):
    return call("Extraction", **lists)


def total(user, **bounds):
    return sum(row.total for row in user.tally("Costs", **bounds))


def test_code_works_out_a_formula_and_the_judge_sees_it(memory, ana):
    def judge(claims):
        shown.extend(claim.details for claim in claims)
        return [True] * len(claims)

    shown = []
    ana.record([said("6 sheets at 42 each plus vat, and went halves on a 36 lunch")])
    sheets = amount("6 sheets at 42 each plus vat", "Bought plywood", "6 * 42 * 1.2")
    lunch = amount("went halves on a 36 lunch", "Shared a lunch", "36 / 2")
    upkeep(memory, answer(amounts=[sheets, lunch]), judge=judge)
    assert total(ana) == Decimal("320.4")
    assert "302.4 GBP (6 * 42 * 1.2)" in shown[0]


def test_a_number_that_the_model_worked_out_leaves_a_gap(memory, ana):
    ana.remember("Glue", topic="Costs", value=5, unit="GBP")
    ana.record([said("6 sheets at 42")])
    upkeep(memory, answer(amounts=[amount("6 sheets at 42", "Bought plywood", "252")]))
    assert [(row.total, row.missing) for row in ana.tally("Costs")] == [(5, 1)]


def test_a_new_price_replaces_the_old_from_its_day(memory, ana):
    ana.record([said("van lease is 289 a month", at="2025-03-01")])
    monthly = {"repeats": "FREQ=MONTHLY"}
    upkeep(memory, answer(amounts=[amount("289 a month", "Lease", "289", monthly, date="")]))
    ana.record([said("lease goes up to 314 from august", at="2025-07-10")])
    change = {"replaces": "1", "starts": "2025-08-01"}
    upkeep(memory, answer(amounts=[amount("up to 314", "New lease", "314", change, date="")]))
    assert texts(ana.facts(as_of="2025-07-20")) == ["Lease"]
    assert total(ana, until="2025-11-01") == 2387

    ana.record([said("no payment in september", at="2025-08-20")])
    skip = {"quote": "no payment in september", "ends": 2, "only_on": "2025-09-01"}
    upkeep(memory, answer(endings=[skip]))
    assert total(ana, until="2025-11-01") == 2387 - 314


@pytest.mark.parametrize("order", [("app", "upkeep"), ("upkeep", "app")], ids=" then ".join)
def test_the_app_and_upkeep_read_one_entry(memory, ana, order):
    [id] = ana.record([said("Got the tap today, 129")])
    readers = {
        "app": lambda: ana.remember("Order 5512", topic="Costs", value=129, sources=[id]),
        "upkeep": lambda: upkeep(memory, answer(amounts=[amount("129", "Bought a tap", "129")])),
    }
    for reader in order:
        readers[reader]()
    assert total(ana) == 129


@pytest.mark.parametrize("saved", [["Lunch"], ["Lunch", "Taxi"]])
@pytest.mark.parametrize("read", [["Taxi"], ["Lunch", "Taxi"]])
def test_two_things_at_one_price_are_two_entries(memory, ana, saved, read):
    words = "Lunch was 12 and the taxi was 12 too"
    calls = [
        call("save_fact", text=f"{what} cost 12", quote=words, topic="Costs", value=12, unit="GBP")
        for what in saved
    ]
    Agent(memory, *calls).say(words)
    upkeep(memory, answer(amounts=[amount(words, f"Paid for {what}", "12") for what in read]))
    assert total(ana) == 24


def test_each_days_coffee_counts_once(memory, ana):
    days = [f"2025-03-0{day}" for day in range(1, 6)]
    ana.record([said("Coffee, 4", at=day) for day in days[:4]])
    upkeep(memory, answer(amounts=[amount("Coffee, 4", "Coffee", "4", date=d) for d in days[:4]]))
    assert total(ana) == 16

    ana.record([said("Coffee, 4", at=days[4])])
    upkeep(memory, answer(amounts=[amount("Coffee, 4", "Coffee", "4", {"restates": "4"})]))
    assert total(ana) == 20


def test_forgetting_one_coffee_leaves_the_unread_ones(memory, ana):
    ana.record([said("Cortado at Mabel's, 4", at="2025-03-01")])
    coffee = answer(amounts=[amount("Cortado at Mabel's, 4", "Cortado at Mabel's", "4")])
    upkeep(memory, coffee)
    ana.record([said("Cortado at Mabel's, 4", at="2025-03-02")])
    ana.forget(ana.facts()[0].id)
    upkeep(memory, coffee)
    assert total(ana) == 4


def test_what_replaces_a_promise_has_its_own_days(memory, ana):
    ana.remember("Priya will pay", topic="Costs", on="2025-03-07", at="2025-03-01")
    ana.record([said("she hasn't paid", at="2025-03-10")])
    upkeep(memory, answer(facts=[fact("she hasn't paid", "Priya hasn't paid", {"replaces": "1"})]))
    assert [(each.text, each.on) for each in ana.facts()] == [("Priya hasn't paid", None)]


def test_the_tools_take_formulas_rules_and_due_days(memory, ana):
    words = "rent is 2 rooms at 400, monthly"
    rent = {"text": "Rent", "quote": words, "topic": "Costs", "date": "2025-01-01"}
    saving = call("save_fact", **rent, formula="2 * 400", repeats="FREQ=MONTHLY;COUNT=3")
    task = call("save_fact", text="Sign the lease", quote=words, due="2025-01-01")
    Agent(memory, saving, task).say(words)
    assert (total(ana), texts(ana.overdue())) == (2400, ["Sign the lease"])

    id = ana.facts(topic="Costs")[0].id
    skipping = call("correct_memory", id=id, quote="february was free", skip="2025-02-01")
    Agent(memory, skipping).say("february was free")
    assert total(ana) == 1600


def test_only_a_bad_item_is_dropped(memory, ana):
    ana.record([said("I keep bees")])
    report = upkeep(memory, answer(facts=[fact(None, "Has goats"), fact("bees", "Keeps bees")]))
    assert (texts(ana.facts()), len(report["prompts"])) == (["Keeps bees"], 1)
    assert sum(report["rejected"].values()) == 1


def test_a_reply_makes_a_finding_unless_it_echoes_a_note(memory, ana):
    ana.remember("The build server is called Osprey")
    echo, fix = "Your build server is Osprey", "Clearing the pip cache fixes the wheel error"
    Agent(memory, f"{echo}. {fix}.").say("Why does the build server fail?")
    upkeep(memory, answer(facts=[fact(echo, echo), fact(fix, fix)]))
    assert [each.text for each in ana.facts(findings=True) if each.finding] == [fix]


def test_a_short_batch_sees_the_list_and_not_the_whole_log(memory, ana):
    for day in range(70):
        ana.remember(f"Ate soup {day}", topic="Meals", on=f"2025-0{1 + day % 9}-1{day % 10}")
    ana.remember("Ring the plumber", topic="To-do list")
    ana.record([said("add: buy grout, and book the van")])
    prompt = upkeep(memory)["prompts"][0][-1].text
    assert "Ring the plumber" in prompt
    assert prompt.count("Ate soup") < 15


def test_the_schema_has_no_optional_field_and_no_union():
    schema = convert_to_openai_tool(Extraction)["function"]["parameters"]
    assert "anyOf" not in leaves(schema, keys=True)
    shapes = [schema, *(each["items"] for each in schema["properties"].values())]
    assert all(set(shape["required"]) == set(shape["properties"]) for shape in shapes)
    assert len(json.dumps(schema)) < 5_000


def test_a_client_can_retry(memory, ana):
    save_fact = client_tools(memory, "ana")["save_fact"]
    for request in ("one", "one", "two"):
        save_fact(text="Coffee", topic="Costs", value=4, request_id=request)
    assert total(ana) == 8


def test_a_tool_keeps_to_the_apps_schema(memory, ana):
    class Account(BaseModel):
        plan: Literal["free", "enterprise"] = "free"
        seats: int = Field(1, ge=1)

    ana.remember("Has 12 seats", key="seats", value=12)
    words = "We moved to enterprise, with 0 seats"
    tries = [
        call("save_fact", text="They moved to enterprise", quote=words, key="plan"),
        call("save_fact", text="enterprise", quote=words, key="plan"),
        call("save_fact", text="Has 0 seats", quote=words, key="seats", value=0),
    ]
    agent = Agent(memory, *tries, schema=Account)
    agent.say(words)
    assert '["free", "enterprise"]' in agent.model.prompts[1][-1].text
    assert ana.profile_as(Account) == Account(plan="enterprise", seats=12)


@pytest.mark.parametrize(
    "metadata",
    [
        {"prompt_feedback": {"block_reason": "OTHER"}},
        {"finish_reason": "RECITATION"},
        {"finish_reason": "SPII"},
        {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
    ],
    ids=str,
)
def test_what_a_providers_filter_blocks_is_passed_over(memory, ana, metadata):
    ana.record([said("I keep bees")])
    report = upkeep(memory, then=AIMessage("", response_metadata=metadata))
    assert (len(report["prompts"]), report["problems"]) == (1, [])
    assert ana.work_queue().unread(1) == []


def test_the_judge_sees_the_turn_that_says_who_was_meant(memory, ana):
    ana.record([said("mark sent 1000"), said("Which Mark?", "assistant"), said("ellison")])
    judge = believing("Mark Ellison paid")
    upkeep(memory, answer(amounts=[amount("sent 1000", "Mark Ellison paid", "1000")]), judge=judge)
    assert judge.calls[0][0].later == "ellison"


def test_a_batch_ends_between_conversations(memory, ana):
    for thread in "abcdefgh":
        ana.record([said(f"{thread}{n} " + "word " * 60) for n in range(5)], thread=thread)
    model = ScriptedModel(then=answer(facts=[]), profile={"max_input_tokens": 8_000})
    build_upkeep(memory, model=model).invoke({})
    sizes = [prompt[-1].text.count(" user: ") for prompt in model.prompts]
    assert len(sizes) > 1
    assert all(size % 5 == 0 for size in sizes)


def test_a_number_may_come_from_a_fact_that_is_used(memory, ana):
    ana.remember("The quote to Priya is 5,200", at="2025-01-01")
    ana.record([said("priya said yes and paid her 30%")])
    charge = amount("said yes and paid her 30%", "Priya is charged", "5200", {"uses": "1"})
    upkeep(memory, answer(amounts=[charge]))
    assert total(ana) == 5200


def test_a_long_log_comes_with_its_totals(memory, ana):
    for day in range(10, 29):
        ana.remember(
            f"Tea {day}", topic="Costs", value=2, unit="GBP", tags=["tea"], on=f"2025-01-{day}"
        )
    ana.record([said("another tea")])
    assert 'Its totals: "tea" 38 GBP' in upkeep(memory)["prompts"][0][-1].text


@pytest.mark.parametrize(
    ("quote", "kept"),
    [("dr okafor says 7.5 from tomorrow", True), ("dr okafor says 2.5 from tomorrow", False)],
)
def test_a_quote_may_mend_a_typo_but_not_a_number(memory, ana, quote, kept):
    ana.record([said("so dr okafor says 7.5 from tomorow. review in nov")])
    upkeep(memory, answer(facts=[fact(quote, "The dose goes up", message=1)]))
    quotes = [words for each in ana.facts() for words in each.quotes.values()]
    assert quotes == ["dr okafor says 7.5 from tomorow"] * kept


def test_forgetting_a_reply_that_lists_a_topic_leaves_its_name(memory, ana):
    ana.record([said("paid 640 for sanding the floors", at="2025-01-01")])
    floors = amount("640 for sanding", "Paid for sanding", "640") | {"topic": "Renovation costs"}
    upkeep(memory, answer(facts=[floors | {"value": ""}]))
    [id] = ana.record([said("You have lupus, and a renovation under way.", "assistant")])
    ana.forget(id)
    assert [topic.name for topic in ana.topics()] == ["Renovation costs"]


@pytest.mark.parametrize("together", [True, False])
def test_twelve_each_is_two_entries_also_when_the_turn_is_retried(memory, ana, together):
    def saving(*texts):
        fields = {"quote": "12 each", "value": 12, "unit": "GBP", "topic": "Costs"}
        steps = [call("save_fact", text=text, **fields) for text in texts]
        return [AIMessage("", tool_calls=[s.tool_calls[0] for s in steps])] if together else steps

    message = {"messages": [said("Paid Anna and Ben 12 each", id="m1")]}
    Agent(memory, *saving("Paid Anna 12", "Paid Ben 12")).say(message)
    assert total(ana) == 24
    Agent(memory, *saving("Gave 12 to Anna", "Gave 12 to Ben")).say(message)
    assert total(ana) == 24


def test_a_monthly_cost_from_the_31st_is_due_in_february_too(memory, ana):
    ana.record([said("rent is 900 a month", at="2025-01-31")])
    rent = amount("900 a month", "Rent", "900", {"repeats": "FREQ=MONTHLY"}, date="")
    upkeep(memory, answer(amounts=[rent]))
    assert total(ana, until="2025-05-01") == 4 * 900
