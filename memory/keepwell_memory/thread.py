"""A thread's handle: an agent's one door to memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from keepwell_memory.ledger import checkpointed, starts
from keepwell_memory.ledger.transaction import Change, Stamp, UserTransaction
from keepwell_memory.privacy import notes
from keepwell_memory.privacy.notes import Watch
from keepwell_memory.reader import MemoryReader
from keepwell_memory.recall import context, profile
from keepwell_memory.recall.clips import Clip, clip_key, intact, is_in_profile, seen
from keepwell_memory.records import WITHHELD, Forgotten, Message, searchable
from keepwell_memory.tables import Table
from keepwell_memory.text import well_formed
from keepwell_memory.views import fields
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, late_vectors, messages
from keepwell_memory.writes.branches import Branches, Said
from keepwell_memory.writes.identity import Identities
from keepwell_memory.writes.messages import Changes, MessageLike


class ThreadMemory(MemoryReader):
    """Made by `UserMemory.thread`. It records and recalls for one thread.

    Every read through it notes what it showed. So when that is forgotten, the thread's later
    replies are checked for it, and its checkpoints are purged.
    """

    def __init__(self, store: UserStore, id: str, stamp: Stamp | None = None) -> None:
        super().__init__(store, id)
        self.id, self._stamp = id, stamp

    def record(self, said: Iterable[MessageLike]) -> list[str | None]:
        """Stores messages in this thread, as `UserMemory.record` does, and returns their ids."""
        return messages.record_given(self._store, said, self.id)

    def transcript(self) -> Table[Message]:
        """The current branch, however much of it has left the window."""
        return Table(self._store.fence.admitted(messages.transcript(self._store, [self.id])))

    # For an agent that keeps a window of the thread

    def pinned(self, *, check: bool = True) -> "ThreadMemory":
        """A handle for one step of an agent, whose reads don't ask the ledger again.

        Args:
            check: If off, not even now: it takes the views as this process has them. `follow`
                checks all the same, before it writes.
        """
        store = self._whole
        if not check and (views := store.cache.cached(store.user)) and views.search:
            return ThreadMemory(replace(store, pins={store.user: views}), self.id)
        with store.read_unchecked(self.id) as transaction:
            store, stamp = store.pinned_to(transaction), transaction.stamp
        return ThreadMemory(store, self.id, stamp)

    @property
    def stamp(self) -> Stamp:
        """It changes whenever something that this thread held is forgotten."""
        if self._stamp is not None:
            return self._stamp
        with self._store.read_unchecked(self.id) as transaction:
            return transaction.stamp

    def find(self, window: Sequence[Said]) -> dict[str, Message | Forgotten]:
        """By its id in `window`, each message that the ledger has, or has forgotten."""
        with self._store.search() as view:
            return self._branches(view).find(window)

    def follow(
        self,
        window: Sequence[Said],
        *,
        stamp: str,
        recalled: Sequence[Clip] = (),
        rewound: bool = False,
    ) -> bool:
        """Records what is new in a window, and sets aside what was edited or regenerated away.

        Args:
            window: The conversation, as far as the agent has it.
            stamp: The thread's, when the window was last checked for forgotten text.
            recalled: What the replies of the last turn had in their prompts.
            rewound: The run began at a checkpoint that the caller chose.

        Returns:
            False if any of that has been forgotten meanwhile. Then nothing is written.
        """
        shown, planned_at = seen(recalled), self._store.views().head
        with self._store.search() as view:
            changes = self._branches(view).follow(window, shown, rewound)
        changes = self._screened(changes)
        with self._store.search() as view:
            texts = self._unembedded(view, changes)
        embedded = self._store.embedder.documents(texts)

        opened = (
            self._store.write(thread=self.id)
            if any(changes)
            else self._store.read_unchecked(self.id)
        )
        with opened as transaction:
            store = self._whole.pinned_to(transaction)
            if str(transaction.stamp) != stamp or intact(store, recalled) != list(recalled):
                return False
            if not any(changes):
                return True
            if transaction.head != planned_at:
                with store.search() as view:
                    changes = self._screened(self._branches(view).follow(window, shown, rewound))
                    late = [t for t in self._unembedded(view, changes) if t not in embedded]
                embedded |= store.embedder.documents(late)
            with store.traced("create_memory") as counts:
                added = _write(transaction, changes, embedded)
                counts["records"] = len(added)
        store.views().add(added)
        if any(len(searchable(message)) > late_vectors.AT_ONCE for message in changes.new):
            late_vectors.add_later(store)
        if self._store.pins:  # It sees its own write.
            self._whole = self.pinned()._whole if changes.moved or changes.switched else store
        return True

    def intact(self, clips: Iterable[Clip]) -> list[Clip]:
        """Those of the clips of which nothing has been forgotten since they were chosen."""
        return intact(self._store, clips)

    def render_for_reply(self, clips: Sequence[Clip]) -> tuple[str, dict[str, str]]:
        """The profile among the `clips` as text, and the others as `render` gives them.

        Nothing is noted, since `follow` will record the reply with what it recalled.
        """
        lines = context.render(self._store, clips, None)
        standing = {clip_key(clip) for clip in clips if is_in_profile(clip)}
        return profile.text(clips, lines), {k: v for k, v in lines.items() if k not in standing}

    def queue_purge(self, *, renew: bool = False) -> None:
        """Has upkeep purge the thread's checkpoints. `renew` changes its stamp as well."""
        with self._store.write() as transaction:
            checkpointed.queue(transaction, [self.id], renew=renew)

    def note_checkpoints(self) -> None:
        """Says that the thread has some, so that erasing its user has them purged."""
        if not self.stamp.in_use:
            with self._store.write() as transaction:
                checkpointed.note(transaction, [self.id])

    def reserve(self) -> bool:
        """Keeps other users from beginning this thread. Says whether it was free."""
        return starts.reserve(self._store.ledger, self.id, self._store.user)

    def release(self) -> None:
        """Ends `reserve`, once a checkpoint says whose the thread is."""
        starts.release(self._store.ledger, self.id, self._store.user)

    # Noting what was shown

    def watch(self, where: Mapping[str, Any] | None = None) -> Watch:
        """Within `with watch:`, reads of this user's memory through any handle keep to `where`.

        They are collected too. Pass it to `note` afterwards.
        """
        fence = Fence((*fields.parse(where), *self._store.fence.where), self.id)
        views = self._store.cache.cached(self._store.user)
        return Watch(self._store.user, views.head.version if views else 0, fence)

    def note(self, watch: Watch) -> None:
        """Notes that this thread was shown what a watch has collected."""
        notes.add(self._store, self.id, watch.ids, watch.since)

    def _shown(self, ids: Iterable[str]) -> None:
        if watch := Watch.current(self._store.user):
            watch.ids.update(ids)
        else:
            notes.add(self._store, self.id, set(ids))

    def _branches(self, view: SearchView) -> Branches:
        identities = Identities(
            lambda id: view.get(id) or view.forgotten.get(id),
            view.renamed_from,
            self._store.ledger.keyring.digest,
        )
        return Branches(view, self.id, identities, self._store.zone)

    def _screened(self, changes: Changes) -> Changes:
        """A message that is withheld still holds its place in the thread, with no text."""

        def screened(message: Message) -> Message:
            blank = replace(message, text=WITHHELD, source=None, until=message.at)
            allowed = self._store.screen.item(message) or blank
            original = self._store.ledger.keyring.digest(well_formed(message.text)).hex()
            return allowed if allowed.text == message.text else replace(allowed, original=original)

        rule = self._store.screen.rule
        return changes._replace(new=list(map(screened, changes.new))) if rule else changes

    def _unembedded(self, view: SearchView, changes: Changes) -> list[str]:
        digest = self._store.ledger.keyring.digest
        short = (t for t in map(searchable, changes.new) if len(t) <= late_vectors.AT_ONCE)
        return [text for text in short if digest(text) not in view.embedded]


def _write(
    transaction: UserTransaction, changes: Changes, embedded: dict[str, bytes]
) -> list[Change]:
    """Returns the new messages as a view takes them."""
    texts, first = list(map(searchable, changes.new)), transaction.head.version + 1
    transaction.append(changes.new, {text: embedded[text] for text in texts if text in embedded})
    transaction.put(changes.moved)
    claims.switch(transaction, changes.switched)
    return [
        Change(
            replace(m, serial=m.serial or version), version, embedded.get(t), transaction.digest(t)
        )
        for version, (m, t) in enumerate(zip(changes.new, texts, strict=True), first)
    ]
