"""Whose memory a request may use. It never comes from the request's path or body."""

import hmac
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from keepwell_graphs.identity import identify, require_keys
from keepwell_graphs.settings import Settings
from keepwell_memory import UserMemory

UserOf = Callable[[Request], str | None]


def has_auth(settings: Settings) -> bool:
    return bool(settings.jwt_secret or settings.jwks_url)


def by_token(settings: Settings) -> UserOf:
    require_keys(settings)

    def user_of(request: Request) -> str | None:
        caller = identify(request.headers.get("authorization"), settings)
        return caller.user if caller else None

    return user_of


def on_this_machine(user: str, secret: str | None) -> UserOf:
    """For one person. No page in a browser gets in, nor anyone who lacks the `secret`."""

    def user_of(request: Request) -> str | None:
        own, headers = f"http://{request.url.netloc}", request.headers
        if (
            request.url.hostname not in ("127.0.0.1", "localhost")
            or headers.get("origin", own) != own
        ):
            raise HTTPException(403, "With no authentication set up, only this machine may call.")
        given = (
            headers.get("authorization", "").removeprefix("Bearer "),
            request.scope["root_path"][1:],
        )
        has_it = not secret or any(
            hmac.compare_digest(each.encode(), secret.encode()) for each in given
        )
        return user if has_it else None

    return user_of


def admitted(
    request: Request, user_of: UserOf, shared: tuple[str, ...], challenge: str = "Bearer"
) -> str:
    """A request's user. If it has none, the 401 has `challenge` as its `WWW-Authenticate`."""
    if not (user := user_of(request)):
        raise HTTPException(
            401, "A valid bearer token is required.", {"WWW-Authenticate": challenge}
        )
    if user in shared:
        raise HTTPException(403, "That is a shared scope, which no request may act as.")
    return user


def _user(
    request: Request,
    _: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> UserMemory:
    state = request.app.state
    user: UserMemory = state.memory.user(admitted(request, state.user_of, state.memory.shared))
    return user


User = Annotated[UserMemory, Depends(_user)]
