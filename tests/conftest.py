import gc
import os
import subprocess
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from hypothesis import settings

import servers
from endpoint import Endpoint
from keepwell_memory import Memory
from keepwell_memory.embeddings import minilm
from keepwell_memory.ledger import encryption

pytest.register_assert_rewrite("model")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _no_real_provider():
    for name in list(os.environ):
        providers = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "DEEPSEEK_", "OLLAMA_")
        if name.startswith((*providers, "KEEPWELL_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]


@pytest.fixture(autouse=True, scope="session")
def _each_key_is_stretched_once():
    """scrypt is slow on purpose, and hundreds of tests open copies of the same stores."""
    with patch.object(encryption, "_from_key", cache(encryption._from_key)):
        yield


@pytest.fixture(autouse=True, scope="session")
def _each_text_is_embedded_once():
    """The real embedder's vectors are kept, since many tests store the same histories."""
    with patch.object(minilm, "_encode", lru_cache(4096)(minilm._encode)):
        yield


@pytest.fixture(autouse=True)
def _away_from_dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def running(kind):
    try:
        with kind() as server:
            yield server
    except servers.MissingError as error:
        missing(str(error))


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture
def small_disk():
    with TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=150m,mode=777", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            missing("mounting a small disk needs root on Linux")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="session")
def postgres():
    yield from running(servers.Postgres)


@pytest.fixture
def redis():
    yield from running(servers.Redis)


@pytest.fixture
def chroma():
    yield from running(servers.Chroma)


@pytest.fixture
def chromium():
    """The browser's path and its driver's."""
    try:
        return servers.program("chromium"), servers.program("chromedriver")
    except servers.MissingError as error:
        missing(str(error))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "postgres" in item.name or {"postgres", "redis", "chroma", "chromium"} & {
            *item.fixturenames
        }:
            item.add_marker("slow")


def pytest_collection_finish():
    """The imports' objects are frozen, so that the garbage collector doesn't keep visiting them."""
    gc.freeze()


def pytest_generate_tests(metafunc):
    """The conformance suite is every test with the mark, on both databases."""
    if metafunc.definition.get_closest_marker("conformance") and "store" in metafunc.fixturenames:
        metafunc.parametrize("store", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def store(request, tmp_path):
    if getattr(request, "param", None) == "postgres":
        return request.getfixturevalue("postgres").new_database()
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
