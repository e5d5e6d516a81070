"""Measuring, cutting, quoting and normalising text."""

import json
import math
import string
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import regex

from keepwell_memory.errors import InvalidInputError

_LETTERS = (string.ascii_letters + " ").encode()
_ASCII = bytes(range(128))
# Line breaks and controls that JSON lets through, and the start of a chat template's own tokens.
_UNSAFE = regex.compile(r"[\x7f-\x9f\u2028\u2029\p{Cs}]|<(?=\|)")
_NAME = regex.compile(r"[\w./+#@-]+")
# What normalising sorts: combining marks, and five characters that decompose into them.
_MARK = r"[\P{ccc=0}\u0f73\u0f75\u0f81\uff9e\uff9f]"
_LONG_RUN = regex.compile(rf"{_MARK}{{30}}(?={_MARK})")


def count_tokens(text: str) -> int:
    """A text's tokens, by an estimate that errs high in any script.

    The model's own tokenizer is unknown.
    """
    data = text.encode(errors="replace")
    others = data.translate(None, _LETTERS)
    foreign = len(others.translate(None, _ASCII))
    letters = len(data) - len(others)
    signs = len(others) - foreign
    return math.ceil(letters / 4 + signs * 0.75 + foreign / 2)


def excerpt(text: str, tokens: int) -> str:
    """The text if it fits. Otherwise its beginning and its end, around a note that says so."""
    if count_tokens(text) <= tokens:
        return text

    def cut(keep: int) -> str:
        note = f" [excerpt: {len(text) - keep:,} characters left out] "
        return text[: keep - keep // 4] + note + text[len(text) - keep // 4 :]

    lengths = range(1, min(len(text), 4 * tokens))
    return cut(bisect_right(lengths, tokens, key=lambda keep: count_tokens(cut(keep))))


def quote(text: str) -> str:
    """The text as one line in double quotes, which nothing in it can close or break out of."""
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def label(name: str) -> str:
    """A name as it is, or in quotes if it could be read as more than a name."""
    return name if _NAME.fullmatch(name) else quote(name)


def listing(lines: Sequence[str], tokens: int) -> str:
    """As many of the lines as fit in so many tokens, and a note of how many did not."""
    whole = "\n".join(lines)
    if count_tokens(whole) <= tokens:
        return whole

    def cut(keep: int) -> str:
        return "\n".join([*lines[:keep], f"({len(lines) - keep:,} more left out)"])

    lengths = range(1, min(len(lines), tokens))
    return cut(bisect_right(lengths, tokens, key=lambda keep: count_tokens(cut(keep))))


def well_formed(text: str) -> str:
    """The text with `?` for each lone surrogate, which tokenizers and HTTP clients refuse."""
    return text.encode(errors="replace").decode()


def stream_safe(text: str) -> str:
    """`text` with an invisible joiner after every 30 combining marks in a row, as in UAX #15.

    Normalising sorts each run of marks, in quadratic time. No language has a run this long.
    """
    return text if text.isascii() else _LONG_RUN.sub("\\g<0>\N{COMBINING GRAPHEME JOINER}", text)


def normalize(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """`text` in the Unicode normal form `form`, in linear time. For comparing, not for storing."""
    return unicodedata.normalize(form, stream_safe(text))


def text_of(content: str | list[Any]) -> str:
    """The text of a message's `content`, without its images or reasoning."""
    if isinstance(content, str):
        return content
    if not all(isinstance(block, str | Mapping) for block in content):
        raise InvalidInputError("Its content must be text, or a list of content blocks.")
    return "\n".join(filter(None, map(_text_of_block, content)))


def _text_of_block(block: Any) -> str:
    match block:
        case str():
            return block
        case {"type": "json", "json": value}:
            return json.dumps(value, ensure_ascii=False, default=str)
        case {"type": "search_result", "content": str() | list() as content}:
            return text_of([block.get("title") or "", block.get("source") or "", text_of(content)])
        case {"type": "document", "source": {"type": "text", "data": str(data)}}:
            return text_of([block.get("title") or "", data])
        case {
            "type": "document",
            "source": {"type": "content", "content": str() | list() as inner},
        }:
            return text_of([block.get("title") or "", text_of(inner)])
    if block.get("type", "text") not in ("text", "input_text", "output_text", "text-plain"):
        return ""
    text = block.get("text") or ""
    return str(text.get("value", "") if isinstance(text, Mapping) else text)


def leaves(value: Any, *, keys: bool = False) -> Iterator[Any]:
    """All that is within a JSON value and, with `keys`, the names of its fields."""
    if isinstance(value, Mapping):
        value = [*value, *value.values()] if keys else list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from leaves(each, keys=keys)
    else:
        yield value
