"""A proposal as the judge sees it: its wording, beside what is supposed to bear it out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from keepwell_agent.judge.claims import ENDED, RUN, Claim
from keepwell_memory import Fact, Lesson, Message, Readable, Relation, WorkQueue
from keepwell_memory.recall import describe
from keepwell_memory.records import Ending, Item, Proposal
from keepwell_memory.text import excerpt, quote

AROUND = 600
"""How many characters the judge sees on each side of a quote."""
STEPS_AROUND = 4
"""How many steps of a run it sees before and after each that is cited."""
CALL_TOKENS, STEP_TOKENS = 150, 120


def claim_of(
    proposal: Proposal, rival: Fact | Relation | None, items: Mapping[str, Item], queue: WorkQueue
) -> Claim:
    """The claim for a proposal that may end a `rival`. `items` has all that it cites, by id."""
    statement = proposal.statement
    claim = Claim(
        text=_wording(statement, rival),
        said=proposal.grounds,
        details=details_of(rival if isinstance(statement, Ending) else statement),
        known=tuple(_with_its_value(items[id]) for id in proposal.uses if id in items),
    )
    if isinstance(statement, Ending) and statement.only_on:
        claim = replace(claim, details=f"only its occurrence on {statement.only_on}")
    cited = sources(proposal, items)
    if not cited:
        return claim if proposal.client else replace(claim, role="assistant")
    if isinstance(statement, Lesson) or (isinstance(rival, Lesson) and cited[0].role != "user"):
        return replace(claim, said=_run(statement, cited, queue), role=RUN)
    return _with_its_message(claim, statement.quotes.get(cited[0].id, ""), cited[0], queue)


def sources(proposal: Proposal, items: Mapping[str, Item]) -> list[Readable]:
    """The messages that are supposed to state a proposal."""
    found = map(items.get, proposal.statement.sources)
    return [item for item in found if isinstance(item, Readable)]


def _with_its_value(item: Item) -> str:
    if isinstance(item, Fact) and item.amount is not None:
        return f"{item.text} = {describe.value(item)}"
    return describe.text(item)


def _wording(statement: Fact | Relation | Ending, rival: Fact | Relation | None) -> str:
    if isinstance(statement, Fact):
        return statement.text
    if isinstance(statement, Relation):
        edge = f"{statement.subject} {statement.relation} {statement.object}"
        return ENDED + edge if statement.endings else edge
    return ENDED + (describe.text(rival) if rival else "")


def details_of(item: Fact | Relation | None) -> str:
    """A fact's topic, days and value, or the day on which an edge began."""
    if not isinstance(item, Fact):
        return f"starts {item.starts.date()}" if item and item.starts else ""
    topic = [f"in {quote(item.topic)}"] if item.has_named_topic else []
    return ", ".join(topic + days_and_value(item))


def days_and_value(fact: Fact) -> list[str]:
    """What a fact says besides its text, as the judge and the extractor are both shown it."""
    parts = []
    if fact.on and fact.through:
        parts.append(f"on {fact.on} to {fact.through}")
    elif fact.on:
        parts.append(f"on {fact.on}")
    if fact.rule:
        parts.append(f"repeats {fact.rule}")
    if fact.skipped:
        parts.append(f"not on {', '.join(map(str, fact.skipped[-3:]))}")
    if fact.starts:
        parts.append(f"starts {fact.starts.date()}")
    if fact.due:
        parts.append(f"due {fact.due}")
    if fact.value is not None:
        parts.append(f"value {describe.value(fact)}")
    return parts


def _with_its_message(claim: Claim, words: str, source: Readable, queue: WorkQueue) -> Claim:
    before = queue.before(source, 2) if source.role == "user" else []
    after = queue.after(source, 2) if source.role == "user" else []
    text_by_role = {message.role: message.text for message in before}
    return replace(
        claim,
        said=_around(words, source),
        role=source.role,
        on=source.at.date(),
        asked=text_by_role.get("assistant", "")[-AROUND:],
        earlier=text_by_role.get("user", "")[: AROUND // 2],
        later=next((each.text for each in after if each.role == "user"), "")[: AROUND // 2],
    )


def _around(words: str, message: Readable) -> str:
    """The part of a message around some of its `words`.

    The message's start is always there, since it may say that all the rest is pasted or made up.
    """
    text = message.text
    position = max(0, text.find(words))
    end = position + len(words) + AROUND
    if position > 2 * AROUND:
        part = f"{text[:AROUND]} … {text[position - AROUND : end]}"
    else:
        part = text[:end]
    return f"{message.speaker}: {part}" if message.speaker else part


def _run(statement: Fact | Relation | Ending, cited: Sequence[Readable], queue: WorkQueue) -> str:
    """The steps that a statement cites and those around them, one a line, with their calls."""
    steps = {step.id: step for step in cited}
    for step in cited:
        beside = [*queue.before(step, STEPS_AROUND), *queue.after(step, STEPS_AROUND)]
        steps |= {each.id: each for each in beside if each.work_due is not None}
    lines = []
    for step in sorted(steps.values(), key=lambda step: step.order):
        words = statement.quotes.get(step.id)
        text = _around(words, step) if words else excerpt(step.text, STEP_TOKENS)
        lines.append(f"{speaker(step)}: {quote(text)}")
    return "\n".join(lines)


def speaker(message: Readable) -> str:
    """Whose a message is, as the judge and the extractor are shown it. A result has its call."""
    if not (isinstance(message, Message) and message.role == "tool" and message.source):
        return f"{message.role} {quote(message.name)}" if message.name else message.role
    called = f"tool {quote(excerpt(message.source, CALL_TOKENS))}"
    return f"{called}, which failed" if message.failed else called
