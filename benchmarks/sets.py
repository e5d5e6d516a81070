"""The public conversations, as the benchmarks read them, and what else they share."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean


@dataclass(frozen=True)
class Conversation:
    name: str
    messages: list[dict]
    questions: list[dict]
    set: str
    unrelated: Sequence[str] = ()
    """Requests that nothing in it bears on."""


FOLDERS = ("conversations", "assistant-chats", "languages", "work", "memora")


def read(path: Path, set: str) -> Conversation:
    """One history, with those of its questions that have evidence."""
    try:
        file = json.loads(path.read_bytes())
        questions = [question for question in file["questions"] if question.get("evidence")]
        return Conversation(path.stem, file["messages"], questions, set, file.get("unrelated", ()))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise SystemExit(
            f"{path} must be JSON with `messages` and `questions`: {error!r}"
        ) from None


def load(data: Path, folders=FOLDERS) -> list[Conversation]:
    """Without Memora's quarter, which has as many messages as all the rest."""
    paths = [path for folder in folders for path in sorted((data / folder).glob("*.json"))]
    if not paths:
        raise SystemExit(f"There are no conversations/*.json in {data}.")
    loaded = {}
    for path in (path for path in paths if "quarterly" not in path.name):
        kind, *_, last = path.stem.split("-")
        language = last if path.parent.name == "languages" else None
        loaded[path.stem] = each = read(path, language or kind)
        if language:  # The original's questions ask the same in English.
            ids, original = {m["id"] for m in each.messages}, loaded[path.stem.rpartition("-")[0]]
            asked = [q for q in original.questions if ids.issuperset(q["evidence"])]
            loaded[f"en-{path.stem}"] = replace(each, questions=asked, set=f"en-{language}")
    return list(loaded.values())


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
    evidence = set(map(str, question["evidence"]))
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
