"""The texts that recall finds beside facts: messages, passages, keyed values and digests."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar

from keepwell_memory.records.ids import new_id
from keepwell_memory.records.words import Holds, Id, Ids, Metadata, OptionalId

DEFAULT_THREAD = "default"
ROOT_PREFIX = "before "
"""With a message's id, names the place before the first message of a thread's tree."""
SUBAGENT_PREFIX = "for "
"""With a user's message's id, names the place of what sub-agents said in that turn."""

Namespace = tuple[str, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class _Text:
    """What all four have. Hits, receipts and exports give each the kind `message`, and a `role`."""

    kind: ClassVar[str] = "message"

    id: Id = field(default_factory=new_id)
    text: Annotated[str, Holds.TEXT]
    at: datetime
    project: Metadata = field(default_factory=dict, hash=False)
    """The fields of its metadata that its run also filtered by."""
    source: Annotated[str | None, Holds.DETAIL] = None
    """Where the text came from: a URL, or the call that a tool's result answers."""
    until: datetime | None = None
    """When it left recall, as a passage does that has left its file."""
    aside: bool = False
    """The text's branch was edited away or regenerated. It counts again if that becomes current."""
    barred: Annotated[tuple[str, ...], Holds.AS_IS] = field(default=(), repr=False)
    """For each forgotten fact that it repeats, the terms that do. No fact is made from those."""
    serial: int = field(default=0, compare=False, repr=False)
    """Counts up as texts arrive, and so orders those that have the same time."""

    @property
    def order(self) -> tuple[datetime, int]:
        return self.at, self.serial

    @property
    def content(self) -> str:
        """The text, under the name that `record` takes it by."""
        return self.text


@dataclass(frozen=True, kw_only=True, slots=True)
class Message(_Text):
    """Something that was said in a conversation, word for word."""

    thread: Id
    role: Id
    """`user`, `assistant`, `tool`, `system`, or `participant` for another person."""
    name: Annotated[str | None, Holds.AS_IS] = None
    is_own_name: bool = field(default=False, repr=False)
    """The `name` is that of the user whose memory this is."""
    metadata: Metadata = field(default_factory=dict, hash=False)
    """The app's own, to filter by."""
    recalled: Ids = ()
    """For a reply, the ids of the memories that were in its prompt."""
    parent: OptionalId = None
    """Where an agent has followed the thread's branches, the id of the message before it."""
    given_id: OptionalId = None
    """The id that it came with, if another message had taken that."""
    original: OptionalId = field(default=None, repr=False)
    """If the app's screen changed the text, a keyed digest of the text that a window has."""
    call: OptionalId = field(default=None, repr=False)
    """For a tool's result, the id of the call that it answers."""
    failed: bool = False
    """The tool gave this result as an error."""

    @property
    def slot(self) -> str:
        return self.thread

    @property
    def is_call(self) -> bool:
        """Whether this is a call itself. One is stored apart if it is too long for a `source`."""
        return self.call == (self.given_id or self.id)

    @property
    def speaker(self) -> str | None:
        """Who of several users said it. A group chat has several."""
        return self.name if self.role == "user" and not self.is_own_name else None

    @property
    def follows(self) -> str:
        """The parent's id or, if there is none, a name for its place that its edits can share."""
        return self.parent or f"{ROOT_PREFIX}{self.id}"

    @property
    def work_due(self) -> float | None:
        """When upkeep should read the message: at once, or never."""
        return None if self.role == "system" or self.is_call or self.until else 0


@dataclass(frozen=True, kw_only=True, slots=True)
class Passage(_Text):
    """A part of a document that an app has added, or of a file that was ingested."""

    role: ClassVar[str] = "document"
    speaker: ClassVar[None] = None

    document: OptionalId = None
    """The id that `add_document` was given."""
    origin: OptionalId = None
    """For a file, the origin that it was ingested under."""
    name: Annotated[str | None, Holds.DETAIL] = None
    """The document's title, or the file's name."""
    metadata: Metadata = field(default_factory=dict, hash=False)
    """The app's own, to filter by."""

    @staticmethod
    def slot_of(*, document: str | None = None, origin: str | None = None) -> str:
        """Where the passages of a document are kept, or those of all of an origin's files."""
        return f"ingested from {origin}" if document is None else f"document {document}"

    @property
    def slot(self) -> str:
        return self.slot_of(document=self.document, origin=self.origin)

    @property
    def work_due(self) -> float | None:
        """When upkeep should read the passage for relations: at once, unless it is retired."""
        return None if self.until else 0

    def is_beside(self, other: "Passage") -> bool:
        """Whether two are of one document or file. Format 1 gave a file's passages no source."""
        same_file = self.name == other.name and self.source in (other.source, None)
        return self.slot == other.slot and (self.document is not None or same_file)


@dataclass(frozen=True, kw_only=True, slots=True)
class KeyedValue(_Text):
    """A value that an app keeps under a namespace and a key. Its `text` is what is searched."""

    role: ClassVar[str] = "store"
    name: ClassVar[None] = None
    work_due: ClassVar[None] = None

    namespace: Annotated[Namespace, Holds.AS_IS]
    key: Annotated[str, Holds.AS_IS]
    value: Annotated[Mapping[str, Any], Holds.EXACT_VALUE] = field(default_factory=dict, hash=False)
    created: datetime | None = None
    """If the value has been replaced, when it was first put."""

    @staticmethod
    def slot_of(namespace: Namespace) -> str:
        return f"store {json.dumps(namespace, ensure_ascii=False)}"

    @property
    def slot(self) -> str:
        return self.slot_of(self.namespace)

    @property
    def metadata(self) -> Mapping[str, Any]:
        """What a filter is held against: the value's fields, and the project that put it."""
        return {**self.value, **self.project}


@dataclass(frozen=True, kw_only=True, slots=True)
class Digest(_Text):
    """A model's few lines on a conversation. There is one for each project that it was in."""

    role: ClassVar[str] = "digest"
    name: ClassVar[None] = None
    work_due: ClassVar[None] = None

    thread: Id
    """The conversation's id."""
    metadata: Metadata = field(default_factory=dict, hash=False)
    """The conversation's project, to filter by."""

    @staticmethod
    def slot_of(thread: str) -> str:
        return f"digest of {thread}"

    @property
    def slot(self) -> str:
        return self.slot_of(self.thread)


Text = Message | Passage | KeyedValue | Digest
Readable = Message | Passage
"""What upkeep reads for facts and relations."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Title:
    """A conversation's name in a list of chats."""

    kind: ClassVar[str] = "title"

    id: Id = field(default_factory=new_id)
    thread: Id
    text: Annotated[str, Holds.TEXT]
    derived: bool = False
    """A model wrote it. When a message of its thread goes, it is emptied and written anew."""
    outdated: bool = False
    """The thread has changed, so upkeep is to write the digest anew, and an empty title."""

    @property
    def work_due(self) -> float | None:
        return 0 if self.outdated else None

    @property
    def slot(self) -> str:
        return self.thread
