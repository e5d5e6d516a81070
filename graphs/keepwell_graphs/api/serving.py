"""`keepwell serve`: the routes, and MCP over HTTP, behind one check of who is calling."""

import asyncio
import secrets
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any

from fastapi import FastAPI, Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from keepwell_graphs.api import MAX_BODY, access, build_api
from keepwell_graphs.api.shapes import Json
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory

_caller: ContextVar[str] = ContextVar("caller")


def build(memory: Memory, settings: Settings, user: str) -> tuple[FastAPI, str]:
    """The app, and the path that it answers under. With no authentication, that is a secret."""
    secret = None if access.has_auth(settings) else secrets.token_urlsafe(24)
    user_of = access.on_this_machine(user, secret) if secret else access.by_token(settings)
    api = build_api(memory, user_of=user_of)
    api.add_route("/openapi.json", lambda request: Json(api.openapi()), include_in_schema=False)
    lifespan: Any = None
    if find_spec("mcp"):
        api.routes.append(Route("/mcp", mcp := _Mcp(memory, user_of)))
        lifespan = mcp.app.router.lifespan_context
    app = FastAPI(openapi_url=None, lifespan=lifespan)
    if secret:
        app.mount(f"/{secret}", api)
    app.mount("", api)
    return app, f"/{secret}/" if secret else "/"


class _Mcp:
    """MCP over HTTP. It is stateless, so each request acts for its own caller."""

    def __init__(self, memory: Memory, user_of: access.UserOf) -> None:
        from mcp.server.transport_security import TransportSecuritySettings

        from keepwell_graphs.mcp import server

        self._memory, self._user_of = memory, user_of
        self.app = server(memory, _caller.get).streamable_http_app(
            stateless_http=True,
            json_response=True,
            max_request_body_size=MAX_BODY,
            # `user_of` checks the host and the origin, where no token stands in for that.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        asking = Request(scope), self._user_of, self._memory.shared
        _caller.set(await asyncio.to_thread(access.admitted, *asking))
        await self.app(scope, receive, send)
