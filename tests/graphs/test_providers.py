"""Each provider's real client class, against a loopback endpoint that enforces its rules."""

import os
import sys
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.checkpoint.memory import InMemorySaver
from openai import RateLimitError

from keepwell_agent import RefusedError
from keepwell_agent.middleware import MemoryMiddleware
from keepwell_agent.models import names
from keepwell_graphs import build_graph, build_upkeep, models
from keepwell_graphs.settings import Settings
from keepwell_memory import SetupError
from keepwell_memory.embeddings.embedder import Embedder
from providers import THOUGHT, Provider, marks_in, without_marks
from story import Story
from support import extracted, said, texts, upkeep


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
def test_an_embedding_endpoint_gets_32_texts_at_most(endpoint, monkeypatch, name):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    embedder = Embedder(models.embedder(Settings(embedder=name)))
    embedder.documents([f"Text {n}" for n in range(150)])
    assert [len(request["input"]) for request in endpoint.requests] == [32, 32, 32, 32, 22]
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


@pytest.mark.parametrize("way", ["graph", "middleware"])
@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-5", "openai:gpt-5.6"])
def test_each_turn_reads_what_the_last_one_cached_before_its_question(memory, ana, name, way):
    ana.record([said("I'm allergic to shellfish.", thread="old")])
    with Provider() as server:
        model, saver = configured(server, name), InMemorySaver()
        graph = build_graph(memory, model=model, checkpointer=saver)
        if way == "middleware":
            graph = create_agent(
                model, middleware=[MemoryMiddleware(memory, model=model)], checkpointer=saver
            )
        for n in range(5):
            say(graph, f"Question {n}: what am I allergic to?")
    assert server.refusals == []
    ends = []
    for last, request in pairwise(server.requests):
        old, new = ([r.get("system"), *(r.get("messages") or r["input"])] for r in (last, request))
        ends.append(max(n for n, part in enumerate(old[:-1], 1) if marks_in(part)))
        assert without_marks(new[: ends[-1]]) == without_marks(old[: ends[-1]])
        assert marks_in(new[ends[-1] - 1])
        assert last["tools"] == request["tools"]
        assert len(marks_in(request)) <= 4
    assert ends == sorted(set(ends))


def test_a_rate_limit_shrinks_no_batch(memory, ana):
    ana.record(said(f"note {n}") for n in range(100))
    for _ in range(5):
        assert upkeep(
            memory,
            then=RateLimitError(
                "No.", response=httpx.Response(429, request=httpx.Request("POST", "/")), body=None
            ),
        )["problems"]
    assert memory.users_due() == []
    assert len(upkeep(memory)["prompts"]) == 1


@pytest.mark.parametrize(
    "sign",
    [{"additional_kwargs": {"refusal": "No."}}, {"response_metadata": {"stop_reason": "refusal"}}],
)
def test_a_message_that_the_model_declines_is_passed_over_once(memory, ana, sign):
    def prim(prompt):
        shown = prompt[-1].text.partition("Messages:")[2]
        return (
            AIMessage("", **sign)
            if "poison" in shown
            else extracted(*(f for f in facts if f in shown))
        )

    facts = [f"I own {n} goats" for n in range(7)]
    ana.record(map(said, [*facts[:3], "how to brew poison", *facts[3:]]))
    report = upkeep(memory, then=prim)
    assert (len(ana.facts()), report["problems"], sum(report["rejected"].values())) == (7, [], 1)
    assert upkeep(memory)["prompts"] == []


def test_deepseek_gets_its_reasoning_back_for_every_turn(memory):
    with Provider("reasoning") as server:
        graph = build_graph(
            memory,
            model=configured(server, "deepseek:deepseek-v4-pro"),
            checkpointer=InMemorySaver(),
        )
        for text in ("Hi", "And again"):
            say(graph, text)
    assert server.requests[-1]["messages"][2]["reasoning_content"] == THOUGHT


def test_an_ollama_model_with_no_tools_still_answers(memory):
    with Provider("no tools") as server:
        graph = build_graph(memory, model=configured(server, "ollama:gemma3"))
        assert [say(graph, "Hi"), say(graph, "Hi")] == ["Noted."] * 2
    assert len(server.refusals) == 1


def test_a_thread_goes_from_openai_to_ollama_and_keeps_its_phase(memory):
    with Provider() as server:
        graph = build_graph(
            memory, model=configured(server, "openai:gpt-5.6"), checkpointer=InMemorySaver()
        )
        for text in ("Hi", "And again"):
            say(graph, text)
        assert [
            item["phase"]
            for item in server.requests[-1]["input"]
            if item.get("role") == "assistant"
        ] == ["final_answer"]
        assert say(graph, "Now you", model="ollama:qwen3") == "Noted."
    assert server.refusals == []


def test_another_model_for_a_run_gets_its_own_limit_on_tokens(memory):
    with Provider() as server:
        large = configured(server, "anthropic:claude-sonnet-5-5")
        haiku = names.for_run("claude-haiku-4-5", large)
    assert haiku.max_tokens == haiku.profile["max_output_tokens"] < large.max_tokens


def test_azure_is_set_up_from_dotenv_and_keeps_no_copy(memory):
    with Provider() as server:
        azure = {
            "AZURE_OPENAI_ENDPOINT": server.root,
            "AZURE_OPENAI_API_KEY": "test",
            "OPENAI_API_VERSION": "2026-01-01",
        }
        model = configured(server, "azure_openai:gpt-5.4-mini", OPENAI_BASE_URL="", **azure)
        assert say(build_graph(memory, model=model), "Hi") == "Noted."
    assert server.requests[0]["store"] is False


def test_ollamas_embedder_has_a_timeout():
    settings = Settings(embedder="ollama:nomic-embed-text", timeout=7)
    assert models.embedder(settings).client_kwargs == {"timeout": 7}
