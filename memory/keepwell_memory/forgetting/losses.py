"""What some items lose when others are destroyed or cut. Nothing here decides which those are."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from keepwell_memory.forgetting import secrets
from keepwell_memory.process.lazy import cached_property
from keepwell_memory.records import (
    CUT,
    EVERYTHING,
    GRAPH,
    Ending,
    Entity,
    Fact,
    Indexed,
    Lesson,
    Message,
    Relation,
    StoredClaim,
    Text,
    Title,
    TopicName,
    searchable,
    words,
)
from keepwell_memory.records.timelines import C, statements
from keepwell_memory.text import amounts, names, rarity, sentences
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.strings import excerpt
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views import topics
from keepwell_memory.views.graph import GraphView
from keepwell_memory.views.search import SearchView
from keepwell_memory.writes import turns

Forgettable = Indexed | Relation | Entity | Title | TopicName
"""All that has someone's words."""
S = TypeVar("S", bound=Fact | Relation | Ending)


@dataclass
class Losses:
    """What is to go, and to be cut or cleared, among one user's items."""

    view: SearchView
    graph: GraphView
    digest: Callable[[str], bytes]
    gone: dict[str, Forgettable] = field(default_factory=dict)
    cuts: dict[str, list[Span]] = field(default_factory=dict)
    """For each text that stays, the sentences that it loses."""
    cleared: dict[str, set[str]] = field(default_factory=dict)
    """For each item that stays, the fields that it loses."""
    reworded: set[str] = field(default_factory=set)
    """The facts that take the words of a message that stays."""
    _turns: dict[str, dict[str, list[Message]]] = field(default_factory=dict)

    @cached_property
    def topic_names(self) -> dict[str, TopicName]:
        return topics.names(self.view, self.digest)

    @cached_property
    def _titles(self) -> dict[str, Title]:
        return {title.id: title for title in self.view.titles.values()}

    def find(self, id: str) -> Forgettable | None:
        """The stored item with an id, of any type."""
        if id in self.graph.names:
            return self.graph.entities[names.key(self.graph.names[id])]
        found = self.view.get(id) or self.graph.stored.get(id) or self._titles.get(id)
        return found or self.topic_names.get(id)

    @property
    def edited(self) -> list[str]:
        """The ids of the items that stay, and lose something."""
        ids = dict.fromkeys([*self.cuts, *sorted(self.cleared.keys() | self.reworded)])
        return [id for id in ids if id not in self.gone]

    def changed(self) -> list[Forgettable]:
        """The items that go or are edited."""
        return [*self.gone.values(), *filter(None, map(self.find, self.edited))]

    # Threads

    def threads_changed(self) -> set[str]:
        """The conversations in which a message goes or is edited."""
        return {item.thread for item in self.changed() if isinstance(item, Message)}

    def threads_emptied(self) -> set[str]:
        """The conversations that lose all of their messages."""
        said = {name: self.view.thread(name) for name in self.threads_changed()}
        return {name for name in said if all(message.id in self.gone for message in said[name])}

    def seen_as(self) -> set[str]:
        """The ids by which a reply or a thread shows that it has seen something that changes."""
        seen = set()
        for item in self.changed():
            seen.update([item.id, EVERYTHING])
            if isinstance(item, StoredClaim):
                seen.update(item.formerly)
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

    # Texts

    def sources(self, statement: Fact | Relation | Ending) -> list[Text]:
        found = map(self.view.get, statement.sources)
        return [source for source in found if isinstance(source, Text)]

    def replies(self, asked: Text) -> list[Message]:
        """The replies and tool results that answer a user's message."""
        if not (isinstance(asked, Message) and asked.role == "user"):
            return []
        if asked.thread not in self._turns:
            self._turns[asked.thread] = turns.replies(self.view.thread(asked.thread))
        return self._turns[asked.thread].get(asked.id, [])

    def text_left(self, text: Text) -> str:
        """What stays of a text's words."""
        if text.id in self.gone:
            return ""
        return sentences.replaced(text.text, self.cuts.get(text.id, ()), "")

    def changed_texts(self) -> dict[str, Text]:
        """The edited texts, and the messages that follow one that goes, as they will be."""
        changed: dict[str, Any] = {}
        for old in map(self.view.get, self.edited):
            if isinstance(old, Text):
                text = sentences.replaced(old.text, self.cuts.get(old.id, ()), CUT)
                terms = set(terms_of(text))
                barred = tuple(each for each in old.barred if terms.issuperset(each.split()))
                new = replace(old, text=text, barred=barred)
                changed[old.id] = words.cleared(new, self.cleared.get(old.id, ()))
        gone = {id: item for id, item in self.gone.items() if isinstance(item, Message)}
        asked = {reply.id: id for id, message in gone.items() for reply in self.replies(message)}
        for thread in {message.thread for message in gone.values()}:
            for message in self.view.thread(thread):
                parent = turns.surviving_parent(message, gone, asked.get(message.id))
                if message.id not in gone and parent != message.parent:
                    changed[message.id] = replace(changed.get(message.id, message), parent=parent)
        return changed

    # Facts and edges

    def is_lost(self, statement: Fact | Relation | Ending) -> bool:
        """Whether the words that made a statement go."""
        for source in self.sources(statement):
            if source.id in self.gone:
                return True
            is_cut = source.id in self.cuts and source.id in statement.quotes
            if is_cut and set(self.cuts[source.id]).intersection(stating(statement, source)):
                return True
        return False

    def touched(self) -> Iterator[Fact | Relation]:
        """The facts and edges that stay, and cite a text that goes or is cut."""
        changing = self.gone.keys() | self.cuts.keys()
        every: list[Fact | Relation] = [*self.view.facts.values(), *self.graph.stored.values()]
        for claim in every:
            said = (*(claim.statements or [claim]), *claim.endings)
            if claim.id not in self.gone and any(not changing.isdisjoint(s.sources) for s in said):
                yield claim

    def left(self, claim: C) -> list[C]:
        """The statements of a claim whose words stay."""
        return [each for each in statements(claim) if not self.is_lost(each)]

    def words_lost_and_left(self, claim: Fact | Relation) -> tuple[str, str] | None:
        """The texts behind a claim's lost statements, and what is left of those behind the others.

        None unless it rests on both and on nothing else. Only then can the ones that stay have
        borrowed from the ones that go.
        """
        said: tuple[Any, ...] = statements(claim)
        lost = [text.text for each in said if self.is_lost(each) for text in self.sources(each)]
        left = [self.sources(each) for each in said if not self.is_lost(each)]
        if not (lost and left and all(left)):
            return None
        return " ".join(lost), " ".join(self.text_left(text) for its in left for text in its)

    def wording(self, fact: Fact) -> str:
        """A fact's text or, if it has telling words that only a lost statement had, a source's."""
        if not (found := self.words_lost_and_left(fact)):
            return fact.text
        lost, left = found
        telling = rarity.rare_terms(fact.text)
        borrowed = telling.intersection(terms_of(lost))
        if (
            not borrowed and fact.quotes
        ):  # The message had none of them: it was in another language.
            borrowed = telling
        if borrowed <= set(terms_of(left)):
            return fact.text
        statement = self.left(fact)[0]
        source = self.sources(statement)[0]
        spans = sorted(set(stating(statement, source)).difference(self.cuts.get(source.id, ())))
        return excerpt(" ".join(source.text[start:end] for start, end in spans), 150)

    def is_worded_by_a_lost_run(self, lesson: Lesson) -> bool:
        """Whether a lesson has telling words from a run that goes, and from none that stays."""
        terms: dict[bool, set[str]] = {True: set(), False: set()}
        for run in statements(lesson):
            for step in self.sources(run):
                terms[self.is_lost(run)].update(terms_of(searchable(step)))
        return not rarity.rare_terms(lesson.text).isdisjoint(terms[True] - terms[False])

    def loses_its_amount(self, fact: Fact) -> bool:
        """Whether a fact's amount is only in words that go. It then goes with them."""
        found = self.words_lost_and_left(fact)
        if fact.amount is None or not found:
            return False
        wording = self.wording(fact)
        lost, left = found
        unsaid = [n for n in fact.numbers if not amounts.stands_in(n, f"{wording} {left}")]
        if wording != fact.text and fact.amount in unsaid:
            return True
        return any(amounts.stands_in(number, lost) for number in unsaid)

    def changed_claims(self, spared: Collection[str]) -> Iterator[Any]:
        """The claims that stay and lose something, each with the statements that it has left.

        One that stays with none loses its sources. A `spared` one stays ended, if it was.
        """
        edited = (item for item in map(self.find, self.edited) if isinstance(item, Fact | Relation))
        claims: dict[str, Any] = {claim.id: claim for claim in (*self.touched(), *edited)}
        for id, claim in claims.items():
            said = self.left(claim) or list(map(unsourced, statements(claim)))
            if id in self.reworded:
                said = [replace(each, text=self.wording(claim)) for each in said]
            if id in spared:
                endings = [
                    unsourced(each) if self.is_lost(each) else each for each in claim.endings
                ]
            else:
                endings = [each for each in claim.endings if not self.is_lost(each)]
            places = self.cleared.get(id, ())
            said = [words.cleared(each, places) for each in said]
            yield replace(
                words.cleared(claim, places), statements=tuple(said), endings=tuple(endings)
            )


def stating(statement: Fact | Relation | Ending, source: Text) -> list[Span]:
    """The sentences of a source that state something. If that isn't known, all of them."""
    spans = sentences_with(statement.quotes.get(source.id, ""), source.text)
    every = secrets.sentences_of(source.text)
    if not spans and isinstance(statement, Relation):
        ends = {*terms_of(statement.subject), *terms_of(statement.object)}
        spans = [(a, b) for a, b in every if ends <= set(terms_of(source.text[a:b]))]
    return spans or every


def sentences_with(quote: str, text: str) -> list[Span]:
    """The sentences of a text that a quote is in, wholly or in part."""
    quoted = sentences.find(quote, text)
    every = secrets.sentences_of(text)
    return [(a, b) for a, b in every if any(start < b and a < end for start, end in quoted)]


def unsourced(statement: S) -> S:
    return replace(statement, sources=(), quotes={})
