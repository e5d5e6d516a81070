from typing import Literal

import pytest
from pydantic import BaseModel

from command import keepwell
from keepwell_agent import LocalChat
from keepwell_graphs import build_upkeep

pytestmark = pytest.mark.local_model


def test_it_remembers_across_processes():
    keepwell("chat", lines="I'm allergic to shellfish.\n")
    ran = keepwell("chat", lines="What am I allergic to?\n")
    assert ran.returncode == 0, ran.stderr
    assert "shellfish" in ran.stdout.lower()
    assert "without tools" in ran.stderr


def test_it_streams_and_reads_template_tokens_as_text():
    chunks = list(LocalChat(max_tokens=12).stream("<|end_of_text|> \ud800 Count from one to ten."))
    assert len(chunks) > 5


def test_a_grammar_holds_it_to_a_schema():
    class City(BaseModel):
        name: Literal["Rome", "Paris", "Oslo"]

    assert LocalChat().with_structured_output(City).invoke("The capital of France?").name == "Paris"


def test_it_is_told_a_schema_that_no_example_shows():
    class City(BaseModel):
        name: str

    assert LocalChat().with_structured_output(City).invoke("The capital of Peru?").name == "Lima"


def test_upkeep_keeps_the_facts_and_not_the_questions(memory, ana):
    messages = [
        "I live in Split. Any good day trips?",
        "珠穆朗玛峰有多高？",
        "我对花生过敏",
        "What am I allergic to?",
    ]
    ana.record({"role": "user", "content": text} for text in messages)
    assert build_upkeep(memory, model=LocalChat()).invoke({})["problems"] == []
    assert {fact.text for fact in ana.facts()} == {"I live in Split.", "我对花生过敏"}
