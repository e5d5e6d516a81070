"""One short story with the configured model: a recall, a tool, a failed tool, a summary, upkeep.

    OPENAI_BASE_URL=http://127.0.0.1:8080/v1 KEEPWELL_MODEL=name uv run benchmarks/story.py

It prints what each step showed, and exits with 1 if one fell short. The store is a temporary one.
The tests tell the same story to a loopback endpoint for each provider.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from keepwell_agent import marks, prompts
from keepwell_agent.window import question_at
from keepwell_graphs import build_graph, build_upkeep
from keepwell_graphs.models import chat_models
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory


@dataclass(frozen=True)
class Step:
    name: str
    passed: bool
    showed: str


def weather(city: str) -> str:
    """Gives today's weather in a city."""
    return f"It is 17 degrees and raining in {city}."


def book_table(restaurant: str) -> str:
    """Books a table at a restaurant."""
    raise ConnectionError("The booking service is down.")


class Story:
    def __init__(self, memory: Memory, model: BaseChatModel, *, stream: bool = False) -> None:
        self._memory, self._model, self._stream = memory, model, stream
        limits = {"messages": 12, "steps": 4}
        tools, saver = [weather, book_table], InMemorySaver()
        self._graph = build_graph(
            memory, model=model, tools=tools, limits=limits, checkpointer=saver
        )

    def steps(self) -> Iterator[Step]:
        for step in (self.recall, self.tool_call, self.failed_tool, self.summary, self.upkeep):
            try:
                yield Step(step.__name__, *step())
            except Exception as error:
                yield Step(step.__name__, False, f"{type(error).__name__}: {error}")

    def recall(self) -> tuple[bool, str]:
        self._say("I'm allergic to shellfish.", thread="earlier")
        reply = self._say("What am I allergic to?")[-1].text
        return "shellfish" in reply.lower(), reply

    def tool_call(self) -> tuple[bool, str]:
        turn = self._say("Use your weather tool: what is it like in Porto?")
        return "success" in _outcomes(turn, "weather") and "17" in turn[-1].text, _told(turn)

    def failed_tool(self) -> tuple[bool, str]:
        turn = self._say("Use your tool to book a table at Tasca.")
        has_answered = turn[-1].text not in prompts.CANNED
        return "error" in _outcomes(turn, "book_table") and has_answered, _told(turn)

    def summary(self) -> tuple[bool, str]:
        # The first cut needs no summary, since stubs stand for the calls.
        for line in ("Thanks anyway.", "Name one fruit.", *["Name another."] * 5):
            self._say(line)
        first = self._graph.get_state(_config("story")).values["messages"][0]
        summary = marks.read(first).get("summary", "")
        return bool(summary) and "<think>" not in summary, summary

    def upkeep(self) -> tuple[bool, str]:
        report = build_upkeep(self._memory, model=self._model).invoke({})
        facts = [fact.text for fact in self._memory.user("ana").facts()]
        passed = not report["problems"] and any("shellfish" in fact.lower() for fact in facts)
        return passed, f"{facts} {report}"

    def _say(self, text: str, thread: str = "story") -> list[AnyMessage]:
        """The turn's messages."""
        run = {"messages": [("user", text)]}, _config(thread)
        mode = "messages" if self._stream else "values"
        list(self._graph.stream(*run, context={"user_id": "ana"}, stream_mode=mode))
        messages = self._graph.get_state(_config(thread)).values["messages"]
        return messages[question_at(messages) :]


def _config(thread: str) -> dict:
    return {"configurable": {"thread_id": thread}}


def _outcomes(turn: list[AnyMessage], tool: str) -> list[str]:
    return [m.status for m in turn if isinstance(m, ToolMessage) and m.name == tool]


def _told(turn: list[AnyMessage]) -> str:
    return " | ".join(f"{m.name or m.type}: {m.text}" for m in turn[1:] if m.text)


def main() -> int:
    model, passed = chat_models(Settings.read())["model"], True
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        for step in Story(memory, model, stream="--stream" in sys.argv).steps():
            print(f"{'ok  ' if step.passed else 'FAIL'} {step.name}: {step.showed}", flush=True)
            passed &= step.passed
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
