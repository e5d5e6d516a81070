"""What the page's forms do. Each goes back to the page that it was sent from."""

import hashlib
import json
import threading
from dataclasses import asdict
from urllib.parse import urlencode

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from werkzeug import Response

from keepwell_graphs.browse import details
from keepwell_graphs.browse.pages import histories_of, the_user
from keepwell_memory import Checklist, Fact, InvalidInputError
from keepwell_memory.records import ALWAYS, HEALTH, INSTRUCTION, topic_key

changes = Blueprint("changes", __name__)
_FORGETTING = threading.Lock()
_CHANGING = threading.Lock()
"""The second request of a double click waits, and so sees what the first has done."""


def _back() -> str:
    """Never to anywhere but one of these pages."""
    home = url_for("pages.home")
    back = request.values.get("back", "")
    return back if back.startswith(home) and back.isprintable() else f"{home}?"


def _text() -> str:
    return request.form["text"].replace("\r\n", "\n")


def _showing(id: str, **more: str) -> Response:
    """The page says what has changed, which its filter or its paging may hide."""
    return redirect(f"{_back()}&{urlencode({'changed': id, **more})}", 303)


def _successor(id: str) -> Fact | None:
    """The fact that has taken its place, since the page was loaded."""
    later = (h[0] for h in the_user().histories() if any(fact.id == id for fact in h[1:]))
    return next(later, None)


def _submission_id() -> str | None:
    """An id that a form keeps if it is sent twice, so that a double click adds one entry."""
    if "nonce" not in request.form:
        return None
    return hashlib.sha256(json.dumps(request.form.to_dict()).encode()).hexdigest()[:32]


def _retry(error: InvalidInputError) -> tuple[str, int]:
    """The form again, with all that was typed."""
    return render_template("retry.html", error=error, back=_back()), 400


@changes.post("/add")
def add() -> Response | tuple[str, int]:
    kind = request.form.get("kind")
    try:
        fact = the_user().remember(
            _text(),
            importance=ALWAYS if kind else 0.5,
            category=kind if kind in (HEALTH, INSTRUCTION) else None,
            id=_submission_id(),
            **details.arguments(request.form),
        )
    except InvalidInputError as error:
        return _retry(error)
    return _showing(fact.id if fact else "")


@changes.post("/edit")
def edit() -> Response | tuple[str, int]:
    id = request.form["id"]
    try:
        given = details.arguments(request.form)
        with _CHANGING:
            fact = _successor(id)
            if not (fact and details.are_saved(fact, _text(), given)):  # Else, a double click.
                fact = the_user().revise(id, _text(), **given)
    except InvalidInputError as error:
        return _retry(error)
    return _showing(fact.id, was=id)


@changes.post("/retract")
def retract() -> Response:
    if later := _successor(id := request.form["id"]):
        raise InvalidInputError(f"Nothing was retracted. It has changed, to: {later.text}")
    the_user().retract(id)
    return _showing(id)


@changes.post("/undo")
def undo() -> Response:
    the_user().reinstate(id := request.form["id"])
    return _showing(id)


@changes.post("/rename")
def rename() -> Response | str:
    if thread := request.form.get("thread"):
        the_user().rename_thread(thread, _text())
        return redirect(_back(), 303)
    old = request.form["topic"]
    new = _text()
    with _CHANGING:
        is_taken = topic_key(old) != topic_key(new) and bool(histories_of(new))
        is_done = old == new or (is_taken and not histories_of(old))  # As after a double click.
        if not is_done:
            if is_taken and "merge" not in request.form:
                return render_template("merge.html", old=old, new=new)
            the_user().rename_topic(old, new)
    return redirect(url_for("pages.topic", name=new), 303)


@changes.get("/forget")
def confirm() -> str:
    user = the_user()
    asked = request.args
    ids = asked.getlist("id")
    if passage := asked.get("document"):
        ids = next((each.passages for each in user.documents() if passage in each.passages), [])
    checklist = Checklist.of(
        user,
        ids,
        thread=asked.get("thread"),
        topic=asked.get("topic"),
        quote=asked.get("quote"),
        keep=asked.getlist("keep"),
    )
    return _listed(current_app.config["REVIEW"](checklist))


def _listed(checklist: Checklist, *, changed: bool = False) -> str:
    return render_template(
        "forget.html",
        checklist=checklist,
        items=checklist.items(the_user()),
        remarks=checklist.remarks(the_user()),
        changed=changed,
        listed=json.dumps(asdict(checklist)),
        back=_back(),
    )


@changes.post("/forget")
def forget() -> str:
    """The form brings back the list that it showed, and nothing beyond that is touched."""
    checklist = Checklist.from_dict(json.loads(request.form["listed"]))
    checklist = checklist.with_ticks(request.form.getlist("ticked"))
    receipts = current_app.config["RECEIPTS"]
    with _FORGETTING:  # A double click or a reload gets the first one's receipt.
        if checklist not in receipts:
            if isinstance(result := checklist.confirm(the_user()), Checklist):
                return _listed(result, changed=True)
            receipts[checklist] = current_app.config["PURGE"](result)
    return render_template("forgotten.html", receipt=receipts[checklist], back=_back())
