"""The shared scopes. The ledger keeps them, so that every process knows them, upkeep's too."""

from collections.abc import Iterable

from sqlalchemy import select

from keepwell_memory.ledger.databases.base import insert_new
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import scopes


def add(ledger: Ledger, users: Iterable[str]) -> None:
    """Notes that some users are shared scopes. It asks the ledger once a process for each."""
    new = {ledger.keyring.digest(user).hex() for user in users} - ledger.noted_scopes
    if new:
        with ledger.database.writing(bytes.fromhex(min(new))) as db:
            insert_new(db, scopes, [{"user_id": id} for id in sorted(new)])
        ledger.noted_scopes |= new


def remove(ledger: Ledger, user: str) -> None:
    id = ledger.keyring.digest(user).hex()
    with ledger.transaction(write=True) as db:
        db.execute(scopes.delete().filter_by(user_id=id))
    ledger.noted_scopes -= {id}


def among(ledger: Ledger, users: Iterable[str]) -> set[str]:
    """The ids among `users` that are shared scopes."""
    with ledger.transaction() as db:
        shared = set(db.scalars(select(scopes.c.user_id)))
    return {user for user in users if ledger.keyring.digest(user).hex() in shared}
