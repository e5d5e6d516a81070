"""One step of upkeep for one user: a batch is read, what it states is judged, and that is saved."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from keepwell_agent.judge import Judge, agree, model_judge
from keepwell_agent.judge.checks import judge_all
from keepwell_agent.local.extraction import SmallExtractor
from keepwell_agent.models import capacity
from keepwell_agent.models.halving import in_halves, split_list
from keepwell_agent.models.structured import CutOffError, DeclinedError
from keepwell_agent.models.wrappers import ChatModel, adapted
from keepwell_agent.upkeep import batches
from keepwell_agent.upkeep.extraction import Extractor, ModelExtractor
from keepwell_agent.upkeep.extraction_task import TASK_TOKENS
from keepwell_agent.upkeep.options import ExtractionOptions
from keepwell_agent.upkeep.provenance import Proposed
from keepwell_memory import Extracted, Fact, Readable, Relation, UserMemory, WorkQueue
from keepwell_memory.records import Proposal, Title
from keepwell_memory.text import count_tokens

SMALL_BATCH = 20
"""An answer that is cut off lowers the size of later batches, but not below so many messages."""
DECLINED = "the model declined to read its message"


@dataclass
class BatchResult:
    """What came of reading a batch."""

    read: int = 0
    """How many messages are now marked as read."""
    accepted: Sequence[Proposal] = ()
    rejected: Counter[str] = field(default_factory=Counter)
    """How many of the model's candidates weren't stored, by reason."""

    def count(self, kind: type[Fact | Relation]) -> int:
        """How many of the accepted proposals state a fact, or an edge."""
        return sum(isinstance(proposal.statement, kind) for proposal in self.accepted)


class Reader:
    """Reads batches with one model, and learns from its errors how much it can take.

    Args:
        model: The chat model that extracts.
        judge: By default, the model is asked.
        options: What the app asks of the extractor.
    """

    def __init__(
        self, model: ChatModel, judge: Judge | None, options: ExtractionOptions | None = None
    ) -> None:
        self.model = adapted(model, _in_background)
        self._options = options or ExtractionOptions()
        self._context = capacity.context_tokens(self.model)
        self.extractor: Extractor
        if capacity.is_small(self.model):
            self.extractor = SmallExtractor(self.model)
            # Such a model agrees with whatever it has picked, so asking it would only take time.
            self._judge = judge or agree
        else:
            self.extractor = ModelExtractor(self.model, self._context, self._options)
            self._judge = judge or model_judge(self.model)

    def read(self, user: UserMemory, batch: Sequence[Readable]) -> BatchResult:
        """Reads the `batch`, or as much of its start as the model manages. The rest stays unread.

        If the model or the judge fails, this raises, and nothing is saved.
        """
        queue = user.work_queue()
        try:
            done, proposed = self._extract_start(queue, batch)
        except Exception as error:
            if capacity.is_overflow(error) and self._assume_a_smaller_context(error, batch):
                return BatchResult()
            raise
        judged = judge_all(proposed.proposals, user, self._judge)
        extracted = Extracted(judged.accepted, titles=proposed.titles, digests=proposed.digests)
        if queue.save(done, proposed.seen | judged.seen, extracted) is None:
            return BatchResult()  # It is read again, without what was forgotten meanwhile.
        return BatchResult(len(done), judged.accepted, proposed.rejected + judged.rejected)

    def digest_anew(self, user: UserMemory, title: Title) -> None:
        """Writes the digest and the title of a thread again, from what is left of the thread.

        No fact is taken from it a second time.
        """
        queue = user.work_queue()
        messages = list(user.transcript(title.thread))
        # Saving ends the wait for a title, so a thread with nothing left is saved once too.
        for batch in batches.whole_thread(messages, self.extractor) or [[]]:
            proposed = self._digest(batch)
            titles = {title.thread: "", **proposed.titles}
            extracted = Extracted(titles=titles, digests=proposed.digests, complete=False)
            queue.save(batch, (), extracted)

    def _digest(self, batch: Sequence[Readable]) -> Proposed:
        try:
            return self.extractor.digest(batch) if batch else Proposed()
        except DeclinedError:
            return Proposed()

    def _extract_start(
        self, queue: WorkQueue, batch: Sequence[Readable]
    ) -> tuple[Sequence[Readable], Proposed]:
        """Halves a batch until the model answers. Returns the messages done, and what they state.

        Only the first part is read now, so that the next is read with its facts in view.
        """
        readable = [message for message in batch if self.extractor.text_of(message)]
        if not readable:
            return batch, Proposed()
        extract = partial(self._extract, queue)
        parts = in_halves(readable, extract, split=split_list, on=_is_declined_or_cut_off)
        first_part, proposed = next(parts)
        if len(first_part) == len(readable):
            return batch, proposed
        return first_part, proposed

    def _extract(self, queue: WorkQueue, messages: list[Readable]) -> Proposed:
        if len(messages) == 1:
            return self._extract_one(queue, messages[0])
        try:
            return self.extractor.read(messages, queue)
        except Exception as error:
            if _is_cut_off(error) or capacity.is_timeout(error):  # The answer was too long.
                smallest = min(self.extractor.batch_size, SMALL_BATCH)
                self.extractor.batch_size = max(len(messages) * 2 // 3, smallest)
            raise

    def _extract_one(self, queue: WorkQueue, message: Readable) -> Proposed:
        """Reads a message in parts if the answer is cut off, and passes it over if declined."""

        def read(part: Readable) -> Proposed:
            return self.extractor.read([part], queue)

        proposed = Proposed()
        try:
            for _, more in in_halves(message, read, split=batches.split_message, on=_is_cut_off):
                proposed += more
        except DeclinedError:
            return Proposed(rejected=Counter([DECLINED]))
        return proposed

    def _assume_a_smaller_context(self, overflow: Exception, batch: Sequence[Readable]) -> bool:
        """Sizes later batches by an `overflow`. Says whether a smaller one may now get through."""
        if not isinstance(self.extractor, ModelExtractor):
            return False
        batch_tokens = sum(count_tokens(self.extractor.text_of(message)) for message in batch)
        sent = TASK_TOKENS + 2 * batch_tokens  # The known facts take about as much as the batch.
        assumed = self._context
        self._context = capacity.after_overflow(overflow, assumed, sent)
        self.extractor = ModelExtractor(self.model, self._context, self._options)
        return self._context != assumed


def _is_cut_off(error: Exception) -> bool:
    return isinstance(error, CutOffError)


def _is_declined_or_cut_off(error: Exception) -> bool:
    return isinstance(error, DeclinedError | CutOffError)


def _in_background(model: Any) -> Any:
    """The local model must not hold up a reply. Gemini's `background` means something else."""
    is_local = getattr(model, "_llm_type", None) == "keepwell-local"
    return model.model_copy(update={"background": True}) if is_local else model
