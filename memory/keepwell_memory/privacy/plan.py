"""What forgetting some items takes with it. The ledger's structure decides, and nothing is written.

A message takes its turn, and a fact the sentences that stated it. Later replies lose the sentences
that repeat those. What is taken in these ways takes nothing further, but for what was made of it.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.privacy import repeats
from keepwell_memory.privacy.exposure import Exposure
from keepwell_memory.privacy.losses import Losses, sentences_with, stating
from keepwell_memory.privacy.repeats import Moment, Secret
from keepwell_memory.privacy.steps import Fate, Request, Step
from keepwell_memory.records import (
    CUT,
    DOCUMENT,
    Entity,
    Fact,
    Item,
    Message,
    Relation,
)
from keepwell_memory.text import rarity, sentences
from keepwell_memory.text.sentences import Span
from keepwell_memory.views.fence import Fence

CHOSEN = "It was chosen."
IN_THE_THREAD = "It is part of the conversation."
EARLIER_VERSION = "It is an earlier version of it."
ITS_EDGE = "It is an edge of that entity."
STATES_IT = "It states it."
ANSWERS_IT = "It answers a message that goes."
REPEATS_IT = "It repeats it."
MADE_FROM_IT = "It was made from a message that goes."
CALLED_WITH_IT = "The call that it came from has those words."
REWORDED = "Its wording is from a message that goes, so it takes that of one that stays."
ITS_TITLE = "It is the title of that conversation."
UNUSED = "Nothing else names it."

Allowed = Callable[[Item, Sequence[Span] | None], bool]
"""Whether an item may lose these sentences or, with None, go whole."""


class Plan:
    def __init__(
        self,
        losses: Losses,
        request: Request,
        chosen: Sequence[Item],
        agreed: Sequence[tuple[Step, Item]] = (),
        *,
        keep: Collection[str],
        allowed: Allowed,
        fence: Fence,
    ) -> None:
        """Args:
        losses: None so far. It is filled in.
        chosen: The items of the request, and any that were added to it.
        agreed: Steps that a person has ticked. They stand, whatever became of their cause.
        keep: The ids of items that are to stay as they are.
        allowed: What it refuses is `unlisted`.
        """
        self.losses, self.keep, self._allowed, self._fence = losses, keep, allowed, fence
        self.request = request
        self.reasons: dict[str, str] = {}
        self.unlisted: dict[str, Item] = {}
        self.holders: dict[str, Message | Fact] = {}
        self._secrets: list[Secret] = []
        self._chosen = {item.id for item in chosen}
        self._passages = {item.id for item in chosen if not getattr(item, "until", None)}
        """Those whose document is still to be looked at."""

        for step, item in agreed:
            self._adopt(step, item)
        for item in chosen:
            self._forget(item)
        self._take_what_was_made_from_it(as_secrets=True)
        holders = [*self.holders.values()]
        secrets = repeats.without(self._secrets, self._own_name())
        self.exposure = Exposure(losses.view, secrets, holders, losses.seen_as(), fence)
        for item, spans in self.exposure.repeats():
            self._cut(item, spans, REPEATS_IT)
        self._take_what_was_made_from_it(as_secrets=False)
        self._edit(self.exposure.calls_that_repeat(), losses.blanked, CALLED_WITH_IT)
        facts = [claim for claim in losses.touched() if isinstance(claim, Fact)]
        self._edit((f for f in facts if losses.wording(f) != f.text), losses.reworded, REWORDED)
        self._take_titles()

    def steps(self) -> list[Step]:
        losses, steps = self.losses, []
        for id, item in losses.gone.items():
            is_chosen = id in self._chosen and self.reasons[id] != IN_THE_THREAD
            fate: Fate = "chosen" if is_chosen else "goes"
            steps.append(Step(id, fate, self.reasons[id], hidden=not self._fence.admits(item)))
        for edited in filter(None, map(losses.view.get, losses.edited)):
            step = Step(
                edited.id,
                "edited",
                self.reasons[edited.id],
                cuts=tuple(losses.cuts.get(edited.id, ())),
                marks=edited.text.count(CUT),
                blanked=edited.id in losses.blanked,
                reworded=edited.id in losses.reworded,
                hidden=not self._fence.admits(edited),
            )
            steps.append(step)
        return sorted(steps, key=lambda step: ("chosen", "goes", "edited").index(step.fate))

    # What was chosen

    def _adopt(self, step: Step, item: Item) -> None:
        if step.fate != "edited":
            self._take([item], step.reason)
        elif isinstance(item, Message | Fact) and item.text.count(CUT) == step.marks:
            if step.cuts:
                self._cut(item, step.cuts, step.reason)
            self._edit([item] * step.blanked, self.losses.blanked, step.reason)
            self._edit([item] * step.reworded, self.losses.reworded, step.reason)

    def _forget(self, item: Item) -> None:
        request = self.request
        if isinstance(item, Message) and (quotes := request.quotes_for(item)):
            if not (
                spans := sorted({s for each in quotes for s in sentences_with(each, item.text)})
            ):
                raise InvalidInputError(f"The message {item.id!r} doesn't have those words.")
            self._forget_sentences(item, spans, CHOSEN)
            for start, end in spans:
                self._secrets += repeats.secrets(item.text[start:end], item.order)
            return
        in_the_thread = request.thread and getattr(item, "thread", None) == request.thread
        self._take([item], CHOSEN)
        if item.id in self.losses.gone:  # Also if an earlier choice has taken it along.
            self.reasons[item.id] = IN_THE_THREAD if in_the_thread else CHOSEN
        if isinstance(item, Entity):
            edges = self.losses.graph.edges_of(self.losses.graph.root(item.name))
            earlier = self._take(self._fence.admitted(edges), ITS_EDGE)
        else:
            earlier = self._take(self._earlier_versions(item), EARLIER_VERSION)
        for each in (each for each in (item, *earlier) if each.id in self.losses.gone):
            # The secrets of a conversation are what the user said in it, and a digest has none.
            if getattr(each, "role", None) == "digest":
                continue
            if isinstance(each, Message) and not (in_the_thread and each.role != "user"):
                self._forget_message(each)
            elif isinstance(each, Fact | Relation):
                self._forget_claim(each)

    def _earlier_versions(self, item: Item) -> Sequence[Item]:
        """For a document of which every passage was chosen, those that have left it."""
        view = self.losses.view
        if isinstance(item, Relation):
            return [edge for edge in self.losses.graph.twins(item) if edge.since <= item.since]
        if isinstance(item, Fact):
            return _earlier_facts(item, view.facts)
        if not (
            isinstance(item, Message) and item.role == "document" and item.id in self._passages
        ):
            return []
        file = [m for m in view.thread(item.thread) if _is_of_one_file(m, item)]
        self._passages -= {passage.id for passage in file}
        live = {passage.id for passage in file if not passage.until}
        return file if live <= self._chosen else []

    def _forget_message(self, message: Message) -> None:
        self.holders[message.id] = message
        self._secrets += repeats.secrets(message.text, message.order)
        self._take(self.losses.replies(message), ANSWERS_IT)
        for original in self._take(self.losses.sources(message), STATES_IT):  # Of a summary.
            self._forget_message(original)

    def _forget_claim(self, claim: Fact | Relation) -> None:
        self._add_secrets(claim)
        for said in claim.statements or [claim]:
            for source in self.losses.sources(said):
                self._forget_sentences(source, stating(said, source), STATES_IT)
                if quote := said.quotes.get(source.id):
                    self._secrets += repeats.secrets(quote, source.order)
                elif source.id in self.losses.gone:
                    self._secrets += repeats.secrets(source.text, source.order)

    def _forget_sentences(self, message: Message, spans: list[Span], reason: str) -> None:
        self.holders[message.id] = message
        self._cut(message, spans, reason)
        if message.id in self.losses.gone:
            self._take(self.losses.replies(message), ANSWERS_IT)

    def _add_secrets(self, claim: Fact | Relation) -> None:
        said: Moment = min((m.order for m in self.losses.sources(claim)), default=(claim.since, 0))
        self._secrets += repeats.of_claim(claim, said)
        if isinstance(claim, Fact):
            self.holders[claim.id] = claim

    def _own_name(self) -> set[str]:
        """A model writes it into every fact, so it tells of none. Unless it is to go itself."""
        facts, gone = self.losses.view.facts.values(), self.losses.gone
        named = (f for f in facts if f.key == "name" and not f.until and f.id not in gone)
        return {term for fact in named for term in rarity.rare_terms(fact.text)}

    # What was made from it

    def _take_what_was_made_from_it(self, *, as_secrets: bool) -> None:
        """Summaries, the claims that have no other statement, and entities that nothing names."""
        losses = self.losses
        touched, summaries = losses.gone.keys() | losses.cuts.keys(), losses.view.summaries.values()
        self._take((s for s in summaries if not touched.isdisjoint(s.sources)), MADE_FROM_IT)
        for claim in list(losses.touched()):
            # Forgetting one claim never takes another, though they share a message or a sentence.
            if losses.left(claim) or all(self.reasons.get(id) == STATES_IT for id in claim.sources):
                continue
            from_the_chosen = as_secrets and any(id in self.holders for id in claim.sources)
            if self._take([claim], MADE_FROM_IT) and from_the_chosen:
                self._add_secrets(claim)
        self._take_unused_entities()

    def _take_unused_entities(self) -> None:
        graph, gone = self.losses.graph, self.losses.gone
        chosen = {graph.root(it.name) for it in gone.values() if isinstance(it, Entity)}
        edges = [it for it in gone.values() if isinstance(it, Relation)]
        ends = {graph.root(name) for edge in edges for name in (edge.subject, edge.object)}
        for root in sorted(chosen | ends):
            group = graph.group(root)
            is_needed = any(edge.id not in gone for edge in graph.edges_of(root))
            if not is_needed and (root in chosen or not any(each.properties for each in group)):
                self._take(group, UNUSED)
            if is_needed or any(each.id not in gone for each in group):
                for each in group:  # An edge that is kept needs its ends, and an alias its entity.
                    gone.pop(each.id, None)

    def _take_titles(self) -> None:
        """A given one goes with all of its thread, or with the only words that it is from."""
        losses = self.losses
        for thread in losses.threads_changed():
            if (title := losses.view.titles.get(thread)) and not title.derived:
                staying = [m for m in losses.view.thread(thread) if m.id not in losses.gone]
                left = " ".join(losses.text_left(message) for message in staying)
                if not staying or self.exposure.has_words_beyond(title.text, left):
                    self._take([title], ITS_TITLE)

    # Taking and cutting

    def _take(self, items: Iterable[Any], reason: str) -> list[Any]:
        """Returns those that are newly taken."""
        taken = [item for item in items if self._may_change(item, None)]
        for item in taken:
            self.losses.gone[item.id] = item
            self.losses.cuts.pop(item.id, None)
            self.reasons.setdefault(item.id, reason)
        return taken

    def _cut(self, item: Message | Fact, spans: Sequence[Span], reason: str) -> None:
        """A finding or a keyed value goes whole, as does a message with no word left."""
        spans = sorted({*spans, *self.losses.cuts.get(item.id, ())})
        left = sentences.replaced(item.text, spans, "").replace(CUT, "")
        if isinstance(item, Fact) or item.role == "store" or not any(map(str.isalnum, left)):
            self._take([item], reason)
        elif self._may_change(item, spans):
            self.losses.cuts[item.id] = spans
            self.reasons.setdefault(item.id, reason)

    def _edit(self, items: Iterable[Item], into: set[str], reason: str) -> None:
        for item in items:
            if self._may_change(item, ()):
                into.add(item.id)
                self.reasons.setdefault(item.id, reason)

    def _may_change(self, item: Item, spans: Sequence[Span] | None) -> bool:
        if item.id in self.keep or item.id in self.losses.gone:
            return False
        if not (allowed := item.id in self._chosen or self._allowed(item, spans)):
            self.unlisted[item.id] = item
        return allowed


def _earlier_facts(target: Fact, facts: dict[str, Fact]) -> list[Fact]:
    slot = target.slot
    found = [fact for fact in facts.values() if fact.since <= target.since and fact.slot == slot]
    seen = {fact.id for fact in found}
    for fact in found:  # The list grows.
        for id in (fact.revises, *fact.rivals):
            if id in facts and id not in seen and facts[id].since <= fact.since:
                seen.add(id)
                found.append(facts[id])
    return found


def _is_of_one_file(passage: Message, other: Message) -> bool:
    """An ingested folder is one thread. Format 1 gave its passages no source."""
    same_file = passage.name == other.name and passage.source in (other.source, None)
    return same_file or passage.thread.startswith(DOCUMENT)
