"""Runbooks and other prose, kept as passages. Upkeep reads their edges later, with a model."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

from keepwell_memory import validation
from keepwell_memory.embeddings.embedder import PASSAGE, passages
from keepwell_memory.errors import InvalidInputError, SetupError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.manifests.documents import read_text
from keepwell_memory.records import MODEL, Ending, Message, Relation, new_id
from keepwell_memory.text import sentences
from keepwell_memory.writes import claims

MAX_TEXT = 10_000_000
PLAIN = (".md", ".markdown", ".mdx", ".rst", ".txt")
CONVERTED = {".html": "Html", ".htm": "Html", ".pdf": "Pdf", ".docx": "Docx"}
"""With the name of markitdown's converter for each."""


def is_prose(path: Path) -> bool:
    return path.suffix.lower() in (*PLAIN, *CONVERTED) and path.is_file()


def read(file: Path, origin: str, given: Collection[Path], at: datetime) -> list[Message]:
    """Its passages, in a thread for its origin. `given` are the paths that the caller named."""
    try:
        text = _converted(file) if file.suffix.lower() in CONVERTED else read_text(file, "strict")
    except UnicodeError:
        raise InvalidInputError(f"{file} isn't UTF-8. Save it as that.") from None
    whole = Message(
        thread=thread(origin),
        role="document",
        name=file.name,
        source=place(file, given),
        text=validation.content(text.strip() or "-", str(file), MAX_TEXT),
        at=at,
    )
    return split(whole)


def place(file: Path, given: Collection[Path]) -> str | None:
    """Its path in the folder, if that says more than its name. Many may be called README.md."""
    folder = next((parent for parent in file.parents if parent in given), file.parent)
    return None if folder == file.parent else file.relative_to(folder).as_posix()


def split(whole: Message) -> list[Message]:
    return [replace(whole, id=new_id(), text=text) for text in _passages(whole.text)]


def _converted(file: Path) -> str:
    """As Markdown, without the escapes and emphasis that would hide a credential from masking."""
    if not find_spec("markitdown"):
        raise SetupError(f"{file}: install Keepwell with its `documents` extra to read this.")
    from markitdown import MarkItDown, MarkItDownException, converters

    # With all of its converters, it takes a damaged file for plain text.
    reader = MarkItDown(enable_builtins=False)
    reader.register_converter(getattr(converters, f"{CONVERTED[file.suffix.lower()]}Converter")())
    try:
        text: str = reader.convert_local(
            file,
            escape_underscores=False,
            escape_asterisks=False,
            strip=["b", "strong", "i", "em", "u"],  # What is struck out must still read so.
        ).markdown
    except MarkItDownException as error:
        raise InvalidInputError(f"{file} can't be read: {' '.join(str(error).split())}") from None
    if file.suffix.lower() == ".pdf" and not text.strip():
        raise InvalidInputError(f"{file} has no text. If it is a scan, run OCR on it first.")
    # No option keeps markitdown from escaping the `:`, `;` and `=` in a link's path.
    in_a_link = r'%(3[ABD])(?=[^\s(]{0,2000}(?:\)| "))'
    text = re.sub(in_a_link, lambda code: chr(int(code[1], 16)), text)
    return text.replace("\N{NO-BREAK SPACE}", " ")


def thread(origin: str) -> str:
    return f"ingested from {origin}"


def reconcile(
    transaction: UserTransaction, threads: Iterable[str], current: Sequence[Message], at: datetime
) -> tuple[int, int, list[Relation]]:
    """Returns how many passages were added and retired, and the edges that rested on those."""
    stored = sorted(transaction.find(Message, threads), key=lambda message: message.serial)
    before = {(m.thread, m.name, m.text): m for m in stored if not m.until and not m.spoken}
    now = {(m.thread, m.name, m.text): m for m in current}
    added = [message for key, message in now.items() if key not in before]
    ended = {m.id: replace(m, until=max(at, m.at)) for key, m in before.items() if key not in now}
    # A passage that stays keeps its id and its date, and takes its new place among the others.
    placed = [replace(m, id=before.get(k, m).id, at=before.get(k, m).at) for k, m in now.items()]
    if placed != list(before.values()):
        transaction.put([*placed, *ended.values()])
    unfounded = []
    for edge in transaction.scan(Relation, lambda body: f'"{MODEL}"' in body) if ended else ():
        if edge.holds(at) and not ended.keys().isdisjoint(edge.sources):
            cited = transaction.get(edge.sources).values()
            if all(isinstance(source, Message) and source.until for source in cited):
                unfounded.append(claims.ended(transaction, edge, Ending(at=at, origins=(MODEL,))))
    claims.change(transaction, unfounded)
    return len(added), len(ended), unfounded


def _passages(text: str) -> Iterator[str]:
    """Each under the headings that lead to it."""
    for lead, section in _sections(text):
        for part in filter(re.compile(r"\w").search, _whole_sentences(section)):
            yield f"{lead}\n{part.strip()}".strip()


def _sections(text: str) -> Iterator[tuple[str, str]]:
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    # Front matter would read as an underlined heading.
    start = lines.index("---", 1) if lines[0] == "---" and "---" in lines[1:] else 0
    shown = [*[""] * (start + bool(start)), *lines[start + bool(start) :]]
    tokens = MarkdownIt().disable("inline").parse("\n".join(shown))
    trail: dict[str, str] = {}
    done = 0
    for token, title in pairwise(tokens):
        if token.type == "heading_open" and token.map and not token.level:
            yield " > ".join(trail.values()), "\n".join(lines[done : token.map[0]])
            trail = {tag: words for tag, words in trail.items() if tag < token.tag}
            trail[token.tag], done = title.content[:200], token.map[1]
    has_text = any(
        token.type not in ("heading_open", "heading_close", "inline") for token in tokens
    )
    lead, rest = " > ".join(trail.values()), "\n".join(lines[done:])
    yield (lead, rest) if rest.strip() or has_text else ("", lead)


def _whole_sentences(text: str) -> Iterator[str]:
    """As many as make a passage. One that is longer than that is cut between words."""
    start = end = 0
    for first, last in sentences.split(text):
        if last - start > PASSAGE:
            yield from passages(text[start:end])
            start = first
        end = last
    yield from passages(text[start:end])
