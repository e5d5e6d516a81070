"""Upkeep's own time for a batch, with a small and a large backlog: uv run benchmarks/backlog.py

The model is scripted and finds nothing. Messages repeat, so that there is little to embed.
"""

import time
from itertools import islice, pairwise
from statistics import median
from tempfile import TemporaryDirectory

from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_upkeep
from keepwell_memory import Memory


def batch_time(unread):
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        memory.user("ana").record(
            {"role": "user", "content": f"I walked {n % 500} km", "thread": f"t{n // 40}"}
            for n in range(unread)
        )
        model = ScriptedModel(then=call("Extraction", facts=[], relations=[]))
        steps = build_upkeep(memory, model=model).stream({}, stream_mode="updates")
        ends = (time.perf_counter() for step in steps if "extract" in step)
        return median(end - start for start, end in pairwise(islice(ends, 40)))


if __name__ == "__main__":
    small, large = batch_time(1_000), batch_time(100_000)
    print(f"{small * 1000:.1f} ms with 1,000 unread and {large * 1000:.1f} with 100,000.")
    print(f"The ratio is {large / small:.2f}.")
