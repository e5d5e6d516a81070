"""The `keepwell` command. Each command parses, calls one thing, and prints."""

import sys
from typing import Annotated

import typer

from keepwell_graphs import chat as chatting
from keepwell_graphs import terminal
from keepwell_graphs.settings import LOCAL_USER, Settings
from keepwell_memory import KeepwellError, checks
from keepwell_memory.records import new_id

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

User = Annotated[str, typer.Option(help="Whose memory to use.")]


@app.callback()
def keepwell() -> None:
    """An agent that remembers."""


@app.command()
def chat(
    user: User = LOCAL_USER,
    thread: Annotated[str | None, typer.Option(help="Go on with this thread.")] = None,
) -> None:
    """Talk to the agent, or pipe it one message a line."""
    if not chatting.chat(Settings.read(), user, checks.name(thread or new_id(), "The thread")):
        raise typer.Exit(1)


def main() -> None:
    terminal.set_up()
    try:
        app()
    except (KeepwellError, OSError) as error:
        terminal.fail(error)
        sys.exit(1)
