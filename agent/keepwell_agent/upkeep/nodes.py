"""The nodes of the upkeep graph: the slow work, off the path of any reply."""

import logging
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, cast

from langgraph.runtime import get_runtime
from typing_extensions import TypedDict

from keepwell_agent.errors import RefusedError
from keepwell_agent.judge import Judge
from keepwell_agent.models import capacity
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.upkeep import batches
from keepwell_agent.upkeep.meter import metering
from keepwell_agent.upkeep.options import ExtractionOptions
from keepwell_agent.upkeep.purge import purge
from keepwell_agent.upkeep.reading import BatchResult, Reader
from keepwell_agent.upkeep.reviewing import Reviewer
from keepwell_agent.upkeep.savers import Saver
from keepwell_memory import (
    CALLS_A_DAY,
    Fact,
    Memory,
    Readable,
    Relation,
    UserMemory,
    WorkQueue,
    safe_cause,
)
from keepwell_memory.records import Title

OPERATOR = "operator"
"""The permission to act for other users, on a server with auth."""
FAILURES = 3
"""After this many failures in a row, the model is taken to be down, and the run ends."""
BUSY_FOR = 60
"""The seconds for which a user's work waits when the endpoint is at fault."""

log = logging.getLogger(__name__)

Count = Annotated[int, operator.add]


def _add_up(old: dict[str, int], new: dict[str, int]) -> dict[str, int]:
    return dict(Counter(old) + Counter(new))


class UpkeepInput(TypedDict, total=False):
    user_id: str | None
    """Only this user. By default, all who have work waiting."""
    patient: bool
    """Leave what failed until its wait is over. For a worker."""
    pause: float
    """Leave a conversation that fills no batch until it has been silent for so many seconds."""


class UpkeepReport(TypedDict, total=False):
    expired: Count
    """The items that were destroyed for their age."""
    purged: Count
    """The threads from whose checkpoints forgotten text was removed."""
    read: Count
    """The messages that were read."""
    facts: Count
    relations: Count
    rejected: Annotated[dict[str, int], _add_up]
    """How many of the model's candidates weren't stored, by reason."""
    revalidated: Count
    calls: Count
    input_tokens: Count
    output_tokens: Count
    problems: Annotated[list[str], operator.add]
    """What went wrong. Nothing is dropped for it: the work waits."""


class UpkeepState(UpkeepInput, UpkeepReport, total=False):
    users: list[str]
    """The users whom this run works for."""
    unfinished: list[str]
    """The users who may have more to read."""
    failures: int
    """How many steps have failed in a row."""


class _Progress:
    """What a node has done so far, from which it makes its update of the state."""

    def __init__(self, state: UpkeepState) -> None:
        self.failures = state.get("failures", 0)
        self.counts = Counter[str]()
        """By the names in `UpkeepReport`."""
        self._rejected = Counter[str]()
        self._problems: list[str] = []

    def add_batch(self, result: BatchResult) -> None:
        self.counts.update(
            read=result.read, facts=result.count(Fact), relations=result.count(Relation)
        )
        self._rejected += result.rejected
        self.failures = 0

    def add_failure(self, what: str, error: Exception) -> None:
        self.failures += 1
        self.add_problem(f"Upkeep couldn't {what}, and will try again: {safe_cause(error)}")

    def add_problem(self, text: str) -> None:
        log.warning(text)
        self._problems.append(text)

    def as_update(self) -> UpkeepState:
        update = cast(UpkeepState, dict(self.counts))
        update["rejected"] = dict(self._rejected)
        update["problems"] = self._problems
        update["failures"] = self.failures
        return update


class Upkeep:
    """The graph's nodes, as methods. `build_upkeep` wires them, and describes the arguments."""

    def __init__(
        self,
        memory: Memory,
        model: ChatModel,
        checkpointer: Saver | None = None,
        calls_a_day: int = CALLS_A_DAY,
        drop: Callable[[str], None] | None = None,
        judge: Judge | None = None,
        options: ExtractionOptions | None = None,
    ) -> None:
        self._memory = memory
        self._checkpointer = checkpointer
        self._calls_a_day = calls_a_day
        self._drop = drop
        self._reader = Reader(model, judge, options)
        self._reviewer = Reviewer(self._reader.model)

    def plan(self, state: UpkeepState) -> UpkeepState:
        """Destroys what is too old, and finds the users who have work waiting."""
        only = _permitted_user(state.get("user_id"))
        patient = bool(state.get("patient"))
        receipts = self._memory.expire(only, late=patient).values()
        expired = sum(len(receipt.ids) for receipt in receipts)
        users = [only] if only else self._memory.users_due(postponed_too=not patient)
        if not patient:
            for user in users:
                self._memory.user(user).work_queue().postpone(0)
        return {"users": users, "unfinished": users, "failures": 0, "expired": expired}

    def purge(self, state: UpkeepState) -> UpkeepState:
        """Removes what was forgotten from the vectors and from the threads' checkpoints."""
        self._memory.purge_vectors()
        if self._checkpointer is None:
            return {"purged": 0}
        purged, problems = purge(self._memory, self._checkpointer, self._drop)
        new_problems = [problem for problem in problems if problem not in state["problems"]]
        return {"purged": purged, "problems": new_problems}

    def extract(self, state: UpkeepState) -> UpkeepState:
        """Reads one batch for each user, so that users take turns and a purge never waits long."""
        progress = _Progress(state)
        extractor_takes_batches = self._reader.extractor.batch_size > 1
        pause = state.get("pause", 0) if extractor_takes_batches else 0
        unfinished = []
        for user, queue in self._claimed(state["unfinished"], progress):
            user.embed_waiting()
            batch = batches.next_batch(queue, self._reader.extractor, pause)
            titles = [] if batch else queue.outdated()
            if batch:
                self._read(user, batch, progress)
                unfinished.append(user.id)
            elif titles and self._may_call(queue, progress):
                self._digest_anew(user, titles[0], progress)
                unfinished.append(user.id)
        update = progress.as_update()
        update["unfinished"] = unfinished
        return update

    def after_extract(self, state: UpkeepState) -> str:
        """Goes round again while there is more to read, unless the model seems to be down."""
        if state["unfinished"] and state["failures"] < FAILURES:
            return "purge"
        return "revalidate"

    def revalidate(self, state: UpkeepState) -> UpkeepState:
        """Once all messages are read, one call goes over a project's facts that need it."""
        progress = _Progress(state)
        for user, queue in self._claimed(state["users"], progress):
            if queue.unread(1):
                continue
            facts = queue.to_review()
            projects = {str(fact.project): fact.project for fact in facts}
            for project in projects.values():
                self._review(user, [fact for fact in facts if fact.project == project], progress)
        return progress.as_update()

    def _claimed(
        self, users: Sequence[str], progress: _Progress
    ) -> Iterator[tuple[UserMemory, WorkQueue]]:
        """Yields each user whom no other worker has, and counts the model calls made for them."""
        for user in map(self._memory.user, users):
            if progress.failures >= FAILURES:
                return
            queue = user.work_queue()
            with queue.claim() as is_ours, metering() as used:
                if is_ours:
                    yield user, queue
                    queue.spend(used)
                    progress.counts.update(used)

    def _read(self, user: UserMemory, batch: list[Readable], progress: _Progress) -> None:
        queue = user.work_queue()
        needs_a_call = any(self._reader.extractor.text_of(message) for message in batch)
        if needs_a_call and not self._may_call(queue, progress):
            return
        try:
            result = self._reader.read(user, batch)
        except Exception as error:
            _put_off(queue, batch, error)
            progress.add_failure("read a batch", error)
        else:
            log.info("Read %d messages: %d statements.", result.read, len(result.accepted))
            progress.add_batch(result)

    def _digest_anew(self, user: UserMemory, title: Title, progress: _Progress) -> None:
        try:
            self._reader.digest_anew(user, title)
        except Exception as error:
            _put_off(user.work_queue(), [title], error)
            progress.add_failure("write a digest", error)

    def _review(self, user: UserMemory, due: list[Fact], progress: _Progress) -> None:
        queue = user.work_queue()
        in_question, overflow = self._reviewer.questions(user, due)
        if not (in_question or overflow):
            queue.reviewed(due)
            return
        if not self._may_call(queue, progress):
            return
        try:
            self._reviewer.review(user, due, in_question, overflow)
        except Exception as error:
            _put_off(queue, due, error)
            progress.add_failure("review facts", error)
        else:
            progress.counts.update(revalidated=len(in_question))

    def _may_call(self, queue: WorkQueue, progress: _Progress) -> bool:
        """Whether the user has model calls left today. If not, their work waits until tomorrow."""
        if queue.used("calls") < self._calls_a_day:
            return True
        queue.postpone_until_tomorrow()
        progress.add_problem(
            f"A user has had today's {self._calls_a_day:,} model calls for upkeep; the rest "
            "waits until tomorrow. KEEPWELL_UPKEEP_CALLS or `calls_a_day` sets the cap."
        )
        return False


def _permitted_user(asked_for: str | None) -> str | None:
    """The one user to work for, or None for all. A server's caller gets only their own upkeep."""
    server = get_runtime().server_info
    caller = server.user if server else None
    if not caller or OPERATOR in caller.permissions:
        return asked_for
    if asked_for not in (None, caller.identity):
        raise RefusedError("Only an operator may start upkeep for another user.")
    return caller.identity


def _put_off(queue: WorkQueue, work: Sequence[Readable | Fact | Title], error: Exception) -> None:
    """Has failed `work` tried again later.

    If the endpoint is at fault, all of the user's work waits a while, and no batch shrinks.
    """
    if capacity.is_busy(error):
        queue.postpone(BUSY_FOR)
    else:
        queue.failed(work)
