"""One step of upkeep for one user: a batch is read, what it states is judged, and that is saved."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from keepwell_agent.judge import Judge, agree, model_judge
from keepwell_agent.local.extraction import SmallExtractor
from keepwell_agent.models import capacity
from keepwell_agent.models.structured import CutOffError, DeclinedError
from keepwell_agent.models.wrappers import ChatModel, adapted
from keepwell_agent.upkeep import batches
from keepwell_agent.upkeep.extraction import Extractor, ModelExtractor
from keepwell_agent.upkeep.extraction_task import TASK_TOKENS
from keepwell_agent.upkeep.judging import judge_all
from keepwell_agent.upkeep.provenance import Proposed
from keepwell_agent.upkeep.steering import Steering
from keepwell_memory import Extracted, Fact, Message, Relation, UserMemory, WorkQueue
from keepwell_memory.records import Proposal, Title
from keepwell_memory.text import count_tokens

BUSY_FOR = 60
"""Seconds."""
DECLINED = "the model declined to read its message"


@dataclass
class BatchResult:
    read: int = 0
    """How many messages."""
    accepted: Sequence[Proposal] = ()
    rejected: Counter[str] = field(default_factory=Counter)

    def count(self, kind: type[Fact | Relation]) -> int:
        return sum(isinstance(proposal.statement, kind) for proposal in self.accepted)


class Reader:
    def __init__(
        self, model: ChatModel, judge: Judge | None, steering: Steering | None = None
    ) -> None:
        self.model = model = adapted(model, _in_background)
        self._steering = steering
        self._size = capacity.context_tokens(model)
        self.extractor: Extractor = (
            SmallExtractor(model)
            if capacity.is_small(model)
            else ModelExtractor(model, self._size, steering)
        )
        # The keyless model agrees with whatever it has picked, so asking it would only take time.
        self._judge = judge or (agree if capacity.is_small(model) else model_judge(model))

    def read(self, user: UserMemory, batch: Sequence[Message]) -> BatchResult:
        queue, found = user.work_queue(), Proposed()
        if read := list(filter(self.extractor.shown, batch)):
            try:
                found = self._extract(read, queue)
            except DeclinedError:  # In halves, until the message that it declines stands alone.
                if len(read) > 1:
                    return self.read(user, read[: len(read) // 2])
                found.rejected[DECLINED] += 1
            except CutOffError:  # The first half now, and the second with that in view.
                if len(read) == 1:
                    raise
                self.extractor.batch_size = max(
                    len(read) * 2 // 3, min(self.extractor.batch_size, 20)
                )
                return self.read(user, read[: len(read) // 2])
            except Exception as error:
                if self._shrink(error, read):
                    return BatchResult()
                raise
        extracted = Extracted(titles=found.titles, digests=found.digests)
        extracted.accepted, rejected, seen = judge_all(found.proposals, user, self._judge)
        if queue.save(batch, found.seen | seen, extracted) is None:
            return BatchResult()  # It is read again, without what was forgotten meanwhile.
        return BatchResult(len(batch), extracted.accepted, found.rejected + rejected)

    def digest_anew(self, user: UserMemory, title: Title) -> None:
        """From what is left of its thread. Nothing else is taken from that a second time."""
        left, queue = list(user.transcript(title.thread)), user.work_queue()
        for said in batches.whole_thread(left, self.extractor) or [[]]:
            found = Proposed()
            with suppress(DeclinedError):
                found = self.extractor.digest(said) if said else found
            titles = {title.thread: "", **found.titles}
            queue.save(said, (), Extracted(titles=titles, digests=found.digests, complete=False))

    def _extract(self, batch: Sequence[Message], queue: WorkQueue) -> Proposed:
        """If the answer for a single message is cut off, that is read in parts."""
        try:
            return self.extractor.read(batch, queue)
        except CutOffError:
            if len(batch) > 1 or len(parts := batches.halves(batch[0])) == 1:
                raise
            return sum((self._extract([part], queue) for part in parts), Proposed())

    def _shrink(self, error: Exception, batch: Sequence[Message]) -> bool:
        """Says whether a smaller batch may now get through."""
        if not (capacity.is_overflow(error) and isinstance(self.extractor, ModelExtractor)):
            return False
        sent = TASK_TOKENS + 2 * sum(count_tokens(self.extractor.shown(m)) for m in batch)
        was, self._size = self._size, capacity.after_overflow(error, self._size, sent)
        self.extractor = ModelExtractor(self.model, self._size, self._steering)
        return self._size != was


def put_off(queue: WorkQueue, work: Sequence[Message | Fact | Title], error: Exception) -> None:
    """If the endpoint is at fault, all of the user's work waits a while, and no batch shrinks."""
    if capacity.is_busy(error):
        queue.postpone(BUSY_FOR)
    else:
        queue.failed(work)


def _in_background(model: Any) -> Any:
    """The local model must not hold up a reply. Gemini's `background` means something else."""
    is_local = getattr(model, "_llm_type", None) == "keepwell-local"
    return model.model_copy(update={"background": True}) if is_local else model
