"""The routes for lessons. Sharing writes to what others read, so it needs a right of its own."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request

from keepwell_graphs.api import shapes
from keepwell_graphs.api.access import User, has_auth
from keepwell_graphs.api.shapes import Json, Page, Paging, picked
from keepwell_graphs.identity import identify
from keepwell_graphs.settings import Settings
from keepwell_memory import Lesson, NotFoundError

router = APIRouter(prefix="/memory/lessons")


def if_the_token_says(request: Request, scope: str) -> bool:
    """A caller may share with "team" if their token's `scope` has "keepwell:share:team"."""
    settings = Settings.read()
    caller = has_auth(settings) and identify(request.headers.get("authorization"), settings)
    return bool(caller and f"keepwell:share:{scope}" in caller.scopes)


def with_any_scope(request: Request, scope: str) -> bool:
    """For a store of one person's own, with no authentication."""
    return True


@router.get("", response_model=Page[shapes.ListedLesson])
def lessons(user: User, given: Annotated[Paging, Query()]) -> Json:
    """The user's own lessons, oldest first, each with its shared copies."""

    def shaped(lesson: Lesson) -> dict[str, Any]:
        copies = user.shared_copies(lesson.id)
        shared = {scope: picked(shapes.Copy, copy) for scope, copy in copies.items()}
        return picked(shapes.Lesson, lesson) | {"shared": shared}

    return given.page_of(shaped, user.lessons(ended=True))


@router.post("", response_model=shapes.Lesson | None)
def learn(user: User, given: shapes.NewLesson) -> Json:
    """Stores a lesson. Gives null if the app's screen withholds it."""
    lesson = user.learn(**given.options())
    return Json(lesson and picked(shapes.Lesson, lesson))


@router.post("/{id}/share", response_model=shapes.Copy)
def share(request: Request, user: User, id: shapes.Name, given: shapes.Sharing) -> Json:
    """Copies a lesson to a shared scope, and gives all that the scope gets."""
    state = request.app.state
    if given.to not in state.memory.shared:
        raise NotFoundError(f"No shared scope is called {given.to!r}.")
    if not state.may_share(request, given.to):
        raise HTTPException(403, f"This caller may not share with {given.to!r}.")
    return Json(picked(shapes.Copy, user.share(id, **given.options())))


@router.post("/{id}/withdraw", response_model=shapes.Scopes)
def withdraw(user: User, id: shapes.Name, given: shapes.Withdrawing | None = None) -> Json:
    """Destroys a lesson's shared copies, and gives their scopes. The lesson itself stays."""
    return Json({"scopes": user.withdraw(id, scope=given.scope if given else None)})
