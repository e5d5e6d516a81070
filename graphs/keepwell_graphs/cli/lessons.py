"""`keepwell lessons`, and the commands under it."""

from typing import Annotated

import typer

from keepwell_graphs.cli import display, terminal
from keepwell_graphs.cli.options import Json, OwnUser, User, Yes, memory_of, open_memory
from keepwell_graphs.settings import LOCAL_USER

app = typer.Typer()


@app.callback(invoke_without_command=True)
def lessons(context: typer.Context, user: User = LOCAL_USER, json: Json = False) -> None:
    """List what the agent has learned and who has a copy, or add, share or withdraw a lesson."""
    context.obj = user
    if context.invoked_subcommand:
        return
    with memory_of(user) as memory:
        listed = [(each, memory.shared_copies(each.id)) for each in memory.lessons(ended=True)]
    if json:
        return display.as_json([display.plain(each) | {"shared": by} for each, by in listed])
    if not listed:
        terminal.note("There is no lesson.")
    for lesson, copies in listed:
        display.lesson(lesson, copies)


@app.command()
def add(
    context: typer.Context,
    when: str,
    do: str,
    seen: Annotated[str | None, typer.Option(help="The call and result that showed it.")] = None,
    user: OwnUser = None,
    json: Json = False,
) -> None:
    """Store a lesson: a situation, and what to do in it."""
    with memory_of(user or context.obj) as memory:
        lesson = memory.learn(when, do, seen=seen)
    if json:
        display.as_json(lesson)
    elif lesson:
        display.lesson(lesson, {})


@app.command()
def share(
    context: typer.Context,
    id: str,
    to: Annotated[str, typer.Option(help="The shared scope.")],
    seen: Annotated[bool, typer.Option("--seen", help="With what was seen, too.")] = False,
    user: OwnUser = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Copy a lesson to a team. It shows all that they would get, and asks."""
    with open_memory() as memory:
        owner = memory.user(user or context.obj)
        copy = owner.share(id, to=to, seen=seen, dry_run=True)
        if not yes:
            terminal.ask(display.parts_of(copy))
            terminal.confirm(f"Give this to everyone who reads {to!r}?")
        copy = owner.share(id, to=to, seen=seen)
    display.as_json(copy) if json else terminal.out(f"Shared with {to!r}.")
    if to not in memory.shared:
        terminal.note(f"An agent reads it only if its KEEPWELL_SHARED or `shared` has {to!r}.")


@app.command()
def withdraw(
    context: typer.Context,
    id: str,
    scope: Annotated[str | None, typer.Option("--from", help="Only from this scope.")] = None,
    user: OwnUser = None,
    json: Json = False,
) -> None:
    """Destroy a lesson's shared copies. The lesson itself stays."""
    with memory_of(user or context.obj) as memory:
        scopes = memory.withdraw(id, scope=scope)
    if json:
        return display.as_json(scopes)
    names = ", ".join(map(repr, scopes))
    terminal.out(f"Withdrawn from {names}." if scopes else "There was no such copy.")
