from datetime import UTC, date, datetime

import pytest

from keepwell_memory import Fact, Sameness, sameness

MONDAY, TUESDAY = date(2024, 3, 4), date(2024, 3, 5)
QUOTED = {"sources": ("m1",), "quotes": {"m1": "lunch for two was 12"}}


def fact(text, **fields):
    return Fact(text=text, since=datetime(2024, 3, 5, tzinfo=UTC), **fields)


@pytest.mark.parametrize(
    ("new", "old", "expected"),
    [
        (fact("Keeps bees."), fact("keeps  bees"), "SAME"),
        (fact("On pro", key="Plan", value="pro"), fact("Pays", key="plan", value="pro"), "SAME"),
        (fact("Lunch", value=12, **QUOTED), fact("Ate out", value=12, **QUOTED), "SAME"),
        (fact("Lunch", value=12), fact("Lunch", value=12), "POSSIBLE"),
        (fact("Is a beekeeper"), fact("Keeps bees"), "POSSIBLE"),
        (fact("Had lunch"), fact("Lunch was 12", value=12, on=MONDAY), "POSSIBLE"),
        (fact("Lunch for 2", **QUOTED), fact("Lunch for two", **QUOTED), "POSSIBLE"),
        (fact("Dentist", on=MONDAY), fact("Dentist"), "ADDS_A_DAY"),
        (fact("Lunch", value=12, on=MONDAY), fact("Lunch"), "ADDS_A_VALUE"),
        (fact("Lunch", value=12, **QUOTED), fact("Lunch", value=2, **QUOTED), "DIFFERENT"),
        (fact("Swam", on=MONDAY), fact("Swam", on=TUESDAY), "DIFFERENT"),
        (fact("Has 3 cats"), fact("Has 2 cats"), "DIFFERENT"),
    ],
)
def test_what_the_fields_of_two_facts_show(new, old, expected):
    assert sameness(new, old) is Sameness[expected]


def test_a_key_counts_only_within_its_project():
    new = fact("Uses Vim", key="editor", value="vim", project={"project": "atlas"})
    old = fact("Edits in Vim", key="editor", value="vim", project={"project": "borealis"})
    assert sameness(new, old) is Sameness.POSSIBLE
