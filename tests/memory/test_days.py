"""What repeats, what starts later, and what is due."""

import json
from datetime import date

import pytest
import time_machine

from keepwell_memory import Memory
from support import said, texts

LEASE = {"key": "lease", "topic": "Van", "unit": "GBP", "repeats": "FREQ=MONTHLY"}


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel("2026-10-19 12:00 +00:00") as traveller:  # A Monday.
        yield traveller


def paid(user, **bounds):
    return sum(row.total for row in user.tally("Van", **bounds))


@pytest.mark.parametrize("told", ["2026-07-10", "2026-08-01", "2026-09-20", None])
def test_each_price_counts_for_its_own_months_whenever_it_is_told(ana, told):
    ana.remember("The lease is 289", value=289, on="2026-03-01", at=told and "2026-03-01", **LEASE)
    ana.remember("The lease is 314", value=314, starts="2026-08-01", at=told, **LEASE)
    assert texts(ana.facts()) == ["The lease is 314"]
    assert paid(ana) == 5 * 289 + 3 * 314 == 2387
    assert paid(ana, since="2026-07-01", until="2026-09-01") == 289 + 314
    assert "2387 GBP" in ana.page("Van")


def test_the_old_fact_holds_until_an_announced_change(ana, clock):
    ana.remember("Lives in York", key="home")
    new = ana.remember("Lives in Leeds", key="home", starts="2026-12-01")
    clock.shift(60)
    ana.remember("Lives in York", key="home")
    assert texts(ana.facts()) == ["Lives in York"]
    assert texts(ana.facts(as_of="2026-12-02")) == ["Lives in Leeds"]
    assert "yet to start" in ana.page("Other")

    ana.retract(new.id)
    assert texts(ana.facts(as_of="2026-12-02")) == ["Lives in York"]


def test_a_correction_counts_from_the_start_and_an_end_keeps_the_past(ana, clock):
    wrong = ana.remember("The lease is 289", value=289, on="2026-08-01", **LEASE)
    right = ana.revise(wrong.id, "The lease is 298")
    assert paid(ana) == 3 * 298
    ana.retract(right.id)
    clock.move_to("2027-03-01 12:00 +00:00")
    assert paid(ana) == 3 * 298


def test_a_skipped_day_counts_again_if_its_message_is_forgotten(ana):
    lease = ana.remember("The lease is 100", value=100, on="2026-08-01", **LEASE)
    [id] = ana.record([said("They let me off September")])
    ana.skip(lease.id, "2026-09-01", source=id)
    assert (paid(ana), texts(ana.facts())) == (200, ["The lease is 100"])
    with pytest.raises(ValueError, match="none of"):
        ana.skip(lease.id, "2026-09-02")
    ana.forget(id)
    assert paid(ana) == 300


def test_a_week_has_what_repeats_and_what_is_overdue(ana):
    football = ana.remember("Five-a-side", on="2026-01-07", repeats="RRULE:freq=weekly")
    ana.remember("Send the VAT return", due="2026-10-07")
    ana.remember("Renew the insurance", due="2026-10-30")
    days = [(day.day, fact.text) for day, fact in ana.coming_up()]
    assert days == [(21, "Five-a-side"), (30, "Renew the insurance")]
    assert texts(ana.overdue()) == ["Send the VAT return"]
    notes = ana.context("今週の予定は？", budget=2_000)
    assert "next on Wednesday 2026-10-21" in notes
    assert "overdue, was due 2026-10-07" in notes

    ana.skip(football.id, "2026-10-21")
    ana.retract(ana.overdue()[0].id)
    assert (ana.coming_up()[0][0], ana.overdue()) == (date(2026, 10, 28), [])


def test_a_birthday_on_a_leap_day_comes(ana):
    ana.remember("Bo's birthday", on="2000-02-29", yearly=True)
    assert ana.coming_up()[0][0] == date(2027, 2, 28)


@pytest.mark.parametrize(
    "rule",
    [
        *("", "weekly", "FREQ=SECONDLY", "FREQ=DAILY;BYHOUR=1,2", "FREQ=DAILY;INTERVAL=0"),
        *("COUNT=3", "FREQ=WEEKLY;BYDAY=XX", "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"),
    ],
)
def test_a_rule_that_gives_no_days_is_refused(ana, rule):
    with pytest.raises(ValueError, match="rule"):
        ana.remember("Yoga", repeats=rule)


def test_all_of_it_survives_an_export(ana, tmp_path):
    old = ana.remember("Lease", formula="250 * 1.2", on="2026-03-01", at="2026-03-01", **LEASE)
    ana.skip(old.id, "2026-04-01")
    ana.remember("A new lease", value=314, starts="2026-12-01", due="2026-11-20", **LEASE)
    with Memory.open(tmp_path / "other") as other:
        other.user("ana").restore(json.loads(json.dumps(list(ana.export()))))
        assert other.user("ana").histories() == ana.histories()
        assert paid(other.user("ana")) == paid(ana) == 7 * 300


def test_a_correction_keeps_what_was_skipped_and_can_move_the_start(ana):
    lease = ana.remember("The lease is 100", value=100, on="2026-05-01", **LEASE)
    ana.skip(lease.id, "2026-09-01")
    lease = ana.revise(lease.id, "The lease is 110")
    assert paid(ana) == 5 * 110
    ana.revise(lease.id, lease.text, on="2026-08-01")
    assert paid(ana) == 2 * 110
