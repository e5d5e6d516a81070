"""Precision and recall of what upkeep stores, with the configured endpoint or the local model.

uv run benchmarks/extraction.py [--judge]

With --judge, the local model is its own judge, as any other is by default.
"""

import re
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryDirectory

import sets
from extraction_cases import CASES
from keepwell_agent.judge import model_judge
from keepwell_graphs import build_upkeep
from keepwell_graphs.models import chat_models
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory
from keepwell_memory.recall import describe


def held_after(messages, user, upkeep):
    for day, message in enumerate(messages):
        role, text = ("user", message) if isinstance(message, str) else message
        at = datetime.now(UTC) - timedelta(len(messages) - day)
        user.record([{"role": role, "content": text, "at": at}])
        if problems := upkeep.invoke({"user_id": user.id})["problems"]:
            print("  ", *problems)
    return [fact.text for fact in user.facts()], list(map(describe.relation, user.relations()))


def has(stored, wanted):
    """An edge's words must be in order."""
    if any(word.isupper() for word in wanted.split()):
        return stored.startswith(wanted)
    return all(re.search(word, stored, re.IGNORECASE) for word in wanted.split())


if __name__ == "__main__":
    counts = {kind: Counter() for kind in (*CASES, "all")}
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        model = chat_models(Settings.read())["model"]
        judge = model_judge(model) if "--judge" in sys.argv else None
        upkeep = build_upkeep(memory, model=model, judge=judge)
        for kind, cases in CASES.items():
            for n, (messages, wanted) in enumerate(cases):
                facts, edges = held_after(messages, memory.user(f"{kind} {n}"), upkeep)
                stored = facts + edges
                wrong = [it for it in stored if not any(has(it, each) for each in wanted)]
                missed = [each for each in wanted if not any(has(it, each) for it in stored)]
                if wrong or missed:
                    print(f"{messages}: wrong {wrong}, missed {missed}", flush=True)
                for total in (counts[kind], counts["all"]):
                    total.update(cases=1, stored=len(stored), wrong=len(wrong))
                    total.update(wanted=len(wanted), missed=len(missed))
    columns = ["cases", "stored", "wrong", "wanted", "missed"]
    rows = [[kind, *(str(total[name]) for name in columns)] for kind, total in counts.items()]
    sets.print_table(["kind", *columns], rows)
    total = counts["all"]
    precision, recall = 1 - total["wrong"] / total["stored"], 1 - total["missed"] / total["wanted"]
    print(f"Precision {precision:.2f}, recall {recall:.2f}")
