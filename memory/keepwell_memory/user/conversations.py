"""Recording a user's messages, and listing their conversations."""

from collections.abc import Iterable, Mapping
from typing import Any

from keepwell_memory.keyed_values import shelf
from keepwell_memory.reader.base import Reader
from keepwell_memory.records import (
    EVERYTHING,
    Message,
    validation,
)
from keepwell_memory.records.validation import Time
from keepwell_memory.tables import Table
from keepwell_memory.thread import ThreadMemory
from keepwell_memory.views import conversations
from keepwell_memory.views.conversations import Conversation
from keepwell_memory.writes import titles
from keepwell_memory.writes.messages import MessageLike, record_given, transcript


class Conversations(Reader):
    """What was said, thread by thread."""

    def record(
        self,
        messages: Iterable[MessageLike],
        *,
        thread: str | None = None,
        within: Mapping[str, Any] | None = None,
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
            within: Metadata for all of them that is also their project, as for `remember`.
        """
        thread = thread and validation.name(thread, "The thread")
        ids = record_given(self._store, messages, thread, validation.metadata(within))
        shelf.gather(self._store)
        return ids

    def thread(self, id: str, *, has_checkpoints: bool = True) -> ThreadMemory:
        """The handle through which an agent records and recalls for one thread.

        Args:
            id: The thread's.
            has_checkpoints: Something keeps copies of the thread, which forgetting must purge.
        """
        return ThreadMemory(self._store, validation.name(str(id), "The thread"), has_checkpoints)

    def threads(self) -> list[str]:
        """The ids of the user's threads, oldest first."""
        said = self._store.fence.admitted(transcript(self._store, None))
        return list(dict.fromkeys(message.thread for message in said))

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
        count = validation.count(limit, "The limit")
        times = [self._optional_time(time) for time in (before, since, until)]
        with self._store.search() as view:
            found = conversations.latest(view, self._store.fence, count, *times)
        self._shown([EVERYTHING])  # Their titles quote them.
        return found

    def rename_thread(self, thread: str, title: str) -> None:
        """Gives the conversation `thread` a `title`, which upkeep leaves alone."""
        titles.rename(self._store, validation.name(thread, "The thread"), title)
