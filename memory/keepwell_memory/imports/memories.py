"""Which of another assistant's saved memories still stand, and storing them as facts."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from keepwell_memory import validation
from keepwell_memory.imports.found import Found, SavedMemory
from keepwell_memory.records import CUT, Fact, Forgotten, Message
from keepwell_memory.text import cues
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims

_NEVER = datetime.min.replace(tzinfo=UTC)
_FORGET = re.compile(r"(please )?forget(?![\w-])", re.IGNORECASE)


@dataclass
class Memories:
    """ChatGPT's export has no list of them. It has each write, and now and then a snapshot."""

    written: list[SavedMemory] = field(default_factory=list)
    snapshot: list[SavedMemory] = field(default_factory=list)
    taken: datetime = _NEVER

    def add(self, found: Found) -> None:
        self.written += found.memories
        if found.snapshot and found.snapshot[0] > self.taken:
            self.taken, self.snapshot = found.snapshot

    def standing(self, left_out: Counter[str]) -> list[SavedMemory]:
        """The last snapshot, and what was written after it."""
        kept = {_gist(m.text): replace(m, at=m.at or self.taken) for m in self.snapshot}
        assistants = {memory.assistant for memory in self.snapshot}
        for memory in sorted(self.written, key=lambda memory: memory.at or _NEVER):
            gist = _gist(memory.text)
            is_older = memory.assistant in assistants and (memory.at or _NEVER) < self.taken
            if _FORGET.match(memory.text):
                gone = [each for each in kept if f" {each} " in f" {gist} " and not is_older]
                kept = {each: kept[each] for each in kept if each not in gone}
                left_out["saved memories that were deleted or replaced"] += len(gone)
                left_out["requests to forget a saved memory"] += 1
            elif is_older and gist not in kept:
                left_out["saved memories that were deleted or replaced"] += 1
            elif len(memory.text) > validation.MAX_FACT:
                left_out["saved memories that are too long for a fact"] += 1
            else:
                kept[gist] = memory
        return list(kept.values())


def save(store: UserStore, memories: list[SavedMemory]) -> int:
    """Returns how many were new. One that was forgotten, corrected or retracted stays so."""
    facts = store.screen.items(_fact(store, memory) for memory in memories)
    with store.read() as transaction:
        used = transaction.used(fact.id for fact in facts)
    if not (facts := [fact for fact in facts if fact.id not in used]):
        return 0
    with store.write(embed=facts) as transaction:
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


def _fact(store: UserStore, memory: SavedMemory) -> Fact:
    text, at = validation.content(memory.text, "A saved memory"), validation.time(memory.at)
    return Fact(
        id=store.ledger.keyring.digest(f"saved memory {_gist(memory.text)}").hex(),
        text=text,
        tags=(memory.assistant,),
        sources=(memory.source,) if memory.source else (),
        since=at,
        stated=(at,),
        changeable=cues.is_changeable(text, None),
    )


def _gist(text: str) -> str:
    """ChatGPT lists "User keeps bees" as "Keeps bees"."""
    return re.sub(r"^(the )?user ", "", " ".join(re.findall(r"\w+[+#]*", text.casefold())))
