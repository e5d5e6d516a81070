"""What a plan leaves, and may give the secret away. The user decides."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from keepwell_memory.forgetting import derived
from keepwell_memory.forgetting.losses import Forgettable
from keepwell_memory.forgetting.plan import ITS_TITLE, Plan
from keepwell_memory.forgetting.secrets import SOME
from keepwell_memory.forgetting.steps import Step
from keepwell_memory.records import Digest, Fact, Message, Relation, TopicName, words
from keepwell_memory.records.timelines import statements
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.vectors import best
from keepwell_memory.writes import turns

NOT_LISTED = "It would have gone too, but was not on the confirmed list."
SAME_SOURCE = "It came from the same words."
SAME_WORDS = "It has some of the same words."
NAMED_FOR_IT = "A model gave the topic this name for it."
ENDED_IT = "It says that this no longer holds."
ASKED_FOR_IT = "It is the question that it answered."
SAME_THREAD = "It came later in the same conversation."
SAW_IT = "It had this in its prompt."
SAME_TOPIC = "It may be on the same topic."

NEAR, VERY_NEAR = 0.15, 0.5
"""The cosines from which a later reply may be on the same topic, and anything else."""
FEW = 10
"""On such slight grounds, so many are listed from other threads."""

Found = Iterator[tuple[Forgettable, str]]
"""Suspects, each with its reason."""


class Suspects(NamedTuple):
    steps: list[Step]
    """Likeliest first."""
    more: int
    """How many others had it in their prompt, or are outside the run's filter."""


def of(plan: Plan, fence: Fence) -> Suspects:
    losses = plan.losses
    slight, unlisted = _on_slight_grounds(plan)
    found = [
        *((item, NOT_LISTED) for item in plan.late.values()),
        *((claim, SAME_SOURCE) for claim in losses.touched() if _may_tell(claim, plan)),
        *_with_its_words(plan),
        *_neighbours(plan),
        *slight,
    ]
    steps: dict[str, Step] = {}
    changing = {*losses.gone, *losses.edited}
    for item, reason in found:
        if item.id not in changing and not isinstance(item, Digest):  # That goes with its thread.
            hidden = not fence.admits(item)
            steps.setdefault(item.id, Step(item.id, "suspect", reason, ticked=False, hidden=hidden))
    shown = [step for step in steps.values() if not step.hidden]
    return Suspects(shown, len(steps) - len(shown) + unlisted)


def _may_tell(claim: Fact | Relation, plan: Plan) -> bool:
    """Whether a claim from the same message may tell. Not if its sentence is known, and stays."""
    said = [each for each in statements(claim) if not plan.holders.keys().isdisjoint(each.sources)]
    return any(plan.losses.is_lost(each) or not each.quotes for each in said)


def _with_its_words(plan: Plan) -> Found:
    """What has telling words of the secret in any of its fields, the likeliest first."""
    view, exposure = plan.losses.view, plan.exposure
    shared, near = exposure.shared_words, exposure.nearness
    names = (item for item in plan.losses.gone.values() if isinstance(item, TopicName))
    unnamed = {id for name in names for id in name.facts}
    having: list[tuple[float, Forgettable]] = []
    for row in np.flatnonzero(shared):
        item = view.items[row]
        # The index has a fact with its topic's name, which tells nothing once that has gone.
        if item.id not in unnamed or exposure.shared_weight(item.text):
            having.append((shared[row] + near[row], item))
    having += [(weight + 0.5, item) for weight, item in _unindexed(plan) if weight > SOME]
    return ((item, SAME_WORDS) for _, item in sorted(having, key=lambda each: -each[0]))


def _unindexed(plan: Plan) -> Iterator[tuple[float, Forgettable]]:
    """Every item, with how much of a secret is in the words that keyword search doesn't have."""
    losses = plan.losses
    view, graph = losses.view, losses.graph
    weigh = cache(plan.exposure.shared_weight)  # Most items have the same metadata as many others.

    def weight(item: Forgettable, *besides: str) -> float:
        return weigh(words.all_of(item, besides))

    rewritten = losses.threads_changed()
    for title in view.titles.values():
        if not (title.derived and title.thread in rewritten):
            yield weight(title), title
    for name in losses.topic_names.values():
        if derived.staying_facts(name, losses):
            yield weight(name, "project"), name
    for row in view.rows.values():
        yield weigh(view.unindexed(row)), view.items[row]
    for edge in graph.stored.values():
        yield weight(edge, "subject", "object"), edge
    for entity in graph.entities.values():
        yield (its := weight(entity)), entity
        if its > SOME:
            yield from ((its, edge) for edge in graph.edges_of(entity.name)[:FEW])


def _neighbours(plan: Plan) -> Found:
    """What the ledger's structure ties to the secret."""
    losses = plan.losses
    for claim in losses.gone.values():
        for ending in claim.endings if isinstance(claim, Fact | Relation) else ():
            yield from ((message, ENDED_IT) for message in losses.sources(ending))
    for holder in plan.holders.values():
        if isinstance(holder, Message) and (asked := turns.question(losses.view, holder)):
            yield asked, ASKED_FOR_IT
    for thread in losses.threads_changed():
        if (title := losses.view.titles.get(thread)) and not title.derived:
            yield title, ITS_TITLE
    for name in losses.topic_names.values():
        if derived.is_orphan(name, losses) and derived.staying_facts(name, losses):
            yield name, NAMED_FOR_IT


def _on_slight_grounds(plan: Plan) -> tuple[list[tuple[Forgettable, str]], int]:
    """Later replies and what is near in meaning, and how many more replies saw the secret."""
    losses, view, exposure = plan.losses, plan.losses.view, plan.exposure
    later, saw, in_its_thread = exposure.later_replies()
    near = exposure.nearness
    slight = (saw | (later & (near >= NEAR)) | (near >= VERY_NEAR)) & (exposure.shared_words == 0)
    slight &= ~view.of_role(Digest.role)
    slight[[view.rows[id] for id in (*losses.gone, *losses.edited) if id in view.rows]] = False
    likely = near + 0.15 * saw
    elsewhere = np.flatnonzero(slight & ~in_its_thread)
    rows = [*np.flatnonzero(slight & in_its_thread), *elsewhere[best(likely[elsewhere], FEW)]]
    found: list[tuple[Forgettable, str]] = []
    for row in sorted(rows, key=lambda row: -likely[row]):
        if in_its_thread[row]:
            found.append((view.items[row], SAME_THREAD))
        else:
            found.append((view.items[row], SAW_IT if saw[row] else SAME_TOPIC))
    return found, int((slight & saw).sum() - saw[rows].sum())
