"""Reading a batch of messages with one call to a capable model."""

from collections.abc import Sequence
from typing import Protocol

from langchain_core.messages import HumanMessage, SystemMessage

from keepwell_agent.models import capacity
from keepwell_agent.models.structured import Structured
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.upkeep import layout, lessons, provenance
from keepwell_agent.upkeep.extraction_task import DIGEST_TASK, LESSONS, TASK_TOKENS, prompt
from keepwell_agent.upkeep.options import ExtractionOptions
from keepwell_agent.upkeep.provenance import Proposed
from keepwell_agent.upkeep.schema import Digests, TitleCandidate
from keepwell_memory import Known, Message, Readable, WorkQueue, mask
from keepwell_memory.text import count_tokens, excerpt

ASSUMED_TOKENS = 32_000
"""The context of a model whose size isn't known."""
MOST_TOKENS = 16_000
"""The most in a batch, however large the model: its answer must come before any timeout."""
KNOWN_TOKENS = 4_000
"""The room for known facts beside a small batch. A large one gets as many as it has itself."""
REPLY_TOKENS = 300
"""How much is read of a message that is neither the user's nor a document."""
LONGEST_TITLE = 100
LONGEST_DIGEST = 1_000


class Extractor(Protocol):
    """Finds facts and edges in messages, with a model."""

    batch_size: int
    """How many messages one call reads at most."""
    batch_tokens: int
    """How many tokens of messages one call reads at most."""

    def text_of(self, message: Readable) -> str:
        """What the model reads of a message. Empty if the message is passed over."""

    def read(self, batch: Sequence[Readable], queue: WorkQueue) -> Proposed:
        """What a batch adds to the known facts, changes in them and ends."""

    def digest(self, batch: Sequence[Readable]) -> Proposed:
        """Only a batch's titles and digests, written with nothing else in view."""


class ModelExtractor:
    """The extractor for any model but a very small one.

    Args:
        model: The chat model.
        context: How many tokens the model takes, if that is known.
        options: What the app asks of it.
    """

    def __init__(self, model: ChatModel, context: int | None, options: ExtractionOptions) -> None:
        self._options = options
        self._extraction = Structured(model, options.answer_type())
        self._with_lessons = Structured(model, options.answer_type(lessons=True))
        self._digests = Structured(model, Digests)
        self._apps_task = options.instructions_text() + options.fields_text()
        self._with_examples = capacity.needs_examples(context, TASK_TOKENS)

        task_tokens = TASK_TOKENS * 3 // 2 if self._with_examples else TASK_TOKENS
        task_tokens += count_tokens(self._apps_task)
        # A third each for the messages, the known facts and the answer.
        self._third = max(((context or ASSUMED_TOKENS) - task_tokens) // 3, 200)
        self.batch_tokens = min(MOST_TOKENS, self._third * 2 // 3)
        self.batch_size = max(1, self.batch_tokens // 25)

    def text_of(self, message: Readable) -> str:
        if message.role in ("user", "document"):
            return excerpt(message.text, self.batch_tokens)
        return excerpt(message.text, min(REPLY_TOKENS, self.batch_tokens))

    def read(self, batch: Sequence[Readable], queue: WorkQueue) -> Proposed:
        tokens = sum(count_tokens(self.text_of(message)) for message in batch)
        known = queue.known(batch, min(self._third, max(KNOWN_TOKENS, tokens)))
        numbered = layout.numbered(known)
        earlier = lessons.earlier_steps(batch, queue) if self._third >= KNOWN_TOKENS else []
        before = _replies_before(batch, queue)
        lines = [
            "Known facts:",
            *layout.known_facts(known),
            f"The next free number is {len(numbered) + 1}.",
            "",
            "Messages:",
            *layout.conversations(batch, self.text_of, known, before, earlier),
        ]
        # Talk alone has no lessons, so it doesn't pay for their part of the task.
        has_work = lessons.has_work([*batch, *earlier])
        more = LESSONS + self._apps_task if has_work else self._apps_task
        extraction = self._with_lessons if has_work else self._extraction
        answer = extraction.ask(prompt("\n".join(lines), self._with_examples, more))

        proposed = provenance.proposals_from(answer, batch, numbered, self._options.schema)
        steps = dict(enumerate([*batch, *earlier], 1))
        proposed += lessons.proposals_from(getattr(answer, "lessons", ()), steps, numbered)
        in_view = [*numbered.values(), *known.digests.values(), *earlier]
        proposed.seen = {item.id for item in in_view}
        _add_titles(proposed, answer.titles, batch)
        return proposed

    def digest(self, batch: Sequence[Readable]) -> Proposed:
        task = DIGEST_TASK + self._options.instructions_text()
        lines = layout.conversations(batch, self.text_of, Known(), {})
        answer = self._digests.ask([SystemMessage(task), HumanMessage("\n".join(lines))])
        proposed = Proposed()
        _add_titles(proposed, answer.titles, batch)
        return proposed


def _replies_before(batch: Sequence[Readable], queue: WorkQueue) -> dict[str, list[Readable]]:
    """By thread, the assistant's reply just before its first message in the batch, if any."""
    replies = {}
    for message in batch:
        if message.slot not in replies:
            before = queue.before(message, 1)
            replies[message.slot] = [each for each in before if each.role == "assistant"]
    return replies


def _add_titles(
    proposed: Proposed, candidates: Sequence[TitleCandidate | None], batch: Sequence[Readable]
) -> None:
    """Adds the titles and digests that a model gave. It names a conversation by its number."""
    by_thread = {message.slot: message for message in batch}
    by_number = dict(enumerate(by_thread.values(), 1))
    for candidate in filter(None, candidates):
        message = by_number.get(candidate.conversation)
        if not isinstance(message, Message):
            continue
        if title := _one_line(candidate.title, LONGEST_TITLE):
            proposed.titles[message.slot] = title
        if digest := _one_line(candidate.digest, LONGEST_DIGEST):
            proposed.digests[message.slot] = digest


def _one_line(text: str | None, length: int) -> str:
    return mask(" ".join((text or "").split()))[:length]
