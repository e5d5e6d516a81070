"""How the commands print what they found."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from keepwell_graphs.cli import terminal
from keepwell_memory import (
    Fact,
    GraphChange,
    Hit,
    Lesson,
    Memory,
    Reached,
    Receipt,
    Relation,
    Report,
    Status,
    Topic,
)
from keepwell_memory.recall import describe
from keepwell_memory.text import excerpt, label, quote


def as_json(data: Any) -> None:
    terminal.out(json.dumps(data, default=_for_json, indent=2))


def as_json_lines(rows: Iterable[Any]) -> None:
    for row in rows:
        print(json.dumps(row))


def _for_json(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return plain(value)


def plain(record: Any) -> dict[str, Any]:
    """A record's fields, and what it works out from them."""
    if isinstance(record, Reached):
        return {name: getattr(record, name) for name in ("name", "confidence", "owners", "path")}
    data = {field.name: getattr(record, field.name) for field in fields(record)}
    if isinstance(record, Lesson):
        return data | {"when": record.when, "do": record.do, "seen": record.seen}
    return data | {"confidence": record.confidence} if isinstance(record, Relation) else data


def facts(held: Sequence[Fact]) -> None:
    if not held:
        terminal.note("No fact holds.")
    for fact in held:
        labels = "".join(f", {label(each)}" for each in (fact.category, fact.key) if each)
        caveat = labels + describe.caveat(fact, datetime.now(UTC), (), None)
        terminal.out(f"{describe.item(fact, 10_000, caveat=caveat)} [{fact.id}]")


def topics(found: Sequence[Topic]) -> None:
    if not found:
        terminal.note("No fact holds.")
    for topic in found:
        terminal.out(f"{topic.last:%Y-%m-%d}  {topic.count:>5,}  {label(topic.name)}")


def confirmation(request: Mapping[str, Any]) -> str:
    """What forgetting would take, as the model's tool and the command both ask it."""
    lines = list(request["items"])
    if request["suspects"]:
        lines += ["These stay, unless you tick them:", *request["suspects"]]
    return "\n".join([*lines, f"{request['question']} (yes, no, or numbers to tick or untick)"])


def receipt(done: Receipt) -> None:
    counts = ", ".join(f"{kind} ({len(ids):,})" for kind, ids in done.gone.items())
    terminal.out(f"Destroyed: {counts or 'nothing was stored'}.")
    if done.edited:
        terminal.out(f"Items that lost a part: {len(done.edited):,}.")
    if done.restored:
        terminal.out(f"These hold again: {' '.join(done.restored)}")
    if done.suspects:
        terminal.out(f"Not touched, though they may give it away: {' '.join(done.suspects[:20])}")
    if done.vectors_pending:
        terminal.out("The Chroma server still has vectors. Upkeep deletes them when it answers.")
    if done.pending:
        terminal.out(
            f"Threads still queued: {len(done.pending):,}. If an app or the server has "
            "checkpoints of them, its upkeep purges those."
        )


def status(found: Status) -> None:
    items = ", ".join(f"{kind} ({count:,})" for kind, count in sorted(found.items.items()))
    terminal.out(
        f"Users: {found.users:,}. Stored: {items or 'nothing'}, in {found.bytes / 1e6:,.1f} MB."
    )
    if found.unread:
        age = timedelta(seconds=found.backlog_seconds)
        terminal.out(f"Unread messages: {found.unread:,}, the oldest said {age} ago.")
    else:
        terminal.out("Unread messages: 0.")
    terminal.out(f"Failed, and to be tried again: {found.failing:,}.")
    terminal.out(f"Threads that wait to be purged: {found.purges:,}.")
    terminal.out(
        f"Upkeep today: {found.calls_today:,} calls, {found.input_tokens_today:,} tokens in and "
        f"{found.output_tokens_today:,} out."
    )


def too_old(memory: Memory, receipts: Mapping[str, Receipt]) -> None:
    """What a dry run has found, with the first of each user's items."""
    for user, done in receipts.items():
        counts = ", ".join(f"{kind} ({len(ids):,})" for kind, ids in done.gone.items())
        terminal.out(f"{label(user)} would lose: {counts}.")
        for item in memory.user(user).get(done.ids[:20]).values():
            terminal.out(describe.briefly(item))
    nothing = "Nothing is too old." if memory.keep_days else "KEEPWELL_KEEP_DAYS isn't set."
    terminal.note("This was a dry run: nothing has changed." if receipts else nothing)


def upkeep(done: Mapping[str, Any]) -> None:
    terminal.out(", ".join(f"{name}: {n:,}" for name, n in done.items() if isinstance(n, int)))
    for reason, count in done["rejected"].items():
        terminal.out(f"Rejected, since {reason}: {count:,}")


def report(done: Report, dry_run: bool) -> None:
    for sign, relations in (("+", done.added), ("-", done.retired)):
        for relation in relations:
            terminal.out(f"{sign} {describe.relation(relation)}")
    for path, why in done.skipped.items():
        terminal.note(f"Skipped {path}: {why}")
    for note in done.notes:
        terminal.note(note)
    summary = (
        f"Files read: {len(done.read):,}. Entities: {len(done.entities):,}. "
        f"Edges added: {len(done.added):,}, retired: {len(done.retired):,}."
    )
    if done.passages_added or done.passages_retired:
        summary += f" Passages added: {done.passages_added:,}, retired: {done.passages_retired:,}."
    if dry_run:
        summary += " This was a dry run: nothing has changed."
    terminal.note(summary)


def graph_changes(changes: Sequence[GraphChange]) -> None:
    if not changes:
        terminal.note("Nothing changed then.")
    for change in changes:
        terminal.out(describe.change(change))


def lesson(it: Lesson, copies: Mapping[str, Lesson]) -> None:
    ended = f", ended {it.until:%Y-%m-%d}" if it.until else ""
    terminal.out(f"{it.since:%Y-%m-%d}{ended}  [{it.id}]\n{parts_of(it)}")
    for scope, copy in copies.items():
        terminal.out(f"  Shared with {label(scope)}{', with what was seen' if copy.seen else ''}.")


def parts_of(it: Lesson) -> str:
    """A lesson's texts, whole, each on one line."""
    parts = {"When": it.when, "Do": it.do, "Seen": it.seen}
    return "\n".join(f"  {name}: {quote(text)}" for name, text in parts.items() if text)


def hits(found: Sequence[Hit]) -> None:
    if not found:
        terminal.note("Nothing is remembered that fits.")
    for hit in found:
        who = (hit.name or hit.role or hit.kind) + (" (has changed since)" if hit.outdated else "")
        terminal.out(f"{hit.score:5.1f}  {hit.at:%Y-%m-%d}  {who}  [{hit.id}]")
        terminal.out(f"       {quote(excerpt(hit.text, 80))}")
        terminal.out("       " + "; ".join(f"{name} {part:+.1f}" for name, part in hit.reasons))
