"""The public conversations, as the benchmarks read them, and what else they share."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean


@dataclass(frozen=True)
class Conversation:
    name: str
    messages: list[dict]
    questions: list[dict]

    @property
    def set(self) -> str:
        return self.name.split("-")[0]


def load(data: Path) -> list[Conversation]:
    paths = sorted((data / "conversations").glob("*.json"))
    if not paths:
        raise SystemExit(f"There are no conversations/*.json in {data}.")
    files = {path.stem: json.loads(path.read_bytes()) for path in paths}
    return [Conversation(name, f["messages"], f["questions"]) for name, f in files.items()]


def found(question: dict, ids: Iterable[str]) -> float:
    """The share of a question's evidence among the ids."""
    evidence = set(question["evidence"])
    return len(evidence.intersection(ids)) / len(evidence)


def means(scores: Iterable[tuple[str, float]]) -> dict[str, float]:
    groups = defaultdict(list)
    for group, score in scores:
        groups[group].append(score)
    return {group: mean(values) for group, values in groups.items()}


def seconds(work, *args):
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """As Markdown."""
    widths = [max(len(row[n]) for row in [header, *rows]) for n in range(len(header))]
    for row in [header, ["-" * width for width in widths], *rows]:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
