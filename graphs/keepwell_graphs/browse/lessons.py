"""The page of lessons, on which a person sees what a team would get, and shares or withdraws it."""

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from werkzeug import Response

from keepwell_graphs.browse.pages import filtered, paged, the_user
from keepwell_memory import NotFoundError

lessons = Blueprint("lessons", __name__)


@lessons.get("/lessons")
def listing() -> str:
    user = the_user()
    latest_first = list(user.lessons(ended=True))[::-1]
    page = paged(filtered(latest_first, lambda lesson: f"{lesson.text} {lesson.seen or ''}"))
    return render_template(
        "lessons.html",
        copies={lesson.id: user.shared_copies(lesson.id) for lesson in page["rows"]},
        sources=user.get(id for lesson in page["rows"] for id in lesson.sources[-3:]),
        scopes=current_app.config["SCOPES"],
        **page,
    )


@lessons.route("/share", methods=["GET", "POST"])
def share() -> str | Response:
    """Shows exactly what the team would get. The same address then shares it."""
    id, scope, seen = request.args["id"], request.args["to"], "seen" in request.args
    if scope not in current_app.config["SCOPES"]:
        raise NotFoundError(f"No shared scope is called {scope!r}.")
    copy = the_user().share(id, to=scope, seen=seen, dry_run=request.method != "POST")
    if request.method == "POST":
        return redirect(url_for(".listing"), 303)
    return render_template("share.html", copy=copy, scope=scope)


@lessons.post("/withdraw")
def withdraw() -> Response:
    the_user().withdraw(request.form["id"], scope=request.form["scope"])
    return redirect(url_for(".listing"), 303)
