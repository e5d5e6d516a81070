"""Named steps that bring a store up to date. A store's format is how many of them it has had."""

from collections.abc import Callable

from sqlalchemy import Connection, inspect, select
from sqlalchemy.schema import CreateColumn

from keepwell_memory.errors import StoreError
from keepwell_memory.ledger.schema import items, items_in_order, metadata, purges, settings, starts


def create_tables(db: Connection) -> None:
    """As they are today, so a new store needs none of the later steps."""
    metadata.create_all(db)
    db.execute(settings.insert().values(name="format", value="0"))


def add_branches_and_wipes(db: Connection) -> None:
    """Format 2. The records' new fields have defaults, so no content is rewritten."""
    for column in (items.c.content, items.c.aside, purges.c.wipe, purges.c.erased):
        definition = CreateColumn(column).compile(db)
        db.exec_driver_sql(f"ALTER TABLE {column.table.name} ADD COLUMN {definition}")
    db.execute(items.update().values(content=items.c.version))
    db.exec_driver_sql("ALTER TABLE keepwell_users DROP COLUMN version")
    db.exec_driver_sql("DROP INDEX keepwell_items_by_version")
    items_in_order.create(db)
    starts.create(db)


# Append only.
MIGRATIONS: list[Callable[[Connection], None]] = [create_tables, add_branches_and_wipes]


def pending(db: Connection) -> list[Callable[[Connection], None]]:
    """The steps that this store still needs. Writes nothing."""
    if not inspect(db).has_table(settings.name):
        return [create_tables]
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
