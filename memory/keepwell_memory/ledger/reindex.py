"""Changing a store's embedder.

New vectors are written beside the old ones, and one transaction at the end switches to them. So the
store works meanwhile, and a run that was interrupted goes on where it stopped.
"""

from collections import defaultdict
from collections.abc import Callable

from sqlalchemy import Connection, func, select

from keepwell_memory.embeddings.embedder import Embedder
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import items, settings, users, vectors
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Indexed, searchable

Progress = Callable[[int, int], None]

BATCH = 128


def reindex(ledger: Ledger, embedder: Embedder, progress: Progress) -> int:
    """Embeds every text anew and switches to those vectors. Returns how many it embedded."""
    staged = f"staged {embedder.name}"
    done = 0
    while True:  # Once more for what was written meanwhile.
        with ledger.transaction(write=True, any_embedder=True) as db:
            if not (missing := _missing(db, ledger, staged)):
                ledger.database.sweep(db)
                _switch(db, staged, embedder.name)
                break
        total = done + sum(map(len, missing.values()))
        for user, ids in missing.items():
            for start in range(0, len(ids), BATCH):
                done += _stage(ledger, embedder, staged, user, ids[start : start + BATCH])
                progress(done, total)
    ledger.database.scrub(thoroughly=True)
    return done


def _stage(ledger: Ledger, embedder: Embedder, staged: str, user: str, ids: list[str]) -> int:
    """Writes new vectors for some of a user's items. Returns how many texts those are."""
    with ledger.transaction(any_embedder=True) as db:
        texts = _texts(ledger.for_user(db, user, any_embedder=True), ids)
    embedded = embedder.documents(list(texts.values()))
    with ledger.transaction(write=True, lock=ledger.keyring.digest(user), any_embedder=True) as db:
        transaction = ledger.for_user(db, user, any_embedder=True)
        # What was forgotten meanwhile must leave no vector.
        remaining = _texts(transaction, list(texts)).values()
        transaction.put_vectors({text: embedded[text] for text in remaining}, staged)
    return len(texts)


def _texts(transaction: UserTransaction, ids: list[str]) -> dict[str, str]:
    found = transaction.get(ids).values()
    return {item.id: searchable(item) for item in found if isinstance(item, Indexed)}


def _missing(db: Connection, ledger: Ledger, staged: str) -> dict[str, list[str]]:
    """For each user, an item for each text that has no new vector yet."""
    has_vector = select(vectors.c.digest).filter_by(
        user_id=items.c.user_id, embedder=staged, digest=items.c.vector
    )
    missing = defaultdict(list)
    for user, id in db.execute(
        select(items.c.user_id, func.min(items.c.id))
        .where(items.c.vector.is_not(None), ~has_vector.exists())
        .group_by(items.c.user_id, items.c.vector)
    ):
        missing[user].append(id)
    name = select(users.c.name).filter_by
    return {
        ledger.cipher.unseal(db.execute(name(user_id=user)).scalar_one(), user).decode(): ids
        for user, ids in missing.items()
    }


def _switch(db: Connection, staged: str, name: str) -> None:
    db.execute(vectors.delete().where(vectors.c.embedder != staged))
    db.execute(vectors.update().values(embedder=name))
    db.execute(settings.update().filter_by(name="embedder").values(value=name))
