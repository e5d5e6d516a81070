"""Which of another assistant's saved memories still stand, and storing them as facts."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from keepwell_memory.imports import chatgpt
from keepwell_memory.imports.contents import Edge, SavedMemory, Snapshot
from keepwell_memory.records import CUT, STATED, Fact, Forgotten, Message, Relation, validation
from keepwell_memory.text import cues, names
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, relations
from keepwell_memory.writes.entities import editing

_NEVER = datetime.min.replace(tzinfo=UTC)
_FORGET = re.compile(r"(please )?forget(?![\w-])", re.IGNORECASE)


@dataclass
class Memories:
    """Gathers the saved memories and relations of an export, record by record.

    ChatGPT's export has no list of its memories. It has each write, and now and then a snapshot.
    """

    written: list[SavedMemory] = field(default_factory=list)
    snapshot: list[SavedMemory] = field(default_factory=list)
    taken: datetime = _NEVER
    edges: list[Relation] = field(default_factory=list)

    def add(self, found: SavedMemory | Snapshot | Relation) -> None:
        if isinstance(found, SavedMemory):
            self.written.append(found)
        elif isinstance(found, Relation):
            self.edges.append(found)
        elif found.at > self.taken:
            self.taken, self.snapshot = found.at, found.memories

    def standing(self, left_out: Counter[str], now: datetime) -> list[SavedMemory]:
        """The memories that still stand: the last snapshot, and what was written after it."""
        kept = {_gist(m.text): replace(m, at=m.at or self.taken) for m in self.snapshot}
        assistants = {memory.assistant for memory in self.snapshot}
        for memory in sorted(self.written, key=lambda memory: memory.at or _NEVER):
            gist = _gist(memory.text)
            is_older = memory.assistant in assistants and (memory.at or _NEVER) < self.taken
            if memory.assistant == chatgpt.NAME and _FORGET.match(memory.text):
                gone = [each for each in kept if f" {each} " in f" {gist} " and not is_older]
                kept = {each: kept[each] for each in kept if each not in gone}
                left_out["saved memories that were deleted or replaced"] += len(gone)
                left_out["requests to forget a saved memory"] += 1
            elif is_older and gist not in kept:
                left_out["saved memories that were deleted or replaced"] += 1
            elif memory.expires and memory.expires <= now:
                left_out["saved memories that have expired"] += 1
            else:
                kept[gist] = memory
        fitting = [memory for memory in kept.values() if len(memory.text) <= validation.MAX_FACT]
        left_out["saved memories that are too long for a fact"] += len(kept) - len(fitting)
        return fitting


def save(store: UserStore, memories: list[SavedMemory]) -> int:
    """Stores memories as facts, and returns how many were new.

    One that was forgotten, corrected or retracted stays so.
    """
    given = [_fact(store, memory) for memory in memories]
    with store.read() as transaction:
        used = transaction.used(fact.id for fact in given)
    admitted = store.screen.admit(fact for fact in given if fact.id not in used)
    facts = admitted.records
    if not facts:
        return 0
    with store.write(admitted) as transaction:
        used = transaction.used(fact.id for fact in facts)
        known = {fact.slot for fact in transaction.find(Fact, (fact.slot for fact in facts))}
        stored, forgotten = transaction.look_up(id for fact in facts for id in fact.sources)
        said = {id: item.text for id, item in stored.items() if isinstance(item, Message)}
        withdrawn = {*forgotten, *(id for id, text in said.items() if CUT in text)}
        new, spent = [], []
        for fact in (fact for fact in facts if fact.id not in used):
            if fact.slot in known or withdrawn.intersection(fact.sources):
                # Its id is used up, so that it doesn't come in when its twin is forgotten.
                spent.append(Forgotten(fact.id, Fact.kind))
            else:
                sourced = replace(fact, sources=tuple(id for id in fact.sources if id in said))
                new.append(claims.with_quotes(transaction, sourced, None))
        claims.add(transaction, Fact, new)
        transaction.destroy(spent)
    return len(new)


def save_edges(store: UserStore, edges: list[Relation]) -> int:
    """Stores relations, and returns how many were new.

    One that was forgotten, corrected or retracted stays so.
    """
    admitted = store.screen.admit(edges)
    given = {edge.id: edge for edge in admitted.records}
    if not given:
        return 0
    with editing(store, admitted) as (transaction, directory):
        used = transaction.used(given)
        new = [edge for id, edge in given.items() if id not in used]
        stored = {edge.id for edge in relations.add(transaction, directory, new)}
        transaction.destroy([Forgotten(e.id, Relation.kind) for e in new if e.id not in stored])
    return len(stored & given.keys())


def as_relation(store: UserStore, edge: Edge) -> Relation:
    subject, relation, object = edge.subject, edge.relation, edge.object
    now = store.now()
    return Relation(
        id=store.ledger.keyring.digest(f"saved edge {subject, relation, object}").hex(),
        subject=validation.entity(subject, "A relation's subject"),
        relation=names.verb(validation.name(relation, "A relation")),
        object=validation.entity(object, "A relation's object"),
        since=now,
        stated=(now,),
        origins={STATED: 1.0},
    )


def _fact(store: UserStore, memory: SavedMemory) -> Fact:
    text = memory.text
    at = validation.time(memory.at)
    return Fact(
        id=store.ledger.keyring.digest(f"saved memory {_gist(memory.text)}").hex(),
        text=text,
        tags=(memory.assistant,),
        sources=(memory.source,) if memory.source else (),
        since=at,
        stated=(at,),
        expires=memory.expires,
        changeable=cues.is_changeable(text, None),
    )


def _gist(text: str) -> str:
    """A memory's words, for comparing. ChatGPT lists "User keeps bees" as "Keeps bees"."""
    return re.sub(r"^(the )?user ", "", " ".join(re.findall(r"\w+[+#]*", text.casefold())))
