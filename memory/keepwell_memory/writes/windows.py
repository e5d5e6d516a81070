"""Writing what is new in an agent's window. Every turn waits for this, so it does little."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from keepwell_memory.credentials import mask
from keepwell_memory.ledger.reading import Change
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import WITHHELD, Message, searchable
from keepwell_memory.records.screening import Admitted
from keepwell_memory.text import well_formed
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims
from keepwell_memory.writes.late_vectors import AT_ONCE
from keepwell_memory.writes.messages import Changes


class Prepared(NamedTuple):
    """A thread's changes, with the new messages screened and the short ones embedded."""

    changes: Changes
    vectors: Mapping[str, bytes]

    @property
    def admitted(self) -> Admitted[Message]:
        return Admitted(tuple(self.changes.new))

    @property
    def has_late_vectors(self) -> bool:
        """Whether some vectors are left for later."""
        return len(_at_once(self.changes.new)) < len(self.changes.new)


def prepare(store: UserStore, changes: Changes, vectors: Mapping[str, bytes]) -> Prepared:
    """Does the slow part of a write. `vectors` are those that an earlier try has made."""
    new = [_screened(store, message) for message in changes.new]
    short = [text for text in _at_once(new) if text not in vectors]
    with store.search() as view:
        missing = [text for text in short if store.ledger.keyring.digest(text) not in view.embedded]
    return Prepared(changes._replace(new=new), {**vectors, **store.embedder.documents(missing)})


def _at_once(new: Sequence[Message]) -> list[str]:
    """The texts to embed now: the short ones, unless a loop of tools is waiting to go on."""
    if any(message.role == "tool" for message in new):
        return []
    return [text for text in map(searchable, new) if len(text) <= AT_ONCE]


def write(transaction: UserTransaction, prepared: Prepared) -> list[Change]:
    """Stores the changes. Returns the new messages as a view takes them."""
    changes, vectors = prepared
    first_version = transaction.head.version + 1
    texts = [searchable(message) for message in changes.new]
    transaction.append(changes.new, {text: vectors[text] for text in texts if text in vectors})
    transaction.put(changes.moved, embed=False)
    claims.switch(transaction, changes.switched)
    added = []
    for version, (message, text) in enumerate(zip(changes.new, texts, strict=True), first_version):
        numbered = replace(message, serial=message.serial or version)
        added.append(Change(numbered, version, vectors.get(text), transaction.digest(text)))
    return added


def _screened(store: UserStore, message: Message) -> Message:
    """What may be stored of a message. One that is withheld keeps its place, with no text."""
    allowed = store.screen.record(message)
    if allowed and not store.screen.rule:
        return allowed
    masked = mask(message.text)
    if allowed and allowed.text == masked:
        return allowed
    allowed = allowed or replace(message, text=WITHHELD, source=None, until=message.at)
    return replace(allowed, original=store.ledger.keyring.digest(well_formed(masked)).hex())
