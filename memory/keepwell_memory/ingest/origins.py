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
from keepwell_memory.records import Ending, Passage, Relation
from keepwell_memory.records.screening import Screen
from keepwell_memory.records.timelines import statements
from keepwell_memory.text import names
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, relations
from keepwell_memory.writes.entities import EXTERNAL, Directory, editing

NAMED_APART = ("queue", "namespace", "ingress")
"""Each of these may have the name of a service, and be another thing."""


@dataclass(frozen=True)
class Report:
    """What `ingest` has changed or, in a dry run, would."""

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
    """Reads the files, and retires what their origins no longer have. See `UserMemory.ingest`."""
    found, texts = _gather(paths)
    origins = {path: origin or str(path) for path in paths}
    passages, unreadable = _read_prose(texts, origins, at or store.now(), found.notes)
    admitted = store.screen.admit(passages)
    with editing(store, admitted) as (transaction, directory):
        transaction.screen = Screen()  # The app's rule doesn't see what manifests give.
        at = at or store.now()
        before = directory.view.stored
        held = _held_by(origins, before.values(), at)
        _check_none_was_read(transaction, unreadable, admitted.records, origins)
        named = _declare(directory, found.nodes)
        stated = _stated(found, named, origins, at)
        current = {edge.id: edge for edge in relations.add(transaction, directory, stated)}
        live = cast(Iterable[Relation], transaction.get(edge.id for edge in held).values())
        ours = set(origins.values())
        changed = list(_reconcile(transaction, directory, live, stated, ours, found, at))
        claims.change(transaction, changed)
        new_passages, old_passages, unfounded = prose.reconcile(
            transaction, prose.slots(ours), admitted.records, at
        )
        after = transaction.get(edge.id for edge in (*changed, *unfounded)).values()
        skipped = found.skipped | found.broken | unreadable
        report = Report(
            added=[relation for id, relation in current.items() if id not in before],
            retired=[relations.shown(directory, r) for r in cast(list[Relation], after) if r.until],
            entities=list(dict.fromkeys(directory.root(name).name for name in named.values())),
            passages_added=new_passages,
            passages_retired=old_passages,
            read=[str(file) for file in (*found.read, *texts) if file not in unreadable],
            skipped={str(path): why for path, why in skipped.items()},
            notes=found.notes,
        )
        if dry_run:
            directory.changed.clear()
            transaction.discard()
    return report


def _held_by(
    origins: Mapping[Path, str], stored: Iterable[Relation], at: datetime
) -> list[Relation]:
    """The edges that these origins hold. It is an error if one changed after `at`."""
    ours = set(origins.values())
    held = [edge for edge in stored if not ours.isdisjoint(edge.origins)]
    last = max((edge.until or edge.since for edge in held), default=at)
    if at < last:
        raise InvalidInputError(f"This origin was last changed later, on {last.isoformat()}.")
    return [edge for edge in held if edge.holds(at)]


def _stated(
    found: Inventory, named: Mapping[Node, str], origins: Mapping[Path, str], at: datetime
) -> list[Relation]:
    """The manifests' edges, as statements."""
    holders = {file: _holders(file, origins) for file in {edge.file for edge in found.edges}}
    return [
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
    """Why a text file isn't read, if so. A folder may have deleted notes, and bare passwords."""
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
) -> tuple[list[Passage], dict[Path, str]]:
    """The files' passages, and the error of each file in a folder that can't be read."""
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
    current: Sequence[Passage],
    origins: Mapping[Path, str],
) -> None:
    """Refuses to go on if a file that has been damaged since would lose its passages."""
    stored = transaction.find(Passage, prose.slots(origins.values())) if unreadable else []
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
        name = node.name
        known = directory.get(name)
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
    """The env files that a service has newly lost. Unlike one it always lacked, that is a typo."""
    now = directory.ensure(name)
    before = directory.view.entities[names.key(name)]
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
    read = set(map(str, found.read))
    skipped = set(map(str, found.skipped))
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
