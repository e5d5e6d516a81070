"""Memory over HTTP. `keepwell serve` runs this app, and `langgraph dev` or your own mounts it."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from keepwell_graphs.api import access, lessons, routes
from keepwell_graphs.api.shapes import Json
from keepwell_graphs.settings import Settings
from keepwell_memory import InvalidInputError, KeepwellError, LimitError, Memory, NotFoundError

MAX_BODY = 16_000_000
"""Bytes."""
_STATUS = {NotFoundError: 404, LimitError: 409, InvalidInputError: 400, KeepwellError: 503}


def build_api(
    memory: Memory,
    *,
    user_of: Callable[[Request], str | None] | None = None,
    may_share: Callable[[Request, str], bool] | None = None,
) -> FastAPI:
    """The routes under /memory, as an app to run or to mount.

    Args:
        memory: The store.
        user_of: Who a request is from, or None to refuse it. By default, its bearer token's user.
        may_share: Whether a request may share a lesson with a scope that the `memory` reads.
            By default, only if its token's `scope` has "keepwell:share:" and that name.
    """
    app = FastAPI(
        title="Keepwell",
        version=version("keepwell"),
        openapi_url="/memory/openapi.json",
        docs_url=None,  # Those pages load scripts from other hosts.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.memory = memory
    app.state.user_of = user_of or access.by_token(Settings.read())
    app.state.may_share = may_share or lessons.if_the_token_says
    app.include_router(routes.router)
    app.include_router(lessons.router)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY)

    @app.exception_handler(KeepwellError)
    def explain(request: Request, error: KeepwellError) -> Json:
        status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
        return Json({"detail": str(error)}, status)

    @app.exception_handler(RequestValidationError)
    def name_the_fields(request: Request, error: RequestValidationError) -> Json:
        """Without the input, which may be long or a credential."""
        found = [
            {name: each[name] for name in ("loc", "msg", "type")} for each in error.errors()[:20]
        ]
        return Json({"detail": found}, 422)

    return app
