"""Named steps that bring a store up to date. Each makes the next format of the one before."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import Column, Connection, inspect, select
from sqlalchemy.schema import CreateColumn

from keepwell_memory.errors import StoreError
from keepwell_memory.ledger import schema
from keepwell_memory.ledger.formats import format2, format3
from keepwell_memory.ledger.schema import items, purges, settings
from keepwell_memory.ledger.transaction import UserTransaction

Everyone = Callable[[], Iterable[UserTransaction]]


def add_branches_and_wipes(db: Connection) -> None:
    """Format 2. The records' new fields have defaults, so no content is rewritten."""
    _add_columns(db, items.c.content, items.c.aside, purges.c.wipe, purges.c.erased)
    db.execute(items.update().values(content=items.c.version))
    db.exec_driver_sql("ALTER TABLE keepwell_users DROP COLUMN version")
    db.exec_driver_sql("DROP INDEX keepwell_items_by_version")
    schema.items_in_order.create(db)
    schema.starts.create(db)


def add_statements(db: Connection) -> None:
    """Format 3."""
    _add_columns(db, items.c.parent, items.c.said, purges.c.in_use)
    db.exec_driver_sql("DROP INDEX keepwell_items_due")
    schema.items_due.create(db)
    schema.items_by_age.create(db)
    schema.namespaces.create(db)


def add_ages(db: Connection) -> None:
    """Format 4. Earlier formats didn't note a thread's age, so that counts from now."""
    schema.scopes.create(db)
    _add_columns(db, items.c.expired, items.c.since, *purges.c["since", "expired_before", "by_age"])
    schema.facts_in_order.create(db)
    db.execute(purges.update().where(purges.c.in_use).values(since=time.time()))


# Append only.
MIGRATIONS = [add_branches_and_wipes, add_statements, add_ages]


def latest() -> int:
    return len(MIGRATIONS) + 1


def pending(db: Connection) -> bool:
    """Whether the store is new or outdated. Writes nothing."""
    return not inspect(db).has_table(settings.name) or _format(db) < latest()


def create_tables(db: Connection) -> bool:
    """Gives a new store today's tables, so it needs no migration. Says whether it was new."""
    if is_new := not inspect(db).has_table(settings.name):
        schema.metadata.create_all(db)
        db.execute(settings.insert().values(name="format", value=str(latest())))
    return is_new


def migrate(db: Connection, everyone: Everyone) -> None:
    """Brings a store up to date in the caller's transaction, so a failure changes nothing."""
    found = _format(db)
    for step in MIGRATIONS[found - 1 :]:
        step(db)
    # Records are read and written by today's code, so they wait until the tables are today's.
    for transaction in everyone():
        if found < 4:
            format3.take_out_what_is_retired(transaction)
        if found < 3:
            format2.upgrade_user(transaction)
        if found < 4:
            format3.upgrade_user(transaction)
    db.execute(settings.update().filter_by(name="format").values(value=str(latest())))


def _format(db: Connection) -> int:
    found = int(db.execute(select(settings.c.value).filter_by(name="format")).scalar_one())
    if found > latest():
        raise StoreError(
            f"This store has format {found}, from a newer version of Keepwell; "
            f"this version reads up to format {latest()}. Upgrade Keepwell to open it."
        )
    return found


def _add_columns(db: Connection, *columns: Column[Any]) -> None:
    for column in columns:
        definition = CreateColumn(column).compile(db)
        db.exec_driver_sql(f"ALTER TABLE {column.table.name} ADD COLUMN {definition}")
