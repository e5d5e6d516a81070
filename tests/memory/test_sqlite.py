import os
import random
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from keepwell_memory import Entity, Memory, StoreError
from keepwell_memory.ledger.formats import migrations


def test_a_newer_store_is_refused_untouched(store):
    Memory.open(store).close()
    with closing(sqlite3.connect(store / "ledger.db")) as db, db:
        db.execute("UPDATE keepwell_settings SET value = '99' WHERE name = 'format'")
    before = (store / "ledger.db").read_bytes()
    with pytest.raises(StoreError, match="format 99, from a newer version"):
        Memory.open(store)
    assert (store / "ledger.db").read_bytes() == before


def test_a_migration_runs_once_and_whole(store, monkeypatch):
    def add_table(db):
        db.exec_driver_sql("CREATE TABLE notes (id TEXT)")

    def fail(db):
        db.exec_driver_sql("no such statement")

    Memory.open(store).close()
    released = migrations.MIGRATIONS
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, add_table, fail])
    with pytest.raises(StoreError, match="syntax error"):
        Memory.open(store)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, add_table])
    for _ in range(2):
        Memory.open(store).close()
    with closing(sqlite3.connect(store / "ledger.db")) as db:
        assert db.execute("SELECT * FROM notes").fetchall() == []


def test_the_store_remembers_its_embedder(store):
    Memory.open(store).close()
    with pytest.raises(StoreError, match=r"MiniLM.*DeterministicFakeEmbedding.*keepwell reindex"):
        Memory.open(store, embedder=DeterministicFakeEmbedding(size=384))


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=r"Can't keep a store in .*file"):
        Memory.open(tmp_path / "file" / "store")


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_the_files_are_private(ana, store):
    ana.remember("secret")
    assert {path.stat().st_mode & 0o077 for path in [store, *store.iterdir()]} == {0}


def test_no_stale_copy_is_left_in_a_page_that_was_rebalanced(ana, store):
    rng, live = random.Random(0), []
    for round in range(40):
        ids = [f"{round}-{n}" for n in range(300)]
        items = [Entity(id=id, name=f"zq{id}x" + "." * rng.choice([9, 99, 700])) for id in ids]
        rng.shuffle(live := live + items)
        with ana._store.write() as transaction:
            transaction.put([*items, *(replace(item, type="t" * round) for item in live[:100])])
            transaction.destroy(live[-150:])
        live = live[:-150]
    ana.forget(live[0].id)
    left = set(re.findall(r"zq([\d-]+)x", (store / "ledger.db").read_text("latin-1")))
    assert left == {item.id for item in live[1:]}
