"""Storing what a model has found in some messages, once a judge has agreed with it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Ending, Fact, Message, Proposal, Relation, Title
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, relations
from keepwell_memory.writes.entities import Directory, editing


@dataclass
class Extracted:
    accepted: list[Proposal] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)
    """By thread."""
    waiting: list[Proposal] = field(default_factory=list)
    """What couldn't be judged yet."""
    judged: list[Proposal] = field(default_factory=list)
    """What had waited, and now has been."""
    complete: bool = True
    """It is all that the batch has, so that is marked as read."""


def save(
    store: UserStore, batch: Sequence[Message], seen: Collection[str], extracted: Extracted
) -> list[Fact | Relation] | None:
    facts = [each.statement for each in extracted.accepted if isinstance(each.statement, Fact)]
    with editing(store, embed=facts) as (transaction, directory):
        proposals = [*extracted.accepted, *extracted.waiting]
        said = claims.messages(transaction, (id for p in proposals for id in p.statement.sources))
        # Nothing may be forgotten, cut or set aside while a model reads it, and then come back.
        needed = {*seen, *(proposal.id for proposal in extracted.judged)}
        present = transaction.get([*needed, *(message.id for message in batch)])
        unchanged = present.keys() >= needed and all(present.get(m.id) == m for m in batch)
        if not (unchanged and all(_is_founded(proposal, said) for proposal in proposals)):
            return None
        saved: list[Fact | Relation] = []
        for proposal in [_once(transaction, each) for each in extracted.accepted]:
            if not _is_barred(proposal, said):
                saved += _store(transaction, directory, proposal)
        _save_titles(transaction, extracted.titles)
        transaction.put([each for each in extracted.waiting if not _is_barred(each, said)])
        transaction.destroy(extracted.judged)
        transaction.schedule(dict.fromkeys(message.id for message in batch if extracted.complete))
        return saved


def _is_founded(proposal: Proposal, said: dict[str, Message]) -> bool:
    sources, quotes = proposal.statement.sources, proposal.statement.quotes
    return all(id in said and quotes.get(id, "") in said[id].text for id in sources)


def _is_barred(proposal: Proposal, said: dict[str, Message]) -> bool:
    """It would bring back what was forgotten after its message was said."""
    stated = proposal.statement
    return not isinstance(stated, Ending) and any(
        {*terms.split()} <= {*terms_of(stated.quotes.get(id, said[id].text))}
        for id in stated.sources
        for terms in said[id].barred
    )


def _once(transaction: UserTransaction, proposal: Proposal) -> Proposal:
    """A tool and upkeep may both replace a fact on the same words. The second only restates."""
    new = proposal.statement
    if isinstance(new, Fact) and (
        old := transaction.get([new.replaces or ""]).get(new.replaces or "")
    ):
        for other in transaction.get(getattr(old, "rivals", ())).values():
            if (
                isinstance(other, Fact)
                and not other.until
                and other.on == new.on
                and new.shares_words_with(other)
            ):
                return replace(proposal, statement=replace(new, text=other.text, key=other.key))
    return proposal


def _store(
    transaction: UserTransaction, directory: Directory, proposal: Proposal
) -> Sequence[Fact | Relation]:
    match proposal.statement:
        case Fact() as fact:
            return claims.add(transaction, Fact, [fact])
        case Ending() as ending if proposal.ends:
            relations.end(transaction, directory, proposal.ends, ending)
        case Relation() as edge:
            added = (relations.deny if edge.endings else relations.add)(
                transaction, directory, [edge]
            )
            for name, type in proposal.types.items():
                if directory.get(name) and not directory.kind(directory.root(name)):
                    directory.describe(name, type, {})
            return added
    return []


def _save_titles(transaction: UserTransaction, titles: dict[str, str]) -> None:
    """A thread keeps the title that it has. An empty one ends the wait for one."""
    stored = {title.thread: title for title in transaction.find(Title, titles)}
    for thread, text in titles.items():
        old = stored.get(thread) or Title(thread=thread, text="", derived=True)
        if text and not old.text:
            transaction.put([replace(old, text=text)])
        elif thread in stored and not old.text:
            transaction.destroy([old])
