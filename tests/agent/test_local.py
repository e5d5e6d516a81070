from typing import Literal

import pytest
from pydantic import BaseModel

from command import keepwell
from keepwell_agent import LocalChat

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
