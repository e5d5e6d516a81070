"""Long tasks: whether each step's prompt has what the step uses, and what the prompts cost.

    uv run --group deepagents benchmarks/tasks.py DATA [--tokens N]... [--only NAME]...
        [--sets NAME...] [--misses] [--quick]

Recorded runs and one long chat are replayed through Keepwell and its peers, at their usual
settings. The model and the tools are scripted, and a summary says nothing useful.

A step's needs are what its calls copy from earlier calls and results. Cost is in input tokens, at
four characters each: what a request shares with the start of the one before counts 0.1, and the
rest 1.25. A summary counts its prompt, and 2,500 for its answer. A prompt that is too long for the
model is counted, and answered all the same.

Own time runs from one reply to the next request, without the tools and the summary model. The model
answers at once, so an agent's background work has less time to keep up than it would in real use.
"""

import argparse
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from langchain.agents import create_agent
from langchain.agents.middleware import ContextEditingMiddleware, SummarizationMiddleware
from langgraph.checkpoint.memory import InMemorySaver

import sets
from keepwell_agent.middleware import MemoryMiddleware
from keepwell_graphs import build_graph
from keepwell_memory import Memory
from replay import Replay, read

CHAT = "conversations/beam-1.json"
TIMED_STEPS = (50, 450)
AROUND = 25
"""Steps on either side of a timed one, of which the median is taken."""
QUICK_STEPS = 40


def usual(replay):
    """The arguments that every system takes."""
    return {
        "model": replay.model,
        "tools": replay.tools,
        "system_prompt": replay.run.system,
        "checkpointer": InMemorySaver(),
    }


@contextmanager
def keepwell(replay):
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        yield build_graph(memory, summary_model=replay.summary_model, **usual(replay))


@contextmanager
def keepwell_middleware(replay):
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        middleware = MemoryMiddleware(memory, model=replay.summary_model)
        yield create_agent(middleware=[middleware], **usual(replay))


@contextmanager
def plain(replay):
    yield create_agent(**usual(replay))


@contextmanager
def summarization(replay):
    middleware = SummarizationMiddleware(replay.summary_model, trigger=("fraction", 0.85))
    yield create_agent(middleware=[middleware], **usual(replay))


@contextmanager
def context_editing(replay):
    yield create_agent(middleware=[ContextEditingMiddleware()], **usual(replay))


@contextmanager
def deepagents(replay):
    from deepagents import create_deep_agent

    yield create_deep_agent(**usual(replay))


SYSTEMS = {
    "keepwell": keepwell,
    "keepwell-middleware": keepwell_middleware,
    "create_agent": plain,
    "summarization": summarization,
    "context-editing": context_editing,
    "deepagents": deepagents,
}


def load(data):
    """The runs by their set, which is the first word of a file's name, and the chat."""
    paths = sorted((data / "runs").glob("*.json"))
    if not paths or not (data / CHAT).exists():
        raise SystemExit(f"{data} must have runs/*.json and {CHAT}.")
    loaded = defaultdict(list)
    for path in paths:
        loaded[path.stem.split("-")[0]].append(read(path))
    return {**loaded, "chat": [read(data / CHAT)]}


def beginning(run):
    """The turns that begin within the first `QUICK_STEPS` steps."""
    turns = [turn for turn in run.turns if turn.steps and turn.steps[0].number <= QUICK_STEPS]
    return replace(run, turns=turns)


def wait_until_idle():
    """Keepwell may still be embedding for the run before, which would slow the next one."""
    while True:
        before = time.process_time()
        time.sleep(0.05)
        if time.process_time() - before < 0.01:
            return


def measure(system, run, tokens):
    wait_until_idle()
    replay = Replay(run, tokens)
    with SYSTEMS[system](replay) as agent:
        return replay.play(agent)


def print_misses(system, run, measures):
    for step in run.steps:
        if lacking := measures.lacking.get(step.number):
            tools = ", ".join(call["name"] for call in step.calls)
            print(f"{system}, {run.name}, step {step.number} ({tools}) lacks {lacking}")


def totals(measured, tokens):
    """The columns of one system's row, from its measures of each run in a set."""
    lacking = [each for measures in measured for each in measures.lacking.values()]
    prompts = [each for measures in measured for each in measures.prompts]
    columns = {}
    if lacking:
        whole = lacking.count([])
        share = f"{whole / len(lacking):.3f} ({whole} of {len(lacking)})"
        columns["steps that have all that they use"] = share
    return columns | {
        "cost, millions": f"{sum(measures.cost for measures in measured) / 1e6:.3f}",
        "summaries": str(sum(measures.summaries for measures in measured)),
        "largest prompt": f"{max(prompts):,}",
        "prompts too long": str(sum(size > tokens for size in prompts)),
        "turns cut off": str(sum(measures.turns_cut_off for measures in measured)),
    }


def own_time(measured, step):
    """The median in seconds around a step, or None if no run is that long."""
    near = range(step - AROUND, step + AROUND + 1)
    long_enough = [measures for measures in measured if near[-1] in measures.seconds]
    if not long_enough:
        return None
    return median(measures.seconds[number] for measures in long_enough for number in near)


def times(measured, baseline):
    """The columns for a system's own time, with its ratio to the baseline's if that was run."""
    columns = {}
    for step in TIMED_STEPS:
        if seconds := own_time(measured, step):
            ratio = f" ({seconds / own_time(baseline, step):.1f}x)" if baseline else ""
            columns[f"own ms at step {step}"] = f"{1000 * seconds:.1f}{ratio}"
    return columns


def compare(name, runs, systems, tokens, with_misses):
    print(f"\nWith a model of {tokens:,} tokens:\n", flush=True)
    measured = defaultdict(list)
    for system in systems:
        for run in runs:
            measures = measure(system, run, tokens)
            measured[system].append(measures)
            if with_misses:
                print_misses(system, run, measures)
    baseline = measured.get("create_agent")
    rows = [
        {name: system} | totals(measured[system], tokens) | times(measured[system], baseline)
        for system in systems
    ]
    sets.print_table(list(rows[0]), [list(row.values()) for row in rows])


def chosen_systems(args):
    systems = args.only or (["keepwell", "summarization"] if args.quick else list(SYSTEMS))
    if "deepagents" in systems and not find_spec("deepagents"):
        print("deepagents is left out, since it isn't installed: add --group deepagents to uv run.")
        systems = [system for system in systems if system != "deepagents"]
    if not systems:
        raise SystemExit(1)
    return list(dict.fromkeys(systems))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--tokens", type=int, action="append", help="the model's size; 128000 by default"
    )
    parser.add_argument(
        "--only", choices=SYSTEMS, action="append", help="times are ratios to create_agent's"
    )
    parser.add_argument("--sets", nargs="+", help="such as coding, airline or chat")
    parser.add_argument("--misses", action="store_true", help="print what each step lacks")
    parser.add_argument(
        "--quick", action="store_true", help="the start of one run a set, beside one peer"
    )
    args = parser.parse_args()
    loaded = load(args.data)
    if unknown := set(args.sets or ()) - set(loaded):
        parser.error(f"there is no set {min(unknown)}: choose from {', '.join(loaded)}")
    systems = chosen_systems(args)
    for tokens in args.tokens or [128_000]:
        for name in args.sets or loaded:
            runs = [beginning(loaded[name][0])] if args.quick else loaded[name]
            compare(name, runs, systems, tokens, args.misses)
