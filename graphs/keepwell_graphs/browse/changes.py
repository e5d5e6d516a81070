"""What the page's forms do. Each goes back to the page that it was sent from."""

import json
from dataclasses import asdict
from urllib.parse import urlencode

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from werkzeug import Response

from keepwell_graphs.browse.pages import the_user
from keepwell_memory import Checklist, InvalidInputError
from keepwell_memory.records import ALWAYS, INSTRUCTION

changes = Blueprint("changes", __name__)


def _back() -> str:
    """Never to anywhere but one of these pages."""
    home, back = url_for("pages.fact_list"), request.values.get("back", "")
    return back if back.startswith(home) and back.isprintable() else f"{home}?"


def _text() -> str:
    return request.form["text"].replace("\r\n", "\n")


@changes.post("/add")
def add() -> Response:
    kind = request.form.get("kind")
    category = INSTRUCTION if kind == "instruction" else None
    the_user().remember(_text(), importance=ALWAYS if kind else 0.5, category=category)
    return redirect(_back(), 303)


@changes.post("/edit")
def edit() -> Response:
    id = request.form["id"]
    try:
        the_user().revise(id, _text())
    except InvalidInputError:
        # After a double click, the first has done it.
        if not any(f.revises == id and f.text == _text() for f in the_user().facts(findings=True)):
            raise
    return redirect(_back(), 303)


@changes.post("/retract")
def retract() -> Response:
    the_user().retract(id := request.form["id"])
    return redirect(f"{_back()}&{urlencode({'retracted': id})}", 303)


@changes.post("/undo")
def undo() -> Response:
    the_user().reinstate(request.form["id"])
    return redirect(_back(), 303)


@changes.get("/forget")
def confirm() -> str:
    user, ids = the_user(), request.args.getlist("id")
    if passage := request.args.get("document"):
        ids = next((each.passages for each in user.documents() if passage in each.passages), [])
    checklist = Checklist.of(user, ids, thread=request.args.get("thread"))
    return _listed(current_app.config["REVIEW"](checklist))


def _listed(checklist: Checklist, *, changed: bool = False) -> str:
    return render_template(
        "forget.html",
        checklist=checklist,
        items=the_user().get(step.id for step in checklist.steps),
        remarks=checklist.remarks(the_user()),
        changed=changed,
        listed=json.dumps(asdict(checklist)),
        back=_back(),
    )


@changes.post("/forget")
def forget() -> str:
    """The form brings back the list that it showed, and nothing beyond that is touched."""
    checklist = Checklist.from_dict(json.loads(request.form["listed"]))
    result = checklist.with_ticks(request.form.getlist("ticked")).confirm(the_user())
    if isinstance(result, Checklist):
        return _listed(result, changed=True)
    return render_template(
        "forgotten.html", receipt=current_app.config["PURGE"](result), back=_back()
    )
