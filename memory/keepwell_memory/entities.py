"""Entities come into being when a relation first names them."""

from collections.abc import Sequence
from dataclasses import replace

from keepwell_memory import claims, names
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ledger import Account
from keepwell_memory.records import Entity, Relation


def relate(account: Account, relations: Sequence[Relation]) -> list[Relation]:
    """Stores relations, with their entities under the first spelling seen."""
    keys = {name: names.key(name) for r in relations for name in (r.subject, r.object)}
    known = {entity.slot: entity for entity in account.find(Entity, keys.values())}
    new = []
    for name, key in keys.items():
        if not key:
            raise InvalidInputError(f"The name {name!r} has no letter or digit in it.")
        if key not in known:
            known[key] = Entity(name=name)
            new.append(known[key])
    account.put(new)
    named = [
        replace(r, subject=known[keys[r.subject]].name, object=known[keys[r.object]].name)
        for r in relations
    ]
    return claims.add(account, Relation, named)
