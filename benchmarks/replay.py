"""Playing a recorded run through an agent, and measuring what its model is sent."""

import json
import time
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from threading import Lock

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool

CHARACTERS_A_TOKEN = 4
CACHED_PRICE = 0.1
UNCACHED_PRICE = 1.25
SUMMARY_ANSWER_TOKENS = 2_500
MOST_TRIES = 5
"""How often an agent may ask for one reply without running its calls."""


@dataclass(frozen=True)
class Step:
    """A recorded reply, and the results of its calls in their order."""

    number: int
    reply: dict
    results: list[dict]

    @property
    def calls(self):
        return self.reply.get("tool_calls") or []


@dataclass(frozen=True)
class Turn:
    request: str
    steps: list[Step]


@dataclass(frozen=True)
class Run:
    name: str
    system: str | None
    turns: list[Turn]

    @property
    def steps(self):
        return [step for turn in self.turns for step in turn.steps]


def read(path):
    """A recorded run, or a conversation as a run with no tools."""
    file = json.loads(path.read_bytes())
    turns, number = [], 0
    for message in file["messages"]:
        if message["role"] == "user":
            turns.append(Turn(message["content"], []))
        elif message["role"] == "assistant":
            number += 1
            turns[-1].steps.append(Step(number, message, []))
        else:
            turns[-1].steps[-1].results.append(message)
    return Run(path.stem, file.get("system"), turns)


@dataclass
class Measures:
    """Of one run through one agent."""

    lacking: dict[int, list[str]] = field(default_factory=dict)
    """For each step that has needs, by its number, those that its prompt lacks."""
    seconds: dict[int, float] = field(default_factory=dict)
    """For each step, the agent's own time since the reply before."""
    prompts: list[int] = field(default_factory=list)
    """The tokens in each request, apart from those for summaries."""
    cost: float = 0
    summaries: int = 0
    turns_cut_off: int = 0


class Model(BaseChatModel):
    """Hands each request to a function. Unlike `ScriptedModel`, it keeps none."""

    answer: Callable
    summarize: Callable

    @property
    def _llm_type(self):
        return "replayed"

    def bind_tools(self, tools, **options):
        return self.bind(tools=tools)

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **options):
        # deepagents has no separate model for summaries, but it marks those calls.
        is_summary = run_manager.metadata.get("lc_source") == "summarization"
        respond = self.summarize if is_summary else self.answer
        return ChatResult(generations=[ChatGeneration(message=respond(messages, tools))])


class Replay:
    """Build an agent from its `model`, `summary_model` and `tools`, and pass that to `play`."""

    def __init__(self, run, tokens):
        self.run = run
        profile = {"max_input_tokens": tokens, "tool_calling": True}
        model = partial(Model, summarize=self._summarize, profile=profile)
        self.model = model(answer=self._answer)
        self.summary_model = model(answer=self._summarize)
        self.tools = [self._tool(name, schema) for name, schema in schemas(run).items()]

        self._measures = Measures()
        self._steps_left = deque()
        self._results_left = {}
        self._tries = Counter()
        self._last_request = ""
        self._lock = Lock()
        self._replied_at = 0
        self._scripted_seconds = 0

    def play(self, agent):
        """A turn that the agent cuts off goes on from the refused step, after "Continue."."""
        self._replied_at = time.perf_counter()
        for turn in self.run.turns:
            self._steps_left = deque(turn.steps)
            self._say(agent, turn.request)
            if self._steps_left:
                self._measures.turns_cut_off += 1
            while self._steps_left:
                steps_before = len(self._steps_left)
                self._say(agent, "Continue.")
                if len(self._steps_left) == steps_before:
                    self._give_up()
        return self._measures

    def _say(self, agent, text):
        config = {"configurable": {"thread_id": self.run.name}}
        agent.invoke({"messages": [("user", text)]}, config, context={"user_id": "u"})

    def _give_up(self):
        number = self._steps_left[0].number
        raise SystemExit(f"The agent doesn't get past step {number} of {self.run.name}.")

    def _answer(self, messages, tools):
        own_seconds = time.perf_counter() - self._replied_at - self._scripted_seconds
        request = request_text(messages, tools)
        self._charge(request)
        reply = AIMessage("Done.")  # For a recorded turn that ends without an answer.
        if self._steps_left:
            step = self._steps_left[0]
            self._measures.seconds[step.number] = own_seconds
            if needs := step.reply.get("needs"):
                self._measures.lacking[step.number] = [n for n in needs if n not in request]
            reply = self._begin(step)
        self._replied_at, self._scripted_seconds = time.perf_counter(), 0
        return reply

    def _charge(self, request):
        cached = shared_start(request, self._last_request)
        characters = cached * CACHED_PRICE + (len(request) - cached) * UNCACHED_PRICE
        self._measures.cost += characters / CHARACTERS_A_TOKEN
        self._measures.prompts.append(len(request) // CHARACTERS_A_TOKEN)
        self._last_request = request

    def _begin(self, step):
        """The step's reply. The step stays the next one until all of its calls have been run."""
        self._tries[step.number] += 1
        if self._tries[step.number] > MOST_TRIES:
            self._give_up()
        self._results_left = defaultdict(list)
        for call, result in zip(step.calls, step.results, strict=True):
            self._results_left[call_key(call["name"], call["args"])].append(result)
        if not step.calls:
            self._steps_left.popleft()
        return AIMessage(step.reply["content"], tool_calls=deepcopy(step.calls))

    def _tool(self, name, schema):
        def run(**args):
            with self._off_the_clock():
                result = self._results_left[call_key(name, args)].pop(0)
                if not any(self._results_left.values()):
                    self._steps_left.popleft()
            if result["status"] == "error":
                raise ToolException(result["content"])
            return result["content"]

        return StructuredTool(
            name=name,
            description=f"Runs {name}.",
            args_schema=schema,
            func=run,
            handle_tool_error=True,
        )

    def _summarize(self, messages, tools):
        with self._off_the_clock():
            prompt_tokens = len(request_text(messages, tools)) / CHARACTERS_A_TOKEN
            self._measures.cost += prompt_tokens + SUMMARY_ANSWER_TOKENS
            self._measures.summaries += 1
            return AIMessage("Some work was done.")

    @contextmanager
    def _off_the_clock(self):
        """For one thread at a time, since the calls of one reply run at once."""
        with self._lock:
            start = time.perf_counter()
            yield
            self._scripted_seconds += time.perf_counter() - start


def schemas(run):
    """A JSON Schema for each tool, from the arguments of its calls, since none was recorded."""
    arguments = defaultdict(dict)
    for step in run.steps:
        for call in step.calls:
            arguments[call["name"]].update({name: {} for name in call["args"]})
    return {tool: {"type": "object", "properties": names} for tool, names in arguments.items()}


def call_key(name, args):
    return name, json.dumps(args, sort_keys=True)


def as_json(value):
    return json.dumps(value, ensure_ascii=False)


def request_text(messages, tools):
    """A request in the order in which providers cache it: tools, and then messages."""
    offered = [as_json(convert_to_openai_tool(tool)) for tool in tools]
    return "\n".join([*offered, *map(message_text, messages)])


def message_text(message):
    """Without cache marks, so that moving one changes nothing."""
    parts = [f"{message.type}: {message.text}"]
    for block in message.content if isinstance(message.content, list) else ():
        if isinstance(block, dict) and block.get("type") != "text":
            parts.append(as_json({k: v for k, v in block.items() if k != "cache_control"}))
    for call in getattr(message, "tool_calls", ()):
        parts.append(call["name"])
        for name, value in call["args"].items():  # JSON's escapes would hide a line of code.
            parts.append(f"{name}: {value if isinstance(value, str) else as_json(value)}")
    return "\n".join(parts)


def shared_start(one, other):
    """How many characters two texts share at their start."""
    return bisect_left(range(len(other)), True, key=lambda n: not one.startswith(other[: n + 1]))
