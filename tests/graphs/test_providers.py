"""Each provider's real client class, against a loopback endpoint that enforces its rules."""

import os
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.checkpoint.memory import InMemorySaver

from keepwell_agent import RefusedError
from keepwell_graphs import build_graph, build_upkeep, models
from keepwell_graphs.settings import Settings
from keepwell_memory import SetupError
from keepwell_memory.embeddings.embedder import Embedder
from providers import THOUGHT, Provider
from story import Story
from support import said, texts


@pytest.fixture(autouse=True)
def _own_environment():
    with patch.dict(os.environ):
        yield


def configured(server, name, **more):
    """The model that a .env gives, in which every provider is at the server."""
    settings = {
        "KEEPWELL_MODEL": name,
        "OPENAI_BASE_URL": server.url,
        "DEEPSEEK_API_BASE": server.url,
        **dict.fromkeys(
            ["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST"], server.root
        ),
        **dict.fromkeys(["ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "DEEPSEEK_API_KEY"], "test"),
        **more,
    }
    Path(".env").write_text("\n".join(f"{key}={value}" for key, value in settings.items()))
    return models.chat_models(Settings.read())["model"]


def say(graph, text, **context):
    config = {"configurable": {"thread_id": "t"}}
    state = graph.invoke({"messages": [said(text)]}, config, context={"user_id": "ana", **context})
    return state["messages"][-1].text


@pytest.mark.parametrize(
    ("name", "quirks", "stream"),
    [
        ("openai:gpt-5.6", [], False),
        ("anthropic:claude-sonnet-5-5", [], False),
        ("anthropic:claude-sonnet-5-5", [], True),
        ("google_genai:gemini-3.5-flash", [], False),
        ("google_genai:gemini-3.5-flash", [], True),
        ("ollama:qwen3:8b", [], True),
        ("deepseek:deepseek-v4-pro", ["reasoning", "no schema", "no forcing"], False),
        ("deepseek:deepseek-v4-pro", ["reasoning", "no schema"], True),
        ("gemini-3.5-flash", ["signature"], False),
        ("gemini-3.5-flash", ["signature"], True),
        ("reasoner", ["reasoning", "no schema"], True),
        ("qwen3:8b", ["think", "fences"], False),
        ("plain", ["ignores", "fences"], False),
    ],
    ids=str,
)
def test_the_story(memory, ana, name, quirks, stream):
    with Provider(*quirks) as server:
        steps = list(Story(memory, configured(server, name), stream=stream).steps())
    assert [step for step in steps if not step.passed] == []
    assert set(server.refusals) <= {"no json_schema", "no tool_choice"}
    assert len(server.refusals) <= 4  # The extractor and the judge each learn it once.
    assert server.kept_thinking == [True, True] * name.startswith("anthropic")
    assert THOUGHT not in str(list(ana.export()))


@pytest.mark.parametrize("how", ["set", "ollama", "learned"])
def test_a_context_of_4096_tokens(memory, ana, how):
    with Provider(context=4_096) as server:
        size = {"KEEPWELL_CONTEXT_TOKENS": 4_096} if how == "set" else {}
        model = configured(server, "local", **size)
        if how == "ollama":
            model = ChatOllama(model="qwen3", base_url=server.root)
        graph = build_graph(memory, model=model, checkpointer=InMemorySaver())
        say(graph, "I'm allergic to shellfish.")
        for n in range(12):
            assert say(graph, f"Day {n}. " + "We walked along the river. " * 50) == "Noted."
        assert "They talked." in server.prompt
        assert "long-term memory" in server.prompt
        assert len(server.refusals) in (range(1, 4) if how == "learned" else [0])
        build_upkeep(memory, model=model).invoke({})
    assert texts(ana.facts()) == ["Allergic to shellfish"]
    assert how == "learned" or not server.refusals


def test_a_run_names_a_model_but_no_provider_that_isnt_set_up(memory):
    with Provider() as server:
        configured(server, "unused", DEEPSEEK_API_KEY="")
        graph = build_graph(memory, model="google_genai:gemini-3.5-flash")
        for name in ("gemini-3.6-flash", "anthropic:claude-sonnet-5-5"):
            assert say(graph, "Hi", model=name) == "Noted."
        assert server.requests[-1]["model"] == "claude-sonnet-5-5"
        for name in ("deepseek:deepseek-v4-pro", "huggingface:any"):
            with pytest.raises(RefusedError, match="isn't set up"):
                say(graph, "Hi", model=name)
        plain = ChatOpenAI(model="gpt-5.4-mini", base_url=server.url, api_key="none")
        assert say(build_graph(memory, model=plain), "Hi", model="gpt-5.6") == "Noted."
    assert server.refusals == []


def test_openai_itself_is_asked_to_keep_nothing(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    payload = models.chat_models(Settings.read())["model"]._get_request_payload("Hi")
    assert payload["store"] is False
    assert "input" in payload


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_deepseek", None)
    monkeypatch.delitem(sys.modules, "keepwell_agent.models.deepseek", raising=False)
    with pytest.raises(SetupError, match=r"langchain-deepseek.*--extra deepseek"):
        models.resolved("deepseek:deepseek-v4-pro")


def test_a_mistyped_provider_isnt_answered_by_the_local_model():
    with pytest.raises(SetupError, match="a provider before it"):
        models.chat_models(Settings(model="antropic:claude"))


@pytest.mark.parametrize("name", ["small", "openai:small"])
def test_an_embedding_endpoint_gets_100_texts_at_most(endpoint, monkeypatch, name):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    embedder = Embedder(models.embedder(Settings(embedder=name)))
    embedder.documents([f"Text {n}" for n in range(150)])
    assert [len(request["input"]) for request in endpoint.requests] == [100, 50]
    assert embedder.name == Embedder(OpenAIEmbeddings(model="small", api_key="none")).name


def test_another_providers_embedder():
    embedder = models.embedder(Settings(embedder="ollama:nomic-embed-text:v1.5"))
    assert Embedder(embedder).name == "OllamaEmbeddings(nomic-embed-text:v1.5)"


def test_upkeep_reports_a_status_and_what_to_do(memory, ana):
    ana.record([said("I'm allergic to shellfish.")])
    with Provider(context=10) as server:
        report = build_upkeep(memory, model=configured(server, "local")).invoke({})
    assert "HTTP 400" in report["problems"][0]
    assert "context size" in report["problems"][0]
