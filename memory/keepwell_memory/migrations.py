"""Named steps that bring a store up to date. A store's format is how many of them it has had."""

from collections.abc import Callable

from sqlalchemy import Connection, inspect, select

from keepwell_memory.errors import StoreError
from keepwell_memory.schema import metadata, settings


def create_tables(db: Connection) -> None:
    metadata.create_all(db)
    db.execute(settings.insert().values(name="format", value="0"))


# Append only. A step that alters a table first freezes that table's old form in `create_tables`.
MIGRATIONS: list[Callable[[Connection], None]] = [create_tables]


def pending(db: Connection) -> list[Callable[[Connection], None]]:
    """The steps that this store still needs. Writes nothing."""
    if not inspect(db).has_table(settings.name):
        return MIGRATIONS
    found = int(db.execute(select(settings.c.value).filter_by(name="format")).scalar_one())
    if found > len(MIGRATIONS):
        raise StoreError(
            f"This store has format {found}, from a newer version of Keepwell; "
            f"this version reads up to format {len(MIGRATIONS)}. Upgrade Keepwell to open it."
        )
    return MIGRATIONS[found:]


def migrate(db: Connection) -> None:
    """Runs in the caller's transaction, so a step that fails leaves the store as it was."""
    for step in pending(db):
        step(db)
    db.execute(settings.update().filter_by(name="format").values(value=str(len(MIGRATIONS))))
