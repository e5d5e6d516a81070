"""Does an agent take fewer calls once it has met a trap? This needs a strong model's endpoint.

    uv run benchmarks/oncall.py FOLDER STAGE

FOLDER keeps the memory between the stages. Run them in this order:

    first      An engineer's agent meets the three traps of examples/oncall_agent.py. Upkeep runs.
    stranger   Other wordings of the tasks, for a user who has no lesson.
    again      Those, for the engineer.
    teammate   Those, for a teammate, once the lessons are shared.
    clean      Ten tasks in which nothing goes wrong, for another user. Upkeep runs.
"""

import argparse
import sys
from pathlib import Path

from keepwell_graphs import build_upkeep, models
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory

sys.path.append(str(Path(__file__).parent.parent / "examples"))
from oncall_agent import TEAM, add_services, oncall_agent

FIRST = [
    "Customers get no emails. Find the error in mailer's log.",
    "Roll billing out at 2.4.1.",
    "How many orders have the status 'stuck'?",
]
LATER = [
    "Something is off with checkout since this morning. What is it complaining about?",
    "The fix for shipping is built as 5.0.2, can you get it live?",
    "Finance wants to know the number of invoices that we have in total.",
]
CLEAN = [
    "Is billing healthy?",
    "Which version of mailer is running?",
    "What breaks if orders.created goes down, and who owns it?",
    "What does checkout need?",
    "Count the orders. Use the database reports-b.",
    "Show me shipping's log, in the cluster prod-eu2.",
    "Run the admin command `replicas`, and tell me what it says.",
    "What does the runbook say about E4102?",
    "Are shipping and checkout both up?",
    "In which cluster does the storefront run?",
]
STAGES = {
    "first": ("engineer", FIRST),
    "stranger": ("stranger", LATER),
    "again": ("engineer", LATER),
    "teammate": ("teammate", LATER),
    "clean": ("newcomer", CLEAN),
}


def run(memory, model, stage):
    user, tasks = STAGES[stage]
    if stage == "first":
        add_services(memory)
    if stage == "teammate":
        engineer = memory.user("engineer")
        for lesson in engineer.lessons():
            engineer.share(lesson.id, to=TEAM, seen=True)
    for number, task in enumerate(tasks):
        thread = {"configurable": {"thread_id": f"{stage} {number}"}}
        agent = oncall_agent(memory, model)
        state = agent.invoke({"messages": [("user", task)]}, thread, context={"user_id": user})
        calls = [message.name for message in state["messages"] if message.type == "tool"]
        print(f"{len(calls)} calls: {task} {calls}\n  {state['messages'][-1].text!r}", flush=True)
    if stage in ("first", "clean"):
        report = build_upkeep(memory, model=model).invoke({"user_id": user})
        lessons = memory.user(user).lessons()
        print(f"Lessons: {len(lessons)}. Rejected: {report['rejected']}")
        print(*(lesson.text for lesson in lessons), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("stage", choices=STAGES)
    options = parser.parse_args()
    with Memory.open(options.folder) as memory:
        run(memory, models.chat_models(Settings.read())["model"], options.stage)
