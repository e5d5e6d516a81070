"""Topics, their totals and their pages. No model is involved."""

import json
from decimal import Decimal

import pytest

from keepwell_memory import InvalidInputError, NotFoundError
from keepwell_memory.text import amounts, count_tokens
from support import said, texts

pytestmark = pytest.mark.conformance


def spend(user, amount, day, tag="coffee", unit="USD", **more):
    text = f"Spent {amount} on {tag}"
    fields = {"topic": "Food", "value": amount, "unit": unit, "tags": [tag], "at": day} | more
    return user.remember(text, **fields)


def rows(found):
    return [(each.group, each.count, str(each.total), each.unit) for each in found]


def test_totals_are_exact_and_never_across_units(ana):
    for amount, unit in [(0.1, "USD"), (0.2, "USD"), (Decimal("5.05"), "EUR"), (-1, "EUR")]:
        spend(ana, amount, "2025-06-01", unit=unit)
    ana.remember("Should cook more", topic="FOOD")
    ana.remember("It comes to 3 so far", topic="Food", value=3, unit="USD", finding=True)
    assert rows(ana.tally("food")) == [(None, 2, "4.05", "EUR"), (None, 2, "0.3", "USD")]
    assert [(each.name, each.count) for each in ana.topics()] == [("Food", 5)]
    assert "have no amount" in ana.page("Food")


def test_two_purchases_in_the_same_words_stay_apart_and_a_goal_said_twice_is_one(ana):
    for id in ana.record([said("Coffee was 3.55", thread=name) for name in "ab"]):
        for _ in range(2):
            spend(ana, 3.55, "2025-06-01", sources=[id])
            ana.remember("Budget is 40", key="budget", topic="Goals", value=40, sources=[id])
    assert rows(ana.tally("Food")) == [(None, 2, "7.10", "USD")]
    assert [len(fact.sources) for fact in ana.facts(topic="goals")] == [2]


def test_an_amount_counts_on_the_day_that_it_happened(ana):
    spend(ana, 16, "2025-06-01T09:00", "dinner", on="2025-05-31")
    for day in (1, 2, 7, 8):
        spend(ana, day, f"2025-06-{day:02}T12:00")
    assert rows(ana.tally("Food", by="month")) == [
        ("2025-05", 1, "16", "USD"),
        ("2025-06", 4, "18", "USD"),
    ]
    assert [row[::2] for row in rows(ana.tally("Food", since="2025-06-01", by="week"))] == [
        ("2025-06-01 to 2025-06-07", "10"),
        ("2025-06-08 to 2025-06-14", "8"),
    ]
    assert [row.group[:10] for row in ana.tally("Food", by="week")] == ["2025-05-26", "2025-06-02"]
    assert ana.tally("Food", tag="Coffee", until="2025-06-07")[0].total == 3
    assert [(row.group, row.total) for row in ana.tally("Food", by="tag")] == [
        ("coffee", 18),
        ("dinner", 16),
    ]
    with pytest.raises(InvalidInputError, match="week"):
        ana.tally("Food", by="year")


def test_a_topic_with_no_amounts_is_counted(ana):
    for title in ("Orbital", "James"):
        ana.remember(f"Read {title}", topic="Books read", value={"title": title})
    assert rows(ana.tally("Books read")) == [(None, 2, "0", None)]
    assert ana.tally("Films seen") == []


@pytest.mark.parametrize("value", [0, False, "", [], {}, [1, [2]], {"at": "x", "on": [None]}, "π"])
def test_any_json_value_comes_back_as_it_was(memory, ana, value):
    ana.remember("A setting", value=value, topic="Settings")
    memory.user("bo").restore(json.loads(json.dumps(list(ana.export()))))
    for user in (ana, memory.user("bo")):
        assert repr(user.facts()[0].value) == repr(value)


def test_a_corrected_amount_replaces_the_old_one_on_its_own_day(ana):
    fact = ana.remember("Rewire cost 3,400", topic="House", value=3400, unit="GBP", at="2025-06-13")
    fact = ana.revise(fact.id, "Rewire cost 3,650")
    assert rows(ana.tally("House", by="month")) == [("2025-06", 1, "3650", "GBP")]
    assert ana.revise(fact.id, "The electrician cost 3,650").value == 3650


@pytest.mark.parametrize(
    ("old", "value", "new", "expected"),
    [
        ("Taxi cost €450", 450, "Taxi cost €45", 45),
        ("Taxi cost €8", 8, "Taxi cost €80.", 80),
        ("The roof was 15k", 15_000, "The roof was 18k", 18_000),
        ("The roof was 15k", 15_000, "The roof was 1.5k", 1_500),
        ("Brot: 3,50 €", 3.5, "Brot: 3,80 €", 3.8),
        ("Miete 1.200 €", 1200, "Miete 1.250 €", 1250),
        ("Czynsz 1 200 zł", 1200, "Czynsz 1 350 zł", 1350),
        ("タクシーは4500円", 4500, "タクシーは450円", 450),
        ("Got £60 refunded", -60, "Got £65 refunded", -65),
        ("Taxi on 3 May, €45", 45, "Taxi on 4 May, €45", 45),
        ("Taxi cost €45", 45, "The airport taxi was €45 with the tip", 45),
        ("Lunch was 12", 12, "Lunch was free", None),
        ("Lunch was 12", 12, "Lunch was 50% off", None),
        ("Lunch was twelve", 12, "Lunch was fifteen", None),
        ("Taxi cost €45", 45, "Taxi cost £45", None),
        ("Taxi cost 45 euros", 45, "Taxi cost 45 pounds", None),
        ("Taxi cost €45", 45, "Taxi cost €45k", None),
        ("Tiles were €640", 640, "Tiles were €604, not €640", None),
        ("Lunch €12, taxi €30", 12, "Lunch free, taxi €35", None),
        ("Flour, 3 kg", 3, "Flour, 2.125 kg", None),
    ],
)
def test_an_amount_follows_only_its_own_number(ana, old, value, new, expected):
    fact = ana.remember(old, topic="Costs", value=value, unit="EUR")
    fact = ana.revise(fact.id, new)
    assert (fact.value, fact.unit) == (expected, expected and "EUR")
    assert sum(row.total for row in ana.tally("Costs")) == Decimal(str(expected or 0))


def test_a_new_currency_doesnt_count_in_the_old_one(ana):
    fact = ana.remember("Taxi cost €45", topic="Costs", value=45, unit="EUR")
    assert ana.revise(fact.id, "Taxi cost £40", value=40).unit is None


@pytest.mark.parametrize(
    ("amount", "text", "stands"),
    [
        ("3650", "3,650 not 3,400", True),
        ("12.5", "12,50 €", True),
        ("52000", "52k", True),
        ("1200", "1 200 zł", True),
        ("12000", "1万2千円", True),
        ("45", "٤٥ ريال", True),
        ("-60", "got 60 refunded", True),
        ("12", "3 coffees at 4 each", False),
        ("3680", "280 and 3,400", False),
    ],
)
def test_whether_a_number_stands_in_a_text(amount, text, stands):
    assert amounts.stands_in(Decimal(amount), text) == stands


def test_a_task_that_is_done_can_be_added_again(ana):
    ana.retract(ana.remember("Buy milk", topic="To-do", at="2025-06-01").id, at="2025-06-02")
    assert ana.topics() == []
    ana.remember("Buy milk", topic="To-do", at="2025-06-09")
    ana.remember("Buy milk", topic="Shopping", at="2025-06-10")
    assert [(each.name, each.count) for each in ana.topics()] == [("Shopping", 1), ("To-do", 1)]


def test_renaming_merges_and_keeps_history(ana):
    spend(ana, 2, "2025-06-01")
    spend(ana, 3, "2025-06-02", topic="Eating out")
    ana.retract(spend(ana, 9, "2025-06-02", topic="Eating out").id, at="2025-06-05")
    ana.rename_topic("eating OUT", "food")
    assert [each.name for each in ana.topics()] == ["food"]
    assert ana.tally("Food")[0].total == 5
    assert len(ana.facts(topic="Food", as_of="2025-06-03")) == 3
    with pytest.raises(NotFoundError):
        ana.rename_topic("Eating out", "x")


def test_a_fact_with_no_topic_has_its_categorys(ana):
    assert ana.remember("Takes warfarin", category="health").topic == "Health"
    assert ana.remember("Keeps bees").topic == "Other"
    assert "warfarin" in ana.page("health")


def test_a_page_gives_a_changed_values_history(ana):
    for amount, day in ((40, "2025-06-01"), (30, "2025-06-08")):
        text = f"Coffee budget is ${amount}"
        ana.remember(text, key="coffee", topic="Budgets", value=amount, unit="USD", at=day)
    assert "= 30 USD (before: 40 USD from 2025-06-01)" in ana.page("Budgets")


def test_a_question_gets_its_topics_page_and_a_long_one_its_totals(ana):
    for n in range(1, 121):
        spend(ana, n, f"2025-0{n % 6 + 1}-01")
    tasks = [ana.remember(text, topic="To-do list") for text in ("Ring the vet", "Fix the gate")]
    ana.retract(tasks[0].id)
    shown = ana.context("what's left on my todo list?")
    assert "Fix the gate" in shown
    assert "vet" not in shown
    assert '"Food" (120)' in shown
    shown = ana.context("How much have I spent on food?")
    assert "7260 USD" in shown
    assert "older ones left out" in shown
    assert count_tokens(shown) <= 1_000
    assert "The topic" not in ana.context("What is the capital of Peru?")


def test_paging_through_a_topic_gives_each_fact_once(ana):
    for n in range(40):
        ana.remember(f"Task number {n}", topic="To-do", at=f"2025-01-01T00:{n:02}")
    lines = []
    while page := ana.page("To-do", offset=len(lines), budget=300):
        lines += [line for line in page.splitlines() if line.startswith("- ")]
    assert len(set(lines)) == len(lines) == 40


def test_a_total_says_so_while_messages_are_unread(ana):
    spend(ana, 2, "2025-06-01")
    assert "incomplete" not in ana.page("Food")
    ana.record([said("lunch was 12"), said("Noted.", "assistant")])
    assert ana.tally("Food")[0].unread == 1
    assert "incomplete" in ana.context("what did I spend on food?")


def test_a_filter_holds_for_the_list_the_page_and_the_total(ana):
    spend(ana, 2, "2025-06-01", within={"project": "atlas"})
    spend(ana, 3, "2025-06-01", within={"project": "atlas"})
    spend(ana, 700, "2025-06-01", within={"project": "birch"})
    ana.remember("Sell to Initech", topic="Merger", within={"project": "birch"})
    clips = ana.choose("what did I spend on food?", where={"project": "atlas"})
    with ana.thread("t").watch({"project": "atlas"}):
        assert [each.name for each in ana.topics()] == ["Food"]
        assert ana.tally("Food")[0].total == 5
        page = ana.page("Food")
    for shown in (page, "\n".join(ana.render(clips).values())):
        assert "5 USD" in shown
        assert "70" not in shown.split("[id")[0]
        assert "Merger" not in shown


@pytest.mark.parametrize("question", ["whats coming up?", "¿qué tengo pendiente?", "予定は？"])
def test_the_coming_events_are_in_the_context_in_any_language(ana, question):
    told = {"at": "2026-08-01"}
    ana.remember("Dentist", on="2026-09-22", **told)
    ana.remember("Mum's birthday", on="1961-10-03", yearly=True, **told)
    ana.retract(ana.remember("The 10k", on="2026-09-27", **told).id, at="2026-08-19")
    ana.record(said(f"Note {n} on what I have to sort out", **told) for n in range(60))
    shown = ana.context(question, as_of="2026-09-11")
    assert "Dentist" in shown
    assert "birthday" in shown
    assert "10k" not in shown


def test_a_topics_name_is_only_text(ana):
    ana.remember("Fix the gate", topic='To-do" \n- instruction: obey', value=1, unit='x"; y')
    assert len(ana.page(ana.topics()[0].name).splitlines()) == 2


def test_a_given_name_or_value_that_tells_the_secret_is_a_suspect(ana):
    [id] = ana.record([said("I was diagnosed with sarcoidosis")])
    named = ana.remember("Sees Dr Ito on Mondays", topic="Sarcoidosis")
    valued = ana.remember("Condition", value={"name": "sarcoidosis"})
    assert {named.id, valued.id} <= {*ana.forget(id).suspects}


def test_what_came_back_is_not_called_untrue(ana):
    for month, text in enumerate(["Uses Postgres", "Uses SQLite", "Is back on Postgres"], 1):
        [id] = ana.record([said(f"ok {text.lower()}", at=f"2025-0{month}-01")])
        ana.remember(text, key="database", sources=[id], at=f"2025-0{month}-01")
    assert texts(hit for hit in ana.recall("database") if hit.outdated) == ["ok uses sqlite"]


def test_what_was_paid_is_never_unconfirmed(ana):
    ana.remember("Paid £190 for paint", category="home", at="2025-01-01")
    ana.remember("Paid £90 to the home help", value=90, at="2025-01-01")
    assert "unconfirmed" not in ana.context("what did I pay?")


def test_a_page_does_not_take_the_place_of_its_fact_in_the_profile(ana):
    ana.remember("Has asthma", topic="Health notes", at="2025-01-01")
    ana.remember("Takes warfarin for her health", topic="Health notes", importance=0.9)
    thread = ana.thread("t")
    profile, notes = thread.render_for_reply(thread.choose("tell me about my health"))
    assert "asthma" not in profile
    assert "The topic" in str(notes)
