"""`keepwell serve`: the routes, and MCP over HTTP, behind one check of who is calling."""

import asyncio
import secrets
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any, cast
from urllib.parse import urlsplit

from fastapi import FastAPI, Request
from pydantic import AnyHttpUrl
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from keepwell_graphs.api import MAX_BODY, access, build_api
from keepwell_graphs.api.lessons import with_any_scope
from keepwell_graphs.api.shapes import Json
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory, SetupError

_caller: ContextVar[str] = ContextVar("caller")


def build(memory: Memory, settings: Settings, user: str) -> tuple[FastAPI, str]:
    """The app, and the path that it answers under. With no authentication, that is a secret."""
    secret = None if access.has_auth(settings) else secrets.token_urlsafe(24)
    user_of = access.on_this_machine(user, secret) if secret else access.by_token(settings)
    api = build_api(memory, user_of=user_of, may_share=with_any_scope if secret else None)
    api.add_route("/openapi.json", lambda request: Json(api.openapi()), include_in_schema=False)
    lifespan: Any = None
    if find_spec("mcp"):
        mcp = _Mcp(memory, user_of, settings)
        api.routes.extend([Route("/mcp", mcp), *mcp.metadata_routes])
        lifespan = mcp.app.router.lifespan_context
    app = FastAPI(openapi_url=None, lifespan=lifespan)
    if secret:
        app.mount(f"/{secret}", api)
    app.mount("", api)
    return app, f"/{secret}/" if secret else "/"


class _Mcp:
    """MCP over HTTP. It is stateless, so each request acts for its own caller."""

    def __init__(self, memory: Memory, user_of: access.UserOf, settings: Settings) -> None:
        from mcp.server.transport_security import (
            TransportSecurityMiddleware,
            TransportSecuritySettings,
        )

        from keepwell_graphs.mcp import server

        self._memory, self._user_of = memory, user_of
        self.metadata_routes, self._challenge = _sign_in(settings)
        self._origins = TransportSecurityMiddleware(
            TransportSecuritySettings(
                # With no authentication, `user_of` checks the host and the origin.
                enable_dns_rebinding_protection=access.has_auth(settings),
                validate_host=False,
                allowed_origins=_allowed_origins(settings),
            )
        )
        self.app = server(memory, _caller.get).streamable_http_app(
            stateless_http=True,
            json_response=True,
            max_request_body_size=MAX_BODY,
            # The origin is checked here instead, before the token is.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if refusal := await self._origins.validate_request(request):
            await refusal(scope, receive, send)
            return
        asking = request, self._user_of, self._memory.shared, self._challenge
        _caller.set(await asyncio.to_thread(access.admitted, *asking))
        await self.app(scope, receive, send)


def _sign_in(settings: Settings) -> tuple[list[Route], str]:
    """The routes that say where to sign in (RFC 9728), and the challenge that links to them."""
    from mcp.server.auth.routes import build_resource_metadata_url, create_protected_resource_routes

    if not settings.mcp_url:
        return [], "Bearer"
    if not (access.has_auth(settings) and settings.jwt_issuer and settings.jwt_audience):
        raise SetupError(
            "KEEPWELL_MCP_URL needs KEEPWELL_JWT_ISSUER, KEEPWELL_JWT_AUDIENCE, "
            "and KEEPWELL_JWKS_URL or KEEPWELL_JWT_SECRET."
        )
    resource = AnyHttpUrl(str(settings.mcp_url))
    issuer = cast(AnyHttpUrl, settings.jwt_issuer)  # As text, it is published with no slash added.
    routes = create_protected_resource_routes(resource, [issuer], resource_name="Keepwell")
    return routes, f'Bearer resource_metadata="{build_resource_metadata_url(resource)}"'


def _allowed_origins(settings: Settings) -> list[str]:
    """The origins that may call MCP with a token: the server's own, and those that are listed."""
    origins = [origin.rstrip("/") for origin in settings.mcp_origins.replace(",", " ").split()]
    if settings.mcp_url:
        own = urlsplit(str(settings.mcp_url))
        origins.append(f"{own.scheme}://{own.netloc}")
    return origins
