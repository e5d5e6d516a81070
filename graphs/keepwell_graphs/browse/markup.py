"""The only two places where remembered text becomes HTML. Both escape it first."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markupsafe import Markup

from keepwell_memory.text import well_formed

# With no HTML, links or pictures, a reply can't load anything or lead anywhere.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(
    ["link", "image", "autolink", "reference"]
)


def markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.render(well_formed(text)))


def wrapped(text: str, spans: Sequence[Sequence[int]], tag: str) -> Markup:
    """The text as HTML, with each of the spans inside a `tag` element."""
    text = well_formed(text)
    parts = []
    done = 0
    for start, end in spans:
        parts += [text[done:start], Markup(f"<{tag}>{{}}</{tag}>").format(text[start:end])]
        done = end
    return Markup().join([*parts, text[done:]])


def matches(text: str, query: str) -> list[tuple[int, int]]:
    """Where the text has the query's longer words, or words that begin as they do."""
    words = [
        w for w in re.findall(r"\w+", query)[:50] if len(w) > 3 or not w.isascii() or w == query
    ]
    if not words:
        return []
    roots = "|".join(re.escape(word[: max(4, len(word) - 2)]) for word in words)
    return [match.span() for match in re.finditer(rf"(?i)(?<![a-z])(?:{roots})[a-z]*", text)]
