"""In-memory Chroma collections that are Keepwell's own. Slow to import, so imported on use."""

import ctypes
import os
import threading
import weakref

from chromadb import Collection
from chromadb.api import ServerAPI
from chromadb.api.client import Client
from chromadb.config import Settings, System
from langchain_chroma import Chroma

from keepwell_memory.records import new_id

COLLECTIONS_PER_CLIENT = 16
"""Chroma frees a collection only with its client, which goes when its last view is evicted."""

_lock = threading.Lock()
_open: "weakref.WeakKeyDictionary[Client, int]" = weakref.WeakKeyDictionary()
_systems: "weakref.WeakSet[System]" = weakref.WeakSet()


class _PrivateClient(Client):
    """A client with a system of its own.

    `EphemeralClient`s share one system: a host app's would see our data, or clash with ours.
    """

    def __init__(self) -> None:
        settings = Settings(
            chroma_api_impl="chromadb.api.rust.RustBindingsAPI",
            is_persistent=False,
            anonymized_telemetry=False,
        )
        system = System(settings)
        self._server = system.instance(ServerAPI)  # type: ignore[type-abstract]
        system.start()
        _systems.add(system)


def new_collection() -> Collection:
    with _lock:
        roomy = (client for client, used in _open.items() if used < COLLECTIONS_PER_CLIENT)
        client = next(roomy, None) or _PrivateClient()
        _open[client] = _open.get(client, 0) + 1
    store = Chroma(new_id(), client=client, collection_configuration={"hnsw": {"space": "ip"}})
    # The store's own methods can't add ready vectors, and take twice as long to fetch documents.
    return store._collection


def _keep_forever() -> None:
    """Keeps a forked child from freeing Chroma's systems, even at exit.

    Freeing a system waits for its threads, which the child lacks.
    """
    for system in _systems:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(system))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_forever)
