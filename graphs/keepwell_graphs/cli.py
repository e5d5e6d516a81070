"""The `keepwell` command. Each command parses, calls one thing, and prints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from keepwell_graphs import display, models, terminal
from keepwell_graphs.settings import LOCAL_USER, Settings
from keepwell_memory import Memory, UserMemory, checks
from keepwell_memory.records import new_id

app = typer.Typer(
    help="An agent that remembers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

User = Annotated[str, typer.Option(help="Whose memory to use.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsOf = Annotated[str | None, typer.Option(help="As things stood at this ISO 8601 time.")]


@contextmanager
def _memory_of(user: str) -> Iterator[UserMemory]:
    with models.open_memory(Settings.read()) as memory:
        yield memory.user(user)


@app.command()
def chat(
    user: User = LOCAL_USER,
    thread: Annotated[str | None, typer.Option(help="Go on with this thread.")] = None,
) -> None:
    """Talk to the agent, or pipe it one message a line."""
    from keepwell_graphs.chat import chat

    if not chat(Settings.read(), user, checks.name(thread or new_id(), "The thread")):
        raise typer.Exit(1)


@app.command()
def recall(
    query: str,
    user: User = LOCAL_USER,
    limit: Annotated[int, typer.Option(help="How many hits.")] = 10,
    entity: Annotated[list[str] | None, typer.Option(help="Only what is near this entity.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Only facts with this tag.")] = None,
    as_of: AsOf = None,
    json: Json = False,
) -> None:
    """Show the best hits for a query, and why each one scored."""
    with _memory_of(user) as memory:
        hits = memory.recall(query, limit=limit, entities=entity or (), tags=tag or (), as_of=as_of)
    display.as_json(hits) if json else display.hits(hits)


@app.command()
def reindex() -> None:
    """Embed the whole store anew, with KEEPWELL_EMBEDDER or else the default embedder."""
    settings = Settings.read()
    with terminal.progress("Embedding") as progress:
        count = Memory.reindex(settings.url, models.embedder(settings), progress=progress)
    terminal.note(f"Reindexed {count:,} texts.")
