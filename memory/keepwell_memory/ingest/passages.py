"""Cutting Markdown into passages that each read alone. Every word is in one of them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from keepwell_memory.embeddings import embedder
from keepwell_memory.embeddings.embedder import PASSAGE
from keepwell_memory.text import sentences

INLINE_FILE = re.compile(r"data:[\w/+.-]+(;[\w=-]+)*;base64,[A-Za-z0-9+/=]{100,}")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?:.*\n)*?---[ \t]*$", re.MULTILINE)
_LONGEST_HEADING = 200
_LONGEST_LINE = 3 * PASSAGE
"""The longest line of a table or of code that is kept whole."""


@dataclass
class _Section:
    headings: dict[str, str]
    """The headings that lead to this section, by their tags, such as h2."""
    pieces: list[str]


def passages(text: str, *, underlining: bool = True) -> Iterator[str]:
    """A text's passages, each under the headings that lead to it.

    With `underlining`, a line of `===` or `---` makes a heading of the line above.
    """
    sections = _sections(INLINE_FILE.sub("data:", text.removeprefix("\ufeff")), underlining)
    for section, following in pairwise([*sections, _Section({}, [])]):
        lead = " > ".join(section.headings.values())
        parts = [part.strip() for part in _packed(section.pieces) if re.search(r"\w", part)]
        yield from (f"{lead}\n{part}".strip() for part in parts)
        if not parts and not section.headings.items() <= following.headings.items():
            yield lead  # No other passage has this heading.


def _sections(text: str, underlining: bool) -> list[_Section]:
    from markdown_it import MarkdownIt

    text = re.sub(r"\r\n?", "\n", text)
    lines = re.findall(r".*\n", f"{text}\n")
    parser = MarkdownIt().enable("table").disable("inline")
    if not underlining:
        parser.disable("lheading")
    # Front matter would read as an underlined heading.
    tokens = parser.parse(_FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text))
    sections = [_Section({}, [])]
    done = 0
    for token, inside in zip(tokens, [*tokens[1:], *tokens[-1:]], strict=True):
        is_heading = token.type == "heading_open" and not token.level
        is_heading &= 0 < len(inside.content) <= _LONGEST_HEADING
        if not token.map or not (is_heading or token.type in ("table_open", "fence")):
            continue
        section = sections[-1]
        start, end = token.map
        section.pieces += _whole_sentences("".join(lines[done:start]))
        block = lines[start:end]
        done = end
        if is_heading:
            above = {tag: words for tag, words in section.headings.items() if tag < token.tag}
            sections.append(_Section(above | {token.tag: inside.content}, []))
        elif token.type == "fence":
            is_closed = len(block) > 1 and block[-1].strip(" >\n").startswith(token.markup)
            if is_closed:
                section.pieces += _framed(block[0], block[1:-1], block[-1])
            else:
                section.pieces += _framed(block[0], block[1:], "")
        else:
            section.pieces += _framed("".join(block[:2]), block[2:], "")
    sections[-1].pieces += _whole_sentences("".join(lines[done:]))
    return sections


def _framed(head: str, lines: list[str], foot: str) -> Iterable[str]:
    """Pieces of whole lines, each under a table's header, or between the fences of code."""
    if not lines or len(head) > _LONGEST_LINE:
        return _whole_sentences("".join([head, *lines, foot]))
    pieces = []
    for line in lines:
        pieces += embedder.passages(line) if len(line) > _LONGEST_LINE else [line]
    parts = _packed(pieces, PASSAGE - len(head) - len(foot))
    return (head + part.removesuffix("\n") + "\n" + foot for part in parts)


def _packed(pieces: list[str], most: int = PASSAGE) -> Iterator[str]:
    """The pieces, joined in order for as long as they fit in `most` characters."""
    packed = ""
    for piece in pieces:
        if packed and len(packed) + len(piece) > most:
            yield packed
            packed = ""
        packed += piece
    yield packed


def _whole_sentences(text: str) -> Iterator[str]:
    """A text in pieces of as many sentences as make a passage.

    A sentence that is longer than a passage is cut between words.
    """
    start = 0
    for first, last in sentences.split(text):
        if last - start > PASSAGE:
            yield from embedder.passages(text[start:first])
            start = first
    yield from embedder.passages(text[start:])
