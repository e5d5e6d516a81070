"""What forgetting some items takes with it. The ledger's structure decides, and nothing is written.

A message takes its turn, and a fact the sentences that stated it. Later replies lose the sentences
that repeat those. What is taken in these ways takes nothing further, but for what was made of it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from keepwell_memory.privacy import repeats
from keepwell_memory.privacy.exposure import Exposure
from keepwell_memory.privacy.repeats import Moment, Secret
from keepwell_memory.process.lazy import cached_property
from keepwell_memory.records import (
    CUT,
    EVERYTHING,
    GRAPH,
    MODEL,
    Entity,
    Fact,
    Item,
    Message,
    Relation,
)
from keepwell_memory.text import sentences
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views.graph import GraphView
from keepwell_memory.views.search import SearchView
from keepwell_memory.writes import turns

CHOSEN = "It was chosen."
EARLIER_VERSION = "It is an earlier version of it."
ITS_EDGE = "It is an edge of that entity."
STATES_IT = "It states it."
ANSWERS_IT = "It answers a message that goes."
REPEATS_IT = "It repeats it."
MADE_FROM_IT = "It was made from a message that goes."
UNUSED = "Nothing else names it."
ASKED_FOR_IT = "It is the question that it answered."
NOT_LISTED = "It would have gone too, but was not on the confirmed list."


class Confirmed(NamedTuple):
    """The ids that a person saw listed."""

    whole: Collection[str]
    in_part: Collection[str]


class Plan:
    def __init__(
        self,
        view: SearchView,
        graph: GraphView,
        targets: Sequence[Item],
        keep: Collection[str] = (),
        confirmed: Confirmed | None = None,
        *,
        whole_thread: bool = False,
    ) -> None:
        """Args:
        targets: What the user chose.
        keep: The ids of items that are to stay as they are.
        confirmed: If given, no message loses more than it says.
        whole_thread: The targets are a conversation, whose secrets are what the user said.
        """
        self._view, self._graph, self._keep, self._confirmed = view, graph, keep, confirmed
        self.gone: dict[str, Item] = {}
        self.cuts: dict[str, list[Span]] = defaultdict(list)
        """For each message that stays, the sentences that it loses."""
        self.reasons: dict[str, str] = {}
        self._unlisted: dict[str, None] = {}
        self._secrets: list[Secret] = []
        self._holders: dict[str, Message | Fact] = {}
        self._turns: dict[str, dict[str, list[Message]]] = {}

        self._take(targets, CHOSEN)
        for target in targets:
            self._take_history(target)
        chosen = list(self.gone.values())
        for item in chosen:
            if isinstance(item, Message) and not (whole_thread and item.role != "user"):
                self._forget_message(item)
            elif isinstance(item, Fact | Relation):
                self._forget_claim(item)
        self._take_what_was_made_from_it(as_secrets=True)
        self._exposure = Exposure(view, self._secrets, [*self._holders.values()], self._seen_as())
        for item, spans in self._exposure.repeats():
            self._cut(item, spans, REPEATS_IT)
        self._take_what_was_made_from_it(as_secrets=False)

    # What it comes to

    @cached_property
    def edited(self) -> dict[str, Message]:
        """The messages that lose sentences, as they will be."""
        before = ((self._view.get(id), spans) for id, spans in self.cuts.items())
        return {
            message.id: replace(message, text=sentences.replaced(message.text, spans, CUT))
            for message, spans in before
            if isinstance(message, Message)
        }

    def rewritten(self) -> Iterator[Item]:
        """The edited messages, and what must lose its ties to those that go."""
        messages = self.edited | dict(self._orphans())
        for result in self._exposure.calls_that_repeat():
            if result.id not in self.gone and result.id not in self._keep:
                messages[result.id] = replace(messages.get(result.id, result), source=CUT)
        yield from messages.values()
        for claim, left in self._weakened():
            yield _with_sources(claim, left)

    def _orphans(self) -> Iterator[tuple[str, Message]]:
        """The messages that follow one that goes, each with the parent that keeps its place."""
        gone = {id: item for id, item in self.gone.items() if isinstance(item, Message)}
        asked = {reply.id: id for id, message in gone.items() for reply in self._replies(message)}
        for thread in {message.thread for message in gone.values()}:
            for message in self._view.thread(thread):
                # A spared reply stays with its question, or it would seem to answer the one before.
                parent = asked.get(message.id) or turns.surviving_parent(message, gone)
                if message.id not in gone and parent != message.parent:
                    yield message.id, replace(self.edited.get(message.id, message), parent=parent)

    def suspects(self) -> dict[str, str]:
        """What stays and may give it away, likeliest first, each with the reason."""
        found = self._exposure.suspects()
        for holder in self._holders.values():
            if isinstance(holder, Message) and (asked := turns.question(self._view, holder)):
                likely, _ = found.get(asked.id, (0.0, ""))
                found[asked.id] = max(likely, 0.4), ASKED_FOR_IT
        found |= dict.fromkeys(self._unlisted, (9.0, NOT_LISTED))
        untouched = [id for id in found if id not in self.gone and id not in self.cuts]
        return {id: found[id][1] for id in sorted(untouched, key=lambda id: -found[id][0])}

    def threads(self) -> set[str]:
        """Those whose checkpoints may hold any of it."""
        changed = [*self.gone.values(), *self.edited.values()]
        said_in = {item.thread for item in changed if isinstance(item, Message) and item.spoken}
        seen = self._seen_as()
        notes = self._view.notes.items()
        return said_in | {name for name, its in notes if any(seen.intersection(n.ids) for n in its)}

    # What was chosen

    def _take_history(self, target: Item) -> None:
        if isinstance(target, Fact):
            self._take(_earlier_versions(target, self._view.facts), EARLIER_VERSION)
        elif isinstance(target, Relation):
            twins = self._graph.twins(target)
            self._take((edge for edge in twins if edge.since <= target.since), EARLIER_VERSION)
        elif isinstance(target, Entity):
            self._take(self._graph.edges_of(self._graph.root(target.name)), ITS_EDGE)

    def _forget_message(self, message: Message) -> None:
        self._holders[message.id] = message
        self._secrets += repeats.secrets(message.text, message.order)
        self._take(self._replies(message), ANSWERS_IT)
        for original in self._sources(message):  # It is a summary of repeats.
            if self._take([original], STATES_IT):
                self._forget_message(original)

    def _forget_claim(self, claim: Fact | Relation) -> None:
        self._add_secrets(claim)
        for source in self._sources(claim):
            self._holders[source.id] = source
            self._cut(source, _stating(claim, source), STATES_IT)
            if source.id in self.gone:
                self._take(self._replies(source), ANSWERS_IT)
            if quote := claim.quotes.get(source.id):
                self._secrets += repeats.secrets(quote, source.order)
            elif source.id in self.gone:
                self._secrets += repeats.secrets(source.text, source.order)

    def _add_secrets(self, claim: Fact | Relation) -> None:
        said: Moment = min((m.order for m in self._sources(claim)), default=(claim.since, 0))
        if isinstance(claim, Fact):
            self._holders[claim.id] = claim
            self._secrets += repeats.secrets(claim.text, said)
        else:
            self._secrets.append(repeats.edge(claim.subject, claim.object, said))

    # What was made from it

    def _take_what_was_made_from_it(self, *, as_secrets: bool) -> None:
        """Summaries, the claims that have no other source, and entities that nothing names."""
        touched = self.gone.keys() | self.cuts.keys()
        summaries = self._view.summaries.values()
        self._take((s for s in summaries if not touched.isdisjoint(s.sources)), MADE_FROM_IT)
        for claim, left in list(self._weakened()):
            if left or claim.standalone or not self._goes_with_its_sources(claim):
                continue
            from_the_chosen = as_secrets and any(id in self._holders for id in claim.sources)
            if self._take([claim], MADE_FROM_IT) and from_the_chosen:
                self._add_secrets(claim)
        self._take_unused_entities()

    def _weakened(self) -> Iterator[tuple[Fact | Relation, tuple[str, ...]]]:
        """The claims that lose a source, each with the sources that it has left."""
        touched = self.gone.keys() | self.cuts.keys()
        for claim in self._claims():
            if claim.id not in self.gone and not touched.isdisjoint(claim.sources):
                left = tuple(id for id in claim.sources if self._still_states(id, claim))
                if left != claim.sources:
                    yield claim, left

    def _still_states(self, id: str, claim: Fact | Relation) -> bool:
        source = self._view.get(id)
        if id in self.gone:
            return False
        if id not in self.cuts or id not in claim.quotes or not isinstance(source, Message):
            return True
        return set(self.cuts[id]).isdisjoint(_stating(claim, source))

    def _goes_with_its_sources(self, claim: Fact | Relation) -> bool:
        """Forgetting one claim never takes another, though they share a message or a sentence."""
        return any(self.reasons.get(id) != STATES_IT for id in claim.sources)

    def _take_unused_entities(self) -> None:
        graph, gone = self._graph, list(self.gone.values())
        chosen = {graph.root(it.name) for it in gone if isinstance(it, Entity)}
        edges = [it for it in gone if isinstance(it, Relation)]
        ends = {graph.root(name) for edge in edges for name in (edge.subject, edge.object)}
        for root in chosen | ends:
            group = graph.group(root)
            described = any(entity.properties for entity in group) and root not in chosen
            if any(edge.id not in self.gone for edge in graph.edges_of(root)):
                for entity in group:  # An edge that is kept needs its ends.
                    self.gone.pop(entity.id, None)
            elif not described:
                self._take(group, UNUSED)

    # Taking and cutting

    def _take(self, items: Iterable[Item], reason: str) -> bool:
        """Says whether any of them is newly taken."""
        taken = [
            item
            for item in items
            if item.id not in self.gone and self._may_change(item, whole=True)
        ]
        for item in taken:
            self.gone[item.id] = item
            self.reasons.setdefault(item.id, reason)
            self.cuts.pop(item.id, None)
        return bool(taken)

    def _cut(self, item: Message | Fact, spans: list[Span], reason: str) -> None:
        """A finding goes whole, and so does a message of which no word would be left."""
        if item.id in self.gone or not self._may_change(item, whole=False):
            return
        spans = sorted({*spans, *self.cuts.get(item.id, ())})
        left = sentences.replaced(item.text, spans, "").replace(CUT, "")
        if isinstance(item, Message) and any(map(str.isalnum, left)):
            self.cuts[item.id] = spans
            self.reasons.setdefault(item.id, reason)
        else:
            self._take([item], reason)

    def _may_change(self, item: Item, *, whole: bool) -> bool:
        if item.id in self._keep:
            return False
        if not (self._confirmed and isinstance(item, Message) and not item.sources):
            return True
        if item.id in self._confirmed.whole or (not whole and item.id in self._confirmed.in_part):
            return True
        self._unlisted[item.id] = None
        return False

    # Looking things up

    def _claims(self) -> list[Fact | Relation]:
        return [*self._view.facts.values(), *self._graph.stored.values()]

    def _sources(self, item: Message | Fact | Relation) -> list[Message]:
        return [found for id in item.sources if isinstance(found := self._view.get(id), Message)]

    def _replies(self, message: Message) -> list[Message]:
        if message.role != "user" or not message.spoken:
            return []
        if message.thread not in self._turns:
            self._turns[message.thread] = turns.replies(self._view.thread(message.thread))
        return self._turns[message.thread].get(message.id, [])

    def _seen_as(self) -> set[str]:
        seen = {*self.gone, *self.cuts, EVERYTHING}
        if any(isinstance(item, Relation | Entity) for item in self.gone.values()):
            seen.add(GRAPH)
        return seen


def _stating(claim: Fact | Relation, source: Message) -> list[Span]:
    """The sentences of a source that state a claim. If that isn't known, all of them."""
    every = repeats.sentences_of(source.text)
    quoted = sentences.find(claim.quotes.get(source.id, ""), source.text)
    spans = [(a, b) for a, b in every if any(start < b and a < end for start, end in quoted)]
    if not spans and isinstance(claim, Relation):
        names = {*terms_of(claim.subject), *terms_of(claim.object)}
        spans = [(a, b) for a, b in every if names <= set(terms_of(source.text[a:b]))]
    return spans or every


def _earlier_versions(target: Fact, facts: dict[str, Fact]) -> list[Fact]:
    slot = target.slot
    found = [fact for fact in facts.values() if fact.since <= target.since and fact.slot == slot]
    seen = {fact.id for fact in found}
    for fact in found:  # The list grows.
        if fact.revises in facts and fact.revises not in seen:
            seen.add(fact.revises)
            found.append(facts[fact.revises])
    return found


def _with_sources(claim: Fact | Relation, left: tuple[str, ...]) -> Fact | Relation:
    quotes = {id: quote for id, quote in claim.quotes.items() if id in left}
    claim = replace(claim, sources=left, quotes=quotes)
    if isinstance(claim, Relation) and not quotes:  # The model has nothing left to go by.
        held = {who: sure for who, sure in claim.origins.items() if who != MODEL}
        return replace(claim, origins=held or claim.origins)
    return claim
