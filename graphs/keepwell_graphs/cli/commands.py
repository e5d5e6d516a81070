"""The `keepwell` command. Each command parses, calls one thing, and prints."""

from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from keepwell_graphs import models
from keepwell_graphs.cli import display, facts, graph, jobs, lessons, terminal
from keepwell_graphs.cli.options import AsOf, Json, User, Yes, memory_of, open_memory
from keepwell_graphs.settings import LOCAL_USER, Settings, reveal
from keepwell_memory import (
    By,
    Checklist,
    InvalidInputError,
    Memory,
    NotFoundError,
    SetupError,
    validation,
)
from keepwell_memory.records import new_id

app = typer.Typer(
    help="An agent that remembers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(facts.app, name="facts")
app.add_typer(lessons.app, name="lessons")
app.add_typer(graph.app)


def _version(wanted: bool) -> None:
    if wanted:
        terminal.out(f"keepwell {version('keepwell')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def chat(
    user: User = LOCAL_USER,
    thread: Annotated[str | None, typer.Option(help="Go on with this thread.")] = None,
) -> None:
    """Talk to the agent, or pipe it one message a line."""
    from keepwell_graphs.cli.chat import chat

    if not chat(Settings.read(), user, validation.name(thread or new_id(), "The thread")):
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
    with memory_of(user) as memory:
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
    """Read Compose, Kubernetes, AsyncAPI and OpenAPI into the graph, or documents for recall."""
    with memory_of(user) as memory:
        report = memory.ingest(paths, origin=origin, at=at, dry_run=dry_run)
    display.as_json(report) if json else display.report(report, dry_run)


@app.command()
def topics(
    name: Annotated[str | None, typer.Argument(help="Show this topic's facts and totals.")] = None,
    user: User = LOCAL_USER,
    tag: Annotated[str | None, typer.Option(help="Only facts with this tag.")] = None,
    since: Annotated[str | None, typer.Option(help="From this ISO 8601 time.")] = None,
    until: Annotated[str | None, typer.Option(help="Before this one.")] = None,
    by: Annotated[By | None, typer.Option(help="A total for each of these.")] = None,
    rename: Annotated[str | None, typer.Option(help="Rename it, or merge it into this.")] = None,
    json: Json = False,
) -> None:
    """List the topics, or show, total or rename one."""
    part: dict[str, Any] = {"tag": tag, "since": since, "until": until, "by": by}
    if not name and (rename or any(part.values())):
        raise InvalidInputError("Name the topic first.")
    with memory_of(user) as memory:
        if not name:
            display.as_json(memory.topics()) if json else display.topics(memory.topics())
        elif rename:
            memory.rename_topic(name, rename)
        elif not (held := memory.facts(topic=name, findings=True)):
            raise NotFoundError(f"No topic is called {name!r}. `keepwell topics` lists them.")
        elif json:
            display.as_json({"facts": held, "totals": memory.tally(name, **part)})
        else:
            terminal.out(
                memory.page(name, **part, budget=10**7) or "None of its facts is among those."
            )


@app.command()
def forget(
    ids: Annotated[list[str] | None, typer.Argument(help="From `recall` or `facts`.")] = None,
    thread: Annotated[str | None, typer.Option(help="Forget this whole conversation.")] = None,
    topic: Annotated[str | None, typer.Option(help="Forget this topic and its facts.")] = None,
    quote: Annotated[str | None, typer.Option(help="Only the sentences with these words.")] = None,
    keep: Annotated[list[str] | None, typer.Option(help="Spare the item with this id.")] = None,
    user: User = LOCAL_USER,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Destroy items, a conversation or a topic for good. It lists what would go, and asks."""
    with open_memory() as memory:
        handle = memory.user(user)
        checklist = Checklist.of(
            handle, ids or [], thread=thread, topic=topic, quote=quote, keep=keep or []
        )
        receipt = jobs.purged(memory, user, jobs.forget(handle, checklist, ask=not yes))
    display.as_json(receipt) if json else display.receipt(receipt)


@app.command()
def erase(user: User = LOCAL_USER, yes: Yes = False, json: Json = False) -> None:
    """Destroy all of a user's memory for good."""
    with open_memory() as memory:
        if not yes:
            terminal.confirm(f"Erase everything that is remembered of {user!r}?")
        receipt = jobs.purged(memory, user, memory.user(user).erase())
    display.as_json(receipt) if json else display.receipt(receipt)


@app.command()
def export(
    user: User = LOCAL_USER,
    all: Annotated[bool, typer.Option("--all", help="Every user, to move the store.")] = False,
    json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Print a user's whole memory, history included, as JSON Lines."""
    with open_memory() as memory:
        display.as_json_lines((memory if all else memory.user(user)).export())


@app.command()
def backup(folder: Path) -> None:
    """Copy a SQLite store to a new or empty folder. It may be in use meanwhile."""
    with open_memory() as memory:
        memory.backup(folder)
    terminal.note(f"Backed up to {folder}.")


@app.command("import")
def import_(
    files: list[Path],
    user: User = LOCAL_USER,
    me: Annotated[str | None, typer.Option(help="Your name or id in a file of several.")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="If its dates don't tell.")
    ] = None,
) -> None:
    """Bring in the export of an assistant, a messenger or a memory store. Safe to run again."""
    with open_memory() as memory:
        if not jobs.import_files(memory, user, files, me, day_first):
            raise typer.Exit(1)


@app.command()
def browse(
    user: User = LOCAL_USER,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, a free one.")] = 0,
) -> None:
    """See and change what is remembered, on a local page."""
    with open_memory() as memory:
        jobs.browse(memory, user, port)


@app.command()
def mcp(user: User = LOCAL_USER) -> None:
    """Serve the memory tools to an MCP client, on standard input and output."""
    if not find_spec("mcp"):
        raise SetupError("Install Keepwell with its `mcp` extra.")
    from keepwell_graphs.mcp import server

    with open_memory() as memory:
        server(memory, memory.user(user).id, partial(jobs.purged, memory, user)).run()


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8420,
    host: Annotated[str, typer.Option(help="Any other needs authentication.")] = "127.0.0.1",
    user: Annotated[str, typer.Option(help="Whose memory, with no authentication.")] = LOCAL_USER,
) -> None:
    """Serve memory over HTTP, with MCP at /mcp, and run upkeep."""
    jobs.serve(Settings.read(), host, port, user)


@app.command()
def status(
    user: Annotated[str | None, typer.Option(help="Only this user.")] = None, json: Json = False
) -> None:
    """Show the store's size, upkeep's backlog, the purges that wait and today's usage."""
    with open_memory() as memory:
        found = memory.status(user)
    display.as_json(found) if json else display.status(found)


@app.command()
def upkeep(
    user: Annotated[str | None, typer.Option(help="Only this user.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep running, for all users.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what KEEPWELL_KEEP_DAYS would take.")
    ] = False,
    json: Json = False,
) -> None:
    """Destroy what is too old, purge forgotten text from threads, and extract and review facts."""
    if dry_run:
        with open_memory() as memory:
            receipts = memory.expire(user, dry_run=True)
            return display.as_json(receipts) if json else display.too_old(memory, receipts)
    report = jobs.upkeep(Settings.read(), user, watch)
    display.as_json(report) if json else display.upkeep(report)
    if report["problems"]:
        raise typer.Exit(1)


@app.command()
def rekey() -> None:
    """Encrypt the store with KEEPWELL_KEY. If it has a key already, that is KEEPWELL_OLD_KEY."""
    jobs.rekey(Settings.read())
    terminal.note("The store is encrypted with KEEPWELL_KEY.")


@app.command()
def reindex() -> None:
    """Embed the whole store anew, with KEEPWELL_EMBEDDER or else the multilingual model."""
    settings = Settings.read()
    with terminal.progress("Embedding") as [progress]:
        count = Memory.reindex(
            settings.url, models.embedder(settings), key=reveal(settings.key), progress=progress
        )
    terminal.note(f"Reindexed {count:,} texts.")
