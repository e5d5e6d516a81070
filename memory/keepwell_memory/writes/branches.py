"""Following an agent's window through edits and regenerated replies. Nothing here writes.

The branch that ends in the window is the current one. What has only been trimmed from the window
is still an ancestor, so it stays.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from itertools import takewhile
from typing import Any, NamedTuple

from keepwell_memory.records import (
    CUT,
    DEFAULT_THREAD,
    SUBAGENT_PREFIX,
    Forgotten,
    Message,
    project_of,
)
from keepwell_memory.views.search import SearchView
from keepwell_memory.writes import tree
from keepwell_memory.writes.identity import Identities
from keepwell_memory.writes.messages import Changes, parse


class Said(NamedTuple):
    """A message as an agent's window has it."""

    id: str
    role: str
    text: str
    name: str | None = None
    source: str | None = None
    metadata: Mapping[str, Any] | None = None
    where: Mapping[str, Any] | None = None
    """The run's filter, which says which of the metadata is its project."""
    record: bool = True
    """Whether to record it, if the ledger lacks it."""
    then: str | None = None
    """The ledger's id of the last message that was trimmed from right after it."""
    delegated: bool = False
    """Another agent said it, to the one that has this window."""
    is_new: bool = False
    """The caller has only just sent it, so it is no copy of a message that had its id."""
    call: str | None = None
    """As for a `Message`."""
    failed: bool = False


class Branches:
    """One thread's messages, as a view has them."""

    def __init__(self, view: SearchView, thread: str, identities: Identities, zone: tzinfo) -> None:
        self._zone = zone
        self._view, self._thread, self._identities = view, thread, identities

    def find(self, window: Sequence[Said]) -> dict[str, Message | Forgotten]:
        """By its id in the window, each message that the ledger has or has forgotten."""
        found = {}
        for said in window:
            stored = self._identities.find(self._thread, said.id, said.text)
            if not stored and said.role == "tool":  # Apps shorten old results, which is no edit.
                stored = next(iter(self._identities.versions(self._thread, said.id)), None)
            if stored and not self._only_shares_its_id(said, stored):
                found[said.id] = stored
        return found

    def _only_shares_its_id(self, said: Said, stored: Message | Forgotten) -> bool:
        """A forgotten id stays barred in a named thread. With no name, clients count from 1."""
        if not (said.is_new and isinstance(stored, Forgotten) and stored.id == said.id):
            return False
        return stored.expired or self._thread == DEFAULT_THREAD

    def follow(self, window: Sequence[Said], recalled: Sequence[str], rewound: bool) -> Changes:
        """What must change for the window's branch to be the current one.

        Args:
            window: The conversation, as far as the agent has it.
            recalled: The ids of what the replies of the last turn had in their prompts.
            rewound: The run began at a checkpoint that the caller chose.
        """
        if not (branch := list(self._branch(window, recalled))):
            return Changes()
        first, rows = branch[0], self._view.rows
        is_a_subagents = next((said.delegated for said in window if said.record), False)
        root = self._subagent_root() if is_a_subagents else self._root(first, window, rewound)
        linked = tree.linked(branch, first.parent or root)
        new = [self._identities.in_place(message) for message in linked if message.id not in rows]
        # With no thread named, another branch may as well be another conversation.
        if is_a_subagents or self._thread == DEFAULT_THREAD:
            return Changes(new)
        if self._only_grows(branch, linked, {said.then for said in window}):
            return Changes(new)
        before = {message.id: message for message in self._view.thread(self._thread)}
        # A reply that was spared still names its forgotten question, which must hold its place.
        gaps = {
            m.parent: replace(m, id=m.parent, parent=self._above(m.parent))
            for m in before.values()
            if m.parent and m.parent in self._view.forgotten
        }
        after = tree.switched_to(linked, {**(_chained(before) if rewound else before), **gaps})
        return Changes.between(before, (m for m in after if m.id not in gaps))._replace(new=new)

    def _branch(self, window: Sequence[Said], recalled: Sequence[str]) -> Iterator[Message]:
        """The window's messages as the ledger has them, or will."""
        found = self.find(window)
        question = max((n for n, said in enumerate(window) if said.role == "user"), default=0)
        resent = self._resent(window[:question], found)
        for n, said in enumerate(window):
            if isinstance(stored := found.get(said.id), Message):
                yield stored
            elif not stored and said.record and said.id not in resent:
                yield self._new(said, recalled if n > question else ())
            if said.then and isinstance(trimmed := self._view.get(said.then), Message):
                yield from [trimmed] if stored else self._after_the_original(said, trimmed)

    def _after_the_original(self, edit: Said, last: Message) -> list[Message]:
        """All that was trimmed from after a message that is now edited, up to the `last`."""
        originals = {message.id for message in self._identities.versions(self._thread, edit.id)}
        trimmed = [last]
        while originals and trimmed[-1].parent not in originals:
            parent = self._view.get(trimmed[-1].parent or "")
            if not isinstance(parent, Message):
                return [last]
            trimmed.append(parent)
        return trimmed[::-1]

    def _resent(self, history: Sequence[Said], found: dict[str, Message | Forgotten]) -> set[str]:
        """The ids of stored messages that have come again. A client with no ids sends them all."""
        unknown = []
        for said in history:
            if said.id in found:
                break
            if said.record:
                unknown.append(said)
        if not unknown:
            return set()
        current = [message for message in self._view.thread(self._thread) if not message.aside]
        mark = self._identities.mark
        stored = Counter((m.role, m.original or mark(m.text)) for m in current)
        lost_something = self._view.has_forgotten_in(self._identities.digest(self._thread))
        lost_something |= any(CUT in message.text for message in current)
        resent = set()
        for said in unknown:
            key = said.role, mark(said.text)
            if stored[key]:
                stored[key] -= 1
                resent.add(said.id)
            elif lost_something and not self._identities.versions(self._thread, said.id):
                resent.add(said.id)  # It may be what was forgotten.
        return resent

    def _new(self, said: Said, recalled: Sequence[str]) -> Message:
        given = {"id": said.id, "role": said.role, "name": said.name, "content": said.text}
        more = {"recalled": recalled, "source": said.source, "metadata": said.metadata}
        message = parse({**given, **more}, self._thread, self._zone)
        assert message, "only a message with text is to be recorded"
        project = project_of(message.metadata, said.where or {})
        message = replace(message, project=project, call=said.call, failed=said.failed)
        return self._identities.with_free_id(message, said.text)

    def _root(self, first: Message, window: Sequence[Said], rewound: bool) -> str | None:
        """The parent of a branch's first message, if that takes the place of another."""
        if first.given_id and (originals := self._identities.originals(first)):
            return originals[0].follows
        if first.id in self._view.rows:
            return None
        earlier = list(takewhile(lambda said: said.id != first.id, window))
        before = self.find(earlier)
        if rewound and not before and not any(said.record for said in earlier):
            thread = _chained({m.id: m for m in self._view.thread(self._thread)})
            current = [message for message in thread.values() if not message.aside]
            return tree.ancestors(current[0], thread)[-1] if current else None
        gone = [each for each in before.values() if isinstance(each, Forgotten)]
        return self._above(gone[0].id) if gone else None

    def _above(self, place: str | None) -> str | None:
        """What a forgotten message followed, passing over any that are forgotten too."""
        while place in self._view.forgotten:
            place = self._view.forgotten[place].parent
        return place

    def _subagent_root(self) -> str | None:
        """The parent of a sub-agent's messages. They belong to the turn in which it was called."""
        latest = (self._view.items[row] for row in reversed(self._view.thread_rows(self._thread)))
        asked = (m for m in latest if isinstance(m, Message) and m.role == "user" and not m.aside)
        return next((SUBAGENT_PREFIX + message.id for message in asked), None)

    def _only_grows(
        self, branch: list[Message], linked: list[Message], after_gaps: set[str | None]
    ) -> bool:
        """Whether it is the usual turn: the window is the thread's end, and some messages more.

        `after_gaps` has the ids of messages whose parents have only been trimmed from the window.
        """
        if not (known := [message for message in branch if message.id in self._view.rows]):
            return not linked[0].parent
        latest = self._view.items[self._view.thread_rows(self._thread)[-1]]
        for was, now in zip(known, linked, strict=False):
            has_moved = was.parent != now.parent and was.id not in after_gaps
            if was.id != now.id or was.aside or has_moved:
                return False
        return latest.id == known[-1].id


def _chained(thread: tree.Tree) -> tree.Tree:
    """A thread as a tree. If no agent has yet followed its branches, it is taken to be one."""
    if any(message.parent for message in thread.values()):
        return thread
    return {message.id: message for message in tree.linked(list(thread.values()), None)}
