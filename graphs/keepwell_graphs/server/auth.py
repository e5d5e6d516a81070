"""Authentication for the server. langgraph.auth.json switches it on."""

import asyncio
from typing import Any

from langgraph_sdk import Auth

from keepwell_agent import RefusedError
from keepwell_agent.turn import ownership
from keepwell_agent.upkeep.nodes import OPERATOR
from keepwell_graphs.identity import identify, require_keys
from keepwell_graphs.server.service import service
from keepwell_graphs.settings import Settings

require_keys(Settings.read())  # The server loads this file only if it is to use it.
auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None) -> Auth.types.MinimalUserDict:
    caller = await asyncio.to_thread(identify, authorization, (await service()).settings)
    if not caller:
        raise Auth.exceptions.HTTPException(401, "A valid bearer token is required.")
    return {"identity": caller.user, "permissions": caller.scopes}


@auth.on
async def operators_only(ctx: Auth.types.AuthContext, value: Any) -> bool:
    """Only an operator may do what the handlers below don't cover: change assistants and crons."""
    return OPERATOR in ctx.permissions


@auth.on(resources="assistants", actions=["read", "search"])
async def anyone(ctx: Auth.types.AuthContext, value: Any) -> bool:
    return True


@auth.on.store
async def own_namespaces(ctx: Auth.types.AuthContext, value: Any) -> bool:
    """A user may reach only the namespaces whose second part is their name. An operator, any."""
    namespace = tuple(value.get("namespace") or ())
    user = ctx.user.identity
    if ctx.action == "list_namespaces" and len(namespace) < 2:
        first_part = namespace[0] if namespace else "*"
        namespace = (first_part, user)
        value["namespace"] = namespace
    is_a_wildcard = user == "*"
    return OPERATOR in ctx.permissions or (namespace[1:2] == (user,) and not is_a_wildcard)


@auth.on.threads
async def own_threads(ctx: Auth.types.AuthContext, value: Any) -> Auth.types.FilterType:
    if ctx.action in ("create", "create_run") and value.get("thread_id"):
        await _check_checkpoints(str(value["thread_id"]), ctx.user.identity)
    if ctx.action in ("create", "create_run", "update"):
        value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}


async def _check_checkpoints(thread: str, user: str) -> None:
    """Refuses a thread whose checkpoints are another user's.

    The checkpointer may have a thread that the server doesn't know, such as an app's.
    """
    saver = (await service()).saver
    latest = await asyncio.to_thread(saver.get_tuple, {"configurable": {"thread_id": thread}})
    try:
        ownership.check(user, latest.checkpoint["channel_values"] if latest else {})
    except RefusedError as error:
        raise Auth.exceptions.HTTPException(403, str(error)) from None
