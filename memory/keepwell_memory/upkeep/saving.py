"""Storing what a model has found in some messages, once a judge has agreed with it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import Digest, Ending, Fact, Proposal, Readable, Relation, Text, Title
from keepwell_memory.text.terms import terms_of
from keepwell_memory.upkeep.sameness import Sameness, sameness
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, relations, titles
from keepwell_memory.writes.entities import Directory, editing


@dataclass
class Extracted:
    """What one reading of a batch is to add to the ledger."""

    accepted: list[Proposal] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)
    """By thread, its title."""
    digests: dict[str, str] = field(default_factory=dict)
    """By thread, its digest."""
    complete: bool = True
    """This is all that the batch has, so it is marked as read. Otherwise, it was digested anew."""


def save(
    store: UserStore, batch: Sequence[Readable], seen: Collection[str], extracted: Extracted
) -> list[Fact | Relation] | None:
    """Stores what was extracted. `WorkQueue.save` says what it returns."""
    named = [Title(thread=thread, text=text) for thread, text in extracted.titles.items()]
    admitted = store.screen.admit(
        [*extracted.accepted, *_digests(batch, extracted.digests), *named]
    )
    proposals = [each for each in admitted.records if isinstance(each, Proposal)]
    digests = [each for each in admitted.records if isinstance(each, Digest)]
    written = dict.fromkeys(extracted.titles, "")
    written |= {each.thread: each.text for each in admitted.records if isinstance(each, Title)}
    with store.traced("create_memory") as counts, editing(store, admitted) as (transaction, graph):
        counts["records"] = len(proposals) + len(digests)
        said = claims.texts(transaction, (id for p in proposals for id in p.statement.sources))
        # Nothing may be forgotten, cut or set aside while a model reads it, and then come back.
        present = transaction.get([*seen, *(text.id for text in batch)])
        unchanged = present.keys() >= set(seen) and all(present.get(t.id) == t for t in batch)
        if not (unchanged and all(_is_founded(proposal, said) for proposal in proposals)):
            return None
        saved = _store_all(transaction, graph, [p for p in proposals if not _is_barred(p, said)])
        titles.save_digests(transaction, digests)
        titles.save_written(transaction, written, anew=not extracted.complete)
        if extracted.complete:
            transaction.schedule(dict.fromkeys(text.id for text in batch))
        return saved


def _is_founded(proposal: Proposal, said: Mapping[str, Text]) -> bool:
    """Whether a proposal's sources still have the words that it quotes."""
    statement = proposal.statement
    return all(
        id in said and statement.quotes.get(id, "") in said[id].text for id in statement.sources
    )


def _is_barred(proposal: Proposal, said: Mapping[str, Text]) -> bool:
    """Whether a proposal would bring back what was forgotten after its message was said."""
    stated = proposal.statement
    return not isinstance(stated, Ending) and any(
        {*terms.split()} <= {*terms_of(stated.quotes.get(id, said[id].text))}
        for id in stated.sources
        for terms in said[id].barred
    )


def _store_all(
    transaction: UserTransaction, directory: Directory, proposals: Sequence[Proposal]
) -> list[Fact | Relation]:
    saved = []
    homes: dict[str, str] = {}  # A new fact may join a stored one, and take its id.
    for proposal in proposals:
        stored = _store(transaction, directory, _once(transaction, _rehomed(proposal, homes)))
        if stored and not isinstance(proposal.statement, Ending):
            homes[proposal.statement.id] = stored.id
            saved.append(stored)
    return saved


def _rehomed(proposal: Proposal, homes: Mapping[str, str]) -> Proposal:
    """A proposal that refers to earlier ones by the ids that they are stored under."""
    said = proposal.statement
    if isinstance(said, Fact) and said.replaces and said.replaces in homes:
        said = replace(said, replaces=homes[said.replaces])
    return replace(proposal, statement=said, ends=homes.get(proposal.ends or "", proposal.ends))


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
) -> Fact | Relation | None:
    """Stores a statement. Returns the fact or edge that it has added to, if it isn't an ending."""
    match proposal.statement:
        case Fact() as fact:
            return claims.add(transaction, Fact, [fact])[0]
        case Ending() as ending if proposal.ends and transaction.get([proposal.ends]):
            relations.end(transaction, directory, proposal.ends, ending)
        case Relation() as edge:
            added = None
            if edge.endings:
                relations.deny(transaction, directory, [edge])
            else:
                [added] = relations.add(transaction, directory, [edge])
            for name, type in proposal.types.items():
                if directory.get(name) and not directory.kind(directory.root(name)):
                    directory.describe(name, type, {})
            return added
    return None


def _digests(batch: Sequence[Readable], texts: Mapping[str, str]) -> list[Digest]:
    """Digests by thread as records, each with the time and project of its last message."""
    lasts = {text.slot: text for text in batch if text.slot in texts}
    return [
        Digest(
            thread=thread,
            text=texts[thread],
            at=last.at,
            metadata=last.project,
            project=last.project,
        )
        for thread, last in lasts.items()
    ]
