"""The pages that show memory. Each fills a template, which escapes all that it shows."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar, cast
from urllib.parse import urlencode

from flask import Blueprint, current_app, render_template, request
from werkzeug import Response

from keepwell_graphs.browse import drawing, markup
from keepwell_memory import NotFoundError, UserMemory
from keepwell_memory.recall import describe
from keepwell_memory.text import names_it

T = TypeVar("T")

PAGE = 50

pages = Blueprint("pages", __name__)


def the_user() -> UserMemory:
    return cast(UserMemory, current_app.config["USER"])


def _paged(rows: Sequence[Any], around: int = 0) -> dict[str, Any]:
    last = max(1, -(-len(rows) // PAGE))
    number = min(max(request.args.get("page", around // PAGE + 1, int), 1), last)
    return {"rows": rows[(number - 1) * PAGE : number * PAGE], "number": number, "last": last}


def _filtered(rows: Iterable[T], text_of: Callable[[T], str]) -> list[T]:
    words = request.args.get("filter", "").casefold().split()
    return [row for row in rows if all(word in text_of(row).casefold() for word in words)]


@pages.app_context_processor
def _on_every_page() -> dict[str, Any]:
    """`here` is what a form sends, to come back to this page."""
    query = [(k, v) for k, v in request.args.items(multi=True) if k != "retracted"]
    retracted = request.args.get("retracted")
    return {
        "user": the_user().id,
        "now": the_user().now(),
        "here": f"{request.path}?{urlencode(query)}",
        "retracted": retracted and the_user().get([retracted]).get(retracted),
        "describe": describe,
        "markup": markup,
    }


@pages.get("/")
def fact_list() -> str:
    histories = _filtered(the_user().histories(), lambda h: f"{h[0].text} {h[0].category or ''}")
    paged = _paged(histories)
    cited = {id for history in paged["rows"] for fact in history for id in fact.sources[-3:]}
    return render_template("facts.html", sources=the_user().get(cited), **paged)


@pages.get("/profile")
def profile() -> str:
    standing = [fact for fact in the_user().facts(findings=True) if fact.is_standing]
    return render_template("profile.html", text=the_user().profile(), **_paged(standing))


@pages.get("/search")
def search() -> str:
    user, query = the_user(), request.args.get("q", "").strip()
    if not query:
        return render_template("search.html", hits=[], entities=[], chats=[])
    hits, wanted = user.recall(query, limit=20), query.casefold()
    strong = [hit for hit in hits if hit.is_plain or wanted in hit.text.casefold()]
    names = (name for name in user.graph() if wanted in name.casefold() or names_it(name, query))
    chats = (c for c in user.conversations(limit=sys.maxsize) if wanted in c.title.casefold())
    return render_template(
        "search.html",
        hits=hits if "all" in request.args else strong,
        weaker=len(hits) - len(strong),
        entities=list(islice(names, 20)),
        chats=list(islice(chats, 5)),
    )


@pages.get("/threads")
def threads() -> str:
    chats = _filtered(the_user().conversations(limit=sys.maxsize), lambda chat: chat.title)
    return render_template("threads.html", **_paged(chats))


@pages.get("/thread")
def thread() -> str:
    id, wanted = request.args["id"], request.args.get("message")
    messages = [message for message in the_user().transcript(id) if not message.until]
    titles = (c.title for c in the_user().conversations(limit=sys.maxsize) if c.id == id)
    position = next((n for n, message in enumerate(messages) if message.id == wanted), 0)
    return render_template("thread.html", title=next(titles, id), **_paged(messages, position))


@pages.get("/documents")
def documents() -> str:
    found = _filtered(the_user().documents(), lambda each: f"{each.title} {each.id} {each.source}")
    paged = _paged(found)
    firsts = the_user().get(each.passages[0] for each in paged["rows"])
    return render_template("documents.html", firsts=firsts, **paged)


@pages.get("/graph")
def graph() -> str:
    user, day = the_user(), request.args.get("date")
    at = f"{day}T23:59:59.999999" if day else None
    try:
        entity = user.entity(name) if (name := request.args.get("entity", "").strip()) else None
    except NotFoundError as error:
        near = [each for each in user.graph() if name.casefold() in each.casefold()]
        return render_template("graph.html", unknown=error, near=near[:20])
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


@pages.get("/export")
def export() -> Response:
    lines = (json.dumps(row) + "\n" for row in the_user().export())
    saved = {"Content-Disposition": 'attachment; filename="keepwell.jsonl"'}
    return Response(lines, headers=saved, mimetype="application/jsonl")
