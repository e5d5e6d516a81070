"""How the commands print what they found."""

import json
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from keepwell_graphs import terminal
from keepwell_memory import Hit, Reached, Relation, Report, describe
from keepwell_memory.text import excerpt, quote


def as_json(data: Any) -> None:
    terminal.out(json.dumps(data, default=_plain, indent=2))


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Reached):
        return {"name": value.name, "confidence": value.confidence, "path": value.path}
    data = {field.name: getattr(value, field.name) for field in fields(value)}
    return data | {"confidence": value.confidence} if isinstance(value, Relation) else data


def report(done: Report, dry_run: bool) -> None:
    for sign, relations in (("+", done.added), ("-", done.retired)):
        for relation in relations:
            terminal.out(f"{sign} {describe.relation(relation)}")
    for path, why in done.skipped.items():
        terminal.note(f"Skipped {path}: {why}")
    for note in done.notes:
        terminal.note(note)
    terminal.note(
        f"Files read: {len(done.read):,}. Entities: {len(done.entities):,}. Edges added: "
        f"{len(done.added):,}, retired: {len(done.retired):,}."
        + " This was a dry run: nothing has changed."
        * dry_run
    )


def picture(
    draw: Callable[[str, Sequence[Reached]], str], name: str, affected: Sequence[Reached]
) -> None:
    terminal.out(draw(name, affected))
    terminal.note(f"Affected: {len(affected):,}." if affected else "Nothing known depends on it.")


def hits(found: Sequence[Hit]) -> None:
    if not found:
        terminal.note("Nothing is remembered that fits.")
    for hit in found:
        who = hit.name or hit.role or hit.kind
        strongest = sorted(hit.why.items(), key=lambda part: -abs(part[1]))[:5]
        terminal.out(f"{hit.score:5.1f}  {hit.at:%Y-%m-%d}  {who}  [{hit.id}]")
        terminal.out(f"       {quote(excerpt(hit.text, 80))}")
        terminal.out("       " + "; ".join(f"{name} {part:+.1f}" for name, part in strongest))
