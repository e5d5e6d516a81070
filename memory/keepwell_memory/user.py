"""A user's handle: all that can be done with one user's memory. Reading is in reader.py."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from keepwell_memory import validation
from keepwell_memory.errors import InvalidInputError
from keepwell_memory.ingest import documents, prose
from keepwell_memory.ingest.documents import Document
from keepwell_memory.ingest.origins import Report, ingest
from keepwell_memory.ledger.reindex import Progress
from keepwell_memory.privacy import erasing, exports, forgetting
from keepwell_memory.privacy.forgetting import Receipt
from keepwell_memory.privacy.steps import Request
from keepwell_memory.reader import MemoryReader
from keepwell_memory.records import EVERYTHING, STATED, Entity, Fact, Message, Relation, project_of
from keepwell_memory.shelf import Shelf
from keepwell_memory.tables import Table
from keepwell_memory.text import cues, names
from keepwell_memory.thread import ThreadMemory
from keepwell_memory.upkeep.work_queue import WorkQueue
from keepwell_memory.validation import StrPath, Time
from keepwell_memory.views import conversations
from keepwell_memory.views.conversations import Conversation
from keepwell_memory.views.traversal import DEPENDENCIES
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, entities, facts, late_vectors, relations, titles
from keepwell_memory.writes.messages import MessageLike, record_given, transcript


class UserMemory(MemoryReader):
    """Made by `Memory.user`. Cheap to make, and safe to share between threads."""

    def __init__(self, store: UserStore) -> None:
        super().__init__(store)
        self.id = store.user

    # Messages

    def record(
        self, messages: Iterable[MessageLike], *, thread: str | None = None
    ) -> list[str | None]:
        """Stores all of the messages or none, and returns the id that each is stored under.

        The same message again adds nothing. Another text under an id that is taken gets an id of
        its own. Within one named thread that is an edit, and the original is set aside. Nothing
        is stored under an id that was forgotten in its thread: such a message gives None, as does
        one that the screen withholds.

        Args:
            messages: LangChain messages, or dicts with `role` and `content`, and optionally `id`,
                `thread`, `name`, `at`, `source`, `metadata` and `tags`.
            thread: For those that name none.
        """
        ids = record_given(self._store, messages, thread and validation.name(thread, "The thread"))
        self.shelf().gather()
        return ids

    def thread(self, id: str) -> ThreadMemory:
        """The handle through which an agent records and recalls for the thread `id`."""
        return ThreadMemory(self._store, validation.name(str(id), "The thread"))

    def threads(self) -> list[str]:
        """Their ids, oldest first."""
        said = self._store.fence.admitted(transcript(self._store, None))
        return list(dict.fromkeys(message.thread for message in said if message.spoken))

    def transcript(
        self, thread: str, *, limit: int | None = None, offset: int = 0
    ) -> Table[Message]:
        """A thread's current branch, however much of it has left the window.

        Args:
            thread: Its id.
            limit, offset: As for `facts`.
        """
        said = transcript(self._store, [str(thread)])
        return Table(self._given(said, validation.page(limit, offset)))

    def conversations(
        self,
        *,
        limit: int = 50,
        before: Time | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> list[Conversation]:
        """The threads, for a list of chats. The one with the latest message comes first.

        Args:
            limit: How many.
            before: For the next page, the `last` of the last one so far.
            since, until: Only those in which something was said from then on, and before then.
        """
        count, end = validation.count(limit, "The limit"), self._optional_time(before)
        within = self._optional_time(since), self._optional_time(until)
        with self._store.search() as view:
            found = conversations.latest(view, self._store.fence, count, end, within)
        self._shown([EVERYTHING])  # Their titles quote them.
        return found

    def rename_thread(self, thread: str, title: str) -> None:
        """Gives the conversation `thread` a `title`, which upkeep leaves alone."""
        titles.rename(self._store, validation.name(thread, "The thread"), title)

    def update(self, id: str, *, metadata: Mapping[str, Any]) -> None:
        """Merges into the metadata of a message, a fact or a document.

        Args:
            id: Of the item, or as given to `add_document`.
            metadata: The fields to set. The others stay.
        """
        documents.update(self._store, validation.name(id, "The id"), validation.metadata(metadata))

    def embed_waiting(self, progress: Progress = lambda done, total: None) -> None:
        """Adds the vectors that long replies or an import still lack. Upkeep does this too.

        Args:
            progress: Is called with how many texts are done, and how many there are.
        """
        late_vectors.add_all(self._store, progress)

    # Documents

    def add_document(
        self,
        text: str,
        *,
        id: str,
        title: str | None = None,
        source: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> list[str]:
        """Adds a document, or replaces the one with that id. Returns the ids of its passages.

        Args:
            text: Markdown or plain text.
            id: Your own name for it.
            title: It is searched and shown with each passage.
            source: Where it came from, such as a URL, for the model to cite.
            metadata: To filter by.
        """
        blank = Message(
            thread=documents.thread(validation.name(id, "The id")),
            role="document",
            name=validation.entity(title, "The title") if title else None,
            text=validation.content(text, "The document", prose.MAX_TEXT),
            at=self.now(),
            source=validation.source(source),
            metadata=validation.metadata(metadata),
        )
        return documents.add(self._store, blank)

    def remove_document(self, id: str) -> None:
        """Retires the document `id`: it is out of recall, and stays as history."""
        documents.remove(self._store, validation.name(id, "The id"))

    def documents(self) -> list[Document]:
        """Those that were added or ingested and are not retired, oldest first."""
        self._shown([EVERYTHING])
        return documents.current(self._store)

    def shelf(self) -> Shelf:
        """The keyed values that `KeepwellStore` keeps for this user."""
        return Shelf(self._store, self._shown)

    # Facts

    def remember(
        self,
        text: str,
        *,
        key: str | None = None,
        category: str | None = None,
        importance: float = 0.5,
        tags: Iterable[str] = (),
        sources: Iterable[str] = (),
        quote: str | None = None,
        at: Time | None = None,
        expires: Time | None = None,
        finding: bool = False,
        changeable: bool | None = None,
        on: date | str | None = None,
        through: date | str | None = None,
        yearly: bool = False,
        metadata: Mapping[str, Any] | None = None,
        within: Mapping[str, Any] | None = None,
        source: str | None = None,
        topic: str | None = None,
        value: Any = None,
        unit: str | None = None,
    ) -> Fact | None:
        """Stores an exact fact. It returns None only if the screen withholds it.

        Args:
            text: One statement that makes sense by itself.
            key: For what has one value at a time. A later fact with this key supersedes it.
            category: Such as "health" or "work". A standing "instruction" is one to follow.
            importance: From 0 to 1. From 0.7, it is in the profile, and so in every prompt.
            tags: For `recall(tags=...)`.
            sources: The ids of the messages that state it.
            quote: Their words that do. With it, forgetting the fact takes only those sentences.
            at: When it was said, if not now.
            expires: When it stops holding.
            finding: It came from the assistant or a tool, and not from the user.
            changeable: It may stop being true without anyone saying so, like an address.
            on: For an event, its day.
            through: Its last day, if it lasts several.
            yearly: It comes again each year, like a birthday.
            metadata: Your own JSON object, to filter by.
            within: Metadata that is also its project. Each project has keys of its own.
            source: Where it came from, such as a URL.
            topic: The page that it is on, such as "To-do list". By default, its category's.
            value: Any JSON value. A number counts in `tally`. With no key, each is a new amount.
            unit: Of that number, such as "EUR".
        """
        since, project = self._time(at), validation.metadata(within)
        fact = Fact(
            text=validation.content(text, "The fact", validation.MAX_FACT),
            key=validation.name(key, "The key") if key else None,
            category=validation.name(category, "The category") if category else None,
            importance=validation.share(importance, "Importance"),
            tags=validation.labels(tags, "A tag"),
            sources=validation.labels(sources, "A source"),
            since=since,
            stated=(since,),
            expires=self._optional_time(expires),
            finding=finding,
            on=validation.optional_day(on),
            through=validation.optional_day(through),
            yearly=yearly,
            metadata=validation.metadata(metadata) | project,
            project=project_of(project, project),
            source=validation.source(source),
            topic=validation.topic(topic) if topic else "",
            value=validation.fact_value(value),
            unit=validation.entity(unit, "The unit") if unit else None,
        )
        if changeable is None:
            is_done = finding or on or fact.amount is not None
            changeable = not is_done and cues.is_changeable(fact.text, fact.key)
        stored = facts.remember(self._store, replace(fact, changeable=changeable), _quote(quote))
        self._shown([stored.id] if stored else ())
        return stored

    def revise(
        self,
        id: str,
        text: str,
        *,
        sources: Iterable[str] = (),
        quote: str | None = None,
        value: Any = None,
    ) -> Fact:
        """Supersedes a fact with a corrected one.

        Args:
            id: Of the fact that holds now.
            text: The corrected statement.
            sources, quote: As for `remember`. By default, it keeps those of the old fact.
            value: Its new value. By default, an amount follows its number in the text.
        """
        id = validation.name(id, "The id")
        text = validation.content(text, "The fact", validation.MAX_FACT)
        cited = validation.labels(sources, "A source")
        fact = facts.revise(
            self._store, id, text, cited, _quote(quote), validation.fact_value(value)
        )
        self._shown([fact.id])
        return fact

    def rename_topic(self, old: str, new: str) -> None:
        """Gives the topic `old` the name `new`. If another has that name, the two become one."""
        facts.rename_topic(self._store, validation.topic(old), validation.topic(new))

    def histories(self) -> list[list[Fact]]:
        """Each fact followed by its earlier versions. Those that hold come first, newest first."""
        found = facts.histories(self._store)
        given = {fact.id for fact in self._given(fact for history in found for fact in history)}
        return [history for history in found if all(fact.id in given for fact in history)]

    def past_relations(self) -> list[Relation]:
        """The edges that have ended, and don't hold again. The latest to end comes first."""
        with self._store.read() as transaction:
            edges = sorted(transaction.find(Relation), key=lambda edge: edge.since)
        latest = {edge.slot: edge for edge in edges}.values()
        ended = sorted(((e.until, n, e) for n, e in enumerate(latest) if e.until), reverse=True)
        return self._given(edge for _, _, edge in ended)

    def retract(self, id: str, *, at: Time | None = None, source: str | None = None) -> None:
        """Ends a fact or relation that is no longer true. Its history stays.

        Args:
            id: Of the fact or relation.
            at: When it ended, if not now.
            source: The id of the message that says so. If that goes, it holds again.
        """
        relations.retract(
            self._store, validation.name(id, "The id"), self._optional_time(at), source
        )

    def reinstate(self, id: str) -> None:
        """Undoes the retraction of the fact or relation `id`."""
        with self._store.write() as transaction:
            claims.reinstate(transaction, validation.name(id, "The id"))

    # The entity graph

    def relate(
        self,
        subject: str,
        relation: str,
        object: str,
        *,
        at: Time | None = None,
        sources: Iterable[str] = (),
        quote: str | None = None,
        confidence: float = 1.0,
        origin: str = STATED,
    ) -> Relation | None:
        """Adds an edge from the dependant to what it needs, unless the same one is live.

        It returns None only if the screen withholds it.

        Args:
            subject: The entity that depends or acts.
            relation: Such as CALLS or WORKS_AT.
            object: The entity that it needs or acts on.
            at: From when it holds, if not now.
            sources, quote: As for `remember`.
            confidence: From 0 to 1.
            origin: Who holds that it is so. An edge ends when its last origin lets go.
        """
        verb, since = names.verb(validation.name(relation, "The relation")), self._time(at)
        edge = Relation(
            subject=validation.entity(subject, "The subject"),
            relation=verb if verb in DEPENDENCIES else relation.strip(),
            object=validation.entity(object, "The object"),
            since=since,
            stated=(since,),
            sources=validation.labels(sources, "A source"),
            origins={
                validation.name(origin, "The origin"): validation.share(confidence, "Confidence")
            },
        )
        stored = relations.relate(self._store, edge, _quote(quote))
        self._shown([stored.id] if stored else ())
        return stored

    def ingest(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        origin: str | None = None,
        at: Time | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Reads manifests and prose, and retires what that origin no longer has.

        Args:
            paths: Files or folders.
            origin: A lasting name for them. By default, each path is its own.
            at: When they took effect, if not now.
            dry_run: Only report what would change.
        """
        origin = origin and validation.name(origin, "The origin")
        return ingest(
            self._store, validation.paths(paths), origin, self._optional_time(at), dry_run
        )

    def describe(
        self,
        name: str,
        *,
        type: str | None = None,
        properties: Mapping[str, object] | None = None,
        aliases: Iterable[str] = (),
    ) -> Entity:
        """Makes an entity, or adds to what is known of one.

        Args:
            name: Any of its spellings.
            type: Such as service or person.
            properties: They are kept as text, and an empty one is removed.
            aliases: Other names for it.
        """
        name, type = validation.entity(name), type and validation.name(type, "The type")
        described = self._store.screen.value(validation.properties(properties or {}))
        if not self._store.screen.passes(
            name, *(aliases := validation.labels(aliases, "An alias"))
        ):
            raise InvalidInputError("This app doesn't store such a name.")
        with entities.editing(self._store) as (_, directory):
            directory.describe(name, type and type.strip().lower(), described)
            if taken := directory.alias(name, aliases):
                raise InvalidInputError(f"{taken[0]!r} is another entity. `merge` joins two.")
        return self.entity(name)

    def merge(self, entity: str, into: str) -> Entity:
        """Says that `entity` and `into` are one, under the name of the second."""
        with entities.editing(self._store) as (_, directory):
            directory.merge(validation.entity(entity), validation.entity(into))
        return self.entity(into)

    def unmerge(self, entity: str) -> Entity:
        """Undoes a merge. `entity` has again the edges that were stated under its name."""
        with entities.editing(self._store) as (_, directory):
            directory.unmerge(validation.entity(entity))
        return self.entity(entity)

    # Privacy

    def forget(
        self,
        *ids: str,
        quote: str | None = None,
        dry_run: bool = False,
        keep: Iterable[str] = (),
        confirmed: Receipt | None = None,
    ) -> Receipt:
        """Destroys items: a message with its turn, a fact with the sentences that stated it.

        Later replies lose the sentences that plainly repeat them. The receipt lists what else may
        give them away, which is not touched.

        Args:
            ids: Of messages, facts, relations, entities, titles or documents.
            quote: Takes only the sentences of those messages that have these words.
            dry_run: Only say what would happen.
            keep: The ids of items that would go with them, or lose sentences, and are to stay.
            confirmed: The dry run that a person has seen. Nothing else is then touched.
        """
        request = Request.of(ids, quote=quote)
        self.shelf().gather()
        return forgetting.forget(self._store, request, keep, confirmed, dry_run).receipt

    def forget_thread(
        self,
        thread: str,
        *,
        dry_run: bool = False,
        keep: Iterable[str] = (),
        confirmed: Receipt | None = None,
    ) -> Receipt:
        """Destroys a whole conversation, all its branches, and what was made from it alone.

        Args:
            thread: Its id.
            dry_run, keep, confirmed: As for `forget`.
        """
        request = Request.of((), thread)
        return forgetting.forget(self._store, request, keep, confirmed, dry_run).receipt

    def erase(self) -> Receipt:
        """Destroys all of this user."""
        self.shelf().gather()
        return erasing.erase(self._store)

    def export(self) -> Iterator[dict[str, Any]]:
        """Everything, history included, as JSON-ready rows."""
        self._shown([EVERYTHING])
        self.shelf().gather()
        return exports.export(self._store)

    def restore(self, rows: Iterable[Mapping[str, Any]]) -> int:
        """Takes in the `rows` of an export, all or none. Returns how many items were new."""
        return exports.restore(self._store, rows)

    # Upkeep

    def work_queue(self) -> WorkQueue:
        """What upkeep has still to do for this user."""
        return WorkQueue(self._store)


def _quote(quote: str | None) -> str | None:
    return validation.content(quote, "The quote", validation.MAX_FACT) if quote else None
