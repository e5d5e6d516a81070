"""When two spellings are one name."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import regex

from keepwell_memory.text.strings import normalize
from keepwell_memory.text.terms import UNSPACED

LONGEST = 8
"""The most groups of words in a name, and twice that where each letter is one."""

# A whole part of a subject or topic, as in `parcels.>`, `rooms/+/heat` and `*.created`.
_WILDCARD = r"(?<=[\w*+}][./])[*>#+](?![\w*])|(?<!\S)[*#+](?=[./]\w)"
_WORD = regex.compile(rf"(?:[\p{{L}}\p{{M}}\p{{N}}\p{{So}}]+[+#]*|{_WILDCARD})")
_TOKEN = regex.compile(rf"{_WORD.pattern}(?:[-._]{_WORD.pattern})*")
_UNSPACED_LETTER = regex.compile(rf"[{UNSPACED}]\p{{M}}*")
_CAMEL_HUMP = regex.compile(r"(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})")
_NOT_BETWEEN_DIGITS = regex.compile(r"(?<!\d)\.|\.(?!\d)")

KINDS = {
    **dict.fromkeys(("queue", "topic", "channel"), "queue"),
    **dict.fromkeys(("service", "svc"), "service"),
    **dict.fromkeys(("db", "database"), "database"),
}
"""Words at the end of a name that may say no more than the entity's type."""


def words(name: str) -> list[str]:
    """A name's words, in lower case.

    `OrdersCreated` and `orders.created` have the same words. `C`, `C++` and `C#` don't.
    """
    return _WORD.findall(_CAMEL_HUMP.sub(" ", normalize("NFKC", name)).casefold())


def tokens(text: str) -> list[list[str]]:
    """A text's words, in groups that are written as one: `orders-db` doesn't mention `orders`.

    In a script without spaces, each letter is a group, so a name may begin and end anywhere.
    """
    if not text.isascii():
        text = _UNSPACED_LETTER.sub(r" \g<0> ", text)
    return [words(token) for token in _TOKEN.findall(text)]


def is_in(name: str, text: str) -> bool:
    """Whether a text has a name whole, under any of its spellings."""
    return key(name) in _keys_in(text)


@lru_cache(maxsize=1)
def _keys_in(text: str) -> set[str]:
    """The key of each run of a text's words that could be a name. Many names are tried on one."""
    groups = tokens(text)
    runs = (
        groups[start : start + size]
        for start in range(len(groups))
        for size in range(1, 2 * LONGEST + 1)
    )
    return {join(word for group in run for word in group) for run in runs}


def join(parts: Iterable[str]) -> str:
    """A name's words as one key.

    Separators count only between digits: `cart-service` is `cartservice`, `v1.2` isn't `v12`.
    """
    return _NOT_BETWEEN_DIGITS.sub("", ".".join(parts))


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """What all the spellings of a name have in common."""
    return join(words(name))


@lru_cache(maxsize=256)
def verb(relation: str) -> str:
    """A relation's name in one spelling: `depends on` and `dependsOn` are `DEPENDS_ON`."""
    return "_".join(words(relation)).upper()


def first_name(name: str) -> str | None:
    """The key of the first name, such as `sam`, if a name is written like Sam Ortiz."""
    first, _, rest = name.partition(" ")
    return key(first) if rest and first.istitle() else None


def roles(subject: str, relation: str, object: str) -> Iterator[tuple[str, str]]:
    """The types that an edge shows its ends to have. What is read may be anything."""
    if relation in ("CALLS", "CONSUMES", "PUBLISHES_TO", "READS_FROM", "WRITES_TO"):
        yield subject, "service"
    if relation in ("CALLS", "CONSUMES", "PUBLISHES_TO"):
        yield object, "service" if relation == "CALLS" else "queue"
