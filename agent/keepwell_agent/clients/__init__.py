"""The memory tools as plain functions, for a loop or a protocol of your own."""

import secrets
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any, NamedTuple

from keepwell_agent.clients.turn import ClientTurn
from keepwell_agent.toolbox import confirmation
from keepwell_agent.toolbox.wrapping import arguments_of, declare
from keepwell_agent.tools import TOOLS, Ids, Sentences, forget_memory, save_fact, set_up
from keepwell_memory import Checklist, InvalidInputError, Memory, Receipt

ASK_FIRST = (
    "Nothing is forgotten yet. Show the user this list. Only if they agree, call again with the "
    'same arguments and confirm="{code}". To add an unticked item, start again with its id among '
    "the ids. To spare a ticked one, start again with its id in `keep`."
)
MOST_LISTS = 1_000
"""How many lists may wait to be confirmed, of all users together."""

_REQUEST_ID = Parameter(
    "request_id",
    Parameter.POSITIONAL_OR_KEYWORD,
    default=None,
    annotation=Annotated[str | None, "Any unique text. A retry with the same one adds nothing."],
)


class _Listed(NamedTuple):
    """A list that a client was given, and the arguments that it was for."""

    arguments: object
    checklist: Checklist


def client_tools(
    memory: Memory,
    user: str | Callable[[], str],
    *,
    client: str = "a client",
    purge: Callable[[Receipt], Receipt] = lambda receipt: receipt,
) -> dict[str, Callable[..., str]]:
    """By name, the memory tools as plain functions. What they save is taken on the caller's word.

    `forget_memory` first gives a list and a code, and forgets when it is called with that code.

    Args:
        memory: The store.
        user: Whose memory they work on, or a function that says so at each call.
        client: The `source` of what they save.
        purge: Takes what is forgotten out of checkpoints at once. Otherwise upkeep does.
    """
    setup = set_up(memory)[0]
    waiting: dict[tuple[str, str], _Listed] = {}

    def forget(
        turn: ClientTurn,
        ids: Ids,
        quote: Sentences = None,
        keep: Annotated[list[str] | None, "The ids of listed items that are to stay."] = None,
        confirm: Annotated[
            str | None, "The code from the first call, once the user agrees."
        ] = None,
    ) -> str:
        arguments = set(map(turn.user.resolve, ids)), quote or None, set(keep or ())
        key = turn.user.id, confirm or ""
        if key not in waiting:
            result: Checklist | Receipt = confirmation.listed(turn.user, [(ids, quote)], keep or ())
        elif waiting[key].arguments != arguments:
            raise InvalidInputError("Nothing is forgotten: that code is for other ids or words.")
        else:
            result = waiting.pop(key).checklist.confirm(turn.user)
        if isinstance(result, Receipt):
            return confirmation.done(purge(result))
        if len(waiting) >= MOST_LISTS:
            waiting.pop(next(iter(waiting)), None)
        code = secrets.token_hex(4)
        waiting[turn.user.id, code] = _Listed(arguments, result)
        lines = [f"{line} [id {id}]" for id, line in result.lines(turn.user).items()]
        return "\n".join([*lines, *result.remarks(turn.user), ASK_FIRST.format(code=code)])

    def without_the_turn(tool: Callable[..., str]) -> Callable[..., str]:
        function = forget if tool is forget_memory else tool

        def run(**arguments: Any) -> str:
            turn = ClientTurn(setup, user() if callable(user) else user, client)
            turn.call_id = arguments.pop(_REQUEST_ID.name, None)
            return function(turn, **arguments)

        more = [_REQUEST_ID] if tool is save_fact else []
        declare(run, [*arguments_of(function), *more])
        run.__name__, run.__doc__ = tool.__name__, tool.__doc__
        return run

    return {tool.__name__: without_the_turn(tool) for tool in TOOLS}
