"""The commands that ask the graph."""

from typing import Annotated

import typer

from keepwell_graphs.cli import display, pictures, terminal
from keepwell_graphs.cli.options import AsOf, Json, User, memory_of
from keepwell_graphs.settings import LOCAL_USER

app = typer.Typer()

Mermaid = Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid diagram.")]


@app.command()
def impact(
    entity: str,
    user: User = LOCAL_USER,
    as_of: AsOf = None,
    mermaid: Mermaid = False,
    json: Json = False,
) -> None:
    """Show everything that depends on an entity, and who owns it, as a tree."""
    with memory_of(user) as memory:
        name = memory.entity(entity).name
        affected = memory.impact(entity, as_of=as_of)
    if json:
        return display.as_json(affected)
    terminal.out((pictures.mermaid if mermaid else pictures.tree)(name, affected))
    terminal.note(f"Affected: {len(affected):,}." if affected else "Nothing known depends on it.")


@app.command()
def dependencies(
    entity: str,
    user: User = LOCAL_USER,
    as_of: AsOf = None,
    mermaid: Mermaid = False,
    json: Json = False,
) -> None:
    """Show everything that an entity needs, and who owns it, as a tree."""
    with memory_of(user) as memory:
        name = memory.entity(entity).name
        needed = memory.dependencies(entity, as_of=as_of)
    if json:
        return display.as_json(needed)
    terminal.out((pictures.mermaid if mermaid else pictures.tree)(name, needed))
    terminal.note(f"Needed: {len(needed):,}." if needed else "It needs nothing known.")


@app.command()
def graph_changes(
    user: User = LOCAL_USER,
    since: Annotated[str | None, typer.Option(help="From this ISO 8601 time.")] = None,
    until: Annotated[str | None, typer.Option(help="Before this one.")] = None,
    json: Json = False,
) -> None:
    """List the edges that were added and ended, oldest first."""
    with memory_of(user) as memory:
        changes = memory.graph_changes(since=since, until=until)
    display.as_json(changes) if json else display.graph_changes(changes)
