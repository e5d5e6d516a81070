"""Recall gives one hit for old messages that say the same, and says how often."""

import pytest

from support import said, texts

pytestmark = pytest.mark.conformance

REPEATS = ["The nightly backup finished without errors", "Nightly backup finished without errors!"]
OTHERS = ["The nightly backup finished with errors", "The nightly backup 7 finished without errors"]


@pytest.mark.parametrize(
    "different",
    [
        [f"The cold room reads {value} degrees" for value in ("5", "-5", "<5")],
        [f"Nightly backup result {sign}" for sign in "✅✅❌"],
        ["Billing calls shipping daily", "Shipping calls billing daily"] * 2,
    ],
)
def test_another_sign_emoji_or_order_is_no_repeat(ana, different):
    ana.record([said(text, at="2024-05-01") for text in different])
    assert sorted(texts(ana.recall(different[0]))) == sorted(different)


def test_old_repeats_are_one_hit(ana):
    days = enumerate(REPEATS * 5 + OTHERS, 1)
    ids = ana.record([said(text, at=f"2024-05-{day:02}") for day, text in days])
    [hit] = [hit for hit in ana.recall("backup") if hit.text not in OTHERS]
    assert len(ana.recall("backup")) == 3
    assert (hit.id, hit.text) == (ids[9], f"{REPEATS[1]} (said 10 times since 2024-05-01)")
    assert "said 10 times since 2024-05-01" in ana.context("nightly backup")
    assert len(ana.transcript("default")) == 12
    assert ana.recall("What finished on 3 May 2024?")[0].id == ids[2]

    ana.forget(ids[0])
    assert "said 9 times since 2024-05-02" in ana.context("nightly backup")


def test_recent_repeats_stay_apart(ana):
    ana.record([said(REPEATS[0]) for _ in range(3)])
    assert texts(ana.recall("backup")) == [REPEATS[0]] * 3
