"""Forgetting: an item, what it came from, what repeats it, and all that was made from those."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select

from keepwell_memory import copies
from keepwell_memory.account import Account
from keepwell_memory.echoes import Secret
from keepwell_memory.records import GRAPH, MODEL, Entity, Fact, Item, Message, Relation, Shown
from keepwell_memory.schema import items, stale_vectors
from keepwell_memory.scope import Scope
from keepwell_memory.terms import terms
from keepwell_memory.timing import timed
from keepwell_memory.views.graph import GraphView


@dataclass(frozen=True)
class Receipt:
    gone: dict[str, list[str]]
    """The ids of what was destroyed, by kind. Their vectors went with them."""
    pending: list[str]
    """The threads whose checkpoints are queued to be purged."""
    vectors_pending: bool
    """Whether a Chroma server has vectors that are queued to be deleted."""

    @property
    def ids(self) -> list[str]:
        return [id for ids in self.gone.values() for id in ids]


def forget(scope: Scope, ids: Sequence[str], dry_run: bool) -> Receipt:
    with timed(__name__, "forget") as counts, (scope.read if dry_run else scope.write)() as account:
        plan = _Plan(scope, account, [account.require(id) for id in ids])
        counts.update(items=len(plan.gone), threads=len(plan.threads), dry_run=dry_run)
        if not dry_run:
            account.destroy(list(plan.gone.values()))
            account.put(plan.kept)
            copies.queue(account, plan.threads, renew=True)
    if not dry_run:
        scope.ledger.database.scrub()
    return _receipt(scope, ((item.kind, item.id) for item in plan.gone.values()), plan.threads)


def erase(scope: Scope) -> Receipt:
    with scope.write() as account:
        stored = account.items().with_only_columns(items.c.kind, items.c.id)
        gone = [(kind, id) for kind, id in account.db.execute(stored)]
        threads = {item.thread for item in account.find(Shown)}
        threads |= {message.thread for message in account.find(Message) if message.spoken}
        account.erase()
        scope.ledger.database.sweep(account.db)
        copies.queue(account, threads, renew=False)
    scope.ledger.database.scrub(thoroughly=True)
    scope.views.drop(scope.user)
    return _receipt(scope, gone, threads)


def _receipt(scope: Scope, gone: Iterable[tuple[str, str]], threads: set[str]) -> Receipt:
    by_kind = defaultdict(list)
    for kind, id in gone:
        if kind != Shown.kind:
            by_kind[kind].append(id)
    if scope.chroma:
        scope.chroma.drain()
    with scope.read() as account:
        queued = account.db.execute(
            select(stale_vectors).where(account.owns(stale_vectors))
        ).first()
    return Receipt(dict(by_kind), sorted(threads), bool(queued))


class _Plan:
    """What goes, what stays with fewer sources, and which threads hold copies."""

    def __init__(self, scope: Scope, account: Account, targets: list[Item]) -> None:
        self._scope, self._account = scope, account
        self.gone: dict[str, Item] = {}
        for target in targets:
            self._take(self._with_history(target))
        cited = {source for item in self.gone.values() for source in getattr(item, "sources", ())}
        self._take(account.get(cited).values())
        self._take_derived()
        self._take_unused_entities()
        self._take_echoes()
        self.kept = self._take_derived()
        self._take_unused_entities()
        self.threads = self._shown_to()
        self.threads |= {
            m.thread for m in self.gone.values() if isinstance(m, Message) and m.spoken
        }

    def _take(self, found: Iterable[Item]) -> None:
        self.gone |= {item.id: item for item in found}

    def _with_history(self, target: Item) -> Iterator[Item]:
        yield target
        if isinstance(target, Fact):
            earlier = [
                f for f in self._account.find(Fact, [target.slot]) if f.since <= target.since
            ]
            seen = {fact.id for fact in earlier}
            for fact in earlier:  # The list grows.
                if fact.revises and fact.revises not in seen:
                    seen.add(fact.revises)
                    before = self._account.get([fact.revises]).values()
                    earlier += [each for each in before if isinstance(each, Fact)]
            yield from earlier
        elif isinstance(target, Relation):
            with self._scope.graph() as view:
                yield from (r for r in view.twins(target) if r.since <= target.since)
        elif isinstance(target, Entity):
            with self._scope.graph() as view:
                yield from _edges(view, view.root(target.name))

    def _take_derived(self) -> list[Item]:
        """Takes what has no source left. Returns what has lost only some."""
        messages = {id for id, item in self.gone.items() if isinstance(item, Message)}
        cites, kept = _has_any(messages), list[Item]()
        self._take(s for s in self._account.find(Message, [""]) if messages.intersection(s.sources))
        citing: list[Fact | Relation] = [*self._account.scan(Fact, cites)]
        for claim in citing + self._account.scan(Relation, cites):
            left = tuple(source for source in claim.sources if source not in messages)
            if claim.id in self.gone or left == claim.sources:
                continue
            if not left:
                self._take([claim])
            elif isinstance(claim, Relation) and not self._account.get(left):
                held = {who: sure for who, sure in claim.origins.items() if who != MODEL}
                kept.append(replace(claim, sources=left, origins=held or claim.origins))
            else:
                kept.append(replace(claim, sources=left))
        return kept

    def _take_echoes(self) -> None:
        gone = list(self.gone.values())
        texts = [item.text for item in gone if isinstance(item, Message | Fact)]
        texts += [entity.name for entity in gone if isinstance(entity, Entity)]
        secret = Secret(texts, [f"{r.subject} {r.object}" for r in gone if isinstance(r, Relation)])
        others = [m for m in self._account.scan(Message, secret.may_be_in) if m.id not in self.gone]
        secret.discount(m.text for m in others if m.role in ("user", "document"))
        # A thread is exposed from when it first had the secret in it.
        exposed = {
            m.thread: m.at for m in sorted(_messages(gone), key=lambda m: m.at, reverse=True)
        }
        shown, asked, marks = self._shown_to(), {}, self._marks()
        for message in sorted(others, key=lambda message: message.at):
            if message.role == "user":
                asked[message.thread] = message.text
            elif message.role in ("assistant", "tool"):
                saw = message.thread in shown or not marks.isdisjoint(message.recalled)
                saw |= message.thread in exposed and exposed[message.thread] <= message.at
                question = terms(asked.get(message.thread, "")[:2000])
                if secret.is_in(message.text, exposed=saw, asked=question):
                    self._take([message])
                    marks.add(message.id)
                    exposed.setdefault(message.thread, message.at)
        findings = (fact for fact in self._account.scan(Fact, secret.may_be_in) if fact.finding)
        self._take(f for f in findings if secret.is_in(f.text, exposed=not f.sources))

    def _take_unused_entities(self) -> None:
        ends = [(r.subject, r.object) for r in self.gone.values() if isinstance(r, Relation)]
        named = [entity.name for entity in self.gone.values() if isinstance(entity, Entity)]
        if not (ends or named):
            return
        with self._scope.graph() as view:
            for root in {view.root(name) for names in (*ends, named) for name in names}:
                group = view.group(root)
                described = any(e.properties for e in group) and root not in map(view.root, named)
                if not described and all(edge.id in self.gone for edge in _edges(view, root)):
                    self._take(group)

    def _shown_to(self) -> set[str]:
        notes = self._account.scan(Shown, _has_any(marks := self._marks()))
        return {note.thread for note in notes if not marks.isdisjoint(note.ids)}

    def _marks(self) -> set[str]:
        """The ids by which a reply or a thread shows that it has seen what goes."""
        in_graph = any(isinstance(item, Relation | Entity) for item in self.gone.values())
        return {*self.gone, *[GRAPH] * in_graph}


def _has_any(ids: Iterable[str]) -> Callable[[str], bool]:
    quoted = [json.dumps(id, ensure_ascii=False) for id in ids]
    return lambda body: len(quoted) > 50 or any(id in body for id in quoted)


def _edges(view: GraphView, name: str) -> list[Relation]:
    graph = view.graph
    touching = (*graph.in_edges(name, keys=True), *graph.out_edges(name, keys=True))
    return [view.stored[str(id)] for _, _, id in touching] if name in graph else []


def _messages(found: Iterable[Item]) -> list[Message]:
    return [item for item in found if isinstance(item, Message)]
