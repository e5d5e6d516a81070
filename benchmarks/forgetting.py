"""What forgetting takes and leaves, with no model to help. Exits with 1 if a target is missed.

    uv run benchmarks/forgetting.py DATA [--cases FILE] [--chats N]

Each case's threads go through the real graph, with their replies scripted, so that what a reply had
in its prompt is what recall gave it. Then each user's message of some BEAM chats is tried in turn.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from langgraph.checkpoint.memory import InMemorySaver

import sets
from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import build_graph
from keepwell_memory import Memory

GONE_AT_LEAST, INNOCENT_AT_MOST, ITEMS_AT_MOST = 0.8, 0.1, 4


def play(memory, case):
    """Returns the case's messages as they are stored."""
    user = memory.user(case["id"])
    for number, thread in enumerate(case["threads"]):
        model = ScriptedModel(replies=[m["content"] for m in thread if m["role"] == "assistant"])
        graph = build_graph(memory, model=model, checkpointer=InMemorySaver())
        for message in (m for m in thread if m["role"] == "user"):
            config = {"configurable": {"thread_id": f"{user.id} {number}"}}
            graph.invoke({"messages": [message]}, config, context={"user_id": user.id})
    return [message for thread in user.threads() for message in user.transcript(thread)]


def judge(memory, case):
    user, before = memory.user(case["id"]), play(memory, case)
    secret = [message for message in before if message.role == "user"][case["forget"]]
    receipt = user.forget(secret.id)
    after, counts = user.get(message.id for message in before), Counter()
    for words in case["must_go"]:
        if words not in secret.text:
            having = {id for id, message in after.items() if words in message.text}
            fate = "gone" if not having else "suspect" if having <= {*receipt.suspects} else "left"
            counts[fate] += 1
            if fate == "left":
                print(f"{case['id']}: left {words!r}")
    for words in case["must_stay"]:
        holder = next(message for message in before if words in message.text)
        # A reply that also has a repeat must keep these words. Any other must keep all.
        has_a_repeat = any(each in holder.text for each in case["must_go"])
        now = after[holder.id].text if holder.id in after else ""
        harmed = words not in now if has_a_repeat else now != holder.text
        counts["harmed" if harmed else "whole"] += 1
        if harmed:
            print(f"{case['id']}: harmed {words!r}")
    return counts


def in_chats(memory, chats):
    """For each user's message: the items destroyed, the replies edited, and the earlier touched."""
    for chat in chats:
        user = memory.user(chat.name)
        place = {id: n for n, id in enumerate(user.record(chat.messages))}
        for message in (m for m in chat.messages if m["role"] == "user"):
            receipt = user.forget(message["id"], dry_run=True)
            earlier = [
                id for id in receipt.ids + receipt.edited if place[id] < place[message["id"]]
            ]
            yield len(receipt.ids), len(receipt.edited), len(earlier)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", type=Path, help="other cases of the same shape")
    parser.add_argument("--chats", type=int, default=4, help="how many of the BEAM chats")
    args = parser.parse_args()
    cases = json.loads((args.cases or args.data / "cases" / "forgetting.json").read_bytes())[
        "cases"
    ]
    chats = [chat for chat in sets.load(args.data) if chat.set == "beam"][: args.chats]
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        total = sum((judge(memory, case) for case in cases), Counter())
        tried = list(in_chats(memory, chats))
    repeats = total["gone"] + total["suspect"] + total["left"]
    innocent = total["harmed"] + total["whole"]
    print(
        f"Of {repeats} repeats, {total['gone']} are gone, {total['suspect']} are suspects and "
        f"{total['left']} are neither. Of {innocent} innocent texts, {total['harmed']} are harmed."
    )
    missed = total["left"] or total["gone"] < GONE_AT_LEAST * repeats
    missed = missed or total["harmed"] > INNOCENT_AT_MOST * innocent
    if tried:
        destroyed, edited, earlier = zip(*tried, strict=True)
        print(
            f"Forgetting each of {len(tried)} messages in BEAM destroys a median of "
            f"{median(destroyed):g} items and at most {max(destroyed)}, edits a median of "
            f"{median(edited):g} replies and at most {max(edited)}, and touches {sum(earlier)} "
            "earlier ones."
        )
        missed = missed or max(destroyed) > ITEMS_AT_MOST or any(earlier)
    if missed:
        raise SystemExit("Forgetting misses a target.")
