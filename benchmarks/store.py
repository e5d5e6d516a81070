"""Recall through LangGraph's store interface: Keepwell's beside the in-memory one.

uv run benchmarks/store.py DATA

Each message of one LoCoMo conversation is put as a value. Both have the same embedder.
"""

import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from langgraph.store.memory import InMemoryStore

import sets
from keepwell_graphs import KeepwellStore
from keepwell_memory import Memory, MultilingualMiniLM

NAMESPACE = ("memories", "ana")

if __name__ == "__main__":
    chat = next(each for each in sets.load(Path(sys.argv[1])) if each.set == "locomo")
    index, rows = {"embed": MultilingualMiniLM(), "dims": 384, "fields": ["text"]}, []
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        for store in (KeepwellStore(memory), InMemoryStore(index=index)):
            for m in chat.messages:
                store.put(NAMESPACE, m["id"], {"text": f"{m['name']}: {m['content']}"})
            answers = ((q, store.search(NAMESPACE, query=q["question"])) for q in chat.questions)
            recall = mean(sets.found(q, (item.key for item in items)) for q, items in answers)
            rows.append([type(store).__name__, f"{recall:.3f}"])
    sets.print_table([chat.name, "recall@10"], rows)
