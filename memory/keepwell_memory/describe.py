"""How memory is written out for a model: quoted, dated and attributed, one item a line."""

from collections.abc import Sequence
from datetime import datetime

from keepwell_memory import dates, traversal
from keepwell_memory.records import Fact, Message, Relation
from keepwell_memory.text import count_tokens, label, listing, quote
from keepwell_memory.traversal import Reached
from keepwell_memory.views.graph import GraphView


def item(it: Message | Fact, tokens: int, start: int = 0, *, outdated: bool = False) -> str:
    """One line. Of a text that is too long, the part from `start`."""
    day = (it.since if isinstance(it, Fact) else it.at).date()
    if isinstance(it, Fact):
        head = f"- {'finding' if it.finding else 'fact'} since {day}"
    else:
        head = f"- {day} {label(it.name)} ({it.role})" if it.name else f"- {day} {it.role}"
    if outdated:
        head += ", said before a change and no longer true"

    def line(text: str, note: str = "") -> str:
        # Models take "yesterday" for the day on which it was said.
        days = list(dates.relative_days(text, day).items())[:2]
        return f"{head}{note}: {quote(text)}" + "".join(f" ({w} = {on})" for w, on in days)

    keep = 4 * tokens
    shown = line(it.text[:keep])
    while count_tokens(shown) > tokens and keep:
        keep = keep * 9 // 10
        shown = line(it.text[start : start + keep].strip(), ", excerpt")
    return shown


def relation(it: Relation) -> str:
    return f"{label(it.subject)} {label(it.relation)} {label(it.object)}"


def dependants(name: str, affected: Sequence[Reached], tokens: int) -> str:
    """Names before proofs, so that the list is complete whenever it can be."""
    if not affected:
        return f"Nothing known depends on {label(name)}."
    head = f"All that depends on {label(name)}, directly or not ({len(affected):,}):\n"
    tokens -= count_tokens(head)
    lines = [f"- {label(step.name)}" for step in affected]
    if len(affected) < tokens:
        proven = [f"- {label(s.name)}: {'; '.join(map(relation, s.path[::-1]))}" for s in affected]
        if count_tokens("\n".join(proven)) <= tokens:
            lines = proven
    return head + listing(lines, tokens)


def entity(view: GraphView, name: str, at: datetime, tokens: int) -> str:
    """What depends on an entity, then its other relations."""
    affected = traversal.impact(view, name, at)
    parts = [dependants(name, affected, tokens * 3 // 4)] if affected else []
    shown = {step.via.id for step in affected}
    others = {r.id: r for _, r in traversal.edges(view, name, at, "both") if r.id not in shown}
    if others:
        parts.append(f"Relations of {label(name)}:")
        lines = [f"- since {r.since:%Y-%m-%d}: {relation(r)}" for r in others.values()]
        parts.append(listing(lines, tokens - count_tokens("\n".join([*parts, ""]))))
    return "\n".join(parts)
