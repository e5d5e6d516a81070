"""Following a thread through edits and regenerated replies.

The messages that an agent records form a tree, in which each names its parent. The branch that
ends in the agent's window is current, and the rest of that tree is set aside. What has only been
trimmed from the window is still an ancestor, so it stays. Nothing here writes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any, NamedTuple

from keepwell_memory.credentials import mask
from keepwell_memory.records import CUT, DEFAULT_THREAD, Forgotten, Message
from keepwell_memory.views.search import SearchView
from keepwell_memory.writes.identity import Identities
from keepwell_memory.writes.messages import parse
from keepwell_memory.writes.turns import parent_of


class Said(NamedTuple):
    """A message as an agent's window has it."""

    id: str
    role: str
    text: str
    name: str | None = None
    source: str | None = None
    metadata: Mapping[str, Any] | None = None
    record: bool = True
    """Whether to record it, if the ledger lacks it."""
    then: str | None = None
    """The ledger's id of the last message that was trimmed from right after it."""


@dataclass
class Changes:
    new: list[Message] = field(default_factory=list)
    moved: list[Message] = field(default_factory=list)
    """Stored messages that get another parent."""
    switched: list[Message] = field(default_factory=list)
    """Stored messages that are set aside, or come back."""

    def __bool__(self) -> bool:
        return bool(self.new or self.moved or self.switched)


class Tree:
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
            if stored:
                found[said.id] = stored
        return found

    def follow(self, window: Sequence[Said], recalled: Sequence[str], rewound: bool) -> Changes:
        """What must change for the window's branch to be the current one.

        Args:
            window: The conversation, as far as the agent has it.
            recalled: The ids of what the replies of the last turn had in their prompts.
            rewound: The run began at a checkpoint that the caller chose.
        """
        if not (branch := list(self._branch(window, recalled))):
            return Changes()
        first = branch[0]
        starts_anew = rewound and window[0].id == first.id and first.id not in self._view.rows
        parents = [first.parent or self._root(first, starts_anew), *(m.id for m in branch[:-1])]
        linked = [replace(m, parent=parent) for m, parent in zip(branch, parents, strict=True)]
        known = [message for message in branch if message.id in self._view.rows]
        if self._only_grows(known, linked):
            return Changes(new=linked[len(known) :])
        return self._switch_to(linked, rewound)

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
                yield trimmed

    def _resent(self, history: Sequence[Said], found: dict[str, Message | Forgotten]) -> set[str]:
        """A client that keeps no ids sends the history again each turn, and it gets new ones."""
        unknown = []
        for said in history:
            if said.id in found:
                break
            if said.record:
                unknown.append(said)
        if not unknown:
            return set()
        stored = Counter((m.role, m.text) for m in self._view.thread(self._thread) if not m.aside)
        lost_something = self._view.has_forgotten_in(self._identities.digest(self._thread))
        lost_something |= any(CUT in text for _, text in stored)
        resent = set()
        for said in unknown:
            if stored[key := (said.role, mask(said.text))]:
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
        if not self._identities.look_up(said.id):
            return message
        other_id = self._identities.other_id(self._thread, said.id, said.text)
        return replace(message, id=other_id, given_id=said.id)

    def _root(self, first: Message, starts_anew: bool) -> str | None:
        """The parent of a branch's first message, if that takes the place of another."""
        if self._thread != DEFAULT_THREAD and first.given_id:
            for original in self._identities.versions(self._thread, first.given_id):
                if original.id != first.id:
                    return parent_of(original)
        if starts_anew:
            tree = _chained(self._view.thread(self._thread))
            if current := [message for message in tree.values() if not message.aside]:
                return _ancestors(current[-1], tree)[-1]
        return None

    def _only_grows(self, known: list[Message], linked: list[Message]) -> bool:
        """The usual turn: the window is the end of the thread, and some messages more."""
        if not known:
            return not linked[0].parent
        latest = self._view.items[self._view.thread_rows(self._thread)[-1]]
        unchanged = known == linked[: len(known)] and not any(m.aside for m in known)
        return unchanged and latest.id == known[-1].id

    def _switch_to(self, linked: list[Message], rewound: bool) -> Changes:
        before = {message.id: message for message in self._view.thread(self._thread)}
        tree = _chained(list(before.values())) if rewound else dict(before)
        for message in linked:
            old = tree.get(message.id)
            in_place = old and (not message.parent or old.parent == message.parent)
            # The messages between it and the one before it may only have been trimmed.
            if not (old and (in_place or message.parent in _ancestors(old, tree))):
                tree[message.id] = message
        *ancestors, root = _ancestors(tree[linked[-1].id], tree)
        current = {linked[-1].id, *ancestors}
        changes = Changes(new=[self._in_place(m) for m in linked if m.id not in before])
        for message in _descendants(root, tree):
            message = replace(message, aside=message.id not in current)
            if (old := before.get(message.id)) and old != message:
                (changes.moved if old.aside == message.aside else changes.switched).append(message)
        return changes

    def _in_place(self, message: Message) -> Message:
        """An edit stands where the original did."""
        for original in self._identities.versions(self._thread, message.given_id or ""):
            if parent_of(original) == message.parent:
                return replace(message, at=original.at, serial=original.serial)
        return message


def _chained(thread: list[Message]) -> dict[str, Message]:
    """A thread in which no agent has yet followed the branches is taken to be one branch."""
    if any(message.parent for message in thread):
        return {message.id: message for message in thread}
    parents = [None, *(message.id for message in thread)]
    return {m.id: replace(m, parent=parent) for m, parent in zip(thread, parents, strict=False)}


def _ancestors(message: Message, tree: dict[str, Message]) -> list[str]:
    """Their ids, nearest first. The last is no message's, and names the tree."""
    found: dict[str, None] = {}
    while (parent := parent_of(message)) not in found:
        found[parent] = None
        message = tree.get(parent, message)
    return list(found)


def _descendants(root: str, tree: dict[str, Message]) -> Iterator[Message]:
    children = defaultdict(list)
    for message in tree.values():
        children[parent_of(message)].append(message)
    waiting = [root]
    while waiting:
        for child in children.pop(waiting.pop(), ()):
            yield child
            waiting.append(child.id)
