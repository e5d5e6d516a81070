"""The agent's memory tools, for any MCP client."""

import secrets
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from keepwell_agent.tools import TOOLS, Ids, Sentences, forget_memory, set_up
from keepwell_agent.turn import confirmation
from keepwell_agent.turn.client import ClientTurn
from keepwell_agent.turn.toolbox import arguments_of, declare
from keepwell_memory import Checklist, InvalidInputError, KeepwellError, Memory, Receipt

CLIENT = "an MCP client"
"""The source of what a client saves."""
ASK_FIRST = (
    "Nothing is forgotten yet. Show the user this list. Only if they agree, call again with the "
    'same ids and confirm="{code}". To add an unticked item, start again with its id among the ids.'
)


def server(
    memory: Memory, user: str, purge: Callable[[Receipt], Receipt] = lambda receipt: receipt
) -> MCPServer:
    """A server for the memory of `user`. `purge` takes what is forgotten out of checkpoints."""
    setup, listed = set_up(memory)[0], dict[str, tuple[object, Checklist]]()
    mcp = MCPServer("keepwell", instructions="The long-term memory of the user you talk to.")

    def forget(
        turn: ClientTurn,
        ids: Ids,
        quote: Sentences = None,
        confirm: Annotated[
            str | None, "The code from the first call, once the user agrees."
        ] = None,
    ) -> str:
        ids = list(map(turn.user.resolve, ids))
        asked = set(ids), quote or None
        if confirm not in listed:
            result: Checklist | Receipt = confirmation.listed(turn.user, [(ids, quote)])
        elif listed[confirm][0] != asked:
            raise InvalidInputError("Nothing is forgotten: that code is for other ids or words.")
        else:
            result = listed.pop(confirm)[1].confirm(turn.user)
        if isinstance(result, Receipt):
            return confirmation.done(purge(result))
        listed[code := secrets.token_hex(4)] = asked, result
        lines = [f"{line} [id {id}]" for id, line in result.lines(turn.user).items()]
        return "\n".join([*lines, *result.remarks(turn.user), ASK_FIRST.format(code=code)])

    for tool in TOOLS:
        function = forget if tool is forget_memory else tool
        mcp.add_tool(
            _without_the_turn(function, lambda: ClientTurn(setup, user, CLIENT)),
            name=tool.__name__,
            description=tool.__doc__,
            annotations=ToolAnnotations(destructive_hint=tool is forget_memory),
        )

    @mcp.resource("keepwell://profile", mime_type="text/plain")
    def profile() -> str:
        """What always matters about this user, and their standing instructions."""
        return memory.user(user).profile()

    return mcp


def _without_the_turn(function: Callable[..., str], turn: Callable[[], ClientTurn]) -> Any:
    def run(**arguments: Any) -> str:
        try:
            return function(turn(), **arguments)
        except KeepwellError as error:
            raise ToolError(str(error)) from None

    declare(run, [p.replace(annotation=_described(p.annotation)) for p in arguments_of(function)])
    return run


def _described(annotation: Any) -> Any:
    """LangChain takes a bare text for a description, and Pydantic a `Field`."""
    if get_origin(annotation) is not Annotated:
        return annotation
    kind, description = get_args(annotation)
    return Annotated[kind, Field(description=description)]
