"""Reading a batch of messages with one call to a capable model."""

from collections.abc import Sequence
from typing import Protocol

from keepwell_agent.models import capacity
from keepwell_agent.models.structured import Structured
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.upkeep import provenance
from keepwell_agent.upkeep.extraction_task import TASK_TOKENS, prompt
from keepwell_agent.upkeep.provenance import Found
from keepwell_agent.upkeep.schema import Extraction
from keepwell_memory import Fact, Message, Relation, mask
from keepwell_memory.recall import describe
from keepwell_memory.text import excerpt, quote


class Extractor(Protocol):
    batch_size: int
    """How many messages one call reads at most."""
    batch_tokens: int
    """And how much of their text."""
    known_facts: int
    """How many stored facts it is shown beside them."""

    def shown(self, message: Message) -> str:
        """What it reads of a message. Empty if it passes that over."""

    def read(
        self, batch: Sequence[Message], known: Sequence[Fact | Relation], untitled: set[str]
    ) -> Found: ...


class ModelExtractor:
    def __init__(self, model: ChatModel, context: int | None = None) -> None:
        """`context` is how many tokens the model takes, if that is known."""
        self._structured = Structured(model, Extraction)
        self._with_examples = capacity.has_room_for_examples(context)
        room = max((context or 100_000) * 3 // 4 - TASK_TOKENS, 400)  # A quarter is for the answer.
        self.batch_size = min(20, room // 150)
        self.batch_tokens = min(4_000, room // 2)
        self.known_facts = min(40, room // 150)

    def shown(self, message: Message) -> str:
        most = 2_000 if message.role in ("user", "document") else 300
        return excerpt(message.text, min(most, self.batch_tokens))

    def read(
        self, batch: Sequence[Message], known: Sequence[Fact | Relation], untitled: set[str]
    ) -> Found:
        threads = dict(enumerate(dict.fromkeys(message.thread for message in batch), 1))
        lines = ["Known facts:", *(_known(known) or ["none"]), "", "Messages:"]
        for number, thread in threads.items():
            lines.append(f"Conversation {number}" + (" (untitled):" if thread in untitled else ":"))
            lines += [self._line(message) for message in batch if message.thread == thread]
        answer = self._structured.ask(prompt("\n".join(lines), self._with_examples))
        found = provenance.trace(answer, batch, known)
        for each in answer.titles or ():
            title = mask(" ".join(each.title.split()))[:100]
            if title and threads.get(each.conversation) in untitled:
                found.titles[threads[each.conversation]] = title
        return found

    def _line(self, message: Message) -> str:
        speaker = f"{message.role} {quote(message.name)}" if message.name else message.role
        return f"{message.at:%A %Y-%m-%d} {speaker}: {quote(self.shown(message))}"


def _known(items: Sequence[Fact | Relation]) -> list[str]:
    return [
        f"{number}. since {item.since.date()}: {quote(describe.text(item))}"
        for number, item in enumerate(items, 1)
    ]
