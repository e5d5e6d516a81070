"""A thread's messages as a tree, in which each names its parent. One branch is current.

The rest of that tree is set aside. Nothing here writes.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from keepwell_memory.records import SUBAGENT_PREFIX, Message

Tree = Mapping[str, Message]


def linked(branch: Sequence[Message], root: str | None) -> list[Message]:
    """A branch in which each message has the one before it as its parent."""
    parents = [root, *(message.id for message in branch)]
    return [replace(m, parent=parent) for m, parent in zip(branch, parents, strict=False)]


def switched_to(branch: Sequence[Message], thread: Tree) -> list[Message]:
    """The tree that has this linked branch, as it is once that is the current one."""
    tree = dict(thread)
    for message in branch:
        old = tree.get(message.id)
        in_place = old and (not message.parent or old.parent == message.parent)
        # The messages between it and the one before it may only have been trimmed from a window.
        if not (old and (in_place or message.parent in ancestors(old, tree))):
            tree[message.id] = message
    *earlier, root = ancestors(tree[branch[-1].id], tree)
    current = {branch[-1].id, *earlier}
    children = _children(tree)
    return [
        replace(each, aside=message.id not in current)
        for message in _descendants(root, children)
        for each in (message, *_descendants(SUBAGENT_PREFIX + message.id, children))
    ]


def edited(version: Message, versions: Sequence[Message], thread: Tree) -> list[Message]:
    """The tree as it is once one `version` of a message stands for all. What came after stays."""
    place = versions[0].follows
    children = _children(thread)
    after = [m for each in versions for m in _descendants(each.id, children) if not m.aside]
    unplaced = {each.id: replace(each, parent=place) for each in versions[1:] if not each.parent}
    parent = version.parent if version.id == versions[0].id else version.parent or place
    return switched_to(linked([version, *after], parent), {**thread, **unplaced})


def ancestors(message: Message, tree: Tree) -> list[str]:
    """The ids before a message, nearest first. The last is no message's, and names the tree."""
    found: dict[str, None] = {}
    while message.follows not in found:
        found[message.follows] = None
        message = tree.get(message.follows, message)
    return list(found)


def _children(tree: Tree) -> dict[str, list[Message]]:
    children = defaultdict(list)
    for message in tree.values():
        children[message.follows].append(message)
    return children


def _descendants(root: str, children: dict[str, list[Message]]) -> Iterator[Message]:
    """The messages below `root`. It uses up the `children` that it passes, so no cycle holds it."""
    waiting = [root]
    while waiting:
        for child in children.pop(waiting.pop(), ()):
            yield child
            waiting.append(child.id)
