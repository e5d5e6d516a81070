"""Adding or changing a store's key. It is one transaction, so an interruption changes nothing."""

from sqlalchemy import Column, Connection, bindparam, select, tuple_

from keepwell_memory.ledger.encryption import Cipher, Keyring
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import contents, purges, settings, users, vectors

SEALED = (users.c.name, contents.c.body, vectors.c.data, purges.c.body)
PAGE = 2_000


def rekey(ledger: Ledger, key: str) -> None:
    keyring = Keyring.new(key, ledger.keyring)
    with ledger.transaction(write=True, any_embedder=True) as db:
        ledger.database.sweep(db)
        for column in SEALED:
            _reseal(db, column, ledger.cipher, Cipher(keyring.content))
        db.execute(settings.update().filter_by(name="keyring").values(value=keyring.lock(key)))
    ledger.database.scrub(thoroughly=True)


def _reseal(db: Connection, column: Column[bytes], old: Cipher, new: Cipher) -> None:
    keys = list(column.table.primary_key)
    query = select(*keys, column).where(column.is_not(None)).order_by(*keys).limit(PAGE)
    update = column.table.update().where(*(key == bindparam(f"_{key.name}") for key in keys))
    rows = db.execute(query).all()
    while rows:
        resealed = [
            {f"_{key.name}": value for key, value in zip(keys, row, strict=False)}
            | {column.name: new.seal(old.unseal(row[-1], row.user_id), row.user_id)}
            for row in rows
        ]
        db.execute(update, resealed)
        rows = db.execute(query.where(tuple_(*keys) > tuple(rows[-1][:-1]))).all()
