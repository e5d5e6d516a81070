"""How large a store is, what upkeep has still to do, and what it has used today."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Table, func, select, true

from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import contents, items, purges, usage, vectors
from keepwell_memory.records import Message


@dataclass(frozen=True)
class Status:
    """A store's size and upkeep's backlog, for one user or for all."""

    users: int
    items: dict[str, int]
    """How many there are of each kind. Passages, digests and keyed values count as messages."""
    bytes: int
    """The size of their records and vectors."""
    unread: int
    """The messages that upkeep has yet to read."""
    oldest_unread: datetime | None
    """When the first unread message was said."""
    backlog_seconds: float
    """How long ago the first unread message was said."""
    failing: int
    """The items on which upkeep has failed, and will try again."""
    purges: int
    """The threads whose checkpoints wait to be purged."""
    calls_today: int
    """Upkeep's calls to a model, since midnight in UTC."""
    input_tokens_today: int
    output_tokens_today: int


def status(ledger: Ledger, user: str | None) -> Status:
    def of(table: Table, *columns: Any) -> Any:
        owner: ColumnElement[bool] = (
            table.c.user_id == ledger.keyring.digest(user).hex() if user else true()
        )
        return select(*columns).select_from(table).where(owner)

    now = datetime.now(UTC)
    count = func.count()
    kept = ~items.c.forgotten
    waiting = of(items, count).where(items.c.due.is_not(None), ~items.c.aside)
    with ledger.transaction() as db:
        kinds = dict(
            db.execute(of(items, items.c.kind, count).where(kept).group_by(items.c.kind)).all()
        )
        unread = waiting.add_columns(func.min(items.c.said)).where(items.c.kind == Message.kind)
        unread, said = db.execute(unread).one()
        today = of(usage, usage.c.what, func.sum(usage.c["count"])).where(
            usage.c.day == now.toordinal()
        )
        used = {what: int(total) for what, total in db.execute(today.group_by(usage.c.what))}
        sizes = (of(c.table, func.sum(func.length(c))) for c in (contents.c.body, vectors.c.data))
        return Status(
            users=db.scalar(of(items, func.count(items.c.user_id.distinct())).where(kept)),
            items=kinds,
            bytes=sum(int(db.scalar(size) or 0) for size in sizes),
            unread=unread,
            oldest_unread=None if said is None else datetime.fromtimestamp(said, UTC),
            backlog_seconds=0 if said is None else max(0, round(now.timestamp() - said)),
            failing=db.scalar(waiting.where(items.c.tries > 0)),
            purges=db.scalar(of(purges, count).where(purges.c.queued > 0)),
            calls_today=used.get("calls", 0),
            input_tokens_today=used.get("input_tokens", 0),
            output_tokens_today=used.get("output_tokens", 0),
        )
