"""Telling the user from the other people in a file."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from keepwell_memory.errors import WhichPersonError
from keepwell_memory.imports.contents import Contents, Given

NOTICES = "notices and attachments"
OTHERS = "other users' messages and memories"


def apart(names: Mapping[str, str | None]) -> dict[str, str]:
    """A distinct name for each person's id. Two people who have one name are not both the user."""
    having = Counter(names.values())
    return {
        id: name if name and having[name] == 1 else f"{name or 'Unnamed'} ({id})"
        for id, name in names.items()
    }


class Whose:
    """Finds out which of a file's messages and memories are the user's.

    In a chat, the others are participants. In an app's table, their rows are left out.
    """

    def __init__(self, me: str | None, everything: Callable[[], Iterable[Contents]]) -> None:
        self._given = me
        self._everything = everything
        self._last_owner: dict[str, str] = {}

    def sort(self, found: Contents) -> None:
        """Takes other users' rows out of `found`, and marks the user's own messages in a chat."""
        count = len(found.messages) + len(found.memories)
        found.memories = [m for m in found.memories if not m.owner or str(m.owner) == self._me]
        found.messages = [message for message in found.messages if self._is_mine(message)]
        found.left_out[OTHERS] += count - len(found.messages) - len(found.memories)
        if found.edges and len(self._people) > 1:
            found.left_out["relations, which don't say whose they are"] += len(found.edges)
            found.edges = []
        for message in found.messages:
            if message.get("may_be_me") and message["name"] == self._me:
                message |= {"role": "user", "is_own_name": True}

    def _is_mine(self, message: Given) -> bool:
        """Whether a message stays in the import.

        A reply's row may have no owner, or the bot's id. It goes with the row before it.
        """
        thread = str(message["thread"])
        owner = message.get("owner")
        if owner not in (None, "") and str(owner) in self._people:
            self._last_owner[thread] = str(owner)
        return thread not in self._last_owner or self._last_owner[thread] == self._me

    @cached_property
    def _people(self) -> dict[str, bool]:
        """The file's people, starting with the one who says most.

        With each is whether they spoke in a chat between people.
        """
        said = Counter[tuple[str, bool]]()
        for found in self._everything():
            said.update((str(memory.owner), False) for memory in found.memories if memory.owner)
            for message in found.messages:
                if message.get("may_be_me"):
                    said[message["name"], True] += 1
                elif message["role"] == "user" and message.get("owner") not in (None, ""):
                    said[str(message["owner"]), False] += 1
        return dict(person for person, _ in said.most_common())

    @cached_property
    def _me(self) -> str:
        people = list(self._people)
        if list(self._people.values()) == [False]:  # A table with one owner.
            return people[0]
        wanted = (self._given or "").strip().casefold()
        if same := [person for person in people if person.casefold() == wanted]:
            return self._given if self._given in same else same[0]
        names = ", ".join(map(repr, people[:20]))
        if len(people) > 20:
            names += ", …"
        problem = f"Nobody in it is {self._given!r}." if self._given else "Which of these are you?"
        raise WhichPersonError(f"{problem} Give one as --me, or `me=` in code: {names}", people)
