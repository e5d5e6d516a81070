from datetime import date

import pytest

from keepwell_memory import InvalidInputError, Memory
from keepwell_memory.text.dates import spans
from keepwell_memory.text.foreign_dates import in_english
from support import Agent, said

MONDAY = date(2023, 5, 8)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("Yesterday", "2023-05-07"),
        ("the day before yesterday", "2023-05-06"),
        ("last Friday", "2023-05-05"),
        ("last Monday", "2023-05-01"),
        ("next Monday", "2023-05-15"),
        ("this Thursday", "2023-05-11"),
        ("three days ago", "2023-05-05"),
        ("last weekend", "2023-05-06 2023-05-07"),
        ("2 weeks ago", "2023-04-24 2023-04-30"),
        ("five months ago", "2022-12-01 2022-12-31"),
        ("last year", "2022-01-01 2022-12-31"),
        ("on 7 May 2021", "2021-05-07"),
        ("May 7th, 2021", "2021-05-07"),
        ("the 3rd of Sept.", "2023-09-03"),
        ("at 2020-02-29T10:00", "2020-02-29"),
        ("February 2024", "2024-02-01 2024-02-29"),
        ("in June", "2023-06-01 2023-06-30"),
        ("in 2019", "2019-01-01 2019-12-31"),
        ("April may march on 31 June", ""),
    ],
)
def test_a_date_is_read(text, days):
    found = [date.fromordinal(day).isoformat() for span in spans(text, MONDAY) for day in span]
    assert list(dict.fromkeys(found)) == days.split()


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("anteayer", "2023-05-06"),
        ("el 12 de marzo de 2021", "2021-03-12"),
        ("am 12.03.2021", "2021-03-12"),
        ("am 3. Mai", "2023-05-03"),
        ("vendredi dernier", "2023-05-05"),
        ("il y a trois jours", "2023-05-05"),
        ("la settimana scorsa", "2023-05-01 2023-05-07"),
        ("5 мая", "2023-05-05"),
        ("我3月12日吃了什么", "2023-03-12"),
        ("2021年3月12日", "2021-03-12"),
        ("上周五", "2023-05-05"),
        ("3日前に", "2023-05-05"),
        ("다음 주", "2023-05-15 2023-05-21"),
        ("12 मार्च को", "2023-03-12"),
        ("Guten Morgen, por la mañana", ""),
    ],
)
def test_a_date_is_read_in_other_languages(text, days):
    test_a_date_is_read(in_english(text), days)


@pytest.mark.parametrize(
    "text",
    [
        "a week from tomorrow",
        "the last Friday of each month",
        "twenty-one days ago",
        "our last night in Malta in 2018",
        "a few days ago",
        "two or three days ago",
        "next Friday",
    ],
)
def test_no_date_is_written_beside_a_phrase_that_may_mean_another(ana, text):
    ana.record([said(f"About the eye test: {text}", at="2023-05-08T12:00")])
    assert " = " not in ana.context("eye test")


def test_tomorrow_is_the_users(memory):
    ana = memory.user("ana", timezone="America/Los_Angeles")
    ana.record([said("My eye test is tomorrow", at="2026-03-12T20:00")])
    assert ana.transcript("default")[0].at.isoformat() == "2026-03-12T20:00:00-07:00"
    assert "(tomorrow = 2026-03-13)" in ana.context("eye test")
    assert ana.recall("eye test", as_of="2026-03-12T19:00") == []


def test_the_zone_comes_from_the_run_or_the_environment(store, monkeypatch):
    monkeypatch.setenv("KEEPWELL_TIMEZONE", "Asia/Tokyo")
    with Memory.open(store) as memory:
        Agent(memory).say("Hello", thread="a")
        Agent(memory).say("Hello", thread="b", timezone="Asia/Kolkata")
        first = [memory.user("ana").transcript(thread)[0] for thread in "ab"]
        assert [f"{message.at:%z}" for message in first] == ["+0900", "+0530"]
        with pytest.raises(InvalidInputError, match="not a time zone"):
            memory.user("ana", timezone="Mars/Olympus")


def test_the_day_spoken_of_wins(ana):
    ana.record(
        said(f"yesterday we had {dish} for dinner", thread=dish, at=f"2026-03-{day}T10:00")
        for dish, day in [("tacos", 12), ("sushi", 13), ("ramen", 14)]
    )
    assert "sushi" in ana.recall("What did I have for dinner on March 12?")[0].text


@pytest.mark.parametrize("text", ["on 29 February", "Feb 29th", "on 29/2", "on 2/29", "am 29.2."])
def test_a_leap_day_is_in_those_years_that_have_one(text):
    leap_days = [date(year, 2, 29).toordinal() for year in (2020, 2024)]
    assert spans(text, MONDAY, range(2019, 2026)) == [(day, day) for day in leap_days]
    assert spans(text, MONDAY) == []
