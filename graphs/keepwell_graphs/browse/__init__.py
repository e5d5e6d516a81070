"""`keepwell browse`: a local page on which a person sees and changes what is remembered."""

import hmac
import logging
import secrets
import threading
from collections.abc import Callable, Sequence
from typing import Any

from flask import Flask, Response, abort, render_template, request
from werkzeug.serving import BaseWSGIServer, make_server

from keepwell_graphs.browse.changes import changes
from keepwell_graphs.browse.lessons import lessons
from keepwell_graphs.browse.pages import pages
from keepwell_memory import Checklist, KeepwellError, NotFoundError, Receipt, UserMemory
from keepwell_memory.text import well_formed

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
OLD_LINK = (
    "This link is old, or isn't this page's. `keepwell browse` prints a new one at each start."
)


def serve(
    user: UserMemory,
    port: int,
    profile_tokens: int,
    review: Callable[[Checklist], Checklist],
    purge: Callable[[Receipt], Receipt],
    scopes: Sequence[str] = (),
) -> tuple[BaseWSGIServer, str]:
    """The server, which is yet to be run, and the link to it. Lessons may go to the `scopes`."""
    # The token is in the path, because a cookie would go to every port of this machine.
    token = secrets.token_urlsafe(24)
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config.update(
        USER=user,
        PROFILE=profile_tokens,
        RECEIPTS={},
        REVIEW=review,
        PURGE=purge,
        SCOPES=scopes,
        TRUSTED_HOSTS=["127.0.0.1", "localhost"],
    )
    app.jinja_env.finalize = _printable
    for blueprint in (pages, changes, lessons):
        app.register_blueprint(blueprint, url_prefix=f"/{token}")

    @app.before_request
    def only_from_this_page() -> None:
        given = request.path.split("/")[1]
        own = f"http://{request.host}"
        origin = request.headers.get("Origin", own if request.method in ("GET", "HEAD") else None)
        if origin != own or not hmac.compare_digest(given.encode(), token.encode()):
            abort(403, OLD_LINK)

    @app.after_request
    def closed_to_other_sites(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(KeepwellError)
    def explain(error: KeepwellError) -> tuple[str, int]:
        status = 404 if isinstance(error, NotFoundError) else 400
        return render_template("error.html", error=error), status

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # It would log the token and queries.
    server = make_server("127.0.0.1", port, app, threaded=True)
    threading.Thread(target=user.recall, args=[""], daemon=True).start()  # Loads a long history.
    return server, f"http://127.0.0.1:{server.port}/{token}/"


def _printable(value: Any) -> Any:
    return well_formed(value) if type(value) is str else value
