"""The nodes of the upkeep graph: the slow work, off the path of any reply."""

import logging
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, cast

from langgraph.runtime import get_runtime
from typing_extensions import TypedDict

from keepwell_agent.errors import RefusedError
from keepwell_agent.judge import Judge
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.upkeep import batches
from keepwell_agent.upkeep.meter import metering
from keepwell_agent.upkeep.purge import purge
from keepwell_agent.upkeep.reading import BatchResult, Reader, put_off
from keepwell_agent.upkeep.reviewing import Reviewer
from keepwell_agent.upkeep.savers import Saver
from keepwell_agent.upkeep.steering import Steering
from keepwell_memory import (
    CALLS_A_DAY,
    Fact,
    Memory,
    Message,
    Relation,
    UserMemory,
    WorkQueue,
    safe_cause,
)

OPERATOR = "operator"
"""The permission to act for other users, on a server with auth."""
FAILURES = 3
"""After this many in a row, the model is taken to be down, and the run ends."""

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
    read: Count
    facts: Count
    relations: Count
    rejected: Annotated[dict[str, int], _add_up]
    """How many of the model's candidates weren't stored, by reason."""
    revalidated: Count
    calls: Count
    input_tokens: Count
    output_tokens: Count
    problems: Annotated[list[str], operator.add]
    """Nothing is dropped for any of these: the work waits."""


class UpkeepState(UpkeepInput, UpkeepReport, total=False):
    users: list[str]
    unfinished: list[str]
    failures: int


class Upkeep:
    def __init__(
        self,
        memory: Memory,
        model: ChatModel,
        checkpointer: Saver | None = None,
        calls_a_day: int = CALLS_A_DAY,
        drop: Callable[[str], None] | None = None,
        judge: Judge | None = None,
        steering: Steering | None = None,
    ) -> None:
        self._memory, self._reader, self._calls_a_day = (
            memory,
            Reader(model, judge, steering),
            calls_a_day,
        )
        self._checkpointer, self._drop = checkpointer, drop
        self._reviewer = Reviewer(self._reader.model)

    def plan(self, state: UpkeepState) -> UpkeepState:
        only, server = state.get("user_id"), get_runtime().server_info
        if (caller := server and server.user) and OPERATOR not in caller.permissions:
            if only not in (None, caller.identity):
                raise RefusedError("Only an operator may start upkeep for another user.")
            only = caller.identity
        receipts = self._memory.expire(only, late=bool(state.get("patient"))).values()
        expired = sum(len(receipt.ids) for receipt in receipts)
        users = [only] if only else self._memory.users_due(postponed_too=not state.get("patient"))
        for user in () if state.get("patient") else users:
            self._memory.user(user).work_queue().postpone(0)
        return {"users": users, "unfinished": users, "failures": 0, "expired": expired}

    def purge(self, state: UpkeepState) -> UpkeepState:
        self._memory.purge_vectors()
        if self._checkpointer is None:
            return {"purged": 0}
        purged, problems = purge(self._memory, self._checkpointer, self._drop)
        return {"purged": purged, "problems": [p for p in problems if p not in state["problems"]]}

    def extract(self, state: UpkeepState) -> UpkeepState:
        """One batch a user, so that users take turns and a purge never waits long."""
        tally, unfinished = _Tally(state), []
        pause = state.get("pause", 0) if self._reader.extractor.batch_size > 1 else 0
        for user, queue in self._claimed(state["unfinished"], tally):
            user.embed_waiting()
            if batch := batches.next_batch(queue, self._reader.extractor, pause):
                self._read(user, queue, batch, tally)
            elif (titles := queue.outdated()) and self._may_call(queue, tally):
                try:
                    self._reader.digest_anew(user, titles[0])
                except Exception as error:
                    put_off(queue, titles, error)
                    tally.failure("Upkeep couldn't write a digest, and will try again", error)
            else:
                continue
            unfinished.append(user.id)
        return tally.update(unfinished=unfinished)

    def after_extract(self, state: UpkeepState) -> str:
        return "purge" if state["unfinished"] and state["failures"] < FAILURES else "revalidate"

    def revalidate(self, state: UpkeepState) -> UpkeepState:
        """Once all messages are read, one call goes over a project's facts that need it."""
        tally = _Tally(state)
        for user, queue in self._claimed(state["users"], tally):
            facts = [] if queue.unread(1) else queue.to_review()
            for project in {str(fact.project): fact.project for fact in facts}.values():
                due = [fact for fact in facts if fact.project == project]
                asked, over = self._reviewer.questions(user, due)
                if not (asked or over):
                    queue.reviewed(due)
                elif self._may_call(queue, tally):
                    try:
                        self._reviewer.review(user, due, asked, over)
                        tally.add(revalidated=len(asked))
                    except Exception as error:
                        put_off(queue, due, error)
                        tally.failure("Upkeep couldn't review facts, and will try again", error)
        return tally.update()

    def _claimed(
        self, users: Sequence[str], tally: "_Tally"
    ) -> Iterator[tuple[UserMemory, WorkQueue]]:
        """Those whom no other worker has. What is used for each is counted."""
        for user in map(self._memory.user, users):
            if tally.failures >= FAILURES:
                return
            with (queue := user.work_queue()).claim() as ours, metering() as used:
                if ours:
                    yield user, queue
                    queue.spend(used)
                    tally.add(**used)

    def _read(
        self, user: UserMemory, queue: WorkQueue, batch: list[Message], tally: "_Tally"
    ) -> None:
        if any(map(self._reader.extractor.shown, batch)) and not self._may_call(queue, tally):
            return
        try:
            outcome = self._reader.read(user, batch)
        except Exception as error:
            put_off(queue, batch, error)
            return tally.failure("Upkeep couldn't read a batch, and will try again", error)
        log.info("Read %d messages: %d statements.", outcome.read, len(outcome.accepted))
        tally.count(outcome)

    def _may_call(self, queue: WorkQueue, tally: "_Tally") -> bool:
        if queue.used("calls") < self._calls_a_day:
            return True
        queue.postpone_until_tomorrow()
        tally.problem(
            f"A user has had today's {self._calls_a_day:,} model calls for upkeep; the rest "
            "waits until tomorrow. KEEPWELL_UPKEEP_CALLS or `calls_a_day` sets the cap."
        )
        return False


class _Tally:
    """One node's update."""

    def __init__(self, state: UpkeepState) -> None:
        self.failures = state.get("failures", 0)
        self._update: Any = {"problems": [], "rejected": {}}

    def add(self, **counts: int) -> None:
        self._update |= {name: self._update.get(name, 0) + n for name, n in counts.items()}

    def count(self, outcome: BatchResult) -> None:
        self.add(read=outcome.read, facts=outcome.count(Fact), relations=outcome.count(Relation))
        self._update["rejected"] = _add_up(self._update["rejected"], outcome.rejected)
        self.failures = 0

    def failure(self, what: str, error: Exception) -> None:
        self.failures += 1
        self.problem(f"{what}: {safe_cause(error)}")

    def problem(self, text: str) -> None:
        log.warning(text)
        self._update["problems"].append(text)

    def update(self, **more: Any) -> UpkeepState:
        return cast(UpkeepState, {**self._update, **more, "failures": self.failures})
