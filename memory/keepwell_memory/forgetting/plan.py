"""What forgetting some items takes with it. The ledger's structure decides, and nothing is written.

A message takes its turn, and a fact the sentences that stated it. Later replies lose the sentences
that repeat those. What is taken in these ways takes nothing further, but for what was made of it.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, get_args

from keepwell_memory.forgetting import derived, secrets
from keepwell_memory.forgetting.exposure import Exposure
from keepwell_memory.forgetting.losses import Forgettable, Losses, stating
from keepwell_memory.forgetting.secrets import Secret
from keepwell_memory.forgetting.steps import Fate, Listing, Step
from keepwell_memory.records import (
    CUT,
    Digest,
    Entity,
    Fact,
    Indexed,
    KeyedValue,
    Lesson,
    Message,
    Passage,
    Relation,
    Text,
)
from keepwell_memory.text import sentences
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
BORROWED = "It has that from a message that goes."
ITS_TITLE = "It is the title of that conversation."
NAMES_IT = "The name gives it away. The topic's other facts stay together, with no name."
UNUSED = "Nothing else names it."


class Plan:
    """Fills in the `losses` for a request, as a person's ticks have changed it."""

    def __init__(self, losses: Losses, listing: Listing, fence: Fence) -> None:
        self.losses, self.listing, self._fence = losses, listing, fence
        self.spared = listing.spared
        self.reasons: dict[str, str] = {}
        self.late: dict[str, Forgettable] = {}
        """The texts that would be touched, but have arrived since the list was shown."""
        self.holders: dict[str, Indexed] = {}
        """The texts and facts that state the secrets."""
        self._listed = {step.id: step for step in listing.steps}
        self._secrets: list[Secret] = []

        self._take_what_was_chosen()
        self._take_what_was_made_from_it(as_secrets=True)
        found = secrets.without(self._secrets, derived.own_name(losses))
        self.exposure = Exposure(
            losses.view, found, [*self.holders.values()], losses.seen_as(), fence
        )
        for item, spans in self.exposure.repeats():
            self._cut(item, spans, REPEATS_IT)
        for step in listing.steps:
            self._take_as_ticked(step)
        self._take_what_was_made_from_it(as_secrets=False)
        self._edit_what_stays()
        self._take(derived.titles_that_tell(losses, self.exposure), ITS_TITLE)
        self._take(fence.admitted(derived.names_that_tell(losses, self.exposure)), NAMES_IT)

    def steps(self) -> list[Step]:
        steps = [self._step(item) for item in self.losses.changed()]
        return sorted(steps, key=lambda step: get_args(Fate).index(step.fate))

    def _step(self, item: Forgettable) -> Step:
        losses, id, reason = self.losses, item.id, self.reasons[item.id]
        hidden = not self._fence.admits(item)
        if id not in losses.gone:
            return Step(
                id,
                "edited",
                reason,
                cuts=tuple(losses.cuts.get(id, ())),
                marks=_marks(item),
                cleared=tuple(sorted(losses.cleared.get(id, ()))),
                reworded=id in losses.reworded,
                hidden=hidden,
            )
        if (listed := self._listed.get(id)) and listed.fate == "suggested":
            return Step(id, "suggested", listed.reason, hidden=hidden)
        return Step(id, "chosen" if reason == CHOSEN else "goes", reason, hidden=hidden)

    # What was chosen

    def _take_what_was_chosen(self) -> None:
        """Takes what the request names, and the suspects that have been ticked."""
        request, losses = self.listing.request, self.losses
        named = request.items(losses, self._fence)
        ticked = (step for step in self.listing.steps if step.ticked)
        added = (step.id for step in ticked if step.fate in ("chosen", "suggested", "suspect"))
        chosen = {item.id: item for item in (*named, *filter(None, map(losses.find, added)))}
        wanted = [item for item in chosen.values() if item.id not in self.spared]
        whole_files = _whole_files(losses, wanted)
        for item in wanted:
            if self._is_late(item):
                continue
            is_suggested = item.id in self._listed and self._listed[item.id].fate == "suggested"
            spans = None if is_suggested else request.sentences(item)
            if spans and isinstance(item, Text):
                self._forget_sentences(item, spans, CHOSEN)
                for start, end in spans:
                    self._secrets += secrets.of_text(item.text[start:end], item.order)
            elif isinstance(item, Message) and item.thread == request.whole_thread:
                self._forget_in_thread(item)
            else:
                self._forget(item, whole_files.get(item.id, ()))

    def _forget(self, item: Forgettable, retired: Sequence[Passage]) -> None:
        """Takes an item whole, with its earlier versions. A document's are its `retired` ones."""
        self._take([item], CHOSEN)
        self.reasons[item.id] = CHOSEN  # Also if an earlier choice has taken it along.
        graph = self.losses.graph
        match item:
            case Entity():
                edges = self._fence.admitted(graph.edges_of(graph.root(item.name)))
                along = self._take(edges, ITS_EDGE)
            case Relation():
                earlier = (edge for edge in graph.twins(item) if edge.since <= item.since)
                along = self._take(earlier, EARLIER_VERSION)
            case Fact():
                along = self._take(_earlier_facts(item, self.losses.view.facts), EARLIER_VERSION)
            case _:
                along = self._take(retired, EARLIER_VERSION)
        for each in (item, *along):
            if isinstance(each, Fact | Relation):
                self._forget_claim(each)
            elif isinstance(each, Text) and not isinstance(each, Digest):  # That tells of all else.
                self._forget_text(each)

    def _forget_in_thread(self, message: Message) -> None:
        """The secrets of a whole conversation are what the user said in it."""
        self._take([message], IN_THE_THREAD)
        self.reasons[message.id] = IN_THE_THREAD
        if message.role == "user":
            self._forget_text(message)

    def _forget_text(self, text: Text) -> None:
        self.holders[text.id] = text
        self._secrets += secrets.of_text(text.text, text.order)
        self._take(self.losses.replies(text), ANSWERS_IT)

    def _forget_claim(self, claim: Fact | Relation) -> None:
        self._add_secrets(claim)
        for statement in claim.statements or [claim]:
            for source in self.losses.sources(statement):
                self._forget_sentences(source, stating(statement, source), STATES_IT)
                if quote := statement.quotes.get(source.id):
                    self._secrets += secrets.of_text(quote, source.order)
                elif source.id in self.losses.gone:
                    self._secrets += secrets.of_text(source.text, source.order)

    def _forget_sentences(self, text: Text, spans: list[Span], reason: str) -> None:
        self.holders[text.id] = text
        self._cut(text, spans, reason)
        if text.id in self.losses.gone:
            self._take(self.losses.replies(text), ANSWERS_IT)

    def _add_secrets(self, claim: Fact | Relation) -> None:
        moments = (source.order for source in self.losses.sources(claim))
        self._secrets += secrets.of_claim(claim, min(moments, default=(claim.since, 0)))
        if isinstance(claim, Fact):
            self.holders[claim.id] = claim

    def _take_as_ticked(self, step: Step) -> None:
        """A step that a person has ticked stands, whatever has become of its cause."""
        item = self.losses.find(step.id)
        if not (step.ticked and item):
            return
        if step.fate != "edited":
            self._take([item], step.reason)
        elif _marks(item) == step.marks:
            if step.cuts and isinstance(item, Text):
                self._cut(item, step.cuts, step.reason)
            self._clear(item, step.cleared, step.reason)
            if step.reworded:
                self._reword(item, step.reason)

    # What was made from it

    def _take_what_was_made_from_it(self, *, as_secrets: bool) -> None:
        """Takes the claims that have no other statement, and the entities that nothing names."""
        losses = self.losses
        for claim in list(losses.touched()):
            if losses.left(claim) or self._only_shares_a_source(claim):
                continue
            from_the_chosen = as_secrets and any(id in self.holders for id in claim.sources)
            if self._take([claim], MADE_FROM_IT) and from_the_chosen:
                self._add_secrets(claim)
        self._take_unused_entities()

    def _only_shares_a_source(self, claim: Fact | Relation) -> bool:
        """Forgetting one claim takes no other from the same words, but for an edge that says it."""
        if not all(self.reasons.get(id) == STATES_IT for id in claim.sources):
            return False
        facts = [item for item in self.holders.values() if isinstance(item, Fact)]
        return not (isinstance(claim, Relation) and derived.edge_tells(claim, facts, self.losses))

    def _take_unused_entities(self) -> None:
        losses, graph = self.losses, self.losses.graph
        self._take(losses.unused_entities(), UNUSED)
        going = [item for item in losses.gone.values() if isinstance(item, Entity)]
        for root in sorted({graph.root(entity.name) for entity in going}):
            group = graph.group(root)
            if not losses.is_needed(root):
                self._take(group, UNUSED)
            if losses.is_needed(root) or any(entity.id not in losses.gone for entity in group):
                for (
                    entity
                ) in group:  # An edge that is kept needs its ends, and an alias its entity.
                    losses.gone.pop(entity.id, None)

    def _edit_what_stays(self) -> None:
        """Takes the secret out of the wording and the fields of what has lost some words."""
        losses = self.losses
        for item in self.exposure.calls_that_repeat():
            self._clear(item, ["source"], CALLED_WITH_IT)
        for claim in list(losses.touched()):
            if isinstance(claim, Lesson):  # No step has its advice in other words.
                if losses.left(claim) and losses.is_worded_by_a_lost_run(claim):
                    self._take([claim], MADE_FROM_IT)
            elif isinstance(claim, Fact) and losses.wording(claim) != claim.text:
                self._reword(claim, REWORDED)
        for holder, places in derived.fields_that_tell(losses, self.exposure):
            self._clear(holder, places, BORROWED)

    # Taking, cutting and clearing

    def _take(self, items: Iterable[Forgettable], reason: str) -> list[Any]:
        """Has items go whole. Returns those that are newly taken."""
        taken = [item for item in items if self._may_change(item)]
        for item in taken:
            self.losses.gone[item.id] = item
            self.losses.cuts.pop(item.id, None)
            self.reasons.setdefault(item.id, reason)
        return taken

    def _cut(self, item: Indexed, spans: Sequence[Span], reason: str) -> None:
        """Cuts sentences. A finding or a keyed value goes whole, as does a text with none left."""
        spans = sorted({*spans, *self.losses.cuts.get(item.id, ())})
        left = sentences.replaced(item.text, spans, "").replace(CUT, "")
        if isinstance(item, Fact | KeyedValue) or not any(map(str.isalnum, left)):
            self._take([item], reason)
        elif self._may_change(item):
            self.losses.cuts[item.id] = spans
            self.reasons.setdefault(item.id, reason)

    def _clear(self, item: Forgettable, places: Collection[str], reason: str) -> None:
        if places and self._may_change(item):
            self.losses.cleared.setdefault(item.id, set()).update(places)
            self.reasons.setdefault(item.id, reason)

    def _reword(self, fact: Forgettable, reason: str) -> None:
        if self._may_change(fact):
            self.losses.reworded.add(fact.id)
            self.reasons.setdefault(fact.id, reason)

    def _may_change(self, item: Forgettable) -> bool:
        is_settled = item.id in self.spared or item.id in self.losses.gone
        return not (is_settled or self._is_late(item))

    def _is_late(self, item: Forgettable) -> bool:
        """Whether a text has arrived since the list was shown. It is then noted as a suspect."""
        version = self.listing.version
        if version is None or item.id in self._listed:
            return False
        if isinstance(item, Text) and item.serial > version:
            self.late[item.id] = item
        return item.id in self.late


def _marks(item: Forgettable) -> int:
    return item.text.count(CUT) if isinstance(item, Indexed) else 0


def _earlier_facts(target: Fact, facts: dict[str, Fact]) -> list[Fact]:
    """A fact and its earlier versions: by its slot, and by what each of those had replaced."""
    slot = target.slot
    found = [fact for fact in facts.values() if fact.since <= target.since and fact.slot == slot]
    seen = {fact.id for fact in found}
    for fact in found:  # The list grows.
        for id in (fact.revises, *fact.rivals):
            if id in facts and id not in seen and facts[id].since <= fact.since:
                seen.add(id)
                found.append(facts[id])
    return found


def _whole_files(losses: Losses, chosen: Sequence[Forgettable]) -> dict[str, list[Passage]]:
    """The passages that have left each document of which all the present ones are chosen.

    Each list is under the id of one of its document's chosen passages.
    """
    waiting = {item.id: item for item in chosen if isinstance(item, Passage) and not item.until}
    ids = set(waiting)
    found = {}
    while waiting:
        id, passage = waiting.popitem()
        beside = [
            each for each in losses.view.in_slot(Passage, passage.slot) if each.is_beside(passage)
        ]
        for each in beside:
            waiting.pop(each.id, None)
        if all(each.until or each.id in ids for each in beside):
            found[id] = [each for each in beside if each.until]
    return found
