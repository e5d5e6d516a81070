"""What formats 1 to 3 had, in a store or an export, and today's format doesn't.

A summary stood for messages that said the same. Views now group those as they read.
A proposal waited for the judge. Now its message waits to be read, and so it is judged with that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam

from keepwell_memory.ledger import checkpointed, codec
from keepwell_memory.ledger.schema import items
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Fact, Forgotten, Message, Shown, validation

PROPOSAL = "proposal"
RETIRED = "retired"
"""The kind of what is left of either. It was never forgotten, so no export has it."""
UNJUDGED = "unjudged claims"
"""The thread of what a model had proposed with no message behind it. No transcript shows it."""

Row = Mapping[str, Any]


def is_retired(row: Row) -> bool:
    """Whether a row is a proposal or a summary."""
    return row["kind"] == PROPOSAL or (row["kind"] == Message.kind and bool(row.get("sources")))


def take_out_what_is_retired(transaction: UserTransaction) -> None:
    """Replaces a stored user's proposals and summaries, which today's code can't decode."""
    has_no_slot = items.c.slot == transaction.digest("")
    stored = transaction.db.execute(transaction.items().where(has_no_slot)).all()
    rows = [{**codec.loads(transaction.unseal(row.body)), "kind": row.kind} for row in stored]
    retired = list(filter(is_retired, rows))
    transaction.destroy([Forgotten(row["id"], RETIRED) for row in retired])
    transaction.is_capped = False
    make_up_for(transaction, retired)


def make_up_for(transaction: UserTransaction, retired: Sequence[Row]) -> None:
    """Keeps what some proposals and summaries knew, now that they aren't stored themselves."""
    for row in retired:
        if row["kind"] == PROPOSAL:
            _read_again(transaction, row)
    if summaries := {row["id"]: row["sources"] for row in retired if row["kind"] != PROPOSAL}:
        _note_originals(transaction, summaries)


def upgrade_user(transaction: UserTransaction) -> None:
    """Notes when each fact began, and that a thread which was shown memory may have checkpoints."""
    times = [{"item": f.id, "since": f.since.timestamp()} for f in transaction.find(Fact)]
    if times:
        update = items.update().where(transaction.owns(items), items.c.id == bindparam("item"))
        transaction.db.execute(update, times)
    checkpointed.note(transaction, {note.thread for note in transaction.find(Shown)})


def _read_again(transaction: UserTransaction, proposal: Row) -> None:
    """Has upkeep read a proposal's message. If it has none, its words become the assistant's."""
    # Formats 1 and 2 have a statement's fields in the proposal itself.
    statement = proposal.get("statement", proposal)
    if sources := statement.get("sources"):
        transaction.schedule(dict.fromkeys(transaction.get(sources), 0))
        return
    at = validation.time(statement.get("since") or statement.get("at"))
    message = Message(
        id=transaction.digest(f"unjudged {proposal['id']}").hex(),
        thread=UNJUDGED,
        role="assistant",
        text=_wording(transaction, proposal, statement),
        at=at,
        until=at,  # So that it isn't recalled.
        metadata=statement.get("details", statement).get("metadata", {}),
        project=statement.get("project", {}),
    )
    if message.text and not transaction.used([message.id]):
        transaction.put([message], embed=False)
        transaction.schedule({message.id: 0})


def _wording(transaction: UserTransaction, proposal: Row, statement: Row) -> str:
    edge = statement.get("edge") or [
        statement.get(end) for end in ("subject", "relation", "object")
    ]
    if text := statement.get("text") or " ".join(filter(None, edge)):
        return str(text)
    ended = transaction.get([proposal.get("ends") or proposal.get("replaces") or ""]).values()
    return " ".join(f"This no longer holds: {it.text}" for it in ended if isinstance(it, Fact))


def _note_originals(transaction: UserTransaction, summaries: Mapping[str, Sequence[str]]) -> None:
    """Whoever saw a summary has seen its messages, which forgetting must know."""

    def with_originals(ids: Sequence[str]) -> tuple[str, ...]:
        return (*ids, *(source for id in ids for source in summaries.get(id, ())))

    def names_one(body: str) -> bool:
        return any(id in body for id in summaries)

    notes = transaction.scan(Shown, names_one)
    replies = transaction.scan(Message, names_one)
    transaction.put([replace(note, ids=with_originals(note.ids)) for note in notes])
    transaction.put([replace(m, recalled=with_originals(m.recalled)) for m in replies], embed=False)
