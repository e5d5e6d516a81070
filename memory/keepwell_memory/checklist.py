"""The list from which a person confirms what is forgotten: in a chat, a terminal, a page or MCP.

The list is the plan. What is ticked happens as its line says, and nothing else is touched.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.privacy import forgetting, suspects
from keepwell_memory.privacy.forgetting import Receipt
from keepwell_memory.privacy.losses import Losses
from keepwell_memory.privacy.plan import REPEATS_IT, Plan
from keepwell_memory.privacy.steps import Quotes, Request, Step
from keepwell_memory.recall import describe
from keepwell_memory.records import Item, Message
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.strings import excerpt, quote
from keepwell_memory.user import UserMemory

MOST_SUSPECTS = 25
"""For each reason."""
NO_REVIEW = "The model couldn't review this list, so it has ticked nothing. Read the suspects."
ELSEWHERE = "Something outside this project."


@dataclass(frozen=True)
class Checklist:
    """It has no text, so a checkpoint or a form can keep it."""

    steps: tuple[Step, ...] = ()
    thread: str | None = None
    """If a whole conversation was chosen."""
    restored: tuple[str, ...] = ()
    more_suspects: int = 0
    version: int = 0
    """How far the ledger had come. A message that has arrived since is only a suspect."""
    review_failed: bool = False

    @classmethod
    def of(
        cls,
        user: UserMemory,
        ids: Collection[str] = (),
        *,
        thread: str | None = None,
        quote: Quotes | None = None,
        keep: Collection[str] = (),
    ) -> Self:
        """For forgetting the items with these `ids`, or else a `thread`. See `user.forget`."""
        request = Request.of(ids, thread, quote)
        user.shelf().gather()
        return cls(thread=thread)._with(forgetting.forget(user._store, request, keep, None, True))

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """From what `dataclasses.asdict` made of one."""
        steps = (
            Step(**{**each, "cuts": tuple(map(tuple, each["cuts"]))}) for each in saved["steps"]
        )
        return cls(**{**saved, "steps": tuple(steps), "restored": tuple(saved["restored"])})

    @property
    def ticked(self) -> list[str]:
        return [step.id for step in self.steps if step.ticked]

    @property
    def suspects(self) -> list[Step]:
        return [step for step in self.steps if step.fate == "suspect"]

    @property
    def cut_replies(self) -> list[Step]:
        return [step for step in self.steps if step.cuts and step.reason == REPEATS_IT]

    def having_its_words(self, ids: Collection[str]) -> list[str]:
        return [s.id for s in self.suspects if s.id in ids and s.reason == suspects.SAME_WORDS]

    def with_ticks(self, ids: Iterable[str]) -> Self:
        """With just these ticked. What that takes with it is listed by `planned` or `confirm`."""
        ticked = set(ids)
        return replace(self, steps=tuple(replace(s, ticked=s.id in ticked) for s in self.steps))

    def with_whole(self, ids: Collection[str]) -> Self:
        """With these ticked too, and going whole if they were to lose only some sentences.

        One that isn't listed is the request to forget.
        """
        whole = (Step(s.id, "suspect", s.reason) if s.id in ids else s for s in self.steps)
        listed = {step.id for step in self.steps}
        new = (Step(id, "suspect", suspects.THE_REQUEST) for id in ids if id not in listed)
        return replace(self, steps=(*whole, *new))

    def in_order(self) -> Self:
        """Numbered anew, with the ticked ones first."""
        return replace(self, steps=tuple(sorted(self.steps, key=lambda step: not step.ticked)))

    def toggled(self, answer: str) -> Self | None:
        """After an answer such as "2, 5". None if it isn't the numbers of some steps."""
        if not re.fullmatch(r"[\s,]*(\d{1,6}\b[\s,.]*)+", answer):
            return None
        numbered = {number: step.id for number, step in enumerate(self.steps, 1)}
        numbers = set(map(int, re.findall(r"\d+", answer)))
        if not numbers <= numbered.keys():
            return None
        return self.with_ticks({*self.ticked} ^ {numbered[number] for number in numbers})

    def planned(self, user: UserMemory) -> Self:
        """With all that its ticks take."""
        return self._with(self._run(user, carry_out=False))

    def confirm(self, user: UserMemory) -> "Receipt | Self":
        """Forgets what is ticked. If that takes more, it does nothing, and returns the new list."""
        outcome = self._run(user, carry_out=True)
        if not outcome.done:
            return self._with(outcome)
        spared = {step.id: step.reason for step in self.suspects if not step.ticked}
        receipt = outcome.receipt
        left = [*dict.fromkeys([*receipt.suspects, *spared])]
        return replace(receipt, suspects=left, reasons=spared | receipt.reasons)

    def lines(self, user: UserMemory) -> dict[str, str]:
        """By id, a numbered line for each step whose item is still stored."""
        items = user.get(step.id for step in self.steps)
        return {
            step.id: f"{number}. [{'x' if step.ticked else ' '}] {_line(step, items.get(step.id))}"
            for number, step in enumerate(self.steps, 1)
            if step.id in items or step.hidden
        }

    def remarks(self, user: UserMemory) -> list[str]:
        """What else a person should know before they confirm it."""
        again = [
            f"This holds again: {quote(describe.text(it))}"
            for it in user.get(self.restored).values()
        ]
        more = f"{self.more_suspects:,} less likely suspects aren't listed."
        return again + [more] * bool(self.more_suspects) + [NO_REVIEW] * self.review_failed

    def _run(self, user: UserMemory, *, carry_out: bool) -> forgetting.Outcome:
        listed, stored = {step.id: step for step in self.steps}, dict[str, Item]()

        def allowed(item: Item, spans: Sequence[Span] | None) -> bool:
            return item.id in listed or not isinstance(item, Message) or item.serial <= self.version

        def plan(transaction: UserTransaction, losses: Losses) -> Plan:
            stored.update(transaction.get(listed))
            agreed = [
                (step, stored[id]) for id, step in listed.items() if step.ticked and id in stored
            ]
            chosen = [item for step, item in agreed if step.fate in ("chosen", "suspect")]
            keep = {id for id, step in listed.items() if not step.ticked and step.fate != "suspect"}
            request, fence = Request(thread=self.thread if agreed else None), user._store.fence
            return Plan(losses, request, chosen, agreed, keep=keep, allowed=allowed, fence=fence)

        def is_as_ticked(steps: list[Step]) -> bool:
            ticked = {
                id: step.effect for id, step in listed.items() if step.ticked and id in stored
            }
            return ticked == {step.id: step.effect for step in steps}

        return forgetting.run(user._store, plan, is_as_ticked if carry_out else None)

    def _with(self, outcome: forgetting.Outcome) -> Self:
        """Each step keeps its number, and new ones come last."""
        steps = {step.id: replace(step, ticked=False) for step in self.steps}
        counts, more = Counter[str](), max(self.more_suspects, outcome.receipt.more_suspects)
        for step in outcome.steps:
            counts[step.reason] += 1
            if step.ticked or (step.id not in steps and counts[step.reason] <= MOST_SUSPECTS):
                steps[step.id] = step
            more += step.id not in steps
        receipt = outcome.receipt
        return type(self)(
            tuple(steps.values()), self.thread, tuple(receipt.restored), more, receipt.version
        )


def _line(step: Step, item: Item | None) -> str:
    if item is None:
        return f"{ELSEWHERE} {step.reason}"
    shown = describe.briefly(item).removeprefix("- ")
    if isinstance(item, Message) and step.cuts:
        shown = f"{item.at.date()} {item.role}, only: {quote(excerpt(step.lost(item.text), 120))}"
        shown += f" (leaving {quote(excerpt(step.left(item.text), 80))})"
    elif step.fate == "edited":
        shown += ", only its wording." if step.reworded else ", only its source."
    return f"{shown} {step.reason}"
