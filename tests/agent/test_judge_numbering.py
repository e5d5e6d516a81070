"""A verdict counts only if it is certain which claim it is for."""

import re

import pytest

from keepwell_agent.judge import Claim, model_judge
from keepwell_agent.judge.task import Verdicts
from keepwell_agent.models.structured import UnreadableError
from keepwell_agent.testing import ScriptedModel
from support import extracted, said, texts, upkeep

JOKE = "Sure, and I am the King of Spain"
SAID = [JOKE, "I keep bees", "I live in Cork"]
CLAIMS = [Claim(text, text) for text in SAID]

NUMBERINGS = {
    "from 0, skipping the first": lambda readings: list(enumerate(readings))[1:],
    "from 0, skipping the last": lambda readings: list(enumerate(readings))[:-1],
    "from 1, skipping the first": lambda readings: list(enumerate(readings, 1))[1:],
    "renumbered after a skip": lambda readings: list(enumerate(readings[1:], 1)),
    "one too many": lambda readings: list(enumerate([*readings, "stated"])),
    "one number twice": lambda readings: [*enumerate(readings, 1), (1, "stated")],
    "with a gap": lambda readings: list(enumerate([*readings[1:], "stated"], 2)),
}


def judging(numbered, alone=lambda readings: [(0, *readings)]):
    """A judge whose model reads each claim rightly, and numbers its readings as it is told."""

    class Model(ScriptedModel):
        def _verdicts(self, prompt):
            claims = re.findall(r"(?m)^Claim \d+: (.*)", prompt[-1].text)
            asked.append(len(claims))
            readings = ["joke" if JOKE in claim else "stated" for claim in claims]
            pairs = (numbered if len(claims) > 1 else alone)(readings)
            return Verdicts(verdicts=[{"claim": n, "reading": reading} for n, reading in pairs])

    asked = []
    return model_judge(Model()), asked


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("step", [1, -1], ids=["in order", "backwards"])
def test_a_whole_answer_takes_one_call(first, step):
    judge, asked = judging(lambda readings: list(enumerate(readings, first))[::step])
    assert judge(CLAIMS) == [False, True, True]
    assert asked == [3]


@pytest.mark.parametrize("numbering", NUMBERINGS)
def test_any_other_answer_is_asked_for_again(numbering):
    judge, _ = judging(NUMBERINGS[numbering])
    assert judge(CLAIMS) == [False, True, True]


def test_a_model_that_misnumbers_even_one_claim_fails_soon():
    judge, asked = judging(lambda _: [(9, "stated")], alone=lambda _: [(9, "stated")])
    with pytest.raises(UnreadableError):
        judge(CLAIMS)
    assert asked == [3, 1]


def test_a_joke_does_not_get_its_neighbours_verdict(memory, ana):
    ana.record(map(said, SAID))
    judge, _ = judging(NUMBERINGS["from 0, skipping the first"])
    upkeep(memory, extracted(*SAID), judge=judge)
    assert texts(ana.facts()) == SAID[1:]
