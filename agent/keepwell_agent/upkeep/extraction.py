"""Reading a batch of messages with one call to a capable model."""

from collections.abc import Sequence
from typing import Protocol

from langchain_core.messages import HumanMessage, SystemMessage

from keepwell_agent.models import capacity
from keepwell_agent.models.structured import Structured
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.upkeep import material, provenance
from keepwell_agent.upkeep.extraction_task import DIGEST_TASK, TASK_TOKENS, prompt
from keepwell_agent.upkeep.provenance import Proposed
from keepwell_agent.upkeep.schema import Digests, TitleCandidate
from keepwell_agent.upkeep.steering import Steering
from keepwell_memory import Known, Message, WorkQueue, mask
from keepwell_memory.text import count_tokens, excerpt

ASSUMED_TOKENS = 32_000
"""Of a model whose size isn't known."""
MOST_TOKENS = 16_000
"""In a batch, however large the model: its answer must come before any timeout."""
KNOWN_TOKENS = 4_000
"""For the known facts beside a small batch. A large one gets as many as it has itself."""


class Extractor(Protocol):
    batch_size: int
    """How many messages one call reads at most."""
    batch_tokens: int
    """And how much of their text."""

    def shown(self, message: Message) -> str:
        """What it reads of a message. Empty if it passes that over."""

    def read(self, batch: Sequence[Message], queue: WorkQueue) -> Proposed: ...

    def digest(self, batch: Sequence[Message]) -> Proposed:
        """Only titles and digests, with nothing else in view."""


class ModelExtractor:
    def __init__(
        self, model: ChatModel, context: int | None = None, steering: Steering | None = None
    ) -> None:
        """`context` is how many tokens the model takes, if that is known."""
        self._steering = steering = steering or Steering()
        self._extraction = Structured(model, steering.answer)
        self._digests, self._more = Structured(model, Digests), steering.task
        self._with_examples = capacity.needs_examples(context, TASK_TOKENS)
        task = TASK_TOKENS * 3 // 2 if self._with_examples else TASK_TOKENS
        task += count_tokens(self._more)
        # A third each for the messages, the known facts and the answer.
        self._third = max(((context or ASSUMED_TOKENS) - task) // 3, 200)
        self.batch_tokens = min(MOST_TOKENS, self._third * 2 // 3)
        self.batch_size = max(1, self.batch_tokens // 25)

    def shown(self, message: Message) -> str:
        most = self.batch_tokens if message.role in ("user", "document") else 300
        return excerpt(message.text, min(most, self.batch_tokens))

    def read(self, batch: Sequence[Message], queue: WorkQueue) -> Proposed:
        size = sum(count_tokens(self.shown(message)) for message in batch)
        known = queue.known(batch, min(self._third, max(KNOWN_TOKENS, size)))
        firsts = {message.thread: message for message in reversed(batch)}
        before = {
            thread: [m for m in queue.before(first, 1) if m.role == "assistant"]
            for thread, first in firsts.items()
        }
        facts = material.numbered(known)
        lines = ["Known facts:", *material.known_facts(known)]
        lines += [f"The next free number is {len(facts) + 1}.", "", "Messages:"]
        lines += material.conversations(batch, self.shown, known, before)
        answer = self._extraction.ask(prompt("\n".join(lines), self._with_examples, self._more))
        found = provenance.trace(answer, batch, facts, self._steering.schema)
        found.seen = {item.id for item in (*facts.values(), *known.digests.values())}
        return _with_titles(found, answer.titles or (), batch)

    def digest(self, batch: Sequence[Message]) -> Proposed:
        lines = material.conversations(batch, self.shown, Known(), {})
        answer = self._digests.ask(
            [
                SystemMessage(DIGEST_TASK + Steering(self._steering.instructions).task),
                HumanMessage("\n".join(lines)),
            ]
        )
        return _with_titles(Proposed(), answer.titles or (), batch)


def _with_titles(
    found: Proposed, given: Sequence[TitleCandidate], batch: Sequence[Message]
) -> Proposed:
    threads = dict(enumerate({message.thread: message for message in batch}.values(), 1))
    for each in given:
        if (message := threads.get(each.conversation)) and message.spoken:
            if title := _one_line(each.title, 100):
                found.titles[message.thread] = title
            if digest := _one_line(each.digest, 1_000):
                found.digests[message.thread] = digest
    return found


def _one_line(text: str | None, length: int) -> str:
    return mask(" ".join((text or "").split()))[:length]
