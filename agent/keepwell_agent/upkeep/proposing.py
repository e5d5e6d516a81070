"""What a tool wants to store goes the way of upkeep's finds: provenance first, then the judge."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from keepwell_agent.turn.turn import Turn
from keepwell_agent.upkeep.judging import judge_all
from keepwell_agent.upkeep.provenance import amount_in, said_in, sources_of
from keepwell_memory import (
    Extracted,
    Fact,
    InvalidInputError,
    Message,
    Relation,
    mask,
    safe_cause,
    validation,
)
from keepwell_memory.records import Ending, Proposal, project_of
from keepwell_memory.text import excerpt, names_it

NO_QUOTE = "The user didn't say that. Copy their words exactly as `quote`."
DISAGREED = (
    "Not saved: what was said doesn't bear that out. A fact about the user needs their words as "
    "`quote`, and `text` must keep to them."
)
TRY_AGAIN = "Not saved: it couldn't be checked just now. Try again."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grounds:
    """What a tool's statement rests on: a message of the user's, a client, or the model alone."""

    turn: Turn
    message: Message | None = None
    words: str = ""

    @property
    def are_the_users(self) -> bool:
        return bool(self.message or self.turn.client)

    def fields(self) -> dict[str, Any]:
        """Those of a fact or an edge that it has from here. It holds from now."""
        context, now = self.turn.context, self.turn.user.now()
        metadata = validation.metadata(context.metadata)
        own = {"metadata": metadata, "project": project_of(metadata, context.where or {})}
        return (said_in(self.message, self.words) if self.message else own) | {
            "since": now,
            "stated": (now,),
        }

    def fact(self, text: str, **details: Any) -> Fact:
        text, finding = (
            validation.content(text, "The fact", validation.MAX_FACT),
            not self.are_the_users,
        )
        return Fact(text=text, finding=finding, source=self.turn.client, **details, **self.fields())

    def amount(self, value: float | None) -> float | None:
        """It must stand in the user's words, if it rests on any."""
        if (amount := amount_in(value, self.words)) is None and value is not None:
            raise InvalidInputError("That number isn't in the quote. Give it as the user said it.")
        return amount

    def ending(self) -> Ending:
        said = self.fields()
        return Ending(
            at=said["since"], sources=said.get("sources", ()), quotes=said.get("quotes", {})
        )

    def propose(
        self, statement: Fact | Relation | Ending, *, corrects: str | None = None
    ) -> list[Fact | Relation]:
        """Stores the statement if the judge agrees, and returns what that has added."""
        turn, queue = self.turn, self.turn.user.work_queue()
        proposal = Proposal(
            statement=statement, client=bool(turn.client), ends=corrects, correction=bool(corrects)
        )
        if not self.are_the_users and any(m.original for m in _users_messages(turn)):
            return []  # It may be what the app's screen has withheld, in other words.
        if not self.message:  # The judge sees the end of the turn so far.
            latest = [excerpt(message.text, 500) for message in turn.messages[-6:] if message.text]
            proposal = replace(proposal, grounds=mask("\n".join(latest)))
        try:
            judged = judge_all([proposal], turn.user, turn.setup.judge)
        except Exception as error:
            log.warning("The judge failed, so nothing was saved: %s", safe_cause(error))
            raise InvalidInputError(TRY_AGAIN) from None
        if (
            judged.rejected
            or (saved := queue.save([], judged.seen, Extracted(judged.accepted))) is None
        ):
            raise InvalidInputError(DISAGREED)
        turn.user.get(item.id for item in saved)  # So that this thread is known to hold them.
        return saved


def quoting(turn: Turn, words: str) -> Grounds:
    """The user's latest message in the window that has these words, if there is one."""
    return Grounds(turn, *next(iter(sources_of(mask(words), _users_messages(turn))), ()))


def naming(turn: Turn, *names: str) -> Grounds:
    """Likewise, the latest that has all of these names."""
    having = (m for m in _users_messages(turn) if all(names_it(n, m.text[:20_000]) for n in names))
    return Grounds(turn, next(having, None))


def _users_messages(turn: Turn) -> list[Message]:
    asked = [message for message in reversed(turn.messages) if message.type == "human"]
    return [message for message in turn.stored(asked) if message.role == "user"] if asked else []
