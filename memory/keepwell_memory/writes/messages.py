"""Reading and storing the messages that callers hand to `record`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import Any, NamedTuple, Self, cast

from langchain_core.messages import BaseMessage

from keepwell_memory.credentials import mask
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import (
    DEFAULT_THREAD,
    Forgotten,
    Item,
    Message,
    new_id,
    project_of,
    validation,
)
from keepwell_memory.records.screening import Admitted
from keepwell_memory.text.strings import text_of
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, tree
from keepwell_memory.writes.identity import Identities

MessageLike = BaseMessage | Mapping[str, Any]

ROLES = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "participant": "participant",
    "tool": "tool",
    "function": "tool",
    "system": "system",
    "developer": "system",
}
FIELDS = {
    *"role content id thread name at metadata source tags recalled".split(),
    # The providers' own, which say nothing that is to be remembered.
    *"type tool_calls tool_call_id function_call refusal annotations audio".split(),
    *"reasoning reasoning_content".split(),
}


class Changes(NamedTuple):
    """What is to change among a thread's messages."""

    new: Sequence[Message] = ()
    moved: Sequence[Message] = ()
    """Stored messages that get another parent."""
    switched: Sequence[Message] = ()
    """Stored messages that are set aside, or come back."""

    @classmethod
    def between(cls, before: Mapping[str, Any], after: Iterable[Message]) -> Self:
        changed = [message for message in after if message != before.get(message.id)]
        stored = [message for message in changed if message.id in before]
        return cls(
            [message for message in changed if message.id not in before],
            [message for message in stored if message.aside == before[message.id].aside],
            [message for message in stored if message.aside != before[message.id].aside],
        )


def parse_all(
    store: UserStore,
    messages: Iterable[MessageLike],
    thread: str | None,
    project: Mapping[str, Any] | None = None,
) -> list[Message]:
    """Messages as records. One that has a time and no id gets the same id whenever it is given."""
    if isinstance(messages, str | BaseMessage | Mapping):
        raise InvalidInputError("`record` takes a list of messages.")
    parsed = []
    seen = Counter[str]()
    for position, given in enumerate(messages, 1):
        try:
            message = parse(given, thread, store.zone)
        except InvalidInputError as error:
            raise InvalidInputError(f"Message {position}: {error}") from None
        if message and project:
            metadata = {**message.metadata, **project}
            message = replace(message, metadata=metadata, project=project_of(project, project))
        if message and isinstance(given, Mapping) and given.get("at") and not given.get("id"):
            content = _content(message)
            seen[content] += 1
            id = store.ledger.keyring.digest(f"{content} {seen[content]}").hex()[:16]
            message = replace(message, id=id)
        if message:
            parsed.append(message)
    return parsed


def _content(message: Message) -> str:
    """All that makes two messages the same, if neither has an id."""
    said = message.thread, message.role, message.name, mask(message.text), message.at.timestamp()
    source = message.source and mask(message.source)
    return json.dumps([said, source, message.metadata], sort_keys=True)


def parse(message: MessageLike, thread: str | None, zone: tzinfo | None = None) -> Message | None:
    """A message as a record. None if it rightly has no text, like a picture or a bare tool call."""
    if isinstance(message, BaseMessage):
        message = {"role": message.type, **{k: v for k, v in message if k in FIELDS}}
    if not isinstance(message, Mapping):
        raise InvalidInputError("It must be a LangChain message, or a dict with role and content.")
    if unknown := message.keys() - FIELDS:
        raise InvalidInputError(
            f"It has the unknown field {min(map(str, unknown))!r}. Put your own under `metadata`."
        )
    role = ROLES.get(str(message.get("role")))
    if role is None:
        raise InvalidInputError("Its role must be user, assistant, participant, tool or system.")

    content = message.get("content")
    wordless = role == "tool" or message.get("tool_calls")
    if content and isinstance(content, list):
        content = text_of(content)
        wordless = True
    if wordless and not str(content or "").strip():
        return None

    def label(field: str) -> str | None:
        value = message.get(field)
        if value is None or value == "":
            return None
        return validation.name(str(value), f"Its {field}")

    metadata = validation.metadata(message.get("metadata"))
    if tags := validation.labels(message.get("tags") or (), "A tag"):
        metadata["tags"] = list(tags)
    return Message(
        id=label("id") or new_id(),
        thread=label("thread") or thread or DEFAULT_THREAD,
        role=role,
        name=label("name"),
        text=validation.text(content, "Its content"),
        at=validation.time(message.get("at"), zone),
        metadata=metadata,
        source=validation.source(message.get("source")),
        recalled=validation.labels(message.get("recalled", ()), "An id that it recalled"),
    )


def check_message(message: MessageLike) -> None:
    """Raises the error that recording `message` would."""
    parse(message, None)


def transcript(store: UserStore, threads: list[str] | None) -> list[Message]:
    """The current messages of some threads or of all, in the order said."""
    with store.read() as transaction:
        said = transaction.find(Message, threads)
    current = (message for message in said if not (message.aside or message.until))
    return sorted(current, key=lambda message: message.order)


def record_given(
    store: UserStore,
    given: Iterable[MessageLike],
    thread: str | None,
    project: Mapping[str, Any] | None = None,
) -> list[str | None]:
    """Stores a caller's messages. Returns each one's id, or None if it isn't stored."""
    admitted = store.screen.admit(parse_all(store, given, thread, project))
    ids = iter(record(store, admitted)[0])
    return [next(ids) if message else None for message in admitted.results]


def record(
    store: UserStore, admitted: Admitted[Message], *, embed: bool = True
) -> tuple[list[str | None], int]:
    """Stores all of the messages or none. Returns each one's id, and how many were new.

    Without `embed`, the vectors are left to late_vectors.py.
    """
    messages = admitted.records
    with store.read_unchecked() as transaction:
        ids, changes = _place(transaction, messages)
    if not any(changes):
        return ids, 0
    with store.traced("create_memory") as counts, store.write(admitted, embed=embed) as transaction:
        ids, changes = _place(transaction, messages)
        transaction.put([*changes.new, *changes.moved], embed=embed)
        claims.switch(transaction, changes.switched)
        counts["records"] = len(changes.new)
    return ids, len(changes.new)


def _barred(destroyed: Mapping[str, Forgotten]) -> dict[str, Forgotten]:
    """The ids under which nothing is stored again. One that has only expired is free."""
    return {id: gone for id, gone in destroyed.items() if not gone.expired}


def _place(
    transaction: UserTransaction, messages: Sequence[Message]
) -> tuple[list[str | None], Changes]:
    """The id that each message is or will be stored under, and what must change for that."""
    stored, forgotten = transaction.look_up(message.id for message in messages)
    known: dict[str, Item | Forgotten] = {**stored, **_barred(forgotten)}
    renamed: dict[tuple[str, str], list[str]] = defaultdict(list)
    identities = Identities(
        known.get,
        lambda thread, id: [cast(Message, known[each]) for each in renamed[thread, id]],
        transaction.digest,
    )
    uses = Counter(message.id for message in messages)
    if reused := [m for m in messages if m.id in known or uses[m.id] > 1]:
        others = transaction.look_up(identities.other_id(m.thread, m.id, m.text) for m in reused)
        known |= {**others[0], **_barred(others[1])}
        for old in transaction.find(Message, {message.thread for message in reused}):
            known[old.id] = old
            if old.given_id:
                renamed[old.thread, old.given_id].append(old.id)

    before = dict(known)
    ids = []
    for message in messages:
        if not (found := identities.find(message.thread, message.id, message.text)):
            found = identities.with_free_id(message, message.text)
            if originals := identities.originals(found):
                found = identities.in_place(replace(found, parent=originals[0].follows))
            known[found.id] = found
            if found.given_id:
                renamed[message.thread, message.id].append(found.id)
        ids.append(found.id if isinstance(found, Message) else None)
        if isinstance(found, Message) and identities.originals(found):
            said = (each for each in known.values() if isinstance(each, Message))
            thread = {each.id: each for each in said if each.thread == found.thread}
            versions = identities.versions(found.thread, message.id)
            known |= {m.id: m for m in tree.edited(found, versions, thread)}
    return ids, Changes.between(before, (m for m in known.values() if isinstance(m, Message)))
