"""The pages. Each reads the user's handle and fills a template, which escapes all that it shows."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, cast

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from werkzeug import Response

from keepwell_graphs.browse import drawing
from keepwell_memory import Checklist, Fact, UserMemory
from keepwell_memory.recall import describe

PAGE = 50

pages = Blueprint("pages", __name__)


def _user() -> UserMemory:
    return cast(UserMemory, current_app.config["USER"])


def _paged(rows: Sequence[Any], around: int = 0) -> dict[str, Any]:
    last = max(1, -(-len(rows) // PAGE))
    number = min(max(request.args.get("page", around // PAGE + 1, int), 1), last)
    return {"rows": rows[(number - 1) * PAGE : number * PAGE], "number": number, "last": last}


@pages.app_context_processor
def _on_every_page() -> dict[str, Any]:
    return {"user": _user().id, "now": datetime.now(UTC), "describe": describe}


@pages.get("/")
def fact_list() -> str:
    paged = _paged(_user().histories())
    cited = {id for history in paged["rows"] for fact in history for id in fact.sources[-3:]}
    return render_template("facts.html", sources=_user().get(cited), **paged)


@pages.get("/search")
def search() -> str:
    query = request.args.get("q", "").strip()
    return render_template("search.html", hits=_user().recall(query, limit=20) if query else [])


@pages.get("/threads")
def threads() -> str:
    return render_template("threads.html", **_paged(_user().conversations(limit=sys.maxsize)))


@pages.get("/thread")
def thread() -> str:
    messages = _user().transcript(request.args["id"])
    wanted = request.args.get("message")
    position = next((n for n, message in enumerate(messages) if message.id == wanted), 0)
    return render_template("thread.html", **_paged(messages, position))


@pages.get("/graph")
def graph() -> str:
    user, day = _user(), request.args.get("date")
    at = f"{day}T23:59:59.999999" if day else None
    entity = user.entity(name) if (name := request.args.get("entity", "").strip()) else None
    affected = user.impact(entity.name, as_of=at) if entity else []
    edges = user.relations(entity=entity.name if entity else None, as_of=at)
    shown = {edge.id: edge for edge in edges[: drawing.MOST_EDGES // 2 if affected else None]}
    shown |= {edge.id: edge for step in affected[: drawing.MOST_EDGES] for edge in step.path}
    paged = _paged(list({edge.id: edge for edge in (*edges, *(s.via for s in affected))}.values()))
    return render_template(
        "graph.html",
        own=user.get(edge.id for edge in paged["rows"]),
        entity=entity,
        affected={step.name for step in affected},
        picture=drawing.lay_out(list(shown.values())),
        **paged,
    )


@pages.post("/edit")
def edit() -> Response:
    _user().revise(request.form["id"], request.form["text"].replace("\r\n", "\n"))
    return redirect(url_for(".fact_list"), 303)


@pages.post("/retract")
def retract() -> Response:
    """The form passes on the query of the page that it is on."""
    _user().retract(id := request.form["id"])
    page = url_for(".fact_list" if isinstance(_user().get([id])[id], Fact) else ".graph")
    return redirect(f"{page}?{request.query_string.decode()}", 303)


@pages.get("/forget")
def confirm() -> str:
    ids, thread = request.args.getlist("id"), request.args.get("thread")
    checklist = current_app.config["REVIEW"](Checklist.of(_user(), ids, thread=thread))
    items = _user().get(entry.id for entry in checklist.entries)
    listed = json.dumps(asdict(checklist))
    return render_template("forget.html", checklist=checklist, items=items, listed=listed)


@pages.post("/forget")
def forget() -> str:
    """The form brings back the list that it showed, and nothing beyond that is touched."""
    checklist = Checklist.from_dict(json.loads(request.form["listed"]))
    receipt = checklist.with_ticks(request.form.getlist("ticked")).carry_out(_user())
    return render_template("forgotten.html", receipt=current_app.config["PURGE"](receipt))


@pages.get("/export")
def export() -> Response:
    lines = (json.dumps(row) + "\n" for row in _user().export())
    saved = {"Content-Disposition": 'attachment; filename="keepwell.jsonl"'}
    return Response(lines, headers=saved, mimetype="application/jsonl")
