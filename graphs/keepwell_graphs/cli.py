"""The `keepwell` command. Each command parses, calls one thing, and prints."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from keepwell_graphs import display, models, terminal
from keepwell_graphs.settings import LOCAL_USER, Settings
from keepwell_memory import Memory, UserMemory, checks, pictures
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
def ingest(
    paths: list[Path],
    user: User = LOCAL_USER,
    origin: Annotated[str | None, typer.Option(help="A lasting name for these files.")] = None,
    at: Annotated[str | None, typer.Option(help="When they took effect, if not now.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing.")] = False,
    json: Json = False,
) -> None:
    """Read Compose, Kubernetes, AsyncAPI and OpenAPI files into the graph."""
    with _memory_of(user) as memory:
        report = memory.ingest(paths, origin=origin, at=at, dry_run=dry_run)
    display.as_json(report) if json else display.report(report, dry_run)


@app.command()
def impact(
    entity: str,
    user: User = LOCAL_USER,
    as_of: AsOf = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid diagram.")] = False,
    json: Json = False,
) -> None:
    """Show everything that depends on an entity, as a tree."""
    with _memory_of(user) as memory:
        name, affected = memory.entity(entity).name, memory.impact(entity, as_of=as_of)
    if json:
        display.as_json(affected)
    else:
        display.picture(pictures.mermaid if mermaid else pictures.tree, name, affected)


@app.command()
def reindex() -> None:
    """Embed the whole store anew, with KEEPWELL_EMBEDDER or else the default embedder."""
    settings = Settings.read()
    with terminal.progress("Embedding") as progress:
        count = Memory.reindex(settings.url, models.embedder(settings), progress=progress)
    terminal.note(f"Reindexed {count:,} texts.")
