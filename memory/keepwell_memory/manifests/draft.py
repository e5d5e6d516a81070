"""What the readers gather, and how it gets its final names.

A reader knows a thing by its scope: a Compose project, a namespace or a document. Only with every
file read is it clear which things are one, and which need their scope in their name.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from keepwell_memory.manifests.documents import BrokenError
from keepwell_memory.manifests.inventory import UNREAD, Edge, Inventory, Node
from keepwell_memory.text import names

_DATABASE = re.compile(
    r"(postgres(ql)?|postgis|pgvector|timescaledb(-ha)?|mysql|mariadb|percona|mongo(db)?|redis"
    r"|redis-stack|valkey|keydb|dragonfly|memcached|cassandra|scylla|couchdb|couchbase|cockroach"
    r"|clickhouse|elasticsearch|opensearch|influxdb|neo4j|etcd|dynamodb-local|mssql|azure-sql-edge"
    r"|qdrant)(-server)?"
)
_GENERIC_WORDS = set(
    """api apis open async openapi swagger asyncapi oas spec specs specification definition doc docs
    documentation rest restful http service server app application my title default untitled
    generated fast fastapi index main src resources static schema json yaml yml docker
    compose deploy deployment contract contracts""".split()
)


@dataclass(eq=False)
class Thing:
    """A service, a queue or the like, as one reader knows it. Several may turn out to be one."""

    name: str
    type: str
    file: Path
    format: str = ""
    scope: str = ""
    properties: dict[str, str] = field(default_factory=dict)
    aliases: set[str] = field(default_factory=set)

    def lacks(self, source: str) -> None:
        """Notes that an env file or a ConfigMap of this thing's wasn't there to be read."""
        known = self.properties.get(UNREAD, "").splitlines()
        self.properties[UNREAD] = "\n".join(sorted({*known, source}))


@dataclass
class Draft:
    """The things and links that the readers have found so far."""

    found: Inventory
    things: list[Thing] = field(default_factory=list)
    links: list[tuple[Thing, str, Thing, Path]] = field(default_factory=list)
    externals: dict[tuple[str, str, str], Thing] = field(default_factory=dict)
    open_scopes: set[str] = field(default_factory=set)
    """The Compose projects that share a network with others."""

    def add(self, thing: Thing) -> Thing:
        if not names.key(thing.name):
            raise BrokenError(thing.file, 1, f"the name `{thing.name}` has no letter or digit")
        self.things.append(thing)
        return thing

    def link(self, subject: Thing, relation: str, object: Thing, file: Path) -> None:
        self.links.append((subject, relation, object, file))

    def external(self, host: str, file: Path, format: str, scope: str) -> Thing:
        """A host that its own scope doesn't define. Another file still may."""
        return self.externals.setdefault(
            (host, format, scope), Thing(host, "external", file, format, scope)
        )

    def finish(self) -> Inventory:
        """The inventory, with things that are one merged, and each under its final name."""
        same = _namesakes(self.things)
        same |= self._place_externals(same)
        for thing, kept in same.items():
            kept.properties = thing.properties | kept.properties
            kept.aliases |= thing.aliases
            if kept.scope == "default" and thing.format == "compose" and thing.type != "external":
                kept.scope = thing.scope
            if thing.type == "database":
                kept.type = "database"
        everything = [*self.things, *self.externals.values()]
        nodes = _nodes([thing for thing in everything if thing not in same])
        edges: dict[tuple[Thing, str, Thing], Edge] = {}
        for subject, relation, object, file in self.links:
            subject = same.get(subject, subject)
            object = same.get(object, object)
            if subject is not object and (subject, relation, object) not in edges:
                edge = Edge(nodes[subject], relation, nodes[object], file)
                edges[subject, relation, object] = edge
        found = self.found
        found.nodes = list(nodes.values())
        found.edges = list(edges.values())
        found.read = sorted(set(found.read))
        found.notes = list(dict.fromkeys(found.notes))
        for file in found.read:
            found.skipped.pop(file, None)
        return found

    def _place_externals(self, same: dict[Thing, Thing]) -> dict[Thing, Thing]:
        """The defined thing that each external turns out to be, or else its first mention."""
        owners: dict[str, set[Thing]] = defaultdict(set)
        for thing in self.things:
            if thing.type in ("service", "database"):
                for host in (thing.name, *thing.aliases):
                    owners[host.lower()].add(same.get(thing, thing))
        placed = {}
        first: dict[str, Thing] = {}
        for external in self.externals.values():
            candidates = owners.get(external.name, set())
            if len(candidates) == 1:
                [owner] = candidates
                is_open = external.format == "compose" and external.scope in self.open_scopes
                if owner.format != external.format or is_open:
                    placed[external] = owner
            elif not candidates:
                if external.name in first:
                    placed[external] = first[external.name]
                else:
                    first[external.name] = external
        return placed


def type_of(image: str) -> str:
    repository = re.split("[:@]", image.replace("mssql/", "mssql-").rpartition("/")[2])[0]
    return "database" if _DATABASE.fullmatch(repository) else "service"


def is_generic(name: str) -> bool:
    return all(word in _GENERIC_WORDS or re.fullmatch(r"v?\d+", word) for word in names.words(name))


def folder_name(folder: Path) -> str:
    """The nearest folder that says something: `shop` for `shop/deploy/docker`."""
    telling = (part for part in folder.parts[::-1] if not is_generic(part) and part != "public")
    return next(telling, folder.name)


def _slot(type: str, name: str) -> tuple[str, str]:
    """What two things have in common if their names clash."""
    kind = type if type in ("queue", "namespace", "ingress") else "host"
    return kind, names.key(name)


def _groups(things: Iterable[Thing]) -> dict[tuple[str, str], list[Thing]]:
    groups = defaultdict(list)
    for thing in things:
        groups[_slot(thing.type, thing.name)].append(thing)
    return groups


def _namesakes(things: list[Thing]) -> dict[Thing, Thing]:
    """Maps a thing to its namesake in another format, where only one can be meant."""
    sizes = Counter((thing.format, thing.scope) for thing in things if thing.type != "namespace")
    groups = [group for group in _groups(things).values() if len(group) > 1]
    # In a pair, `c` is a thing from Compose, and `k` its namesake from Kubernetes.
    pairings = []
    for group in groups:
        pods = [thing for thing in group if thing.format == "kubernetes"]
        pairings.append([(c, k) for c in group if c.format == "compose" for k in pods])
    shared = Counter((c.scope, k.scope) for pairs in pairings for c, k in pairs)
    same: dict[Thing, Thing] = {}
    for group, pairs in zip(groups, pairings, strict=True):
        # One app keeps its manifests under its Compose file, or uses mostly the same names.
        likely = [(c, k) for c, k in pairs if k.file.is_relative_to(c.file.parent)]
        if not likely:
            for c, k in pairs:
                smaller = min(sizes[c.format, c.scope], sizes[k.format, k.scope])
                if 2 * shared[c.scope, k.scope] > smaller:
                    likely.append((c, k))
        uses = Counter(thing for pair in likely for thing in pair)
        same |= {c: k for c, k in likely if uses[c] == uses[k] == 1}
        left = [thing for thing in group if thing not in same]
        deployed = [thing for thing in left if thing.format in ("compose", "kubernetes")]
        formats = [thing.format for thing in left]
        if len(deployed) < 2 and len(set(formats)) == len(formats):
            kept = (deployed or left)[0]
            same |= {thing: kept for thing in left if thing is not kept}
    return same


def _nodes(things: list[Thing]) -> dict[Thing, Node]:
    """A node for each thing, under a name that no other has."""
    groups = _groups(things)
    taken = {slot for slot, group in groups.items() if len(group) == 1}
    final = {}
    for group in groups.values():
        # A host that is only named doesn't take the plain name from one that is defined.
        defined = {thing.scope for thing in group if thing.type != "external"}
        for thing in sorted(group, key=lambda t: (t.type == "external", t.name, t.file)):
            name = thing.name
            if len(group) > 1:
                if thing.scope and (len(defined) > 1 or thing.type == "external"):
                    name = f"{thing.scope}/{name}"
                numbered = (f"{name} ({n})" if n > 1 else name for n in count(1))
                name = next(each for each in numbered if _slot(thing.type, each) not in taken)
                taken.add(_slot(thing.type, name))
            final[thing] = name
    # An alias that could mean two things would merge them.
    claims: Counter[tuple[str, str]] = Counter()
    for thing in things:
        claims.update({_slot(thing.type, alias) for alias in thing.aliases})
    nodes = {}
    for thing, name in final.items():
        aliases = []
        for alias in sorted(thing.aliases):
            slot = _slot(thing.type, alias)
            if names.key(alias) and claims[slot] == 1 and slot not in groups and slot not in taken:
                aliases.append(alias)
        nodes[thing] = Node(str(name), thing.type, thing.properties, tuple(aliases))
    return nodes
