"""Storing what a model has found in some messages, once a judge has agreed with it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import DIGEST, Ending, Fact, Message, Proposal, Relation, Title
from keepwell_memory.text.terms import terms_of
from keepwell_memory.upkeep.sameness import Sameness, sameness
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, relations
from keepwell_memory.writes.entities import Directory, editing


@dataclass
class Extracted:
    accepted: list[Proposal] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)
    """By thread."""
    digests: dict[str, str] = field(default_factory=dict)
    """Likewise."""
    waiting: list[Proposal] = field(default_factory=list)
    """What couldn't be judged yet."""
    judged: list[Proposal] = field(default_factory=list)
    """What had waited, and now has been."""
    complete: bool = True
    """It is all that the batch has, so that is marked as read. Otherwise, it was digested anew."""


def save(
    store: UserStore, batch: Sequence[Message], seen: Collection[str], extracted: Extracted
) -> list[Fact | Relation] | None:
    screen, titles = store.screen, extracted.titles
    extracted = replace(
        extracted,
        accepted=screen.items(extracted.accepted),
        waiting=screen.items(extracted.waiting),
        titles={thread: screen.text(title) or "" for thread, title in titles.items()},
    )
    facts = [each.statement for each in extracted.accepted if isinstance(each.statement, Fact)]
    digests = screen.items(_digests(batch, extracted.digests))
    with (
        store.traced("create_memory") as counts,
        editing(store, embed=[*facts, *digests]) as (transaction, directory),
    ):
        counts["records"] = len(extracted.accepted) + len(digests)
        proposals = [*extracted.accepted, *extracted.waiting]
        said = claims.messages(transaction, (id for p in proposals for id in p.statement.sources))
        # Nothing may be forgotten, cut or set aside while a model reads it, and then come back.
        needed = {*seen, *(proposal.id for proposal in extracted.judged)}
        present = transaction.get([*needed, *(message.id for message in batch)])
        unchanged = present.keys() >= needed and all(present.get(m.id) == m for m in batch)
        if not (unchanged and all(_is_founded(proposal, said) for proposal in proposals)):
            return None
        saved: list[Fact | Relation] = []
        homes: dict[str, str] = {}  # A new fact may join a stored one, and take its id.
        for proposal in extracted.accepted:
            if not _is_barred(proposal, said):
                stored = _store(
                    transaction, directory, _once(transaction, _rehomed(proposal, homes))
                )
                homes |= {getattr(proposal.statement, "id", ""): each.id for each in stored}
                saved += stored
        _save_digests(transaction, digests)
        _save_titles(transaction, extracted.titles, anew=not extracted.complete)
        transaction.put([each for each in extracted.waiting if not _is_barred(each, said)])
        transaction.destroy(extracted.judged)
        transaction.schedule(dict.fromkeys(message.id for message in batch if extracted.complete))
        return saved


def _rehomed(proposal: Proposal, homes: dict[str, str]) -> Proposal:
    said = proposal.statement
    if isinstance(said, Fact) and said.replaces in homes:
        said = replace(said, replaces=homes[said.replaces])
    return replace(proposal, statement=said, ends=homes.get(proposal.ends or "", proposal.ends))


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
    if not (isinstance(new, Fact) and new.replaces):
        return proposal
    old = transaction.get([new.replaces]).get(new.replaces)
    rivals = old.rivals if isinstance(old, Fact) else ()
    for other in transaction.get(rivals).values():
        if not isinstance(other, Fact) or other.until or not new.shares_words_with(other):
            continue
        # No judge is asked here, so neither may have a day or a value that the other lacks.
        if {sameness(new, other), sameness(other, new)} <= {Sameness.SAME, Sameness.POSSIBLE}:
            return replace(proposal, statement=new.as_restatement(other))
    return proposal


def _store(
    transaction: UserTransaction, directory: Directory, proposal: Proposal
) -> Sequence[Fact | Relation]:
    match proposal.statement:
        case Fact() as fact:
            return claims.add(transaction, Fact, [fact])
        case Ending() as ending if proposal.ends and transaction.get([proposal.ends]):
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


def _digests(batch: Sequence[Message], texts: dict[str, str]) -> list[Message]:
    """Each has the time and the project of its conversation's last message."""
    lasts = {message.thread: message for message in batch if message.thread in texts}
    return [
        Message(
            thread=DIGEST + thread,
            role="digest",
            text=texts[thread],
            at=last.at,
            metadata=last.project,
            project=last.project,
        )
        for thread, last in lasts.items()
    ]


def _save_digests(transaction: UserTransaction, digests: list[Message]) -> None:
    """Each under the id of the one before it, so that forgetting still knows who was shown that."""
    stored = transaction.find(Message, (digest.thread for digest in digests))
    for new in digests:
        same = (
            d
            for d in stored
            if (d.role, d.thread, d.project) == (new.role, new.thread, new.project)
        )
        old = next(same, new)
        transaction.put([replace(new, id=old.id, at=max(old.at, new.at))])


def _save_titles(transaction: UserTransaction, titles: dict[str, str], anew: bool) -> None:
    """A thread keeps the title that it has. Digesting it `anew` ends the wait for one."""
    stored = {title.thread: title for title in transaction.find(Title, titles)}
    for thread, text in titles.items():
        old = stored.get(thread) or Title(thread=thread, text="", derived=True)
        new = replace(old, text=old.text or text, outdated=old.outdated and not anew)
        if not (new.text or new.outdated):
            transaction.destroy([old] * (thread in stored))
        elif new != old:
            transaction.put([new])
