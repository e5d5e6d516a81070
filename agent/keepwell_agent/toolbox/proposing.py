"""What a tool wants to store goes the way of upkeep's finds: provenance first, then the judge."""

import json
import logging
from dataclasses import dataclass, replace
from typing import Any

from keepwell_agent import window
from keepwell_agent.judge.checks import judge_all
from keepwell_agent.turn.turn import Turn
from keepwell_agent.upkeep.fields import amount_in
from keepwell_agent.upkeep.provenance import said_in, sources_of
from keepwell_memory import (
    Extracted,
    Fact,
    InvalidInputError,
    Message,
    Relation,
    field_value,
    mask,
    safe_cause,
    validation,
)
from keepwell_memory.records import STANDING, Ending, Proposal, project_of
from keepwell_memory.text import excerpt, names_it

NO_QUOTE = "The user didn't say that. Copy their words exactly as `quote`."
DISAGREED = (
    "Not saved: what was said doesn't bear that out. A fact about the user needs their words as "
    "`quote`, and `text` must keep to them."
)
UNFIT = (
    "Not saved: {name} is a field of this JSON Schema, and that doesn't fit it. Give a number as "
    "`value`, and any other value alone as `text`. {schema}"
)
TRY_AGAIN = "Not saved: it couldn't be checked just now. Try again."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grounds:
    """What a tool's statement rests on: a message of the user's, a client, or the model alone."""

    turn: Turn
    message: Message | None = None
    """The user's message that states it, if there is one."""
    words: str = ""
    """The quote, as that message has it."""

    @property
    def are_the_users(self) -> bool:
        """Whether the user said it, or a client did on their behalf."""
        return bool(self.message or self.turn.client)

    def fields(self) -> dict[str, Any]:
        """The fields that a fact or an edge has from these grounds. It holds from now."""
        context = self.turn.context
        metadata = validation.metadata(context.metadata)
        if self.message:
            fields = said_in(self.message, self.words)
        else:
            fields = {"metadata": metadata, "project": project_of(metadata, context.where or {})}
        now = self.turn.user.now()
        return fields | {"since": now, "stated": (now,)}

    def fact(self, text: str, **details: Any) -> Fact:
        """A fact on these grounds. Unless they are the user's, it is a finding."""
        request = self.turn.call_id if self.turn.client else None
        return Fact(
            text=validation.text(text, "The fact", validation.MAX_FACT),
            finding=not self.are_the_users,
            source=self.turn.client,
            # With no message, a client's own id is all that tells a retry from a second entry.
            occasion=request and validation.name(request, "The request's id"),
            **details,
            **self.fields(),
        )

    def amount(self, value: float | None, formula: str | None) -> dict[str, Any]:
        """A fact's value and formula. A plain value must stand in the user's words, if any."""
        if formula:
            return validation.amount_fields(None, formula)
        amount = amount_in(value, self.words)
        if value is not None and amount is None:
            raise InvalidInputError(
                "That number isn't in the quote. Give it as the user said it, or give a formula."
            )
        return {"value": amount}

    def ending(self) -> Ending:
        """The statement, on these grounds, that something no longer holds."""
        fields = self.fields()
        return Ending(
            at=fields["since"], sources=fields.get("sources", ()), quotes=fields.get("quotes", {})
        )

    def _fitted(self, fact: Fact, corrects: str | None) -> Fact:
        """The fact with its value as the app's schema takes it, if its key is a field there."""
        schema = self.turn.setup.schema
        if not schema:
            return fact
        old = self.turn.user.get([corrects]).get(corrects) if corrects else None
        key = (fact.key or getattr(old, "key", None) or "").casefold()
        name = next((name for name in schema.model_fields if name.casefold() == key), None)
        if not name:
            return fact
        try:
            value = field_value(schema, name, fact.text if fact.value is None else fact.value)
        except InvalidInputError:
            shape = json.dumps(schema.model_json_schema(by_alias=False), ensure_ascii=False)
            raise InvalidInputError(UNFIT.format(name=name, schema=shape)) from None
        return replace(fact, value=value, importance=max(fact.importance, STANDING))

    def propose(
        self, statement: Fact | Relation | Ending, *, corrects: str | None = None
    ) -> list[Fact | Relation]:
        """Stores the `statement` if the judge agrees, and returns what that has added.

        If the judge disagrees or fails, nothing is stored, and the error tells the model so.

        Args:
            statement: What the tool wants to store.
            corrects: The id of the fact or edge that it corrects or ends.
        """
        turn = self.turn
        if not self.are_the_users and any(message.original for message in _users_messages(turn)):
            return []  # It may be what the app's screen has withheld, in other words.
        if isinstance(statement, Fact):
            statement = self._fitted(statement, corrects)
            # The judge holds it against the message as that is stored.
            if not (text := turn.user.as_stored(statement.text)):
                return []
            statement = statement.redacted(text)
        proposal = Proposal(
            statement=statement,
            grounds="" if self.message else _end_of_the_turn(turn),
            client=bool(turn.client),
            ends=corrects,
            correction=bool(corrects),
            besides=_others_saved(turn, statement),
        )
        try:
            judged = judge_all([proposal], turn.user, turn.setup.judge)
        except Exception as error:
            log.warning("The judge failed, so nothing was saved: %s", safe_cause(error))
            raise InvalidInputError(TRY_AGAIN) from None
        if judged.rejected:
            raise InvalidInputError(DISAGREED)
        saved = turn.user.work_queue().save([], judged.seen, Extracted(judged.accepted))
        if saved is None:  # What it rests on was forgotten or edited meanwhile.
            raise InvalidInputError(DISAGREED)
        turn.user.get(item.id for item in saved)  # So that this thread is known to hold them.
        return saved


def quoting(turn: Turn, words: str) -> Grounds:
    """The grounds in the user's latest message of the window that has these `words`, if any."""
    # The window has the user's words as they came, and the ledger as the app's screen left them.
    stored = turn.user.as_stored(words) if words else None
    sources = sources_of(stored or mask(words), _users_messages(turn))
    if not sources:
        return Grounds(turn)
    message, as_written = sources[0]
    return Grounds(turn, message, as_written)


def naming(turn: Turn, *names: str) -> Grounds:
    """The grounds in the user's latest message of the window that has all the `names`, if any."""
    for message in _users_messages(turn):
        if all(names_it(name, message.text[:20_000]) for name in names):
            return Grounds(turn, message)
    return Grounds(turn)


def _users_messages(turn: Turn) -> list[Message]:
    """The user's messages in the window, as they are stored, with the latest first."""
    in_window = [message for message in reversed(turn.messages) if message.type == "human"]
    if not in_window:
        return []
    return [message for message in turn.stored(in_window) if message.role == "user"]


def _others_saved(turn: Turn, statement: Fact | Relation | Ending) -> tuple[str, ...]:
    """The texts of this turn's other calls of `save_fact`. "12 each" is two entries."""
    if not (isinstance(statement, Fact) and turn.messages):
        return ()
    this_turn = turn.messages[window.question_at(turn.messages) :]
    calls = (call for message in this_turn for call in window.calls_of(message))
    texts = {str(call["args"].get("text")) for call in calls if call["name"] == "save_fact"}
    return tuple(texts - {statement.text})


def _end_of_the_turn(turn: Turn) -> str:
    """The latest messages, which the judge sees where a statement quotes none."""
    latest = [excerpt(message.text, 500) for message in turn.messages[-6:] if message.text]
    return mask("\n".join(latest))
