"""How the commands print what they found."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from keepwell_graphs import terminal
from keepwell_memory import Hit
from keepwell_memory.text import excerpt, quote


def as_json(data: Any) -> None:
    def plain(value: Any) -> Any:
        return value.isoformat() if isinstance(value, datetime) else asdict(value)

    terminal.out(json.dumps(data, default=plain, indent=2))


def hits(found: Sequence[Hit]) -> None:
    if not found:
        terminal.note("Nothing is remembered that fits.")
    for hit in found:
        who = hit.name or hit.role or hit.kind
        strongest = sorted(hit.why.items(), key=lambda part: -abs(part[1]))[:5]
        terminal.out(f"{hit.score:5.1f}  {hit.at:%Y-%m-%d}  {who}  [{hit.id}]")
        terminal.out(f"       {quote(excerpt(hit.text, 80))}")
        terminal.out("       " + "; ".join(f"{name} {part:+.1f}" for name, part in strongest))
