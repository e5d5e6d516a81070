"""Copies of lessons in shared scopes. A lesson keeps the ids of its copies, and they keep none."""

from dataclasses import replace

from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Fact, Lesson, new_id
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims


def copy_of(lesson: Lesson, store: UserStore, *, seen: bool) -> Lesson:
    """All that a team would get. It names no user, source or project."""
    id = new_id()
    now = store.now()
    source = lesson.seen if seen else None
    return Lesson(id=id, text=lesson.text, source=source, since=now, stated=(now,), kept_apart=id)


def copies(store: UserStore, lesson: Lesson) -> dict[str, Lesson]:
    """By their scopes, the copies of a lesson that are still stored."""
    found = {}
    for key in lesson.copies:
        scope, _, id = key.rpartition("/")
        with store.of(scope).read_unchecked() as transaction:
            copy = transaction.get([id]).get(id)
        if isinstance(copy, Lesson):
            found[scope] = copy
    return found


def share(store: UserStore, id: str, scope: str, *, seen: bool) -> Lesson:
    """Copies a lesson to a scope, in place of any copy that it or an earlier version has there."""
    if scope == store.user:
        raise InvalidInputError("A lesson can't be shared with its own memory.")
    with store.read() as transaction:
        lesson = require(transaction, id)
        versions = _with_earlier_versions(transaction, lesson)
    if not lesson.holds(store.now()):
        raise InvalidInputError("That lesson no longer holds, so it can't be shared.")
    admitted = store.screen.admit([copy_of(lesson, store, seen=seen)])
    if not admitted.records:
        raise InvalidInputError("This app doesn't store such a text, so it isn't shared.")
    [new] = admitted.records
    old = [copy for each in versions if (copy := copies(store, each).get(scope))]
    if [(copy.text, copy.seen, copy.until) for copy in old] == [(new.text, new.seen, None)]:
        return old[0]

    # The link comes first, so that no copy is ever without one.
    with store.write() as transaction:
        lesson = require(transaction, id)
        claims.change(transaction, [replace(lesson, copies=(*lesson.copies, f"{scope}/{new.id}"))])
    with store.of(scope).write(admitted) as transaction:
        claims.add(transaction, Fact, [new])
    for copy in old:
        destroy(store.of(scope), copy.id)
    return new


def destroy(scope: UserStore, id: str) -> None:
    """Destroys one copy in a shared scope, and nothing else there."""
    with scope.write_removal() as transaction:
        claims.updated(transaction, Fact, gone=[id]).store(transaction)
    scope.ledger.database.scrub()
    if scope.chroma:
        scope.chroma.drain()


def require(transaction: UserTransaction, id: str) -> Lesson:
    lesson = transaction.get([id]).get(id)
    if not isinstance(lesson, Lesson):
        raise NotFoundError(f"No lesson has the id {id!r}.")
    return lesson


def _with_earlier_versions(transaction: UserTransaction, lesson: Lesson) -> list[Lesson]:
    versions = [lesson]
    for version in versions:  # The list grows.
        earlier = transaction.get(filter(None, [version.revises])).values()
        versions += [each for each in earlier if isinstance(each, Lesson) and each not in versions]
    return versions
