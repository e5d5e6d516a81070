import os

import pytest
from hypothesis import settings

from endpoint import Endpoint
from keepwell_memory import Memory

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _no_real_provider():
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "KEEPWELL_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]


@pytest.fixture(autouse=True)
def _away_from_dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def store(tmp_path):
    return tmp_path / ".keepwell"


@pytest.fixture
def memory(store):
    with Memory.open(store) as opened:
        yield opened


@pytest.fixture
def ana(memory):
    return memory.user("ana")


@pytest.fixture
def endpoint():
    with Endpoint() as running:
        yield running
