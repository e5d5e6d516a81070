"""Asking a model about less at a time, when it fails on the whole."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Work = TypeVar("Work")
Answer = TypeVar("Answer")
T = TypeVar("T")


def in_halves(
    work: Work,
    ask: Callable[[Work], Answer],
    *,
    split: Callable[[Work], Sequence[Work]],
    on: Callable[[Exception], bool],
) -> Iterator[tuple[Work, Answer]]:
    """Yields each part of the `work` with its answer, in order. If all goes well, that is one part.

    A part is only asked about when the iterator reaches it, so a caller may stop at the first.

    Args:
        work: Such as some claims, some messages or one long message.
        ask: Puts a part to the model.
        split: Gives a part's two halves, or the part alone if it can't be split.
        on: Says whether halving may cure an error. Any other is raised, as is that of a part
            which can't be split.
    """
    try:
        answer = ask(work)
    except Exception as error:
        halves = split(work)
        if len(halves) < 2 or not on(error):
            raise
    else:
        yield work, answer
        return
    for half in halves:
        yield from in_halves(half, ask, split=split, on=on)


def split_list(items: list[T]) -> list[list[T]]:
    """The two halves of a list. A list of one item stays whole."""
    middle = len(items) // 2
    return [items[:middle], items[middle:]] if middle else [items]
