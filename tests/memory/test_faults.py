"""The promises in docs/deployment.md that concern the ledger."""

import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import psycopg
import pytest

import servers
from keepwell_memory import Fact, Memory, Message, StoreError, validation
from keepwell_memory.records.screening import Admitted
from servers import eventually
from support import said, texts

pytestmark = pytest.mark.slow

WRITER = """
import itertools, sys
from keepwell_memory import Memory
ana = Memory.open(sys.argv[1]).user("ana")
for n in itertools.count():
    ids = [f"{sys.argv[2]}{n}-{part}" for part in range(20)]
    ana.record([{"role": "user", "content": "the same note", "id": id} for id in ids])
    print(ids[0], flush=True)
"""


def assert_whole(user, acknowledged):
    """Each batch has 20 messages."""
    stored = {message.id for message in user.transcript("default")}
    assert set(acknowledged) <= stored
    assert stored == {f"{id.partition('-')[0]}-{part}" for id in stored for part in range(20)}
    assert stored == {hit.id for hit in user.recall("note", limit=len(stored) + 1)}


@pytest.mark.conformance
def test_writers_that_start_together_and_are_killed_lose_nothing(store):
    rng, acknowledged = random.Random(0), []
    for names in ("abc", "def"):
        command = [sys.executable, "-c", WRITER, store]
        writers = [
            subprocess.Popen([*command, n], stdout=subprocess.PIPE, text=True) for n in names
        ]
        for writer in writers:
            acknowledged.append(writer.stdout.readline().strip())
            time.sleep(rng.uniform(0, 0.05))
            writer.kill()
            acknowledged += writer.communicate()[0].split()
    with Memory.open(store) as memory:
        assert_whole(memory.user("ana"), acknowledged)


@pytest.mark.conformance
def test_of_two_writers_at_once_one_claim_holds(store):
    def both(change):
        def attempt(n):
            barrier.wait()
            with suppress(ValueError):
                return change(users[n], n)

        return list(filter(None, pool.map(attempt, (0, 1))))

    barrier, pool = threading.Barrier(2), ThreadPoolExecutor(2)
    with Memory.open(store) as one, Memory.open(store) as two:
        for round in range(10):
            users = [memory.user(str(round)) for memory in (one, two)]
            both(lambda user, n: user.remember(f"Lives in town {n}", key="home"))
            (fact,) = users[0].facts()
            assert (
                both(lambda user, n, id=fact.id: user.revise(id, f"Town {n}")) == users[1].facts()
            )
            both(lambda user, n: user.relate(["web-app", "WebApp"][n], "CALLS", "db"))
            assert len(users[0].relations()) == 1
            assert len(users[1].graph()) == 2


@pytest.mark.parametrize("fast_user", ["ana", "bo"])
def test_a_slow_transaction_is_seen_by_every_reader(postgres, fast_user):
    url = postgres.new_database()
    with Memory.open(url) as writer, Memory.open(url) as reader, ThreadPoolExecutor() as pool:

        def recalled():
            return {hit.text for name in ("ana", "bo") for hit in reader.user(name).recall("x")}

        slow = Message(thread="t", role="user", text="slow", at=validation.time(None))
        with writer.user("ana")._store.write(Admitted((slow,))) as transaction:
            transaction.put([slow])
            fast = pool.submit(writer.user(fast_user).record, [said("fast")])
            if fast_user == "bo":
                fast.result()
            assert recalled() == ({"fast"} if fast_user == "bo" else set())
        fast.result()
        assert recalled() == {"slow", "fast"}


class Traffic:
    """Batches written and read without pause. Any error but a `StoreError` fails the test."""

    def __init__(self, user):
        self.user, self.acknowledged, self.errors, self.over = user, [], [], threading.Event()

    def _run(self):
        for n in count():
            if self.over.wait(0.02):
                return
            try:
                batch = [said("the same note", id=f"{n}-{part}") for part in range(20)]
                self.acknowledged += self.user.record(batch)
                assert self.user.recall("note")
            except StoreError as error:
                self.errors.append(str(error))

    def goes_on(self):
        before = len(self.acknowledged)
        eventually(lambda: len(self.acknowledged) > before + 40 or self.running.done())

    def __enter__(self):
        self.running = ThreadPoolExecutor(1).submit(self._run)
        self.goes_on()
        return self

    def __exit__(self, *exception):
        self.over.set()
        self.running.result()
        assert_whole(self.user, self.acknowledged)


def test_postgres_restarts_in_the_middle_of_traffic(postgres):
    with Memory.open(postgres.new_database()) as memory, Traffic(memory.user("ana")) as traffic:
        postgres.kill()
        eventually(lambda: traffic.errors)
        postgres.start()
        traffic.goes_on()
    assert all(error.startswith("The store in PostgreSQL failed: ") for error in traffic.errors)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(2**20))
    return disk / "filler"


def test_a_full_disk_under_sqlite(small_disk):
    with Memory.open(small_disk / "store") as memory, Traffic(memory.user("ana")) as traffic:
        filler = fill(small_disk)
        assert "disk is full" in eventually(lambda: traffic.errors)[0]
        filler.unlink()
        traffic.goes_on()


def test_a_full_disk_under_postgres(postgres, small_disk):
    with (
        servers.Postgres(small_disk) as server,
        Memory.open(server.url()) as memory,
        Traffic(memory.user("ana")) as traffic,
    ):
        filler = fill(small_disk)
        assert "No space left" in eventually(lambda: traffic.errors)[0]
        filler.unlink()
        traffic.goes_on()


def test_a_store_moves_to_postgres_and_back(postgres, memory, tmp_path):
    for user in map(memory.user, ("ana", "bo")):
        user.record([said("Keep this"), said("Drop that", id="m2")])
        user.revise(user.remember(f"I am {user.id}").id, "I am another")
        user.relate("web", "CALLS", "db")
        user.forget("m2")
    memory.user("bo").erase()
    with Memory.open(postgres.new_database()) as moved, Memory.open(tmp_path / "back") as back:
        moved.restore(memory.export())
        back.restore(moved.export())
        assert list(back.export()) == list(memory.export())
        (ana := moved.user("ana")).record([said("Drop that", id="m2")])
        assert set(texts(ana.recall("x"))) == {"Keep this", "I am another"}


def test_an_apps_tables_and_password_are_left_alone(postgres):
    with psycopg.connect(url := postgres.new_database()) as db:
        db.execute("CREATE TABLE users (id int); CREATE TABLE settings (id int)")
    with Memory.open(url) as memory:
        assert isinstance(memory.user("ana").remember("x"), Fact)
    for bad in (f"127.0.0.1:{servers.free_port()}/x", "127.0.0.1/x?nonsense=1"):
        with pytest.raises(StoreError) as raised:
            Memory.open(f"postgresql://me:hunter2@{bad}")
        assert "hunter2" not in str(raised.value)


def test_a_database_with_no_encoding_works(postgres):
    with psycopg.connect(postgres.url(), autocommit=True) as db:
        db.execute("CREATE DATABASE bare ENCODING 'SQL_ASCII' TEMPLATE template0 LOCALE 'C'")
    with Memory.open(postgres.url("bare")) as memory:
        assert memory.user("zoë").record([said("Zürich", id="é")]) == ["é"]


def test_more_writers_than_connections_all_succeed(postgres):
    with Memory.open(postgres.new_database()) as memory, ThreadPoolExecutor(24) as pool:
        ana = memory.user("ana")
        list(pool.map(lambda n: ana.relate(f"worker-{n}", "CALLS", "hub"), range(96)))
        assert len(ana.relations()) == 96
