"""The pages that show memory. Each fills a template, which escapes all that it shows."""

import json
import secrets
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar, cast
from urllib.parse import urlencode

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from werkzeug import Response

from keepwell_graphs.browse import chart, details, drawing, figures, markup
from keepwell_memory import Conversation, Fact, NotFoundError, UserMemory
from keepwell_memory.recall import describe
from keepwell_memory.records import topic_key
from keepwell_memory.text import fold, names_it

T = TypeVar("T")

PAGE = 50
FIRST_HITS = 20
"""Past these, a hit must have the very words, or the date."""
USUAL_HITS = 100
MOST_HITS = 1_000
"""Ranking so many takes seconds, so it waits until a person asks to look further."""
_STROKED = str.maketrans("łøđı", "lodi")

pages = Blueprint("pages", __name__)


def the_user() -> UserMemory:
    return cast(UserMemory, current_app.config["USER"])


def histories_of(topic: str) -> list[list[Fact]]:
    key = topic_key(topic)
    return [history for history in the_user().histories() if topic_key(history[0].topic) == key]


def paged(rows: Sequence[Any], around: int = 0) -> dict[str, Any]:
    last = max(1, -(-len(rows) // PAGE))
    number = min(max(request.args.get("page", around // PAGE + 1, int), 1), last)
    return {"rows": rows[(number - 1) * PAGE : number * PAGE], "number": number, "last": last}


def _plain(text: str) -> str:
    """As it is typed on a keyboard without accents."""
    return fold(text).translate(_STROKED)


def filtered(rows: Iterable[T], text_of: Callable[[T], str], by: str = "filter") -> list[T]:
    if not (words := _plain(request.args.get(by, "")).split()):
        return list(rows)
    return [row for row in rows if all(map(_plain(text_of(row)).__contains__, words))]


def _conversations() -> list[Conversation]:
    return the_user().conversations(limit=sys.maxsize)


def _facts(template: str, histories: list[list[Fact]], **more: Any) -> str:
    page = paged(histories)
    cited = {id for history in page["rows"] for fact in history for id in fact.sources[-3:]}
    return render_template(template, sources=the_user().get(cited), **page, **more)


def _profile() -> dict[str, Any]:
    """The standing facts, and the ids of those that the agent is told."""
    user = the_user()
    tokens = current_app.config["PROFILE"]
    clips = user.choose("", budget=0, profile_budget=tokens, ids=True)
    now = user.now()
    stored = (fact for history in user.histories() for fact in history if fact.is_standing)
    standing = sorted((fact for fact in stored if fact.holds(now)), key=lambda fact: fact.since)
    return {"standing": standing, "told": {clip["id"] for clip in clips}}


@pages.app_context_processor
def _on_every_page() -> dict[str, Any]:
    """`here` is what a form sends, to come back to this page."""
    query = [(k, v) for k, v in request.args.items(multi=True) if k not in ("changed", "was")]
    changed = request.args.get("changed", "")
    was = request.args.get("was", "")
    items = the_user().get(filter(None, (changed, was))) if changed else {}
    return {
        "user": the_user().id,
        "now": the_user().now(),
        "here": f"{request.path}?{urlencode(query)}",
        "changed_item": items.get(changed),
        "corrected_item": items.get(was),
        "nonce": secrets.token_hex(16),
        "details": details,
        "figures": figures,
        "describe": describe,
        "markup": markup,
    }


@pages.get("/")
def home() -> str:
    user = the_user()
    return render_template(
        "home.html",
        overdue=user.overdue(),
        events=user.coming_up(),
        topics=user.topics(),
        **_profile(),
    )


@pages.get("/profile")
def profile() -> str:
    found = _profile()
    text = the_user().profile(budget=current_app.config["PROFILE"])
    untold_first = sorted(found["standing"], key=lambda fact: fact.id in found["told"])
    return render_template("profile.html", text=text, **found, **paged(untold_first))


@pages.get("/facts")
def fact_list() -> str:
    def words(history: list[Fact]) -> str:
        return " ".join(f"{fact.text} {fact.category or ''} {fact.topic}" for fact in history)

    return _facts("facts.html", filtered(the_user().histories(), words))


@pages.get("/topic")
def topic() -> str | Response:
    user = the_user()
    name = request.args["name"]
    if not (histories := histories_of(name)):
        return redirect(url_for(".home"))
    # A repeating amount that has ended still counts for its past days.
    now = user.now()
    stated = (fact for history in histories for fact in history if not fact.finding)
    amounts = [f for f in stated if f.amount is not None and (f.repeats or f.holds(now))]
    # A model dates each entry of a log. Its other amounts are goals and the like.
    if not any(fact.on or fact.topic_from != "model" for fact in amounts):
        return _facts("topic.html", histories, name=name)
    months = user.tally(name, by="month")
    days = [fact.day for fact in amounts]
    is_brief = (max(days) - min(days)).days <= 31 and len({each.group for each in months}) <= 2
    charts = chart.of_totals(user.tally(name, by="day") if is_brief else months)
    return _facts(
        "topic.html", histories, name=name, totals=user.tally(name), months=months, charts=charts
    )


@pages.get("/search")
def search() -> str:
    user = the_user()
    query = request.args.get("q", "").strip()
    if not query:
        return render_template("search.html", **paged([]))
    limit = MOST_HITS if "further" in request.args else USUAL_HITS
    hits = user.recall(query, limit=limit)
    having = {hit.id for hit in filtered(hits, lambda h: f"{h.text} {h.at:%B %Y-%m-%d}", "q")}
    strong = [h for n, h in enumerate(hits) if h.id in having or (h.is_plain and n < FIRST_HITS)]
    weaker = [hit for hit in hits[:FIRST_HITS] if hit not in strong]
    ended = (fact for history in user.histories() for fact in history if fact.until)
    names = (n for n in user.graph() if _plain(query) in _plain(n) or names_it(n, query))
    page = paged(strong + weaker * ("all" in request.args))
    return render_template(
        "search.html",
        facts=user.get(hit.id for hit in page["rows"] if hit.kind == "fact" and not hit.scope),
        may_have_more=len(hits) == limit < MOST_HITS and bool(having),
        weaker=len(weaker),
        earlier=filtered(ended, lambda fact: fact.text, "q")[:FIRST_HITS],
        entities=list(islice(names, 20)),
        topics=filtered(user.topics(), lambda each: each.name, "q")[:20],
        chats=filtered(_conversations(), lambda chat: chat.title, "q")[:5],
        **page,
    )


@pages.get("/threads")
def threads() -> str:
    chats = filtered(_conversations(), lambda chat: f"{chat.title} {chat.digest}")
    return render_template("threads.html", **paged(chats))


@pages.get("/thread")
def thread() -> str | Response:
    id = request.args["id"]
    wanted = request.args.get("message")
    if not (messages := the_user().transcript(id)):
        return redirect(url_for(".threads"))
    chat = next((chat for chat in _conversations() if chat.id == id), None)
    position = next((n for n, message in enumerate(messages) if message.id == wanted), 0)
    return render_template("thread.html", chat=chat, **paged(messages, position))


@pages.get("/documents")
def documents() -> str:
    found = filtered(the_user().documents(), lambda each: f"{each.title} {each.id} {each.source}")
    return render_template("documents.html", **paged(found))


@pages.get("/document")
def document() -> str | Response:
    user = the_user()
    wanted = request.args["message"]
    if not (found := next((each for each in user.documents() if wanted in each.passages), None)):
        return redirect(url_for(".documents"))
    page = paged(found.passages, found.passages.index(wanted))
    return render_template("document.html", document=found, items=user.get(page["rows"]), **page)


@pages.get("/graph")
def graph() -> str:
    user = the_user()
    day = request.args.get("date")
    at = f"{day}T23:59:59.999999" if day else None
    try:
        entity = user.entity(name) if (name := request.args.get("entity", "").strip()) else None
    except NotFoundError as error:
        near = filtered(user.graph(), str, "entity")
        return render_template("graph.html", unknown=error, near=near[:20])
    affected = user.impact(entity.name, as_of=at) if entity else []
    needed = user.dependencies(entity.name, as_of=at) if entity else []
    edges = user.relations(entity=entity.name if entity else None, as_of=at)
    shown = {edge.id: edge for edge in edges[: drawing.MOST_EDGES // 2 if affected else None]}
    shown |= {edge.id: edge for step in affected[: drawing.MOST_EDGES] for edge in step.path}
    page = paged(list({edge.id: edge for edge in (*edges, *(s.via for s in affected))}.values()))
    return render_template(
        "graph.html",
        own=user.get(edge.id for edge in page["rows"]),
        entity=entity,
        past=[
            e for e in user.past_relations() if not entity or entity.name in (e.subject, e.object)
        ],
        affected={step.name: step.owners for step in affected},
        needed={step.name: step.owners for step in needed},
        picture=drawing.lay_out(list(shown.values())),
        **page,
    )


@pages.get("/export")
def export() -> Response:
    lines = (json.dumps(row) + "\n" for row in the_user().export())
    saved = {"Content-Disposition": 'attachment; filename="keepwell.jsonl"'}
    return Response(lines, headers=saved, mimetype="application/jsonl")
