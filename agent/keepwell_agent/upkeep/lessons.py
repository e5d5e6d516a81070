"""From what a model has found in a run to a lesson. Code checks the steps; a judge, the sense."""

from collections.abc import Mapping, Sequence
from typing import Any

from keepwell_agent.upkeep.provenance import MALFORMED, NO_QUOTE, Numbered, Proposed, said_in
from keepwell_agent.upkeep.schema import LessonCandidate, StepCandidate
from keepwell_memory import Lesson, Message, Readable, WorkQueue
from keepwell_memory.records import Proposal
from keepwell_memory.text import excerpt, nearly_quoted, quoted

EARLIER_STEPS = 12
"""How many steps of a run that has been read are shown again, with what follows them."""
LONGEST = 1_000
CALL_TOKENS, RESULT_CHARACTERS = 100, 700
"""How much a lesson keeps of what was seen."""
NO_GROUNDS = "no step went wrong before one that worked, or before a correction"


def earlier_steps(batch: Sequence[Readable], queue: WorkQueue) -> list[Readable]:
    """For each thread in a batch, the end of the turn before its first message, if that used tools.

    The fix, a correction or the app's outcome may come after upkeep has read what went wrong.
    """
    firsts = {message.slot: message for message in reversed(batch)}
    found = []
    for first in firsts.values():
        before = [m for m in queue.before(first, EARLIER_STEPS) if m.work_due is not None]
        start = max((n for n, message in enumerate(before) if message.role == "user"), default=0)
        if has_work(before[start:]):
            found += before[start:]
    return found


def has_work(messages: Sequence[Readable]) -> bool:
    return any(message.role == "tool" for message in messages)


def proposals_from(
    candidates: Sequence[LessonCandidate | None], steps: Mapping[int, Readable], known: Numbered
) -> Proposed:
    """A proposal for each candidate whose steps are what it says.

    Args:
        candidates: What the model found. None stands for one that was malformed.
        steps: The messages that it read, by their numbers.
        known: What it was shown.
    """
    proposed = Proposed()
    for candidate in candidates:
        outcome = _proposal(candidate, steps, known) if candidate else MALFORMED
        if isinstance(outcome, Proposal):
            proposed.proposals.append(outcome)
        else:
            proposed.rejected[outcome] += 1
    return proposed


def _proposal(
    candidate: LessonCandidate, steps: Mapping[int, Readable], known: Numbered
) -> Proposal | str:
    """The proposal for a candidate, or else why there is none."""
    wrong = steps.get(candidate.wrong.message)
    right = steps.get(candidate.right.message)
    if not (isinstance(wrong, Message) and isinstance(right, Message) and _mends(right, wrong)):
        return NO_GROUNDS
    quotes = {wrong.id: _words(candidate.wrong, wrong), right.id: _words(candidate.right, right)}
    if None in quotes.values():
        return NO_QUOTE

    restated = known.get(candidate.restates or 0)
    replaced = known.get(candidate.replaces or 0)
    text = Lesson.text_for(candidate.when, candidate.do)
    if isinstance(restated, Lesson) and not replaced:
        text = restated.text  # In the same words, it adds a source.
    elif not (candidate.when.strip() and candidate.do.strip()) or len(text) > LONGEST:
        return MALFORMED
    fields: dict[str, Any] = said_in(right, "") | {
        "sources": (wrong.id, right.id),
        "quotes": {id: words for id, words in quotes.items() if words},
    }
    lesson = Lesson(text=text, source=_seen(wrong, quotes[wrong.id] or ""), **fields)
    return Proposal(statement=lesson, ends=replaced.id if isinstance(replaced, Lesson) else None)


def _mends(right: Message, wrong: Message) -> bool:
    """Whether one message can put another right. So no single result makes a lesson by itself."""
    is_later = right.thread == wrong.thread and right.order > wrong.order
    has_worked = right.role == "tool" and wrong.role == "tool" and not right.failed
    corrects = right.role == "user" and wrong.role in ("tool", "assistant")
    return is_later and (has_worked or corrects)


def _words(given: StepCandidate, step: Message) -> str | None:
    """A quote as a step's text has it. Empty if it is of its call, and None if it is of neither."""
    if words := quoted(given.quote, step.text) or nearly_quoted(given.quote, step.text):
        return words
    is_of_the_step = given.quote in f"{step.source} {step.text}"  # Such as "[]", which has no word.
    return "" if is_of_the_step or quoted(given.quote, step.source or "") else None


def _seen(wrong: Message, words: str) -> str | None:
    """The call that went wrong, and its result around the telling words."""
    if wrong.role != "tool":
        return None
    start = max(0, wrong.text.find(words) - RESULT_CHARACTERS // 2)
    result = wrong.text[start : start + RESULT_CHARACTERS]
    return f"{excerpt(wrong.source or '', CALL_TOKENS)}\n{result}".strip()
