"""Lessons: whether the right one comes after a result, how many others do, and how long it takes.

    uv run benchmarks/lessons.py DATA [--misses] [--quick]

The lessons are in a shared scope. For each moment a new user gives the task to the real graph, and
a scripted model makes the call. The next prompt is then searched for each lesson's advice.
"""

import argparse
import json
import random
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from timeit import timeit

from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool

from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph
from keepwell_memory import Memory, Step
from keepwell_memory.text import quote

MANY = 5_000
LEAST_RIGHT, MOST_AT_AN_ORDINARY = 0.85, 0.5


def seen(case):
    return f"{case['tool']}({json.dumps(case['call'])})\n{case['result']}"


def teach(memory, lessons, with_seen):
    teacher = memory.user("teacher")
    for lesson in lessons:
        learned = teacher.learn(lesson["when"], lesson["do"], seen=seen(lesson))
        teacher.share(learned.id, to="team", seen=with_seen)


def prompt_after(memory, moment, user):
    """The text of the prompt that follows a moment's result."""
    status = "error" if moment["is_error"] else "success"
    step = call(moment["tool"], **moment["call"])
    result = ToolMessage(moment["result"], tool_call_id=step.tool_calls[0]["id"], status=status)
    tool = StructuredTool(
        name=moment["tool"],
        description="A tool.",
        args_schema={"type": "object", "properties": {}},
        func=lambda **arguments: result,
    )
    model = ScriptedModel(replies=[step, "Done."], profile={"max_input_tokens": 128_000})
    graph = build_graph(memory, model=model, tools=[tool], shared=["team"])
    graph.invoke({"messages": [moment["task"]]}, context={"user_id": user})
    return "\n".join(message.text for message in model.prompts[-1])


def measure(cases, with_seen, misses):
    """The share of right lessons, and the mean number of lessons at an ordinary result."""
    right, ordinary = [], []
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        teach(memory, cases["lessons"], with_seen)
        for number, moment in enumerate(cases["moments"]):
            prompt = prompt_after(memory, moment, f"user-{number}")
            came = [each["id"] for each in cases["lessons"] if quote(each["do"])[1:-1] in prompt]
            if not moment["lesson"]:
                ordinary.append(len(came))
                continue
            right.append(moment["lesson"] in came)
            if misses and not right[-1]:
                print(f"Missed {moment['lesson']}, and gave {came}")
    return mean(right), mean(ordinary)


def timing(cases):
    """With many lessons: the median time that they add to a step, and that of one recall."""
    chance = random.Random(0)
    words = " ".join(seen(moment) for moment in cases["moments"]).split()
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        team = memory.user("team")
        for number in range(MANY):
            lesson = cases["lessons"][number % len(cases["lessons"])]
            noise = " ".join(chance.sample(words, 12))
            team.learn(f"{lesson['when']} ({number})", lesson["do"], seen=f"{seen(lesson)} {noise}")
        user = memory.sharing(["team"]).user("engineer")
        remind = partial(user.thread("work").reminders, "", prompt="", budget=400)
        user.recall("A first search loads the scope.")
        added, recalls = [], []
        for moment in cases["moments"]:
            step = Step(json.dumps(moment["call"]), moment["result"], moment["is_error"])
            added.append(timeit(partial(remind, steps=[step]), number=1))
            recalls.append(timeit(partial(user.recall, moment["task"]), number=1))
    return median(added), median(recalls)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--misses", action="store_true", help="list the lessons that didn't come")
    parser.add_argument("--quick", action="store_true", help="only check the first row's floors")
    options = parser.parse_args()
    cases = json.loads((options.data / "cases/lessons.json").read_text())

    right, ordinary = measure(cases, True, options.misses)
    print(f"Shared with `seen`: {right:.2f} right, {ordinary:.2f} at an ordinary result")
    if not options.quick:
        print("Without: {:.2f} right, {:.2f}".format(*measure(cases, False, options.misses)))
        added, recall = timing(cases)
        print(f"Among {MANY:,}: {added * 1e3:.1f} ms a step, {added / recall:.2f} of a recall")
    if right < LEAST_RIGHT or ordinary > MOST_AT_AN_ORDINARY:
        raise SystemExit("That is below the floor.")
