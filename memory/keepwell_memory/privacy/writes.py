"""All that a plan has written to the ledger. It is worked out first, so a dry run can tell it."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from keepwell_memory.ledger import checkpointed
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.privacy import derived, repeats
from keepwell_memory.privacy.plan import MADE_FROM_IT, Plan
from keepwell_memory.records import (
    TOPICS,
    UNNAMED,
    Fact,
    Item,
    Message,
    Proposal,
    Relation,
    Shown,
    StoredClaim,
    Title,
    new_id,
)
from keepwell_memory.timelines import amended
from keepwell_memory.writes import claims


class Writes:
    def __init__(self, transaction: UserTransaction, plan: Plan, now: datetime) -> None:
        self._transaction, self._plan, losses = transaction, plan, plan.losses
        self._waiting = transaction.find(Proposal)
        self._messages = losses.changed_messages()
        for claim in (item for item in losses.gone.values() if isinstance(item, Fact | Relation)):
            # If only its message was to go, another may go on saying the same.
            if plan.reasons[claim.id] != MADE_FROM_IT or losses.left(claim):
                self._bar(claim)

        changed = {claim.id: claim for claim in losses.changed_claims(plan.keep)}
        refiled = derived.facts_to_refile(losses, plan.exposure)
        for facts in refiled:
            name = UNNAMED + new_id()[:4]  # They stay together, so their total stays right.
            changed |= {f.id: amended(changed.get(f.id, f), topic=name) for f in facts}
        self._updates = []
        kind: Any
        for kind in (Fact, Relation):
            its = [claim for claim in changed.values() if isinstance(claim, kind)]
            gone = [id for id, item in losses.gone.items() if isinstance(item, kind)]
            self._updates.append(claims.updated(transaction, kind, changed=its, gone=set(gone)))
        self.restored = [claim.id for update in self._updates for claim in update.revived(now)]

        seen, self._said_in = losses.seen_as(), losses.threads_changed()
        self._digested = self._said_in | derived.threads_to_digest(losses, plan.exposure)
        seen.update(each.id for name in self._digested for each in losses.view.digests(name))
        seen.update(fact.id for facts in refiled for fact in facts)
        if refiled or any(getattr(it, "has_named_topic", False) for it in losses.gone.values()):
            seen.add(TOPICS)
        shown = losses.threads_shown(seen)
        self._wiped = {plan.request.thread} if plan.request.thread else set()
        self.threads = self._said_in | shown | self._wiped
        """Those whose checkpoints may hold any of it."""
        self._emptied = losses.threads_emptied()

    def store(self) -> None:
        transaction, gone = self._transaction, self._plan.losses.gone
        transaction.put(list(self._messages.values()))
        for update in self._updates:
            update.store(transaction)
        transaction.outdate(self._digested, destroy=True)
        titles = [title for title in transaction.find(Title, self._emptied) if title.derived]
        void = [proposal for proposal in self._waiting if self._is_void(proposal)]
        others: list[Item] = [item for item in gone.values() if not isinstance(item, StoredClaim)]
        others += [*titles, *void, *transaction.find(Shown, self._wiped)]
        transaction.destroy(list({item.id: item for item in others}.values()))
        checkpointed.queue(transaction, self.threads - self._wiped, renew=True)
        checkpointed.queue(transaction, self._wiped, renew=True, wipe=True)

    def _is_void(self, proposal: Proposal) -> bool:
        """One with no source was made from anything that the model had seen."""
        said, losses = proposal.statement, self._plan.losses
        rests_on = {*said.sources, *proposal.uses, proposal.restates}
        changing = losses.gone.keys() | losses.blanked
        return not said.sources or losses.is_lost(said) or not rests_on.isdisjoint(changing)

    def _bar(self, claim: Fact | Relation) -> None:
        """Keeps upkeep from making the claim again, from a message that it has yet to read."""
        losses, secrets = (
            self._plan.losses,
            repeats.of_claim(claim, (claim.since, 0), *claim.quotes.values()),
        )
        having = self._plan.exposure.with_words_of(secrets) - losses.gone.keys()
        waiting = {id for proposal in self._waiting for id in proposal.statement.sources}
        for id in self._transaction.unread(having) | (waiting & having):
            message = self._messages.get(id) or losses.view.get(id)
            if isinstance(message, Message) and claim.is_of(message.project):
                said = (
                    message.text[start:end] for start, end in repeats.sentences_of(message.text)
                )
                found = {
                    " ".join(sorted(secret.restated_by(each)))
                    for each in said
                    for secret in secrets
                }
                if new := found - {"", *message.barred}:
                    self._messages[id] = replace(message, barred=(*message.barred, *sorted(new)))
