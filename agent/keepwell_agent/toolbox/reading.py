"""What `read_memory` shows of a long text: a page of it, or the places that have some words."""

from keepwell_memory.text import Places, count_tokens, quote

FRAME_TOKENS = 50
"""For what is said around the quoted text."""
PLACE_TOKENS = 20
MOST_PLACES = 8


def page(text: str, start: int, tokens: int) -> str:
    """As much of a text from `start` on as fits in so many tokens."""
    length = 4 * tokens
    while length > 1 and count_tokens(quote(text[start : start + length])) > tokens - FRAME_TOKENS:
        length = length * 9 // 10
    end = min(len(text), start + length)
    more = f"Go on from offset {end}." if end < len(text) else "That is its end."
    return f"{_part(text, start, end)}\n{more}"


def found(text: str, words: str, start: int, tokens: int) -> str:
    """The places from `start` on that best have the `words`, in the order of the text."""
    places = Places(text, size=min(300, max(tokens, 50)))
    matching = [piece for piece in places.matching(words) if places.spans[piece][1] > start]
    if not matching:
        return f"Nothing in its {len(text)} characters has those words, from offset {start} on."
    # What is sought may run on into the next piece.
    beside = [n for n in (matching[0] + 1, matching[0] - 1) if 0 <= n < len(places.spans)]
    wanted = [*matching[:3], *beside, *matching[3:MOST_PLACES]]
    spans = places.within(wanted, (tokens - FRAME_TOKENS) * 4 // 5, each=PLACE_TOKENS)
    lines = [_part(text, *span) for span in spans]
    starts = (places.spans[piece][0] for piece in matching)
    others = [at for at in starts if not any(since <= at < to for since, to in spans)]
    if others:
        lines.append(f"More places match ({len(others)}). For the next, give offset {others[0]}.")
    return "\n".join(lines)


def _part(text: str, start: int, end: int) -> str:
    return f"Characters {start} to {end} of {len(text)}, as a record: {quote(text[start:end])}"
