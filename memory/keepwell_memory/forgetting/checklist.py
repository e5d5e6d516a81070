"""The list from which a person confirms what is forgotten: in a chat, a terminal, a page or MCP.

The list is the plan. What is ticked happens as its line says, and nothing else is touched.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from pydantic import TypeAdapter

from keepwell_memory.forgetting import running, suspects
from keepwell_memory.forgetting.plan import REPEATS_IT
from keepwell_memory.forgetting.receipts import Receipt
from keepwell_memory.forgetting.requests import Quotes, Request
from keepwell_memory.forgetting.steps import Listing, Step
from keepwell_memory.recall import describe
from keepwell_memory.records import Item, Text, TopicName
from keepwell_memory.text.strings import excerpt, quote
from keepwell_memory.views.user_store import UserStore

MOST_SUSPECTS = 25
"""How many suspects are listed for each reason."""
NO_REVIEW = "The model couldn't review this list, so it has ticked nothing. Read the suspects."
ELSEWHERE = "Something outside this project."


class Handle(Protocol):
    """What a checklist needs of `UserMemory`."""

    @property
    def _store(self) -> UserStore: ...

    def get(self, ids: Iterable[str]) -> dict[str, Item | TopicName]: ...


@dataclass(frozen=True)
class Checklist(Listing):
    """A request and its numbered steps. It quotes no item, so a form or checkpoint can keep it."""

    restored: tuple[str, ...] = ()
    """The ids of the facts and edges that would hold again."""
    more_suspects: int = 0
    review_failed: bool = False

    @classmethod
    def of(
        cls,
        user: Handle,
        ids: Collection[str] = (),
        *,
        thread: str | None = None,
        topic: str | None = None,
        quote: Quotes | None = None,
        keep: Collection[str] = (),
    ) -> Self:
        """The list for the items with these `ids`, a `thread` or a `topic`. See `user.forget`."""
        request = Request.of(
            user._store.screen, ids, thread=thread, topic=topic, quote=quote, keep=keep
        )
        return cls(request).planned(user)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """The checklist that `dataclasses.asdict` was given, also one that 0.3.0 saved."""
        if "request" not in saved:
            steps = [
                each | {"cleared": ["source"] if each["blanked"] else []} for each in saved["steps"]
            ]
            saved = {**saved, "request": {"thread": saved["thread"]}, "steps": steps}
        return TypeAdapter(cls).validate_python(saved)

    # Its ticks

    @property
    def suspects(self) -> list[Step]:
        return [step for step in self.steps if step.fate == "suspect"]

    @property
    def cut_replies(self) -> list[Step]:
        return [step for step in self.steps if step.cuts and step.reason == REPEATS_IT]

    def having_its_words(self, ids: Collection[str]) -> list[str]:
        """The ids among these that are suspects for sharing words with the secret."""
        return [s.id for s in self.suspects if s.id in ids and s.reason == suspects.SAME_WORDS]

    def with_ticks(self, ids: Iterable[str]) -> Self:
        """The list with just these ticked. `planned` or `confirm` adds what that takes along."""
        ticked = set(ids)
        return replace(self, steps=tuple(replace(s, ticked=s.id in ticked) for s in self.steps))

    def with_suggested(self, reasons: Mapping[str, str]) -> Self:
        """The list with a reviewer's ticks, each with its reason. Those items go whole.

        What the request is to keep stays unticked.
        """
        steps = {step.id: step for step in self.steps}
        for id, reason in reasons.items():
            if id not in self.request.keep:
                steps[id] = Step(id, "suggested", reason)
        return replace(self, steps=tuple(steps.values()))

    def in_order(self) -> Self:
        """The list numbered anew, with the ticked steps first."""
        return replace(self, steps=tuple(sorted(self.steps, key=lambda step: not step.ticked)))

    def toggled(self, answer: str) -> Self | None:
        """The list after an answer such as "2, 5". None if that isn't the numbers of some steps."""
        if not re.fullmatch(r"[\s,]*(\d{1,6}\b[\s,.]*)+", answer):
            return None
        numbered = {number: step.id for number, step in enumerate(self.steps, 1)}
        numbers = set(map(int, re.findall(r"\d+", answer)))
        if not numbers <= numbered.keys():
            return None
        return self.with_ticks(set(self.ticked) ^ {numbered[number] for number in numbers})

    # Running it

    def planned(self, user: Handle) -> Self:
        """The list with all that its ticks take."""
        return self._after(running.run(user._store, self, dry_run=True))

    def confirm(self, user: Handle) -> "Receipt | Self":
        """Forgets what is ticked. If that takes more, it does nothing, and returns the new list."""
        outcome = running.run(user._store, self, dry_run=False)
        if not outcome.done:
            return self._after(outcome)
        return outcome.receipt.with_suspects(
            {s.id: s.reason for s in self.suspects if not s.ticked}
        )

    def _after(self, outcome: running.Outcome) -> Self:
        """The list as a run leaves it. Each step keeps its number, and new ones come last."""
        steps = {step.id: replace(step, ticked=False) for step in self.steps}
        more = max(self.more_suspects, outcome.receipt.more_suspects)
        counts = Counter[str]()
        for step in outcome.steps:
            counts[step.reason] += 1
            if step.ticked or (step.id not in steps and counts[step.reason] <= MOST_SUSPECTS):
                steps[step.id] = step
            elif step.id not in steps:
                more += 1
        return type(self)(
            request=self.request,
            steps=tuple(steps.values()),
            version=outcome.receipt.version,
            restored=tuple(outcome.receipt.restored),
            more_suspects=more,
        )

    # Showing it

    def items(self, user: Handle) -> dict[str, Item | TopicName]:
        """By id, the steps' items that are still stored. A lesson's copy is in its shared scope."""
        items = user.get(step.id for step in self.steps)
        with user._store.search() as view:  # A list may come from a client, with any ids.
            copies = [step for step in self.steps if step.id in view.originals]
        for step in copies:
            if step.scope:
                with user._store.of(step.scope).read_unchecked() as transaction:
                    items |= transaction.get([step.id])
        return items

    def lines(self, user: Handle) -> dict[str, str]:
        """By id, a numbered line for each step whose item is still stored."""
        items = self.items(user)
        return {
            step.id: f"{number}. [{'x' if step.ticked else ' '}] {_line(step, items.get(step.id))}"
            for number, step in enumerate(self.steps, 1)
            if step.id in items or step.hidden
        }

    def remarks(self, user: Handle) -> list[str]:
        """What else a person should know before they confirm the list."""
        restored = user.get(self.restored).values()
        remarks = [f"This holds again: {quote(describe.text(item))}" for item in restored]
        if self.more_suspects:
            remarks.append(f"{self.more_suspects:,} less likely suspects aren't listed.")
        if self.review_failed:
            remarks.append(NO_REVIEW)
        return remarks


def _line(step: Step, item: Item | TopicName | None) -> str:
    if item is None:
        return f"{ELSEWHERE} {step.reason}"
    parts = ["wording"] if step.reworded else []
    parts += step.cleared
    if isinstance(item, Text) and step.cuts:
        shown = f"{item.at.date()} {item.role}, only: {quote(excerpt(step.lost(item.text), 120))}"
        shown += f" (leaving {quote(excerpt(step.left(item.text), 80))})"
        if parts:
            shown += f" and its {', '.join(parts)}."
    else:
        shown = describe.briefly(item).removeprefix("- ")
        if parts:
            shown += f", only its {', '.join(parts)}."
    return f"{shown} {step.reason}"
