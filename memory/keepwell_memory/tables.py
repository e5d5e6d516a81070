"""Lists of results that a notebook shows as tables."""

from collections.abc import Iterable
from datetime import datetime
from html import escape
from typing import TypeVar

from keepwell_memory.recall.search import Hit
from keepwell_memory.records import Fact, Lesson, Message, Relation
from keepwell_memory.text.strings import excerpt, well_formed
from keepwell_memory.views.combined_graph import GraphChange
from keepwell_memory.views.topics import Topic, Total
from keepwell_memory.views.traversal import Reached

MAX_ROWS = 50
CELL_TOKENS = 150
REASONS = 3

Row = Hit | Fact | Message | Relation | Reached | GraphChange | Topic | Total
R = TypeVar("R", bound=Row)


class Table(list[R]):
    """A plain list, except in Jupyter."""

    def _repr_html_(self) -> str:
        rows = [_cells(row) for row in self[:MAX_ROWS]]
        if not rows:
            return "<p><em>Nothing.</em></p>"
        columns = [name for name in rows[0] if any(row.get(name) for row in rows)]
        body = "".join(_line("td", (row.get(name, "") for name in columns)) for row in rows)
        more = f"<p>And {len(self) - MAX_ROWS:,} more.</p>" if len(self) > MAX_ROWS else ""
        # Without these classes, Jupyter typesets what lies between two dollar signs.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">\n'
            f"<thead>{_line('th', columns)}</thead><tbody>{body}</tbody></table>{more}"
        )


def _cells(row: Row) -> dict[str, str]:
    match row:
        case Hit():
            return {
                "score": f"{row.score:.1f}",
                "text": row.text,
                "note": "has changed since" if row.outdated else "",
                "from": row.name or row.role or row.kind,
                "shared by": row.scope or "",
                "date": _day(row.at),
                "why": ", ".join(f"{name} {part:+.1f}" for name, part in row.reasons[:REASONS]),
            }
        case Lesson():
            return {"when": row.when, "do": row.do, "since": _day(row.since)}
        case Fact():
            return {
                "fact": row.text,
                "note": "finding" if row.finding else "",
                "topic": row.topic if row.has_named_topic else "",
                "value": "" if row.value is None else f"{row.value} {row.unit or ''}",
                "key": row.key or "",
                "category": row.category or "",
                "since": _day(row.since),
                "until": _day(row.until),
                "expires": _day(row.expires),
            }
        case Topic():
            return {"topic": row.name, "facts": f"{row.count:,}", "last": _day(row.last)}
        case Total():
            total = f"{row.total:,} {row.unit or ''}"
            if row.missing:
                total += f", and {row.missing:,} with no amount"
            return {"group": row.group or "", "count": f"{row.count:,}", "total": total}
        case Message():
            return {"date": _day(row.at), "from": row.name or row.role, "text": row.text}
        case Relation():
            return {
                "subject": row.subject,
                "relation": row.relation,
                "object": row.object,
                "since": _day(row.since),
                "until": _day(row.until),
                "confidence": f"{row.confidence:.0%}",
                "disputed": f"by {row.disputed.by}, {_day(row.disputed.at)}"
                if row.disputed
                else "",
            }
        case GraphChange():
            edge = f"{row.edge.subject} {row.edge.relation} {row.edge.object}"
            return {"date": _day(row.at), "change": row.change, "edge": edge}
        case Reached():
            return {
                "entity": row.name,
                "owners": ", ".join(row.owners),
                "path": "; ".join(f"{e.subject} {e.relation} {e.object}" for e in row.path),
                "confidence": f"{row.confidence:.0%}",
            }


def _day(at: datetime | None) -> str:
    return at.date().isoformat() if at else ""


def _line(tag: str, texts: Iterable[str]) -> str:
    safe = (escape(well_formed(excerpt(text, CELL_TOKENS))) for text in texts)
    cells = "".join(f'<{tag} style="text-align:left">{text}</{tag}>' for text in safe)
    return f"<tr>{cells}</tr>\n"
