"""The options that many commands take, and the memory that they name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from keepwell_graphs import models
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory, UserMemory

User = Annotated[str, typer.Option(help="Whose memory to use.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsOf = Annotated[str | None, typer.Option(help="As things stood at this ISO 8601 time.")]
OwnUser = Annotated[str | None, typer.Option(help="Whose memory to use.")]
Yes = Annotated[bool, typer.Option("--yes", help="Don't ask.")]


def open_memory() -> Memory:
    return models.open_memory(Settings.read())


@contextmanager
def memory_of(user: str) -> Iterator[UserMemory]:
    with open_memory() as memory:
        yield memory.user(user)
