"""A Chroma server that all processes share. It has ids and vectors, and the ledger can refill it.

It is reached over its HTTP API, because Chroma's own client can't be given a timeout.
"""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import httpx
from sqlalchemy import select

from keepwell_memory.embeddings.embedder import MAX_PASSAGES
from keepwell_memory.embeddings.minilm import Vectors
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ledger.databases.base import upsert
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import settings, stale_vectors, vectors
from keepwell_memory.process import forks
from keepwell_memory.views.vectors import UnavailableError

COLLECTIONS = 64
"""How many collections the users share. Each takes four of the server's file descriptors."""
TIMEOUT = 3
RETRY_AFTER = 5
RECHECK_AFTER = 300
_API = "/api/v2/tenants/default_tenant/databases/default_database"

log = logging.getLogger(__name__)


class ChromaServer:
    def __init__(self, url: str, ledger: Ledger) -> None:
        if not url.startswith(("http://", "https://")):
            raise InvalidInputError("The Chroma server's URL must begin with http:// or https://.")
        try:
            api = httpx.URL(url.rstrip("/") + _API)
        except httpx.InvalidURL:  # Its message may quote the password.
            raise InvalidInputError("The Chroma server's URL is malformed.") from None
        auth = (api.username, api.password) if api.userinfo else None  # httpx logs each URL.
        self.healthy = True
        self.ledger = ledger
        base_url = api.copy_with(userinfo=b"")
        self._new_client = partial(httpx.Client, base_url=base_url, auth=auth, timeout=TIMEOUT)
        self._http: httpx.Client | None = self._new_client()
        forks.in_child(self._leave_connections)
        self._retry_at = 0.0
        self._ids: dict[int, str] = {}
        # From now on, forgetting in any process queues the vectors for deletion here.
        with ledger.transaction() as db:
            known = db.scalar(select(settings.c.value).filter_by(name="chroma"))
        if not known:
            with ledger.transaction(write=True) as db:
                upsert(db, settings, [{"name": "chroma", "value": "server"}])

    def call(self, user_id: str, action: str, **body: Any) -> Any:
        """Posts an action to the user's collection. Raises `UnavailableError` if that fails."""
        if time.monotonic() < self._retry_at:
            raise UnavailableError
        try:
            answer = self._request("POST", f"/{self._collection(user_id)}/{action}", body)
        except (httpx.HTTPError, ValueError, KeyError) as error:
            if self._retry_at == math.inf:  # It was closed under this request.
                raise UnavailableError from None
            status = None
            if isinstance(error, httpx.HTTPStatusError):
                status = error.response.status_code
            self._ids.clear()
            self.healthy = False
            # After a 404 the collection is gone, and the next call can make it again at once.
            wait = 0 if status == 404 else RETRY_AFTER
            self._retry_at = time.monotonic() + wait
            raise degraded(f"failed ({status or type(error).__name__})") from None
        if not self.healthy:
            log.info("The Chroma server answers again.")
        self.healthy = True
        return answer

    def drain(self) -> None:
        """Deletes the vectors of what was forgotten. If it can't, they stay queued."""
        with self.ledger.transaction() as db:
            queued = db.execute(select(stale_vectors)).all()
        with suppress(UnavailableError):
            for row in queued:
                ids = [f"{row.user_id}:{row.digest.hex()}:{n}" for n in range(MAX_PASSAGES)]
                which: Any = {"ids": ids} if row.digest else {"where": {"user": row.user_id}}
                self.call(row.user_id, "delete", **which)
                with self.ledger.transaction(write=True, lock=bytes.fromhex(row.user_id)) as db:
                    db.execute(stale_vectors.delete().filter_by(id=row.id))

    def close(self) -> None:
        self._retry_at = math.inf
        if self._http:
            self._http.close()

    def _leave_connections(self) -> None:
        """In a forked child, drops the parent's connections. It makes its own if it needs any."""
        self._http = None

    def _collection(self, user_id: str) -> str:
        """The id of the collection that has a user's vectors. It is made if need be."""
        shard = int(user_id, 16) % COLLECTIONS
        id = self._ids.get(shard)
        if not id:
            name = f"keepwell-{self.ledger.keyring.digest('').hex()[:12]}-{shard}"
            wanted = {
                "name": name,
                "get_or_create": True,
                "metadata": {"embedder": self.ledger.embedder},
                "configuration": {"hnsw": {"space": "ip"}},
            }
            found = self._request("POST", "", wanted)
            if found["metadata"] != wanted["metadata"]:
                self._request("DELETE", f"/{name}", None)  # The store has been reindexed.
                found = self._request("POST", "", wanted)
            id = self._ids[shard] = found["id"]
        return str(id)

    def _request(self, method: str, path: str, body: Any) -> Any:
        self._http = self._http or self._new_client()
        send = partial(self._http.request, method, f"/collections{path}", json=body)
        answer = send()
        # Chroma fails a search that meets a write to the same collection, and then recovers.
        if answer.status_code == 500:
            answer = send()
        return answer.raise_for_status().json()


class OnServer:
    """One user's vectors on the Chroma server. A passage's id is the same in every process."""

    usable = True
    holds_the_gil = False

    def __init__(self, server: ChromaServer, user: str) -> None:
        self.loaded = 0
        self._server = server
        self._user = user
        self._user_id = server.ledger.keyring.digest(user).hex()
        self._there: set[str] | None = None
        self._passages: dict[str, list[int]] = defaultdict(list)
        self._expires = time.monotonic() + RECHECK_AFTER

    def add(self, batch: Vectors, keys: Sequence[str]) -> None:
        if self._there is None:
            self._there = self._stored()
            self._delete_dead(self._there)
        ids = {n: f"{self._user_id}:{key}" for n, key in enumerate(keys) if key}
        new = {id: n for n, id in ids.items() if id not in self._there}
        if new:
            owners = [{"user": self._user_id}] * len(new)
            embeddings = batch[list(new.values())].astype(float).round(5).tolist()
            self._call("upsert", ids=list(new), embeddings=embeddings, metadatas=owners)
            self._there.update(new)
            self._delete_dead(new)  # Another process may have forgotten some meanwhile.
        for n, id in ids.items():
            self._passages[id].append(self.loaded + n)
        self.loaded += len(batch)

    def discard(self, key: str) -> None:
        id = f"{self._user_id}:{key}"
        if len(self._passages.get(id, ())) < 2:
            self._passages.pop(id, None)
            if self._there:
                self._there.discard(id)

    def query(self, vector: Vectors, count: int) -> list[int]:
        if not self._server.healthy or time.monotonic() > self._expires:
            raise UnavailableError
        expected = min(count, len(self._passages))
        asked = {"query_embeddings": [vector.tolist()], "n_results": count, "include": []}
        [ids] = self._call("query", where={"user": self._user_id}, **asked)["ids"]
        if len(ids) < expected:
            # Among many that are much alike, its index leaves some vectors out of every search.
            ids = self._stored()
            if not ids.issuperset(self._passages):
                raise degraded("is behind")
        return [passage for id in ids for passage in self._passages.get(id, ())[-10:]]

    def _stored(self) -> set[str]:
        return set(self._call("get", where={"user": self._user_id}, include=[])["ids"])

    def _delete_dead(self, ids: Collection[str]) -> None:
        """Deletes from the server those of the passages whose vectors the ledger no longer has."""
        digests = {id: bytes.fromhex(id.split(":")[1]) for id in ids}
        with self._server.ledger.read(self._user) as transaction:
            stored = select(vectors.c.digest).where(transaction.owns(vectors))
            live = {
                row.digest for row in transaction.among(stored, vectors.c.digest, digests.values())
            }
        dead = [id for id, digest in digests.items() if digest not in live]
        for start in range(0, len(dead), 1_000):
            self._call("delete", ids=dead[start : start + 1_000])

    def _call(self, action: str, **body: Any) -> Any:
        return self._server.call(self._user_id, action, **body)


def degraded(why: str) -> UnavailableError:
    """Logs a warning, and returns the error to raise."""
    log.warning("Recall is degraded: the Chroma server %s, and an exact scan stands in.", why)
    return UnavailableError()
