"""Threads in Redis or Valkey, where they expire. This saver needs no search module."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph_checkpoint_aws.checkpoint.valkey import AsyncValkeySaver, ValkeySaver
from valkey import Valkey, exceptions
from valkey.asyncio import Valkey as AsyncValkey

from keepwell_graphs.settings import Settings
from keepwell_memory import StoreError

_CLIENT: dict[str, Any] = {
    "socket_timeout": 10,
    "socket_connect_timeout": 10,
    "retry_on_error": [exceptions.ConnectionError],  # Once, for a connection that has gone stale.
}


@asynccontextmanager
async def open_async(
    settings: Settings, serde: SerializerProtocol | None
) -> AsyncIterator[AsyncValkeySaver]:
    with _failing_clearly():
        client = AsyncValkey.from_url(settings.threads_place, **_CLIENT)
        await client.ping()
    async with client:
        yield AsyncValkeySaver(client, ttl=_seconds(settings), serde=serde)


@contextmanager
def open_sync(settings: Settings, serde: SerializerProtocol | None) -> Iterator[ValkeySaver]:
    with _failing_clearly():
        client = Valkey.from_url(settings.threads_place, **_CLIENT)
        client.ping()
    with client:
        yield ValkeySaver(client, ttl=_seconds(settings), serde=serde)


def encrypt_old(settings: Settings, seal: Callable[[bytes], bytes], cipher: str) -> None:
    """Encrypts nothing: it raises `StoreError` if Redis has a thread that isn't encrypted."""
    with open_sync(settings, None) as saver:
        for key in saver.client.scan_iter("checkpoint:{*", count=1_000):
            value = saver.client.get(key)
            if value and f'+{cipher}"'.encode() not in value:
                raise StoreError(
                    "The ledger is encrypted, but Redis has older threads that are not. They stay "
                    "readable until they expire; delete them there to be rid of them now."
                )


@contextmanager
def _failing_clearly() -> Iterator[None]:
    try:
        yield
    except exceptions.ValkeyError as error:
        raise StoreError(f"The threads' Redis failed: {error}") from None
    except ValueError:  # Its message may quote the password.
        raise StoreError("The Redis URL is malformed. Are its special signs escaped?") from None


def _seconds(settings: Settings) -> int:
    return max(1, round(settings.threads_days * 86_400))
