"""A user's documents, keyed values and metadata."""

from collections.abc import Mapping
from typing import Any

from keepwell_memory.ingest import documents, prose
from keepwell_memory.ingest.documents import Document
from keepwell_memory.keyed_values.shelf import Shelf
from keepwell_memory.reader.base import Reader
from keepwell_memory.records import EVERYTHING, Passage, validation


class Documents(Reader):
    """What an app keeps beside the conversations."""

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
        whole = Passage(
            document=validation.name(id, "The id"),
            name=validation.entity(title, "The title") if title else None,
            text=validation.text(text, "The document", prose.MAX_TEXT),
            at=self.now(),
            source=validation.source(source),
            metadata=validation.metadata(metadata),
        )
        return documents.add(self._store, whole)

    def remove_document(self, id: str) -> None:
        """Retires the document `id`: it is out of recall, and stays as history."""
        documents.remove(self._store, validation.name(id, "The id"))

    def documents(self) -> list[Document]:
        """The documents that were added or ingested and are not retired, oldest first."""
        self._shown([EVERYTHING])
        return documents.current(self._store)

    def shelf(self) -> Shelf:
        """The keyed values that `KeepwellStore` keeps for this user."""
        return Shelf(self._store, self._shown)

    def update(self, id: str, *, metadata: Mapping[str, Any]) -> None:
        """Merges into the metadata of a message, a fact or a document.

        Args:
            id: Of the item, or as given to `add_document`.
            metadata: The fields to set. The others stay.
        """
        documents.update(self._store, validation.name(id, "The id"), validation.metadata(metadata))
