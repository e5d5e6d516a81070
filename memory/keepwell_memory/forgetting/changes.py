"""All that a plan has written to the ledger. It is worked out first, so a dry run can tell it."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from keepwell_memory.forgetting import derived, secrets
from keepwell_memory.forgetting.plan import MADE_FROM_IT, Plan
from keepwell_memory.ledger import checkpointed
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import (
    TOPICS,
    UNNAMED,
    Entity,
    Fact,
    Item,
    Relation,
    Shown,
    Text,
    Title,
    TopicName,
    new_id,
    topic_key,
)
from keepwell_memory.records.timelines import restated, statements
from keepwell_memory.writes import claims, titles


class Changes:
    """The rows that a plan changes, and the threads that it has purged."""

    def __init__(self, transaction: UserTransaction, plan: Plan, now: datetime) -> None:
        self._transaction, self._plan = transaction, plan
        losses = plan.losses
        self._texts = losses.changed_texts()
        for claim in losses.gone.values():
            # If only its message was to go, another may go on saying the same.
            if isinstance(claim, Fact | Relation) and (
                plan.reasons[claim.id] != MADE_FROM_IT or losses.left(claim)
            ):
                self._bar(claim)

        self._names = [item for item in losses.gone.values() if isinstance(item, TopicName)]
        self._updates = self._claim_updates()
        self.restored = [claim.id for update in self._updates for claim in update.revived(now)]
        """The ids of the facts and edges that hold again."""

        listing = plan.listing
        whole = None if listing.takes_nothing else listing.request.whole_thread
        self._wiped = {whole} if whole else set()
        self._emptied = losses.threads_emptied()
        said_in = losses.threads_changed()
        self._digested = said_in | derived.threads_to_digest(losses, plan.exposure)
        self._shown = losses.threads_shown(self._seen_as())
        with_checkpoints = self._shown and self._shown.intersection(
            checkpointed.in_use(transaction)
        )
        self.threads = said_in | with_checkpoints | self._wiped
        """The threads whose checkpoints may hold any of it."""

    def store(self) -> None:
        transaction = self._transaction
        gone = self._plan.losses.gone.values()
        transaction.put(list(self._texts.values()))
        for update in self._updates:
            update.store(transaction)
        titles.outdate(transaction, self._digested, destroy=True)
        others: list[Item] = [item for item in gone if isinstance(item, Text | Entity | Title)]
        others += [title for title in transaction.find(Title, self._emptied) if title.derived]
        transaction.destroy([*others, *transaction.find(Shown, self._wiped)])
        checkpointed.queue(transaction, self.threads - self._wiped, renew=True)
        checkpointed.queue(transaction, self._wiped, renew=True, wipe=True)
        checkpointed.renew_stamps(transaction, self._shown - self.threads)

    def _claim_updates(self) -> list[claims.Update[Any]]:
        losses = self._plan.losses
        changed = {claim.id: claim for claim in losses.changed_claims(self._plan.spared)}
        for name in self._names:
            unnamed = UNNAMED + new_id()[:4]  # The facts stay together, so their total stays right.
            for fact in derived.staying_facts(name, losses):
                changed[fact.id] = _without_name(changed.get(fact.id, fact), name, unnamed)
        updates = []
        kind: Any
        for kind in (Fact, Relation):
            its = [claim for claim in changed.values() if isinstance(claim, kind)]
            gone = {id for id, item in losses.gone.items() if isinstance(item, kind)}
            updates.append(claims.updated(self._transaction, kind, changed=its, gone=gone))
        return updates

    def _seen_as(self) -> set[str]:
        """The ids by which a thread shows that it has seen anything that changes."""
        losses = self._plan.losses
        seen = losses.seen_as()
        seen.update(each.id for thread in self._digested for each in losses.view.digests(thread))
        seen.update(id for name in self._names for id in name.facts)
        facts = (item for item in losses.gone.values() if isinstance(item, Fact))
        if self._names or any(fact.has_named_topic for fact in facts):
            seen.add(TOPICS)
        return seen

    def _bar(self, claim: Fact | Relation) -> None:
        """Keeps upkeep from making a claim again, from a message that it has yet to read."""
        losses = self._plan.losses
        its = secrets.of_claim(claim, (claim.since, 0), *claim.quotes.values())
        having = self._plan.exposure.with_words_of(its) - losses.gone.keys()
        for id in self._transaction.unread(having):
            text = self._texts.get(id) or losses.view.get(id)
            if not (isinstance(text, Text) and claim.is_of(text.project)):
                continue
            if (
                isinstance(claim, Fact)
                and claim.is_an_entry
                and text.at.date() != claim.since.date()
            ):
                continue  # Another day's coffee is another entry.
            said = [text.text[start:end] for start, end in secrets.sentences_of(text.text)]
            found = {" ".join(sorted(secret.restated_by(each))) for each in said for secret in its}
            if new := found - {"", *text.barred}:
                self._texts[id] = replace(text, barred=(*text.barred, *sorted(new)))


def _without_name(fact: Fact, name: TopicName, unnamed: str) -> Fact:
    """A fact in which no statement has a name. They get the fact's present topic, or `unnamed`."""
    key = topic_key(name.text)
    other = unnamed if topic_key(fact.topic) == key else fact.topic
    said = (replace(s, topic=other) if topic_key(s.topic) == key else s for s in statements(fact))
    return restated(fact, said)
