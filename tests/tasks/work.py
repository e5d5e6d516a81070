"""An agent at work on a long task, and the material that its tools return."""

import asyncio
import json
import random
import re
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from keepwell_agent.middleware import MemoryMiddleware
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph
from support import Agent

both = pytest.mark.parametrize("kind", ["graph", "middleware"])
SMALL = {"tokens": 6_000, "result": 1_000}
"""A window that a dozen results fill, to keep the tests quick."""


class Worker(Agent):
    """The graph or the middleware, on a scripted model of 128,000 tokens."""

    def __init__(self, memory, kind, *, tools=(), before=(), after=(), sync=True, **options):
        profile = {"max_input_tokens": 128_000}
        self.files, self.script, self.sync = {}, [], sync
        self.model = ScriptedModel(profile=profile, then=self._reply)
        self.summaries = ScriptedModel(profile=profile, then="Some of the work is done.")

        @tool
        def read(path: str):
            """Reads a file, a log or a page."""
            return self.files[path]

        @tool
        def write(path: str, content: str) -> str:
            """Writes a file."""
            return "Written."

        parts = {
            "tools": [read, write, *tools],
        }
        parts["checkpointer"] = options.pop("checkpointer", InMemorySaver())
        if kind == "graph":
            self.graph = build_graph(
                memory, model=self.model, summary_model=self.summaries, **parts, **options
            )
        else:
            parts["system_prompt"] = options.pop("system_prompt", None)
            ours = MemoryMiddleware(memory, model=self.summaries, **options)
            self.graph = create_agent(self.model, middleware=[*before, ours, *after], **parts)

    def _reply(self, prompt):
        reply = self.script.pop(0) if self.script else "Done."
        return reply(prompt) if callable(reply) else reply

    def reads(self, path, result, words="", id=None):
        """A step in which the model says the words and reads the path, which has that result."""
        self.files[path] = result
        step = call("read", path=path)
        step.content = words
        step.tool_calls[0]["id"] = id or step.tool_calls[0]["id"]
        return step

    def chores(self, count, seed=0, size=1_500, **options):
        """Ordinary steps, each on a file of its own."""
        steps = []
        for n in range(seed, seed + count):
            path, make = [
                (f"src/shop/part_{n}.py", code),
                (f"logs/worker_{n}.log", log),
                (f"fixtures/batch_{n}.json", rows),
            ][n % 3]
            steps.append(self.reads(path, make(n, size), **options))
        return steps

    def do(self, request, *steps, **context):
        self.script = list(steps)
        run = self.run(request, **context)
        return self.graph.invoke(**run) if self.sync else asyncio.run(self.graph.ainvoke(**run))

    def opens(self, id, thread="t1", **args):
        """What `read_memory` gives the model, in a turn of its own."""
        self.do("Open it.", call("read_memory", id=id, **args), thread=thread)
        return self.last_result

    @property
    def last_result(self):
        return [m for m in self.model.prompts[-1] if m.type == "tool"][-1].text

    @property
    def prompt(self):
        return shown(self.model.prompts[-1])

    @property
    def breaks(self):
        """The numbers of the requests that don't begin with the one before."""
        requests = [[shown([m]) for m in prompt] for prompt in self.model.prompts]
        return [n for n, (a, b) in enumerate(pairwise(requests), 1) if b[: len(a)] != a]


def shown(messages):
    """All that a model is sent of the messages."""
    lines = []
    for message in messages:
        content = message.content
        lines.append(f"<{message.type}> {content if isinstance(content, str) else _json(content)}")
        lines += [f"{c['name']}({_json(c['args'])})" for c in getattr(message, "tool_calls", ())]
    return "\n".join(lines)


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def ids(text):
    """The ids that notices and stubs give."""
    return re.findall(r"\bid[ =:]+\\?[\"'`]?([\w-]{6,})", text)


def buried(detail, text, at=0.6):
    lines = text.split("\n")
    lines.insert(int(len(lines) * at), detail)
    return "\n".join(lines)


NOUNS = "order cart invoice customer parcel coupon refund supplier basket address stock".split()
VERBS = "load save check merge render parse update cancel price count".split()


def _fill(seed, size, piece):
    rng, pieces = random.Random(seed), []
    while sum(map(len, pieces)) < size:
        pieces.append(piece(rng))
    return pieces


def code(seed, size=1_500):
    def function(rng):
        noun, other = rng.sample(NOUNS, 2)
        verb = rng.choice(VERBS)
        return (
            f"def {verb}_{noun}_{other}(session, {noun}_id):\n"
            f'    """{verb.title()}s the {other} of one {noun}."""\n'
            f"    {noun} = session.get({noun.title()}, {noun}_id)\n"
            f"    if {noun} is None or len({noun}.{other}s) > {rng.randrange(99)}:\n"
            f"        raise LookupError({noun}_id)\n"
            f"    return {rng.choice(VERBS)}({noun}.{other}s)\n"
        )

    return "\n".join(_fill(seed, size, function))


def log(seed, size=1_500):
    def line(rng):
        return (
            f"2026-03-04 10:{rng.randrange(60):02}:{rng.randrange(60):02} INFO shop.worker "
            f"{rng.choice(VERBS)} {rng.choice(NOUNS)} {rng.randrange(10**5)} "
            f"finished in {rng.randrange(900)} ms"
        )

    return "\n".join(sorted(_fill(seed, size, line)))


def rows(seed, size=1_500):
    def row(rng):
        fields = {"number": rng.randrange(10**5), "kind": rng.choice(NOUNS)}
        return json.dumps(
            fields | {"total": rng.randrange(9_999) / 100, "paid": rng.random() < 0.7}
        )

    return "[\n" + ",\n".join(_fill(seed, size, row)) + "\n]"


PROSE = {
    "en": (
        "The regional council|A local newspaper|The port authority|One consultancy|The union",
        "questioned|welcomed|reviewed|postponed|summarised|defended",
        "the plan for new cycle lanes|the cost of dredging|the ferry timetable|the housing survey|"
        "the market hall's repair|the tourist levy|the school bus contract|the flood defences",
        "after a long debate|in its annual report|despite some objections|at a public meeting",
    ),
    "de": (
        "Der Stadtrat|Eine Lokalzeitung|Die Hafenbehörde|Ein Gutachter|Die Gewerkschaft",
        "prüfte|begrüßte|kritisierte|verschob|verteidigte",
        "den Plan für neue Radwege|die Kosten der Sanierung|den Fahrplan der Fähre|die Kurtaxe|"
        "den Ausbau der Grundschule|den Hochwasserschutz",
        "nach langer Debatte|im Jahresbericht|trotz einiger Einwände|in öffentlicher Sitzung",
    ),
    "ja": (
        "市議会は|地元の新聞は|港湾局は|労働組合は",
        "長い議論の末に|年次報告書で|住民説明会で",
        "自転車道の計画を|フェリーの時刻表を|宿泊税の導入を|堤防の補修を|通学バスの契約を",
        "見直した|歓迎した|延期した|批判した",
    ),
}


def page(seed, size=1_500, language="en"):
    space, stop = ("", "。") if language == "ja" else (" ", ".")

    def paragraph(rng):
        parts = [part.split("|") for part in PROSE[language]]
        return space.join(space.join(map(rng.choice, parts)) + stop for _ in range(3))

    return "\n".join(_fill(seed, size, paragraph))
