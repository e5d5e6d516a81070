"""The upkeep graph's wiring, and a worker that keeps running it."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from pydantic import BaseModel

from keepwell_agent import Judge
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.upkeep.nodes import Upkeep, UpkeepInput, UpkeepReport, UpkeepState
from keepwell_agent.upkeep.options import ExtractionOptions
from keepwell_agent.upkeep.savers import Saver
from keepwell_graphs.models import resolved
from keepwell_memory import CALLS_A_DAY, Memory, safe_cause

UpkeepGraph = CompiledStateGraph[UpkeepState, None, UpkeepInput, UpkeepReport]

INTERVAL = 10.0
"""The seconds between a worker's runs."""
PAUSE = 6
"""A conversation is read once it has been silent for so many intervals, or fills a batch."""
LAST_RUN = 30.0
"""The seconds that a worker gets at exit, for what is left."""

log = logging.getLogger(__name__)


def build_upkeep(
    memory: Memory,
    *,
    model: ChatModel | str,
    judge: Judge | None = None,
    checkpointer: Saver | None = None,
    calls_a_day: int = CALLS_A_DAY,
    drop: Callable[[str], None] | None = None,
    instructions: str | None = None,
    schema: type[BaseModel] | None = None,
) -> UpkeepGraph:
    """The compiled upkeep graph, for a scheduler of your own.

    Args:
        memory: The store.
        model: The chat model that reads messages, or its name.
        judge: Says which claims the messages bear out. By default, the model is asked.
        checkpointer: The agent's, from which forgotten text is purged.
        calls_a_day: The most model calls for one user.
        drop: Deletes a server's own copy of a thread.
        instructions: What to look for and what to pass over, in your own words.
        schema: A pydantic model. Its fields are keys, whose facts have values of those types.
    """
    nodes = Upkeep(
        memory,
        resolved(model),
        checkpointer=checkpointer,
        calls_a_day=calls_a_day,
        drop=drop,
        judge=judge,
        options=ExtractionOptions(instructions, schema),
    )
    graph = StateGraph(UpkeepState, input_schema=UpkeepInput, output_schema=UpkeepReport)
    graph.add_sequence([nodes.plan, nodes.purge, nodes.extract])
    graph.add_node(nodes.revalidate)
    graph.add_edge(START, "plan")
    graph.add_conditional_edges("extract", nodes.after_extract, ["purge", "revalidate"])
    return graph.compile(name="upkeep")


def start_upkeep(
    memory: Memory,
    *,
    model: ChatModel | str,
    judge: Judge | None = None,
    checkpointer: Saver | None = None,
    calls_a_day: int = CALLS_A_DAY,
    interval: float = INTERVAL,
    instructions: str | None = None,
    schema: type[BaseModel] | None = None,
) -> "Worker":
    """Runs upkeep in the background, until it is stopped or the memory is closed.

    Args:
        memory, model, judge, checkpointer, calls_a_day: As for `build_upkeep`.
        instructions, schema: As for `build_upkeep`.
        interval: The seconds between runs. A conversation is read after a silence of six of them.
    """
    graph = build_upkeep(
        memory,
        model=model,
        judge=judge,
        checkpointer=checkpointer,
        calls_a_day=calls_a_day,
        instructions=instructions,
        schema=schema,
    )
    return Worker(memory, graph, interval)


class Worker:
    """Runs the upkeep graph in a thread of its own, every `interval` seconds, from now on.

    As a context manager, it finishes at the end of the block.
    """

    def __init__(self, memory: Memory, graph: UpkeepGraph, interval: float = INTERVAL) -> None:
        self._memory = memory
        self._graph = graph
        self._interval = interval
        self._finishing = threading.Event()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._work, name="keepwell-upkeep", daemon=True)
        self._thread.start()

    def finish(self, timeout: float = LAST_RUN) -> None:
        """Makes one last run, now, for at most so many seconds. The run waits for no pause."""
        if timeout:
            self._finishing.set()
            self._thread.join(timeout)
        self.stop()

    def stop(self) -> None:
        """Stops without waiting. A batch that is cut short is read again by the next worker."""
        self._stopped.set()
        self._finishing.set()

    def _work(self) -> None:
        while not self._is_over():
            is_last_run = self._finishing.wait(self._interval)
            self._run(pause=0 if is_last_run else PAUSE * self._interval)
            if is_last_run:
                return

    def _run(self, pause: float) -> None:
        """Runs the graph once, a step at a time, so that it can be stopped between steps."""
        if self._is_over():
            return
        try:
            for _ in self._graph.stream({"patient": True, "pause": pause}):
                if self._is_over():
                    return
        except Exception as error:
            if not self._is_over():
                log.warning("Upkeep failed, and will try again: %s", safe_cause(error))

    def _is_over(self) -> bool:
        return self._stopped.is_set() or self._memory.closed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type or self._is_over():
            self.stop()
        else:
            self.finish()
