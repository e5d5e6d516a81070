"""What a plan leaves, and may give the secret away. The user decides."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from keepwell_memory.privacy.plan import ITS_TITLE, Plan
from keepwell_memory.privacy.repeats import SOME
from keepwell_memory.privacy.steps import Step
from keepwell_memory.records import Fact, Item, Message
from keepwell_memory.text.strings import leaves
from keepwell_memory.timelines import statements
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.vectors import best
from keepwell_memory.writes import turns

NOT_LISTED = "It would have gone too, but was not on the confirmed list."
SAME_SOURCE = "It came from the same words."
SAME_WORDS = "It has some of the same words."
ENDED_IT = "It says that this no longer holds."
ASKED_FOR_IT = "It is the question that it answered."
THE_REQUEST = "It asks for this, and names it."
SAME_THREAD = "It came later in the same conversation."
SAW_IT = "It had this in its prompt."
SAME_TOPIC = "It may be on the same topic."

NEAR, VERY_NEAR = 0.15, 0.5
"""The cosines from which a later reply may be on the same topic, and anything else."""
FEW = 10
"""On such slight grounds, so many are listed from other threads."""


class Suspects(NamedTuple):
    steps: list[Step]
    """Likeliest first."""
    more: int
    """How many others had it in their prompt, or are outside the run's filter."""


def of(plan: Plan, fence: Fence) -> Suspects:
    losses, (later, saw, in_its_thread) = plan.losses, plan.exposure.later_replies()
    view, near, words = losses.view, plan.exposure.nearness(), plan.exposure.shared_words()
    found: list[tuple[Item, str]] = [(item, NOT_LISTED) for item in plan.unlisted.values()]
    found += [(claim, SAME_SOURCE) for claim in losses.touched() if _may_tell(claim, plan)]

    having: list[tuple[float, Item]]
    having = [(words[row] + near[row], view.items[row]) for row in np.flatnonzero(words)]
    having += [(weight + 0.5, item) for weight, item in _unindexed(plan) if weight > SOME]
    found += [(item, SAME_WORDS) for _, item in sorted(having, key=lambda each: -each[0])]
    found += _neighbours(plan)

    slight = (saw | (later & (near >= NEAR)) | (near >= VERY_NEAR)) & (words == 0)
    slight &= ~view.of_role("digest")
    slight[[view.rows[id] for id in (*losses.gone, *losses.edited) if id in view.rows]] = False
    likely, elsewhere = near + 0.15 * saw, np.flatnonzero(slight & ~in_its_thread)
    rows = [*np.flatnonzero(slight & in_its_thread), *elsewhere[best(likely[elsewhere], FEW)]]
    for row in sorted(rows, key=lambda row: -likely[row]):
        reason = SAME_THREAD if in_its_thread[row] else SAW_IT if saw[row] else SAME_TOPIC
        found.append((view.items[row], reason))

    steps: dict[str, Step] = {}
    changing = {*losses.gone, *losses.edited}
    for item, reason in found:
        # A summary or a digest goes with its sources.
        is_derived = isinstance(item, Message) and (item.sources or item.role == "digest")
        if item.id not in changing and item.id not in steps and not is_derived:
            steps[item.id] = Step(item.id, "suspect", reason, False, hidden=not fence.admits(item))
    shown = [step for step in steps.values() if not step.hidden]
    return Suspects(shown, len(steps) - len(shown) + int((slight & saw).sum() - saw[rows].sum()))


def _may_tell(claim: Fact, plan: Plan) -> bool:
    """Not if its own sentence is known, and stays."""
    said = [each for each in statements(claim) if not plan.holders.keys().isdisjoint(each.sources)]
    return any(plan.losses.is_lost(each) or not each.quotes for each in said)


def _unindexed(plan: Plan) -> Iterator[tuple[float, Item]]:
    """Each text that keyword search doesn't have, with how much it has of a secret's words."""
    view, graph, weigh = plan.losses.view, plan.losses.graph, cache(plan.exposure.shared_weight)
    rewritten = plan.losses.threads_changed()
    for title in view.titles.values():
        if not (title.derived and title.thread in rewritten):
            yield weigh(title.text), title
    weights: dict[str, float] = {}  # Most items have the same metadata as many others.
    for item in (view.items[row] for row in view.rows.values()):
        if any(parts := (item.metadata, item.source or "", _labels(item))):
            if (key := repr(parts)) not in weights:
                weights[key] = weigh(" ".join(map(str, leaves(parts))))
            if weights[key] > SOME:
                yield weights[key], item
    for entity in graph.entities.values():
        if (weight := weigh(" ".join((entity.name, *entity.properties.values())))) > SOME:
            yield weight, entity
            yield from ((weight, edge) for edge in graph.edges_of(entity.name)[:FEW])


def _labels(item: Message | Fact) -> tuple[object, ...]:
    if isinstance(item, Fact):
        return item.key or "", item.tags, item.quotes, item.value or "", item.unit or ""
    return (item.thread, item.given_id) if item.role == "store" else ()


def _neighbours(plan: Plan) -> Iterator[tuple[Item, str]]:
    losses = plan.losses
    for ending in (e for item in losses.gone.values() for e in getattr(item, "endings", ())):
        yield from ((message, ENDED_IT) for message in losses.sources(ending))
    for holder in plan.holders.values():
        if isinstance(holder, Message) and (asked := turns.question(losses.view, holder)):
            yield asked, ASKED_FOR_IT
    for thread in plan.losses.threads_changed():
        if (title := losses.view.titles.get(thread)) and not title.derived:
            yield title, ITS_TITLE
