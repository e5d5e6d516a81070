"""Random stories through the real graph, each step held against reference.py.

For a long run: STORIES=5000 uv run pytest tests/model -n0 -k sqlite. SEED picks other stories.
"""

import os
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from model.sharing import StoryWithLessons


@pytest.mark.parametrize(
    ("database", "stories"),
    [("sqlite", 8), ("postgres", 5), pytest.param("sqlite", 40, marks=pytest.mark.slow)],
)
def test_random_stories(request, database, stories):
    def new_location(stack):
        if database == "postgres":
            return request.getfixturevalue("postgres").new_database()
        return stack.enter_context(TemporaryDirectory())

    @seed(int(os.environ.get("SEED", 2)))
    class Seeded(StoryWithLessons):
        def __init__(self):
            super().__init__(new_location)

    run_state_machine_as_test(
        Seeded,
        settings=settings(
            max_examples=int(os.environ.get("STORIES", stories)),
            stateful_step_count=16,
            derandomize=False,
            phases=[Phase.generate, *[Phase.shrink] * bool(os.environ.get("SHRINK"))],
            suppress_health_check=list(HealthCheck),
        ),
    )
