"""YAML and JSON as trees whose parts know their file and line.

The tree is built from the parser's events. That bounds nesting and aliases before they cost
anything, and keeps each scalar as written: a service named `no` isn't `False`.
"""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import yaml

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.text import names

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100
MAX_GROWTH = 50
"""How many times its size aliases may make a file, beyond a first megabyte."""
MAX_VALUE = 2**20

_NULLS = {"", "~", "null", "Null", "NULL"}
_SURROGATE_PAIR = re.compile(r"\\ud[89ab]\w\w\\ud[c-f]\w\w", re.IGNORECASE)


class BrokenError(InvalidInputError):
    def __init__(self, file: Path, line: int, problem: str) -> None:
        full_stop = "" if problem.endswith("?") else "."
        super().__init__(f"{file}, line {line}: {problem}{full_stop}")
        self.file = file
        self.line = line


class Placed:
    """A part of a document, which knows its file and line."""

    file: Path
    line: int
    tag: str | None = None

    def at(self, file: Path, line: int) -> Self:
        self.file, self.line = file, line
        return self

    def error(self, problem: str) -> BrokenError:
        """An error at this place. `problem` must never quote a value, which may be a password."""
        return BrokenError(self.file, self.line, problem)

    def note(self, remark: str) -> str:
        return str(self.error(remark))


P = TypeVar("P", bound=Placed)


class Text(Placed, str):
    def becomes(self, value: str) -> "Text":
        """Another text, at this one's place."""
        return Text(value).at(self.file, self.line)


class Items(Placed, list[Any]):
    def of(self, kind: type[P]) -> list[P]:
        """The items, which must all be of this kind."""
        for item in self:
            if not isinstance(item, kind):
                raise (item or self).error(f"each item here must be {_SHAPES[kind]}")
        return self


class Map(Placed, dict[str, Any]):
    """A mapping in a document. What is absent or null reads as empty.

    Its keys are `Text`, and carry their value's tag.
    """

    def field(self, key: str, kind: type[P]) -> P:
        value = self.get(key)
        if value is None:
            return kind().at(self.file, self.line)
        if not isinstance(value, kind):
            raise value.error(f"`{key}` must be {_SHAPES[kind]}")
        return value

    def text(self, key: str) -> Text:
        return self.field(key, Text)

    def required(self, key: str) -> Text:
        value = self.text(key)
        if not value.strip():
            raise value.error(f"`{key}` is missing")
        if re.search(r"[\x00-\x08\x0e-\x1f\ufffd]", value):
            raise value.error(f"`{key}` has a control character, or the file isn't UTF-8")
        return value

    def map(self, *keys: str) -> "Map":
        inner = self
        for key in keys:
            inner = inner.field(key, Map)
        return inner

    def maps(self, key: str) -> list["Map"]:
        return self.field(key, Items).of(Map)

    def texts(self, key: str) -> list[Text]:
        return self.field(key, Items).of(Text)

    def each(self, key: str) -> list[Any]:
        """The items of a field that holds a list, or one item alone."""
        value = self.get(key)
        return list(filter(None, value if isinstance(value, Items) else [value]))

    def names(self) -> list[Text]:
        return [key for key in self if isinstance(key, Text)]

    def check_spelling(self, known: tuple[str, ...]) -> None:
        """Raises if a key is a near miss of a known one, which would silently lose edges.

        Other unknown keys pass, as formats grow.
        """
        for key in self.names():
            if meant := misspelt(key, known):
                raise key.error(f"`{key}` is unknown; did you mean `{meant}`?")


_SHAPES: dict[type, str] = {Text: "a single value", Items: "a list", Map: "a mapping"}


@lru_cache(maxsize=1024)
def misspelt(word: str, known: tuple[str, ...]) -> str | None:
    """The known word that `word` seems to be a misspelling of, if any."""
    if word in known or word.startswith("x-"):
        return None
    keys = {names.key(each): each for each in known}
    closest = get_close_matches(names.key(word), keys, n=1, cutoff=0.8)
    return keys[closest[0]] if closest else None


def read_text(file: Path, errors: str = "replace") -> str:
    """A file's text. By default stray bytes pass, as in comments.

    `Map.required` refuses them in a name.
    """
    data = read_bytes(file)
    return data.decode(json.detect_encoding(data), errors).replace("\r\n", "\n")


def read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(f"{file} can't be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InvalidInputError(f"{file} is larger than {MAX_BYTES // 2**20} MB.")
    return data


def parse(text: str, file: Path) -> list[Any]:
    """The file's documents, without the empty ones."""
    if text.lstrip().startswith("{"):
        # JSON is YAML, but for tabs and the way that it escapes an emoji.
        text = _SURROGATE_PAIR.sub(lambda m: json.loads(f'"{m[0]}"'), text.replace("\t", " "))
    try:
        return _build(yaml.parse(text, yaml.CSafeLoader), file, 2**20 + MAX_GROWTH * len(text))
    except yaml.MarkedYAMLError as error:
        start, mark = error.context_mark, error.problem_mark
        context = f" ({error.context} from line {start.line + 1})" if start else ""
        raise BrokenError(file, mark.line + 1 if mark else 1, f"{error.problem}{context}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise BrokenError(file, line, error.reason) from None


def _build(events: Iterable[Any], file: Path, room: int) -> list[Any]:
    """The documents that a parser's events describe. Aliases may expand them to `room` in size."""
    # For each collection that is open: its start event, the size before it, and its parent's items.
    stack: list[tuple[Any, int, Items]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    items = Items()
    size = 0
    for event in events:
        kind = type(event)
        line = event.start_mark.line + 1
        before = size
        value: Any
        if kind is yaml.ScalarEvent:
            value = Text(event.value).at(file, line)
            size += len(value) + 1
            if not event.style and value in _NULLS and event.tag != "tag:yaml.org,2002:str":
                value = None
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(stack) == MAX_DEPTH:
                raise BrokenError(file, line, f"it nests more than {MAX_DEPTH} deep")
            stack.append((event, size, items))
            items = Items().at(file, line)
            size += 1
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = _mapping(items) if kind is yaml.MappingEndEvent else items
            event, before, items = stack.pop()
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise BrokenError(file, line, "an alias is undefined, or is inside its own anchor")
            value, weight = anchors[event.anchor]
            size += weight
            if size > room:
                raise BrokenError(file, line, "its aliases expand too far")
            items.append(value)
            continue
        else:
            continue
        if event.anchor:
            anchors[event.anchor] = value, size - before
        follows_key = event.tag and len(items) % 2 and stack and isinstance(items[-1], Text)
        if follows_key and type(stack[-1][0]) is yaml.MappingStartEvent:
            items[-1].tag = event.tag
        items.append(value)
    return [document for document in items if document is not None]


def _mapping(items: Items) -> Map:
    result = Map().at(items.file, items.line)
    merged: list[Map] = []
    for key, value in zip(items[::2], items[1::2], strict=True):
        if key is None:
            key = Text("null").at(items.file, items.line)
        if not isinstance(key, Text):
            raise key.error("a key must be a single value")
        if key == "<<":
            sources = value if isinstance(value, Items) else Items([value]).at(key.file, key.line)
            merged += sources.of(Map)
        elif key in result:
            raise key.error(f"the key `{key}` appears twice")
        else:
            result[key] = value
    for source in merged:
        for name, value in source.items():
            result.setdefault(name, value)
    return result


def descend(root: Any) -> Iterator[Map]:
    """Each mapping in a tree, but for examples and extensions, which are free-form."""
    pending = [root]
    while pending:
        value = pending.pop()
        if isinstance(value, Map):
            yield value
            pending += (v for k, v in value.items() if not re.match("x-|(example|value)$", k))
        elif isinstance(value, Items):
            pending += value
