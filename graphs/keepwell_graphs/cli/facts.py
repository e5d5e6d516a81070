"""`keepwell facts`, and the commands under it."""

from decimal import Decimal
from typing import Annotated

import typer

from keepwell_graphs.cli import display
from keepwell_graphs.cli.options import AsOf, Json, OwnUser, User, memory_of
from keepwell_graphs.settings import LOCAL_USER

app = typer.Typer()


@app.callback(invoke_without_command=True)
def facts(
    context: typer.Context,
    user: User = LOCAL_USER,
    category: Annotated[str | None, typer.Option(help="Only these.")] = None,
    as_of: AsOf = None,
    json: Json = False,
) -> None:
    """List the facts that hold, or add, edit or retract one."""
    context.obj = user
    if not context.invoked_subcommand:
        with memory_of(user) as memory:
            held = memory.facts(category=category, as_of=as_of, findings=True)
        display.as_json(held) if json else display.facts(held)


@app.command()
def add(
    context: typer.Context,
    text: str,
    user: OwnUser = None,
    key: Annotated[str | None, typer.Option(help="A later fact with it replaces this.")] = None,
    category: Annotated[str | None, typer.Option(help="Such as health or work.")] = None,
    importance: Annotated[float, typer.Option(help="From 0.7, it is in every prompt.")] = 0.5,
    expires: Annotated[str | None, typer.Option(help="An ISO 8601 time.")] = None,
    topic: Annotated[str | None, typer.Option(help="The page that it is on.")] = None,
    value: Annotated[float | None, typer.Option(help="An amount, for the topic's total.")] = None,
    unit: Annotated[str | None, typer.Option(help="Of the amount, such as EUR.")] = None,
    json: Json = False,
) -> None:
    """Store a fact."""
    with memory_of(user or context.obj) as memory:
        fact = memory.remember(
            text,
            key=key,
            category=category,
            importance=importance,
            expires=expires,
            topic=topic,
            value=None if value is None else Decimal(str(value)),
            unit=unit,
        )
    display.as_json(fact) if json else display.facts([fact] if fact else [])


@app.command()
def edit(
    context: typer.Context, id: str, text: str, user: OwnUser = None, json: Json = False
) -> None:
    """Correct a fact. The old one stays as history."""
    with memory_of(user or context.obj) as memory:
        fact = memory.revise(id, text)
    display.as_json(fact) if json else display.facts([fact])


@app.command()
def retract(context: typer.Context, id: str, user: OwnUser = None) -> None:
    """End a fact or relation that is no longer true. It stays as history."""
    with memory_of(user or context.obj) as memory:
        memory.retract(id)
