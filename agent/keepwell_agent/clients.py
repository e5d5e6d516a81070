"""The memory tools as plain functions, for a loop or a protocol of your own."""

import secrets
from collections.abc import Callable
from typing import Annotated, Any

from keepwell_agent.tools import TOOLS, Ids, Sentences, forget_memory, set_up
from keepwell_agent.turn import confirmation
from keepwell_agent.turn.client import ClientTurn
from keepwell_agent.turn.toolbox import arguments_of, declare
from keepwell_memory import Checklist, InvalidInputError, Memory, Receipt

ASK_FIRST = (
    "Nothing is forgotten yet. Show the user this list. Only if they agree, call again with the "
    'same ids and confirm="{code}". To add an unticked item, start again with its id among the ids.'
)
MOST_LISTS = 1_000
"""That wait to be confirmed, of all users together."""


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
    setup, listed = set_up(memory)[0], dict[tuple[str, str | None], tuple[object, Checklist]]()

    def forget(
        turn: ClientTurn,
        ids: Ids,
        quote: Sentences = None,
        confirm: Annotated[
            str | None, "The code from the first call, once the user agrees."
        ] = None,
    ) -> str:
        asked, key = (set(map(turn.user.resolve, ids)), quote or None), (turn.user.id, confirm)
        if key not in listed:
            result: Checklist | Receipt = confirmation.listed(turn.user, [(ids, quote)])
        elif listed[key][0] != asked:
            raise InvalidInputError("Nothing is forgotten: that code is for other ids or words.")
        else:
            result = listed.pop(key)[1].confirm(turn.user)
        if isinstance(result, Receipt):
            return confirmation.done(purge(result))
        if len(listed) >= MOST_LISTS:
            listed.pop(next(iter(listed)), None)
        code = secrets.token_hex(4)
        listed[turn.user.id, code] = asked, result
        lines = [f"{line} [id {id}]" for id, line in result.lines(turn.user).items()]
        return "\n".join([*lines, *result.remarks(turn.user), ASK_FIRST.format(code=code)])

    def without_the_turn(tool: Callable[..., str]) -> Callable[..., str]:
        function = forget if tool is forget_memory else tool

        def run(**arguments: Any) -> str:
            return function(
                ClientTurn(setup, user() if callable(user) else user, client), **arguments
            )

        declare(run, arguments_of(function))
        run.__name__, run.__doc__ = tool.__name__, tool.__doc__
        return run

    return {tool.__name__: without_the_turn(tool) for tool in TOOLS}
