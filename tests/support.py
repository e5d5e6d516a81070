"""Small helpers that tests in several folders use."""

import re
import sys
import zlib
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psycopg
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from keepwell_agent import marks
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph, build_upkeep
from keepwell_graphs.threads.serde import KNOWN
from keepwell_memory import MultilingualMiniLM

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent


def said(text, role="user", **fields):
    return {"role": role, "content": text, **fields}


def texts(items):
    return [item.text for item in items]


def names(items):
    return {item.name for item in items}


def assert_acceptable(prompt):
    """What OpenAI and Anthropic demand of a sequence of messages."""
    waiting = set()
    for position, message in enumerate(prompt):
        assert message.type != "system" or position == 0
        if isinstance(message, ToolMessage):
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting
            if isinstance(message, AIMessage):
                waiting = {call["id"] for call in message.tool_calls}
    assert not waiting


class Counting(MultilingualMiniLM):
    """The real embedder, which notes what it embeds."""

    def __init__(self):
        self.embedded = []

    def encode(self, texts):
        self.embedded += texts
        return super().encode(texts)


class Agent:
    """The real graph on a scripted model."""

    def __init__(self, memory, *replies, then="Noted.", summaries=None, **options):
        self.model = ScriptedModel(replies=replies, then=then)
        self.summaries = summaries or ScriptedModel(then="They talked.")
        options.setdefault("checkpointer", InMemorySaver())
        self.graph = build_graph(memory, model=self.model, summary_model=self.summaries, **options)

    def run(self, content, thread="t1", user="ana", **context):
        """The arguments for `invoke` or `stream`."""
        given = {"messages": [said(content)]} if isinstance(content, str | list) else content
        config = {"configurable": {"thread_id": thread}}
        return {"input": given, "config": config, "context": {"user_id": user, **context}}

    def say(self, *args, **kwargs):
        return self.graph.invoke(**self.run(*args, **kwargs))

    def state(self, thread="t1"):
        return self.graph.get_state({"configurable": {"thread_id": thread}}).values

    @property
    def summary(self):
        return marks.read(self.state()["messages"][0]).get("summary")

    @property
    def prompt(self):
        return "\n".join(texts(self.model.prompts[-1]))


def unpacked(data):
    """The bytes, and as much as can be read of each compressed checkpoint in them."""
    parts = [data]
    for start in re.finditer(re.escape(zlib.compressobj(zdict=KNOWN).flush()[:6]), data):
        stream = zlib.decompressobj(zdict=KNOWN)
        with suppress(zlib.error):
            for at in range(start.start(), min(len(data), start.start() + 20_000), 50):
                parts.append(stream.decompress(data[at : at + 50]))
    return b"".join(parts)


def on_disk(folder, text):
    """The files under a folder that have the text in their bytes, or a database's tables."""
    return [name for name, data in stored_bytes(folder).items() if text.encode() in data]


def stored_bytes(folder):
    if str(folder).startswith("postgresql://"):
        with psycopg.connect(folder) as db:
            tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            rows = {name: db.execute(f"TABLE {name}").fetchall() for (name,) in tables.fetchall()}
        contents = {name: b"".join(map(_as_bytes, chain(*rows[name]))) for name in rows}
    else:
        contents = {
            str(path.relative_to(folder)): path.read_bytes()
            for path in Path(folder).rglob("*")
            if path.is_file()
        }
    return {name: unpacked(data) for name, data in contents.items()}


def _as_bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()


def extracted(*facts, relations=(), **more):
    """A model's structured answer. A fact is a dict, or a quote that is also its text."""
    given = [{"quote": fact} if isinstance(fact, str) else fact for fact in facts]
    filled = [{"text": fact["quote"], "category": "other", **fact} for fact in given]
    return call("Extraction", facts=filled, relations=list(relations), **more)


def edge(quote, subject, relation, object, **more):
    return {"quote": quote, "subject": subject, "relation": relation, "object": object, **more}


def believing(*true, changes=True):
    """A judge that is right, if exactly these claims are true. It keeps what it was asked."""

    def judge(claims):
        judge.calls.append(claims)
        return [changes if claim.replaces else claim.text in true for claim in claims]

    judge.calls = []
    return judge


def upkeep(memory, *replies, then=None, **options):
    """Runs the real upkeep graph once, on a scripted model. Its report has the model's prompts."""
    model = ScriptedModel(replies=replies, then=then or extracted())
    return build_upkeep(memory, model=model, **options).invoke({}) | {"prompts": model.prompts}
