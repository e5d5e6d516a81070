"""One step of upkeep for one user: a batch is read, what it states is judged, and that is saved."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from keepwell_agent.judge import Judge, agree, model_judge
from keepwell_agent.models import capacity
from keepwell_agent.models.wrappers import ChatModel, adapted
from keepwell_agent.upkeep.extraction import Extractor, ModelExtractor
from keepwell_agent.upkeep.extraction_task import TASK_TOKENS
from keepwell_agent.upkeep.judging import judge_all
from keepwell_agent.upkeep.provenance import Found
from keepwell_agent.upkeep.small_extraction import SmallExtractor
from keepwell_memory import Extracted, Fact, Message, Relation, UserMemory
from keepwell_memory.records import Proposal, Title
from keepwell_memory.text import count_tokens


@dataclass
class Outcome:
    accepted: Sequence[Proposal] = ()
    rejected: Counter[str] = field(default_factory=Counter)
    judge_failed: Exception | None = None
    """Then the claims wait in the ledger."""

    def count(self, kind: type[Fact | Relation]) -> int:
        return sum(isinstance(proposal.statement, kind) for proposal in self.accepted)


class Reader:
    def __init__(self, model: ChatModel, judge: Judge | None) -> None:
        self._model = model = adapted(model, _in_background)
        self._size = capacity.context_tokens(model)
        self.extractor: Extractor = (
            SmallExtractor(model) if capacity.is_small(model) else ModelExtractor(model, self._size)
        )
        # The keyless model agrees with whatever it has picked, so asking it would only take time.
        self._judge = judge or (agree if capacity.is_small(model) else model_judge(model))

    def next_batch(self, unread: Sequence[tuple[Message, int]]) -> list[Message]:
        """Of one project, oldest first. Each failure shrinks it, to single out a bad message."""
        tries, project = unread[0][1], _project(unread[0][0])
        room = max(1, self.extractor.batch_size // 5 ** min(tries, 2))
        batch, tokens = [], 0
        for message in (message for message, _ in unread if _project(message) == project):
            size = count_tokens(self.extractor.shown(message))
            if not room or (tokens and tokens + size > self.extractor.batch_tokens):
                break
            batch.append(message)
            room, tokens = room - bool(size), tokens + size
        return sorted(batch, key=lambda message: message.order)

    def read(self, user: UserMemory, batch: Sequence[Message]) -> Outcome:
        queue, found, seen = user.work_queue(), Found(), set[str]()
        if read := list(filter(self.extractor.shown, batch)):
            known = queue.known(read, self.extractor.known_facts)
            untitled = queue.untitled({message.thread for message in read if message.spoken})
            found, seen = self._extract(read, known, untitled), {item.id for item in known}
        try:
            accepted, rejected, judged_by = judge_all(found.proposals, user, self._judge)
        except Exception as error:
            unjudged = Extracted(waiting=found.proposals, titles=found.titles)
            if queue.save(batch, seen, unjudged) is not None:
                queue.failed(found.proposals)
            return Outcome(rejected=found.rejected, judge_failed=error)
        if queue.save(batch, seen | judged_by, Extracted(accepted, found.titles)) is None:
            return Outcome()  # It is read again, without what was forgotten meanwhile.
        return Outcome(accepted, found.rejected + rejected)

    def retitle(self, user: UserMemory, title: Title) -> None:
        """From what is left of its thread. Nothing else is taken from that a second time."""
        left = [(message, 0) for message in user.transcript(title.thread, limit=50)]
        said = list(filter(self.extractor.shown, self.next_batch(left))) if left else []
        titles = self._extract(said, [], {title.thread}).titles if said else {}
        user.work_queue().save(
            said, (), Extracted(titles={title.thread: "", **titles}, complete=False)
        )

    def _extract(
        self, batch: Sequence[Message], known: Sequence[Fact | Relation], untitled: set[str]
    ) -> Found:
        try:
            return self.extractor.read(batch, known, untitled)
        except Exception as error:
            if capacity.is_overflow(error) and isinstance(self.extractor, ModelExtractor):
                sent = TASK_TOKENS + 2 * self.extractor.batch_tokens
                self._size = capacity.after_overflow(error, self._size, sent)
                self.extractor = ModelExtractor(self._model, self._size)  # For the next try.
            raise

    def judge_again(self, user: UserMemory, waiting: list[Proposal]) -> Outcome:
        queue = user.work_queue()
        try:
            accepted, rejected, seen = judge_all(waiting, user, self._judge)
        except Exception as error:
            queue.failed(waiting)
            return Outcome(judge_failed=error)
        if queue.save([], seen, Extracted(accepted, judged=waiting)) is None:
            queue.failed(waiting)
            return Outcome()
        return Outcome(accepted, rejected)


def _project(message: Message) -> object:
    """No run names a document's, so all of its metadata may."""
    return message.metadata if message.role == "document" else message.project


def _in_background(model: Any) -> Any:
    """The local model must not hold up a reply. Gemini's `background` means something else."""
    is_local = getattr(model, "_llm_type", None) == "keepwell-local"
    return model.model_copy(update={"background": True}) if is_local else model
