"""The checkpointer that the settings ask for: at KEEPWELL_THREADS_URL, or beside the ledger."""

from contextlib import AbstractAsyncContextManager, AbstractContextManager
from importlib import import_module
from types import ModuleType
from typing import cast

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from keepwell_agent.upkeep.savers import Saver
from keepwell_graphs.settings import Settings
from keepwell_graphs.threads.serde import CIPHER, Compressed, Sealed
from keepwell_memory import Memory, SetupError
from keepwell_memory.connections import is_folder, is_postgres


def open_async(memory: Memory, settings: Settings) -> AbstractAsyncContextManager[Saver]:
    opened = _backend(settings).open_async(settings, serializer(memory))
    return cast(AbstractAsyncContextManager[Saver], opened)


def open_sync(memory: Memory, settings: Settings) -> AbstractContextManager[Saver]:
    opened = _backend(settings).open_sync(settings, serializer(memory))
    return cast(AbstractContextManager[Saver], opened)


def serializer(memory: Memory) -> SerializerProtocol:
    """A serializer for any checkpointer's `serde=`.

    It compresses, and encrypts if `memory` has a key.
    """
    cipher = memory.thread_cipher
    return EncryptedSerializer(Sealed(cipher), Compressed()) if cipher else Compressed()


def encrypt_old(memory: Memory, settings: Settings) -> None:
    """Encrypts the checkpoints from before the store had a key."""
    if cipher := memory.thread_cipher:
        _backend(settings).encrypt_old(settings, cipher.seal, CIPHER)


def _backend(settings: Settings) -> ModuleType:
    """The module of this package that keeps threads where the settings say."""
    place = settings.threads_place
    if is_postgres(place):
        name = "postgres"
    elif place.startswith(("redis://", "rediss://", "valkey://", "valkeys://")):
        name = "redis"
    elif is_folder(place):
        name = "sqlite"
    else:
        raise SetupError(
            "KEEPWELL_THREADS_URL must be a folder, or a postgresql:// or redis:// URL."
        )
    try:
        return import_module(f"{__name__}.{name}")
    except ImportError as error:
        raise SetupError(f"These threads need Keepwell's `{name}` extra.") from error
