"""Runbooks and other prose, kept as passages. Upkeep reads their edges later, with a model."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from keepwell_memory import validation
from keepwell_memory.credentials import mask
from keepwell_memory.embeddings.embedder import passages
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.manifests.documents import read_text
from keepwell_memory.records import MODEL, Message, Relation
from keepwell_memory.writes import relations

SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt")

_CODE_OR_HEADING = re.compile(r"^ *(```|~~~)(?s:.*?)(?:^ *\1|\Z)|^(#{1,6}) +(.+)", re.MULTILINE)


def is_prose(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.is_file()


def read(holders: Mapping[Path, Collection[str]], at: datetime) -> list[Message]:
    """Each file's passages, in a thread for its origin."""
    return [
        Message(thread=thread(min(origins)), role="document", name=file.name, text=text, at=at)
        for file, origins in holders.items()
        for text in _passages(
            mask(validation.text(read_text(file).strip() or "-", str(file), 10**7))
        )
    ]


def thread(origin: str) -> str:
    return f"ingested from {origin}"


def reconcile(
    transaction: UserTransaction, origins: Collection[str], current: Sequence[Message], at: datetime
) -> tuple[int, int, list[Relation]]:
    """Returns how many passages were added and retired, and the edges that went with those."""
    stored = transaction.find(Message, map(thread, origins))
    before = {(m.thread, m.name, m.text): m for m in stored if not m.until and not m.spoken}
    now = {(m.thread, m.name, m.text): m for m in current}
    added = [message for key, message in now.items() if key not in before]
    ended = {m.id: replace(m, until=max(at, m.at)) for key, m in before.items() if key not in now}
    transaction.put([*added, *ended.values()])
    unfounded = []
    for edge in transaction.scan(Relation, lambda body: f'"{MODEL}"' in body) if ended else ():
        if edge.holds(at) and not ended.keys().isdisjoint(edge.sources):
            cited = transaction.get(edge.sources).values()
            if all(isinstance(source, Message) and source.until for source in cited):
                unfounded.append(relations.released(edge, [MODEL], at))
    transaction.put(unfounded)
    return len(added), len(ended), [edge for edge in unfounded if not edge.holds(at)]


def _passages(text: str) -> Iterator[str]:
    """Each under the headings that lead to it."""
    trail: dict[int, str] = {}
    start = 0
    for heading in (*(m for m in _CODE_OR_HEADING.finditer(text) if m[2]), None):
        section = text[start : heading.start() if heading else None].strip()
        lead = " > ".join(trail.values())
        for part in filter(re.compile(r"\w").search, passages(section)):
            yield f"{lead}\n{part.strip()}".strip()
        if heading:
            level, start = len(heading[2]), heading.end()
            trail = {n: title for n, title in trail.items() if n < level}
            trail[level] = heading[3].strip()[:100]
