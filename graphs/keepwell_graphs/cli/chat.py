"""`keepwell chat`: the agent in a terminal."""

import asyncio
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.types import Command, Interrupt
from prompt_toolkit import PromptSession
from prompt_toolkit.output import create_output

from keepwell_agent import marks, prompts
from keepwell_agent.upkeep.purge import purge
from keepwell_graphs import threads
from keepwell_graphs.cli import display, slash, terminal
from keepwell_graphs.graph import build_graph
from keepwell_graphs.guarded import Graph
from keepwell_graphs.models import chat_models, is_local, open_memory
from keepwell_graphs.settings import Settings
from keepwell_graphs.upkeep import LAST_RUN, start_upkeep
from keepwell_memory import Clip, Memory, UserMemory, is_in_profile, mask


def chat(settings: Settings, user_id: str, thread: str) -> bool:
    """Talks until the input ends. Says whether every turn went well."""
    # Each turn is its own run of one loop, so Ctrl-C cancels the turn and not the chat.
    # psycopg refuses the kind of loop that is the default on Windows.
    runner = asyncio.Runner(loop_factory=asyncio.SelectorEventLoop)
    with open_memory(settings) as memory, runner as loop:
        user = memory.user(user_id)
        with terminal.notices.status("Starting"):
            models = chat_models(settings)
            user.recall("")  # Loads the embedder and the user's history.
            if is_local(settings):
                from keepwell_agent.local import weights

                terminal.note(f"Loading {weights.REPO}.")
                weights.runner()
                terminal.note("The local model runs without tools; it still recalls by itself.")
        stack = AsyncExitStack()
        lines = _lines()
        try:
            saver = loop.run(stack.enter_async_context(threads.open_async(memory, settings)))
            graph = build_graph(memory, **models, checkpointer=saver)
            terminal.note(f"Thread {thread}. Ctrl-C cancels a reply, and Ctrl-D quits.")
            terminal.note(slash.HELP)
            conversation = Chat(graph, user, thread, lines)
            with _upkeep(memory, settings, models["model"]):
                answered = [conversation.turn(loop, s) for line in lines if (s := line.strip())]
            return all(answered) or sys.stdin.isatty()
        finally:
            loop.run(stack.aclose())


@contextmanager
def _upkeep(memory: Memory, settings: Settings, model: BaseChatModel) -> Iterator[None]:
    with (
        threads.open_sync(memory, settings) as saver,
        start_upkeep(
            memory, model=model, checkpointer=saver, calls_a_day=settings.upkeep_calls
        ) as worker,
    ):
        yield
        # What the local model hasn't read waits for the next chat; it is recalled all the same.
        with terminal.notices.status("Tidying up"):
            worker.finish(0 if is_local(settings) else LAST_RUN)
        purge(memory, saver)


@dataclass
class Chat:
    graph: Graph
    user: UserMemory
    thread: str
    lines: Iterator[str]
    cancelled: bool = False
    recalled: Sequence[Clip] = ()
    """For the last reply."""

    def turn(self, loop: asyncio.Runner, line: str) -> bool:
        if slash.is_command(line):
            return slash.run(line, self.user, self.recalled, self.lines)
        # A model would take up a request that has no reply, in place of the new one.
        closing = [AIMessage(prompts.CANCELLED)] if self.cancelled else []
        self.cancelled = False
        try:
            asked = loop.run(self._stream({"messages": [*closing, HumanMessage(mask(line))]}))
            while asked:
                answers = {each.id: self._confirm(each.value) for each in asked}
                asked = loop.run(self._stream(Command(resume=answers)))
        except KeyboardInterrupt:
            self.cancelled = True
            terminal.note("Cancelled.")
        except BrokenPipeError:
            raise
        except Exception as error:
            terminal.fail(error)
            return False
        return True

    def _confirm(self, request: dict[str, Any]) -> str:
        terminal.ask(display.confirmation(request))
        return next(self.lines, "no")

    async def _stream(self, input: Any) -> list[Interrupt]:
        """Returns what the run is waiting to be told."""
        events: Any = self.graph.astream(
            input,
            {"configurable": {"thread_id": self.thread}},
            context={"user_id": self.user.id},
            stream_mode=["messages", "updates"],
            durability="exit",  # One checkpoint a turn. Nothing here replays or forks one.
        )
        mid_line, asked = False, []
        try:
            async for mode, event in events:
                if mode == "updates":
                    if mid_line:
                        terminal.out("")
                    mid_line = False
                    asked += event.get("__interrupt__", ())
                    self._report(event)
                elif isinstance(event[0], AIMessage) and event[1]["langgraph_node"] == "agent":
                    terminal.out(event[0].text, end="")
                    mid_line |= bool(event[0].text)
        finally:
            if mid_line:
                terminal.out("")
        return asked

    def _report(self, update: dict[str, Any]) -> None:
        if injected := update.get("inject_memory"):
            self.recalled = injected["recalled"]
            if notes := [clip for clip in self.recalled if _is_a_hit(clip)]:
                terminal.note(self._recalled(notes))
        trimmed = (update.get("summarize_and_trim") or {}).get("messages", [])
        if any("summary" in marks.read(message) for message in trimmed):
            terminal.note("Summarised the older messages.")
        for result in (update.get("tools") or {}).get("messages", []):
            terminal.note(_one_line(f"{result.name}: {result.text[:500]}"))

    def _recalled(self, clips: list[Clip]) -> str:
        counts = Counter(clip["kind"] for clip in clips)
        plural = {kind: f"{kind}s".replace("ys", "ies") for kind in counts}
        what = ", ".join(f"{n} {plural[kind] if n > 1 else kind}" for kind, n in counts.items())
        return _one_line(f"Recalled {what} " + " ".join(self.user.render(clips).values()))


def _is_a_hit(clip: Clip) -> bool:
    """The others are in every prompt."""
    return not is_in_profile(clip) and clip["kind"] != "topics"


def _one_line(text: str) -> str:
    return textwrap.shorten(text, max(terminal.notices.width, 120), placeholder=" …")


def _lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from sys.stdin
        return
    session = PromptSession[str]("> ", output=create_output(sys.stderr))
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):  # It clears the line.
                yield session.prompt()
