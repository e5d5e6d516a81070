"""A user's threads, as a list of chats shows them."""

from dataclasses import dataclass
from datetime import UTC, datetime

from keepwell_memory.records import Message
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.search import SearchView

LONGEST_TITLE = 80


@dataclass(frozen=True)
class Conversation:
    id: str
    title: str
    first: datetime
    last: datetime
    count: int
    """Of its messages."""
    digest: str = ""
    """What it was about, what was decided and what is open. Empty until upkeep has read it."""
    title_id: str | None = None
    """To forget its title by. With none, the title is the start of a message."""


def latest(
    view: SearchView,
    fence: Fence,
    limit: int,
    before: datetime | None,
    within: tuple[datetime | None, datetime | None],
) -> list[Conversation]:
    """Those that end at the same time stay on one page, or `before` would skip some."""
    threads = [said for said in view.threads().values() if said[0].spoken]
    threads = [said for said in threads if len(fence.admitted(said)) == len(said)]
    threads = [said for said in threads if before is None or said[-1].at < before]
    if any(within):
        start, stop = within[0] or datetime.min.replace(tzinfo=UTC), within[1]
        threads = [
            s for s in threads if any(start <= m.at and (not stop or m.at < stop) for m in s)
        ]
    threads.sort(key=lambda said: said[-1].order, reverse=True)
    end = limit
    while 0 < end < len(threads) and threads[end][-1].at == threads[end - 1][-1].at:
        end += 1
    return [_of(view, said) for said in threads[:end]]


def _of(view: SearchView, said: list[Message]) -> Conversation:
    id = said[0].thread
    digest = " ".join(each.text for each in view.digests(id) if not each.aside)
    title_id = title.id if (title := view.titles.get(id)) and title.text else None
    first, last = said[0].at, said[-1].at
    return Conversation(id, _title(view, said), first, last, len(said), digest, title_id)


def _title(view: SearchView, said: list[Message]) -> str:
    """Until it has one, the first message of the user's that does more than say hello."""
    if (title := view.titles.get(said[0].thread)) and title.text:
        return title.text
    opening = [message.text for message in said[:8] if message.role == "user"][:3]
    text = next((t for t in opening if len(t) > 20), max(opening, key=len, default=said[0].text))
    line = " ".join(text[:500].split())
    return line if len(line) <= LONGEST_TITLE else f"{line[: LONGEST_TITLE - 1]}…"
