"""What some items lose when others are destroyed or cut. Nothing here decides which those are."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from keepwell_memory.privacy import repeats
from keepwell_memory.records import (
    CUT,
    EVERYTHING,
    GRAPH,
    Ending,
    Entity,
    Fact,
    Item,
    Message,
    Relation,
)
from keepwell_memory.text import rarity, sentences
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.strings import excerpt
from keepwell_memory.text.terms import terms_of
from keepwell_memory.timelines import C, statements
from keepwell_memory.views.graph import GraphView
from keepwell_memory.views.search import SearchView
from keepwell_memory.writes import turns

S = TypeVar("S", bound=Fact | Relation | Ending)


@dataclass
class Losses:
    view: SearchView
    graph: GraphView
    gone: dict[str, Item] = field(default_factory=dict)
    cuts: dict[str, list[Span]] = field(default_factory=dict)
    """For each message that stays, the sentences that it loses."""
    blanked: set[str] = field(default_factory=set)
    """What loses its `source`."""
    reworded: set[str] = field(default_factory=set)
    _turns: dict[str, dict[str, list[Message]]] = field(default_factory=dict)

    @property
    def edited(self) -> list[str]:
        ids = dict.fromkeys([*self.cuts, *sorted(self.blanked | self.reworded)])
        return [id for id in ids if id not in self.gone]

    # Threads

    def changed(self) -> list[Item]:
        """The stored items that go or are edited."""
        return [*self.gone.values(), *filter(None, map(self.view.get, self.edited))]

    def threads_changed(self) -> set[str]:
        """The conversations in which a message goes or is edited."""
        return {item.thread for item in self.changed() if isinstance(item, Message) and item.spoken}

    def threads_emptied(self) -> set[str]:
        """The conversations that lose all of their messages."""
        said = {name: self.view.thread(name) for name in self.threads_changed()}
        return {name for name in said if all(message.id in self.gone for message in said[name])}

    def seen_as(self) -> set[str]:
        """The ids by which a reply or a thread shows that it has seen something that changes."""
        seen = {EVERYTHING} if self.gone or self.edited else set()
        for item in self.changed():
            seen.update([item.id, *getattr(item, "formerly", ())])
            if isinstance(item, Relation | Entity):
                seen.add(GRAPH)
        for thread in self.threads_changed():
            seen.update(digest.id for digest in self.view.digests(thread))
        return seen

    def threads_shown(self, ids: set[str]) -> set[str]:
        """The threads that were shown any of these ids outside a recorded reply's notes."""
        notes = self.view.notes.items()
        return {name for name, its in notes if any(not ids.isdisjoint(note.ids) for note in its)}

    # Entities

    def unused_entities(self) -> list[Entity]:
        """The ends of edges that go, if they have no other edge and no properties."""
        edges = [item for item in self.gone.values() if isinstance(item, Relation)]
        ends = {self.graph.root(name) for edge in edges for name in (edge.subject, edge.object)}
        unused = []
        for root in sorted(ends):
            group = self.graph.group(root)
            if not self.is_needed(root) and not any(entity.properties for entity in group):
                unused += group
        return unused

    def is_needed(self, root: str) -> bool:
        """Whether an edge that stays begins or ends at an entity."""
        return any(edge.id not in self.gone for edge in self.graph.edges_of(root))

    # Messages

    def sources(self, item: Message | Fact | Relation | Ending) -> list[Message]:
        return [found for id in item.sources if isinstance(found := self.view.get(id), Message)]

    def replies(self, message: Message) -> list[Message]:
        if message.role != "user" or not message.spoken:
            return []
        if message.thread not in self._turns:
            self._turns[message.thread] = turns.replies(self.view.thread(message.thread))
        return self._turns[message.thread].get(message.id, [])

    def changed_messages(self) -> dict[str, Message]:
        """The edited ones, and those that follow one that goes, as they will be."""
        changed = {}
        for message in (m for id in self.edited if isinstance(m := self.view.get(id), Message)):
            text = sentences.replaced(message.text, self.cuts.get(message.id, ()), CUT)
            source = CUT if message.id in self.blanked else message.source
            barred = tuple(each for each in message.barred if {*each.split()} <= {*terms_of(text)})
            changed[message.id] = replace(message, text=text, source=source, barred=barred)
        gone = {id: item for id, item in self.gone.items() if isinstance(item, Message)}
        asked = {reply.id: id for id, message in gone.items() for reply in self.replies(message)}
        for thread in {message.thread for message in gone.values()}:
            for message in self.view.thread(thread):
                # A spared reply stays with its question, or it would seem to answer the one before.
                parent = asked.get(message.id) or turns.surviving_parent(message, gone)
                if message.id not in gone and parent != message.parent:
                    changed[message.id] = replace(changed.get(message.id, message), parent=parent)
        return changed

    # Facts and edges

    def is_lost(self, said: Fact | Relation | Ending) -> bool:
        """Whether the words that made a statement go."""
        return any(
            source.id in self.gone
            or (
                source.id in said.quotes
                and {*self.cuts.get(source.id, ())} & {*stating(said, source)}
            )
            for source in self.sources(said)
            if source.id in self.gone or source.id in self.cuts
        )

    def touched(self) -> Iterator[Any]:
        """The facts and edges that stay, and cite a message that goes or is cut."""
        changing = self.gone.keys() | self.cuts.keys()
        every: list[Fact | Relation] = [*self.view.facts.values(), *self.graph.stored.values()]
        for claim in every:
            said = (*(claim.statements or [claim]), *claim.endings)
            if claim.id not in self.gone and any(not changing.isdisjoint(s.sources) for s in said):
                yield claim

    def left(self, claim: C) -> list[C]:
        return [each for each in statements(claim) if not self.is_lost(each)]

    def wording(self, fact: Fact) -> str:
        """Its own or, if that has telling words which only a lost statement had, a source's."""
        left = self.left(fact)
        lost = [
            m.text for each in statements(fact) if self.is_lost(each) for m in self.sources(each)
        ]
        if not (lost and left and all(map(self.sources, left))):
            return fact.text
        telling = rarity.rare_terms(fact.text)
        # If the message had none of them, it was in another language.
        borrowed = telling.intersection(terms_of(" ".join(lost))) or (
            telling if fact.quotes else set()
        )
        staying = [self.text_left(source) for each in left for source in self.sources(each)]
        if borrowed <= set(terms_of(" ".join(staying))):
            return fact.text
        source = self.sources(left[0])[0]
        spans = sorted({*stating(left[0], source)} - {*self.cuts.get(source.id, ())})
        return excerpt(" ".join(source.text[start:end] for start, end in spans), 150)

    def changed_claims(self, keep: Collection[str]) -> Iterator[Any]:
        """Each with the statements that it has left. One that stays with none loses its sources."""
        edited = (self.view.facts.get(id) for id in self.edited)
        for claim in {it.id: it for it in (*self.touched(), *filter(None, edited))}.values():
            said = self.left(claim) or list(map(unsourced, statements(claim)))
            if claim.id in self.reworded:
                said = [replace(each, text=self.wording(claim)) for each in said]
            if claim.id in self.blanked:
                said = [replace(each, source=each.source and CUT) for each in said]
            endings = [
                unsourced(e) if self.is_lost(e) else e for e in claim.endings if claim.id in keep
            ]
            endings = endings or [each for each in claim.endings if not self.is_lost(each)]
            yield replace(claim, statements=tuple(said), endings=tuple(endings))

    def text_left(self, message: Message) -> str:
        return sentences.replaced(message.text, self.cuts.get(message.id, ()), "")


def stating(said: Fact | Relation | Ending, source: Message) -> list[Span]:
    """The sentences of a source that state something. If that isn't known, all of them."""
    spans = sentences_with(said.quotes.get(source.id, ""), source.text)
    every = repeats.sentences_of(source.text)
    if not spans and isinstance(said, Relation):
        names = {*terms_of(said.subject), *terms_of(said.object)}
        spans = [(a, b) for a, b in every if names <= set(terms_of(source.text[a:b]))]
    return spans or every


def sentences_with(quote: str, text: str) -> list[Span]:
    quoted = sentences.find(quote, text)
    return [
        (a, b) for a, b in repeats.sentences_of(text) if any(s < b and a < e for s, e in quoted)
    ]


def unsourced(said: S) -> S:
    return replace(said, sources=(), quotes={})
