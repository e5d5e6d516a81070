"""Formulas, and entries that count once however often they are read."""

from decimal import Decimal

import pytest
from pydantic import BaseModel

from keepwell_memory import Memory
from support import said


def total(user, topic="Costs", **bounds):
    [row] = user.tally(topic, **bounds)
    return row.total


@pytest.mark.parametrize(
    ("formula", "result"),
    [("6 * 42 * 1.2", "302.4"), ("0.1 + 0.2", "0.3"), ("-(36 / 2)", "-18"), (" 08 + .5", "8.5")],
)
def test_a_formula_is_worked_out_in_decimals(ana, formula, result):
    fact = ana.remember("Plywood", topic="Costs", formula=formula, unit="GBP")
    assert (fact.formula, total(ana)) == (formula.strip(), Decimal(result))
    assert f"{result} GBP ({formula.strip()})" in ana.page("Costs")


@pytest.mark.parametrize(
    "formula",
    [
        "",
        "9**9",
        "7//2",
        "1/0",
        "0/0",
        "1e9",
        "x",
        "1,5",
        "()",
        "2(3)",
        "1 2",
        "...",
        5,
        "1+" * 200,
    ],
)
def test_anything_else_is_refused(ana, formula):
    with pytest.raises(ValueError, match="formula"):
        ana.remember("Plywood", formula=formula)
    assert ana.facts() == []


def test_a_correction_takes_a_formula_or_leaves_a_gap(ana):
    ana.remember("Screws", topic="Costs", value=10, unit="GBP")
    wrong = ana.remember("6 sheets at 42", topic="Costs", formula="6 * 42", unit="GBP")
    right = ana.revise(wrong.id, "7 sheets at 42", formula="7 * 42")
    assert total(ana) == 304

    assert ana.revise(right.id, "Some sheets").formula is None
    [row] = ana.tally("Costs")
    assert (row.total, row.count, row.missing) == (10, 1, 1)
    assert "no amount" in ana.page("Costs")


def test_a_month_with_only_a_gap_has_a_row(ana):
    ana.remember("Screws", topic="Costs", value=10, unit="GBP", on="2025-01-05")
    ana.remember("Glue", topic="Costs", on="2025-02-05")
    rows = [(row.group, row.total, row.missing) for row in ana.tally("Costs", by="month")]
    assert rows == [("2025-01", 10, 0), ("2025-02", 0, 1)]


def test_the_same_id_adds_nothing(ana):
    first, again = (ana.remember("Tea", topic="Costs", value=3, id="order-1") for _ in range(2))
    assert (first.id, again.id, total(ana)) == ("order-1", "order-1", 3)
    ana.forget("order-1")
    assert ana.remember("Tea", topic="Costs", value=3, id="order-1") is None


def test_an_app_knows_its_own_entries(ana):
    [id] = ana.record([said("Lunch and the taxi were 12 each")])
    for what in ("Lunch", "Taxi"):
        ana.remember(what, topic="Costs", value=12, sources=[id])
    assert total(ana) == 24


def test_a_unit_has_one_total_in_any_case(ana):
    for unit in ("EUR", "eur"):
        ana.remember("Tea", topic="Costs", value=3, unit=unit)
    assert [(row.total, row.unit) for row in ana.tally("Costs")] == [(6, "EUR")]


def test_a_time_in_utc_counts_on_the_users_day(tmp_path):
    with Memory.open(tmp_path) as memory:
        ana = memory.user("ana", timezone="Asia/Tokyo")
        ana.remember("Tea", topic="Costs", value=3, at="2025-01-31T23:30:00Z")
        [row] = ana.tally("Costs", by="month", since="0001-01-01", until="9999-12-31")
        assert row.group == "2025-02"


def test_projects_stay_apart(ana):
    class Account(BaseModel):
        seats: int = 0

    for project, number in (("atlas", 3), ("birch", 5)):
        within = {"project": project}
        ana.remember("Hosting", topic="Costs", value=number, within=within)
        ana.remember("Seats", key="seats", topic=project, value=number, within=within)
        [id] = ana.record([said("Hello")], within=within)
        assert ana.get([id])[id].project == within
    atlas = {"project": "atlas"}
    assert total(ana, where=atlas) == ana.profile_as(Account, where=atlas).seats == 3
    assert {topic.name for topic in ana.topics(where=atlas)} == {"Costs", "atlas"}


def test_a_topic_that_loses_its_only_amount_shows_the_gap(ana):
    fact = ana.remember("Tyres for 6 * 2", topic="Costs", formula="6 * 2")
    fact = ana.revise(fact.id, "Tyres for 12", value=12)
    assert fact.formula is None
    ana.revise(fact.id, "The tyres were free")
    assert [(row.count, row.missing) for row in ana.tally("Costs")] == [(0, 1)]
    assert "no amount" in ana.page("Costs")
