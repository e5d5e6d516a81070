"""Bringing the graph into line with what manifests say, and keeping prose for recall."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import cast

from keepwell_memory import manifests
from keepwell_memory.errors import InvalidInputError, SetupError
from keepwell_memory.ingest import prose
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.manifests.documents import read_text
from keepwell_memory.manifests.inventory import UNREAD, Inventory, Node
from keepwell_memory.records import Ending, Message, Relation
from keepwell_memory.text import names
from keepwell_memory.timelines import statements
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, relations
from keepwell_memory.writes.entities import EXTERNAL, Directory, editing

NAMED_APART = ("queue", "namespace", "ingress")
"""Each of these may have the name of a service, and be another thing."""


@dataclass(frozen=True)
class Report:
    added: list[Relation]
    retired: list[Relation]
    entities: list[str]
    """All that the files define or name."""
    passages_added: int
    passages_retired: int
    read: list[str]
    skipped: dict[str, str]
    """Each file that is no manifest or is broken, and why."""
    notes: list[str]


def ingest(
    store: UserStore, paths: Sequence[Path], origin: str | None, at: datetime | None, dry_run: bool
) -> Report:
    found, texts = _gather(paths)
    origins = {path: origin or str(path) for path in paths}
    ours = set(origins.values())
    passages, unreadable = _read_prose(texts, origins, at or store.now(), found.notes)
    with editing(store, embed=(passages := store.screen.items(passages))) as (
        transaction,
        directory,
    ):
        at, before = at or store.now(), directory.view.stored
        held = [relation for relation in before.values() if not ours.isdisjoint(relation.origins)]
        if at < (last := max((r.until or r.since for r in held), default=at)):
            raise InvalidInputError(f"This origin was last changed later, on {last.isoformat()}.")
        _check_none_was_read(transaction, unreadable, passages, origins)
        named = _declare(directory, found.nodes)
        holders = {file: _holders(file, origins) for file in {edge.file for edge in found.edges}}
        stated = [
            Relation(
                subject=named[edge.subject],
                relation=edge.relation,
                object=named[edge.object],
                since=at,
                sources=(str(edge.file),),
                origins=holders[edge.file],
            )
            for edge in found.edges
        ]
        current = {
            relation.id: relation for relation in relations.add(transaction, directory, stated)
        }
        live = transaction.get(relation.id for relation in held if relation.holds(at)).values()
        changed = list(
            _reconcile(
                transaction, directory, cast(Iterable[Relation], live), stated, ours, found, at
            )
        )
        claims.change(transaction, changed)
        new_passages, old_passages, unfounded = prose.reconcile(
            transaction, map(prose.thread, ours), passages, at
        )
        after = transaction.get(edge.id for edge in (*changed, *unfounded)).values()
        report = Report(
            added=[relation for id, relation in current.items() if id not in before],
            retired=[relations.shown(directory, r) for r in cast(list[Relation], after) if r.until],
            entities=list(dict.fromkeys(directory.root(name).name for name in named.values())),
            passages_added=new_passages,
            passages_retired=old_passages,
            read=[str(file) for file in (*found.read, *texts) if file not in unreadable],
            skipped={
                str(path): why for path, why in (found.skipped | found.broken | unreadable).items()
            },
            notes=found.notes,
        )
        if dry_run:
            directory.changed.clear()
            transaction.discard()
    return report


def _gather(paths: Sequence[Path]) -> tuple[Inventory, list[Path]]:
    """The manifests, and the prose."""
    texts = list(filter(prose.is_prose, paths))
    found = manifests.read([path for path in paths if path not in texts])
    configuration = "\n".join(read_text(file) for file in found.read)
    for file in list(filter(prose.is_prose, found.skipped)):
        found.skipped.pop(file)
        if why := _why_no_note(file, prose.place(file, paths) or file.name, configuration):
            found.skipped[file] = why
        elif file not in texts:
            texts.append(file)
    return found, texts


def _why_no_note(file: Path, place: str, configuration: str) -> str | None:
    """A folder may also have deleted notes, and passwords that look like any other word."""
    if any(part.startswith(".") for part in place.split("/")):
        return "hidden"
    if file.suffix.lower() != ".txt":
        return None
    if re.search(rf"(?<![\w.-]){re.escape(file.name)}", configuration):
        return "a file that a manifest names, which may hold a secret"
    if file.stat().st_size < 1000 and re.fullmatch(rb"\s*[!-~]+\s*", file.read_bytes()):
        return "a single word, which may be a password"
    return None


def _read_prose(
    files: Sequence[Path], origins: Mapping[Path, str], at: datetime, notes: list[str]
) -> tuple[list[Message], dict[Path, str]]:
    """Their passages, and the error of each file in a folder that can't be read."""
    passages, unreadable = [], {}
    for file in files:
        try:
            left_out = Counter[str]()
            passages += prose.read(file, min(_holders(file, origins)), origins, at, left_out)
            notes += [f"{file}: left out {kind}: {n:,}." for kind, n in left_out.items() if n]
        except (InvalidInputError, SetupError) as error:
            if file in origins:
                raise
            unreadable[file] = str(error)
    return passages, unreadable


def _check_none_was_read(
    transaction: UserTransaction,
    unreadable: Mapping[Path, str],
    current: Sequence[Message],
    origins: Mapping[Path, str],
) -> None:
    """A file that has been damaged since must not lose its passages."""
    stored = transaction.find(Message, map(prose.thread, origins.values())) if unreadable else []
    staying = {(passage.name, passage.text) for passage in current}
    going = {(m.name, m.source) for m in stored if not m.until and (m.name, m.text) not in staying}
    for file, error in unreadable.items():
        # In a store of format 1, no passage has a source.
        if going & {(file.name, prose.place(file, origins)), (file.name, None)}:
            raise InvalidInputError(
                f"{error} Going on would retire its passages, so nothing has changed."
            )


def _declare(directory: Directory, nodes: Sequence[Node]) -> dict[Node, str]:
    """Makes an entity of each node, and gives its name. Services have first pick of names."""
    named = {}
    for node in sorted(nodes, key=lambda node: (node.type == EXTERNAL, node.type in NAMED_APART)):
        name, known = node.name, directory.get(node.name)
        types = {node.type, (known and directory.kind(known)) or node.type}
        if len(types) > 1 and not types.isdisjoint(NAMED_APART):
            name, known = f"{name} ({node.type})", None
        if node.type != EXTERNAL:
            directory.define(name)
        if node.type != EXTERNAL or not known:
            directory.describe(name, node.type, {UNREAD: "", **node.properties})
        named[node] = name
    for node, name in named.items():
        directory.alias(name, node.aliases)
    return named


def _holders(file: Path, origins: Mapping[Path, str]) -> dict[str, float]:
    """The origins that a file belongs to. One that was included from outside belongs to all."""
    within = [origins[path] for path in (file, *file.parents) if path in origins]
    return dict.fromkeys(within or origins.values(), 1.0)


def _newly_unread(directory: Directory, name: str) -> set[str]:
    """A checkout may always lack an env file. One that has gone missing is more likely a typo."""
    now, before = directory.ensure(name), directory.view.entities[names.key(name)]
    lacked = before.properties.get(UNREAD, "").splitlines()
    return set(now.properties.get(UNREAD, "").splitlines()).difference(lacked)


def _broken_source(edge: Relation, found: Inventory) -> str | None:
    """The error of a file that stated the edge. If that file is gone, it may only have moved."""
    for source in map(Path, edge.sources):
        for path, error in found.broken.items():
            if source.is_relative_to(path) or (source.name == path.name and not source.exists()):
                return error
    return None


def _reconcile(
    transaction: UserTransaction,
    directory: Directory,
    live: Iterable[Relation],
    stated: Sequence[Relation],
    ours: set[str],
    found: Inventory,
    at: datetime,
) -> Iterator[Relation]:
    """The edges that have lost an origin or a file. One that has lost all its origins ends."""
    still = defaultdict(list)
    for relation in stated:
        still[relations.shown(directory, relation).slot].append(relation)
    read, skipped = set(map(str, found.read)), set(map(str, found.skipped))
    for old in live:
        same = still[relations.shown(directory, old).slot]
        lost = ours.difference(*(relation.origins for relation in same))
        files = {file for relation in same for file in relation.sources}
        if not same and (error := _broken_source(old, found)):
            raise InvalidInputError(f"{error} Going on would retire edges, so nothing has changed.")
        if not same and (broken := skipped.intersection(old.sources)):
            raise InvalidInputError(
                f"{min(broken)}, line 1: it was a manifest, and now reads as none "
                f"({found.skipped[Path(min(broken))]}). Fix it, or delete it to retire its edges."
            )
        if not same and (unread := _newly_unread(directory, old.subject)):
            raise InvalidInputError(
                f"{old.sources[-1]}: {old.subject} would lose edges while {min(unread)} is "
                "missing. Fix the reference, or take it out."
            )
        said = statements(old)
        if any(who not in lost for who in old.origins):  # It stays, and no longer cites such files.
            unsaid = read.intersection(old.sources) - files
            said = tuple(
                s if unsaid.isdisjoint(s.sources) else replace(s, sources=()) for s in said
            )
        if letting_go := tuple(sorted(lost.intersection(old.origins))):
            ending = Ending(at=at, origins=letting_go)
            yield claims.ended(transaction, replace(old, statements=said), ending)
        elif said != statements(old):
            yield replace(old, statements=said)
