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
    set: str


def load(
    data: Path, folders=("conversations", "assistant-chats", "languages")
) -> list[Conversation]:
    paths = [path for folder in folders for path in sorted((data / folder).glob("*.json"))]
    if not paths:
        raise SystemExit(f"There are no conversations/*.json in {data}.")
    files = {path.stem: json.loads(path.read_bytes()) for path in paths}
    loaded = []
    for name, file in files.items():
        kind, _, *language = name.split("-")
        loaded.append(
            Conversation(name, file["messages"], file["questions"], [kind, *language][-1])
        )
        if language:  # The original's questions ask the same in English.
            ids, original = {m["id"] for m in file["messages"]}, files[name.rpartition("-")[0]]
            asked = [q for q in original["questions"] if ids.issuperset(q["evidence"])]
            loaded.append(Conversation(name, file["messages"], asked, f"en-{language[0]}"))
    return loaded


def dates(data: Path) -> list[Conversation]:
    """Each case as a conversation with one question."""
    loaded = []
    for case in json.loads((data / "cases/dates.json").read_bytes())["cases"]:
        said = enumerate([case, *case["distractors"]])
        messages = [
            {"id": str(n), "thread": str(n), "role": "user", "content": m["said"], "at": m["at"]}
            for n, m in said
        ]
        question = {"question": case["query"], "evidence": ["0"], "at": case["now"], "kind": ""}
        loaded.append(Conversation(case["id"], messages, [question], "dates"))
    return loaded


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
