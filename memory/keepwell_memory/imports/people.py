"""Telling the user from the other people in a file."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from keepwell_memory.errors import WhichPersonError
from keepwell_memory.imports.contents import Edge, Finding, LeftOut, Said, SavedMemory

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

    def __init__(self, me: str | None, everything: Callable[[], Iterable[Finding]]) -> None:
        self._given = me
        self._everything = everything
        self._last_owner: dict[str, str] = {}

    def sort(self, found: Finding) -> Finding:
        """A finding as the user's import has it: others' rows go, and the user's are marked."""
        match found:
            case SavedMemory() if found.owner and str(found.owner) != self._me:
                return LeftOut(OTHERS)
            case Edge() if len(self._people) > 1:
                return LeftOut("relations, which don't say whose they are")
            case Said() if not self._is_mine(found):
                return LeftOut(OTHERS)
            case Said(may_be_me=True) if str(found.name) == self._me:
                return replace(found, role="user", is_own_name=True)
        return found

    def _is_mine(self, message: Said) -> bool:
        """Whether a message stays in the import.

        A reply's row may have no owner, or the bot's id. It goes with the row before it.
        """
        thread = str(message.thread)
        owner = message.owner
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
            match found:
                case SavedMemory() if found.owner:
                    said[str(found.owner), False] += 1
                case Said(may_be_me=True):
                    said[str(found.name), True] += 1
                case Said(role="user") if found.owner not in (None, ""):
                    said[str(found.owner), False] += 1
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
