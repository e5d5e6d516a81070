"""What becomes of an export's items, beside those that are stored or were forgotten."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import (
    CUT,
    Ending,
    Entity,
    Fact,
    Item,
    KeyedValue,
    Message,
    Passage,
    Relation,
    Text,
    Title,
)
from keepwell_memory.records.timelines import restated, settle, statements
from keepwell_memory.text import names

log = logging.getLogger(__name__)


class _Sources:
    """Tells whether the store still has the words that some claims were stated in."""

    def __init__(self, transaction: UserTransaction, items: Sequence[Item]) -> None:
        claims: list[Any] = [item for item in items if isinstance(item, Fact | Relation)]
        said = (each for claim in claims for each in (*statements(claim), *claim.endings))
        self._stored, self._gone = transaction.look_up(id for each in said for id in each.sources)

    def bear_out(self, statement: Fact | Relation | Ending) -> bool:
        for id in statement.sources:
            source = self._stored.get(id)
            is_cut = isinstance(source, Text) and statement.quotes.get(id, "") not in source.text
            if is_cut or id in self._gone:
                return False
        return True


def new_items(transaction: UserTransaction, given: list[Item]) -> list[Item]:
    """What is to be stored of items whose ids are free.

    That is nothing which rests on forgotten words. A key has one value, the newer. A document and a
    thread keep the version and the title that they have.
    """
    given = _with_known_entities(transaction, given)
    sources = _Sources(transaction, given)
    slots = {item.slot for item in given if isinstance(item, KeyedValue | Passage)}
    values = {_key(value): value for value in transaction.find(KeyedValue, slots)}
    documents = {each.document for each in transaction.find(Passage, slots) if not each.until}
    titled = {title.thread for title in transaction.find(Title)}
    new: list[Item] = []
    for item in given:
        match item:
            case Fact() | Relation():
                new += _borne_out(item, sources)
            case KeyedValue() if old := values.get(_key(item)):
                if old.at < item.at:
                    transaction.destroy([old])
                    new.append(item)
            case Passage() if item.document and item.document in documents:
                new.append(replace(item, until=item.until or item.at))
            case Title() if item.thread in titled:
                pass
            case _:
                new.append(item)
    return new


def _key(value: KeyedValue) -> tuple[object, ...]:
    return value.namespace, value.key, repr(sorted(value.project.items()))


def _borne_out(claim: Any, sources: _Sources) -> list[Any]:
    """What a claim comes to, without the statements and endings whose words are gone."""
    said = tuple(filter(sources.bear_out, statements(claim)))
    endings = tuple(filter(sources.bear_out, claim.endings))
    if (said, endings) == (statements(claim), claim.endings):
        return [claim]
    return settle([restated(claim, said, endings)])[0] if said else []


def with_more_statements(transaction: UserTransaction, given: Sequence[Item]) -> Iterator[Item]:
    """The stored claims that an export has more statements or endings of, each with those."""
    sources = _Sources(transaction, given)
    stored = transaction.get(item.id for item in given)
    for claim in given:
        old: Any = stored.get(claim.id)
        if not (isinstance(claim, Fact | Relation) and type(old) is type(claim)):
            continue
        # A statement may have gone to another period of the same claim since.
        periods = transaction.find(type(old), [old.slot])
        known = {_identity(each): each for it in periods for each in (*statements(it), *it.endings)}
        more = [each for each in statements(claim) if _identity(each) not in known]
        endings = [each for each in claim.endings if _identity(each) not in known]
        withdrawn = {_identity(each) for each in claim.endings if each.withdrawn}
        # The stored wording stays, since it may have lost words that were forgotten.
        said = [
            *statements(old),
            *(_worded_as(old, each) for each in more if sources.bear_out(each)),
        ]
        ended = [
            replace(e, withdrawn=True) if _identity(e) in withdrawn else e for e in old.endings
        ]
        ended += filter(sources.bear_out, endings)
        if len(said) > len(statements(old)) or tuple(ended) != old.endings:
            yield restated(old, said, ended)


def _identity(statement: Fact | Relation | Ending) -> tuple[object, ...]:
    """Equal for one statement in two copies of a store, also if one has lost its source since."""
    if isinstance(statement, Ending):
        return statement.kind, statement.at, statement.origins
    return statement.kind, statement.since


def _worded_as(stored: Any, statement: Any) -> Any:
    if isinstance(statement, Fact):
        return statement.as_restatement(stored)
    return replace(statement, subject=stored.subject, object=stored.object)


def report_differences(transaction: UserTransaction, given: Sequence[Item]) -> None:
    """Warns of the texts and topics that an export has otherwise than the store."""
    stored = transaction.get(item.id for item in given)
    different = sum(_compared(item) != _compared(stored.get(item.id, item)) for item in given)
    if different:
        log.warning(
            "The export has %d stored items otherwise, such as with another text, topic or branch. "
            "They stay as the store has them.",
            different,
        )


def _compared(item: Item) -> tuple[object, ...]:
    match item:
        case Fact():
            return item.topic, item.updates
        case Message() | Passage() | KeyedValue():
            return item.aside, item.until, item.metadata, CUT in item.text
        case Entity():
            return item.type, item.properties, item.same_as
    return ()


def _with_known_entities(transaction: UserTransaction, new: list[Item]) -> list[Item]:
    """The items, but an entity that the user has already keeps its spelling and its merges."""
    known = {entity.slot: entity.name for entity in transaction.find(Entity)}
    spelled = {item.slot: item.name for item in new if isinstance(item, Entity)} | known

    def spelling(name: str) -> str:
        if names.key(name) not in spelled:
            raise InvalidInputError(f"The entity {name!r} is named, but isn't in the export.")
        return spelled[names.key(name)]

    result: list[Item] = []
    for item in new:
        if isinstance(item, Relation):
            subject, object = map(spelling, (item.subject, item.object))
            result.append(replace(item, subject=subject, object=object))
        elif not isinstance(item, Entity):
            result.append(item)
        elif item.slot not in known:
            result.append(replace(item, same_as=item.same_as and spelling(item.same_as)))
    return result
