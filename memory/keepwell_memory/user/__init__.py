"""A user's handle: all that can be done with one user's memory, a file for each job."""

from keepwell_memory.ledger.reindex import Progress
from keepwell_memory.reader import MemoryReader
from keepwell_memory.upkeep.work_queue import WorkQueue
from keepwell_memory.user.conversations import Conversations
from keepwell_memory.user.documents import Documents
from keepwell_memory.user.facts import WritingFacts
from keepwell_memory.user.graph import WritingGraph
from keepwell_memory.user.lessons import Lessons
from keepwell_memory.user.privacy import Privacy
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import late_vectors


class UserMemory(
    Conversations, Documents, WritingFacts, Lessons, WritingGraph, Privacy, MemoryReader
):
    """Made by `Memory.user`. Cheap to make, and safe to share between threads."""

    def __init__(self, store: UserStore) -> None:
        super().__init__(store)
        self.id = store.user

    def embed_waiting(self, progress: Progress = lambda done, total: None) -> None:
        """Adds the vectors that long replies or an import still lack. Upkeep does this too.

        Args:
            progress: Is called with how many texts are done, and how many there are.
        """
        late_vectors.add_all(self._store, progress)

    def work_queue(self) -> WorkQueue:
        """What upkeep has still to do for this user."""
        return WorkQueue(self._store)
