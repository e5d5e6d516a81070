"""What Keepwell did and what it cost, in spans, callbacks, reports and `keepwell status`."""

import json

import pytest
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from command import keepwell
from keepwell_memory import NotFoundError
from keepwell_memory.process import tracing
from support import Agent, extracted, said, upkeep


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_tracer", trace.get_tracer("keepwell", tracer_provider=provider))
    return exporter.get_finished_spans


def test_spans_have_counts_and_no_text_unless_it_is_asked_for(memory, spans, monkeypatch):
    user = memory.user("Quillon")
    ids = user.record([said("I keep quokkas"), said("Two quokkas")])
    user.recall("quokkas")
    user.revise(user.remember("Keeps quokkas").id, "Kept quokkas")
    user.forget(ids[1])
    with pytest.raises(NotFoundError):
        user.forget("quokkas")
    found = [(s.name, s.attributes.get("gen_ai.memory.record.count")) for s in spans()]
    operations = "create search create update delete delete".split()
    assert found == list(
        zip((f"{o}_memory" for o in operations), [2, 2, 1, 1, 1, None], strict=True)
    )
    assert not any("quokka" in s.to_json() or "Quillon" in s.to_json() for s in spans())
    monkeypatch.setenv(tracing.WITH_TEXT, "true")
    user.context("quokkas")
    assert spans()[-1].attributes["gen_ai.memory.query.text"] == "quokkas"


def test_recall_is_a_retrievers_run(memory, ana):
    [id] = ana.record([said("My locker is 41")])
    agent, collector = Agent(memory), RunCollectorCallbackHandler()
    run = agent.run("Which is my locker?")
    agent.graph.invoke(**run | {"config": run["config"] | {"callbacks": [collector]}})
    nodes = collector.traced_runs[0].child_runs
    [recall] = [run for node in nodes for run in node.child_runs if run.run_type == "retriever"]
    assert [document.id for document in recall.outputs["documents"]] == [id]


def test_upkeep_reports_its_calls_and_status_has_them(store, memory, ana):
    def status():
        return json.loads(keepwell("status", "--json", KEEPWELL_URL=str(store)).stdout)

    ana.record([said("I keep bees", at="2026-01-01"), said("Hi", at="2026-01-02")])
    assert (
        memory.status().unread,
        memory.status().oldest_unread.day,
        memory.status("bo").unread,
    ) == (2, 1, 0)
    answer = extracted("I keep bees")
    answer.usage_metadata = {"input_tokens": 700, "output_tokens": 30, "total_tokens": 730}
    report = upkeep(memory, answer)
    assert (report["calls"], report["input_tokens"], report["output_tokens"]) == (1, 700, 30)
    wanted = {
        "unread": 0,
        "calls_today": 1,
        "input_tokens_today": 700,
        "items": {"message": 2, "fact": 1},
    }
    assert wanted.items() <= status().items()


def test_the_version_and_a_dry_run_of_upkeep(store, ana):
    ana.record([said("I keep bees", at="2020-01-01")])
    assert keepwell("--version").stdout.startswith("keepwell 0.")
    shown = keepwell("upkeep", "--dry-run", KEEPWELL_URL=str(store), KEEPWELL_KEEP_DAYS="90").stdout
    assert "I keep bees" in shown
    assert ana.threads() == ["default"]
