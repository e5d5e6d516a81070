"""Each route is one call on the handle of the request's user."""

import json
from dataclasses import asdict
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from keepwell_graphs.api import shapes
from keepwell_graphs.api.access import User
from keepwell_graphs.api.shapes import Json, Page, Paging, picked
from keepwell_memory import Checklist, InvalidInputError, NotFoundError, Receipt, UserMemory

router = APIRouter(prefix="/memory")

Paged = Annotated[Paging, Query()]


@router.post("/messages", response_model=shapes.Ids)
def record(user: User, given: shapes.NewMessages) -> Json:
    """Stores messages, all or none. One that is withheld or was forgotten has the id null."""
    messages = [message.options() for message in given.messages]
    return Json({"ids": user.record(messages, **given.options("messages"))})


@router.post("/recall", response_model=shapes.Hits)
def recall(user: User, given: shapes.Recall) -> Json:
    """The best messages and facts, best first."""
    return Json({"hits": [picked(shapes.Hit, hit) for hit in user.recall(**given.options())]})


@router.post("/context", response_model=shapes.Context)
def context(user: User, given: shapes.ContextWanted) -> Json:
    """The profile and all that bears on a query, as text for a prompt."""
    return Json({"context": user.context(**given.options())})


@router.get("/profile", response_model=shapes.Profile)
def profile(user: User, budget: Annotated[int, Query(ge=0)] = 1_000) -> Json:
    """The standing facts and instructions."""
    return Json({"profile": user.profile(budget=budget)})


@router.get("/facts", response_model=Page[shapes.Fact])
def facts(user: User, given: Annotated[shapes.FactsWanted, Query()]) -> Json:
    """The facts that hold, oldest first."""
    up_to_the_next = user.facts(**given.options("limit", "offset"), limit=given.enough)
    return given.page(shapes.Fact, up_to_the_next)


@router.post("/facts", response_model=shapes.Fact | None)
def remember(user: User, given: shapes.NewFact) -> Json:
    """Stores a fact. Gives null if the app's screen withholds it."""
    fact = user.remember(**given.options())
    return Json(fact and picked(shapes.Fact, fact))


@router.put("/facts/{id}", response_model=shapes.Fact)
def revise(user: User, id: shapes.Name, given: shapes.Correction) -> Json:
    """Corrects a fact. The old one stays as history."""
    return Json(picked(shapes.Fact, user.revise(id, **given.options())))


@router.post("/facts/{id}/retract", status_code=204)
def retract(user: User, id: shapes.Name) -> None:
    """Ends a fact that is no longer true. It stays as history."""
    user.retract(id)


@router.post("/facts/{id}/skip", status_code=204)
def skip(user: User, id: shapes.Name, given: shapes.Skipping) -> None:
    """Leaves one day out of a fact that repeats."""
    user.skip(id, given.day)


@router.get("/agenda", response_model=shapes.Agenda)
def agenda(user: User) -> Json:
    """What is overdue, and what is coming up."""
    overdue = [picked(shapes.Fact, fact) for fact in user.overdue()]
    coming = [{"day": day, "fact": picked(shapes.Fact, fact)} for day, fact in user.coming_up()]
    return Json({"overdue": overdue, "coming_up": coming})


@router.get("/topics", response_model=Page[shapes.Topic])
def topics(user: User, given: Annotated[shapes.TopicsWanted, Query()]) -> Json:
    """The topics, the latest first."""
    return given.page(shapes.Topic, user.topics(where=json.loads(given.where or "null")))


@router.get("/topics/tally", response_model=shapes.Totals)
def tally(user: User, given: Annotated[shapes.TallyWanted, Query()]) -> Json:
    """A topic's totals. `until` is left out."""
    rows = user.tally(**given.options("where"), where=json.loads(given.where or "null"))
    return Json({"totals": [picked(shapes.Total, row) for row in rows]})


@router.post("/topics/rename", status_code=204)
def rename_topic(user: User, given: shapes.Renaming) -> None:
    """Renames a topic. If another has the new name, the two become one."""
    user.rename_topic(given.old, given.new)


@router.get("/conversations", response_model=Page[shapes.Conversation])
def conversations(user: User, given: Paged) -> Json:
    """The conversations, the one with the latest message first."""
    return given.page(shapes.Conversation, user.conversations(limit=given.enough))


@router.get("/conversations/{id:path}", response_model=Page[shapes.Message])
def transcript(user: User, id: shapes.Name, given: Paged) -> Json:
    """A conversation's messages, oldest first."""
    if not (said := user.transcript(id)):
        raise NotFoundError(f"No conversation has the id {id!r}.")
    return given.page(shapes.Message, said)


@router.get("/documents", response_model=Page[shapes.Document])
def documents(user: User, given: Paged) -> Json:
    """The documents, oldest first."""
    return given.page(shapes.Document, user.documents())


@router.put("/documents/{id:path}", response_model=shapes.Ids)
def add_document(user: User, id: shapes.Name, given: shapes.NewDocument) -> Json:
    """Adds or replaces a document, and gives the ids of its passages."""
    return Json({"ids": user.add_document(id=id, **given.options())})


@router.delete("/documents/{id:path}", status_code=204)
def remove_document(user: User, id: shapes.Name) -> None:
    """Takes a document out of recall. To destroy it, forget its id."""
    user.remove_document(id)


@router.post("/forget", response_model=shapes.Forgotten)
def forget(user: User, given: shapes.Forgetting) -> Json:
    """Destroys items for good. A dry run gives a checklist, to send back with a person's ticks."""
    result: Checklist | Receipt = _checklist(user, given)
    if isinstance(result, Checklist) and not given.dry_run:
        result = result.confirm(user)
    if isinstance(result, Receipt):
        receipt = picked(shapes.Receipt, result)
        return Json({"done": True, "receipt": receipt, "checklist": None, "lines": {}})
    lines = result.lines(user)
    return Json({"done": False, "receipt": None, "checklist": asdict(result), "lines": lines})


def _checklist(user: UserMemory, given: shapes.Forgetting) -> Checklist:
    """The list for a new request, or the one that has come back with a person's ticks."""
    request = given.options("dry_run", "ticked", "checklist")
    listed = given.checklist
    if not listed:
        if given.ticked is not None:
            raise InvalidInputError("`ticked` needs the `checklist` of a dry run.")
        return Checklist.of(user, **request)
    if request:
        raise InvalidInputError(
            f"A `checklist` has its own request, so it takes no `{min(request)}`."
        )
    if given.ticked is not None:
        if unknown := set(given.ticked) - {step.id for step in listed.steps}:
            raise InvalidInputError(f"`ticked` has {min(unknown)!r}, which isn't on the checklist.")
        listed = listed.with_ticks(given.ticked)
    return listed.planned(user) if given.dry_run else listed


@router.get("/export", response_class=StreamingResponse)
def export(user: User) -> StreamingResponse:
    """All of the user's memory, history included, as JSON Lines."""
    rows = (f"{json.dumps(row)}\n" for row in user.export())
    portions = iter(lambda: "".join(islice(rows, 500)), "")
    return StreamingResponse(portions, media_type="application/x-ndjson")


@router.post("/erase", response_model=shapes.Receipt)
def erase(user: User) -> Json:
    """Destroys all of the user's memory for good."""
    return Json(picked(shapes.Receipt, user.erase()))
