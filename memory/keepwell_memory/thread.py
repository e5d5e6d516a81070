"""A thread's handle: an agent's one door to memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from keepwell_memory.forgetting import notes
from keepwell_memory.forgetting.notes import Watch
from keepwell_memory.ledger import checkpointed, starts
from keepwell_memory.ledger.reading import Stamp
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.reader import MemoryReader
from keepwell_memory.recall import context, lessons, profile, reminders
from keepwell_memory.recall.clips import Clip, clip_key, intact, is_in_profile, seen
from keepwell_memory.recall.lessons import Step
from keepwell_memory.recall.reminders import Known
from keepwell_memory.records import Forgotten, Message, project_of, validation
from keepwell_memory.tables import Table
from keepwell_memory.views import fields
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import late_vectors, messages, windows
from keepwell_memory.writes.branches import Branches, Said
from keepwell_memory.writes.identity import Identities
from keepwell_memory.writes.messages import Changes, MessageLike


class ThreadMemory(MemoryReader):
    """Made by `UserMemory.thread`. It records and recalls for one thread.

    Every read through it notes what it showed. So when that is forgotten, the thread's later
    replies are checked for it, and its checkpoints are purged.
    """

    def __init__(
        self, store: UserStore, id: str, has_checkpoints: bool, stamp: Stamp | None = None
    ) -> None:
        super().__init__(store, id)
        self.id, self.has_checkpoints, self._stamp = id, has_checkpoints, stamp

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
            store = replace(store, pins={store.user: views})
            return ThreadMemory(store, self.id, self.has_checkpoints)
        with store.read_unchecked(self.id) as transaction:
            store = store.pinned_to(transaction)
        return ThreadMemory(store, self.id, self.has_checkpoints, transaction.stamp)

    @property
    def stamp(self) -> Stamp:
        """A value that changes whenever something that this thread held is forgotten."""
        if self._stamp is not None:
            return self._stamp
        with self._store.read_unchecked(self.id) as transaction:
            return transaction.stamp

    def find(self, window: Sequence[Said]) -> dict[str, Message | Forgotten]:
        """By its id in `window`, each message that the ledger has, or has forgotten."""
        with self._store.search() as view:
            return self._branches(view).find(window)

    def result_of(self, call: str) -> Message | None:
        """The stored result of the call with this id. A run that was cancelled may lack it."""
        with self._store.search() as view:
            found = view.get(view.results.get((self.id, call), ""))
        return found if isinstance(found, Message) else None

    def follow(
        self,
        window: Sequence[Said],
        *,
        stamp: str,
        recalled: Sequence[Clip] = (),
        rewound: bool = False,
        only_adding: bool = False,
    ) -> bool:
        """Records what is new in a window, and sets aside what was edited or regenerated away.

        Args:
            window: The conversation, as far as the agent has it.
            stamp: The thread's, when the window was last checked for forgotten text.
            recalled: What the replies of the last turn had in their prompts.
            rewound: The run began at a checkpoint that the caller chose.
            only_adding: Set nothing aside, since the window may lack a parallel call's result.

        Returns:
            False if any of that has been forgotten meanwhile. Then nothing is written.
        """

        def planned(store: UserStore, vectors: Mapping[str, bytes]) -> windows.Prepared:
            with store.search() as view:
                changes = self._branches(view).follow(window, seen(recalled), rewound)
            return windows.prepare(store, Changes(changes.new) if only_adding else changes, vectors)

        planned_at = self._store.views().head
        new = planned(self._store, {})
        opened: AbstractContextManager[UserTransaction]
        if any(new.changes):
            opened = self._store.write(new.admitted, thread=self.id, embed=False)
        else:
            opened = self._store.read_unchecked(self.id)
        with opened as transaction:
            store = self._whole.pinned_to(transaction)
            if str(transaction.stamp) != stamp or intact(store, recalled) != list(recalled):
                return False
            if not any(new.changes):
                return True
            if transaction.head != planned_at:  # Another run has written meanwhile.
                new = planned(store, new.vectors)
                transaction.screen_with(store.screen, new.admitted.records)
            with store.traced("create_memory") as counts:
                added = windows.write(transaction, new)
                counts["records"] = len(added)
        store.views().add(added)
        if new.has_late_vectors:
            late_vectors.add_later(store)
        if self._store.pins:  # The handle sees its own write.
            has_moved = new.changes.moved or new.changes.switched
            self._whole = self.pinned()._whole if has_moved else store
        return True

    def reminders(
        self,
        cue: str,
        *,
        prompt: str,
        budget: int,
        where: Mapping[str, Any] | None = None,
        exclude: Collection[str] = (),
        shown: Sequence[Clip] = (),
        steps: Sequence[Step] = (),
    ) -> list[Clip]:
        """What plainly bears on a step of a task, and isn't in its prompt. Often that is nothing.

        Args:
            cue: The step: the model's words, its call and the result.
            prompt: The text of the messages that the model has, the step included.
            budget: The most tokens for their lines.
            where: A filter on metadata.
            exclude: The ids of the step's own messages.
            shown: The notes that the model has.
            steps: Its calls with their results. Lessons that they look like come first, and
                don't count against the budget.
        """
        only = replace(self._only(None, where, None, None, (), ()), exclude=exclude)
        store = self._store.pinned()
        learned = lessons.after_steps(store, steps, only, set(map(clip_key, shown)))
        return learned + reminders.choose(store, cue, Known(prompt, shown), only, budget)

    def intact(self, clips: Iterable[Clip]) -> list[Clip]:
        """The clips of which nothing has been forgotten since they were chosen."""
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
            if self.has_checkpoints:
                checkpointed.queue(transaction, [self.id], renew=renew)
            elif renew:
                checkpointed.renew_stamps(transaction, [self.id])

    def note_checkpoints(self) -> None:
        """Has the ledger note the thread's checkpoints, if any, for erasing and expiry to find."""
        if self.has_checkpoints and not self.stamp.in_use:
            with self._store.write() as transaction:
                checkpointed.note(transaction, [self.id])

    def reserve(self) -> bool:
        """Keeps other users from beginning this thread. Says whether it was free."""
        return starts.reserve(self._store.ledger, self.id, self._store.user)

    def release(self) -> None:
        """Ends `reserve`, once a checkpoint says whose the thread is."""
        starts.release(self._store.ledger, self.id, self._store.user)

    # Noting what was shown

    def watch(
        self, where: Mapping[str, Any] | None = None, metadata: Mapping[str, Any] | None = None
    ) -> Watch:
        """A `with` block in which this user's memory keeps to a run's filter, through any handle.

        What is read is collected too. Pass the watch to `note` afterwards.
        """
        outer = self._store.fence
        project = {**outer.project, **project_of(validation.metadata(metadata), where or {})}
        fence = Fence((*fields.parse(where), *outer.where), self.id, project)
        views = self._store.cache.cached(self._store.user)
        return Watch(self._store.user, views.head.version if views else 0, fence)

    def note(self, watch: Watch) -> None:
        """Notes that this thread was shown what a watch has collected."""
        notes.add(
            self._store, self.id, watch.ids, watch.since, has_checkpoints=self.has_checkpoints
        )

    def _shown(self, ids: Iterable[str]) -> None:
        if watch := Watch.current(self._store.user):
            watch.ids.update(ids)
        else:
            notes.add(self._store, self.id, set(ids), None, has_checkpoints=self.has_checkpoints)

    def _branches(self, view: SearchView) -> Branches:
        identities = Identities(
            lambda id: view.get(id) or view.forgotten.get(id),
            view.renamed_from,
            self._store.ledger.keyring.digest,
        )
        return Branches(view, self.id, identities, self._store.zone)
