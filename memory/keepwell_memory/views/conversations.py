"""A user's threads, as a list of chats shows them."""

from dataclasses import dataclass
from datetime import datetime

from keepwell_memory.records import Message
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.search import SearchView

LONGEST_TITLE = 80


@dataclass(frozen=True)
class Conversation:
    """A thread, as a list of chats shows it."""

    id: str
    title: str
    first: datetime
    last: datetime
    count: int
    """How many messages it has."""
    digest: str = ""
    """What it was about, what was decided and what is open. Empty until upkeep has read it."""
    title_id: str | None = None
    """The id to forget its title by. With none, the title is the start of a message."""


def latest(
    view: SearchView,
    fence: Fence,
    limit: int,
    before: datetime | None,
    since: datetime | None,
    until: datetime | None,
) -> list[Conversation]:
    """A page of conversations, the latest first. `UserMemory.conversations` has the arguments."""

    def is_within(message: Message) -> bool:
        return (not since or since <= message.at) and (not until or message.at < until)

    threads = []
    for said in filter(None, map(view.current, view.slots(Message))):
        is_on_the_page = before is None or said[-1].at < before
        if is_on_the_page and any(map(is_within, said)) and len(fence.admitted(said)) == len(said):
            threads.append(said)
    threads.sort(key=lambda said: said[-1].order, reverse=True)
    end = limit
    # Those that end at the same time stay on one page, or `before` would skip some.
    while 0 < end < len(threads) and threads[end][-1].at == threads[end - 1][-1].at:
        end += 1
    return [_conversation(view, said) for said in threads[:end]]


def _conversation(view: SearchView, said: list[Message]) -> Conversation:
    id = said[0].thread
    title = view.titles.get(id)
    return Conversation(
        id=id,
        title=_title(view, said),
        first=said[0].at,
        last=said[-1].at,
        count=len(said),
        digest=" ".join(digest.text for digest in view.digests(id) if not digest.aside),
        title_id=title.id if title and title.text else None,
    )


def _title(view: SearchView, said: list[Message]) -> str:
    """A thread's title or, until it has one, the user's first message that isn't just a hello."""
    if (title := view.titles.get(said[0].thread)) and title.text:
        return title.text
    opening = [message.text for message in said[:8] if message.role == "user"][:3]
    text = next((t for t in opening if len(t) > 20), max(opening, key=len, default=said[0].text))
    line = " ".join(text[:500].split())
    return line if len(line) <= LONGEST_TITLE else f"{line[: LONGEST_TITLE - 1]}…"
